"""20 million launches from 8 threads, graphs among them. Each run takes 40 s on an H100."""

import os
import re
import sys
import time
import unittest
from pathlib import Path

from harness import TracingTest, program

THREADS, ROUNDS = 8, 25_300


@unittest.skipUnless(os.environ.get("CUTRACE_TEST_SOAK"), "set CUTRACE_TEST_SOAK=1 to run it")
class Soak(TracingTest):
    def test_counts_are_exact_and_memory_is_flat(self):
        """By nodes, CUPTI does not leak here, since the main thread instantiates the graphs."""
        self.assertLess(self.growth({"CUTRACE_GRAPHS": "nodes"}), 16 << 20)

    def test_by_default_memory_grows_only_by_cuptis_leak(self):
        self.assertLess(self.growth({}), 32 * 99 * THREADS * ROUNDS * 0.8 + (16 << 20))

    def growth(self, env):
        """In bytes, over the last three quarters of the run."""
        run = self.start(program("static"), "busy_threads", THREADS, ROUNDS, "clock", env=env)
        private_kib = []
        while run.child.poll() is None:
            status = Path(f"/proc/{run.child.pid}/status").read_text()
            private_kib += map(int, re.findall(r"RssAnon:\s+(\d+)", status))
            time.sleep(0.1)
        exit_ns = time.monotonic_ns() - int(run.wait().stdout)
        process = run.process
        self.assert_busy_threads(process, THREADS, ROUNDS)
        self.assertLessEqual(run.captures()[0].stat().st_size, 256 << 20)
        quarter = len(private_kib) // 4
        early, late = max(private_kib[:quarter]), max(private_kib[-quarter:])
        print(
            f"{process['duration_ns'] / 1e9:.0f} s;",
            f"private memory {early} KiB early and {late} KiB late;",
            f"exit {exit_ns / 1e6:.0f} ms; {process['losses']}",
            file=sys.stderr,
        )
        self.assertIn("CUPTI leaks 32 bytes", run.stderr)
        return (late - early) * 1024
