"""How the benchmark judges accuracy. The times here are made up, as stopwatch and report in us."""

import importlib
import sys
import unittest

from harness import ROOT

sys.path.append(str(ROOT / "bench"))
accuracy = importlib.import_module("accuracy")


def described(*processes):
    return accuracy.describe(
        [[accuracy.Timing(own * 1e3, ours * 1e3) for own, ours in calls] for calls in processes]
    )


class Accuracy(unittest.TestCase):
    def test_the_first_call_of_each_process_is_shown_apart(self):
        self.assertEqual(
            described([(88, 70), (72, 70), (71, 70)], [(90, 70), (73, 70)]),
            "first 19.0, later 2.0, worst  3.0; 3 of 3 within 2% or 3 us: met",
        )

    def test_one_later_call_past_both_limits_is_a_miss(self):
        self.assertIn("1 of 1 within 2% or 3 us: met", described([(2040, 2000), (2040, 2000)]))
        self.assertIn("0 of 1 within 2% or 3 us: MISSED", described([(2040, 2000), (2050, 2000)]))
        self.assertIn("1 of 2 within 2% or 3 us: MISSED", described([(90, 70), (70, 70), (70, 74)]))

    def test_the_second_call_counts_even_after_a_quick_first(self):
        self.assertIn("1 of 2 within 2% or 3 us: MISSED", described([(38, 25), (88, 70), (71, 70)]))

    def test_calls_that_are_reported_as_quick_still_count(self):
        self.assertIn(
            "1 of 2 within 2% or 3 us: MISSED", described([(70, 0), (70, 0)], [(90, 70), (71, 70)])
        )

    def test_calls_are_paired_in_the_order_of_their_starts(self):
        slowest = [{"start_ns": "100", "duration_ns": 7}, {"start_ns": "99", "duration_ns": 5}]
        calls = [{"runtime_name": name, "slowest": slowest} for name in ("cudaFree", "cudaMalloc")]
        timings = accuracy.timings_of({"calls": calls}, ["cudaFree", "6", "cudaFree", "8"])
        self.assertEqual(timings, {"cudaFree": [(6, 5), (8, 7)]})
