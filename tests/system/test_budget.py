"""The budget of real processes. Exact times come from the doubles' virtual clock."""

import contextlib
import signal
import time

from harness import (
    CAPTURES,
    MS,
    ON_GPU,
    TracingTest,
    doubles_only,
    gpu_only,
    has_libdw,
    marked_line,
    missing,
    program,
    report,
    virtual_time,
)


def line(mark):
    return marked_line("tests/programs/budget.cpp", mark)


def assert_adds_up(test, budget):
    for device in budget["devices"]:
        whole = device["busy_ns"] + device["idle_ns"] + budget["warm_up_ns"]
        test.assertEqual(whole, budget["span_ns"])
        for kind in ("busy", "idle"):
            test.assertEqual(sum(row["time_ns"] for row in device[kind]), device[f"{kind}_ns"])


@virtual_time
class Budget(TracingTest):
    def budget_of(self, *words, **options):
        if not has_libdw():
            missing("libdw")
        process = self.trace(program("sites_static"), *words, **options).process
        assert_adds_up(self, process["budget"])
        return process["budget"], process["steps"]

    def assert_near(self, measured_ns, ms):
        """A stall cannot shorten a kernel."""
        if ON_GPU:
            self.assertGreater(measured_ns, 0.9 * ms * MS)
        else:
            self.assertAlmostEqual(measured_ns / MS, ms, delta=ms / 50)

    def assert_busy(self, device, **ms_by_mark):
        rows = {row["site"]: row["time_ns"] for row in device["busy"]}
        expected = {line(mark.replace("_", " ")): ms for mark, ms in ms_by_mark.items()}
        self.assertEqual(rows.keys(), expected.keys())
        for site, ms in expected.items():
            self.assert_near(rows[site], ms)

    def test_steps_are_found_and_set_up_is_apart(self):
        budget, steps = self.budget_of("steady_steps", 40)
        self.assertEqual((steps["count"], steps["found_by"]), (40, "repetition"))
        self.assert_near(steps["p50_ns"], 10)
        self.assert_near(budget["warm_up_ns"], 300)
        self.assert_busy(budget["devices"][0], three=120, one=40)
        self.assertIn(17, [step["index"] for step in steps["slowest"][: 8 if ON_GPU else 1]])

    def test_with_no_sampler_the_time_is_placed_between_two_calls(self):
        budget, _ = self.budget_of("steady_steps", 40, env={"CUTRACE_SAMPLE": "0"})
        top = budget["devices"][0]["idle"][0]
        self.assertEqual(
            (top["cause"], top["site"], top["between"]),
            ("unexplained", None, [line("end of step"), line("three")]),
        )
        self.assert_near(top["time_ns"], 39 * 6 + 50)

    def test_it_survives_a_kill_with_the_stall_before_it(self):
        budget, steps = self.budget_of("steady_steps", 40, "kill", status=-signal.SIGKILL)
        self.assertEqual(steps["count"], 39)  # nothing says that the last is over
        self.assert_busy(budget["devices"][0], three=120, one=40)
        self.assertGreater(budget["devices"][0]["idle_ns"], 1500 * MS)

    @doubles_only
    def test_it_covers_the_whole_run_once_the_ring_has_wrapped(self):
        budget, steps = self.budget_of("steady_steps", 6000, env={"CUTRACE_MAX_SIZE": "1M"})
        self.assertEqual(steps["count"], 6000)
        self.assert_busy(budget["devices"][0], three=18_000, one=6000)

    @doubles_only
    def test_a_delay_and_a_duration_limit_it(self):
        limits = {"CUTRACE_DELAY": "700ms", "CUTRACE_DURATION": "500ms"}
        budget, steps = self.budget_of("steady_steps", 100, env=limits)
        self.assert_near(budget["span_ns"], 500)
        self.assertAlmostEqual(steps["count"], 50, delta=1)

    def test_a_graphs_time_goes_to_the_lines_that_captured_its_nodes(self):
        budget, steps = self.budget_of("graph_of_three_lines")
        (device,) = budget["devices"]
        self.assertEqual(device["confidence"], "measured")
        self.assertAlmostEqual(steps["count"], 20, delta=1 if ON_GPU else 0)
        count = steps["count"]
        self.assert_busy(device, long_node=4 * count, other_node=3 * count, short_node=count)

    @gpu_only
    def test_nodes_on_branches_keep_their_own_lines(self):
        budget, _ = self.budget_of("graph_of_three_lines", "forked")
        self.assertEqual(
            [row["site"] for row in budget["devices"][0]["busy"]],
            [line("long node"), line("other node"), line("short node")],
        )

    def test_a_graph_that_is_timed_whole_is_divided_by_its_kernels_earlier_runs(self):
        budget, steps = self.budget_of("graph_of_three_lines", env={"CUTRACE_GRAPHS": "whole"})
        (device,) = budget["devices"]
        self.assertEqual(device["confidence"], "likely")
        count = steps["count"]
        self.assert_busy(
            device, long_node=2.5 * count, other_node=3 * count, short_node=2.5 * count
        )

    @doubles_only
    def test_each_gpu_has_its_own(self):
        budget, steps = self.budget_of("uneven_gpus", env={"DOUBLE_DEVICES": "2"})
        first, second = budget["devices"]
        self.assert_busy(first, on_the_first=8 * steps["count"])
        self.assert_busy(second, on_the_second=2 * steps["count"])
        top = second["idle"][0]
        self.assertEqual((top["cause"], top["site"]), ("syncing", line("for the first")))
        self.assert_near(top["time_ns"], 6 * steps["count"])

    @doubles_only
    def test_every_recording_with_gpu_work_has_one_that_adds_up(self):
        for folder in CAPTURES.glob("v*"):
            for process in report(folder):
                if process["kernels"] and process["mode"] == "full":
                    assert_adds_up(self, process["budget"])

    @doubles_only
    def test_cudas_start_up_is_left_out_of_a_capture_with_no_sites(self):
        (process,) = report(CAPTURES / "v1/slow_free.cutrace")
        (device,) = process["budget"]["devices"]
        self.assertLess(device["idle_ns"], device["busy_ns"] / 2)

    @doubles_only
    def test_format_1_has_its_steps_and_explains_only_its_calls(self):
        (process,) = report(self.recorded("pytorch"))
        self.assertEqual((process["steps"]["count"], process["steps"]["found_by"]), (998, "nvtx"))
        (device,) = process["budget"]["devices"]
        self.assertAlmostEqual(
            (device["busy_ns"] + device["idle_ns"]) / process["steps"]["total_ns"], 1, delta=0.01
        )
        causes = {row["cause"] for row in device["idle"]}
        self.assertLessEqual({"allocating", "unexplained"}, causes)
        self.assertNotIn("host-work", causes)


class Memory(TracingTest):
    @doubles_only
    def test_it_is_bounded_while_millions_of_calls_wait_for_a_late_record(self):
        self.assert_bounded(self.start(program("static"), "polling_steps", 2000, 4000))

    @doubles_only
    def test_it_is_bounded_in_light_over_millions_of_launches_with_no_sync(self):
        words = program("sites_static"), "never_waits", 1, 2, 2_000_000
        self.assert_bounded(self.start(*words, mode="light"))

    def assert_bounded(self, run):
        peak_kib = 0
        while run.child.poll() is None:
            with contextlib.suppress(KeyError):  # it has just ended
                peak_kib = max(peak_kib, int(run.status_of("RssAnon")))
            time.sleep(0.05)
        assert_adds_up(self, run.wait().process["budget"])
        self.assertLess(peak_kib, 96 << 10)
