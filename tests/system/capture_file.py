"""Reads and edits a copy of a recorded capture's events."""

import struct
from collections import namedtuple

from capture_bytes import EXITED, CaptureBytes

CALL, GPU, THREAD, MEMORY, PAGING = 1, 2, 3, 5, 6  # types of event
CALL_BLOCK, THREAD_BLOCK, LIVE_CELL_BLOCK, CHUNK_BLOCK = 2, 3, 9, 12

# Times count from the first CUDA call.
Call = namedtuple("Call", "name start end thread")


class CaptureFile(CaptureBytes):
    """Its changes are written when a `with` block ends."""

    def __init__(self, path):
        super().__init__(path.read_bytes())
        self.path = path
        self.origin = self["start_ns"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.path.write_bytes(self.content)

    def value(self, layout, offset):
        return self.read(layout, offset)[0]

    def call_names(self):
        return {
            self.value("H", at + 16): self.text(self.value("I", at + 8))
            for at in self.blocks(CALL_BLOCK)
        }

    def events_in(self, chunk):
        offset, end = chunk + 64, chunk + 64 + self.value("Q", chunk + 16)
        while offset < end:
            size = 8 * self.content[offset + 1]
            yield bytes(self.content[offset : offset + size])
            offset += size

    def start_of(self, event):
        return struct.unpack_from("<Q", event, 8)[0] - self.origin

    def calls(self, name=None):
        names, calls = self.call_names(), []
        for chunk in self.blocks(CHUNK_BLOCK):
            thread = self.value("I", chunk + 32)
            for event in self.events_in(chunk):
                if event[0] == THREAD:
                    thread = struct.unpack_from("<I", event, 4)[0]
                elif event[0] == CALL:
                    start, duration = self.start_of(event), int.from_bytes(event[16:22], "little")
                    duration &= (1 << 46) - 1
                    called = names[struct.unpack_from("<H", event, 2)[0] & 0x7FF]
                    calls.append(Call(called, start, start + duration, thread))
        return sorted((call for call in calls if name in (None, call.name)), key=lambda c: c.start)

    def set_events(self, chunk, events):
        content = b"".join(events)
        assert len(content) <= (64 << 10) - 64
        self.content[chunk + 64 : chunk + 64 + len(content)] = content
        self.write("Q", chunk + 16, len(content))

    def keep_events(self, since=0, until=float("inf")):
        for chunk in self.blocks(CHUNK_BLOCK):
            events = self.events_in(chunk)
            kept = [e for e in events if e[0] == THREAD or since <= self.start_of(e) < until]
            self.set_events(chunk, kept)

    def add_events(self, *events):
        chunk = min(self.blocks(CHUNK_BLOCK), key=lambda at: self.value("Q", at + 16))
        self.set_events(chunk, [*self.events_in(chunk), *events])

    def call_event(self, call):
        """With the event that names its thread."""
        (number,) = [number for number, name in self.call_names().items() if name == call.name]
        times = self.origin + call.start, call.end - call.start
        return struct.pack("<BBHI", THREAD, 1, 0, call.thread) + struct.pack(
            "<BBHIQQQ", CALL, 4, number, 0, *times, 0
        )

    def memory_event(self, call, size, live, live_bytes):
        """Of pinned memory."""
        frees, start = "Free" in call.name, self.origin + call.start
        return struct.pack("<BBBBI5Q", MEMORY, 6, 2, frees, 0, start, 4096, size, live, live_bytes)

    def paging_event(self, kind, start, end, address):
        number = ["to_device", "to_host", "gpu_fault"].index(kind)
        times = self.origin + start, self.origin + end
        return struct.pack("<BBBBI4Q", PAGING, 5, number, 0, 0, *times, address, 4096)

    def end_with(self, exited, status=None):
        self["flags"] = self["flags"] & ~EXITED | exited
        self["exit_status"] = 0 if status is None else 1 + status
