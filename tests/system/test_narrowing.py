"""--from, --to and --range narrow a report afterwards."""

import csv
import json

from capture_file import CaptureFile
from harness import MS, TracingTest, cutrace, output_of, report


def part(capture, *words):
    (process,) = report(capture, *words)
    return process


def figures(rows, *keys):
    return {row["name"]: [row[key] for key in keys] for row in rows}


def idle_and_busy(process):
    (device,) = process["budget"]["devices"]
    return device["idle_ns"], device["busy_ns"]


class AStretchOfTime(TracingTest):
    def test_all_of_the_run_has_the_figures_that_were_recorded(self):
        names = (
            "pytorch",
            "slow_free.full",
            "slow_free.light",
            "first_use.full",
            "queue_full.full",
        )
        for name in names:
            with self.subTest(name):
                capture = self.recorded(name)
                whole, all_of_it = part(capture), part(capture, "--to", "1h")
                self.assertIsNone(whole["part"])
                keys = ("count", "errors", "total_ns", "p50_ns", "max_ns", "startup_ns", "wait_ns")
                self.assertEqual(figures(all_of_it["calls"], *keys), figures(whole["calls"], *keys))
                for key in ("kernels", "transfers", "launches"):
                    self.assertEqual(all_of_it[key], whole[key])
                self.assertEqual(all_of_it["time"]["gpu_busy_ns"], whole["time"]["gpu_busy_ns"])
                self.assertCountEqual(all_of_it.finding_ids(), whole.finding_ids())

    def test_two_halves_add_up(self):
        capture = self.recorded("pytorch")
        whole, halves = part(capture), [part(capture, word, "1s") for word in ("--to", "--from")]
        for name, count in whole.counts().items():
            self.assertEqual(sum(half.counts().get(name, 0) for half in halves), count)
        for name, count in whole.kernels().items():
            self.assertEqual(sum(half.kernels().get(name, 0) for half in halves), count)
        for key in ("gpu_busy_ns", "waiting_ns", "span_ns"):
            self.assertEqual(sum(half["time"][key] for half in halves), whole["time"][key])

    def test_a_finding_is_of_the_part(self):
        capture = self.recorded("slow_free.full")
        frees = CaptureFile(capture).calls("cudaFree")
        process = part(capture, "--from", f"{frees[1].start}ns", "--to", f"{frees[2].end}ns")
        took_ns = sum(free.end - free.start for free in frees[1:3])
        free = process.call("cudaFree")
        self.assertEqual((free["count"], free["total_ns"]), (2, took_ns))
        self.assertEqual(sum(bucket["count"] for bucket in free["histogram"]), 2)
        (finding,) = process.findings()
        self.assertEqual(finding["id"], "hidden-wait")
        self.assertAlmostEqual(finding["time_ns"], took_ns, delta=MS)
        self.assertEqual(process["startup_ns"], 0)
        self.assertEqual(sum(idle_and_busy(process)), frees[2].end - frees[1].start)
        self.assertEqual(idle_and_busy(process)[1], process["time"]["gpu_busy_ns"])

    def test_each_format_is_narrowed(self):
        words = ("report", self.recorded("pytorch"), "--from", "1s", "--to", "1.1s")
        count = part(*words[1:]).call("cudaFree")["count"]
        self.assertLess(count, 900)
        text = output_of(*words)
        self.assertIn("\n  only from 1.00 s to 1.10 s\n", text)
        self.assertRegex(text, rf"\ncudaFree +{count} ")
        for table, name, column in (
            ("calls", "name", "count"),
            ("cuda_api_sum", "Name", "Num Calls"),
        ):
            rows = csv.DictReader(output_of(*words, "--format=csv", "--table", table).splitlines())
            self.assertEqual([int(r[column]) for r in rows if r[name] == "cudaFree"], [count])
        self.assertIn("only from 1.00 s to 1.10 s", output_of(*words, "--format=html"))

    def test_what_cannot_be_narrowed_is_left_out_or_labelled(self):
        words = ("report", self.recorded("leak.full"), "--from", "1ms")
        self.assertEqual(part(*words[1:]).finding_ids().count("leak"), 0)
        self.assertIn("allocations", part(*words[1:])["part"]["of_whole_run"])
        self.assertNotIn("allocated at", output_of(*words))
        self.assertRegex(output_of(*words, "--table=allocations"), "Of the whole run.*\nallocated")
        self.assertIn("whole run", cutrace(*words, "--table=memory", "--format=csv").stderr)

    def test_it_says_when_the_ring_has_lost_the_part(self):
        capture = self.recorded("pytorch")
        with CaptureFile(capture) as file:
            file.keep_events(since=1000 * MS)
            file["events_overwritten"] = 500
        self.assertFalse(part(capture, "--from", "1.1s")["part"]["is_cut"])
        for words in (("--to", "1.1s"), ("--range", "step")):
            self.assertGreaterEqual(part(capture, *words)["part"]["from_ns"], 1000 * MS)
            self.assertIn("no longer holds the start", output_of("report", capture, *words))
        self.assertIn("no longer holds the chosen", output_of("report", capture, "--to", "0.5s"))
        self.assertEqual(part(capture, "--to", "0.5s")["calls"], [])

    def test_a_time_after_the_run_has_nothing(self):
        result = cutrace("report", self.recorded("pytorch"), "--from", "1h")
        self.assertIn("nothing to report", result.stdout)
        self.assertIn("no event lies between", result.stderr)


class ARange(TracingTest):
    def test_it_has_its_calls_and_their_work(self):
        capture = self.recorded("pytorch")
        process = part(capture, "--range", "step")
        (steps,) = part(capture)["ranges"]
        self.assertEqual(process["part"]["range_count"], 1000)
        self.assertEqual(process["part"]["span_ns"], steps["total_ns"])
        self.assertEqual(process.counts()["cudaStreamSynchronize"], 1000)
        self.assertEqual(set(process.kernels().values()), {1000})
        self.assertEqual(process["startup_ns"], 0)
        self.assertIn("only 1,000 NVTX ranges 'step'", output_of("report", capture, "--range=step"))
        later = part(capture, "--range", "step", "--from", "1s")
        self.assertLess(later["part"]["range_count"], 1000)
        self.assertGreaterEqual(later["part"]["from_ns"], 1000 * MS)

    def test_one_that_the_run_lacks_is_an_error_that_lists_the_others(self):
        for name, hint in (("pytorch", "the run has 'step'"), ("leak.full", "none was recorded")):
            result = cutrace("report", self.recorded(name), "--range", "stpe")
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertIn(f"no NVTX range is named 'stpe'; {hint}", result.stderr)

    def test_one_process_of_a_job_may_lack_it(self):
        words = ("report", self.recorded("pytorch"), self.recorded("leak.full"), "--range=step")
        processes = json.loads(output_of(*words, "--format=json"))["processes"]
        self.assertCountEqual([one["part"]["range_count"] for one in processes], [0, 1000])
        self.assertIn("no NVTX range 'step'", output_of(*words))
