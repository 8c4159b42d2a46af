"""Memory is live until its free returns, however long that waits."""

import json

from capture_file import Call, CaptureFile
from harness import MS, TracingTest, output_of, report

MIB = 1 << 20


def counter(capture, name, *words):
    trace = json.loads(output_of("export", capture, "--format", "perfetto", *words))["traceEvents"]
    return [(round(1000 * one["ts"]), one["args"]["bytes"]) for one in trace if one["name"] == name]


class LiveMemory(TracingTest):
    def test_each_part_of_the_run_holds_what_was_being_freed(self):
        for mode, name in (("full", "cudaFree"), ("light", "cuMemFree")):
            capture = self.recorded(f"slow_free.{mode}")
            *_, third, last = CaptureFile(capture).calls(name)
            (process,) = report(capture)
            for samples in (
                process["memory_over_time"]["managed"],
                process["allocations"][0]["over_time"],
            ):
                step = samples[1]["from_ns"] - samples[0]["from_ns"]
                for since, until, held in (
                    (third.start, third.end - 2 * step, (1, 16 * MIB)),
                    (last.start, last.end, (1, 64 * MIB)),
                ):
                    inside = [one for one in samples if since < one["from_ns"] < until]
                    self.assertEqual({(one["live"], one["live_bytes"]) for one in inside}, {held})

    def test_it_never_passes_the_peak_with_one_thread(self):
        for name in ("alloc_churn.full", "alloc_churn.light", "pool_release.full", "pytorch"):
            (process,) = report(self.recorded(name))
            most = max(one["live_bytes"] for one in process["memory_over_time"]["device"])
            self.assertEqual(most, process["memory"]["device"]["peak_bytes"])

    def test_the_text_has_it_too(self):
        text = output_of("report", self.recorded("slow_free.full"), "--table", "allocations")
        self.assertRegex(text, r"\n534 ms +1 +64 MiB\n546 ms +0 +0 B\n")

    def test_an_exported_counter_drops_as_the_free_returns(self):
        capture = self.recorded("underfilled", shelf="kernels")
        drops = [time for time, size in counter(capture, "live managed size") if size == 0]
        self.assertEqual(drops, [free.end for free in CaptureFile(capture).calls("cudaFree")])

    def test_another_threads_figure_includes_what_is_being_freed(self):
        free = Call("cudaFree", 10 * MS, 50 * MS, 1)
        made = Call("cudaMallocManaged", 20 * MS, 21 * MS, 2)
        with CaptureFile(self.recorded("underfilled", shelf="kernels")) as file:
            # As if the first thread's chunk had ended between its two events.
            file.add_events(
                file.call_event(free),
                file.call_event(made),
                file.memory_event(made, 5, live=1, live_bytes=5),
                file.memory_event(free, 100, live=1, live_bytes=5),
            )
        changes = [(made.end, 105), (free.end, 5)]
        self.assertEqual(counter(file.path, "live pinned size"), changes)
        self.assertEqual(counter(file.path, "live pinned size", "--to", "30ms"), changes[:1])
        self.assertEqual(counter(file.path, "live pinned size", "--from", "30ms"), changes[1:])
