"""The ways of running a program that the benchmark compares."""

import contextlib
import glob
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# Otherwise each Python process lays its dictionaries out in its own way.
SAME_HASHES = {"PYTHONHASHSEED": "0"}


class BenchError(Exception):
    pass


@dataclass
class Contender:
    name: str
    variables: dict[str, str] = field(default_factory=dict)
    prefix: list[str] = field(default_factory=list)


def find_nsys() -> str | None:
    inside_nsight_compute = glob.glob("/opt/nvidia/nsight-compute/*/host/target-linux-*/nsys")
    return shutil.which("nsys") or max(inside_nsight_compute, default=None)


def standard_contenders(build: Path) -> list[Contender]:
    preload = {"LD_PRELOAD": str(build / "libcutrace.so")}
    contenders = [
        Contender("untraced"),
        Contender("hook", {"LD_PRELOAD": str(build / "bench/libbare_hook.so")}),
        Contender("light", preload | {"CUTRACE_MODE": "light"}),
        Contender("floor", {"CUDA_INJECTION64_PATH": str(build / "bench/libbare_cupti.so")}),
        Contender("unsampled", preload | {"CUTRACE_SAMPLE": "0"}),
        Contender("full", preload),
    ]
    if nsys := find_nsys():
        words = ["profile", "-t", "cuda", "-s", "none", "--cpuctxsw=none", "-o", "profile"]
        contenders.append(Contender("nsys", prefix=[nsys, *words]))
    return contenders


class Player:
    """One process, in a new folder, which runs a case whenever it is told to."""

    def __init__(self, contender: Contender, command: list[str], folder: Path) -> None:
        self.name = contender.name
        self.folder = folder
        folder.mkdir()
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("CUTRACE_")}
        with (folder / "stderr").open("w") as errors:
            self.process = subprocess.Popen(
                contender.prefix + command,
                cwd=folder,
                env=inherited | SAME_HASHES | contender.variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )

    def errors(self) -> str:
        return (self.folder / "stderr").read_text(errors="replace")

    def answer(self) -> str:
        for line in self.process.stdout or ():
            if line.startswith("= ") and line.endswith("\n"):
                return line[2:]
        raise BenchError(f"{self.name} ended early:\n{self.errors()}")

    def ask(self, case: str) -> str:
        print(case, file=self.process.stdin, flush=True)
        return self.answer()

    def dismiss(self) -> None:
        if self.process.stdin is not None:
            self.process.stdin.close()

    def wait(self) -> None:
        """A tracer that fell back to a cheaper mode must not be timed as the dearer one."""
        for _ in self.process.stdout or ():
            pass
        if self.process.wait() != 0 or "cutrace: warning" in self.errors():
            raise BenchError(f"{self.name} did not run as it should:\n{self.errors()}")


@contextlib.contextmanager
def started(
    contenders: list[Contender], command: list[str], folder: Path
) -> Iterator[list[Player]]:
    """A process for each, all ready and idle. Their folders last until the next call."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    players = [Player(one, command, folder / str(i)) for i, one in enumerate(contenders)]
    try:
        for player in players:
            player.answer()
        yield players
    finally:
        for player in players:
            player.dismiss()
    for player in players:
        player.wait()
