"""How attach gets into a process, and when it refuses to."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from attaching import RELEASED, AttachingTest, attach_words, window_states
from harness import (
    COMMAND,
    DOUBLES,
    LIBRARY,
    cutrace,
    doubles_only,
    eventually,
    gpu_only,
    output_of,
    program,
    report,
)
from nvidia_tools import tool


class Access(AttachingTest):
    @gpu_only
    def test_cuda_gdb_loads_the_library_and_leaves_the_gpu_alone(self):
        run = self.service(None)
        for _ in range(20):
            self.assert_records(run, "--force", "--debugger", tool("cuda-gdb"))
        run.wait()

    @doubles_only
    def test_a_c_library_that_was_replaced_on_disk_is_not_taken_for_the_mapped_one(self):
        folder = self.new_folder()
        maps = Path("/proc/self/maps").read_text()
        libc = Path(shutil.copy(re.search(r"/\S*/libc\.so\.6", maps)[0], folder))
        run = self.service(None, env={"LD_LIBRARY_PATH": f"{folder}:{DOUBLES}"})
        libc.unlink()
        shutil.copy(LIBRARY, libc)
        try:
            next(Path(f"/proc/{run.child.pid}/map_files").iterdir()).open().close()
        except OSError:
            self.assert_refused(run, "upgraded since it started; run this as root")
        else:
            self.assert_records(run, "--force")
        run.wait()

    def test_a_kill_while_the_debugger_is_in_leaves_the_process_running(self):
        run = self.service(None)
        attach = self.start_attach(run, "100ms", "--force")
        while run.status_of("TracerPid") == "0" and attach.poll() is None:
            time.sleep(0.001)
        os.killpg(attach.pid, signal.SIGKILL)
        eventually(lambda: window_states(run) == [RELEASED] and run.status_of("TracerPid") == "0")
        self.assertGreater(int(run.wait().stdout), 0)

    @doubles_only
    def test_an_idle_process_is_left_alone(self):
        for mode, cause in (
            ("light", "began no CUDA call"),
            (None, "paused where the library could be loaded"),
        ):
            run = self.service(mode, program("static"), "wait_for_input")
            self.assert_refused(run, cause)
            self.assertEqual(window_states(run.wait()), [])

    @doubles_only
    def test_each_refusal_names_its_cause_and_fix(self):
        self.assert_refused(self.start("sleep", 60, mode=None), "has not started CUDA")
        self.assertIn("there is no process", cutrace("attach", 99_999_999).stderr)
        run = self.service("light")
        self.assert_refused(run, "cannot load CUPTI.*--cupti", "--cupti", "/no/such.so")
        self.assertEqual(window_states(run), [])
        output_of(*attach_words(run, "50ms", "--cupti", DOUBLES / "libcupti.so.13"))
        self.assertIn(
            "cannot use /dev/null/x", cutrace("attach", run.child.pid, "-o", "/dev/null/x").stderr
        )
        refusing = self.service("light", env={"DOUBLE_CUPTI_REFUSAL": "39"})
        self.assert_refused(refusing, "another profiler or debugger has CUPTI")

        run = self.service(None)
        self.assert_refused(run, "no-gdb: not found.*Install gdb", "--debugger", "no-gdb")
        self.assert_refused(run, "failed a trial", "--debugger", "true")
        run.child.send_signal(signal.SIGSTOP)
        eventually(lambda: run.status_of("State") == "T")
        self.assert_refused(run, "is stopped; .*kill -CONT")

    @doubles_only
    def test_only_the_owner_may_attach(self):
        if os.geteuid() != 0:
            self.skipTest("a second user needs root")
        run = self.service("light")
        with COMMAND.open("rb") as command:  # which that user may have no path to
            result = subprocess.run(
                [f"/proc/self/fd/{command.fileno()}", "attach", str(run.child.pid)],
                user=65534,
                pass_fds=[command.fileno()],
                capture_output=True,
                text=True,
            )
        self.assertIn("run this as its owner", result.stderr)

    @doubles_only
    def test_a_folders_name_is_no_command_to_the_debugger(self):
        run = self.service(None)
        folder = run.folder / 'a", 0)\nshell touch ran\n@PID@ \\'
        output_of("attach", run.child.pid, "--force", "--for", "50ms", "-o", folder, cwd=run.folder)
        self.assertEqual((list(run.folder.iterdir()), len(report(folder))), ([folder], 1))
