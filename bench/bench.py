"""Measures what tracing costs on a GPU, beside two bare probes and Nsight Systems.

In each round, a fresh process is started for every contender, and they take turns at each case, so
that drift hits all alike. A process's figure is the median of its turns.
"""

import argparse
import importlib.util
import operator
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from accuracy import print_kernel_times, print_latencies, verdict
from contenders import BenchError, Contender, standard_contenders, started
from targets import CASES, SAMPLER_CASES, SAMPLER_SHARE, UNITS

TURNS = 9
STARTS_IN_A_ROUND = 3

# Threads would profit from what one thread's earlier launches let the tracer turn off.
OWN_PROCESSES = ("threads", "startup", "torch")

# By case, then by contender: a figure for each round.
Results = dict[str, dict[str, list[float]]]


def rotated(contenders: list[Contender], by: int) -> list[Contender]:
    return contenders[by % len(contenders) :] + contenders[: by % len(contenders)]


def take_turns(
    contenders: list[Contender], command: list[str], cases: list[str], folder: Path, into: Results
) -> None:
    with started(contenders, command, folder) as players:
        for case in cases:
            turns = [[float(player.ask(case)) for player in players] for _ in range(1 + TURNS)]
            for i, player in enumerate(players):
                into[case][player.name].append(statistics.median(t[i] for t in turns[1:]))


def time_starts(
    contenders: list[Contender], command: list[str], folder: Path, into: Results
) -> None:
    """From the making of the process until its first kernel has run."""
    for contender in contenders:
        times = []
        for _ in range(1 if contender.name == "nsys" else STARTS_IN_A_ROUND):
            start = time.perf_counter_ns()
            with started([contender], command, folder):
                times.append(time.perf_counter_ns() - start)
        into["startup"][contender.name].append(statistics.median(times))


def describe_sampler(rounds: dict[str, list[float]]) -> str:
    added = [ratio - 1 for ratio in map(operator.truediv, rounds["full"], rounds["unsampled"])]
    median = statistics.median(added)
    return (
        f"the sampler adds {median:.1%} ({min(added):.1%} to {max(added):.1%}); "
        f"under {SAMPLER_SHARE:.0%}: {verdict(median < SAMPLER_SHARE)}"
    )


def print_results(results: Results) -> None:
    for name, case in CASES.items():
        if name not in results:
            continue
        # Rounds differ more than contenders do, so each is held against the untraced run beside it.
        untraced = results[name]["untraced"]
        medians = {
            who: statistics.median(untraced)
            * statistics.median(map(operator.truediv, rounds, untraced))
            for who, rounds in results[name].items()
        }
        scale = UNITS[case.unit]
        print(f"\n{f'{case.title} ({case.unit})':42} median  least to most      ratio")
        for who, rounds in results[name].items():
            line = (
                f"  {who:36} {medians[who] / scale:10.3f}  {min(rounds) / scale:8.3f} to "
                f"{max(rounds) / scale:<8.3f} {medians[who] / medians['untraced']:6.3f}"
            )
            if limit := {"light": case.light, "full": case.full}.get(who):
                try:
                    most = limit(medians)
                    line += f"  at most {most / scale:.3f}: {verdict(medians[who] <= most)}"
                except KeyError as missing:
                    line += f"  no verdict without {missing}"
            print(line)
        if name in SAMPLER_CASES:
            print(f"  {describe_sampler(results[name])}")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=__doc__,
        epilog="To score the findings instead, see ./run bench --case findings --help.",
    )
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument(
        "--case", action="append", choices=[*CASES, "accuracy"], help="only this; may be repeated"
    )
    parser.add_argument(
        "--also",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="one more contender: cutrace with this variable set; may be repeated",
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if any("=" not in setting for setting in options.also):
        parser.error("--also takes NAME=VALUE, as in CUTRACE_GRAPHS=whole")
    return options


def run(options: argparse.Namespace, folder: Path) -> None:
    build = options.build.resolve()
    contenders = standard_contenders(build)
    for setting in options.also:
        name, value = setting.split("=", 1)
        preload = {"LD_PRELOAD": str(build / "libcutrace.so")}
        contenders.append(Contender(setting[-36:], preload | {name: value}))
    wanted = options.case or [*CASES, "accuracy"]
    small = [case for case in CASES if case in wanted and case not in OWN_PROCESSES]
    if "torch" in wanted and importlib.util.find_spec("torch") is None:
        print("PyTorch is not installed, so its case is left out.")
        wanted.remove("torch")
    cases = [str(build / "bench/cases")]
    torch_step = [sys.executable, str(Path(__file__).resolve().with_name("torch_step.py"))]

    results: Results = defaultdict(lambda: {one.name: [] for one in contenders})
    for number in range(options.rounds):
        print(f"round {number + 1} of {options.rounds}", file=sys.stderr)
        order = rotated(contenders, number)
        if small:
            take_turns(order, cases, small, folder, results)
        if "threads" in wanted:
            take_turns(order, cases, ["threads"], folder, results)
        if "startup" in wanted:
            time_starts(order, cases, folder, results)
        if "torch" in wanted:
            take_turns(order, torch_step, ["torch"], folder, results)
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    print(subprocess.check_output(query, text=True).splitlines()[0])
    print_results(results)
    if "accuracy" in wanted:
        print_latencies(build, contenders, options.rounds, folder)
        print_kernel_times(build, contenders, folder)


def main() -> None:
    options = read_options()
    with tempfile.TemporaryDirectory(prefix="cutrace-bench-") as folder:
        try:
            run(options, Path(folder) / "round")
        except (BenchError, OSError) as error:
            sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
