"""Calls that repeat take a short path in `light`. It must record what the usual path does."""

import re
import signal

from capture_file import CaptureFile
from harness import (
    OTHER,
    TracingTest,
    doubles_only,
    installed_tool,
    needs_native,
    program,
    virtual_time,
)

SITE_BLOCK = 15
REPEATED = ("LaunchKernel", "StreamSynchronize", "Malloc", "MemAlloc", "Free")


def sites_in(run):
    """The count and bytes of each stack's calls, for those that come often."""
    capture, sums = CaptureFile(*run.captures()), {}
    names = capture.call_names()
    for at in capture.blocks(SITE_BLOCK):
        number, _, _, stack, _, subject, count, _, size = capture.read("HBBIIIQQQ", at + 8)
        if names[number].endswith(REPEATED):
            earlier = sums.get((number, stack, subject), (0, 0))
            sums[number, stack, subject] = earlier[0] + count, earlier[1] + size
    return sorted(figures for figures in sums.values() if figures[0] >= 1000)


@virtual_time
class Repeats(TracingTest):
    runtime = "sites_static"
    usual_calls = 0  # of `two_callers`, that never take the short path
    starting_launches = 0  # that hold CUDA's start-up, and so say nothing of live allocations

    def light(self, *words, **options):
        return self.trace(program(self.runtime), *words, mode="light", **options)

    def test_each_caller_has_its_own_calls_and_bytes(self):
        memory = 2 * [(1000, 300_000), (10_000, 1_000_000)]
        run = self.light("two_callers")
        self.assertEqual(sites_in(run), sorted([(1000, 0), (1000, 0), (10_000, 0), *memory]))

    def test_totals_and_events_are_exact_after_a_kill(self):
        run = self.light("two_callers", "die", status=-signal.SIGKILL)
        counts = {"cudaLaunchKernel": 11_002, "cudaMalloc": 11_000, "cudaFree": 11_000}
        self.assert_counts(run.process, cudaStreamSynchronize=1000, **counts)
        self.assertEqual(run.process.memory("device", "allocations", "live"), (11_000, 0))
        (row,) = run.process["live_count"]["managed"]["rows"]
        launches = 11_002 - self.starting_launches
        self.assertEqual((row["launch"]["count"], row["sync"]["count"]), (launches, 1001))
        events = CaptureFile(*run.captures()).calls()
        for name in counts:
            call = run.process.call(name)
            times = [event.end - event.start for event in events if event.name == call["name"]]
            self.assertEqual(
                (len(times), sum(times), min(times), max(times)),
                (call["count"], call["total_ns"], call["min_ns"], call["max_ns"]),
            )

    def test_launches_into_a_capture_are_no_work(self):
        process = self.light("repeated_into_a_capture").process
        self.assert_counts(process, cudaLaunchKernel=300)
        (row,) = process["live_count"]["managed"]["rows"]
        self.assertEqual(row["launch"]["count"], 200)

    def test_failures_are_counted_and_a_failed_free_frees_nothing(self):
        process = self.light("repeated_until_they_fail").process
        errors = [process.call(name)["errors"] for name in ("cudaLaunchKernel", "cudaFree")]
        self.assertEqual((errors, process.memory("device", "live")), ([100, 100], (100,)))

    def test_a_wait_has_its_cause(self):
        (finding,) = self.light("repeated_until_it_waits").process.planted()
        self.assertEqual((finding["id"], finding["culprit"]), ("hidden-wait", OTHER))

    def runs_of(self, functions, mode, scenario="two_callers"):
        """How often the scenario makes cutrace run the functions that match."""
        words = [installed_tool("valgrind"), "-q", "--tool=callgrind", "--compress-strings=no"]
        words += ["--callgrind-out-file=calls", program(self.runtime), scenario]
        calls = (self.trace(*words, mode=mode).folder / "calls").read_text()
        counts = re.findall(rf"^cfn=cutrace::(?:{functions})\(.*\ncalls=(\d+)", calls, re.M)
        return sum(map(int, counts))

    @doubles_only
    @needs_native
    def test_most_calls_of_a_loop_do_take_the_short_path(self):
        usual = self.runs_of("record_call|finish_as_usual", "light") - self.usual_calls
        self.assertTrue(34 < usual < 34_000 / 5, usual)

    @doubles_only
    @needs_native
    def test_callers_that_take_turns_are_each_unwound_once(self):
        unwound = self.runs_of("StackWalker::learn", "full")
        self.assertTrue(5 <= unwound <= 20, unwound)

    @doubles_only
    @needs_native
    def test_the_driver_is_asked_once_about_each_end_of_a_copy(self):
        of_an_address = r"place_of(?=\(unsigned long)"  # the summary has one of a stack
        self.assertEqual(self.runs_of(of_an_address, "light", "repeated_unified_copies"), 2000)


class BehindASharedRuntime(Repeats):
    runtime = "sites_shared"
    usual_calls = 2 * (11_000 + 1000)  # its frees and syncs, each seen twice
    starting_launches = 1
