"""Python's lines. CUTRACE_TEST_PYTHONS lists more interpreters to try, with colons between."""

import json
import os
import sys

from harness import MODES, MS, ROOT, TracingTest, cutrace, eventually, marked_line

SOURCE = "tests/system/python_program.py"
PYTHONS = [sys.executable, *filter(None, os.environ.get("CUTRACE_TEST_PYTHONS", "").split(":"))]


def has_slow_free(run):
    processes = json.loads(cutrace("report", "--format=json", run.folder).stdout or "{}")
    return any(
        slow["site"]
        for process in processes.get("processes", [])
        for call in process["calls"]
        if call["name"] == "cudaFree"
        for slow in call["slowest"]
    )


class PythonLines(TracingTest):
    def test_allocations_and_slow_calls_have_their_lines(self):
        expected = {
            marked_line(SOURCE, "allocate"): ("allocate", 300),
            marked_line(SOURCE, "generator"): ("from_a_generator", 2),
            marked_line(SOURCE, "torch"): ("<module>", 4),
            "trainer/loop.py:4": ("step", 8),
            "世界.py:4": ("step", 16),
            "café.py:4": ("step", 32),
        }
        for python in PYTHONS:
            for mode, lock in zip(MODES, ("released", "held"), strict=True):
                with self.subTest(python=python, lock=lock):
                    env = {"DOUBLE_FREE_NS": str(200 * MS)}
                    run = self.start(python, ROOT / SOURCE, lock, mode=mode, env=env)
                    # A tracer that waited for the interpreter's lock would never get this far.
                    eventually(lambda run=run: has_slow_free(run))
                    process = run.wait().process
                    self.assertEqual(
                        {
                            row["site"]: (row["function"], row["live_bytes"])
                            for row in process["allocations"]
                            if row["live"]
                        },
                        expected,
                    )
                    (slow,) = process.call("cudaFree")["slowest"]
                    self.assertEqual(slow["site"], marked_line(SOURCE, "free"))


class VanishingFrames(TracingTest):
    SOURCE = "tests/system/python_hazards.py"

    def test_a_frame_that_cannot_be_read_is_passed_over(self):
        for python in PYTHONS:
            process = self.trace(python, ROOT / self.SOURCE, "unreadable", mode="light").process
            self.assertEqual(
                [row["site"] for row in process["allocations"] if row["live"]],
                [marked_line(self.SOURCE, "outer")],
            )

    def test_daemon_threads_allocate_while_the_interpreter_ends(self):
        for python in PYTHONS:
            for mode in MODES * 3:
                self.trace(python, ROOT / self.SOURCE, "daemons", mode=mode)
