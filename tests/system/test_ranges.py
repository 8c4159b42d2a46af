"""NVTX ranges, and captures that are limited to a window."""

import csv
import itertools

from harness import (
    LIBRARY,
    MODES,
    MS,
    SPIN,
    TracingTest,
    cutrace,
    doubles_only,
    needs_native,
    output_of,
    program,
    report,
    virtual_time,
)


class Ranges(TracingTest):
    def ranges(self, *words, **options):
        return self.trace(program("sites_static"), *words, **options)

    def setUp(self):
        super().setUp()
        if b"two_windows" not in program("sites_static").read_bytes():
            self.skipTest("the toolkit has no NVTX headers")

    @virtual_time
    def test_every_kind_is_recorded_and_returns_what_it_would_have(self):
        for run in self.assert_unchanged(program("sites_static"), "every_kind_of_range"):
            self.assertEqual(
                {r["name"]: (r["style"], r["count"]) for r in run.process["ranges"]},
                {
                    "before CUDA": ("push/pop", 1),
                    "tick": ("mark", 3),
                    "wide é世": ("push/pop", 1),
                    '\x1b[31m"quoted" \ufffd': ("push/pop", 1),
                    "library:registered": ("push/pop", 1),
                    "inner": ("push/pop", 1),
                    "across threads": ("start/end", 1),
                    "never popped": ("push/pop", 1),
                },
            )
            (inner,) = [r for r in run.process["ranges"] if r["name"] == "inner"]
            self.assert_lasts(inner["total_ns"], 50 * MS, on_gpu_at_least=49 * MS)
            self.assertEqual([finding["range"] for finding in run.process.planted()], ["inner"])
            self.assertIn("in NVTX range 'inner'", " ".join(run.stderr.split()))
            self.assertNotIn("\x1b", cutrace("report", run.folder).stdout)

    @virtual_time
    def test_either_end_of_a_range_may_have_a_payload(self):
        if b"ranges_with_payloads" not in program("sites_static").read_bytes():
            self.skipTest("the toolkit's NVTX has no payloads")
        for mode in MODES:
            process = self.ranges("ranges_with_payloads", mode=mode).process
            self.assertEqual(
                {(r["name"], r["style"], r["count"]) for r in process["ranges"]},
                {
                    (f"library:{name}", style, 1)
                    for name in ("set-up", "")
                    for style in ("push/pop", "start/end")
                },
            )
            self.assertEqual([finding["range"] for finding in process.planted()], [None])

    @virtual_time
    def test_a_started_range_encloses_other_threads_calls(self):
        process = self.ranges("started_range_encloses").process
        self.assertEqual([finding["range"] for finding in process.planted()], ["request"])

    @doubles_only
    @virtual_time
    def test_each_has_the_gpus_busy_and_idle_time(self):
        def figures(process, *keys):
            return {r["name"]: [round(r[key] / MS) for key in keys] for r in process["ranges"]}

        run = self.ranges("steps_in_ranges")
        process = run.process
        self.assertEqual(
            figures(process, "gpu_ns", "idle_ns", "p50_ns", "gpu_p99_ns"),
            {
                "epoch": [34, 30, 64, 34],
                "step": [30, 30, 6, 3],
                "load": [0, 30, 3, 0],
                "forward": [20, 0, 0, 2],
                "update": [10, 0, 0, 1],
                "join": [0, 0, 0, 0],
            },
        )
        step = process["ranges"][1]
        self.assertEqual((step["gpu_runs"], step["timeline_count"]), (30, 10))
        # The work of the other ranges is no idle time.
        (part,) = report(run.folder, "--range", "update")
        self.assertEqual(figures(part, "gpu_ns", "idle_ns"), {"update": [10, 0]})
        step = self.ranges("steps_in_ranges", mode="light").process["ranges"][1]
        self.assertEqual((step["gpu_ns"], step["idle_ns"]), (None, None))
        self.assert_lasts(step["p99_ns"], 6 * MS)

    @doubles_only
    @virtual_time
    def test_they_are_projected_onto_the_gpu_as_by_nsight_systems(self):
        folder = self.ranges("steps_in_ranges").folder
        text = output_of("report", folder, "--format=csv", "--table=nvtx_gpu_proj_sum")
        self.assertEqual(
            [
                (*row[:2], round(int(row[2]) / MS), row[4], *row[10:])
                for row in list(csv.reader(text.splitlines()))[1:]
            ],
            [
                (":epoch", "StartEnd", 57, "1", "30", "30.0", "0.0", "10.0"),
                (":step", "PushPop", 30, "10", "30", "3.0", "1.0", "2.0"),
                (":forward", "PushPop", 20, "10", "20", "2.0", "2.0", "0.0"),
                (":update", "PushPop", 10, "10", "10", "1.0", "2.0", "0.0"),
            ],
        )

    @doubles_only
    @virtual_time
    def test_figures_from_part_of_a_run_say_so(self):
        run = self.ranges("steps_in_ranges", 3000, env={"CUTRACE_MAX_SIZE": "1M"})
        (step,) = [r for r in run.process["ranges"] if r["name"] == "step"]
        held = step["timeline_count"]
        self.assertTrue(0 < held < step["count"] == 3000)
        self.assertAlmostEqual(step["gpu_ns"] / held, 3 * MS, delta=MS / 10)
        text = " ".join(output_of("report", run.folder, "--table=ranges").split())
        self.assertRegex(text, r"GPU idle cover only the [\d,]+ of 12,002 ranges")

    def test_ranges_alone_make_no_file(self):
        run = self.ranges("ranges_without_cuda")
        self.assertEqual((run.captures(), run.stderr), ([], ""))

    def test_names_are_capped_and_the_window_still_opens(self):
        process = self.ranges("a_name_for_each_step").process
        self.assertEqual(sum(r["count"] for r in process["ranges"]), 6001)
        self.assertLessEqual(len(process["ranges"]), 4096)
        process = self.ranges("a_name_for_each_step", env={"CUTRACE_RANGE": "late"}).process
        self.assert_counts(process, cudaLaunchKernel=2)

    def test_a_window_holds_its_calls_and_their_work_while_the_ledger_stays_right(self):
        limits = ({"CUTRACE_RANGE": " wanted "}, {"CUTRACE_PROFILER_API": "1"})
        for env, mode in itertools.product(limits, MODES):
            with self.subTest(env=env, mode=mode):
                process = self.ranges("two_windows", env=env, mode=mode).process
                self.assert_counts(
                    process, cudaLaunchKernel=14, cudaStreamSynchronize=10, cudaFree=1, cudaMalloc=0
                )
                self.assertEqual(process.kernels(), {SPIN: 14} if mode == "full" else {})
                self.assertEqual(
                    process.memory("device", "allocations", "live", "live_bytes"), (3, 2, 2)
                )
                self.assertEqual((process["window"]["times_opened"], process["dropped"]), (2, 0))
                self.assertEqual(process["startup_ns"], 0)
                spans = [span for span in process["spans"] if span["kind"] == "calls"]
                self.assertEqual(len(spans), 2)
                recorded_ns = sum(span["until_ns"] - span["from_ns"] for span in spans)
                self.assertLessEqual(recorded_ns, process["time"]["span_ns"])

    @virtual_time
    def test_delay_and_duration(self):
        env = {"CUTRACE_DELAY": "1.5", "CUTRACE_DURATION": "1000 MS"}
        run = self.ranges("three_phases", env=env)
        self.assert_counts(run.process, cudaLaunchKernel=5, cudaMalloc=0)
        self.assertEqual(run.process.kernels(), {SPIN: 5})
        self.assertEqual(run.process.memory("device", "live"), (2,))
        self.assertEqual(run.process["time"]["span_ns"], 10**9)
        self.assertIn(
            {"kind": "calls", "from_ns": 1500 * 10**6, "until_ns": 2500 * 10**6},
            run.process["spans"],
        )
        self.assertIn("1.00 s was recorded, after 1.50 s, for 1.00 s", run.stderr)

    def test_a_window_that_never_opens_says_so(self):
        run = self.ranges("two_windows", env={"CUTRACE_RANGE": "misspelt"})
        self.assertEqual(run.process["calls"], [])
        self.assertIn("never started (in NVTX range 'misspelt')", run.stderr)

    def test_bad_times_are_named(self):
        run = self.ranges("two_windows", env={"CUTRACE_DELAY": "soon"})
        self.assertIn("CUTRACE_DELAY is 'soon', but must be a time", run.stderr)
        self.assertIsNone(run.process["window"])
        self.assertEqual(cutrace("run", "--duration", "-1s", "--", "true").returncode, 2)

    @needs_native
    def test_the_variable_is_left_to_another_tool_or_when_asked(self):
        def variable(shell, **env):
            words = [shell, "-c", "printenv NVTX_INJECTION64_PATH; printenv KEPT"]
            return self.trace(*words, env=env | {"KEPT": "yes"}).stdout.split()

        for shell in ("sh", "bash"):
            self.assertEqual(variable(shell), [str(LIBRARY), "yes"])
        self.assertEqual(variable("sh", NVTX_INJECTION64_PATH="/tool.so"), ["/tool.so", "yes"])
        self.assertEqual(variable("sh", CUTRACE_NVTX="0"), ["yes"])
