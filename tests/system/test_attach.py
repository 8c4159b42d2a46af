"""cutrace attach: to a process in light, and through a debugger to one that was never traced."""

import collections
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
)
from nvidia_tools import tool

ROUTES = ("light", None)
RECORDING, RELEASED, CUPTI_STAYS = 3, 5, 6


def attach_words(run, length, *more):
    return ["attach", str(run.child.pid), "--for", length, "-o", run.folder / "windows", *more]


def window_files(run):
    return sorted(run.folder.glob("windows/*.cutrace"))


def state_of(path):
    return struct.unpack("<Q", path.read_bytes()[352:360].ljust(8, b"\0"))[0]


def window_states(run):
    return [state_of(path) for path in window_files(run)]


def count_so_far(path, call):
    """From the one output that reads no events, of which a busy window soon has millions."""
    text = output_of("export", "--format", "prometheus", path)
    return sum(map(int, re.findall(rf'_count{{.*call="{call}"}} (\d+)', text)))


def has_enough(path):
    """A stall can leave a window of any fixed length empty."""
    return count_so_far(path, "cudaLaunchKernel") > 50


def wait_for_launches(run):
    eventually(lambda: window_states(run) == [RECORDING] and has_enough(*window_files(run)))


def strays(path):
    """How many pieces of work have no launch, and how many launches have no work.

    CUPTI records work before it reports calls, for as long as the window's thread is kept waiting.
    So this counts from the first call that was surely made afterwards: a thread's second.
    """
    events = json.loads(output_of("export", "--format", "perfetto", path))["traceEvents"]
    by_thread, work = collections.defaultdict(list), set()
    for event in events:
        if event.get("cat") == "kernel":
            work.add(event["args"]["correlation"])
        elif event["ph"] == "X" and "Launch" in event["name"]:
            by_thread[event["tid"]].append(event["args"]["correlation"])
    first = min(sorted(ids)[1] for ids in by_thread.values() if len(ids) > 1)
    launches = set().union(*by_thread.values())
    return sum(one >= first for one in work - launches), len(launches - work)


def window_of(run):
    (window,) = report(run.folder / "windows")
    return window


def has_window_mapped(run):
    return "windows" in Path(f"/proc/{run.child.pid}/maps").read_text()


def tell(run, requests):
    """Gives a service each request, and waits for its answer."""
    for request in requests:
        os.write(run.child.stdin.fileno(), request.encode())
        assert run.child.stdout.readline() == "done\n"


class AttachingTest(TracingTest):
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

    def record_window(self, run, *more, until=has_enough):
        """Closes a window once it holds enough, and returns its file and the command's output."""
        earlier = set(window_files(run))
        eventually(lambda: all(state_of(path) >= RELEASED for path in earlier))
        attach = self.start_attach(run, "1h", *more)

        def recording():
            assert attach.poll() is None, attach.communicate()[1]
            return [
                path for path in set(window_files(run)) - earlier if state_of(path) == RECORDING
            ]

        (path,) = eventually(recording, 60)
        eventually(lambda: until(path))
        attach.send_signal(signal.SIGINT)
        output = attach.communicate(timeout=120)
        self.assertEqual(attach.returncode, 0, output[1])
        return path, *output


class Attach(AttachingTest):
    def service(self, mode, *words, **options):
        if mode is None:
            installed_tool("gdb", "cuda-gdb")
        return self.start_ready(*(words or (program("static"), "service")), mode=mode, **options)

    def assert_records(self, run, *more):
        path, text, _ = self.record_window(run, "--format", "json", *more)
        (printed,) = json.loads(text)["processes"]
        self.assertEqual(printed["calls"], self.assert_sound(path)["calls"])

    def assert_refused(self, run, cause, *more, length="100ms"):
        result = cutrace(*attach_words(run, length, *more))
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, cause)
        self.assertIsNone(run.child.poll())

    def assert_sound(self, path):
        (window,) = report(path)
        self.assertEqual((window["mode"], window["attached"], window["dropped"]), ("full", True, 0))
        launches = window.call("cudaLaunchKernel")["count"]
        self.assertGreater(launches, 3)
        self.assertGreaterEqual(window.kernels()[SPIN], launches)
        graphs = sum(graph["count"] for graph in window["graphs"])
        self.assertAlmostEqual(graphs, window.kernels()[SPIN], delta=1)
        self.assertIn(strays(path), [(0, 0), (1, 0)])  # a launch may be under way at the end
        self.assertGreater(window.call("cudaStreamSynchronize")["wait_ns"], 0)
        self.assertLessEqual(window.memory("device", "live")[0], 50)
        self.assertGreater(window["earlier_frees"], 0)
        self.assertNotIn("leak", window.finding_ids())
        return window

    def test_light_goes_up_and_back_twenty_times_and_its_own_counts_stay_exact(self):
        run = self.service("light")
        for _ in range(20):
            self.assert_records(run)
        eventually(lambda: window_states(run) == [RELEASED] * 20)
        eventually(lambda: not has_window_mapped(run))
        rounds = int(run.wait().stdout)
        self.assert_counts(run.process, cudaGraphLaunch=rounds, cudaMalloc=50 + rounds)
        self.assertEqual(
            (run.process["mode"], run.process.memory("device", "live")), ("light", (50,))
        )
        self.assertEqual(run.warnings(), [])

    def test_its_file_keeps_what_was_recorded_when_everything_is_killed(self):
        run = self.service("light")
        attach = self.start_attach(run, "1h")
        wait_for_launches(run)
        attach.kill()
        run.child.kill()
        run.wait(-signal.SIGKILL)
        window = window_of(run)
        self.assertEqual((window["state"], window["problems"]), ("cut-short", []))
        self.assertGreater(window.call("cudaLaunchKernel")["count"], 50)

    def test_it_ends_with_what_it_has_if_the_processs_capture_is_emptied(self):
        run = self.service("light")
        attach = self.start_attach(run, "1h")
        wait_for_launches(run)
        os.truncate(*run.captures(), 0)
        _, messages = attach.communicate(timeout=60)
        self.assertIn("stopped early: the capture of", messages)
        eventually(lambda: window_states(run) == [RELEASED])
        self.assertGreater(window_of(run).call("cudaLaunchKernel")["count"], 50)
        installed_tool("gdb", "cuda-gdb")
        self.assert_refused(run, "its capture was emptied or overwritten")
        run.wait()

    def test_ranges_go_on_after_an_attach_to_a_process_that_only_nvtx_had_reached(self):
        env = {"NVTX_INJECTION64_PATH": str(LIBRARY)}
        run = self.service(None, program("sites_static"), "service_in_ranges", env=env)
        self.record_window(run)
        eventually(lambda: not has_window_mapped(run))
        self.assertGreater(window_of(run)["ranges"][0]["count"], 0)
        run.wait()

    def test_in_light_it_knows_the_kernels_of_an_earlier_graph(self):
        path, _, _ = self.record_window(self.service("light"))
        (window,) = report(path)
        self.assertGreater(len(max(window["graphs"], key=lambda g: g["count"])["kernels"]), 0)

    def test_a_process_started_without_cutrace_is_attached_again_and_again(self):
        run = self.service(None)
        threads = run.status_of("Threads")
        for _ in range(20 if ON_GPU else 2):
            self.assert_records(run, "--force")
        _, text, messages = self.record_window(run, "--force")
        self.assertRegex(messages, r"(?s)paused process \d+ for at most [\d.]+ m?s.* is released")
        self.assertRegex(
            " ".join(text.split()), r"earlier allocations are unknown, so [\d,]+ frees"
        )
        eventually(lambda: ON_GPU or run.status_of("Threads") == threads)
        self.assertGreater(int(run.wait().stdout), 0)
        self.assertEqual((run.stderr, run.captures()), ("", []))

    @gpu_only
    def test_cuda_gdb_loads_the_library_and_leaves_the_gpu_alone(self):
        run = self.service(None)
        for _ in range(20):
            self.assert_records(run, "--force", "--debugger", tool("cuda-gdb"))
        run.wait()

    def test_busy_threads_come_to_no_harm_and_cupti_ends_only_where_that_is_safe(self):
        def has_graphs(path):
            return count_so_far(path, "cudaGraphLaunch") > 50

        windows = 20 if ON_GPU else 2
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
                    until = has_graphs if with_graphs else has_enough
                    path, *_ = self.record_window(run, *force, until=until)
                    (window,) = report(path)
                    graphs = sum(graph["count"] for graph in window["graphs"])
                    self.assertGreaterEqual(graphs, window.counts().get("cudaGraphLaunch", 0))
                    self.assertLessEqual(strays(path)[0], 4)  # one for each thread
                    self.assertEqual(
                        (graphs > 0, SPIN in window.kernels()), (with_graphs > 0, True)
                    )
                eventually(lambda run=run: min(window_states(run)) >= RELEASED)
                run.wait()
                self.assertEqual(window_states(run), [state] * windows)

    def test_a_gpu_that_is_slow_to_come_to_rest_only_delays_the_release(self):
        run = self.service("light", program("static"), "busy_service", 1)
        attach = self.start_attach(run, "1h")
        eventually(lambda: window_states(run) == [RECORDING])
        tell(run, "l")
        attach.send_signal(signal.SIGINT)
        self.assertNotIn("slower", attach.communicate(timeout=30)[1])
        eventually(lambda: window_states(run) == [RELEASED])
        run.wait()

    @doubles_only
    def test_work_from_while_cupti_is_ending_is_left_out_and_spoils_no_graph(self):
        run = self.service("light", env={"DOUBLE_FLUSH_MS": "100"})
        self.assert_records(run)
        eventually(lambda: window_states(run) == [RELEASED])
        run.wait()

    @doubles_only
    def test_a_call_that_is_seen_late_costs_the_window_no_record(self):
        env = {"DOUBLE_LATE_SYNC_MS": "30", "DOUBLE_FLUSH_MS": "50"}
        run = self.service("light", program("static"), "busy_service", 4, env=env)
        for _ in range(3):
            (window,) = report(self.record_window(run)[0])
            self.assertGreater(window.kernels()[SPIN], 0)
            self.assertEqual(window["dropped"], 0)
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

    @gpu_only
    def test_a_launch_costs_what_it_did_before(self):
        def launch_ns():
            os.write(run.child.stdin.fileno(), b"t" * 5)
            return min(int(run.child.stdout.readline()) for _ in range(5))

        # A process that has had no window is timed in turn with it, so that both see the machine
        # alike. Each is stopped meanwhile, and the least of many times is one that nothing delayed.
        attached, untouched = self.service("light"), self.service("light")
        for _ in range(3):
            self.record_window(attached)
        eventually(lambda: window_states(attached) == [RELEASED] * 3)
        times = {attached: [], untouched: []}
        for run, other in [(attached, untouched), (untouched, attached)] * 5:
            other.child.send_signal(signal.SIGSTOP)
            run.child.send_signal(signal.SIGCONT)
            times[run].append(launch_ns())
        self.assertLess(min(times[attached]), 1.05 * min(times[untouched]))

    def test_the_text_gives_the_whole_runs_ledger_too(self):
        text = output_of(*attach_words(self.service("light"), "50ms"))
        self.assertRegex(text, r"\nwhole run +allocations.*\n.*\ndevice +[\d,]+ +(49|50) +50 ")

    def test_an_interrupt_ends_the_window_early_and_still_reports(self):
        run = self.service("light")
        attach = self.start_attach(run, "1h")
        wait_for_launches(run)
        self.assert_refused(run, "is being recorded by another attach")
        attach.send_signal(signal.SIGINT)
        self.assertIn("cudaLaunchKernel", attach.communicate(timeout=30)[0])
        self.assertEqual(attach.returncode, 0)
        eventually(lambda: window_states(run) == [RELEASED])

    def test_the_window_closes_after_a_kill(self):
        for mode in ROUTES:
            run = self.service(mode)
            start = time.monotonic_ns()
            attach = self.start_attach(run, "500ms", "--force")
            eventually(lambda run=run: window_states(run))
            os.killpg(attach.pid, signal.SIGKILL)
            eventually(lambda run=run: window_states(run) == [RELEASED])
            window = window_of(run)
            self.assertEqual(
                (window["mode"], window["state"], window["dropped"]), ("full", "exited", 0)
            )
            self.assertTrue(500 * MS <= window["duration_ns"] < time.monotonic_ns() - start, window)
            self.assertEqual(window["losses"]["launches_without_record"], 0)
            run.wait()

    def test_a_kill_while_the_debugger_is_in_leaves_the_process_running(self):
        run = self.service(None)
        attach = self.start_attach(run, "100ms", "--force")
        while run.status_of("TracerPid") == "0" and attach.poll() is None:
            time.sleep(0.001)
        os.killpg(attach.pid, signal.SIGKILL)
        eventually(lambda: window_states(run) == [RELEASED] and run.status_of("TracerPid") == "0")
        self.assertGreater(int(run.wait().stdout), 0)

    def test_a_process_that_forks_and_exits_inside_a_window(self):
        for mode in ROUTES:
            run = self.service(mode)
            attach = self.start_attach(run, "1h", "--force")
            wait_for_launches(run)
            tell(run, "f")
            self.assertEqual(report(run.folder / "windows")[0]["state"], "running")
            run.wait()
            self.assertIn("has ended", attach.communicate(timeout=30)[1])
            self.assertEqual(self.assert_sound(*window_files(run))["state"], "exited")

    def test_a_process_in_full_gets_its_whole_run(self):
        result = cutrace(*attach_words(self.service("full"), "1h"))
        self.assertIn("in full already", result.stderr)
        self.assertIn("running", result.stdout.splitlines()[0])

    @doubles_only
    def test_a_programs_own_profiler_takes_cupti_from_a_window(self):
        run = self.service(
            "light", program("cupti_client"), "profile_on_request", "subscribe", "linked"
        )
        attach = self.start_attach(run, "1h")
        wait_for_launches(run)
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
            return int(run.status_of("VmSize")) << 10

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
