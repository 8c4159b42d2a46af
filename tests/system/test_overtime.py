"""What other threads do after the program's last destructor does not change how it ends."""

import fcntl
import os
import time

from harness import MODES, TracingTest, needs_native, program


@needs_native
class Overtime(TracingTest):
    def start_failing(self, how, mode):
        """Its standard error is full, so the summary waits. Returns it, and that pipe."""
        reading, writing = os.pipe()
        os.write(writing, b"\n" * fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ))
        words = program("sites_static"), "fails_in_overtime", how
        run = self.start(*words, mode=mode, stderr=writing)
        os.close(writing)
        errors = self.enterContext(open(reading))  # noqa: SIM115
        self.assertEqual([run.child.stdout.readline() for _ in range(2)], ["failing\n"] * 2)
        return run, errors

    def test_a_thread_that_fails_changes_neither_the_status_nor_the_summary(self):
        self.trace(program("sites_static"), "fails_in_overtime", "crash", mode=None, status=3)
        for how in ("crash", "trap", "abort", "exit", "_exit"):
            for mode in MODES:
                with self.subTest(how=how, mode=mode):
                    run, errors = self.start_failing(how, mode)
                    time.sleep(0.1)
                    self.assertIn("more: cutrace report", errors.read().strip())
                    self.assertEqual(run.wait(3).process["exit_status"], 3)

    def test_such_a_thread_does_not_wait_for_ever(self):
        run, _ = self.start_failing("crash", "light")
        run.wait(3, timeout=30)
