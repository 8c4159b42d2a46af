"""The sampler, on the real clock. Each test waits for what it expects, so no stall can fail it."""

import itertools
import os
import platform
import signal
import subprocess
import time
from pathlib import Path

from attaching import ROUTES, AttachingTest
from harness import (
    LIBRARY,
    MS,
    ON_GPU,
    PROGRAMS,
    ROOT,
    built,
    doubles_only,
    eventually,
    installed_tool,
    marked_line,
    missing,
    needs_native,
    program,
)
from sampler_case import (
    NATIVE,
    NOBODY,
    PYTHON,
    PYTHONS,
    SamplerTest,
    Watched,
    has_main_thread,
    line,
    perf_rings,
    python_line,
    refusing,
    thread_count,
)
from samples import (
    FINALIZING,
    IN_PYTHON,
    IS_MAIN,
    LISTENS,
    PARKED,
    SAMPLER_BLOCK,
    SampledCapture,
)


class NativeThreads(SamplerTest):
    def test_a_blocked_thread_has_its_line_and_only_a_lock_parks_it(self):
        watched = self.watch("states")
        sleeps = watched.sees("sleeps", "host-blocked", line("sleeps"), line("calls nap"))
        parks = watched.sees("parks", "host-blocked", line("parks"))
        reads = watched.sees(
            "main", "host-blocked", marked_line("tests/programs/crew.hpp", "reads")
        )
        self.assertEqual((sleeps.flags, parks.flags, reads.flags), (0, PARKED, IS_MAIN | LISTENS))
        watched.end()
        capture = watched.capture()
        self.assertEqual(capture.samples(watched.threads["bystander"]), [])
        for thread in watched.threads.values():
            for before, after in itertools.pairwise(capture.samples(thread)):
                self.assertLessEqual(before.end, after.start)

    def test_a_running_thread_has_its_line_and_its_range(self):
        watched = self.watch("states").needs_perf()
        self.assert_sees_states(watched)
        sample = watched.sees("computes", "host-work", line("computes"))
        self.assertEqual(watched.capture().text(sample.range), "meshing")
        self.assertEqual(watched.sees("fills", "host-work", line("fills")).range, 0)

    def test_an_ordinary_user_gets_the_same_lines(self):
        folder, env = self.folder_for_nobody(program("sampled"))
        env |= {"LD_PRELOAD": str(folder / LIBRARY.name), "CUTRACE_OUTPUT": str(folder)}
        run = self.start(folder / program("sampled").name, "states", mode=None, env=env, **NOBODY)
        run.folder = folder
        self.assert_sees_states(Watched(run).needs_perf())

    def test_a_thread_that_only_launches_gets_no_perf_events(self):
        for scenario in ("launches", "launches_on_one_core"):
            watched = self.watch(scenario)
            watched.after_looks(100)
            eventually(lambda run=watched.run: perf_rings(run) == 0)
            watched.end()

    def test_xlas_ranges_mark_a_thread_as_compiling(self):
        watched = self.watch("xla_pool")
        watched.sees("emits", "compiling")
        watched.end()

    def test_threads_that_share_a_core_are_starved(self):
        watched = self.watch("crowded_core")
        for role in watched.threads:
            watched.sees(role, "cpu-starved")
            watched.sees(role, "host-work")

    def test_a_stopped_process_is_not_said_to_work(self):
        watched = self.watch("states")
        watched.sees("computes", "host-work")
        watched.run.child.send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        stopped_ns = time.monotonic_ns() - watched.capture().origin - 150 * MS
        watched.run.child.send_signal(signal.SIGCONT)
        watched.after_looks(watched.capture().sampler()[0] + 5)
        watched.end()
        samples = watched.capture().samples(watched.threads["computes"])
        states = [sample.state for sample in samples if sample.start < stopped_ns < sample.end]
        self.assertNotIn("host-work", states)
        self.assertEqual(len(states), 1)

    def test_no_sample_lies_inside_a_call(self):
        watched = self.watch("long_calls")
        thread = watched.threads["waits"]
        eventually(lambda: len(watched.capture().calls("cudaStreamSynchronize")) > 2)
        watched.sees("waits", "host-blocked", line("sleeps"))
        watched.end()
        capture = watched.capture()
        for call, sample in itertools.product(capture.calls(), capture.samples(thread)):
            if call.thread == thread:
                self.assertFalse(call.start + MS < sample.end < call.end - MS, (call, sample))

    def test_a_library_that_takes_anothers_addresses_keeps_its_own_lines(self):
        plugins = [built(PROGRAMS / f"lib{name}.so") for name in ("busy_plugin", "nvrtc_double")]
        watched = self.watch("plugins", *plugins).needs_perf()
        watched.sees("loads", "host-work", marked_line("tests/programs/busy_plugin.cpp", "once"))
        watched.sees("loads", "compiling")
        watched.after_looks(100)
        watched.end()

    def test_the_dynamic_linkers_lock_is_not_needed(self):
        watched = self.watch("linker_locked")
        watched.sees("works", "host-blocked", line("sleeps"))
        watched.end()

    def test_only_a_run_with_a_budget_is_sampled_and_the_setting_turns_it_off(self):
        for options in (
            {"mode": "light", "env": {"CUTRACE_PROBE": "0"}},
            {"env": {"CUTRACE_SAMPLE": "0"}},
        ):
            watched = self.watch("solver", **options)
            watched.end()
            self.assertEqual((watched.capture().sampler(), watched.capture().samples()), (None, []))


class Budget(SamplerTest):
    def test_host_work_between_launches_is_put_down_to_its_line(self):
        watched = self.watch("solver").needs_perf()
        watched.sees("solves", "host-work", line("computes"))
        without_perf = len(watched.capture().calls("cudaLaunchKernel"))
        eventually(
            lambda: len(watched.capture().calls("cudaLaunchKernel")) > 200 + 3 * without_perf
        )
        watched.end()
        (device,) = watched.run.process["budget"]["devices"]
        row = next(row for row in device["idle"] if row["cause"] == "host-work")
        self.assert_site(row["site"], NATIVE, "computes")


class Stress(SamplerTest):
    def test_200_threads_are_all_seen_at_a_bounded_cost(self):
        watched = self.watch("many_threads")
        watched.sees("computes", "host-work")
        threads = set(watched.threads.values())
        eventually(lambda: threads <= {sample.thread for sample in watched.capture().samples()})
        watched.after_looks(100)
        watched.end()
        capture = watched.capture()
        self.assertLess(capture.sampler()[1], 0.2 * (capture["end_ns"] - capture["start_ns"]))

    @doubles_only
    def test_the_cost_is_bounded_with_1500_threads_too(self):
        watched = self.watch("many_threads", "1500")
        looks, cost_ns, _ = watched.after_looks(watched.capture().sampler()[0] + 20).sampler()
        began_ns = time.monotonic_ns()
        cost_ns = watched.after_looks(looks + 20).sampler()[1] - cost_ns
        self.assertLess(cost_ns, 0.15 * (time.monotonic_ns() - began_ns))
        watched.end()

    @doubles_only  # the driver's own threads keep a process alive
    def test_the_process_ends_with_the_programs_last_thread(self):
        for sample in "01":
            run = self.trace(
                program("sampled"), "main_leaves_first", env={"CUTRACE_SAMPLE": sample}
            )
            self.assertEqual(run.stdout, "worker\nhandler\n")
            self.assertNotEqual(SampledCapture(*run.captures())["end_ns"], 0)

    def test_threads_that_have_ended_leave_nothing_behind(self):
        watched = self.watch("passing_threads")
        tasks = Path(f"/proc/{watched.run.child.pid}/task")

        def of_ended_threads():
            files = [os.path.realpath(file) for file in tasks.glob("*/fd/*")]
            return [file for file in files if "/task/" in file and not Path(file).exists()]

        eventually(lambda: perf_rings(watched.run) == 0)
        eventually(lambda: all("/fd/" in file for file in of_ended_threads()))
        watched.end()

    @doubles_only
    def test_a_forked_child_has_nothing_of_the_samplers(self):
        watched = self.watch("forks")
        watched.sees("computes", "host-work")
        watched.after_looks(100)
        watched.end()

    def test_the_program_may_leave_at_any_time(self):
        for how in ("exit", "_exit") * 3:
            self.trace(program("sampled"), "leaves", how, status=3)

    def test_the_program_finds_no_signal_and_no_descriptor(self):
        for under in ((), refusing("close_range"), refusing("close_range,unshare")):
            watched = self.watch("watchful", under=under)
            watched.sees("watches", "host-work")
            watched.after_looks(100)
            watched.end()

    def test_sanitizers_find_no_fault(self):
        env = {"ASAN_OPTIONS": "protect_shadow_gap=0:detect_leaks=0"}  # as in test_harmless
        for name in ("address", "thread"):
            words = ["setarch", platform.machine(), "-R", program(name), "watchful"]
            watched = Watched(self.start(*words, env=env))
            watched.sees("watches", "host-blocked")
            watched.after_looks(100)
            watched.end()
            self.assertNotIn("Sanitizer", watched.run.stderr)


@needs_native
class Attach(AttachingTest):
    def test_a_run_in_light_is_sampled_during_an_attach_and_after_it(self):
        watched = Watched(self.start(program("sampled"), "solver", mode="light"))
        self.record_window(watched.run, until=has_main_thread)
        until_then = len(watched.capture().samples())
        eventually(lambda: len(watched.capture().samples()) > until_then + 10)
        watched.end()
        (device,) = watched.run.process["budget"]["devices"]
        self.assertLess(device["idle_by_cause"]["unexplained"], device["idle_ns"] / 10)

    def test_each_attach_is_sampled_and_its_sampler_then_goes(self):
        for mode in ROUTES:
            if mode is None:
                installed_tool("gdb", "cuda-gdb")
            env = {"CUTRACE_PROBE": "0"}  # so that the run has no sampler of its own
            run = Watched(self.start(program("sampled"), "solver", mode=mode, env=env)).run
            threads = thread_count(run)
            for _ in range(3):
                path, *_ = self.record_window(run, until=has_main_thread)
                self.assertEqual(len(list(SampledCapture(path).blocks(SAMPLER_BLOCK))), 1)
                eventually(lambda run=run: perf_rings(run) == 0)
            if not ON_GPU:
                eventually(lambda run=run, threads=threads: thread_count(run) == threads)
            run.wait()


class PythonThreads(SamplerTest):
    def each_python(self, *words, needs=None):
        pythons = [
            python
            for python in PYTHONS
            if not needs
            or subprocess.run([python, "-c", f"import {needs}"], capture_output=True).returncode
            == 0
        ]
        for python in pythons or missing(needs):
            watched = Watched(self.start(python, ROOT / PYTHON, *words))
            yield watched
            watched.end()

    def test_each_state_has_its_line(self):
        for watched in self.each_python("states"):
            computes = watched.sees("computes", "host-work", python_line("computes"))
            sleeps = watched.sees("sleeps", "host-blocked", python_line("sleeps"))
            parks = watched.sees("parks", "host-blocked", python_line("parks"))
            reads = watched.sees("main", "host-blocked", python_line("reads"))
            self.assertEqual(
                [sample.flags for sample in (computes, sleeps, parks, reads)],
                [IN_PYTHON, IN_PYTHON, IN_PYTHON | PARKED, IN_PYTHON | IS_MAIN | LISTENS],
            )
            waits = watched.sees("wants_lock", "gil-wait", python_line("computes"))
            self.assertIn(waits.holder, (0, watched.threads["computes"]))  # 0 before 3.11

    def test_a_collection_is_seen(self):
        for watched in self.each_python("collects"):
            watched.sees("collects", "python-gc", python_line("collects"))

    def test_a_native_compiler_is_seen_under_python(self):
        for watched in self.each_python("compiles", built(PROGRAMS / "libnvrtc_double.so")):
            watched.needs_perf().sees("compiles", "compiling", python_line("compiles"))

    def test_the_shutdown_is_marked_once_while_daemon_threads_run(self):
        for python in PYTHONS:
            watched = Watched(self.start(python, ROOT / PYTHON, "daemons"))
            seen = watched.sees("computes", "host-work", python_line("computes"))
            watched.end()
            (mark,) = [one for one in watched.capture().samples() if one.flags & FINALIZING]
            self.assertGreater(mark.start, seen.end)

    def test_greenlets_come_and_go(self):
        for watched in self.each_python("greenlets", needs="greenlet"):
            watched.sees("switches", "host-work", python_line("in a greenlet"))
            watched.after_looks(100)

    def test_subinterpreters_come_and_go(self):
        for watched in self.each_python("subinterpreters", needs="_testcapi"):
            watched.sees("computes", "host-work", python_line("computes"))
            watched.sees("enters", "host-work")
            watched.after_looks(100)
