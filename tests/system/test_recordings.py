"""The analysis, on captures from a real GPU. They also hold every format version open."""

import functools
import json

from finding_checks import WORKLOADS, check_finding
from harness import CAPTURES, SPIN, TracingTest, cutrace, output_of, report
from scenario_checks import check_counts, check_idle, check_slow_free


def recording(name):
    return report(CAPTURES / f"v1/{name}.cutrace")[0]


@functools.cache
def format_2(name):
    (path,) = CAPTURES.glob(f"v2/{name}.cutrace*")
    return report(path)[0]


def stopwatch(name):
    """What a program of budget_programs.py said of itself."""
    lines = (CAPTURES / "v2/budget/stopwatches.jsonl").read_text().splitlines()
    return next(own for own in map(json.loads, lines) if own["name"] == name)


def top_row(process):
    (device,) = process["budget"]["devices"]
    return max(device["idle"] + device["busy"], key=lambda row: row["time_ns"])


class Recordings(TracingTest):
    def unpacked(self, name, shelf="findings"):
        (process,) = report(self.recorded(name, shelf=shelf))
        self.assertEqual(process["problems"], [])
        return process

    def test_each_workload_raises_its_finding_and_its_fix_is_quiet(self):
        for name in WORKLOADS:
            for mode in ("full", "light"):
                with self.subTest(workload=name, mode=mode):
                    if finding := check_finding(self, name, self.unpacked(f"{name}.{mode}")):
                        self.assertRegex(finding["site"], rf"^{name}\+0x[0-9a-f]+$")
                    self.assertEqual(self.unpacked(f"{name}.{mode}.fixed").findings(), [])

    def test_paging_is_joined_to_the_allocation_and_the_kernel(self):
        (row,) = self.unpacked("ping_pong.full")["paging"]["allocations"]
        self.assertEqual((row["to_device_bytes"], row["to_host_bytes"]), (160 << 20, 160 << 20))
        self.assertEqual((row["touched_bytes"], row["turns"]), (8 << 20, 39))
        self.assertEqual([kernel["name"] for kernel in row["kernels"]], ["increment(int*)"])

    def test_cuptis_own_work_is_not_the_programs(self):
        (slow,) = self.unpacked("page_faults.full").call("cudaMallocManaged")["slowest"]
        self.assertGreater(slow["tracer_ns"], 20 * slow["own_ns"])

    def test_pytorchs_stalls_have_their_python_lines(self):
        found = {finding["id"]: finding for finding in self.unpacked("pytorch").findings()}
        churn = found["alloc-churn"]
        self.assertEqual((churn["site"], churn["range"]), ("framework_programs.py:50", "step"))
        # Without the .item(), the loop would wait in empty_cache() instead.
        self.assertEqual(found.keys() - {"first-use"}, {"alloc-churn", "no-tensor-cores"})

    def test_each_bottleneck_has_its_verdict(self):
        for name, bottleneck, green in (
            ("dram", "dram", None),
            ("l2", "l2", None),
            ("l1", "l1", None),
            ("fp32", "compute", None),
            ("l1.green", "l1", 32),
        ):
            launches = self.unpacked(f"counters.{name}", "kernels")["counters"]
            self.assertEqual(
                [(one["bottleneck"], one["green_multiprocessors"]) for one in launches],
                [(bottleneck, green)] * 2,
            )

    def test_clusters_in_a_green_context(self):
        row = self.unpacked("cluster.green", "kernels")["launches"][0]
        expected = {"cluster": [2, 1, 1], "green_context": True, "multiprocessors": 32}
        expected |= {"grid": [768, 1, 1], "waves_per_sm": 3, "occupancy_percent": 100}
        self.assertEqual({key: row[key] for key in expected}, expected)

    def test_the_slow_free_goes_on_to_its_underfilled_kernel(self):
        findings = self.unpacked("underfilled", "kernels")["findings"]
        wait, cause = [finding for finding in findings if not finding["is_startup"]]
        self.assertIn("The kernel runs one thread on a 132-SM GPU.", wait["summary"])
        self.assertEqual((cause["id"], cause["culprit"]), ("underfilled-gpu", wait["culprit"]))

    def test_an_attached_window_has_a_record_for_each_launch(self):
        window = self.unpacked("window", "live")
        launches = window.call("cudaLaunchKernel")["count"]
        self.assertEqual((window["attached"], window["earlier_frees"]), (True, 50))
        self.assertAlmostEqual(window.kernels()[SPIN], launches, delta=1)
        self.assertAlmostEqual(window["graphs"][0]["count"], launches, delta=1)

    def test_torchruns_straggler_is_named(self):
        folder = self.new_folder()
        for rank in range(3):
            self.recorded(f"rank{rank}", folder, "live")
        whole = json.loads(output_of("report", folder, "--format", "json"))
        self.assertEqual([process["rank"] for process in whole["processes"]], [0, 1, 2])
        self.assertEqual(whole["merged"]["straggler"]["rank"], 1)

    def test_every_capture_opens_whole(self):
        for folder in CAPTURES.glob("v*"):
            for process in report(folder):
                self.assertEqual(process["problems"], [])
                self.assertTrue(process["devices"][0]["name"].startswith("NVIDIA"))

    def test_counts_equal_the_workloads_own(self):
        outputs = list(CAPTURES.glob("v1/*.txt"))
        self.assertEqual(len(outputs), 4)
        for output in outputs:
            check_counts(self, recording(output.stem), output.read_text())

    def test_slow_free(self):
        check_slow_free(self, recording("slow_free"), recording("slow_free_sync_first"))

    def test_idle_allocations(self):
        check_idle(self, recording("idle_managed"), "managed")
        check_idle(self, recording("idle_pinned_light"), "pinned")
        text = cutrace(
            "report", CAPTURES / "v1/idle_managed.cutrace", "--table", "live-count"
        ).stdout
        self.assertRegex(text, r"\n1,000 +3,000 +\d\.\d\d us")
        self.assertRegex(
            " ".join(text.split()),
            "managed-count: no effect.*95% interval.*concurrentManagedAccess is 1",
        )

    def test_a_graphs_kernels_are_in_the_text(self):
        self.assertIn(
            f"2 x kernel {SPIN}", cutrace("report", CAPTURES / "v1/graph_wait.cutrace").stdout
        )

    def test_a_killed_process(self):
        process = recording("killed")
        self.assertEqual(
            (process["state"], [call["name"] for call in process["open_calls"]]),
            ("cut-short", ["cudaStreamSynchronize"]),
        )


class Format2(TracingTest):
    """Lines are numbered as they were in the run, and come from the capture alone."""

    def test_counts_equal_the_workloads_own(self):
        outputs = list(CAPTURES.glob("v2/*.txt"))
        self.assertEqual(len(outputs), 3)
        for output in outputs:
            check_counts(self, format_2(output.stem), output.read_text())

    def test_each_finding_has_its_source_line(self):
        for name, line in (
            ("alloc_churn.full", 13),
            ("default_stream.full", 14),
            ("leak.full", 16),
            ("page_faults.full", 12),
            ("pageable_copy.light", 20),
            ("ping_pong.full", 13),
            ("readback_stall.full", 17),
        ):
            with self.subTest(name):
                workload = name.partition(".")[0]
                finding = check_finding(self, workload, format_2(f"findings/{name}"))
                self.assertEqual(finding["site"], f"{workload}.cu:{line}")

    def test_slow_free(self):
        check_slow_free(self, format_2("slow_free"), format_2("slow_free_sync_first"))
        self.assertEqual(format_2("slow_free")["findings"][0]["site"], "slow_free.cu:67")

    def test_idle_allocations(self):
        check_idle(self, format_2("idle_managed"), "managed")

    def test_the_top_row_and_the_steps_match_the_programs_stopwatch(self):
        for name, cause, line in (
            ("sorting", "host-work", 66),
            ("collecting", "python-gc", 83),
            ("lock_holder", "gil-wait", 96),
            ("graph_replay", None, 109),
            ("resnet_slow_loader", "host-work", 128),
        ):
            with self.subTest(name):
                process, own = format_2(f"budget/{name}"), stopwatch(name)
                top, steps = top_row(process), process["steps"]
                self.assertEqual(top.get("cause"), cause)
                self.assertEqual(top["site"], f"budget_programs.py:{line}")
                self.assertEqual((process["pid"], steps["count"]), (own["pid"], own["steps"]))
                self.assertAlmostEqual(steps["p50_ns"] / own["median_ns"], 1, delta=0.02)
                if own["line_ns"]:
                    self.assertAlmostEqual(top["time_ns"] / own["line_ns"], 1, delta=0.05)

    def test_a_read_back_is_blamed_only_for_what_it_costs(self):
        for name, cause in (
            ("sorting", "host-work"),
            ("collecting", "python-gc"),
            ("resnet_slow_loader", "host-work"),
            ("graph_replay", "no-tensor-cores"),
            ("solver", "readback-stall"),
        ):
            faults = [
                one["id"] for one in format_2(f"budget/{name}")["findings"] if one["is_fault"]
            ]
            self.assertEqual(faults, [cause], name)

    def test_resnets_operators(self):
        rows = format_2("budget/resnet_slow_loader")["operators"]
        self.assertEqual(rows[0]["operator"], "aten::convolution_backward")
        runs = {row["operator"]: row["count"] for row in rows}
        self.assertEqual(runs["aten::cudnn_batch_norm"], 53 * 20)  # its layers, in each step

    def test_a_graphs_time_goes_to_the_lines_of_its_nodes(self):
        (device,) = format_2("budget/graph")["budget"]["devices"]
        self.assertEqual(
            [(row["site"], round(row["time_ns"] / 20e6)) for row in device["busy"]],
            [("budget.cpp:63", 4), ("budget.cpp:61", 3), ("budget.cpp:62", 1)],
        )

    def test_the_solver_has_all_its_steps_and_each_large_cause(self):
        text = output_of("report", CAPTURES / "v2/budget/solver.cutrace.gz").split("\n\n")[1]
        self.assertRegex(text, r"(?s)^3,000 steps of 137 .*idle: copying.*idle: launching")

    def test_from_0_counts_the_warm_up(self):
        path = CAPTURES / "v2/budget/collecting.cutrace.gz"
        self.assertRegex(output_of("report", path), r"200 steps of 680 .s \(median; mean 8\.")
        (whole,) = json.loads(output_of("report", path, "--from=0", "--format=json"))["processes"]
        usual = format_2("budget/collecting")["budget"]
        self.assertEqual(whole["budget"]["warm_up_ns"], 0)
        self.assertGreaterEqual(whole["budget"]["span_ns"], 0.99 * usual["span_ns"])

    def test_a_killed_run_keeps_its_steps_and_the_stall_at_its_end(self):
        process = format_2("killed")
        self.assertEqual((process["state"], process["steps"]["count"]), ("cut-short", 39))
        slowest, top = process["steps"]["slowest"][0], top_row(process)
        self.assertEqual((slowest["index"], slowest["cause"]), (17, "host-blocked"))
        self.assertEqual(top["cause"], "host-blocked")
        self.assertGreater(top["time_ns"], 2e9)

    def test_an_attached_window_has_steps_and_no_warm_up(self):
        window = format_2("live/window")
        self.assertEqual((window["steps"]["count"], window["budget"]["warm_up_ns"]), (29, 0))
        self.assertEqual(top_row(window)["site"], "budget.cpp:20")

    def test_counters(self):
        launches = format_2("kernels/counters.dram")["counters"]
        self.assertEqual([one["bottleneck"] for one in launches], ["dram"] * 2)

    def test_a_kernels_lines_and_no_blame_for_the_start_of_sampling(self):
        process = format_2("kernels/lines.dram")
        top = process["kernel_lines"][0]
        self.assertEqual((top["site"], top["stall"]), ("bottleneck.cu:19", "long_scoreboard"))
        (hot,) = [one for one in process["findings"] if not one["is_startup"]]
        self.assertIn("--table kernel-lines", hot["advice"])

    def test_a_neighbour_on_the_card(self):
        process = format_2("live/shared_card")
        self.assertEqual(process.finding_ids(), ["shared-gpu"])
        self.assertEqual([state["other_processes"] for state in process["card"]], [1])

    def test_each_failure_comes_first_with_its_line(self):
        for name, expected in (
            ("leaks_to_limit", ("out-of-memory", "tensor_programs.py:56")),
            ("bad_index", ("gpu-fault", "tensor_programs.py:98")),
            ("strays_among_others", ("gpu-fault", "failures.cpp:102")),
        ):
            first = format_2(f"failures/{name}")["findings"][0]
            self.assertEqual((first["id"], first["site"]), expected)

    def test_ranks_on_one_card_are_blamed_only_for_what_they_did(self):
        for name, expected in (
            ("late", [("late-rank", "ranks.cpp:88"), ("host-blocked", "ranks.cpp:88")]),
            ("hang", [("collective-hang", "rank_program.py:30")]),
        ):
            text = output_of("report", CAPTURES / "v2/ranks" / name, "--format=json")
            (job,) = json.loads(text)["jobs"]
            self.assertEqual([(one["id"], one["site"]) for one in job["findings"]], expected)

    def test_nccls_set_up_is_loading_and_its_range_ends(self):
        process = format_2("ranks/late/rank1")
        self.assertEqual(
            [(one["id"], one["range"]) for one in process.findings()],
            [("host-blocked", None), ("first-use", "NCCL:ncclCommInitRank")],
        )


class InLight(TracingTest):
    def test_the_estimate_has_the_busy_share_of_full_and_no_false_finding(self):
        for name, start, busy_in_full, first in (
            ("upload_beside_solver", "1ms", 0.993, "hot-line"),
            ("averaged_weights", "1ms", 0.183, "launch-bound"),
            ("query_workspace", "600ms", 0.202, "pool-release"),
            ("blocking_left_on", "600ms", 0.509, "launch-blocking"),
        ):
            # A narrowed report makes the estimate anew, from the probe's readings.
            path = CAPTURES / f"v2/light/{name}.cutrace.gz"
            text = output_of("report", path, "--from", start, "--format=json")
            (process,) = json.loads(text)["processes"]
            (device,) = process["budget"]["devices"]
            busy = device["busy_ns"] / (device["busy_ns"] + device["idle_ns"])
            self.assertAlmostEqual(busy, busy_in_full, delta=0.1)
            self.assertEqual(process["findings"][0]["id"], first)

    def test_a_busy_hosts_slow_launches_are_no_full_queue(self):
        found = [one["id"] for one in format_2("light/averaged_weights").findings()]
        self.assertEqual(found, ["launch-bound", "first-use"])
