"""The bytes of a capture, by the offsets that docs/format.md leads to."""

import struct

EXITED = 1
HEADER = {
    "used": (40, "Q"),
    "pid": (48, "I"),
    "parent_pid": (52, "I"),
    "mode": (56, "I"),
    "flags": (60, "I"),
    "start_ns": (64, "Q"),
    "start_unix_ns": (72, "Q"),
    "end_ns": (80, "Q"),
    "program": (96, "I"),
    "command": (100, "I"),
    "host": (104, "I"),
    "mode_reason": (108, "I"),
    "lost_calls": (240, "Q"),
    "lost_table_entries": (248, "Q"),
    "gpu_dropped": (264, "Q"),
    "unattributed": (280, "Q"),
    "events_overwritten": (296, "Q"),
    "gpu_busy_ns": (560, "Q"),
    "paging_reason": (568, "I"),
    "rank": (616, "I"),
    "local_rank": (620, "I"),
    "ranks": (624, "I"),
    "job": (628, "I"),
    "exit_status": (640, "I"),
}


class CaptureBytes:
    def __init__(self, content):
        self.content = bytearray(content)

    def __getitem__(self, field):
        offset, layout = HEADER[field]
        return self.read(layout, offset)[0]

    def __setitem__(self, field, value):
        offset, layout = HEADER[field]
        self.write(layout, offset, value)

    def read(self, layout, offset):
        return struct.unpack_from(f"<{layout}", self.content, offset)

    def write(self, layout, offset, *values):
        struct.pack_into(f"<{layout}", self.content, offset, *values)

    def text(self, reference):
        (length,) = self.read("Q", reference * 64 + 8)
        return self.content[reference * 64 + 16 :][:length].decode()

    def blocks(self, kind):
        offset = 4096
        while offset < self["used"]:
            found, _, size = self.read("HHI", offset)
            if found == kind:
                yield offset
            offset += size
