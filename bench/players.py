"""Starts and ends the contenders' processes.

A player prints "= 0" once it has started. It then answers each line of input with "= " and a
figure, and exits when its input ends.
"""

import contextlib
import functools
import os
import select
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from contenders import Contender

sys.path.append(str(Path(__file__).resolve().with_name("findings")))

from launching import Parent, Run, Starter, spawn
from launching import RunError as BenchError
from measuring import VARIABLES

__all__ = ["BenchError", "Player", "Stage", "finish", "staged", "started"]

PATIENCE_SECONDS = 120


class Player(Run):
    """One process, with a folder of its own, which runs a case whenever it is told to."""

    def __init__(self, contender: Contender, start: Starter, folder: Path) -> None:
        self.contender, self.name, self.folder = contender, contender.name, folder
        folder.mkdir()
        super().__init__(start, folder / "stderr", PATIENCE_SECONDS)

    def failure(self, what: str) -> BenchError:
        return super().failure(f"{self.name}: {what}")

    def tell(self, line: str) -> None:
        # If it has failed, the wait for its answer says how.
        with contextlib.suppress(BrokenPipeError):
            self.input.write(f"{line}\n".encode())

    def ask(self, line: str) -> str:
        self.tell(line)
        return self.answer()

    def play(self, case: str) -> float:
        answer = self.ask(case)
        with contextlib.suppress(ValueError):
            if 0 < float(answer) < float("inf"):
                return float(answer)
        raise self.failure(f"its figure for {case} is '{answer}', which is no positive number")

    def wait(self) -> None:
        """A tracer that did not start, or fell back to a cheaper mode, must not be timed."""
        # Nsight Systems prints its progress, which could fill the pipe.
        deadline = time.monotonic() + self.timeout
        while not self.has_ended() and time.monotonic() < deadline:
            if select.select([self.output], [], [], 0.05)[0] and not self.output.read(1 << 16):
                break
        super().wait()
        for line in self.log.read_text(errors="replace").splitlines():
            if "cutrace: warning" in line or "cannot be preloaded" in line:
                raise BenchError(f"{self.name} did not run as it should: {line}")
        if self.contender.leaves_capture and not any(self.folder.glob("*.cutrace")):
            raise self.failure("it left no capture, so it was not traced")


def finish(players: list[Player]) -> None:
    for player in players:
        player.dismiss()
    for player in players:
        player.wait()


class Stage:
    """Starts players of one command. `cleanup` ends whatever is left of them."""

    def __init__(self, command: list[str], folder: Path, cleanup: contextlib.ExitStack) -> None:
        self.command, self.folder, self.cleanup = command, folder, cleanup
        self.parents: dict[str, Parent] = {}
        self.count = 0

    def environment(self, contender: Contender) -> dict[str, str]:
        """Inherited settings are dropped, so that every default source is on."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("CUTRACE_")}
        output = {"CUTRACE_OUTPUT": f"{self.folder}/%q{{BENCH_RUN}}"}
        return inherited | VARIABLES | output | contender.variables

    def start_parent(self, contender: Contender, words: list[str]) -> None:
        """From now on, the contender's players are forked from one process."""
        self.parents[contender.name] = Parent(self.command, words, self.environment(contender))
        self.cleanup.callback(self.parents[contender.name].close)

    def start(self, contender: Contender, words: list[str]) -> Player:
        self.count += 1
        folder = self.folder / str(self.count)
        own = {"BENCH_RUN": folder.name}
        if parent := self.parents.get(contender.name):
            starter = functools.partial(parent.fork, words, own)
        else:
            command = contender.prefix(folder) + self.command + words
            starter = functools.partial(spawn, command, self.environment(contender) | own)
        player = Player(contender, starter, folder)
        self.cleanup.callback(player.kill)
        return player

    def start_all(self, contenders: list[Contender], words: list[str]) -> list[Player]:
        """They start side by side, and are all idle when this returns."""
        players = [self.start(contender, words) for contender in contenders]
        for player in players:
            player.answer()
        return players


@contextlib.contextmanager
def staged(command: list[str], folder: Path) -> Iterator[Stage]:
    """The players' folders last until the next call."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with contextlib.ExitStack() as cleanup:
        yield Stage(command, folder, cleanup)


@contextlib.contextmanager
def started(
    contenders: list[Contender], command: list[str], folder: Path
) -> Iterator[list[Player]]:
    with staged(command, folder) as stage:
        players = stage.start_all(contenders, [])
        yield players
        finish(players)
