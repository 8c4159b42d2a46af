"""Runs a command while every processor is taken away at random, as a virtual machine's host does.

A test that fails under it has found a race, or asserts a real duration that a stall can break.
It needs the right to real-time scheduling, which root has.
"""

import argparse
import os
import random
import subprocess
import sys
import time


def stall(cpu, parent, moment, options):
    os.sched_setaffinity(0, {cpu})
    chance = random.Random(moment)  # the same on each processor
    while os.getppid() == parent:
        moment += chance.uniform(0, 2 * options.gap_ms) / 1000
        time.sleep(max(0, moment - time.monotonic()))
        moment += chance.uniform(0, options.longest_ms) / 1000
        while time.monotonic() < moment:
            pass


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gap-ms", type=float, default=200, help="the mean time between stalls")
    parser.add_argument("--longest-ms", type=float, default=150, help="the longest stall")
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    except PermissionError:
        sys.exit("under_stalls.py: real-time scheduling was refused; run this as root")
    parent, start = os.getpid(), time.monotonic()
    for cpu in os.sched_getaffinity(0):
        if os.fork() == 0:
            stall(cpu, parent, start, options)
            os._exit(0)
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    sys.exit(subprocess.run(options.command, check=False).returncode)


if __name__ == "__main__":
    main()
