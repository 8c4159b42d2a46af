"""The findings that calls alone can support, with their controls, in both modes."""

from harness import (
    MODES,
    MS,
    ON_GPU,
    OTHER,
    SPIN,
    TracingTest,
    cutrace,
    doubles_only,
    program,
    virtual_time,
)


@virtual_time
class Patterns(TracingTest):
    def assert_only(self, scenario, expected, call, likely_in_light=False, **options):
        for mode in MODES:
            with self.subTest(mode):
                run = self.scenario(scenario, mode=mode, **options)
                likely = likely_in_light and mode == "light"
                found = run.process.planted()
                self.assertEqual(
                    [(f["id"], f["confidence"]) for f in found],
                    [(expected, "likely" if likely else "measured")],
                )
                self.assertEqual(found[0]["call"], run.process.call(call)["name"])
                # On a real GPU, filling it with the one-thread kernel can win more.
                first = run.process["findings"][0]["id"] if ON_GPU else expected
                self.assertIn(first, run.stderr)

    def assert_quiet(self, *words, **options):
        for mode in MODES:
            self.assertEqual(self.scenario(*words, mode=mode, **options).process.planted(), [])

    def test_alloc_churn(self):
        self.assert_only("short_lives", "alloc-churn", "cudaMalloc")
        self.assert_quiet("short_lives", "fixed")

    def test_churn_that_waits_is_one_finding(self):
        self.assert_only("churn_behind_kernels", "hidden-wait", "cudaFree", True)

    def test_leak(self):
        self.assert_only("growth", "leak", "cudaMalloc")
        self.assert_quiet("growth", "fixed")

    def test_a_leak_in_a_run_that_slows_down(self):
        self.assert_only("growth_that_slows", "leak", "cudaMalloc")
        self.assert_quiet("growth_that_slows", "fixed")
        self.assert_quiet("growth_then_work")

    def test_readback_stall(self):
        self.assert_only("readback_then_sync", "readback-stall", "cudaMemcpyAsync", True)
        self.assert_quiet("readback_then_sync", "fixed")

    def test_behind_long_kernels_a_readback_is_not_the_cost(self):
        self.assert_quiet("readback_then_sync", "idle")

    def assert_gain(self, finding, ns):
        """On a GPU, the work is ten times as long, and a stall can add to any gain."""
        if ON_GPU:
            self.assertGreater(finding["gain_ns"], 7 * ns)
        else:
            self.assertAlmostEqual(finding["gain_ns"] / ns, 1, delta=0.05)

    def test_a_readback_wins_only_what_would_overlap(self):
        (finding,) = self.scenario("readback_then_sync").process.planted()
        self.assertEqual(finding["culprit"], SPIN)
        self.assertIn("the GPU stood idle for", finding["summary"])
        self.assert_gain(finding, 40 * MS)
        (in_light,) = self.scenario("readback_then_sync", mode="light").process.planted()
        self.assert_gain(in_light, 40 * MS)

    def test_needless_sync(self):
        (finding,) = self.scenario("sync_then_prepare").process.planted()
        self.assertEqual(
            (finding["id"], finding["call"]), ("needless-sync", "cudaStreamSynchronize")
        )
        self.assert_gain(finding, 50 * MS)
        self.assert_quiet("sync_then_prepare", "fixed")

    def test_small_copies(self):
        env = {"DOUBLE_BASE_NS": "5000"}
        finding = self.scenario("piece_by_piece", env=env).process.planted()[0]
        self.assertEqual((finding["id"], finding["call"]), ("small-copies", "cudaMemcpyAsync"))
        self.assertEqual(finding["evidence"]["copies"], 40 * 256)
        self.assert_quiet("piece_by_piece", "fixed", env=env)

    def test_a_frameworks_variable_is_not_blamed_in_a_program_without_it(self):
        env = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
        self.assert_only("short_lives", "alloc-churn", "cudaMalloc", env=env)

    @doubles_only
    def test_the_summary_and_the_report_give_one_verdict(self):
        env = {"DOUBLE_BASE_NS": "5000"}
        for words in (["sync_then_prepare"], ["piece_by_piece"], ["busy_threads", 1, 50]):
            run = self.scenario(*words, env=env)
            first = run.process["findings"][0]
            self.assertIn(
                f"{first['summary']} {first['advice']} {first['gain']}",
                " ".join(run.stderr.split()),
            )
        run = self.scenario("readback_then_sync", "idle")
        self.assertIn(run.process["verdict"]["summary"], run.stderr)
        self.assertEqual(run.process["verdict"]["id"], "gpu")

    def test_pageable_copy(self):
        self.assert_only("async_copies", "pageable-copy", "cudaMemcpyAsync", True)
        self.assert_quiet("async_copies", "fixed")

    def test_pool_release(self):
        env = {"DOUBLE_POOL_NS": str(MS)}
        self.assert_only("pool_rounds", "pool-release", "cudaMallocAsync", env=env)
        self.assert_quiet("pool_rounds", "fixed", env=env)

    def test_the_summary_has_the_top_findings_and_the_report_all(self):
        run = self.scenario("many_causes")
        ids = [finding["id"] for finding in run.process.planted()]
        self.assertEqual(sorted(ids), ["hidden-wait", "pageable-copy", "readback-stall"])
        gains = [finding["gain_ns"] for finding in run.process["findings"] if finding["is_fault"]]
        self.assertEqual(gains, sorted(gains, reverse=True))
        # Beside a budget, there may be room for only the first.
        no_budget = self.scenario("many_causes", mode="light", env={"CUTRACE_PROBE": "0"})
        for traced, least in ((run, 1), (no_budget, 3)):
            lines = traced.stderr.splitlines()
            top = [found["id"] for found in traced.process["findings"] if not found["is_startup"]][
                :3
            ]
            shown = [
                word for line in lines if (word := line.split(" ")[0].rstrip(":")) in ids + top
            ]
            self.assertEqual(shown, top[: max(len(shown), least)])
            self.assertLessEqual(len(lines), 24)

    def test_a_finding_from_a_wrapped_ring_says_how_much_it_covers(self):
        env = {"CUTRACE_MAX_SIZE": "1M", "DOUBLE_BASE_NS": "3000"}
        run = self.scenario("busy_threads", 1, 400, mode="light", env=env)
        (finding,) = run.process.planted()
        self.assertEqual((finding["id"], finding["culprit"]), ("launch-bound", SPIN))
        lost = run.process["losses"]["events_overwritten"] / sum(run.process.counts().values())
        self.assertAlmostEqual(finding["covers"], 1 - lost, delta=0.02)
        self.assertLess(finding["covers"], 0.45)
        if not ON_GPU:  # on an H200, it holds about a quarter
            self.assertAlmostEqual(finding["covers"], 0.35, delta=0.1)
        self.assertIn(
            "This covers the last", " ".join(cutrace("report", run.folder).stdout.split())
        )

    def test_the_tracers_questions_leave_a_stream_capture_whole(self):
        self.assertEqual(
            self.assert_unchanged(program("static"), "questions_beside_capture")[0].stdout, "0\n"
        )

    def test_light_names_the_launches_that_were_not_synchronised(self):
        for scenario, names in (
            ("free_behind_kernel", [SPIN]),
            ("free_behind_other_thread", [SPIN]),
            ("free_behind_two_kernels", [SPIN, OTHER]),
            ("free_after_one_streams_sync", [SPIN]),
        ):
            for runtime in ("static", "shared_ptsz"):
                with self.subTest(scenario=scenario, runtime=runtime):
                    run = self.scenario(scenario, mode="light", runtime=runtime)
                    (finding,) = run.process.planted()
                    self.assertEqual(
                        (finding["id"], finding["confidence"], finding["culprit"]),
                        ("hidden-wait", "likely", SPIN),
                    )
                    self.assertEqual([n for n in (SPIN, OTHER) if n in finding["summary"]], names)
                    self.assertIn("hidden-wait (likely)", run.stderr)

    def test_light_is_quiet_after_a_sync_however_slow_the_free(self):
        env = {"DOUBLE_FREE_NS": str(60 * MS)}
        for scenario in ("free_after_sync", "copy_beside_non_blocking_stream"):
            self.assertEqual(self.scenario(scenario, mode="light", env=env).process.planted(), [])

    @doubles_only
    def test_a_platform_without_paging_counters_says_so(self):
        for env, mode, reason in (
            ({}, "full", "no such counters (CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED)"),
            ({"CUTRACE_PAGING": "0"}, "full", "CUTRACE_PAGING is 0"),
            ({}, "light", "they need full mode"),
        ):
            run = self.scenario(
                "allocate_from_many_lines", runtime="sites_static", mode=mode, env=env
            )
            self.assertFalse(run.process["paging"]["recorded"])
            self.assertIn(reason, run.process["paging"]["reason"])
            self.assertIn(reason, " ".join(cutrace("report", run.folder).stdout.split()))
