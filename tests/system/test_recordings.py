"""The analysis, on captures from a real GPU. They also hold every format version open."""

import json

from finding_checks import WORKLOADS, check_finding
from harness import CAPTURES, SPIN, TracingTest, cutrace, output_of, report
from scenario_checks import check_counts, check_idle, check_slow_free


def recording(name):
    return report(CAPTURES / f"v1/{name}.cutrace")[0]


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
        self.assertEqual(
            [
                (found[name]["site"], found[name]["range"])
                for name in ("readback-stall", "alloc-churn")
            ],
            [("framework_programs.py:48", "step"), ("framework_programs.py:50", "step")],
        )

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
