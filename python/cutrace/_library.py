"""libcutrace.so: the one that was preloaded, or else this package's once it is needed."""

from __future__ import annotations

import ctypes

from cutrace._command import PACKAGE, Error


class Standing(ctypes.Structure):
    """As in libtrace/session/standing.hpp."""

    _fields_ = (
        ("state", ctypes.c_uint64),
        ("stop", ctypes.c_uint64),
        ("elapsed_ns", ctypes.c_uint64),
        ("complete_ns", ctypes.c_uint64),
        ("path", ctypes.c_char * 4096),
        ("reason", ctypes.c_char * 1024),
    )


# It keeps Python's lock during a call, so a mark never hands the thread's turn to another.
_process = ctypes.PyDLL(None)
loaded: ctypes.PyDLL | None = _process if hasattr(_process, "cutrace_step") else None


def load() -> ctypes.PyDLL:
    global loaded
    if loaded is None and hasattr(_process, "cutrace_attach"):
        raise Error("an older libcutrace.so is preloaded; start Python with this package's cutrace")
    if loaded is None:
        loaded = ctypes.PyDLL(str(PACKAGE / "lib/libcutrace.so"))
    return loaded


def standing(of_attach: bool) -> Standing:
    """It can wait while CUPTI starts, so it lets Python's other threads run."""
    ask = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)(("cutrace_standing", load()))
    found = Standing()
    ask(of_attach, ctypes.byref(found))
    return found
