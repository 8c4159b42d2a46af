"""The workloads, on a real GPU."""

import itertools

from harness import MODES, TracingTest, cutrace, workload
from scenario_checks import check_counts, check_idle, check_slow_free


class Workloads(TracingTest):
    def test_slow_free_and_its_controls(self):
        for name in ("slow_free", "slow_free_shared"):
            unsynced, control, empty = (
                self.trace(workload(name), "--variant", variant).process
                for variant in ("unsynced", "sync-first", "empty-kernel")
            )
            check_slow_free(self, unsynced, control)
            self.assertEqual(empty.findings(), [])

    def test_idle_allocations(self):
        for mode, variant in itertools.product(MODES, ("managed", "attached", "pinned")):
            with self.subTest(mode=mode, variant=variant):
                run = self.trace(workload("idle_managed"), "--variant", variant, mode=mode)
                check_idle(self, run.process, "pinned" if variant == "pinned" else "managed")
                check_counts(self, run.process, run.stdout)

    def test_counts_equal_the_workloads_own(self):
        for name, runtime, mode in itertools.product(
            ("slow_free", "idle_managed", "unified_add"), ("", "_shared"), MODES
        ):
            with self.subTest(workload=name + runtime, mode=mode):
                run = self.trace(workload(name + runtime), mode=mode)
                check_counts(self, run.process, run.stdout)

    def test_more_than_half_of_the_card_is_always_refused(self):
        run = self.trace(workload("slow_free"), "--sizes", "16000000", "--allow-large", status=1)
        self.assertIn("more than half", run.stderr)
        self.assert_counts(run.process, cudaMallocManaged=0)

    def test_doctor(self):
        result = cutrace("doctor", cwd=self.new_folder())
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertIn("full and light both work", result.stdout)
