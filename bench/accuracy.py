"""Holds reported times against the program's own stopwatch, and against Nsight Systems."""

import csv
import json
import subprocess
from pathlib import Path
from typing import Any

from contenders import Contender, Player, find_nsys, started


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


def print_accuracy(build: Path, contenders: list[Contender], folder: Path) -> None:
    chosen = [one for one in contenders if one.name in ("light", "full", "nsys")]
    with started(chosen, [str(build / "bench/cases")], folder) as players:
        answers = {player.name: player.ask("accuracy").split() for player in players}
    by_name = {player.name: player for player in players}

    print("\nReported latency against the program's stopwatch, the first call apart")
    for mode in sorted(by_name.keys() - {"nsys"}):
        words = answers[mode]
        for call in report_of(build, by_name[mode])["calls"]:
            own = [float(words[i + 1]) for i, w in enumerate(words) if w == call["runtime_name"]]
            kept = sorted(call["slowest"], key=lambda slow: int(slow["start_ns"]))
            if not own:
                continue
            errors = [(abs(k["duration_ns"] - ns), ns) for k, ns in zip(kept, own, strict=True)][1:]
            error, ns = max(errors)
            met = all(error <= max(3000, 0.02 * ns) for error, ns in errors)
            print(
                f"  {mode:5} {call['runtime_name']:22} worst {error / 1e3:5.2f} us "
                f"of {ns / 1e3:7.1f} us; within 2% or 3 us: {verdict(met)}"
            )

    if not {"full", "nsys"} <= by_name.keys():
        return
    print("Kernel time against Nsight Systems")
    theirs = nsys_kernel_times(by_name["nsys"])
    if not theirs:
        print("  not compared: nsys made no report; it needs libdw.so.1")
    for kernel in report_of(build, by_name["full"])["kernels"] if theirs else ():
        name = kernel["name"].split("(")[0]
        change = kernel["total_ns"] / theirs[name] - 1
        print(f"  {name:6} {change:+.2%}; within 2%: {verdict(abs(change) <= 0.02)}")
