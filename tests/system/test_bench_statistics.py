"""The benchmark's intervals, stopping rule and verdicts, on made-up figures with known effects."""

import importlib
import math
import random
import statistics
import sys
import unittest

from harness import ROOT

sys.path.append(str(ROOT / "bench"))
intervals, rounds, series, tables, targets = map(
    importlib.import_module, ["intervals", "rounds", "series", "tables", "targets"]
)


def holds(interval, truth):
    return interval.low <= truth <= interval.high


class Simulation(unittest.TestCase):
    def setUp(self):
        self.random = random.Random(1)

    def round_of(self, times, noise, stalls=0):
        """The host drifts by 10% between rounds, and slows a share of the processes by half."""
        host = self.random.lognormvariate(0, 0.1)
        return {
            who: time * host * self.random.lognormvariate(0, noise) * (1.5 if stalled else 1)
            for who, time in times.items()
            for stalled in [self.random.random() < stalls]
        }

    def figures(self, count, noise=0.03, stalls=0, **times):
        played = [self.round_of(times, noise, stalls) for _ in range(count)]
        return [[one[who] for one in played] for who in times]

    def until_resolved(self, noise):
        so_far = series.Series(["untraced", "light"], {"case": 0.01})
        while not so_far.is_resolved():
            so_far.add({"case": self.round_of({"untraced": 100, "light": 101}, noise)})
        figures = so_far.figures["case"]
        return so_far.count, intervals.change(figures["light"], figures["untraced"])

    def assert_covers(self, truth, estimate, trials=1000):
        share = sum(holds(estimate(), truth) for _ in range(trials)) / trials
        self.assertTrue(0.93 <= share <= 0.98, share)


class Intervals(Simulation):
    def test_a_ratio_is_covered_95_times_in_100(self):
        for count, stalls in ((6, 0), (12, 0), (30, 0), (30, 0.1)):
            with self.subTest(count=count, stalls=stalls):
                self.assert_covers(
                    0.01,
                    lambda n=count, s=stalls: intervals.change(
                        *self.figures(n, stalls=s, light=101, untraced=100)
                    ),
                )

    def test_so_is_an_added_time(self):
        self.assert_covers(
            120, lambda: intervals.difference(*self.figures(20, light=3520, untraced=3400))
        )

    def test_so_is_a_share_of_what_another_adds(self):
        self.assert_covers(
            0.5, lambda: targets.share_of_added(*self.figures(15, full=120, nsys=140, untraced=100))
        )

    def test_ten_figures_give_the_ends_that_wilcoxons_table_does_or_one_wider(self):
        figures = [2**power for power in range(10)]
        means = sorted((a + b) / 2 for i, a in enumerate(figures) for b in figures[i:])
        _, low, high = intervals.difference(figures, [0] * 10)
        self.assertIn((low, high), [(means[8], means[-9]), (means[7], means[-8])])

    def test_five_rounds_give_no_interval(self):
        self.assertEqual(intervals.difference([3] * 5, [1] * 5), (2, -math.inf, math.inf))
        self.assertEqual(intervals.difference([3] * 6, [1] * 6), (2, 2, 2))

    def test_a_share_of_next_to_nothing_has_no_interval(self):
        shares = targets.share_of_added(*self.figures(20, full=120, nsys=100, untraced=100))
        self.assertFalse(shares.is_bounded)

    def test_a_stalled_process_hardly_widens_it(self):
        light, untraced = self.figures(40, light=101, untraced=100)
        calm = intervals.resolution(light, untraced)
        self.assertLess(intervals.resolution([light[0] * 10, *light[1:]], untraced), 1.2 * calm)

    def test_one_percent_is_told_from_none_under_three_percent_of_noise(self):
        def share_found(light):
            trials = (self.figures(150, light=light, untraced=100) for _ in range(60))
            return statistics.mean(intervals.change(*figures).low > 0 for figures in trials)

        self.assertGreater(share_found(101), 0.7)
        self.assertLess(share_found(100), 0.1)


class Stopping(Simulation):
    def test_the_interval_still_covers_when_it_chose_its_own_end(self):
        for noise in (0.005, 0.01, 0.015):
            with self.subTest(noise=noise):
                self.assert_covers(0.01, lambda noise=noise: self.until_resolved(noise)[1])

    def test_it_reaches_one_percent_under_three_percent_of_noise(self):
        counts, found = zip(*(self.until_resolved(0.03) for _ in range(15)), strict=True)
        self.assertLess(max(one.high - one.low for one in found), 0.0204)
        self.assertAlmostEqual(statistics.mean(one.middle for one in found), 0.01, delta=0.004)
        self.assertTrue(60 < statistics.median(counts) < 100, counts)

    def test_a_quiet_host_needs_ten_rounds(self):
        self.assertEqual(self.until_resolved(0.0001)[0], 10)


class Turns(unittest.TestCase):
    def test_drift_and_a_stall_leave_the_ratio_alone(self):
        turns = [{"a": pace, "b": pace, "c": 1.1 * pace} for pace in (100, 110, 120, 130, 140)]
        turns[0]["c"] *= 3
        figures = rounds.without_drift(turns)
        self.assertAlmostEqual(figures["c"] / figures["a"], 1.1)


class Verdicts(unittest.TestCase):
    def verdicts(self, case, **times):
        """Each contender's figures spread by 10 either way."""
        figures = {who: [time + 4 * i - 10 for i in range(6)] for who, time in times.items()}
        figures["untraced"] = [10_000] * 6
        if "nsys" in times:
            figures["nsys"] = [times["nsys"]] * 6
        lines = [tables.judged(target, figures) for target in targets.CASES[case].targets]
        return [line.rpartition(": ")[2] for line in lines]

    def test_only_an_interval_on_one_side_of_the_target_decides(self):
        limits = {"launch": 120, "launch_sync": 100, "allocate_few": 300, "allocate_many": 300}
        limits |= {"threads": 300, "torch": 300, "generation": 300, "resnet": 50}
        for case, most in limits.items():
            with self.subTest(case):
                found = [self.verdicts(case, light=10_000 + most + by)[0] for by in (-11, 9, 11)]
                self.assertEqual(found, ["met", "undecided", "MISSED"])

    def test_full_is_held_against_nsys(self):
        limits = dict.fromkeys(["launch", "launch_sync", "threads", "allocate_few"], 4000)
        limits |= {"allocate_many": 4000, "torch": 2200, "generation": 2200, "resnet": 100}
        for case, most in limits.items():
            with self.subTest(case):
                fulls = (10_000 + most + by for by in (-11, -9, 11))
                found = [self.verdicts(case, full=full, nsys=14_000)[1] for full in fulls]
                self.assertEqual(found, ["met", "undecided", "MISSED"])

    def test_the_sampler_is_held_against_full_without_it(self):
        self.assertEqual(self.verdicts("launch", full=15_100, unsampled=15_000)[2], "met")
        self.assertEqual(self.verdicts("launch", full=15_200, unsampled=15_000)[2], "MISSED")

    def test_an_absent_peer_gives_no_verdict(self):
        self.assertEqual(self.verdicts("torch", full=12_000)[1], "no verdict without nsys")
