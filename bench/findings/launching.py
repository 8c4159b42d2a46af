"""Starts a case's program, on its own or as the child of a parent that has imported its framework.

support/program.py describes what passes between the runner and a program.
"""

import contextlib
import functools
import json
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

IMPORT_SECONDS = 180

# A process's id, and a function that gives its exit status, or None while it runs.
Process = tuple[int, Callable[[], int | None]]

# Starts a process in a session of its own, given its standard input, output and error.
Starter = Callable[[list[int]], Process]


class RunError(Exception):
    pass


def spawn(command: list[str], environment: dict[str, str], streams: list[int]) -> Process:
    given, answers, errors = streams
    child = subprocess.Popen(
        command, env=environment, stdin=given, stdout=answers, stderr=errors, start_new_session=True
    )
    return child.pid, child.poll


class Parent:
    """A Python process that imports modules once, and then forks a child for each run."""

    def __init__(self, command: list[str], modules: list[str], environment: dict[str, str]) -> None:
        self.socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.socket.settimeout(IMPORT_SECONDS)
        with theirs:
            self.process = subprocess.Popen(
                [*command, str(theirs.fileno()), *modules],
                env=environment,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )

    def ask(self, request: dict[str, Any], streams: list[int]) -> Any:
        try:
            socket.send_fds(self.socket, [json.dumps(request).encode()], streams)
            return json.loads(self.socket.recv(64))
        except (OSError, ValueError) as error:
            self.close()
            raise RunError(f"the process that imports the framework is gone: {error}") from error

    def fork(self, words: list[str], variables: dict[str, str], streams: list[int]) -> Process:
        pid = self.ask({"words": words, "variables": variables}, streams)
        return pid, functools.partial(self.ask, {"poll": pid}, [])

    def close(self) -> None:
        self.socket.close()
        self.process.kill()
        self.process.wait()


class Run:
    """One process of one case. Each wait for it lasts at most `timeout` seconds."""

    def __init__(self, start: Starter, log: Path, timeout: float) -> None:
        self.log, self.timeout = log, timeout
        self.status: int | None = None
        self.unread = b""
        their_input, our_input = os.pipe()
        our_output, their_output = os.pipe()
        self.input, self.output = os.fdopen(our_input, "wb", 0), os.fdopen(our_output, "rb", 0)
        try:
            with log.open("wb") as errors:
                self.pid, self.poll = start([their_input, their_output, errors.fileno()])
        except OSError as error:
            raise RunError(str(error)) from error
        finally:
            os.close(their_input)
            os.close(their_output)

    def has_ended(self) -> bool:
        if self.status is None:
            self.status = self.poll()
        return self.status is not None

    def failure(self, what: str) -> RunError:
        self.kill()
        last_lines = self.log.read_text(errors="replace").strip().splitlines()[-12:]
        return RunError("\n".join([what, *last_lines]))

    def answer(self) -> str:
        deadline = time.monotonic() + self.timeout
        while time.monotonic() < deadline:
            line, newline, rest = self.unread.partition(b"\n")
            if newline:
                self.unread = rest
                if line.startswith(b"= "):
                    return line[2:].decode()
            elif select.select([self.output], [], [], 0.5)[0]:
                if not (more := self.output.read(4096)):
                    self.wait()
                    raise self.failure("it ended early")
                self.unread += more
            # Its own children may keep its output open.
            elif self.has_ended():
                raise self.failure(f"it ended with status {self.status}")
        raise self.failure(f"it gave no answer in {self.timeout:g} s")

    def open_gate(self) -> None:
        # A program that has failed is noticed by the next wait for it.
        with contextlib.suppress(BrokenPipeError):
            self.input.write(b"\n")

    def dismiss(self) -> None:
        self.input.close()

    def wait(self) -> None:
        deadline = time.monotonic() + self.timeout
        while not self.has_ended():
            if time.monotonic() > deadline:
                raise self.failure(f"it did not exit in {self.timeout:g} s")
            time.sleep(0.01)
        if self.status != 0:
            raise self.failure(f"it ended with status {self.status}")

    def kill(self) -> None:
        """Ends what is left of its session, such as a failed case's workers."""
        if not self.output.closed:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.input.close()
        self.output.close()
