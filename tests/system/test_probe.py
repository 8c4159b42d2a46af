"""The budget and the findings in `light`, and that the stream probe behind them does no harm."""

import signal

from harness import (
    MS,
    ON_GPU,
    PROGRAMS,
    TracingTest,
    cutrace,
    doubles_only,
    has_libdw,
    marked_line,
    missing,
    needs_native,
    output_of,
    program,
    virtual_time,
)
from test_budget import assert_adds_up, line


def busy_share(process):
    (device,) = process["budget"]["devices"]
    return device["busy_ns"] / (device["busy_ns"] + device["idle_ns"])


class ProbeTest(TracingTest):
    def run_in(self, mode, *words, **options):
        return self.trace(program("sites_static"), *words, mode=mode, **options)

    def light(self, *words, **options):
        return self.run_in("light", *words, **options)


@virtual_time
class Estimates(ProbeTest):
    def assert_like_full(self, *words):
        full, light = (self.run_in(mode, *words).process for mode in ("full", "light"))
        assert_adds_up(self, light["budget"])
        self.assertAlmostEqual(busy_share(light), busy_share(full), delta=0.1 if ON_GPU else 0.03)
        return light

    def test_the_busy_share_is_found_with_no_sync_to_show_it(self):
        for kernel_us, pause_us, steps in (
            (3, 20, 20_000),
            (60, 150, 4000),
            (200, 400, 2000),
            (1000, 4000, 200),
            (3600, 4000, 200),
        ):
            with self.subTest(kernel_us=kernel_us):
                light = self.assert_like_full("never_waits", kernel_us, pause_us, steps)
                # One for each 16 ms of work, and some more while the kernel is new.
                self.assertLess(light["budget"]["timed"], 50 + kernel_us * steps / 16_000)

    def test_a_gpu_that_falls_ever_further_behind_is_busy(self):
        self.assertGreater(busy_share(self.assert_like_full("never_waits", 3000, 2000, 300)), 0.95)

    def test_steps_and_lines_are_those_of_full(self):
        if not has_libdw():
            missing("libdw")
        light = self.assert_like_full("steady_steps", 40)
        self.assertEqual((light["steps"]["count"], light["steps"]["slowest"][0]["index"]), (40, 17))
        (device,) = light["budget"]["devices"]
        rows = {row["site"]: row["time_ns"] / MS for row in device["busy"]}
        self.assertEqual(rows.keys(), {line("three"), line("one")})
        self.assertAlmostEqual(rows[line("three")], 120, delta=12 if ON_GPU else 2)
        self.assertAlmostEqual(rows[line("one")], 40, delta=4 if ON_GPU else 1)

    def test_kernels_in_a_deep_queue_have_their_own_times(self):
        for words, delta in (((), 0.02), (("dependent",), 0.08)):
            with self.subTest(words=words):
                kernels = self.light("deep_queue", *words).process["budget"]["devices"][0]["busy"]
                times = sorted(row["time_ns"] for row in kernels)
                self.assertAlmostEqual(times[-1] / sum(times), 0.75, delta=delta)

    def test_it_is_all_marked_likely(self):
        run = self.light("steady_steps", 40)
        (device,) = run.process["budget"]["devices"]
        marked = [device, *device["busy"], *device["idle"]]
        self.assertEqual({one["confidence"] for one in marked}, {"likely"})
        self.assertRegex(run.stderr, r"The GPU is likely\s+[\d.]+% idle")
        self.assertEqual((run.process["kernels"], run.process["time"]["gpu_busy_ns"]), ([], None))

    def test_a_graph_has_the_line_of_its_launch(self):
        light = self.assert_like_full("graph_of_three_lines")
        self.assertEqual(light["steps"]["count"], 20)

    @doubles_only
    def test_each_gpu_has_its_own(self):
        light = self.light("uneven_gpus", env={"DOUBLE_DEVICES": "2"}).process
        busy = [device["busy_ns"] for device in light["budget"]["devices"]]
        self.assertAlmostEqual(busy[0] / busy[1], 4, delta=0.3)

    def test_a_part_of_the_run_has_its_own(self):
        run = self.light("never_waits", 1000, 4000, 400)
        text = output_of("report", "--from", "900ms", "--to", "1300ms", *run.captures())
        self.assertRegex(text, r"The GPU is likely\s+7[3-6]\.\d% idle")

    def test_blocking_launches_are_their_own_clock(self):
        light = self.light("never_waits", 1000, 4000, 100, env={"CUDA_LAUNCH_BLOCKING": "1"})
        self.assertAlmostEqual(busy_share(light.process), 0.25, delta=0.05)

    def test_a_killed_run_has_its_budget(self):
        process = self.light("steady_steps", 40, "die", status=-signal.SIGKILL).process
        self.assertIn(process["steps"]["count"], (39, 40))


@needs_native
class Findings(ProbeTest):
    """These need the sampler, and so the real clock. They run for long, to outweigh a stall."""

    def test_a_pause_is_blamed_on_its_line(self):
        if not has_libdw():
            missing("libdw")
        run = self.light("never_waits", 1000, 8000, 600)
        first = run.process["findings"][0]
        self.assertEqual((first["id"], first["confidence"]), ("host-blocked", "likely"))
        self.assertEqual(first["site"], marked_line("tests/programs/probed.cpp", "pause"))
        self.assertAlmostEqual(first["gain_ns"] / MS / 6, 700, delta=175)
        self.assertIn("host-blocked (likely)", run.stderr)

    def test_the_same_pause_behind_a_busy_gpu_is_no_finding(self):
        self.assertEqual(self.light("never_waits", 9000, 8000, 600).process.finding_ids(), [])

    def test_time_after_a_kernel_that_was_never_timed_is_unexplained(self):
        run = self.light("lone_kernel")
        (device,) = run.process["budget"]["devices"]
        self.assertGreater(device["idle_by_cause"]["unexplained"], 390 * MS)
        self.assertEqual(run.process.planted(), [])
        self.assertIn("light did not time some kernels", run.stderr)


class WithoutIt(ProbeTest):
    def test_it_can_be_turned_off(self):
        run = self.light("steady_steps", 8, env={"CUTRACE_PROBE": "0"})
        self.assertIsNone(run.process["budget"])

    @doubles_only
    def test_another_tool_rules_it_out(self):
        run = self.light("steady_steps", 8, env={"CUDA_INJECTION64_PATH": "libother.so"})
        self.assertIsNone(run.process["budget"])
        self.assertIn("no budget, because another tool", output_of("report", *run.captures()))

    @doubles_only
    def test_an_error_of_the_drivers_ends_the_budget_and_nothing_else(self):
        run = self.light("steady_steps", 40, env={"DOUBLE_NO_EVENTS": "1"})
        self.assert_counts(run.process, cudaDeviceSynchronize=41)
        text = " ".join(output_of("report", *run.captures()).split())
        self.assertIn("the budget ends early, because CUDA gave CUDA_ERROR_OUT_OF_MEMORY", text)
        checked = cutrace("check", *run.captures(), "--limit", "findings.all<9")
        self.assertEqual(checked.returncode, 1)
        self.assertIn("budget ends early", " ".join((checked.stdout + checked.stderr).split()))

    @doubles_only  # the driver's own threads keep a process alive
    def test_the_process_then_still_ends_with_its_last_thread(self):
        env = {"DOUBLE_NO_EVENTS": "1"}
        run = self.trace(program("sampled"), "main_leaves_first", mode="light", env=env)
        self.assertEqual(run.stdout, "worker\nhandler\n")
        self.assertIn("budget ends early", " ".join(output_of("report", run.folder).split()))


class Unseen(ProbeTest):
    def assert_unseen(self, *words, least_timed=1, env=None):
        """With each runtime, it prints and ends as it does untraced, and its work was timed."""
        for runtime in ("sites_static", "sites_shared"):
            plain = self.trace(program(runtime), *words, mode=None, env=env)
            run = self.trace(program(runtime), *words, mode="light", env=env)
            self.assertEqual(run.stdout, plain.stdout)
            self.assertEqual(run.process.counts().get("cudaEventRecord", 0), 0)
            self.assertGreaterEqual(run.process["budget"]["timed"], least_timed)
        return run.process

    def test_captures_hold_in_every_mode(self):
        for mode in range(3):
            with self.subTest(mode=mode):
                self.assert_unseen("captures_beside_launches", mode, least_timed=20)

    def test_streams_and_contexts_end_with_timed_work_in_them(self):
        self.assert_unseen("streams_and_contexts_end")

    def test_errors_after_a_fault_are_the_same(self):
        self.assert_unseen("fails_behind_timed_work", least_timed=0)

    def test_fork_and_exit_come_in_the_middle_of_timing(self):
        # NVIDIA's runtime can crash a thread that launches while it is torn down, traced or not.
        until = ["parks"] if ON_GPU else []
        for _ in range(3):
            self.assert_unseen("forks_and_exits_while_timed", *until, least_timed=5)

    def test_a_thread_may_call_the_driver_all_through_the_exit(self):
        for _ in range(3):
            run = self.trace(PROGRAMS / "driver_program", "exits_while_timed", mode="light")
            self.assertGreaterEqual(run.process["budget"]["timed"], 5)

    def test_a_profiler_in_the_program_ends_the_budget(self):
        plain, run = (
            self.trace(program("cupti_client"), "profile", "buffers", "linked", "later", mode=mode)
            for mode in (None, "light")
        )
        self.assertEqual(run.stdout.splitlines()[0], plain.stdout.splitlines()[0])
        text = " ".join(output_of("report", *run.captures()).split())
        self.assertIn("the budget ends early, because the program uses CUPTI itself", text)

    def test_a_context_may_end_by_a_call_that_does_not_name_it(self):
        for call in ("cuCtxDetach", "cuGreenCtxDestroy")[: 2 if ON_GPU else 1]:
            run = self.trace(PROGRAMS / "driver_program", "contexts_end_by", call, mode="light")
            self.assertEqual(run.stdout, "every context ended\n")
            self.assertEqual(run.process.counts()[call], 3)
            self.assertGreaterEqual(run.process["budget"]["timed"], 3)

    @virtual_time
    def test_no_stream_is_held_up_behind_a_timed_kernel(self):
        for queues in ("8", "1"):
            env = {"DOUBLE_QUEUES": queues, "CUDA_DEVICE_MAX_CONNECTIONS": queues}
            for follower in ("nothing", "copy", "dependent", "kernel"):
                with self.subTest(queues=queues, follower=follower):
                    words = ("many_streams_beside_a_long_kernel", follower)
                    plain, run = (self.run_in(mode, *words, env=env) for mode in (None, "light"))
                    self.assertEqual(run.stdout, plain.stdout)
                    # The program's own kernel shows that a hold-up would be seen.
                    self.assertEqual(int(plain.stdout) < 40, follower == "kernel")
                    self.assertGreater(run.process["budget"]["timed"], 3)
