"""The USDT probes, under the real bpftrace where the machine allows it, and under gdb."""

import functools
import os
import re
import signal
import subprocess
import unittest

from harness import LIBRARY, MODES, OTHER, ROOT, TracingTest, installed_tool, program

# bpftrace needs tracefs, which a container may lack. Here nothing else sees the mount.
WITH_TRACEFS = 'mount -t tracefs nodev /sys/kernel/tracing 2>/dev/null; exec "$@"'
COUNTS = """
usdt:*:cutrace:call { @calls[str(arg0), (int64)arg3] = count(); }
usdt:*:cutrace:call /arg1 > nsecs + 1000000 || arg1 + 60000000000 < nsecs/ {
  @on_another_clock = count();
}
usdt:*:cutrace:alloc { @allocs[arg2, arg3] = count(); @latest = arg1; }
usdt:*:cutrace:free { @frees[arg2, arg3, arg1 == @latest] = count(); }
usdt:*:cutrace:kernel /arg2 >= 1000000/ { @kernels[str(arg0), arg4] = count(); }
"""


def bpftrace(*words):
    return ["unshare", "-m", "sh", "-c", WITH_TRACEFS, "-", installed_tool("bpftrace"), *words]


@functools.cache
def may_use_bpf():
    trial = bpftrace("-e", "tracepoint:sched:sched_switch { exit(); }")
    return os.geteuid() == 0 and subprocess.run(trial, capture_output=True).returncode == 0


class Bpftrace(TracingTest):
    def listen(self, script, mode):
        """What it prints of the second loop."""
        if not may_use_bpf():
            raise unittest.SkipTest("this machine does not allow BPF")
        run = self.start_ready(program("sites_static"), "loop_around_input", mode=mode)
        # BEGIN runs before the other probes are attached, and a timer only after.
        script += 'interval:ms:100 /@ticks < 3/ { @ticks++; printf("tick\\n"); }'
        with subprocess.Popen(
            bpftrace("-q", "-B", "line", "-p", str(run.child.pid), "-e", script),
            stdout=subprocess.PIPE,
            text=True,
        ) as listener:
            self.addCleanup(listener.kill)
            self.assertEqual([listener.stdout.readline() for _ in range(3)], ["tick\n"] * 3)
            run.wait()
            listener.send_signal(signal.SIGINT)
            return listener.stdout.read(), run

    def test_each_probe_fires_once_for_each_event(self):
        for mode in MODES:
            said, run = self.listen(COUNTS, mode)
            for line in (
                "@calls[cudaLaunchKernel, 0]: 1001",
                "@calls[cudaStreamSynchronize, 0]: 1000",
                "@calls[cudaFree, 1]: 1",
                "@allocs[100, 0]: 1000",
                "@allocs[4096, 1]: 1",
                "@frees[100, 0, 1]: 1000",
                "@frees[4096, 1, 1]: 1",
            ):
                self.assertIn(line, said.splitlines())
            self.assertNotRegex(said, "@on_another_clock: [1-9]")
            self.assertEqual(f"@kernels[{OTHER}, 0]: 1" in said, mode == "full", said)
            self.assert_counts(run.process, cudaStreamSynchronize=2000)

    def test_the_script_of_gaps_has_their_time_and_bytes(self):
        said, _ = self.listen((ROOT / "tools/bpftrace/gaps.bt").read_text(), "light")
        (gap_us,) = re.findall(r"(\d+) us and 4096 bytes read before cudaDeviceSynchronize", said)
        self.assertGreaterEqual(int(gap_us), 50_000)

    def test_the_script_of_time_off_the_processor_has_the_kernels_stack(self):
        said, _ = self.listen((ROOT / "tools/bpftrace/off_cpu.bt").read_text(), "light")
        asleep_us = re.findall(r"@off_cpu_us\[[^\]]*nanosleep[^\]]*\]: (\d+)", said)
        self.assertGreaterEqual(sum(map(int, asleep_us)), 45_000, said)


class Debugger(TracingTest):
    def test_gdb_stops_at_a_probe_and_reads_its_arguments(self):
        commands = [f"set exec-wrapper env CUTRACE_MODE=light LD_PRELOAD={LIBRARY}"]
        commands += ["set breakpoint pending on", "break -probe-stap cutrace:alloc", "run"]
        commands += ['printf "got %s %d %d\\n", $_probe_arg0, $_probe_arg2, $_probe_arg3']
        words = [word for command in commands for word in ("-ex", command)]
        words += ["--args", program("static"), "first_call"]
        run = self.trace(installed_tool("gdb"), "-nx", "-batch", *words, mode=None)
        self.assertIn("got cudaMallocManaged 1024 1\n", run.stdout)
