"""The analysis, on captures from a real GPU. They also hold every format version open."""

from harness import CAPTURES, SPIN, TracingTest, cutrace, report
from scenario_checks import check_counts, check_idle, check_slow_free


def recording(name):
    return report(CAPTURES / f"v1/{name}.cutrace")[0]


class Recordings(TracingTest):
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
