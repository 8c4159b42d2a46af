"""Launch statistics and counters on a real GPU, side by side with Nsight Compute."""

import csv
import itertools
import json

from harness import TracingTest, cutrace, workload
from nvidia_tools import tool

BOTTLENECKS = {"dram": "dram", "l2": "l2", "l1": "l1", "fp32": "compute"}
SECOND_LAUNCH = "read_|multiply_add"
PEAK = ".avg.pct_of_peak_sustained_"
COUNTERS = {
    f"sm__throughput{PEAK}elapsed": "compute_percent",
    f"gpu__compute_memory_throughput{PEAK}elapsed": "memory_percent",
    f"gpu__dram_throughput{PEAK}elapsed": "dram_percent",
    f"lts__throughput{PEAK}elapsed": "l2_percent",
    f"l1tex__throughput{PEAK}active": "l1_percent",
    f"sm__warps_active{PEAK}active": "occupancy_percent",
}
STATISTICS = {
    "launch__grid_size": lambda row: row["grid"][0],
    "launch__block_size": lambda row: row["block"][0],
    "launch__cluster_size": lambda row: (row["cluster"] or [0])[0],
    "launch__registers_per_thread": lambda row: row["registers"],
    "launch__shared_mem_per_block_static": lambda row: row["static_shared_bytes"],
    "launch__shared_mem_per_block_driver": lambda row: row["driver_shared_bytes"],
    "launch__sm_count": lambda row: row["multiprocessors"],
    "launch__uses_green_context": lambda row: row["green_context"],
    "launch__waves_per_multiprocessor": lambda row: row["waves_per_sm"],
    "launch__occupancy_limit_blocks": lambda row: row["block_limits"]["sm"],
    "launch__occupancy_limit_registers": lambda row: row["block_limits"]["registers"],
    "launch__occupancy_limit_shared_mem": lambda row: row["block_limits"]["shared_memory"],
    "launch__occupancy_limit_warps": lambda row: row["block_limits"]["warps"],
    "sm__maximum_warps_per_active_cycle_pct": lambda row: row["occupancy_percent"],
}


class Bottlenecks(TracingTest):
    def ncu(self, metrics, *words):
        options = [
            "--clock-control",
            "none",
            "--cache-control",
            "none",
            "--csv",
            "--print-units",
            "base",
        ]
        options += ["-k", f"regex:{SECOND_LAUNCH}", "-s", 1, "--metrics", ",".join(metrics)]
        text = self.trace(tool("ncu"), *options, *words, mode=None).stdout
        rows = csv.DictReader(text[text.index('"ID"') :].splitlines())
        return {row["Metric Name"]: float(row["Metric Value"].replace(",", "")) for row in rows}

    def test_launch_statistics_are_nsight_computes(self):
        for variant, context in itertools.product(("l2", "fp32", "cluster"), ("ordinary", "green")):
            with self.subTest(variant=variant, context=context):
                words = [workload("bottleneck"), "--variant", variant, "--context", context]
                (row,) = [
                    one for one in self.trace(*words).process["launches"] if one["count"] == 2
                ]
                self.assertEqual(
                    {name: round(figure(row), 2) for name, figure in STATISTICS.items()},
                    self.ncu(STATISTICS, *words),
                )

    def counted_like_ncu(self, *options):
        words = [workload("bottleneck"), *options]
        chosen = ["--kernel", SECOND_LAUNCH, "--skip", 1, "--format", "json"]
        result = cutrace("counters", *chosen, *words, cwd=self.new_folder())
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        (process,) = json.loads(result.stdout[result.stdout.index("{") :])["processes"]
        (ours,) = process["counters"]
        theirs = self.ncu(COUNTERS, *words)
        self.assertEqual(theirs.keys(), COUNTERS.keys())
        for name, key in COUNTERS.items():
            print(f"# {' '.join(options)}: {key} {ours[key]:.2f}, by ncu {theirs[name]:.2f}")
        for name, key in COUNTERS.items():
            self.assertAlmostEqual(ours[key], theirs[name], delta=5, msg=name)
        return ours

    def test_each_workload_gets_its_own_verdict_and_nsight_computes_counters(self):
        for variant, bottleneck in BOTTLENECKS.items():
            with self.subTest(variant=variant):
                ours = self.counted_like_ncu("--variant", variant)
                self.assertEqual(ours["bottleneck"], bottleneck, ours)

    def test_clusters_and_green_contexts_get_nsight_computes_counters(self):
        self.counted_like_ncu("--variant", "cluster")
        for variant in ("l2", "l1", "fp32"):
            with self.subTest(variant=variant):
                ours = self.counted_like_ncu("--variant", variant, "--context", "green")
                self.assertEqual(ours["green_multiprocessors"], 32)
                if variant != "l2":  # which so few SMs cannot keep busy
                    self.assertEqual(ours["bottleneck"], BOTTLENECKS[variant])

    def test_a_green_context_that_the_profiler_forbids_is_explained(self):
        words = [workload("bottleneck"), "--context", "green"]
        result = cutrace("counters", *words, cwd=self.new_folder())
        self.assertEqual(
            "choose kernels that run after it" in result.stderr, result.returncode != 0
        )

    def test_the_one_thread_kernels_are_underfilled_and_their_full_grids_are_not(self):
        for words, expected in (
            (["slow_free"], True),
            (["slow_free", "--fixed"], False),
            (["unified_add", "--variant", "thread"], True),
            (["unified_add", "--variant", "grid"], False),
        ):
            findings = self.trace(workload(words[0]), *words[1:]).process["findings"]
            self.assertEqual("underfilled-gpu" in [one["id"] for one in findings], expected, words)
