"""Launch statistics, underfilled-gpu, cutrace counters and the Accel-Sim export, on the doubles."""

import csv
import json

from harness import (
    DOUBLES,
    MODES,
    MS,
    OTHER,
    SPIN,
    Process,
    TracingTest,
    cutrace,
    output_of,
    program,
    virtual_time,
)

CARD = {"DOUBLE_MULTIPROCESSORS": "132"}


class LaunchStatistics(TracingTest):
    @virtual_time
    def test_shape_occupancy_and_queueing_are_in_every_report(self):
        run = self.scenario("free_behind_grid", 1056, 256, 64 << 10, env=CARD)
        row = run.process["launches"][0]
        expected = {"name": SPIN, "count": 2, "grid": [1056, 1, 1], "block": [256, 1, 1]}
        expected |= {"dynamic_shared_bytes": 65536, "multiprocessors": 132, "green_context": False}
        expected |= {"occupancy_percent": 37.5, "limited_by": "shared memory", "cluster": None}
        self.assertEqual({key: row[key] for key in expected}, expected)
        self.assertAlmostEqual(row["waves_per_sm"], 8 / 3)
        self.assert_lasts(row["max_queued_ns"], 20 * MS)
        self.assertRegex(
            " ".join(output_of("report", run.folder, "--table", "launches").split()),
            r"grid 1056, block 256, .* 64 KiB shared; 2.67 waves, occupancy up to 37.5% .* queued",
        )
        self.assertRegex(
            output_of("report", run.folder, "--format", "html"),
            r'"title":"Launches".*?"rows":\[\[[^{]*,2\.66+\d,37\.5,"shared memory"',
        )

    def test_a_graphs_kernels_have_rows_only_when_it_is_traced_by_nodes(self):
        for graphs, spins in (("whole", 1 + 99 * 3), ("nodes", 1 + 101 * 3)):
            process = self.scenario("busy_threads", 1, 3, env={"CUTRACE_GRAPHS": graphs}).process
            self.assert_busy_threads(process, 1, 3)
            rows = [row for row in process["launches"] if row["name"] == SPIN]
            self.assertEqual(sum(row["count"] for row in rows), spins)

    @virtual_time
    def test_the_slow_free_goes_on_to_the_underfilled_kernel(self):
        run = self.scenario("free_behind_grid", 1, 1, 0, env=CARD)
        wait, cause = [finding for finding in run.process["findings"] if not finding["is_startup"]]
        self.assertEqual((wait["id"], cause["id"]), ("hidden-wait", "underfilled-gpu"))
        self.assertEqual((cause["culprit"], cause["call"]), (SPIN, "cudaLaunchKernel"))
        self.assertIn("The kernel runs one thread on a 132-SM GPU.", wait["summary"])
        self.assertIn("room for 4,224 such blocks", cause["summary"])
        self.assertIn("one thread on a 132-SM GPU", " ".join(run.stderr.split()))

    @virtual_time
    def test_a_green_context_is_measured_against_its_own_sms(self):
        env = CARD | {"DOUBLE_GREEN_SMS": "32"}
        process = self.scenario("free_behind_grid", 8, 256, 0, env=env).process
        row = process["launches"][0]
        self.assertEqual((row["green_context"], row["multiprocessors"]), (True, 32))
        self.assertEqual((row["waves_per_sm"], process.finding_ids()), (1 / 32, ["hidden-wait"]))

    @virtual_time
    def test_many_short_runs_count_together(self):
        findings = self.scenario("steps", 50, 1000, env=CARD).process["findings"]
        self.assertEqual(
            (findings[0]["id"], findings[0]["evidence"]["launches"]), ("underfilled-gpu", 51)
        )

    def test_a_full_grid_and_short_kernels_are_quiet(self):
        for words in (["free_behind_grid", 132, 256, 0], ["steps", 50, 10]):
            for mode in MODES:
                process = self.scenario(*words, env=CARD, mode=mode).process
                self.assertNotIn("-SM ", str(process["findings"]))

    def test_light_sees_the_grid_of_a_kernel_that_it_has_timed(self):
        process = self.scenario("free_behind_grid", 2, 64, 0, env=CARD, mode="light").process
        (found,) = [one for one in process["findings"] if one["id"] == "underfilled-gpu"]
        self.assertIn("2 blocks of 64 threads on a 132-SM GPU", found["summary"])
        self.assertEqual(found["confidence"], "likely")


class Counters(TracingTest):
    def counters(self, *words, scenario=("steps", 3, 1), env=None):
        self.folder = self.new_folder()
        env = {"LD_LIBRARY_PATH": str(DOUBLES)} | (env or {})
        return cutrace("counters", *words, program("static"), *scenario, env=env, cwd=self.folder)

    def counted(self, *words, **options):
        result = self.counters("--format", "json", *words, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return Process(json.loads(result.stdout)["processes"][0])

    def test_kernels_are_chosen_by_regex_skip_and_count(self):
        for words, expected in (
            ([], [(1, SPIN), (2, OTHER), (3, SPIN), (4, SPIN), (5, SPIN)]),
            (["--kernel", "^oth|nothing"], [(2, OTHER)]),
            (["--kernel", "spin", "--skip", "1", "--count", "2"], [(3, SPIN), (4, SPIN)]),
        ):
            launches = self.counted(*words)["counters"]
            self.assertEqual([(one["launch"], one["name"]) for one in launches], expected)
        self.assertEqual(len(self.counted(scenario=("steps", 30, 1))["counters"]), 20)
        self.assertEqual(len(self.counted("--count=0", scenario=("steps", 30, 1))["counters"]), 32)
        self.assertEqual(self.counters("--kernel", "(").returncode, 2)
        nothing = self.counters("--kernel", "absent")
        self.assertEqual(nothing.returncode, 1)
        self.assertIn("check --kernel", nothing.stderr)

    def test_a_collective_is_never_replayed(self):
        env = {"DOUBLE_OTHER_KERNEL": "_Z23ncclDevKernel_AllReducem"}
        self.assertEqual([one["launch"] for one in self.counted(env=env)["counters"]], [1, 3, 4, 5])
        self.assertIn("NCCL's kernels", self.counters("--kernel", "AllReduce", env=env).stderr)

    def test_threads_take_turns_and_captured_launches_are_left_out(self):
        process = self.counted("--count=0", scenario=("busy_threads", 4, 1))
        self.assertEqual([one["launch"] for one in process["counters"]], list(range(1, 399)))

    def test_each_value_and_the_verdict_are_shown_and_no_latency_is(self):
        env = {"DOUBLE_lts__throughput": "88", "DOUBLE_gpu__dram_throughput": "-1"}
        process = self.counted(env=env)
        first = process["counters"][0]
        self.assertEqual(
            (first["l2_percent"], first["dram_percent"], first["bottleneck"]), (88, None, "l2")
        )
        self.assertEqual((process["calls"], process["kernels"], process["findings"]), ([], [], []))
        self.assertRegex(
            output_of("report", self.folder),
            r"launch 1: spin.*\n  bound by L2, at 88% of peak\n  compute 10.0%, .*DRAM -, L2 88.0%",
        )
        self.assertEqual(
            cutrace("check", self.folder, "--limit", "cudaFree.count==0").returncode, 1
        )

    def test_each_refusal_has_its_fix_and_the_program_still_runs(self):
        for env, fix in (
            ({"DOUBLE_COUNTERS_REFUSAL": "35"}, "NVreg_RestrictProfilingToAdminUsers=0"),
            ({"DOUBLE_COUNTERS_REFUSAL": "26"}, "dcgmi profile --pause"),
            ({"DOUBLE_COUNTERS_REFUSAL": "27"}, "an ordinary context on a whole GPU"),
            ({"DOUBLE_CUPTI_REFUSAL": "39"}, "another profiler or debugger has CUPTI"),
        ):
            result = self.counters(scenario=("busy_threads", 1, 1, "clock"), env=env)
            self.assertEqual(result.returncode, 1)
            self.assertRegex(result.stdout, r"^\d+\n")
            self.assertIn(fix, " ".join(result.stdout.split()))

    def test_the_programs_own_status_comes_first(self):
        self.assertEqual(self.counters(scenario=("die", "_exit")).returncode, 7)

    def test_the_accel_sim_file_has_one_cycle_row_for_each_launch_in_order(self):
        self.counted()
        path = self.folder / "run.csv.gpc__cycles_elapsed.0"
        result = cutrace("export", self.folder, "--format", "accel-sim", "-o", path)
        header, *rows = csv.reader(path.read_text().splitlines())
        self.assertEqual(header[0], "ID")
        self.assertEqual(
            [(row[0], float(row[-1])) for row in rows if row[-3] == "gpc__cycles_elapsed.avg"],
            [("0", 10), ("1", 100), ("2", 1000), ("3", 10_000), ("4", 10_000)],
        )
        self.assertEqual(
            {(row[-3], row[-1]) for row in rows if row[-3] != "gpc__cycles_elapsed.avg"},
            {("device__attribute_display_name", "Test double, no GPU")},
        )
        self.assertRegex(result.stderr, r"(?s)94.7% of .*\n +4 +10,000 .*\n +5 .*LIMIT_START=4 ")
        self.assertNotIn("warning", result.stderr)

    def test_accel_sim_takes_nothing_but_real_cycle_counts(self):
        result = cutrace("export", self.recorded("slow_free.full"), "--format", "accel-sim")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("no cycle counts", result.stderr)
        self.counted(env={"DOUBLE_gpc__cycles_elapsed": "-1"})
        self.assertIn(
            "has no cycle count", cutrace("export", self.folder, "--format=accel-sim").stderr
        )
