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


def nsys_profile(*words):
    return [
        tool("nsys"),
        "profile",
        "-t",
        "cuda",
        "-s",
        "none",
        "--cpuctxsw=none",
        "-o",
        "profile",
        *words,
    ]


def nsys_counts(test, folder):
    """The headline calls, with the driver's launches under the runtime's name, and all kernels."""
    if not (folder / "profile.nsys-rep").exists():
        test.skipTest("nsys made no report; it needs libdw.so.1")
    test.trace(
        tool("nsys"),
        "stats",
        "-r",
        "cuda_api_sum,cuda_gpu_kern_sum",
        "-f",
        "csv",
        "-o",
        folder / "table",
        folder / "profile.nsys-rep",
        mode=None,
    )

    def rows(table):
        return csv.DictReader((folder / f"table_{table}.csv").read_text().splitlines())

    counts = dict.fromkeys(HEADLINE_CALLS, 0)
    for row in rows("cuda_api_sum"):
        name = row["Name"].split("_")[0].replace("cuLaunchKernel", "cudaLaunchKernel")
        if name in counts:
            counts[name] += int(row["Num Calls"])
    return counts, sum(int(row["Instances"]) for row in rows("cuda_gpu_kern_sum"))
