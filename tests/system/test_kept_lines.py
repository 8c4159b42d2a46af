"""The lines that are looked up at exit and kept in the capture, and the operators among them."""

import os
import shutil
import signal
import sys
import time
from pathlib import Path

from attaching import AttachingTest
from capture_file import CaptureFile
from harness import (
    COMMAND,
    LIBRARY,
    MS,
    PROGRAMS,
    TracingTest,
    cutrace,
    doubles_only,
    eventually,
    marked_line,
    needs_native,
    output_of,
    program,
    report,
    virtual_time,
)
from sampler_case import refusing
from test_sites import SOURCE, needs_libdw

FREE = marked_line(SOURCE, "free")
LINES_BLOCK = 40
OFFSET = r"at double_sites_shared\+0x[0-9a-f]+"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@needs_native
@needs_libdw
class KeptLines(TracingTest):
    def installed(self, script=None):
        """A copy of the library, beside a shell script that stands for the command."""
        folder = self.new_folder()
        shutil.copy(LIBRARY, folder)
        if script is not None:
            (folder / "cutrace").write_text(f"#!/bin/sh\ncd '{folder}'\n{script}\n")
            (folder / "cutrace").chmod(0o755)
        return folder

    def start_with(self, folder, *words, env=None, **options):
        variables = {"LD_PRELOAD": f"{folder}/libcutrace.so"} | (env or {})
        words = words or ["slow_free_with_lines"]
        return self.start(
            program("sites_shared"), *words, mode=None, env=variables, virtual=True, **options
        )

    @virtual_time
    def test_a_capture_reads_the_same_without_the_program(self):
        for summary in "01":
            binary = Path(shutil.copy(program("sites_static"), self.new_folder()))
            env = {"CUTRACE_SUMMARY": summary}
            run = self.trace(binary, "slow_free_with_lines", env=env)
            self.assertEqual(f"at {FREE}" in run.stderr, summary == "1")
            here = run.process["findings"]
            binary.unlink()
            self.assertEqual(report(run.folder)[0]["findings"], here)
            self.assertIn(FREE, [finding["site"] for finding in here])

    @virtual_time
    def test_a_corrupt_block_of_lines_is_left_out(self):
        run = self.scenario("slow_free_with_lines", runtime="sites_shared")
        with CaptureFile(*run.captures()) as capture:
            capture.write("Q", next(capture.blocks(LINES_BLOCK)) + 8, 1 << 40)
        result = cutrace("report", run.folder)
        self.assertIn("entries were corrupt", result.stdout + result.stderr)
        self.assertIn(FREE, result.stdout)

    def test_offsets_stay_with_no_command_a_broken_one_or_no_time(self):
        cases = [(None, {}), ("echo nonsense; echo complaint >&2; exit 3", {})]
        cases += [("yes", {}), (": >ran", {"CUTRACE_LINES_TIME": "0"})]
        for script, env in cases:
            with self.subTest(script=script):
                folder = self.installed(script)
                run = self.start_with(folder, env=env).wait()
                self.assertRegex(run.stderr, OFFSET)
                self.assertNotRegex(run.stdout + run.stderr, "nonsense|complaint|warning")
                self.assertFalse((folder / "ran").exists())
                self.assertEqual(run.process.planted()[0]["site"], FREE)

    def test_a_late_command_is_killed_and_what_it_found_is_kept(self):
        answers = self.installed(f"'{COMMAND}' \"$@\" | tee answers")
        self.start_with(answers, env={"CUTRACE_LINES_TIME": "60s"}).wait()
        folder = self.installed(f"head -c -1 '{answers}/answers'; echo $$ >pid; exec sleep 200")
        began = time.monotonic()
        run = self.start_with(folder, env={"CUTRACE_LINES_TIME": "1s"}).wait()
        self.assertLess(time.monotonic() - began, 100)
        if not (folder / "pid").exists():
            self.skipTest("the machine stalled for the whole second")
        self.assertIn(f"at {FREE}", run.stderr)
        eventually(lambda: not is_running(int((folder / "pid").read_text())))

    def test_the_command_dies_with_the_program(self):
        folder = self.installed("echo $$ >new; mv new pid; exec sleep 200")
        run = self.start_with(folder, env={"CUTRACE_LINES_TIME": "200s"})
        eventually((folder / "pid").exists)
        run.child.kill()
        run.wait(-signal.SIGKILL)
        eventually(lambda: not is_running(int((folder / "pid").read_text())))

    def test_the_program_does_not_notice_the_command_which_inherits_nothing(self):
        folder = self.installed("cat /proc/$$/environ >variables; ls -l /proc/$$/fd/ >open")
        with (folder / "the-programs").open("w") as file:
            env = {"DEBUGINFOD_URLS": "file:///nowhere"}
            run = self.start_with(folder, "watch_for_children", env=env, pass_fds=[file.fileno()])
            run.wait()
        self.assertEqual(run.stdout, "signals 0, forks 0, children 0, descriptors +0\n")
        self.assertNotIn("the-programs", (folder / "open").read_text())
        self.assertRegex((folder / "variables").read_text(), r"\ALD_LIBRARY_PATH=[^\0]*\0\Z")

    def test_the_look_up_precedes_destructors_and_the_output_precedes_the_summary(self):
        for mode in ("full", "light"):
            folder = self.installed("echo >>ran")
            env = {"LD_PRELOAD": f"{folder}/libcutrace.so", "CUTRACE_MODE": mode}
            words = program("sampled"), "looks_for_file_at_exit", folder / "ran"
            run = self.trace("sh", "-c", 'exec "$@" 2>&1', "sh", *words, mode=None, env=env)
            self.assertRegex(run.stdout, r"\Athere\n\s*cutrace")
            self.assertEqual((folder / "ran").read_text(), "\n")

    @doubles_only
    def test_the_summary_is_made_before_the_destructors(self):
        for mode in ("full", "light"):
            run = self.trace(program("sampled"), "starves_at_exit", mode=mode)
            self.assertRegex(run.stderr, rf"(?s){mode},\s+0 records.*more: cutrace report")

    @doubles_only
    def test_the_summary_has_the_calls_of_destructors(self):
        for mode in ("full", "light"):
            for who in ("itself", "joined", "stays"):
                run = self.trace(program("sampled"), "calls_at_exit", "free", who, mode=mode)
                self.assertIn("managed allocations: 0 live", run.stderr)
            for who in ("itself", "joined"):
                run = self.trace(program("sampled"), "calls_at_exit", "sync", who, mode=mode)
                self.assertRegex(run.stderr, r"cudaStreamSynchronize +1 ")

    def test_the_command_is_run_only_under_a_filter_that_does_not_kill(self):
        for how in ("kill", "fail"):
            folder = self.installed(": >ran")
            env = {"LD_PRELOAD": f"{folder}/libcutrace.so", "CUTRACE_LINES_TIME": "200s"}
            words = *refusing("close_range", how), program("sites_shared")
            run = self.trace(*words, "slow_free_with_lines", mode=None, env=env, virtual=True)
            self.assertEqual((folder / "ran").exists(), how == "fail")
            self.assertEqual(run.process.planted()[0]["site"], FREE)

    def test_the_program_does_not_notice_the_trial_of_a_filter(self):
        for how in ("kill", "fail"):
            words = *refusing("close_range", how), program("sites_shared"), "watch_for_children"
            self.assertEqual(
                self.trace(*words).stdout, "signals 0, forks 0, children 0, descriptors +0\n"
            )

    def test_someone_elses_command_is_not_run(self):
        if os.getuid() != 0:
            self.skipTest("only root can give a file away")
        folder = self.installed(": >ran")
        os.chown(folder / "cutrace", 65534, 65534)
        self.assertRegex(self.start_with(folder).wait().stderr, OFFSET)
        self.assertFalse((folder / "ran").exists())

    def test_nothing_is_run_if_every_site_is_a_line_of_pythons(self):
        folder = self.installed(": >ran")
        code = "from ctypes import *; CDLL('libcudart.so.13').cudaMalloc(byref(c_void_p()), 1)"
        env = {"LD_PRELOAD": f"{folder}/libcutrace.so"}
        run = self.trace(sys.executable, "-c", code, mode=None, env=env)
        self.assertEqual([row["site"] for row in run.process["allocations"]], ["<string>:1"])
        self.assertFalse((folder / "ran").exists())


@needs_native
@needs_libdw
class Attached(AttachingTest):
    def test_each_attachs_file_names_its_functions_without_the_program(self):
        binary = Path(shutil.copy(program("static"), self.new_folder()))
        run = self.service("light", binary, "service")
        files = [self.record_window(run)[0] for _ in range(2)]
        run.wait()
        binary.unlink()
        for path in files:
            functions = [row["function"] for row in report(path)[0]["allocations"]]
            self.assertEqual(set(map(bool, functions)), {True})


@needs_native
@needs_libdw
@virtual_time
class Operators(TracingTest):
    NAMES = ("add", "add_", "mean", "max_pool2d", "scatter", "scatter_reduce", "no_schema", "mm")

    def run_operators(self, ending="", entry="run_operators", **options):
        library = Path(shutil.copy(PROGRAMS / "libtorch_cpu_like.so", self.new_folder()))
        code = f"import ctypes, os, time; ctypes.CDLL('{library}').{entry}(); {ending}"
        return library, self.trace(sys.executable, "-c", code, **options)

    def assert_operators(self, run):
        (device,) = report(run.folder)[0]["budget"]["devices"]
        found = {
            round(row["time_ns"] / MS): (row["operator"], row["backward"])
            for row in device["busy"]
            if row["operator"]
        }
        expected = {ms: (f"aten::{name}", None) for ms, name in enumerate(self.NAMES, 1)}
        self.assertEqual(found, expected | {9: ("aten::mm", "MeanBackward1")})

    def test_the_summary_has_them(self):
        self.assertIn("aten::mean ", self.run_operators(entry="run_one_operator")[1].stderr)

    def test_they_stay_in_the_capture(self):
        library, run = self.run_operators()
        library.unlink()
        self.assert_operators(run)

    def test_those_of_a_killed_process_come_from_its_library(self):
        _, run = self.run_operators("time.sleep(1); os.kill(os.getpid(), 9)", status=-9)
        self.assert_operators(run)


class PackageLines(TracingTest):
    def test_a_packages_line_has_its_path_and_the_programs_own_line(self):
        source = "tests/system/python_packages.py"
        run = self.trace(sys.executable, Path(__file__).with_name("python_packages.py"))
        first, second, rest = (marked_line(source, mark) for mark in ("first", "second", "rest"))
        self.assertEqual(
            {
                row["live_bytes"]: (row["site"], row["own_site"])
                for row in run.process["allocations"]
            },
            {
                1: ("transformers/generation/utils.py:1", first),
                2: ("transformers/generation/utils.py:1", second),
                3: ("transformers/.../modeling_llama.py:1", rest),
                4: ("data/utils.py:1", None),
                5: ("model/utils.py:1", None),
                6: ("train.py:1", None),
                7: (rest, None),
            },
        )
        text = output_of("report", run.folder, "--table", "allocations", env={"COLUMNS": "140"})
        self.assertRegex(text, rf"transformers/generation/utils\.py:1 +{first}")
