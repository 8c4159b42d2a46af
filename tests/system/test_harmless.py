"""A traced program behaves as it does untraced."""

import os
import platform
import shutil
import subprocess
import sys
import time

from harness import (
    BACKEND,
    LIBRARY,
    MODES,
    ON_GPU,
    PROGRAMS,
    RUNTIMES,
    SPIN,
    TracingTest,
    built,
    clean_environment,
    doubles_only,
    needs_native,
    program,
)


class SameBehaviour(TracingTest):
    def test_results_errno_and_last_error(self):
        for runtime in RUNTIMES:
            for run in self.assert_unchanged(program(runtime), "errors"):
                self.assertIn("double free: 1, errno 33, last error 1", run.stdout)

    def test_exit_status(self):
        for run in self.assert_unchanged(program("static"), "no such scenario"):
            self.assertEqual(run.status, 64)

    def test_only_nvtxs_and_nccls_variables_are_added_to_the_environment(self):
        def names(mode):
            lines = self.scenario("print_environment", mode=mode).stdout.splitlines()
            return {line.split("=")[0] for line in lines} - {"LD_PRELOAD", "CUTRACE_MODE"}

        for mode in MODES:
            self.assertEqual(
                names(mode), names(None) | {"NVTX_INJECTION64_PATH", "NCCL_PROFILER_PLUGIN"}
            )

    @needs_native
    def test_programs_built_with_sanitizers(self):
        # CUDA needs the address range that AddressSanitizer would reserve. Older sanitizers do not
        # start with a newer kernel's address randomisation.
        env = {"ASAN_OPTIONS": "protect_shadow_gap=0:detect_leaks=0"}
        rounds = 300 if ON_GPU else 30  # enough for CUPTI's own thread to hand over full buffers
        for sanitizer in ("address", "thread"):
            words = [
                "setarch",
                platform.machine(),
                "-R",
                program(sanitizer),
                "busy_threads",
                2,
                rounds,
            ]
            with self.subTest(sanitizer):
                if self.trace(*words, mode=None, env=env, status=None).status != 0:
                    self.skipTest(f"the {sanitizer} sanitizer fails here even untraced")
                for run in self.assert_unchanged(*words, env=env):
                    self.assertNotIn("Sanitizer", run.stderr)
                    self.assert_counts(run.process, cudaGraphLaunch=2 * rounds)

    def test_a_closed_pipe_for_stderr_raises_no_sigpipe(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.assertEqual(self.scenario("first_call", stderr=writer).process["state"], "exited")

    def test_calls_from_a_static_object(self):
        for runtime in RUNTIMES:
            for run in self.assert_unchanged(
                program(runtime), "nothing", env={"SCENARIO_USES_GLOBAL": "1"}
            ):
                self.assertIn("free in a static destructor", run.stdout)
                self.assert_counts(run.process, cudaMallocManaged=1)

    def test_calls_from_a_librarys_constructor_and_destructor(self):
        # Loaded after the tracer, so it starts before it and ends after it.
        env = {"LD_PRELOAD": str(built(PROGRAMS / f"lib{BACKEND}_plugin.so"))}
        for run, mode in zip(
            self.assert_unchanged(program("shared"), "churn", 2, env=env), MODES, strict=True
        ):
            self.assertEqual(run.process["mode"], mode)
            self.assert_counts(
                run.process, cudaMallocManaged=1, cudaFree=3, cudaStreamSynchronize=1
            )
            self.assertIn("cudaStreamSynchronize", run.stderr)

    @doubles_only
    def test_a_constructor_calls_cuda_while_another_thread_starts_it(self):
        words = [PROGRAMS / "loader", "start_beside_constructor", PROGRAMS / "libdouble_plugin.so"]
        for run in self.assert_unchanged(*words):
            self.assert_counts(run.process, cudaMallocManaged=1, cudaFree=1)

    def test_calls_from_exiting_threads(self):
        for run in self.assert_unchanged(program("shared"), "exiting_threads"):
            self.assert_counts(run.process, cudaMallocManaged=6, cudaFree=7)

    def test_a_call_from_a_host_function(self):
        for run in self.assert_unchanged(program("shared"), "host_function"):
            self.assert_counts(run.process, cudaLaunchHostFunc=1, cudaFree=1)

    def test_a_stream_capture_stays_valid(self):
        full, _ = self.assert_unchanged(program("static"), "slow_capture")
        self.assertEqual(full.process["graphs"][0]["kernels"], [{"name": SPIN, "nodes": 2}])
        self.assertEqual(full.process["dropped"], 0)

    @doubles_only  # closing the real driver's descriptors breaks CUDA itself
    def test_descriptors_that_are_now_the_programs_are_left_alone(self):
        for mode in MODES:
            run = self.scenario("take_descriptors", "data", mode=mode)
            self.assertEqual((run.folder / "data").read_bytes(), b"")
            self.assert_counts(run.process, cudaFree=20_001)
            self.assertEqual(run.process["problems"], [])


class SameFunctions(TracingTest):
    def test_a_runtime_loaded_with_rtld_local(self):
        plugin = built(PROGRAMS / f"lib{BACKEND}_plugin.so")
        for run in self.assert_unchanged(PROGRAMS / "loader", "plugins", "local", plugin):
            self.assert_counts(run.process, cudaMallocManaged=2, cudaFree=2)

    @doubles_only
    def test_two_runtime_majors(self):
        plugins = [PROGRAMS / "libdouble_plugin.so", PROGRAMS / "libdouble_plugin_12.so"]
        for scope in ("local", "global"):
            for run in self.assert_unchanged(PROGRAMS / "loader", "plugins", scope, *plugins):
                self.assertIn("served 4\nserved 6\n", run.stdout)
                self.assert_counts(run.process, cudaFree=5)

    def test_another_preload_that_uses_rtld_next(self):
        shim = PROGRAMS / "libshim.so"
        for order in (f"{LIBRARY}:{shim}", f"{shim}:{LIBRARY}"):
            run = self.scenario("churn", 3, runtime="shared", mode=None, env={"LD_PRELOAD": order})
            self.assertEqual(run.stdout, "the shim saw 3 frees\n")
            self.assert_counts(run.process, cudaFree=3)

    def test_a_replaced_operator_new_is_never_the_tracers(self):
        for run in self.assert_unchanged(program("managed_new"), "replaced_new"):
            self.assertEqual(run.stdout, "5\n")
            self.assert_counts(run.process, cudaMallocManaged=5)

    def test_a_probe_for_cuda_finds_none(self):
        for run in self.assert_unchanged(PROGRAMS / "loader", "probe"):
            self.assertEqual(run.stdout.count("cuInit: missing, error"), 4)
            self.assertEqual(run.stdout.count("puts: found, no error"), 4)
            self.assertEqual((run.captures(), run.stderr), ([], ""))


@doubles_only
@needs_native
class WithoutCuda(TracingTest):
    def test_no_file_thread_or_output(self):
        threads = "import os; print(len(os.listdir('/proc/self/task')))"
        for words in (
            ["bash", "-c", "ls /proc/$$/task | wc -l"],
            ["make", "--version"],
            ["git", "--version"],
            [sys.executable, "-c", threads],
            ["c++", "-xc++", "-fsyntax-only", "/dev/null"],
        ):
            if shutil.which(words[0]) is None:
                continue
            for run in self.assert_unchanged(*words, env={"CUTRACE_MAX_SIZE": "bad"}):
                self.assertEqual((run.status, list(run.folder.iterdir()), run.stderr), (0, [], ""))

    def test_start_up_takes_under_a_millisecond_more(self):
        true = shutil.which("true")
        times = {"": [], str(LIBRARY): []}
        for _ in range(200):
            for preload, taken in times.items():
                env = clean_environment() | {"LD_PRELOAD": preload}
                start = time.perf_counter()
                subprocess.run([true], env=env, check=True)
                taken.append(time.perf_counter() - start)
        plain, traced = map(min, times.values())  # a stall can only add
        self.assertLess(traced - plain, 0.001)
