"""Runs test modules, and reports each test in the Test Anything Protocol, which Meson reads."""

import sys
import traceback
import unittest

from harness import ProgramHarmed

ATTEMPTS = 3


class Attempt(unittest.TestResult):
    """Keeps each problem's exception, where unittest keeps only its text."""

    def __init__(self):
        super().__init__()
        self.problems = []

    def addError(self, test, err):
        self.problems.append((test, err[1]))

    addFailure = addError

    def addSubTest(self, test, subtest, err):
        if err is not None:
            self.addError(subtest, err)


def is_timed(test):
    method = getattr(test, test.id().rpartition(".")[2], None)
    return hasattr(test, "is_timed") or hasattr(method, "is_timed")


def may_repeat(test, problems):
    return is_timed(test) and not any(isinstance(error, ProgramHarmed) for _, error in problems)


def show(problems):
    for where, error in problems:
        print(where, "".join(traceback.format_exception(error)), sep="\n", file=sys.stderr)
    sys.stderr.flush()


class TapResult(Attempt):
    def startTest(self, test):
        super().startTest(test)
        self.before = len(self.problems), len(self.skipped)

    def stopTest(self, test):
        problems = self.problems[self.before[0] :]
        del self.problems[self.before[0] :]
        for number in range(1, ATTEMPTS):
            if not problems or not may_repeat(test, problems):
                break
            print(f"# attempt {number} of {ATTEMPTS} failed: {test.id()}", flush=True)
            show(problems)
            again = Attempt()
            type(test)(test.id().rpartition(".")[2]).run(again)
            problems = again.problems
        self.problems += problems
        skips = [] if problems else self.skipped[self.before[1] :][:1]
        skip = "".join(f" # SKIP {why}" for _, why in skips)
        print(f"{'not ok' if problems else 'ok'} {self.testsRun} {test.id()}{skip}", flush=True)
        show(problems)


if __name__ == "__main__":
    result = TapResult()
    unittest.defaultTestLoader.loadTestsFromNames(sys.argv[1:]).run(result)
    print(f"1..{result.testsRun}")
    for where, error in result.problems:  # again, where the end of a long log has them
        print(f"failed: {where}: {error!r:.300}", file=sys.stderr)
    sys.exit(0 if not result.problems and result.testsRun > 0 else 1)
