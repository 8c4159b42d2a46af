"""A capture that has only a budget and steps, by the offsets of format/budget_layout.hpp."""

import struct
from collections import defaultdict

from capture_bytes import EXITED
from harness import MS
from patched import Patched

FRAMES, SAMPLER, BUDGET, ROWS, STEPS = 30, 31, 32, 33, 34
HAD_GPU, FULL, PYTHON_FRAME = 8, 2, 2
KINDS = ["busy", "launching", "allocating", "copying", "syncing", "loading", "other-call"]
KINDS += ["host-work", "compiling", "python-gc", "host-blocked", "gil-wait", "cpu-starved"]
KINDS += ["queued", "tracer", "unexplained"]


class Built(Patched):
    """Each GPU is a list of rows: a kind, its milliseconds a step, and frames from outside in.

    A frame reads "file:line function". With no steps, the times are those of the whole run.
    """

    def __init__(self, *gpus, steps=100, marked_by="step", sampled=True):
        self.content = bytearray(struct.pack("<8sII", b"CUTRACE", 2, 4096).ljust(4096, b"\0"))
        self.set(used=4096, pid=1, mode=FULL, flags=EXITED | HAD_GPU, exit_status=0, start_ns=MS)
        self.set(program="train")
        step_ns = round(sum(ms for _, ms, *_ in gpus[0]) * MS)
        self.set(end_ns=MS + step_ns * (steps or 1))
        for device, rows in enumerate(gpus):
            self.add_budget(device, rows, steps or 1)
        if sampled:
            self.append(SAMPLER, "")
        if steps:
            name = self.string(marked_by) if marked_by else 0
            figures = (steps, steps * step_ns, step_ns, step_ns)
            self.append(STEPS, "II4Q", name, 0, *figures, size=25_728)

    def add_budget(self, device, rows, steps):
        totals, fields = defaultdict(int), []
        for kind, ms, *frames in rows:
            time_ns = round(ms * MS) * steps
            totals[kind] += time_ns
            fields += [self.stack(frames), device, KINDS.index(kind), steps, time_ns]
        times = (totals[kind] for kind in KINDS)
        self.append(BUDGET, "20Q", device, MS, self["end_ns"], 0, *times, size=192)
        self.append(ROWS, "8x" + "I16xBB2xQQ" * len(rows), *fields, size=4096)

    def stack(self, frames):
        caller = 0
        for frame in frames:
            place, function = frame.split()
            file, line = place.split(":")
            node = (caller, PYTHON_FRAME | int(line) << 2, self.string(file), self.string(function))
            caller = self.append(FRAMES, "8x4I", *node, size=2048) * 4 + 1
        return caller
