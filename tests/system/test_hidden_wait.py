"""What a call waited for, and the controls that must stay quiet."""

from harness import MS, OTHER, SPIN, TracingTest, doubles_only, virtual_time


@virtual_time
class HiddenWait(TracingTest):
    def assert_blames(self, process, call, culprit, beside=None):
        (finding,) = [found for found in process.planted() if found["id"] != beside]
        self.assertEqual(
            (finding["id"], finding["confidence"], finding["call"], finding["culprit"]),
            ("hidden-wait", "measured", call, culprit),
        )
        figures = process.call(call)
        self.assertLessEqual(figures["wait_ns"], figures["total_ns"])
        self.assert_lasts(
            figures["wait_ns"] / figures["count"], figures["total_ns"] / figures["count"]
        )
        return finding

    def waited_for(self, process, call):
        return {work["name"]: work["time_ns"] for work in process.call(call)["waited_for"]}

    def test_a_free_names_the_kernel_wherever_it_was_launched(self):
        for scenario in (
            "free_behind_kernel",
            "free_behind_other_stream",
            "free_behind_other_thread",
        ):
            for runtime in ("static", "shared_ptsz"):
                with self.subTest(scenario=scenario, runtime=runtime):
                    run = self.scenario(scenario, runtime=runtime)
                    self.assert_blames(run.process, "cudaFree", SPIN)
                    (slow,) = run.process.call("cudaFree")["slowest"]
                    self.assertEqual(slow["bytes"], 1 << 20)
                    self.assertEqual(slow["wait_ns"] + slow["own_ns"], slow["duration_ns"])
                    self.assertIn(f"waiting for kernel {SPIN}", " ".join(run.stderr.split()))

    def test_two_kernels_each_get_their_share(self):
        process = self.scenario("free_behind_two_kernels").process
        self.assert_blames(process, "cudaFree", SPIN)
        shares = self.waited_for(process, "cudaFree")
        self.assert_lasts(shares[SPIN], 100 * MS)
        self.assert_lasts(shares.get(OTHER, 0), 50 * MS, on_gpu_at_least=0)
        self.assertLessEqual(shares.get(OTHER, 0), process["time"]["gpu_busy_ns"] - 99 * MS)

    def test_a_graph_is_named_with_its_kernels(self):
        for graphs in ("nodes", "whole"):
            process = self.scenario("free_behind_graph", env={"CUTRACE_GRAPHS": graphs}).process
            finding = self.assert_blames(process, "cudaFree", f"graph [2 x {SPIN}, {OTHER}]")
            self.assertEqual(
                [kernel["name"] for kernel in finding["culprit_kernels"]], [SPIN, OTHER]
            )
            (graph,) = process["graphs"]
            self.assertEqual((graph["count"], process.kernels()), (1, {SPIN: 1, OTHER: 1}))
            self.assert_lasts(graph["total_ns"], 100 * MS, on_gpu_at_least=99 * MS)

    def test_a_copy_is_named(self):
        self.assert_blames(
            self.scenario("free_behind_copy").process, "cudaFree", "copy host to device"
        )

    def test_another_threads_launches_do_not_hide_the_wait(self):
        """That thread syncs after each launch, which on a GPU can be a finding of its own."""
        process = self.scenario("free_beside_busy_thread").process
        self.assert_blames(process, "cudaFree", SPIN, beside="needless-sync")

    def test_a_copy_waits_for_a_blocking_stream(self):
        self.assert_blames(self.scenario("copy_behind_blocking_stream").process, "cudaMemcpy", SPIN)

    def test_controls_stay_quiet(self):
        for scenario, call in (
            ("free_after_sync", "cudaFree"),
            ("slow_call_overlaps_kernel", "cudaHostAlloc"),
            ("copy_beside_non_blocking_stream", "cudaMemcpy"),
        ):
            with self.subTest(scenario):
                process = self.scenario(scenario).process
                self.assertEqual((process.planted(), process.call(call)["wait_ns"]), ([], 0))

    def test_a_sync_is_split_but_is_no_finding(self):
        process = self.scenario("sync_through_event").process
        self.assertEqual(process.planted(), [])
        self.assertEqual(list(self.waited_for(process, "cudaStreamSynchronize")), [SPIN, OTHER])
        process = self.scenario("sync_beside_longer_kernel").process
        self.assertEqual(list(self.waited_for(process, "cudaStreamSynchronize")), [SPIN])

    @doubles_only
    def test_a_slow_free_that_returns_before_the_kernel_ends_did_not_wait(self):
        process = self.scenario(
            "free_behind_two_kernels", env={"DOUBLE_FREE_NS": str(60 * MS)}
        ).process
        self.assertEqual((process.planted(), process.call("cudaFree")["wait_ns"]), ([], 0))

    @doubles_only
    def test_a_slow_free_that_far_outlasts_the_kernel_is_no_finding(self):
        process = self.scenario("free_behind_kernel", env={"DOUBLE_FREE_NS": str(400 * MS)}).process
        self.assertEqual(process.planted(), [])

    @doubles_only
    def test_correlation_ids_wrap(self):
        for before_wrap in range(20, 36):
            env = {"DOUBLE_FIRST_CORRELATION": str(2**32 - before_wrap)}
            self.assert_blames(
                self.scenario("free_behind_two_kernels", env=env).process, "cudaFree", SPIN
            )

    @doubles_only
    def test_a_stepped_clock_makes_no_false_time(self):
        for step_ms in (3_600_000, -3_600_000, 2_000):
            process = self.scenario(
                "free_beside_busy_thread", env={"DOUBLE_CLOCK_STEP_MS": str(step_ms)}
            ).process
            self.assert_blames(process, "cudaFree", SPIN)
            self.assertEqual(process["dropped"], 0)
            self.assert_lasts(process.call("cudaFree")["max_ns"], 100 * MS)
