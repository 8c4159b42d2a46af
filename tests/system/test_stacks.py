"""The tree of stacks, with real interpreters."""

import itertools

from harness import ROOT, TracingTest, marked_line
from test_python import PYTHONS

SOURCE = "tests/system/python_stacks.py"
EVERYWHERE = list(itertools.product(PYTHONS, ("main", "thread")))


class PythonStacks(TracingTest):
    def run_python(self, python, *words, **env):
        run = self.trace(python, ROOT / SOURCE, *words, mode="light", env=env)
        self.assertNotIn("Traceback", run.stderr)
        return run.process

    def stack_of_start_up(self, python, where, depth):
        (finding,) = self.run_python(python, "deep", where, depth)["findings"]
        self.assertEqual(finding["site"], marked_line(SOURCE, "start"))
        return finding["stack"]

    def test_every_frame_is_kept_in_order_with_the_native_ones(self):
        for python, where in EVERYWHERE:
            with self.subTest(python=python, where=where):
                stack = self.stack_of_start_up(python, where, 100)
                layers = [f"layer{i}" for i in reversed(range(100))]
                functions = [frame["function"] for frame in stack]
                self.assertEqual(functions[:102], ["start_cuda", *layers, "deep"])
                self.assertEqual({frame["line"] for frame in stack[1:101]}, {2})
                self.assertTrue(any("ctypes" in (frame["module"] or "") for frame in stack))

    def test_a_deeper_stack_keeps_its_innermost_128(self):
        stack = self.stack_of_start_up(PYTHONS[0], "main", 500)
        functions = [frame["function"] for frame in stack if not frame["module"]]
        self.assertEqual(functions, ["start_cuda", *(f"layer{i}" for i in range(499, 372, -1))])

    def test_code_that_takes_the_address_of_earlier_code_gets_its_own_line(self):
        expected = {f"made{i % 2}.py:{2 + i // 2}": i for i in range(1, 41)}
        for python, where in EVERYWHERE:
            with self.subTest(python=python, where=where):
                rows = self.run_python(python, "replaced", where, 0)["allocations"]
                self.assertEqual({row["site"]: row["live_bytes"] for row in rows}, expected)

    def test_a_small_capture_cuts_stacks_short_before_it_loses_a_line(self):
        process = self.run_python(PYTHONS[0], "many", "main", 80, CUTRACE_MAX_SIZE="1M")
        sites = {row["site"] for row in process["allocations"]}
        self.assertEqual(sites, {f"many.py:{2 + i}" for i in range(80)})
