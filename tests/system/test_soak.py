"""Tens of millions of launches, graphs among them. Each run takes about a minute on an H200."""

import os
import re
import sys
import time
import unittest
from pathlib import Path

from harness import TracingTest, eventually, program, report
from test_budget import assert_adds_up
from test_frameworks import PROGRAM, installed

THREADS, ROUNDS = 8, 25_300


@unittest.skipUnless(os.environ.get("CUTRACE_TEST_SOAK"), "set CUTRACE_TEST_SOAK=1 to run it")
class Soak(TracingTest):
    def test_counts_are_exact_and_memory_is_flat(self):
        """CUPTI does not leak here, since the main thread instantiates the graphs."""
        run, growth = self.soak(program("static"), "busy_threads", THREADS, ROUNDS)
        self.assert_busy_threads(run.process, THREADS, ROUNDS)
        self.assertEqual(run.warnings(), [])
        self.assertLess(growth["last three quarters"], 16 << 20)

    def test_the_budget_covers_a_hundred_million_calls_in_flat_memory(self):
        run, growth = self.soak(program("static"), "polling_steps", 50_000)
        self.assert_counts(run.process, cudaGraphLaunch=50_000)
        self.assertGreaterEqual(sum(run.process.counts().values()), 100_000_000)
        assert_adds_up(self, run.process["budget"])
        self.assertGreater(run.process["budget"]["span_ns"], 0.9 * run.process["duration_ns"])
        self.assertAlmostEqual(run.process["steps"]["count"], 50_000, delta=5)
        self.assertLess(growth["last three quarters"], 16 << 20)
        self.assertLess(growth["in all"], 128 << 20)

    def test_memory_levels_off_where_cupti_leaks(self):
        rounds = ROUNDS // 10
        run, growth = self.soak(program("static"), "launches_beside_graphs", rounds, THREADS)
        (warning,) = run.warnings()
        self.assertIn("light mode: CUPTI leaks", warning)
        self.assert_counts(
            run.process,
            cudaLaunchKernel=2 + THREADS * (3 + 999 * rounds),
            cudaGraphLaunch=THREADS * rounds,
        )
        self.assertLess(growth["in all"], 128 << 20)
        self.assertLess(growth["last half"], 1 << 20)

    def serve(self, rounds, layers, launches):
        if not installed("torch"):
            self.skipTest("torch is not installed")
        run, growth = self.soak(*PROGRAM, "pytorch_server", rounds, layers, launches)
        results, count, gpu_bytes = map(int, run.stdout.split())
        self.assertEqual((results, count), (1, rounds * launches))
        self.assertLess(max(growth["in all"], gpu_bytes), 128 << 20)
        return run

    def test_pytorch_launches_beside_a_graph(self):
        (warning,) = self.serve(5000, 10, 1000).warnings()
        self.assertIn("light mode: CUPTI leaks", warning)

    def test_pytorch_replays_thirty_million_nodes(self):
        process = self.serve(30_000, 200, 1).process
        self.assertEqual((process["mode"], process["dropped"]), ("full", 0))

    def soak(self, *words):
        """The run, and by how many bytes its private memory grew from its first replay.

        The exit summary takes memory for a moment. That counts in all, but is no growth over time.
        """
        run = self.start(*words)
        eventually(
            lambda: run.captures() and "cudaGraphLaunch" in report(run.folder)[0].counts(), 120
        )
        private_kib = []
        while run.child.poll() is None:
            status = Path(f"/proc/{run.child.pid}/status").read_text()
            private_kib += map(int, re.findall(r"RssAnon:\s+(\d+)", status))
            time.sleep(0.1)
        self.assertLessEqual(run.wait().captures()[0].stat().st_size, 256 << 20)
        quarter = len(private_kib) // 4
        peak, peak_before_exit = max(private_kib), max(private_kib[:-10])
        growth_kib = {
            "in all": peak - private_kib[0],
            "last three quarters": peak_before_exit - max(private_kib[:quarter]),
            "last half": peak_before_exit - max(private_kib[: 2 * quarter]),
        }
        print(
            f"{run.process['duration_ns'] / 1e9:.0f} s; private memory in MiB, each second:",
            [kib >> 10 for kib in private_kib[::10]],
            run.process["losses"],
            file=sys.stderr,
        )
        return run, {since: kib << 10 for since, kib in growth_kib.items()}
