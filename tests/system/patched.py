"""Captures from a real GPU, changed into those of runs that are hard to stage.

The offsets are those of libtrace/format/layout.hpp.
"""

import gzip
import struct

from capture_bytes import EXITED, CaptureBytes
from harness import CAPTURES, TracingTest

SECOND = 1_000_000_000
MEMORY_TOTALS = 120
COUNTED_FROM_ONE = ("rank", "local_rank", "ranks", "exit_status")
STRING, CALL, CALL_STATS, WORK, CALL_WAITS, CULPRIT, CHUNK, RANGE = 1, 2, 4, 6, 7, 8, 12, 19


class Patched(CaptureBytes):
    def __init__(self, name="slow_free.full", shelf="findings"):
        super().__init__(gzip.decompress((CAPTURES / f"v1/{shelf}/{name}.cutrace.gz").read_bytes()))

    def set(self, **fields):
        """Sets fields of the header. Text becomes a string block."""
        for field, value in fields.items():
            stored = self.string(value) if isinstance(value, str) else value
            self[field] = stored + 1 if field in COUNTED_FROM_ONE else stored
        return self

    def append(self, kind, layout, *values, size=64):
        """Adds a block, and returns its reference."""
        used = self["used"]
        block = struct.pack(f"<II{layout}", kind, size, *values).ljust(size, b"\0")
        self.content[used:] = block
        self.set(used=used + size)
        return used // 64

    def string(self, text):
        data = text.encode()
        size = (len(data) + 16 + 63) // 64 * 64
        return self.append(STRING, f"Q{len(data)}s", len(data), data, size=size)

    def started(self, seconds_later):
        return self.set(start_unix_ns=self["start_unix_ns"] + round(seconds_later * SECOND))

    def lengthened(self, seconds):
        return self.set(end_ns=self["end_ns"] + round(seconds * SECOND))

    def cut_short(self):
        return self.set(flags=self["flags"] & ~EXITED, end_ns=0)

    def without_calls(self):
        """As a launcher's, which starts CUDA and no more."""
        for offset in self.blocks(CALL_STATS):
            self.write("Q", offset + 16, 0)
        for offset in self.blocks(WORK):
            self.write("Q", offset + 24, 0)
        self.write("120x", MEMORY_TOTALS)
        return self.set(gpu_busy_ns=0)

    def with_work(self, name, count, each_ns, kind=0):
        figures = (count, count * each_ns, each_ns, each_ns)
        self.append(WORK, "4I4Q", kind, self.string(name), 0, 0, *figures)
        return self

    def with_range(self, name, count, each_ns):
        self.append(RANGE, "II4Q", self.string(name), 0, count, count * each_ns, each_ns, each_ns)
        return self

    def with_call(self, name, *durations_ns):
        """A runtime call that the capture did not have. It has no histogram."""
        call = 1 + max(self.read("H", offset + 16)[0] for offset in self.blocks(CALL))
        text = self.string(name)
        self.append(CALL, "IIH", text, text, call)
        times = sorted(durations_ns, reverse=True)
        totals = (call, len(times), 0, sum(times), times[-1], times[0], 0, 0, 0, 0)
        slowest = [field for time in times[:8] for field in (0, time, 0, 0, 0)]
        self.append(CALL_STATS, f"{10 + len(slowest)}Q", *totals, *slowest, size=11456)
        return self

    def with_wait(self, name, time_ns):
        """A new call that did nothing but wait for the first piece of work."""
        self.with_call(name, time_ns)
        call = max(self.read("H", offset + 16)[0] for offset in self.blocks(CALL))
        self.append(CALL_WAITS, "5Q", call, time_ns, 1, time_ns, time_ns, size=704)
        self.append(CULPRIT, "IIQQ", call, next(self.blocks(WORK)) // 64, time_ns, 1)
        return self

    def with_gpu_slower_by(self, factor):
        for offset in self.blocks(WORK):
            count, *times = self.read("4Q", offset + 24)
            if count > 0:
                self.write("3Q", offset + 32, *(round(time * factor) for time in times))
        for chunk in self.blocks(CHUNK):
            event, end = chunk + 64, chunk + 64 + self.read("Q", chunk + 16)[0]
            while event < end:
                kind, words = self.read("BB", event)
                if kind == 2:
                    start, stop = self.read("QQ", event + 8)
                    self.write("Q", event + 16, start + round((stop - start) * factor))
                event += 8 * words
        return self.set(gpu_busy_ns=round(self["gpu_busy_ns"] * factor))

    def save(self, folder, name=None):
        path = folder / (name or f"{len(list(folder.iterdir())):04}.cutrace")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.content)
        return path


class PatchingTest(TracingTest):
    def folder_of(self, *captures):
        folder = self.new_folder()
        for capture in captures:
            capture.save(folder)
        return folder


def worker(rank, ranks, pid, parent_pid, at=0, **fields):
    """One rank of a job that starts `at` seconds after the recording did, and lasts 0.6 s."""
    place = {"rank": rank, "local_rank": rank, "ranks": ranks}
    return Patched().started(at).set(pid=pid, parent_pid=parent_pid, **place | fields)
