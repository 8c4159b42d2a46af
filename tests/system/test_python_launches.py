"""Which calls get their Python line, as the capture's sites hold it."""

import collections
import functools
import itertools
from pathlib import Path

from capture_file import CaptureFile
from harness import PROGRAMS, ROOT, TracingTest, built, marked_line, needs_native
from test_python import PYTHONS

SOURCE = "tests/system/python_launches.py"
SITE_BLOCK, PYTHON_FRAME = 15, 2
line = functools.partial(marked_line, SOURCE)


def counts_by_lines(run, call):
    """Keyed by the program's own lines of each stack, from the inside out."""
    (path,) = run.folder.glob("*.cutrace")
    capture, counts = CaptureFile(path), collections.Counter()
    names = capture.call_names()
    for at in capture.blocks(SITE_BLOCK):
        number, _, _, stack, _, _, count = capture.read("HBBIIIQ", at + 8)
        lines = []
        while stack:
            stack, bits, file, _ = capture.read("IIII", 16 * stack)
            if bits & 3 == PYTHON_FRAME and capture.text(file).endswith(SOURCE):
                lines.append(f"{Path(SOURCE).name}:{bits >> 2}")
        if names[number].startswith(call):
            counts[tuple(lines)] += count
    return counts


def counts_by_line(run, call):
    counts = collections.Counter()
    for lines, count in counts_by_lines(run, call).items():
        counts[lines[0] if lines else None] += count
    return counts


@needs_native
class Launches(TracingTest):
    def test_in_full_every_launch_copy_and_sync_has_its_line(self):
        launches = {line("first launch"): 100, line("second launch"): 100, line("captured"): 1}
        for python, where in itertools.product(PYTHONS, ("work", "thread")):
            with self.subTest(python=python, where=where):
                run = self.trace(python, ROOT / SOURCE, where)
                self.assertEqual(counts_by_line(run, "cuLaunchKernel"), launches)
                self.assertEqual(counts_by_line(run, "cuMemcpy"), {line("copy"): 100})
                self.assertEqual(counts_by_line(run, "cuStreamSync"), {line("sync"): 100})

    def test_in_light_quick_launches_take_turns(self):
        env = {"CUTRACE_PROBE": "0"}
        run = self.trace(PYTHONS[0], ROOT / SOURCE, "work", mode="light", env=env, virtual=True)
        counts = counts_by_line(run, "cuLaunchKernel")
        self.assertEqual(counts, {line("first launch"): 2, line("second launch"): 2, None: 196})

    def test_autograds_launches_have_the_line_of_the_one_thread_that_waits_for_them(self):
        engine = built(PROGRAMS / "libautograd_engine.so")
        for python in PYTHONS:
            with self.subTest(python=python):
                run = self.trace(python, ROOT / SOURCE, "backward_passes", engine)
                counts = counts_by_line(run, "cuLaunchKernel")
                passes = [counts[line(f"{which} pass")] for which in ("first", "second", "last")]
                self.assertEqual(passes, [300, 30, 2])
                # While no thread was in backward(), and while two were.
                self.assertEqual(counts[None], 5 + 7)
                stacks = {lines[:2] for lines in counts_by_lines(run, "cuLaunchKernel")}
                self.assertIn((line("# hook"), line("pass with a hook")), stacks)
