"""The ways of running a program that the benchmark compares."""

import glob
import shutil
from dataclasses import dataclass, field
from pathlib import Path

NAMES = ("untraced", "control", "hook", "light", "floor", "unsampled", "full", "nsys", "profiler")


@dataclass
class Contender:
    name: str
    variables: dict[str, str] = field(default_factory=dict)
    nsys: str | None = None
    leaves_capture: bool = False

    def prefix(self, folder: Path) -> list[str]:
        words = ["profile", "-t", "cuda", "-s", "none", "--cpuctxsw=none", "-o"]
        return [self.nsys, *words, str(folder / "profile")] if self.nsys else []


def find_nsys() -> str | None:
    inside_nsight_compute = glob.glob("/opt/nvidia/nsight-compute/*/host/target-linux-*/nsys")
    return shutil.which("nsys") or max(inside_nsight_compute, default=None)


def with_cutrace(build: Path, variables: dict[str, str]) -> dict[str, str]:
    # Both act at exit, which is not timed. The summary would also bury a process's own error.
    at_exit = {"CUTRACE_LINES_TIME": "0", "CUTRACE_SUMMARY": "0"}
    return {"LD_PRELOAD": str(build / "libcutrace.so")} | at_exit | variables


def standard_contenders(build: Path) -> list[Contender]:
    def traced(name: str, **variables: str) -> Contender:
        return Contender(name, with_cutrace(build, variables), leaves_capture=True)

    nsys = find_nsys()
    return [
        Contender("untraced"),
        Contender("control"),
        Contender("hook", {"LD_PRELOAD": str(build / "bench/libbare_hook.so")}),
        traced("light", CUTRACE_MODE="light"),
        Contender("floor", {"CUDA_INJECTION64_PATH": str(build / "bench/libbare_cupti.so")}),
        traced("unsampled", CUTRACE_SAMPLE="0"),
        traced("full"),
        *([Contender("nsys", nsys=nsys)] if nsys else []),
        Contender("profiler", {"BENCH_TORCH_PROFILER": "1"}),
    ]
