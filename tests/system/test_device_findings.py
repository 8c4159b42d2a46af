"""On two GPUs, a finding is about the one that has the cause, and a healthy program has none."""

import json

from harness import MODES, MS, OTHER, SPIN, TracingTest, output_of, virtual_time

TWO_GPUS = {"DOUBLE_DEVICES": "2"}
SLOW_LAUNCHES = {"DOUBLE_BASE_NS": "15000"}
LARGE_GPUS = {"DOUBLE_MULTIPROCESSORS": "132"}


@virtual_time
class DeviceFindings(TracingTest):
    def found(self, *words, env=None, mode="full"):
        process = self.scenario(*words, env=TWO_GPUS | (env or {}), mode=mode).process
        return [finding for finding in process["findings"] if finding["is_fault"]]

    def assert_found(self, findings, *expected):
        """Each is an id, and words of its summary. The order does not matter."""
        summaries = sorted((finding["id"], finding["summary"]) for finding in findings)
        self.assertEqual([found for found, _ in summaries], [id for id, _ in expected], summaries)
        for (_, summary), (_, pattern) in zip(summaries, expected, strict=True):
            self.assertRegex(summary, pattern)

    def test_kernels_on_two_gpus_do_not_fill_one_together(self):
        findings = self.found("long_kernels_on_both", env=LARGE_GPUS)
        self.assert_found(
            findings, ("underfilled-gpu", "ran on GPU 0"), ("underfilled-gpu", "ran on GPU 1")
        )
        for finding in findings:
            self.assert_lasts(finding["time_ns"], 80 * MS)

    def test_a_finding_on_each_gpu_is_one_process_of_its_job(self):
        envs = [TWO_GPUS | LARGE_GPUS | {"RANK": rank, "WORLD_SIZE": "2"} for rank in "01"]
        runs = [self.scenario("long_kernels_on_both", env=env) for env in envs]
        self.assertEqual(
            {finding["device"] for finding in runs[0].process["findings"]}, {None, 0, 1}
        )
        job = json.loads(output_of("report", "--format=json", *(run.folder for run in runs)))[
            "jobs"
        ][0]
        self.assertEqual([finding["count"] for finding in job["findings"]], [2])

    def test_kernels_side_by_side_excuse_only_their_own_gpu(self):
        findings = self.found("long_kernels_on_both", "streams", env=LARGE_GPUS)
        self.assert_found(findings, ("underfilled-gpu", "ran on GPU 0"))

    def test_a_busy_gpu_does_not_hide_a_launch_bound_one(self):
        for mode in MODES:
            with self.subTest(mode):
                findings = self.found("launch_bound_beside_busy_gpu", env=SLOW_LAUNCHES, mode=mode)
                self.assert_found(findings, ("launch-bound", "and GPU 0 "))
                self.assertEqual(findings[0]["culprit"], SPIN)
                self.assertAlmostEqual(findings[0]["time_ns"], 300 * MS, delta=15 * MS)

    def test_syncs_of_another_gpu_do_not_end_a_burst(self):
        for mode in MODES:
            with self.subTest(mode):
                findings = self.found("tiny_kernels_beside_syncs", env=SLOW_LAUNCHES, mode=mode)
                on_first = [finding for finding in findings if finding["device"] == 0]
                self.assert_found(on_first, ("launch-bound", "^4,99[0-9] .* and GPU 0 "))

    def test_the_idle_time_around_readbacks_is_their_own_gpus(self):
        findings = self.found("readbacks_beside_busy_gpu")
        self.assert_found(
            findings,
            ("readback-stall", r"^100 small copies from GPU 0 .* GPU 0 stood idle for (99|10\d)"),
        )
        self.assertEqual(findings[0]["culprit"], SPIN)

    def test_managed_memory_that_bounces_between_gpus(self):
        self.assert_found(
            self.found("managed_between_gpus"),
            ("ping-pong", "^GPU 0 and GPU 1 took turns on 4 MiB .* 76 MiB moved between them"),
        )

    def test_page_faults_are_those_of_one_gpu(self):
        self.assert_found(
            self.found("managed_for_each_gpu"), ("page-faults", "1 run .* moved 32 MiB to GPU 1")
        )

    def test_a_wait_names_its_kernels_gpu(self):
        findings = self.found("free_of_other_gpu")
        self.assert_found(findings, ("hidden-wait", r" on GPU 1\."))
        self.assertEqual(findings[0]["culprit"], OTHER)

    def test_one_gpu_is_not_named(self):
        for scenario in ("churn_behind_kernels", "readback_then_sync"):
            (finding,) = self.found(scenario)
            self.assertNotRegex(finding["summary"] + finding["advice"], r"GPU \d")

    def test_healthy_programs_raise_nothing(self):
        for words in (
            ["one_thread_two_gpus"],
            ["sync_through_other_gpu"],
            ["sync_of_idle_gpu_first"],
            ["managed_handed_on"],
        ):
            for mode in MODES:
                with self.subTest(words=words, mode=mode):
                    self.assert_found(self.found(*words, env=SLOW_LAUNCHES, mode=mode))
