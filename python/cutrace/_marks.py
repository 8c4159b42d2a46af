"""Marks in the program, which reports show as NVTX ranges. Untraced, they do nothing."""

from __future__ import annotations

from contextlib import ContextDecorator

from cutrace import _library


def step() -> None:
    """Ends one step of the program's loop, and begins the next."""
    if _library.loaded is not None:
        _library.loaded.cutrace_step()


class range(ContextDecorator):
    """Names a stretch of this thread's work. Use it with `with`, or as a decorator."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        if _library.loaded is not None:
            _library.loaded.cutrace_push(str(self.name).encode(errors="backslashreplace"))

    def __exit__(self, *_: object) -> None:
        if _library.loaded is not None:
            _library.loaded.cutrace_pop()
