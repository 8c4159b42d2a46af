"""Measures what tracing costs on a GPU, beside two bare probes, Nsight Systems and torch.profiler.

In each round, every contender gets a new process, and those take turns at each case. Rounds go on
until the 95% intervals are narrow enough, or the time is up. Cases that share processes are a
group, and each group is printed as it ends.
"""

import argparse
import dataclasses
import importlib.util
import math
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from accuracy import print_kernel_times, print_latencies
from contenders import Contender, standard_contenders, with_cutrace
from groups import GROUPS, Group
from machine import ask_gpu, batch_size
from options import ACCURACY_ROUNDS, read_options
from players import BenchError, staged
from rounds import play_batch
from series import Series
from tables import table
from targets import CASES


def contenders_for(is_pytorch: bool, options: argparse.Namespace) -> list[Contender]:
    standard = standard_contenders(options.build)
    names = {one.name for one in standard}
    if absent := set(options.contender) - names:
        raise BenchError(f"{absent.pop()} is not installed")
    if options.contender:
        names = {"untraced", "control", *options.contender}
    elif is_pytorch:
        names -= {"hook", "floor"}
    if not is_pytorch:
        names -= {"profiler"}
    extra = [Contender(name, with_cutrace(options.build, own)) for name, own in options.also]
    return [one for one in standard if one.name in names] + extra


def chosen_part(group: Group, options: argparse.Namespace) -> Group:
    """A case that cannot run is an error if it was asked for, and is otherwise left out."""
    cases = []
    for case in group.cases:
        if options.case and case not in options.case:
            continue
        absent = [one for one in group.packages.get(case, []) if not importlib.util.find_spec(one)]
        if absent and options.case:
            raise BenchError(f"the case {case} needs {absent[0]}, which is not installed")
        if absent:
            print(f"The case {case} is left out, since {absent[0]} is not installed.")
        else:
            cases.append(case)
    return dataclasses.replace(group, cases=cases)


def measure(group: Group, options: argparse.Namespace, folder: Path) -> None:
    """Prints what it has even if it is interrupted, or a process fails."""
    contenders = contenders_for(group.is_pytorch, options)
    size = batch_size(group, len(contenders))
    forks = group.is_pytorch and size > 1 and not options.no_fork
    goals = {case: (options.within or CASES[case].within) / 100 for case in group.cases}
    series = Series([one.name for one in contenders], goals)
    began, ending = time.monotonic(), ""
    try:
        while not ending:
            batch_began = time.monotonic()
            if options.rounds and not forks:
                size = min(size, options.rounds - series.count)
            with staged(group.command(options.build), folder) as stage:
                for played in play_batch(stage, contenders, group, size, forks):
                    series.add(played)
            spent, last = time.monotonic() - began, time.monotonic() - batch_began
            print(f"{group.cases[0]}: round {series.count} after {spent:.0f} s", file=sys.stderr)
            if series.count == options.rounds:
                ending = "All rounds are played"
            elif not options.rounds and series.is_resolved():
                ending = "The intervals are narrow enough"
            elif spent + last > (options.seconds or math.inf):
                ending = "The time is up"
    finally:
        if series.count:
            for case, figures in series.figures.items():
                print(f"\n{table(CASES[case], figures)}")
            print(f"\n{ending or 'Cut short'} after {time.monotonic() - began:.0f} s.", flush=True)


def run(options: argparse.Namespace, folder: Path) -> bool:
    """Whether every group ran. One that fails does not hold up the rest."""
    groups = [chosen_part(group, options) for group in GROUPS]
    contenders = contenders_for(False, options)
    if not (options.build / "libcutrace.so").exists():
        raise BenchError(f"{options.build} has no libcutrace.so; ./run bench builds it")
    print(ask_gpu("name,driver_version"), flush=True)
    all_ran = True
    for group in groups:
        try:
            if group.cases:
                measure(group, options, folder)
        except BenchError as error:
            print(f"bench: {', '.join(group.cases)}: {error}", file=sys.stderr)
            all_ran = False
    if not options.case or "accuracy" in options.case:
        print_latencies(options.build, contenders, options.rounds or ACCURACY_ROUNDS, folder)
        print_kernel_times(options.build, contenders, folder)
    return all_ran


def main() -> None:
    options = read_options(__doc__)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="cutrace-bench-") as folder:
        try:
            sys.exit(0 if run(options, Path(folder) / "round") else 1)
        except (BenchError, OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"bench: {error}")
        except KeyboardInterrupt:
            sys.exit("bench: interrupted")


if __name__ == "__main__":
    main()
