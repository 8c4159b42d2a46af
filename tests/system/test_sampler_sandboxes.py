"""The sampler where the machine refuses some of its calls, and what `doctor` says of that."""

import subprocess
import sys
from pathlib import Path

from harness import (
    COMMAND,
    DOUBLES,
    ON_GPU,
    clean_environment,
    eventually,
    program,
)
from sampler_case import (
    NOBODY,
    UNUSUAL_CALLS,
    SamplerTest,
    line,
    refusing,
)


class Sandboxes(SamplerTest):
    def test_without_perf_only_running_threads_lose_their_lines(self):
        watched = self.watch("states", under=refusing("perf_event_open"))
        self.assertRegex(watched.lacks(), "running C.*seccomp filter.*--cap-add PERFMON")
        self.assertEqual(watched.sees("computes", "host-work").stack, 0)
        watched.sees("sleeps", "host-blocked", line("sleeps"))
        watched.end()

    def assert_unharmed(self, *words, under=()):
        with_cores = "/bin/sh", "-c", 'ulimit -c "$(ulimit -Hc)"; exec "$@"', "sh"
        watched = self.watch(*words, under=(*with_cores, *under))
        eventually(lambda: "filter may kill" in watched.lacks())
        watched.after_looks(watched.capture().sampler()[0] + 5)
        watched.end()
        self.assertIn("more: cutrace report", watched.run.stderr)
        self.assertEqual(list(watched.run.folder.glob("core*")), [])

    def test_a_filter_that_kills_is_tried_in_a_child(self):
        for call in (*UNUSUAL_CALLS.split(","), "memfd_create"):
            for how in ("kill", "trap"):
                with self.subTest(call=call, how=how):
                    self.assert_unharmed("states", under=refusing(call, how))

    def test_a_filter_that_the_parent_lacks_is_not_tried(self):
        for call in (*UNUSUAL_CALLS.split(","), "fork", "execve"):
            with self.subTest(call=call):
                self.assert_unharmed("states", under=(program("sampled"), "refusing", call, "kill"))

    def test_the_program_may_add_a_filter_itself(self):
        calls = UNUSUAL_CALLS + ",fork,execve"
        for under in ((), refusing("unshare")):
            for when in ("first", "midway"):
                with self.subTest(when=when, under=under):
                    self.assert_unharmed("sandboxes", calls, when, under=under)
            self.watch("sandboxes", calls, "last", under=under).end()

    def test_under_a_filter_that_kills_python_threads_keep_the_lines_of_their_calls(self):
        code = (
            "from ctypes import *; import threading, time; cuda = CDLL('libcudart.so.13')\n"
            "def work(): cuda.cudaMalloc(byref(c_void_p()), 1); time.sleep(0.1)\n"
            "threading.Thread(target=work).start()"
        )
        words = *refusing(UNUSUAL_CALLS, "kill"), sys.executable, "-c", code
        run = self.trace(*words)
        self.assertEqual([row["site"] for row in run.process["allocations"]], ["<string>:2"])

    def test_without_a_table_of_its_own_it_knows_only_who_runs(self):
        watched = self.watch("states", under=refusing("close_range,unshare"))
        self.assertIn("close_range and unshare", watched.lacks())
        watched.sees("computes", "host-work")
        watched.sees("parks", "unexplained")
        watched.end()

    def test_without_other_threads_memory_it_knows_the_states(self):
        watched = self.watch("states", under=refusing("process_vm_readv"))
        self.assertIn("process_vm_readv", watched.lacks())
        watched.sees("computes", "host-work")
        self.assertEqual(watched.sees("parks", "host-blocked").stack, 0)
        watched.end()


class Doctor(SamplerTest):
    def says(self, *words, env=None, **options):
        env = (
            clean_environment()
            | ({} if ON_GPU else {"LD_LIBRARY_PATH": str(DOUBLES)})
            | (env or {})
        )
        output = subprocess.check_output([*words, "doctor"], env=env, text=True, **options)
        return " ".join(output[output.index("\nsampler") :].split())

    def test_it_says_how_to_get_perf_events(self):
        self.assertRegex(
            self.says(*refusing("perf_event_open"), COMMAND),
            r"no lines for running C\+\+ code, since a seccomp.* fix in Docker, add --cap-add",
        )

    def test_it_tells_an_ordinary_user_what_the_kernel_allows(self):
        folder, env = self.folder_for_nobody(COMMAND)
        said = self.says(folder / COMMAND.name, env=env, cwd=folder, **NOBODY)
        if "Seccomp:\t0" not in Path("/proc/self/status").read_text():
            self.skipTest("a seccomp filter decides here")
        paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
        self.assertIn("perf_event_paranoid=2" if paranoid > 2 else "sees each thread's", said)
