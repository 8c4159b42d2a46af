"""Holds reported times against the program's own stopwatch, and against Nsight Systems."""

import csv
import json
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from contenders import Contender, find_nsys
from players import Player, started


class Timing(NamedTuple):
    stopwatch_ns: float
    reported_ns: float

    @property
    def error_ns(self) -> float:
        return abs(self.stopwatch_ns - self.reported_ns)

    @property
    def is_close(self) -> bool:
        return self.error_ns <= max(3000, 0.02 * self.stopwatch_ns)


def describe(processes: list[list[Timing]]) -> str:
    """One kind of call, in each of several processes. Only a process's first is not judged."""
    firsts = [timings[0].error_ns / 1e3 for timings in processes]
    later = [timing for timings in processes for timing in timings[1:]]
    errors = [timing.error_ns / 1e3 for timing in later]
    close = sum(timing.is_close for timing in later)
    return (
        f"first {statistics.median(firsts):4.1f}, later {statistics.median(errors):3.1f}, "
        f"worst {max(errors):4.1f}; {close} of {len(later)} within 2% or 3 us: "
        f"{verdict(close == len(later))}"
    )


def report_of(build: Path, player: Player) -> Any:
    words = [str(build / "cutrace"), "report", "--format", "json", str(player.folder)]
    return json.loads(subprocess.check_output(words))["processes"][0]


def nsys_kernel_times(player: Player) -> dict[str, int]:
    words = ["stats", "-r", "cuda_gpu_kern_sum", "-f", "csv", "-o", "table", "profile.nsys-rep"]
    subprocess.run([str(find_nsys()), *words], cwd=player.folder, capture_output=True, check=False)
    table = player.folder / "table_cuda_gpu_kern_sum.csv"
    rows = csv.DictReader(table.read_text().splitlines() if table.exists() else [])
    return {row["Name"].split("(")[0]: int(row["Total Time (ns)"]) for row in rows}


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def timings_of(report: Any, words: list[str]) -> dict[str, list[Timing]]:
    """`words` is the program's answer: each call's name, then its time."""
    timings = {}
    for call in report["calls"]:
        if own := [float(words[i + 1]) for i, w in enumerate(words) if w == call["runtime_name"]]:
            kept = sorted(call["slowest"], key=lambda slow: int(slow["start_ns"]))
            pairs = zip(own, kept, strict=True)
            timings[call["runtime_name"]] = [Timing(ns, slow["duration_ns"]) for ns, slow in pairs]
    return timings


def print_latencies(build: Path, contenders: list[Contender], rounds: int, folder: Path) -> None:
    chosen = [one for one in contenders if one.name in ("light", "full")]
    by_call = defaultdict(list)
    for _ in range(rounds):
        with started(chosen, [str(build / "bench/cases")], folder) as players:
            answers = [player.ask("accuracy").split() for player in players]
        for player, words in zip(players, answers, strict=True):
            for name, timings in timings_of(report_of(build, player), words).items():
                by_call[player.name, name].append(timings)
    print("\nLatency against the program's stopwatch (us off): medians, and the worst later call")
    for (mode, name), processes in sorted(by_call.items()):
        print(f"  {mode:5} {name:22} {describe(processes)}")


def print_kernel_times(build: Path, contenders: list[Contender], folder: Path) -> None:
    chosen = [one for one in contenders if one.name in ("full", "nsys")]
    if len(chosen) < 2:
        return
    with started(chosen, [str(build / "bench/cases")], folder) as players:
        for player in players:
            player.ask("accuracy")
    by_name = {player.name: player for player in players}
    print("Kernel time against Nsight Systems")
    theirs = nsys_kernel_times(by_name["nsys"])
    if not theirs:
        print("  not compared: nsys made no report; it needs libdw.so.1")
    for kernel in report_of(build, by_name["full"])["kernels"] if theirs else ():
        name = kernel["name"].split("(")[0]
        change = kernel["total_ns"] / theirs[name] - 1
        print(f"  {name:6} {change:+.2%}; within 2%: {verdict(abs(change) <= 0.02)}")
