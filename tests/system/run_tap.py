"""Runs test modules, and reports each test in the Test Anything Protocol, which Meson reads."""

import sys
import traceback
import unittest


class TapResult(unittest.TestResult):
    """Keeps each problem's exception, where unittest keeps only its text."""

    def __init__(self):
        super().__init__()
        self.problems = []

    def addError(self, test, err):
        self.problems.append((test, err[1]))
        print(test, "".join(traceback.format_exception(err[1])), sep="\n", file=sys.stderr)
        sys.stderr.flush()

    addFailure = addError

    def addSubTest(self, test, subtest, err):
        if err is not None:
            self.addError(subtest, err)

    def startTest(self, test):
        super().startTest(test)
        self.before = len(self.problems), len(self.skipped)

    def stopTest(self, test):
        failed = len(self.problems) > self.before[0]
        skips = [] if failed else self.skipped[self.before[1] :][:1]
        skip = "".join(f" # SKIP {why}" for _, why in skips)
        print(f"{'not ok' if failed else 'ok'} {self.testsRun} {test.id()}{skip}", flush=True)


if __name__ == "__main__":
    result = TapResult()
    unittest.defaultTestLoader.loadTestsFromNames(sys.argv[1:]).run(result)
    print(f"1..{result.testsRun}")
    for where, error in result.problems:  # again, where the end of a long log has them
        print(f"failed: {where}: {error!r:.300}", file=sys.stderr)
    sys.exit(0 if not result.problems and result.testsRun > 0 else 1)
