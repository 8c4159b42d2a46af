"""Stands in for the benchmark's programs. It calls CUDA once, and makes its figures up.

It adds what it does to the file STAND_IN_JOURNAL. STAND_IN_FAULT is what goes wrong in `light`.
"""

import ctypes
import json
import os
import socket
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench/findings/support"))

from program import serve

NS = {"untraced": 1000, "light": 1110, "full": 1500, "nsys": 1400}


def contender():
    if "STAND_IN_NSYS" in os.environ:
        return "nsys"
    traced = "libcutrace" in os.environ.get("LD_PRELOAD", "")
    return os.environ.get("CUTRACE_MODE", "full") if traced else "untraced"


def note(what):
    entry = {"what": what, "who": contender(), "pid": os.getpid(), "parent": os.getppid()}
    with open(os.environ["STAND_IN_JOURNAL"], "a") as journal:
        journal.write(json.dumps(entry) + "\n")


if sys.argv[1:] and sys.argv[1].isdigit():
    serve(socket.socket(fileno=int(sys.argv[1])))
fault = os.environ.get("STAND_IN_FAULT") if contender() == "light" else None
if contender() in ("light", "full") and fault != "unseen":
    assert ctypes.CDLL("libcudart.so.13").cudaDeviceSynchronize() == 0
note("start")
print("some other output\n= 0", flush=True)
for case in map(str.strip, sys.stdin):
    note(case)
    if fault == case:
        sys.exit("out of luck")
    print("=", "nan" if fault == "nan" else NS[contender()], flush=True)
if contender() == "nsys":
    print("progress " * 20_000, flush=True)
note("end")
