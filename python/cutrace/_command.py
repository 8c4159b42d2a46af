"""The cutrace command, which this package carries."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

PACKAGE = Path(__file__).parent
COMMAND = PACKAGE / "bin/cutrace"


class Error(RuntimeError):
    """cutrace could not record or read a run. The message says why."""


def main() -> NoReturn:
    """Becomes the command. A traced program must not inherit what Python has set for itself."""
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    variables = {name: value for name, _, value in (e.partition(b"=") for e in entries) if name}
    os.execve(COMMAND, ["cutrace", *sys.argv[1:]], variables)


def output_of(*words: str) -> str:
    result = subprocess.run(
        [COMMAND, *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if result.returncode != 0:
        said = result.stderr.strip().removeprefix("cutrace: ")
        raise Error(said or f"{COMMAND} ended with status {result.returncode}")
    return result.stdout
