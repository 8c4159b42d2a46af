"""Each finding's workload and its fixed variant, on a real GPU, three times over."""

from finding_checks import WORKLOADS, check_finding
from harness import TracingTest, program, workload

ROUNDS = (("full", ""), ("full", "_shared"), ("full", ""), ("light", ""))


class Findings(TracingTest):
    def test_each_workload_raises_its_finding_and_its_fix_is_quiet(self):
        for name in WORKLOADS:
            for mode, runtime in ROUNDS:
                with self.subTest(workload=name + runtime, mode=mode):
                    run = self.trace(workload(name + runtime), mode=mode)
                    if finding := check_finding(self, name, run.process):
                        self.assert_site(finding["site"], f"workloads/{name}.cu", "the cause")
                    fixed = self.trace(workload(name + runtime), "--fixed", mode=mode)
                    self.assertEqual(fixed.process.findings(), [])

    def test_a_handle_made_in_a_loop_is_put_down_to_its_library(self):
        process = self.trace(program("cublas"), "handle_in_a_loop").process
        (finding,) = [found for found in process.findings() if found["id"] != "first-use"]
        self.assertEqual(finding["id"], "costly-query")
        self.assertRegex(finding["culprit"], "^libcublas")
        self.assertRegex(finding["site"], r"^gpu_cublas\+0x")

    def test_a_one_thread_kernel_is_not_bound_by_its_faults(self):
        for variant, ids in (("thread", []), ("grid", ["page-faults"]), ("prefetch", [])):
            process = self.trace(workload("unified_add"), "--variant", variant).process
            self.assertEqual(process.finding_ids(), ids)
            moved = [
                (a["to_device_bytes"], a["to_host_bytes"]) for a in process["paging"]["allocations"]
            ]
            self.assertEqual(sorted(moved), [(4 << 20, 0), (4 << 20, 4 << 20)])
