"""Sharing CUPTI, and doing without it."""

import itertools

from harness import (
    DOUBLES,
    OTHER,
    SPIN,
    TracingTest,
    doubles_only,
    eventually,
    needs_native,
    program,
    report,
)


class Sharing(TracingTest):
    def test_a_programs_own_profiler_gets_all_that_it_would_untraced(self):
        for how in itertools.product(
            ("subscribe", "buffers"), ("linked", "dlsym"), ("later", "first")
        ):
            with self.subTest(how):
                plain, run = (
                    self.trace(program("cupti_client"), "profile", *how, mode=mode)
                    for mode in (None, "full")
                )
                seen, syncs = run.stdout.splitlines()
                self.assertEqual(seen, plain.stdout.splitlines()[0])
                self.assertRegex(seen, r"\b3[02] ")
                self.assert_counts(
                    run.process,
                    cudaLaunchKernel=32,
                    cudaStreamSynchronize=int(syncs),
                    cudaMemset=1,
                    cudaDeviceSynchronize=2,
                )
                self.assertEqual((run.process["mode"], run.process["dropped"]), ("light", 0))
                self.assertEqual(
                    run.process.kernels(), {SPIN: 1, OTHER: 1} if how[2] == "later" else {}
                )
                (warning,) = run.warnings()
                self.assertIn("the program uses CUPTI itself", warning)

    def test_no_call_is_lost_when_the_profiler_starts_under_load(self):
        for _ in range(5):
            run = self.trace(program("cupti_client"), "profile_under_load", "buffers", "linked")
            rounds = int(run.stdout)
            self.assert_counts(
                run.process,
                cudaGraphLaunch=rounds,
                cudaLaunchKernel=14 + rounds,
                cudaStreamSynchronize=rounds,
            )


class FallingBack(TracingTest):
    def assert_light(self, env, cause, fix):
        run = self.scenario("launches", env=env)
        (warning,) = run.warnings()
        self.assertRegex(warning, f"light mode: .*{cause}.*; .*{fix}")
        self.assertEqual(run.process["mode"], "light")
        self.assertIn(run.process["mode_reason"], warning)
        self.assert_counts(run.process, cudaLaunchKernel=8, cudaFree=1)

    def test_cupti_is_missing_or_is_something_else(self):
        self.assert_light(
            {"CUTRACE_CUPTI": "/no/such/libcupti.so"}, "cannot load CUPTI", "set CUTRACE_CUPTI"
        )
        self.assert_light(
            {"CUTRACE_CUPTI": "libm.so.6"}, "has no cuptiGetVersion", "set CUTRACE_CUPTI"
        )

    def test_another_tool_has_asked_to_be_injected(self):
        self.assert_light({"CUDA_INJECTION64_PATH": "libm.so.6"}, "another tool", "run without it")

    @doubles_only
    def test_cupti_is_too_old_too_new_or_refuses(self):
        old_driver = {
            "DOUBLE_DRIVER_VERSION": "12080",
            "CUTRACE_CUPTI": str(DOUBLES / "libcupti.so.13"),
        }
        for env, cause, fix in (
            ({"DOUBLE_CUPTI_VERSION": "14"}, "too old", "libcupti.so.13"),
            ({"DOUBLE_CUPTI_VERSION": "140000"}, "too new for this cutrace", "libcupti.so.13"),
            (old_driver, "too new for the driver", "libcupti.so.12"),
            ({"DOUBLE_CUPTI_REFUSAL": "35"}, "INSUFFICIENT_PRIVILEGES", "run as root"),
            ({"DOUBLE_CUPTI_REFUSAL": "39"}, "another profiler", "run without it"),
        ):
            self.assert_light(env, cause, fix)

    @doubles_only
    def test_a_cuda_12_cupti_is_accepted(self):
        process = self.scenario("launches", env={"DOUBLE_CUPTI_VERSION": "28"}).process
        self.assertEqual((process["mode"], process["cupti_version"]), ("full", 28))

    @needs_native
    def test_light_never_loads_cupti(self):
        for mode in ("light", "full"):
            run = self.start(program("static"), "wait_for_input", mode=mode)
            run.child.stdout.readline()
            with open(f"/proc/{run.child.pid}/maps") as maps:
                self.assertEqual("libcupti" in maps.read(), mode == "full")
            run.wait()


@doubles_only
class Ending(TracingTest):
    """CUPTI's double leaks as the real one does, and aborts if it is ended unsafely."""

    def test_cupti_ends_itself_with_or_without_a_word(self):
        for version, error in (("130001", "OUT_OF_MEMORY"), ("18", "NOT_INITIALIZED")):
            env = {"DOUBLE_FAIL_AT_FLUSH": "2", "DOUBLE_CUPTI_VERSION": version}
            run = self.start_ready(program("static"), "service", env=env)
            eventually(lambda run=run: report(run.folder)[0]["mode"] == "light")
            rounds = int(run.wait().stdout)
            (warning,) = run.warnings()
            self.assertRegex(warning, f"light mode: CUPTI ended itself .*{error}")
            self.assert_counts(run.process, cudaGraphLaunch=rounds, cudaFree=rounds)

    @needs_native
    def test_cupti_that_stops_giving_times_is_ended(self):
        env = {"DOUBLE_SPOIL_EVERY": "1"}
        run = self.start_ready(program("static"), "varied_service", env=env)
        eventually(lambda: report(run.folder)[0]["mode"] == "light", seconds=120)
        (warning,) = run.wait().warnings()
        self.assertIn("stopped giving times", warning)

    def leak(self, **env):
        """Runs 2 million launches beside graphs, slowly enough for the collector."""
        run = self.scenario("launches_beside_graphs", 1000, 2, env={"DOUBLE_BASE_NS": "2000"} | env)
        self.assert_counts(run.process, cudaLaunchKernel=8 + 2 * 999 * 1000, cudaGraphLaunch=2000)
        return run.process, run.warnings()

    @needs_native
    def test_cupti_is_ended_once_it_has_leaked_48_mib(self):
        process, (warning,) = self.leak()
        self.assertRegex(warning, "light mode: CUPTI leaks .* 48 MiB")
        self.assertEqual(process["mode"], "light")

    @needs_native
    def test_it_is_left_alone_where_graphs_are_timed_whole(self):
        process, (warning,) = self.leak(CUTRACE_GRAPHS="whole")
        self.assertIn("cannot be ended, since CUTRACE_GRAPHS is whole", warning)
        self.assertEqual(process["mode"], "full")
