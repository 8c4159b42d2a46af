"""Latency by live count, on a double that is told what each allocation costs."""

from harness import MODES, TracingTest, virtual_time

BASE = {"DOUBLE_BASE_NS": "5000"}
LIKE_ORIN = BASE | {"DOUBLE_LAUNCH_NS_PER_MANAGED": "60", "DOUBLE_SYNC_NS_PER_MANAGED": "40"}


@virtual_time
class ManagedCount(TracingTest):
    def sweep(self, env, mode, *words, kind="managed"):
        run = self.scenario("sweep", kind, 600, *words, mode=mode, env=env)
        return run, run.process["live_count"][kind]["effect"]

    def test_a_cost_per_allocation_is_found_within_five_percent(self):
        for mode in MODES:
            with self.subTest(mode):
                run, effect = self.sweep(LIKE_ORIN, mode)
                self.assertAlmostEqual(effect["slope_ns"], 100, delta=5)
                self.assertAlmostEqual(effect["launch"]["slope_ns"], 60, delta=3)
                self.assertAlmostEqual(effect["sync"]["slope_ns"], 40, delta=2)
                self.assertLess(effect["low_ns"], effect["slope_ns"])
                self.assertEqual(effect["kernel_time_removed"], mode == "full")
                (finding,) = run.process.findings()
                self.assertEqual(
                    (finding["id"], finding["confidence"]), ("managed-count", "measured")
                )
                self.assertIn("concurrentManagedAccess is 0", " ".join(run.stderr.split()))

    def test_each_count_has_its_row(self):
        rows = self.sweep(LIKE_ORIN, "light")[0].process["live_count"]["managed"]["rows"]
        self.assertEqual(
            [
                (row["from"], row["to"], row["launch"]["count"], row["sync"]["count"])
                for row in rows
            ],
            [(0, 0, 1200, 1200)] + [(n, n, 600, 600) for n in (1, 5, 10, 50, 200, 500, 1000)],
        )
        self.assertAlmostEqual(rows[-1]["launch"]["p50_ns"], 65_000, delta=6_500)

    def test_with_no_count_revisited_it_is_only_likely(self):
        (finding,) = self.sweep(LIKE_ORIN, "full", "once")[0].process.findings()
        self.assertEqual(finding["confidence"], "likely")

    def test_a_cost_in_the_sync_alone_needs_full(self):
        env = BASE | {"DOUBLE_SYNC_NS_PER_MANAGED": "40"}
        self.assertEqual(self.sweep(env, "full")[0].process.finding_ids(), ["managed-count"])
        run, effect = self.sweep(env, "light")
        self.assertEqual((run.process.findings(), effect["verdict"]), ([], "unclear"))

    def test_flat_latency_and_drift_are_no_effect(self):
        for mode in MODES:
            for env in ({"DOUBLE_BASE_NS": "20000"}, BASE | {"DOUBLE_DRIFT_NS": "8000"}):
                run, effect = self.sweep(env, mode)
                self.assertEqual((run.process.findings(), effect["verdict"]), ([], "no effect"))
                self.assertIn("managed-count: no effect", run.stderr)

    def test_kernels_that_grow_are_no_finding(self):
        for mode, verdict in (("full", "no effect"), ("light", "unclear")):
            run, effect = self.sweep({"DOUBLE_BASE_NS": "20000"}, mode, "growing")
            self.assertEqual((run.process.findings(), effect["verdict"]), ([], verdict))

    def test_pinned_allocations_are_reported_apart(self):
        run, effect = self.sweep(
            BASE | {"DOUBLE_LAUNCH_NS_PER_PINNED": "50"}, "full", kind="pinned"
        )
        self.assertAlmostEqual(effect["slope_ns"], 50, delta=2.5)
        self.assertEqual(
            (run.process.finding_ids(), run.process["live_count"]["managed"]["effect"]),
            (["needless-sync"], None),
        )
