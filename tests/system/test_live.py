"""cutrace top, and reports on a process that is stuck."""

import os
import re
import shlex
import signal
import subprocess
import time

from harness import (
    COMMAND,
    MODES,
    MS,
    ON_GPU,
    SPIN,
    TracingTest,
    clean_environment,
    cutrace,
    doubles_only,
    eventually,
    installed_tool,
    output_of,
    program,
    report,
    virtual_time,
)


def wait_for_stop(run):
    eventually(lambda: run.status_of("State") == "T")


def syncs_of(run):
    return report(run.folder)[0].counts().get("cudaStreamSynchronize", 0)


class Hangs(TracingTest):
    @virtual_time
    def test_a_free_behind_a_running_kernel_is_explained_while_it_waits(self):
        for mode in MODES:
            run = self.start_ready(program("static"), "stuck_in_free", "stop", mode=mode)
            before_free, stopped = (int(run.child.stdout.readline()) for _ in range(2))
            wait_for_stop(run)
            # The command is on the real clock, which may be behind.
            time.sleep(max(0, stopped + 300 * MS - time.monotonic_ns()) / 1e9)
            (process,) = report(run.folder)
            text = output_of("report", run.folder)
            frame = output_of("top", run.child.pid, "--once", "--interval", "100ms")
            (stuck,) = process["open_calls"]
            self.assertIn(stuck["name"], ("cudaFree", "cuMemFree"))
            self.assertTrue(300 * MS < stuck["age_ns"] < time.monotonic_ns() - before_free, stuck)
            pending = [(one["name"], one["count"]) for one in process["unfinished_launches"]]
            self.assertEqual(pending, [(SPIN, 1)])
            (finding,) = [one for one in process.findings() if one["id"] == "hidden-wait"]
            self.assertEqual((finding["confidence"], finding["culprit"]), ("likely", SPIN))
            self.assertRegex(
                text, rf"thread {stuck['thread']} is in \w+Free, .* for [\d.]+ m?s so far"
            )
            self.assertRegex(text, r"may not have finished .*\nspin\(unsigned long\) +1 ")
            self.assertRegex(frame, rf"\n{stuck['name']} +{stuck['thread']} +[\d.]+ m?s\n")
            run.child.send_signal(signal.SIGCONT)
            (process,) = report(run.wait().folder)
            self.assertEqual((process["open_calls"], process["unfinished_launches"]), ([], []))

    def test_a_healthy_running_process_has_no_wait_to_explain(self):
        run = self.start_ready(program("static"), "service", mode="light")
        eventually(lambda: syncs_of(run) > 100)
        run.child.send_signal(signal.SIGSTOP)  # so that all that is read is of one moment
        wait_for_stop(run)
        (process,) = report(run.folder)
        self.assertLessEqual(sum(one["count"] for one in process["unfinished_launches"]), 2)
        self.assertNotIn("has not returned", str(process["findings"]))


class Top(TracingTest):
    @virtual_time
    def test_one_frame_has_the_last_intervals_rates_and_finds_the_process(self):
        run = self.start_ready(program("shared"), "service", mode="light")

        def frame_with_syncs():
            start, before = time.monotonic(), syncs_of(run)
            frame = output_of("top", "--once", "--interval=500ms", "--call=cudaStreamSynchronize")
            bounds = 0.9 / (time.monotonic() - start), 1.01 * (syncs_of(run) - before) / 0.5
            detail = frame.split(f"pid {run.child.pid}, ")[1]
            row = re.search(r"> cudaStreamSynchronize +([\d,.]+) +(.+?s) +(.+?s) ", detail)
            return row and (frame, detail, row, bounds)

        # The interval must not hold these.
        eventually(lambda: syncs_of(run) > 1000)
        frame, detail, row, (least, most) = eventually(frame_with_syncs)
        self.assertRegex(frame, rf"\w+_shared +{run.child.pid} +- +light +[\d,]+ +(49|50) ")
        self.assertRegex(detail, r"^live: 0 managed, (49|50) device \(\d+ KiB\), 0 pinned")
        self.assertTrue(least < float(row[1].replace(",", "")) < most, (row[1], least, most))
        if not ON_GPU:
            self.assertRegex(row[2], r"^(19|20)\d us$")  # behind a kernel of 200 µs
        self.assertRegex(detail, r"  cuStreamCreate +0 +- +- ")
        self.assertRegex(detail, r"\ncudaStreamSynchronize .* \d+ \|#")

    @doubles_only
    def test_it_says_why_a_process_cannot_be_watched(self):
        untraced = self.start_ready(program("static"), "service", mode=None)
        deleted = self.start_ready(program("static"), "wait_for_input")
        deleted.captures()[0].unlink()
        for pid, cause in (
            (untraced.child.pid, "is not traced"),
            (deleted.child.pid, "has been deleted"),
            (99_999_999, "there is no process"),
        ):
            result = cutrace("top", pid)
            self.assertEqual(result.returncode, 1)
            self.assertIn(cause, result.stderr)


@doubles_only
class TopInTmux(TracingTest):
    def tmux(self, *words):
        return subprocess.run(
            [installed_tool("tmux"), "-S", self.socket, "-f", "/dev/null", *map(str, words)],
            env=clean_environment(),
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    def setUp(self):
        self.socket = self.new_folder() / "tmux"
        self.runs = [
            self.start_ready(program(name), "service", mode="light")
            for name in ("static", "shared")
        ]
        self.runs.sort(key=lambda run: run.child.pid)
        self.tmux("new-session", "-d", "-x", 100, "-y", 40, "bash --norc --noprofile")
        self.addCleanup(self.tmux, "kill-server")

    def type(self, line):
        self.tmux("send-keys", "-l", line)
        self.tmux("send-keys", "Enter")

    def shows(self, pattern):
        return eventually(lambda: re.search(pattern, self.tmux("capture-pane", "-p", "-J")))

    def start_top(self):
        pids = " ".join(str(run.child.pid) for run in self.runs)
        self.type(f"clear; {shlex.quote(str(COMMAND))} top {pids} --interval 200ms")
        self.shows("cutrace top: 2 processes")

    def assert_restored(self):
        eventually(
            lambda: (
                self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{wrap_flag}") == "011\n"
            )
        )
        self.type("clear; stty -a | grep -oE ' -?(icanon|echo) ' | xargs")
        self.shows(r"(?m)^icanon echo *$")

    def test_keys_resizing_and_exiting_processes(self):
        first, second = (run.child.pid for run in self.runs)
        self.start_top()
        self.shows(rf"(?s)pid {first}, live.*> cu\w+Synchronize .*\|#")
        self.tmux("send-keys", "Tab")
        self.shows(rf"(?s)> \w+ +{second} .*pid {second}, live")
        self.tmux("send-keys", *["Down"] * 30)
        self.shows(r"(?s)> (cu\w+) +0 .*\n\1: no calls in this interval")
        self.tmux("resize-window", "-x", 64, "-y", 16)
        self.shows(r"\Acutrace top(.{0,64}\n){15}q quit.*\n\Z")
        self.runs[1].wait()
        self.shows(rf"(?s)1 process,.*\(pid {second}\) has ended.*pid {first}, live")
        self.runs[0].child.kill()
        self.shows(rf"cutrace: \w+ \(pid {first}\) has ended")
        self.assert_restored()

    def test_every_way_out_restores_the_terminal(self):
        shell = self.tmux("display", "-p", "#{pane_pid}").strip()
        for way in ("q", "C-c", "terminate", "C-z"):
            self.start_top()
            if way == "terminate":
                top = subprocess.check_output(["pgrep", "-P", shell, "cutrace"])
                os.kill(int(top), signal.SIGTERM)
            else:
                self.tmux("send-keys", way)
            self.assert_restored()
        self.type("fg")
        self.shows("cutrace top: 2 processes")
