"""20 million launches from 8 threads, graphs among them. It takes half a minute on an H100."""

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
        run = self.start(program("static"), "busy_threads", THREADS, ROUNDS, "clock")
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
        self.assertLess(late - early, 16 << 10)
