"""Finds NVIDIA's tools, and gets counts from Nsight Systems."""

import csv
import glob
import os
import shutil
import unittest

from harness import HEADLINE_CALLS


def tool(name):
    inside_nsight_compute = glob.glob(f"/opt/nvidia/nsight-compute/*/host/target-linux-x64/{name}")
    path = (
        os.environ.get(name.upper())
        or shutil.which(name)
        or max(inside_nsight_compute, default=None)
    )
    if path is None:
        raise unittest.SkipTest(f"{name} is not installed")
    return path


def nsys_profile(*words, trace="cuda"):
    return [
        tool("nsys"),
        "profile",
        "-t",
        trace,
        "-s",
        "none",
        "--cpuctxsw=none",
        "-o",
        "profile",
        *words,
    ]


def nsys_stats(test, profile, table):
    """The rows of one of its reports, on a profile or a database."""
    if not profile.exists():
        test.skipTest("nsys made no report; it needs libdw.so.1")
    words = ["stats", "-r", table, "-f", "csv", "-o", profile.with_name("table"), profile]
    if profile.suffix == ".nsys-rep":  # or else it refuses the export that an earlier call left
        words.insert(1, "--force-export=true")
    test.trace(tool("nsys"), *words, mode=None)
    return list(csv.DictReader(profile.with_name(f"table_{table}.csv").read_text().splitlines()))


def nsys_counts(test, folder):
    """The headline calls, with the driver's launches under the runtime's name, and all kernels."""

    def rows(table):
        return nsys_stats(test, folder / "profile.nsys-rep", table)

    counts = dict.fromkeys(HEADLINE_CALLS, 0)
    for row in rows("cuda_api_sum"):
        name = row["Name"].split("_")[0].replace("cuLaunchKernel", "cudaLaunchKernel")
        if name in counts:
            counts[name] += int(row["Num Calls"])
    return counts, sum(int(row["Instances"]) for row in rows("cuda_gpu_kern_sum"))
