"""The findings' causes, lines and gains, on the benchmark's captures from a real GPU."""

import functools
import gzip
import importlib
import sys

from capture_file import CaptureFile
from harness import CAPTURES, COMMAND, ROOT, TracingTest, cutrace, output_of, report

sys.path.append(str(ROOT / "bench/findings"))
results, scoring = map(importlib.import_module, ["results", "scoring"])

CASES = CAPTURES / "v2/cases"

# The gains that are not within the benchmark's tolerance, as a part of the cure's. The cure also
# spares the search in warm-up; top-k takes time too; and the untraced host was slower.
GAINS_APART = {
    "benchmark_any_width": 0.43,
    "sorted_vocabulary": 1.44,
    "weights_after_forward": 0.75,
}


@functools.cache
def judged():
    return scoring.judge_all(COMMAND, results.load_results([CASES]))


@functools.cache
def process_of(name):
    return report(CASES / f"{name}.cutrace.gz")[0]


def first_of(name):
    return process_of(name)["findings"][0]


class Causes(TracingTest):
    def test_a_slow_program_has_one_fault_with_its_cause_and_line(self):
        for one in (one for one in judged() if one.case.cause):
            with self.subTest(one.case.name):
                self.assertTrue(one.is_right, one.findings[0])
                self.assertEqual([f["id"] for f in one.findings[1:] if f["is_fault"]], [])

    def test_the_gain_is_what_the_cure_won(self):
        for one in (one for one in judged() if one.case.cause):
            with self.subTest(one.case.name):
                ratio = one.predicted_ns / one.result.real_gain_ns
                if one.case.name in GAINS_APART:
                    self.assertAlmostEqual(ratio, GAINS_APART[one.case.name], delta=0.05)
                else:
                    self.assertTrue(one.is_close, ratio)

    def test_a_healthy_program_has_no_fault(self):
        for one in (one for one in judged() if not one.case.cause):
            with self.subTest(one.case.name):
                self.assertEqual(one.false_findings, [])
                result = cutrace("check", one.result.capture("full"), "--limit", "findings.all==0")
                self.assertEqual(result.returncode, 0, result.stdout)

    def test_a_healthy_program_is_told_what_limits_it(self):
        for name, verdict, words in (
            ("loss_of_each_step", "gpu", "Healthy: the GPU is the limit"),
            ("quiet_server", "input", "Healthy, if it is a server: the limit is its input"),
        ):
            self.assertEqual(process_of(name)["verdict"]["id"], verdict)
            self.assertIn(words, output_of("report", CASES / f"{name}.cutrace.gz"))
        self.assertEqual(
            process_of("particle_lookup")["verdict"], {"id": "faulty", "summary": None}
        )

    def test_no_time_is_claimed_twice(self):
        for one in judged():
            budget = process_of(one.case.name)["budget"]
            claimed = sum(finding["claimed_ns"] for finding in one.findings)
            self.assertLessEqual(claimed, budget["span_ns"] - budget["warm_up_ns"], one.case.name)

    def test_the_gain_is_said_of_a_step(self):
        self.assertEqual(
            first_of("particle_lookup")["gain"], "Expect to win about 2.72 ms of your 3.93 ms step."
        )
        self.assertIn(" average step", first_of("collect_between_requests")["gain"])
        self.assertIn(" when untraced", first_of("row_uploads")["gain"])
        self.assertRegex(first_of("sorted_vocabulary")["gain"], "^That can win at most ")

    def test_advice_is_in_the_frameworks_terms(self):
        for name, words in (
            ("plain_float32", "torch.set_float32_matmul_precision"),
            ("one_loader_worker", "num_workers"),
            ("benchmark_any_width", "torch.backends.cudnn.benchmark"),
            ("weights_after_forward", "non_blocking=True"),
            ("constant_length", "tl.constexpr"),
            ("frames_to_numpy", "cupyx.empty_pinned"),
            ("probe_for_the_progress_bar", "on an array"),
            ("row_uploads", "cudaMemcpy2D"),
            ("device_debug_build", "-lineinfo"),
        ):
            self.assertIn(words, first_of(name)["advice"], name)

    def test_the_evidence_has_the_figures_as_numbers(self):
        evidence = first_of("row_uploads")["evidence"]
        self.assertEqual((evidence["copies"], evidence["mean_bytes"]), (48_000, 4096))
        self.assertLess(evidence["rate_gb_per_s"], evidence["link_gb_per_s"] / 50)
        self.assertEqual(first_of("rate_in_the_source")["evidence"], {"compilations": 23})

    def without_early_events(self, name, share):
        """The process, had its timeline kept only that share of its calls."""
        path = self.new_folder() / f"{name}.cutrace"
        path.write_bytes(gzip.decompress((CASES / f"{name}.cutrace.gz").read_bytes()))
        with CaptureFile(path) as file:
            calls = file.calls()
            file.keep_events(since=calls[-int(share * len(calls))].start)
            file["events_overwritten"] = int(len(calls) * (1 - share))
        return report(path)[0]

    def test_the_end_of_a_long_run_stands_for_all_of_it(self):
        for name, share in (
            ("particle_lookup", 0.05),
            ("sync_after_launch", 0.05),
            ("rate_in_the_source", 0.12),  # which holds under three compilations
            ("rate_in_the_source", 0.05),  # and this holds no work at all
        ):
            with self.subTest(name, share=share):
                first = self.without_early_events(name, share)["findings"][0]
                self.assertEqual(first["id"], first_of(name)["id"])
                self.assertAlmostEqual(first["gain_ns"] / first_of(name)["gain_ns"], 1, delta=0.2)

    def test_a_part_of_a_run_has_its_part_of_the_gain(self):
        for name in ("particle_lookup", "sync_after_launch"):
            whole = process_of(name)
            (part,) = report(CASES / f"{name}.cutrace.gz", "--from=400ms", "--to=700ms")
            shares = [
                one["findings"][0]["gain_ns"] / one["budget"]["span_ns"] for one in (whole, part)
            ]
            self.assertEqual(part["findings"][0]["id"], whole["findings"][0]["id"])
            self.assertAlmostEqual(*shares, delta=0.05)
