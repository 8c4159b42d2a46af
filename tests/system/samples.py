"""Reads the sampler's events from a capture, with their lines."""

import functools
import struct
import subprocess
from collections import namedtuple
from pathlib import Path

from capture_file import CHUNK_BLOCK, CaptureFile
from harness import eventually, installed_tool

SAMPLE, SAMPLER_BLOCK = 7, 31
PARKED, IN_PYTHON, IS_MAIN, FINALIZING, LISTENS = 1, 2, 4, 8, 16
STATES = {
    7: "host-work",
    8: "compiling",
    9: "python-gc",
    10: "host-blocked",
    11: "gil-wait",
    12: "cpu-starved",
    15: "unexplained",
}

Sample = namedtuple("Sample", "state flags thread start end stack range reach holder")


@functools.cache
def native_lines(path, offset):
    """The line, and those of the calls that it was inlined at."""
    if Path(path).parts[:2] in (("/", "usr"), ("/", "lib")):
        return [Path(path).name]
    words = [installed_tool("addr2line"), "--basenames", "--inlines", "-e", path, hex(offset)]
    return [line.split()[0] for line in subprocess.check_output(words, text=True).splitlines()]


class SampledCapture(CaptureFile):
    def samples(self, thread=None):
        found = []
        for chunk in self.blocks(CHUNK_BLOCK):
            for event in self.events_in(chunk):
                if event[0] == SAMPLE:
                    one = Sample(*struct.unpack("<2xBBIQQ4I", event))
                    start, end = one.start - self.origin, one.end - self.origin
                    found.append(one._replace(state=STATES[one.state], start=start, end=end))
        return sorted((one for one in found if thread in (None, one.thread)), key=lambda s: s.start)

    def lines(self, sample):
        """From the inside out."""
        lines, stack = [], sample.stack
        while stack:
            stack, kind_and_line, file, place = self.read("4I", stack * 16)
            if kind_and_line & 3 == 2:
                lines.append(f"{Path(self.text(file)).name}:{kind_and_line >> 2}")
            elif file:
                lines += native_lines(self.text(self.value("I", file * 64 + 8)), place)
        return lines

    def sampler(self):
        """Its looks, their cost and what it lacks, or None."""
        for block in self.blocks(SAMPLER_BLOCK):
            looks, cost_ns, lacks = self.read("QQI", block + 8)
            return looks, cost_ns, self.text(lacks) if lacks else ""
        return None


def roles_of(run):
    """The ids that a program prints until it is ready."""
    roles = {}
    while (line := run.child.stdout.readline()) != "ready\n":
        assert line, run.wait(None).stderr
        role, thread = line.split()
        roles[role] = int(thread)
    return roles


def await_sample(path, thread, state, *lines):
    """The thread's first sample in that state with those lines in its stack, and the capture."""

    def look():
        capture = SampledCapture(path)
        for sample in capture.samples(thread):
            stack = capture.lines(sample) if lines and sample.state == state else []
            seen.add((sample.state, *stack))
            if sample.state == state and set(lines) <= set(stack):
                return sample, capture
        return None

    seen = set()
    try:
        return eventually(look)
    except AssertionError:
        raise AssertionError(f"no {state} at {lines}, but {sorted(seen)[:20]}") from None
