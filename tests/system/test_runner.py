"""Which failures run_tap.py gives another attempt."""

import subprocess
import sys
from pathlib import Path

from harness import TracingTest, clean_environment

SAMPLES = """
import itertools
from harness import TracingTest, timed

attempt = itertools.count(1)

class Plain(TracingTest):
    def test_fails_once(self):
        self.assertGreater(next(attempt), 1)

    @timed
    def test_marked(self):
        self.assertGreater(next(attempt), 1)

@timed
class Timed(TracingTest):
    def test_fails_twice(self):
        with self.subTest("part"):
            self.assertGreater(next(attempt), 2)

    def test_fails_thrice(self):
        self.assertGreater(next(attempt), 3)

    def test_crashes_once(self):
        self.trace("sh", "-c", f"[ {next(attempt)} != 1 ] || kill -KILL $$", mode=None)

    def test_hangs_once(self):
        self.start("sleep", 60 if next(attempt) == 1 else 0, mode=None).wait(timeout=0.1)

    def test_output_changes_once(self):
        self.assert_unchanged("sh", "-c", f"[ {next(attempt)} != 1 ] || echo $$")
"""


class Attempts(TracingTest):
    def test_only_a_timed_test_that_harmed_no_program_is_run_again(self):
        folder = self.new_folder()
        (folder / "samples.py").write_text(SAMPLES)
        for name, repeats, passes in (
            ("Plain.test_fails_once", 0, False),
            ("Plain.test_marked", 1, True),
            ("Timed.test_fails_twice", 2, True),
            ("Timed.test_fails_thrice", 2, False),
            ("Timed.test_crashes_once", 0, False),
            ("Timed.test_hangs_once", 0, False),
            ("Timed.test_output_changes_once", 0, False),
        ):
            with self.subTest(name):
                result = subprocess.run(
                    [
                        sys.executable,
                        "-B",
                        Path(__file__).with_name("run_tap.py"),
                        f"samples.{name}",
                    ],
                    env=clean_environment() | {"PYTHONPATH": str(folder)},
                    capture_output=True,
                    text=True,
                )
                self.assertEqual(
                    result.stdout.splitlines(),
                    [f"# attempt {n + 1} of 3 failed: samples.{name}" for n in range(repeats)]
                    + [f"{'ok' if passes else 'not ok'} 1 samples.{name}", "1..1"],
                )
                self.assertEqual(result.returncode, 0 if passes else 1)
                self.assertEqual(result.stderr.count("in test_"), repeats + (not passes))
