"""Each finding's links go to its own event and rows, and take the keyboard's focus there."""

import fcntl
import json
import math

from capture_file import LIVE_CELL_BLOCK, THREAD_BLOCK, CaptureFile
from finding_checks import INCREMENT, STEP, WORKLOADS
from harness import CAPTURES, MS, output_of, report
from page_case import PageTest

TIMELINE = "On the timeline"

# The call that each workload's finding is about, in full and in light, and how long it must be.
CALLS = {
    "slow_free": ("cudaFree", "cuMemFree", 100 * MS),
    "first_use": ("cuLibraryLoadData", "cuLibraryLoadData", 100 * MS),
    "alloc_churn": ("cudaMalloc", "cuMemAlloc", 0),
    "leak": ("cudaMalloc", "cuMemAlloc", 0),
    "costly_query": ("cudaDeviceGetAttribute", "cuDeviceGetAttribute", MS / 2),
    "readback_stall": ("cudaMemcpy", "cuMemcpyDtoH", 0),
    "pageable_copy": ("cudaMemcpyAsync", "cuMemcpyHtoDAsync", 5 * MS),
    "launch_bound": ("cudaLaunchKernel", "cuLaunchKernel", 0),
    "queue_full": ("cuLaunchKernel", "cuLaunchKernel", MS / 10),
    "launch_blocking": ("cudaLaunchKernel", "cuLaunchKernel", MS / 2),
    "pool_release": ("cudaMallocAsync", "cuMemAllocAsync", MS / 10),
    "thread_contention": ("cudaLaunchKernel", "cuLaunchKernel", 5 * MS),
}
KERNELS = {"default_stream": STEP, "page_faults": INCREMENT, "ping_pong": INCREMENT}


def card(finding):
    is_it = "c.matches('.startup')"
    if finding != "start-up":
        is_it = f"!{is_it} && c.firstChild.firstChild.textContent == '{finding}'"
    return f"[...document.querySelectorAll('.finding')].find(c => {is_it})"


class Evidence(PageTest):
    def links(self, finding):
        return self.browser.value(f"[...{card(finding)}.querySelectorAll('a')].map(a => a.text)")

    def follow(self, finding, text):
        place = self.links(finding).index(text)
        self.browser.value(f"{card(finding)}.querySelectorAll('a')[{place}].focus()")
        self.browser.press("Enter")
        in_view = "(b => b.top >= 0 && b.bottom <= innerHeight)(e.getBoundingClientRect())"
        self.assertTrue(self.focused(in_view))

    def event(self, finding):
        """Follows the link, and returns the name, start and end of what is then selected."""
        self.follow(finding, TIMELINE)
        self.assertEqual(self.focused("e.tagName"), "CANVAS")
        name, start, end, first, last = self.browser.value("""
            (({ names, spans, selected: i, from, to }) =>
                [names[spans.name[i]], spans.start[i], spans.end[i], from, to])(timeline)""")
        self.assertTrue(first < end and start < last)
        return name, start, end

    def row(self, finding, text):
        self.follow(finding, text)
        self.assertEqual(self.focused("e.tagName"), "TR")
        return self.focused("[...e.cells].map(cell => cell.innerText)")

    def runs(self, capture, kernel):
        trace = json.loads(output_of("export", capture, "--format", "perfetto"))["traceEvents"]
        runs = [event for event in trace if event["name"] == kernel and event["ph"] == "X"]
        return [(round(1000 * run["ts"]), round(1000 * (run["ts"] + run["dur"]))) for run in runs]

    def test_each_finding_has_its_own_call_and_never_start_up(self):
        self.assertEqual(CALLS.keys() | KERNELS.keys(), WORKLOADS.keys())
        for name, (in_full, in_light, least_ns) in CALLS.items():
            for mode, call in (("full", in_full), ("light", in_light)):
                with self.subTest(workload=name, mode=mode):
                    capture = self.recorded(f"{name}.{mode}")
                    self.open(capture)
                    _, startup_from, startup_to = self.event("start-up")
                    self.assertGreater(startup_to - startup_from, 100 * MS)
                    called, start, end = self.event(WORKLOADS[name].id)
                    self.assertEqual(called, call)
                    self.assertGreaterEqual(start, startup_to)
                    self.assertGreater(end - start, least_ns)
                    self.assertIn((start, end), [c[1:3] for c in CaptureFile(capture).calls(call)])

    def test_a_finding_about_a_kernel_has_a_run_of_it(self):
        for name, kernel in KERNELS.items():
            with self.subTest(name):
                self.open(self.recorded(f"{name}.full"))
                self.assertEqual(self.event(WORKLOADS[name].id)[0], kernel)
                self.assertEqual(self.row(WORKLOADS[name].id, "The GPU work")[0], kernel)
                if name == "default_stream":
                    self.assertIn("on GPU 0 stream 7.", self.selection())
                else:
                    self.assertRegex(self.row(WORKLOADS[name].id, "The paging")[0], rf"^{name}\+0x")
        self.open(self.recorded("underfilled", shelf="kernels"))
        self.event("underfilled-gpu")
        self.assertRegex(self.selection(), r"^fill\(int.*, 101 ms, ")
        self.assertEqual(self.row("underfilled-gpu", "Its launches")[3:5], ["1", "1"])

    def test_paging_events_choose_the_run(self):
        capture = self.recorded("ping_pong.full")
        runs = self.runs(capture, INCREMENT)
        self.open(capture)
        self.assertNotEqual(self.event("ping-pong")[1:], runs[0])
        # The longer move is of a page that the host never took.
        with CaptureFile(capture) as file:
            file.add_events(
                file.paging_event("to_host", runs[2][1], runs[2][1] + 10, 1 << 20),
                file.paging_event("to_device", runs[3][0], runs[3][0] + 10, 1 << 20),
                file.paging_event("to_device", runs[5][0], runs[5][0] + 900, 2 << 20),
            )
        self.open(capture)
        self.assertEqual(self.event("ping-pong")[1:], runs[3])

    def test_the_event_has_what_the_finding_is_about(self):
        capture = self.recorded("leak.full")
        self.open(capture)
        self.assertEqual(self.event("leak")[1], CaptureFile(capture).calls("cudaMalloc")[-1].start)

        capture = self.recorded("thread_contention.full")
        self.open(capture)
        start = self.event("thread-contention")[1]
        others = CaptureFile(capture).calls("cudaHostAlloc")
        self.assertTrue(any(other.start < start < other.end for other in others))

        capture = self.recorded("launch_bound.full")
        self.open(capture)
        start = self.event("launch-bound")[1]
        near = [call.name for call in CaptureFile(capture).calls() if abs(call.start - start) < 1e5]
        self.assertEqual((set(near), len(near) > 8), ({"cudaLaunchKernel"}, True))

    def test_managed_count_has_a_launch_at_the_highest_count(self):
        capture = self.copied("idle_managed")
        with CaptureFile(capture) as file:
            slowed = {}
            for cell in file.blocks(LIVE_CELL_BLOCK):
                # A histogram has 16 buckets for each doubling.
                live, counts = file.value("Q", cell + 48), slice(cell + 88, cell + 3288)
                later = bytes(8 * round(16 * math.log2(1 + live / 250)))
                file.content[counts] = (later + file.content[counts])[:3200]
                slowed[live] = [file.value("Q", cell + at) - file.origin for at in (24, 32)]
        self.open(capture)
        name, start, _ = self.event("managed-count")
        self.assertIn(name, ("cudaLaunchKernel", "cudaStreamSynchronize"))
        self.assertTrue(slowed[1000][0] - MS < start < slowed[1000][1] + MS)

    def test_a_hang_has_its_open_call(self):
        capture = self.recorded("underfilled", shelf="kernels")
        with CaptureFile(capture) as file:
            launch = file.calls("cudaLaunchKernel")[-1]
            file.keep_events(until=launch.start + 1)
            file.end_with(exited=False)
            thread = next(file.blocks(THREAD_BLOCK))
            (free,) = [number for number, name in file.call_names().items() if name == "cudaFree"]
            file.write("I", thread + 12, free)
            file.write("Q", thread + 16, file.origin + launch.end + 1000)
        with open(capture) as writer:
            fcntl.flock(writer, fcntl.LOCK_EX)
            self.open(capture)
        self.assertIn("has not returned", self.browser.value(f"{card('hidden-wait')}.textContent"))
        self.assertEqual(self.event("hidden-wait")[:2], ("cudaFree", launch.end + 1000))
        self.assertIn("It had not returned.", self.selection())

    def test_the_allocation_row_is_the_findings_own(self):
        # cuBLAS allocates from the loop's line too, and its row is the first.
        self.open(self.recorded("pytorch"))
        self.assertEqual(
            [row[0] for row in self.figures("Allocations")[:2]], ["framework_programs.py:47"] * 2
        )
        self.assertEqual(self.row("alloc-churn", "The allocations")[3], "2,001")
        self.click("#allocations th button")
        self.assertEqual(self.row("alloc-churn", "The allocations")[3], "2,001")
        for finding in ("no-tensor-cores", "first-use", "start-up"):
            self.assertNotIn("The allocations", self.links(finding))
        for name, made in (("leak", "200"), ("alloc_churn", "200"), ("slow_free", "4")):
            self.open(self.recorded(f"{name}.light"))
            self.assertEqual(self.row(WORKLOADS[name].id, "The allocations")[3], made)

    def test_the_latency_link_chooses_its_call(self):
        self.open(self.recorded("pytorch"))
        self.follow("alloc-churn", "Latency of cudaFree")
        self.assertEqual(self.focused("e.selectedOptions[0].text"), "cudaFree")

    def test_a_finding_from_the_budget_has_its_gain_and_its_longest_moment(self):
        capture = CAPTURES / "v2/cases/collect_between_requests.cutrace.gz"
        self.open(capture)
        for place in (".finding", "#budget .advice"):
            self.assertIn(report(capture)[0]["findings"][0]["gain"], self.visible(place)[0])
        slowest = report(capture)[0]["steps"]["slowest"][0]
        start = self.event("python-gc")[1]
        self.assertAlmostEqual(start, slowest["start_ns"] + slowest["duration_ns"], delta=10 * MS)

        self.open(CAPTURES / "v2/cases/float64_products.cutrace.gz")
        self.assertRegex(self.visible("#findings .verdict")[0], "^Healthy: the GPU is the limit")
        self.assertIn("gemm_f64", self.event("hot-line")[0])

    def test_a_span_has_the_findings_best_event_in_it_or_none(self):
        capture = self.recorded("slow_free.full")
        frees = CaptureFile(capture).calls("cudaFree")
        self.open(capture, "--to", f"{frees[1].end}ns")
        self.assertEqual(self.event("hidden-wait"), frees[1][:3])

        # The first cudaMalloc is start-up, and is none of the loop's.
        self.open(self.recorded("alloc_churn.full"), "--to", "100ms")
        self.assertEqual(self.event("start-up")[0], "cudaMalloc")
        self.assertNotIn("alloc-churn", self.visible("#findings")[0])

    def test_an_event_that_the_ring_has_lost_gets_no_link(self):
        capture = self.recorded("alloc_churn.full")
        with CaptureFile(capture) as file:
            file.keep_events(since=file.calls("cudaMalloc")[100].start)
            file["events_overwritten"] = 500
        self.open(capture)
        self.assertEqual(self.event("alloc-churn")[0], "cudaMalloc")
        self.assertNotIn(TIMELINE, self.links("start-up"))
        share = f"{100 * report(capture)[0]['event_share']:.1f}%"
        self.assertIn(
            f"Its event is gone: the capture holds only the last {share} of the run's events.",
            self.visible(".startup")[0],
        )

    def test_a_short_event_is_not_merged_away(self):
        folder = self.new_folder()
        # Sixteen processes share the page's room.
        for copy in range(16):
            self.recorded("leak.full" if copy else "pytorch").rename(folder / f"{copy}.cutrace")
        self.open(folder, address="#process=0")
        self.assertGreater(self.browser.value("Math.max(...timeline.spans.count)"), 1)
        self.event("no-tensor-cores")
        self.assertRegex(self.selection(), r"^\S*gemm.*, 3\d\d µs, ")
