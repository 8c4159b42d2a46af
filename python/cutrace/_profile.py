"""Records a stretch of this process. The library does that just as it does for `cutrace attach`."""

from __future__ import annotations

import ctypes
import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cutrace import _library
from cutrace._command import Error
from cutrace._run import Run, fill

# As in libtrace/format/control.hpp.
ACCEPTED, BUSY = 1, 2
FAILED, RECORDING, CLOSED, RELEASED, CUPTI_STAYS = 2, 3, 4, 5, 6
REFUSALS = {
    BUSY: "this process is being recorded already, or its GPU has been busy ever since it last was",
    3: "this process uses CUPTI itself, or was forked after CUDA had started",
    4: "cannot write in {folder}; choose another with profile(folder=...)",
    5: "cannot start a thread; raise the limits on threads and memory",
    6: "this process's capture was emptied or overwritten; restart it",
}
EARLY_STOPS = {
    1: "tracing a CUDA graph here could crash the program. Start Python with `cutrace run --mode "
    "light`, or take the risk with profile(force=True)",
    2: "{reason}",
    3: "this process's capture was emptied or overwritten",
}
LONGEST_NS = 24 * 3600 * 10**9


class Driver:
    """CUPTI needs the driver to have started, and lets go only inside a CUDA call."""

    def __init__(self) -> None:
        try:
            self.calls = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise Error(f"there is no CUDA driver: {error}") from None
        if result := self.calls.cuInit(0):
            raise Error(f"CUDA does not start (error {result}); run `cutrace doctor`")

    def nudge(self) -> None:
        most_threads = 1
        self.calls.cuDeviceGetAttribute(ctypes.byref(ctypes.c_int()), most_threads, 0)


def wait_for(holds: Callable[[], bool], seconds: float) -> bool:
    until = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > until:
            return False
        time.sleep(0.005)
    return True


def state() -> int:
    return int(_library.standing(of_attach=True).state)


def end_part(run: Run, from_ns: int) -> None:
    end = _library.standing(of_attach=False)
    to_ns: int = end.elapsed_ns
    wait_for(lambda: int(_library.standing(of_attach=False).complete_ns) >= to_ns, 1)
    fill(run, Path(os.fsdecode(end.path)), f"--from={from_ns}ns", f"--to={to_ns}ns")


def begin_attach(driver: Driver, folder: Path, force: bool) -> None:
    answer = BUSY
    word = ctypes.c_uint64

    def is_answered() -> bool:
        nonlocal answer
        answer = _library.load().cutrace_attach(
            word(1), word(LONGEST_NS), word(0), os.fsencode(folder), b"", force
        )
        if answer != BUSY or state() == RECORDING:
            return True
        driver.nudge()
        return False

    wait_for(is_answered, 5)
    if answer != ACCEPTED:
        raise Error(REFUSALS[answer].format(folder=folder))


def end_attach(driver: Driver, run: Run) -> None:
    def is_released() -> bool:
        driver.nudge()
        return state() >= RELEASED

    _library.load().cutrace_close_attach()
    if not wait_for(lambda: state() >= CLOSED, 60):
        raise Error("recording did not stop in time")
    wait_for(is_released, 1)
    end = _library.standing(of_attach=True)
    fill(run, Path(os.fsdecode(end.path)))
    if end.stop != 0:
        why = EARLY_STOPS[end.stop].format(reason=os.fsdecode(end.reason))
        warnings.warn(f"cutrace stopped recording early: {why}", stacklevel=4)
    if end.state == CUPTI_STAYS:
        warnings.warn("launches stay slower, since CUPTI could not be ended safely", stacklevel=4)


def wait_for_start() -> None:
    try:
        if not wait_for(lambda: state() >= FAILED, 60) or state() == FAILED:
            failed = _library.standing(of_attach=True)
            if failed.path:
                os.unlink(failed.path)
            raise Error(f"cannot record: {os.fsdecode(failed.reason) or 'CUPTI did not start'}")
    except BaseException:
        _library.load().cutrace_close_attach()
        raise


@contextmanager
def profile(folder: str | os.PathLike[str] | None = None, *, force: bool = False) -> Iterator[Run]:
    """Records the `with` block in full. The run can be read once the block is over.

    The capture goes into `folder`, or else where the command would put it. `force` traces CUDA
    graphs even where that may not be safe.
    """
    driver, run, pid = Driver(), Run(), os.getpid()
    whole = _library.standing(of_attach=False)
    if whole.state != RECORDING:
        chosen = Path(folder or os.fsdecode(whole.path)).expanduser()
        try:
            chosen.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Error(f"cannot use {chosen}: {error.strerror}") from None
        begin_attach(driver, chosen.absolute(), force)
        wait_for_start()
    try:
        yield run
    finally:
        # A child that was forked inside the block has no recording to end.
        if os.getpid() == pid and whole.state == RECORDING:
            end_part(run, whole.elapsed_ns)
        elif os.getpid() == pid:
            end_attach(driver, run)
