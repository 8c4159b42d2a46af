"""cutrace attach: to a process in light, and through a debugger to one that was never traced."""

import json
import os
import re
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

from harness import (
    COMMAND,
    DOUBLES,
    LIBRARY,
    MS,
    ON_GPU,
    SPIN,
    Process,
    TracingTest,
    clean_environment,
    cutrace,
    doubles_only,
    eventually,
    gpu_only,
    installed_tool,
    output_of,
    program,
    report,
    timed,
)
from nvidia_tools import tool

ROUTES = ("light", None)
RECORDING, RELEASED, CUPTI_STAYS = 3, 5, 6


def attach_words(run, length, *more):
    return ["attach", str(run.child.pid), "--for", length, "-o", run.folder / "windows", *more]


def attached_window(run, length, *more):
    text = output_of(*attach_words(run, length, "--format", "json", *more))
    (window,) = json.loads(text)["processes"]
    return Process(window)


def window_states(run):
    paths = sorted(run.folder.glob("windows/*.cutrace"))
    return [struct.unpack("<Q", path.read_bytes()[352:360].ljust(8, b"\0"))[0] for path in paths]


def window_of(run):
    (window,) = report(run.folder / "windows")
    return window


def has_window_mapped(run):
    return "windows" in Path(f"/proc/{run.child.pid}/maps").read_text()


def tell(run, requests):
    """Gives capturing_service each request, and waits for its answer."""
    for request in requests:
        os.write(run.child.stdin.fileno(), request.encode())
        assert run.child.stdout.readline() == "done\n"


def status_of(run, key):
    lines = Path(f"/proc/{run.child.pid}/status").read_text().splitlines()
    return dict(line.split(":", 1) for line in lines)[key].split()[0]


class Attach(TracingTest):
    def service(self, mode, *words, **options):
        if mode is None:
            installed_tool("gdb", "cuda-gdb")
        return self.start_ready(*(words or (program("static"), "service")), mode=mode, **options)

    def start_attach(self, run, length, *more):
        child = subprocess.Popen(
            [COMMAND, *attach_words(run, length, *more)],
            env=clean_environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.addCleanup(child.communicate)
        self.addCleanup(child.kill)
        return child

    def assert_refused(self, run, cause, *more, length="100ms"):
        result = cutrace(*attach_words(run, length, *more))
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, cause)
        self.assertIsNone(run.child.poll())

    def assert_sound(self, window):
        self.assertEqual((window["mode"], window["attached"], window["dropped"]), ("full", True, 0))
        launches = window.call("cudaLaunchKernel")["count"]
        self.assertGreater(launches, 3)
        self.assertAlmostEqual(window.kernels()[SPIN], launches, delta=10)
        self.assertAlmostEqual(window["graphs"][0]["count"], launches, delta=10)
        self.assertGreater(window.call("cudaStreamSynchronize")["wait_ns"], 0)
        self.assertLessEqual(window.memory("device", "live")[0], 50)
        self.assertGreater(window["earlier_frees"], 0)
        self.assertNotIn("leak", window.finding_ids())

    @timed
    def test_light_goes_up_and_back_twenty_times_and_its_own_counts_stay_exact(self):
        run = self.service("light")
        for _ in range(20):
            self.assert_sound(attached_window(run, "150ms"))
        eventually(lambda: window_states(run) == [RELEASED] * 20)
        eventually(lambda: not has_window_mapped(run))
        rounds = int(run.wait().stdout)
        self.assert_counts(run.process, cudaGraphLaunch=rounds, cudaMalloc=50 + rounds)
        self.assertEqual(
            (run.process["mode"], run.process.memory("device", "live")), ("light", (50,))
        )
        self.assertEqual(run.warnings(), [])

    @timed
    def test_a_process_started_without_cutrace_is_attached_again_and_again(self):
        run = self.service(None)
        threads = status_of(run, "Threads")
        for _ in range(20 if ON_GPU else 2):
            self.assert_sound(attached_window(run, "150ms", "--force"))
        result = cutrace(*attach_words(run, "200ms", "--force"))
        self.assertRegex(
            result.stderr, r"(?s)paused process \d+ for at most [\d.]+ m?s.* is released"
        )
        self.assertRegex(
            " ".join(result.stdout.split()), r"from before it are unknown, and \d+ frees"
        )
        eventually(lambda: ON_GPU or status_of(run, "Threads") == threads)
        self.assertGreater(int(run.wait().stdout), 0)
        self.assertEqual((run.stderr, run.captures()), ("", []))

    @gpu_only
    @timed
    def test_cuda_gdb_loads_the_library_and_leaves_the_gpu_alone(self):
        run = self.service(None)
        for _ in range(20):
            self.assert_sound(
                attached_window(run, "150ms", "--force", "--debugger", tool("cuda-gdb"))
            )
        run.wait()

    @timed
    def test_busy_threads_come_to_no_harm_and_cupti_ends_only_where_that_is_safe(self):
        # On few cores, these threads delay a window's start, and work from meanwhile is counted.
        windows, length = (20, "100ms") if ON_GPU else (2, "600ms")
        for mode, with_graphs, state in (
            ("light", 4, RELEASED),
            ("light", 0, RELEASED),
            (None, 0, RELEASED),
            (None, 1, RELEASED),
            (None, 4, CUPTI_STAYS),
        ):
            with self.subTest(mode=mode, with_graphs=with_graphs):
                run = self.service(mode, program("static"), "busy_service", with_graphs)
                for _ in range(windows):
                    force = ["--force"] if mode is None and with_graphs else []
                    window = attached_window(run, length, *force)
                    graphs = sum(graph["count"] for graph in window["graphs"])
                    launches = window.counts().get("cudaGraphLaunch", 0)
                    self.assertTrue(launches <= graphs <= 1.1 * launches + 50, (launches, graphs))
                    self.assertEqual(
                        (graphs > 0, SPIN in window.kernels()), (with_graphs > 0, True)
                    )
                run.wait()
                self.assertEqual(window_states(run), [state] * windows)

    @timed
    def test_a_gpu_that_is_slow_to_come_to_rest_only_delays_the_release(self):
        run = self.service("light", program("static"), "busy_service", 1)
        attach = self.start_attach(run, "1h")
        eventually(lambda: window_states(run) == [RECORDING])
        os.write(run.child.stdin.fileno(), b"l")
        time.sleep(0.2)
        attach.send_signal(signal.SIGINT)
        self.assertNotIn("slower", attach.communicate(timeout=30)[1])
        eventually(lambda: window_states(run) == [RELEASED])
        run.wait()

    @doubles_only
    @timed
    def test_work_from_while_cupti_is_ending_is_left_out_and_spoils_no_graph(self):
        run = self.service("light", env={"DOUBLE_FLUSH_MS": "100"})
        self.assert_sound(attached_window(run, "150ms"))
        eventually(lambda: window_states(run) == [RELEASED])
        run.wait()

    @doubles_only
    @timed
    def test_a_call_that_is_seen_late_costs_the_window_no_record(self):
        env = {"DOUBLE_LATE_SYNC_MS": "30", "DOUBLE_FLUSH_MS": "50"}
        run = self.service("light", program("static"), "busy_service", 4, env=env)
        for _ in range(3):
            window = attached_window(run, "200ms")
            self.assertGreater(window.kernels()[SPIN], 0)
            self.assertEqual(window["dropped"], 0)
        run.wait()

    @doubles_only
    @timed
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
            self.assert_sound(attached_window(run, "150ms", "--force"))
        run.wait()

    @gpu_only
    @timed
    def test_a_launch_costs_what_it_did_before(self):
        def launch_ns():
            os.write(run.child.stdin.fileno(), b"t" * 5)
            return min(int(run.child.stdout.readline()) for _ in range(5))

        run = self.service("light")
        before = launch_ns()
        for _ in range(3):
            attached_window(run, "100ms")
        self.assertLess(launch_ns(), 1.05 * before)

    @timed
    def test_the_text_gives_the_whole_runs_ledger_too(self):
        text = output_of(*attach_words(self.service("light"), "50ms"))
        self.assertRegex(text, r"\nwhole run +allocations.*\n.*\ndevice +[\d,]+ +(49|50) +50 ")

    @timed
    def test_an_interrupt_ends_the_window_early_and_still_reports(self):
        run = self.service("light")
        attach = self.start_attach(run, "1h")
        eventually(lambda: window_states(run) == [RECORDING])
        self.assert_refused(run, "has a window open")
        attach.send_signal(signal.SIGINT)
        self.assertIn("cudaLaunchKernel", attach.communicate(timeout=30)[0])
        self.assertEqual((attach.returncode, window_states(run)), (0, [RELEASED]))

    @timed
    def test_the_window_closes_after_a_kill(self):
        for mode in ROUTES:
            run = self.service(mode)
            attach = self.start_attach(run, "500ms", "--force")
            eventually(lambda run=run: window_states(run))
            os.killpg(attach.pid, signal.SIGKILL)
            eventually(lambda run=run: window_states(run) == [RELEASED])
            (window,) = report(run.folder / "windows")
            self.assert_sound(window)
            self.assertLess(window["duration_ns"], 1500 * MS)
            run.wait()

    @timed
    def test_a_kill_while_the_debugger_is_in_leaves_the_process_running(self):
        run = self.service(None)
        attach = self.start_attach(run, "100ms", "--force")
        while status_of(run, "TracerPid") == "0" and attach.poll() is None:
            time.sleep(0.001)
        os.killpg(attach.pid, signal.SIGKILL)
        eventually(lambda: window_states(run) == [RELEASED] and status_of(run, "TracerPid") == "0")
        self.assertGreater(int(run.wait().stdout), 0)

    @timed
    def test_a_process_that_forks_and_exits_inside_a_window(self):
        for mode in ROUTES:
            run = self.service(mode)
            attach = self.start_attach(run, "1h", "--force")
            eventually(lambda run=run: window_states(run) == [RECORDING])
            os.write(run.child.stdin.fileno(), b"f")
            time.sleep(0.2)
            self.assertEqual(report(run.folder / "windows")[0]["state"], "running")
            run.wait()
            self.assertIn("has ended", attach.communicate(timeout=30)[1])
            (window,) = report(run.folder / "windows")
            self.assertEqual(window["state"], "exited")
            self.assert_sound(window)

    def test_a_process_in_full_gets_its_whole_run(self):
        result = cutrace(*attach_words(self.service("full"), "1h"))
        self.assertIn("in full already", result.stderr)
        self.assertIn("running", result.stdout.splitlines()[0])

    @doubles_only
    @timed
    def test_a_programs_own_profiler_takes_cupti_from_a_window(self):
        run = self.service(
            "light", program("cupti_client"), "profile_on_request", "subscribe", "linked"
        )
        attach = self.start_attach(run, "1h")
        eventually(lambda: window_states(run) == [RECORDING])
        os.write(run.child.stdin.fileno(), b"p")
        self.assertIn("cudaLaunchKernel", attach.communicate(timeout=30)[0])
        self.assert_refused(run, "uses CUPTI itself")
        launches, seen = run.wait().stdout.split()
        self.assertEqual(seen, launches)

    @doubles_only
    def test_a_cupti_that_is_unsafe_to_end_is_started_only_by_force(self):
        for mode, version, words, is_safe in (
            ("light", "23", ["service"], False),
            (None, "23", ["service"], False),
            ("light", "24", ["service"], True),
            ("light", "23", ["service", "no_graph"], True),
        ):
            env = {"DOUBLE_CUPTI_VERSION": version}
            run = self.service(mode, program("static"), *words, env=env)
            if not is_safe:
                self.assert_refused(run, "older than 12.6.*--force")
            for count in (1, 2):
                output_of(*attach_words(run, "100ms", *([] if is_safe else ["--force"])))
                states = [RELEASED if is_safe else CUPTI_STAYS] * count
                eventually(lambda run=run, states=states: window_states(run) == states)
            run.wait()

    def test_graphs_that_no_hook_can_hold_are_never_traced(self):
        for words in (["service"], ["busy_service", 4]):
            run = self.service(None, program("static"), *words)
            for _ in range(10 if ON_GPU else 2):
                eventually(lambda run=run: not has_window_mapped(run))
                self.assert_refused(run, "uses CUDA graphs.*--mode light.*--force", length="1h")
            eventually(lambda run=run: not has_window_mapped(run))
            self.assertNotIn(CUPTI_STAYS, window_states(run))
            run.wait()

    def test_a_first_graph_ends_such_a_window_and_what_came_before_is_kept(self):
        run = self.service(None, program("static"), "capturing_service")
        attach = self.start_attach(run, "1h")
        eventually(lambda: window_states(run) == [RECORDING] and window_of(run)["kernels"])
        tell(run, "beg")
        self.assertRegex(attach.communicate(timeout=60)[1], "uses CUDA graphs.* is in /")
        eventually(lambda: window_states(run) == [RELEASED])
        tell(run, "g")
        self.assertEqual((attach.returncode, window_of(run)["graphs"]), (1, []))
        run.wait()

    def test_a_window_that_begins_or_ends_inside_a_stream_capture(self):
        for mode in ROUTES:
            run = self.service(mode, program("static"), "capturing_service")
            for before, inside, after in (("b", "e", ""), ("", "b", "e"), ("b", "eb", "e")):
                with self.subTest(mode=mode, inside=inside):
                    shutil.rmtree(run.folder / "windows", ignore_errors=True)
                    tell(run, before)
                    attach = self.start_attach(run, "1h")
                    eventually(lambda run=run: window_states(run) == [RECORDING])
                    for request in inside:
                        tell(run, "...." + request + "....")
                    attach.send_signal(signal.SIGINT)
                    eventually(lambda run=run: window_states(run) != [RECORDING])
                    tell(run, after)
                    attach.communicate(timeout=60)
                    eventually(lambda run=run: not has_window_mapped(run))
                    window = window_of(run)
                    self.assertEqual((window["dropped"], list(window.kernels())), (0, [SPIN]))
                    self.assertEqual(window_states(run), [RELEASED])
            tell(run, "g")
            run.wait()

    def test_windows_give_their_addresses_back(self):
        run = self.service("light")

        def size_after_a_window():
            output_of(*attach_words(run, "20ms"))
            eventually(lambda: not has_window_mapped(run))
            return int(status_of(run, "VmSize")) << 10

        sizes = [size_after_a_window() for _ in range(8)]
        self.assertLess(sizes[-1] - sizes[2], 256 << 20)

    @doubles_only
    def test_a_process_that_cupti_was_ended_in_can_be_attached(self):
        run = self.service(
            "full", program("static"), "varied_service", env={"DOUBLE_SPOIL_EVERY": "1"}
        )
        eventually(lambda: report(*run.captures())[0]["mode"] == "light", seconds=120)
        eventually(lambda: cutrace(*attach_words(run, "20ms")).returncode == 0)
        run.wait()

    @doubles_only
    def test_an_idle_process_is_left_alone(self):
        for mode, cause in (("light", "began no CUDA call"), (None, "came to a safe point")):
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
        eventually(lambda: status_of(run, "State") == "T")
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
