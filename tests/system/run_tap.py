"""Runs test modules, and reports each test in the Test Anything Protocol, which Meson reads."""

import sys
import unittest


class TapResult(unittest.TestResult):
    def startTest(self, test):
        super().startTest(test)
        self.before = len(self.errors), len(self.failures), len(self.skipped)

    def stopTest(self, test):
        errors, failures, skipped = self.before
        problems = self.errors[errors:] + self.failures[failures:]
        skip = "".join(f" # SKIP {why}" for _, why in self.skipped[skipped:][:1] if not problems)
        print(f"{'not ok' if problems else 'ok'} {self.testsRun} {test.id()}{skip}", flush=True)
        for where, trace in problems:
            print(where, trace, sep="\n", file=sys.stderr, flush=True)


if __name__ == "__main__":
    result = TapResult()
    unittest.defaultTestLoader.loadTestsFromNames(sys.argv[1:]).run(result)
    print(f"1..{result.testsRun}")
    sys.exit(0 if result.wasSuccessful() and result.testsRun > 0 else 1)
