"""What the tests of the sampler share."""

import os
import shutil
import sys
import unittest
from pathlib import Path

from harness import (
    DOUBLES,
    LIBRARY,
    ON_GPU,
    TracingTest,
    eventually,
    marked_line,
    needs_native,
    program,
)
from samples import (
    IS_MAIN,
    LISTENS,
    SampledCapture,
    await_sample,
    roles_of,
)

NATIVE = "tests/programs/sampled.cpp"
PYTHON = "tests/system/python_sampled.py"
PYTHONS = [sys.executable, *filter(None, os.environ.get("CUTRACE_TEST_PYTHONS", "").split(":"))]
UNUSUAL_CALLS = "perf_event_open,process_vm_readv,close_range,unshare"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def line(mark):
    return marked_line(NATIVE, mark)


def python_line(mark):
    return marked_line(PYTHON, mark)


def refusing(calls, how="fail"):
    """As in a container, the program's parent has the filter too."""
    return program("sampled"), "refusing", calls, how, "/bin/sh", "-c", '"$@"; exit', "sh"


def perf_rings(run):
    return Path(f"/proc/{run.child.pid}/maps").read_text().count("[perf_event]")


def has_main_thread(path):
    sample = await_sample(path, SampledCapture(path)["pid"], "host-blocked")[0]
    return sample.flags == IS_MAIN | LISTENS


def thread_count(run):
    return int(run.status_of("Threads"))


class Watched:
    """A running program, and its threads by role."""

    def __init__(self, run):
        self.run, self.threads = run, roles_of(run)

    def capture(self):
        (path,) = self.run.captures()
        return SampledCapture(path)

    def sees(self, role, state, *lines):
        return await_sample(*self.run.captures(), self.threads[role], state, *lines)[0]

    def after_looks(self, count):
        eventually(lambda: self.capture().sampler()[0] >= count)
        return self.capture()

    def lacks(self):
        return self.after_looks(1).sampler()[2]

    def needs_perf(self):
        if "running C++" in self.lacks():
            raise unittest.SkipTest(self.lacks())
        return self

    def end(self):
        self.run.wait()
        assert not self.run.warnings(), self.run.stderr


@needs_native
class SamplerTest(TracingTest):
    def watch(self, *words, under=(), **options):
        return Watched(self.start(*under, program("sampled"), *words, **options))

    def assert_sees_states(self, watched):
        watched.sees("computes", "host-work", line("computes"), line("calls remesh"))
        watched.sees("fills", "host-work", line("fills"))
        watched.sees("sleeps", "host-blocked", line("sleeps"), line("calls nap"))

    def folder_for_nobody(self, *files):
        """The build may lie where that user cannot read it."""
        if os.getuid() != 0:
            self.skipTest("the other tests run as an ordinary user already")
        folder = self.new_folder()
        folder.chmod(0o777)
        for file in (LIBRARY, *files, *filter(Path.is_file, DOUBLES.glob("*.so*"))):
            shutil.copy(file, folder)
        return folder, {} if ON_GPU else {"LD_LIBRARY_PATH": str(folder)}
