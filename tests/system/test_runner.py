"""What the other tests rest on: run_tap.py, and the doubles' virtual time."""

import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import MODES, MS, TracingTest, clean_environment, program, virtual_time

SAMPLES = """
import itertools
import unittest

attempt = itertools.count(1)

class Sample(unittest.TestCase):
    def test_fails_once(self):
        self.assertGreater(next(attempt), 1)

    def test_part_fails_and_another_skips(self):
        with self.subTest("part"):
            self.fail()
        self.skipTest("too late")

    def test_passes(self):
        pass

    def test_skips(self):
        self.skipTest("no tool")
"""


class Runner(TracingTest):
    def test_each_test_runs_once_and_any_failure_fails_the_run(self):
        folder = self.new_folder()
        (folder / "specimens.py").write_text(SAMPLES)
        for name, line, status in (
            ("test_fails_once", "not ok 1 {}", 1),
            ("test_part_fails_and_another_skips", "not ok 1 {}", 1),
            ("test_passes", "ok 1 {}", 0),
            ("test_skips", "ok 1 {} # SKIP no tool", 0),
        ):
            with self.subTest(name):
                test = f"specimens.Sample.{name}"
                result = subprocess.run(
                    [sys.executable, "-B", Path(__file__).with_name("run_tap.py"), test],
                    env=clean_environment() | {"PYTHONPATH": str(folder)},
                    capture_output=True,
                    text=True,
                )
                self.assertEqual(result.stdout.splitlines(), [line.format(test), "1..1"])
                self.assertEqual(result.returncode, status)
                self.assertEqual(result.stderr.count("in test_"), status)


@virtual_time
class VirtualTime(TracingTest):
    def test_a_run_that_is_stopped_again_and_again_has_the_same_times(self):
        def times(run):
            keys = ("name", "count", "total_ns", "wait_ns", "min_ns", "max_ns")
            calls = [[call[key] for key in keys] for call in run.process["calls"]]
            return calls, run.process["time"], run.process["duration_ns"]

        for mode in MODES:
            words = program("static"), "launch_from_threads", 4
            stalled = self.start(*words, mode=mode)
            while stalled.child.poll() is None:
                for request in (signal.SIGSTOP, signal.SIGCONT):
                    stalled.child.send_signal(request)
                    time.sleep(0.005)
            self.assertEqual(times(stalled.wait()), times(self.trace(*words, mode=mode)))

    def test_an_hour_of_kernels_takes_no_hour(self):
        process = self.scenario(
            "steps", 60, 60_000_000, mode="light", env={"CUTRACE_PROBE": "0"}
        ).process
        self.assert_lasts(process.call("cudaStreamSynchronize")["total_ns"], 3_600_000 * MS)
