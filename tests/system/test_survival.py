"""The trace survives however the process ends, forks or runs out of room."""

import os
import resource
import signal
import stat
import sys

from harness import (
    MODES,
    MS,
    ON_GPU,
    OTHER,
    PROGRAMS,
    SPIN,
    TracingTest,
    cutrace,
    doubles_only,
    needs_native,
    program,
    report,
    virtual_time,
)

WORKERS = """
import ctypes, multiprocessing, sys

def work(times):
    cuda = ctypes.CDLL("libcuda.so.1")
    context, address = ctypes.c_void_p(), ctypes.c_uint64()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    for _ in range(times):
        assert cuda.cuMemAlloc_v2(ctypes.byref(address), 1024) == cuda.cuMemFree_v2(address) == 0

if __name__ == "__main__":
    start = multiprocessing.get_context(sys.argv[1])
    workers = [start.Process(target=work, args=(times,)) for times in (1, 2, 3)]
    for worker in workers: worker.start()
    for worker in workers: worker.join()
    sys.exit(any(worker.exitcode for worker in workers))
"""


def frees(run):
    return sorted(process.counts().get("cudaFree", 0) for process in report(run.folder))


class Endings(TracingTest):
    @virtual_time
    def test_a_sudden_end_loses_no_finished_call(self):
        endings = {
            "kill": -signal.SIGKILL,
            "_exit": 7,
            "abort": -signal.SIGABRT,
            "segfault": -signal.SIGSEGV,
            "interrupt": -signal.SIGINT,
        }

        def default_interrupt():
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        for how, status in endings.items():
            for mode in MODES:
                with self.subTest(how=how, mode=mode):
                    run = self.scenario(
                        "die", how, mode=mode, status=status, preexec_fn=default_interrupt
                    )
                    process = run.process
                    self.assertEqual(
                        (run.stdout, process["state"]), ("about to end\n", "cut-short")
                    )
                    self.assert_counts(
                        process, cudaMallocManaged=2, cudaLaunchKernel=11, cudaDeviceSynchronize=1
                    )
                    self.assertEqual(process.memory("managed", "live", "live_bytes"), (2, 3000))
                    self.assertRegex(
                        str([call["name"] for call in process["open_calls"]]),
                        r"^\['cu(da)?StreamSynchronize'\]$",
                    )
                    self.assertRegex(
                        cutrace("report", run.folder).stdout, r"(?s)cut-short.*was still in cu"
                    )
                    if mode == "full":
                        self.assertEqual(
                            (process.kernels(), process["losses"]["launches_without_record"]),
                            ({SPIN: 10}, 1),
                        )

    @virtual_time
    def test_a_device_assert(self):
        for run in self.assert_unchanged(program("static"), "die", "assert"):
            self.assertEqual((run.status, run.stdout.splitlines()[-1]), (9, "sync: 710"))
            self.assertEqual(run.process.call("cudaDeviceSynchronize")["errors"], 1)
            self.assertEqual(run.process.memory("managed", "live"), (2,))
            self.assertEqual(
                run.process.kernels().get(SPIN, 0), 10 if run.process["mode"] == "full" else 0
            )

    @virtual_time
    def test_a_thread_that_is_stuck_in_a_free_does_not_hold_up_the_exit(self):
        def exit_time(mode):
            # The real CUPTI's flush waits for that free.
            run = self.scenario("exit_during_free", mode=mode, env={"DOUBLE_FLUSH_MS": "1500"})
            self.assertEqual("managed allocations" in run.stderr, mode is not None)
            before, after = map(int, run.stdout.split())
            return after - before

        # On a GPU it is the least of several, since a stall can only add.
        traced_ns = min(exit_time("full") for _ in range(3 if ON_GPU else 1))
        self.assertLess(traced_ns - exit_time(None), 500 * MS)

    @doubles_only
    @virtual_time
    def test_a_slow_machine_loses_no_record_at_exit(self):
        run = self.scenario("busy_threads", 1, 2, env={"DOUBLE_FLUSH_MS": "400"})
        self.assert_busy_threads(run.process, 1, 2)

    @doubles_only
    @virtual_time
    def test_a_thread_that_is_paused_inside_a_launch_loses_no_record(self):
        process = self.scenario("free_after_sync", env={"DOUBLE_LATE_RECORD_MS": "250"}).process
        self.assertEqual((process.kernels(), process["dropped"]), ({SPIN: 2, OTHER: 1}, 0))

    def test_a_running_process_can_be_read(self):
        run = self.start(program("static"), "wait_for_input")
        self.assertEqual(run.child.stdout.readline(), "ready\n")
        (process,) = report(run.folder)
        self.assertEqual((process["state"], process.memory("managed", "live")), ("running", (1,)))
        refused = cutrace("report", run.folder, "-o", run.captures()[0])
        self.assertEqual(refused.returncode, 1)
        self.assertIn("will not be overwritten", refused.stderr)
        self.assertEqual(run.wait().process["state"], "exited")


class Children(TracingTest):
    def test_a_child_forked_before_cuda_has_its_own_capture(self):
        run = self.scenario("fork_first")
        self.assertEqual(frees(run), [3, 5])
        self.assertEqual({process["mode"] for process in report(run.folder)}, {"full"})

    def test_forking_while_another_thread_launches(self):
        for run in self.assert_unchanged(program("shared"), "fork_while_busy"):
            child, parent = sorted(report(run.folder), key=lambda process: len(process["calls"]))
            self.assert_counts(
                parent, cudaLaunchKernel=2002, cudaStreamSynchronize=2000, cudaMallocManaged=0
            )
            self.assertEqual((child.counts(), child["mode"]), ({"cudaMallocManaged": 1}, "light"))
            self.assertEqual(run.stderr.count("managed allocations:"), 2)

    @needs_native
    def test_vfork_posix_spawn_and_exec(self):
        for how in ("vfork", "posix_spawn", "exec"):
            run = self.scenario("start_another", how, program("static"))
            self.assertEqual(frees(run), [3, 5])
        first, second = (path.name for path in reversed(run.captures()))
        self.assertEqual(second, first.replace(".cutrace", ".1.cutrace"))

    @needs_native
    def test_python_multiprocessing(self):
        script = self.new_folder() / "workers.py"
        script.write_text(WORKERS)
        for method in ("fork", "spawn", "forkserver"):
            self.assertEqual(frees(self.trace(sys.executable, script, method)), [1, 2, 3])


class Limits(TracingTest):
    def test_ten_thousand_threads_take_little_space(self):
        run = self.scenario("many_threads", 10_000, 4)
        self.assert_counts(run.process, cudaLaunchKernel=10_000, cudaStreamSynchronize=10_000)
        self.assertLess(run.captures()[0].stat().st_size, 3 << 20)

    def test_more_threads_than_the_cap_has_room_for_are_all_counted(self):
        run = self.scenario("many_threads", 200, 200, mode="light", env={"CUTRACE_MAX_SIZE": "1M"})
        self.assert_counts(run.process, cudaLaunchKernel=200, cudaStreamSynchronize=200)
        self.assertGreater(run.process["losses"]["events_unwritten"], 0)

    @needs_native
    def test_totals_stay_exact_when_the_ring_wraps(self):
        env = {"CUTRACE_MAX_SIZE": " 1mib ", "DOUBLE_BASE_NS": "3000"}
        run = self.scenario("busy_threads", 2, 500, env=env)
        self.assertLessEqual(run.captures()[0].stat().st_size, 1 << 20)
        self.assert_busy_threads(run.process, 2, 500)
        self.assertGreater(run.process["losses"]["events_overwritten"], 0)

    @doubles_only
    def test_dropped_and_spoilt_records_are_counted(self):
        for variable, loss in (
            ("DOUBLE_DROP_EVERY", "gpu_dropped"),
            ("DOUBLE_SPOIL_EVERY", "gpu_invalid"),
        ):
            process = self.scenario(
                "launches", env={variable: "5", "CUTRACE_GRAPHS": "whole"}
            ).process
            self.assertEqual(
                (
                    process["losses"][loss],
                    process["losses"]["launches_without_record"],
                    process["dropped"],
                ),
                (4, 4, 4),
            )


@doubles_only
class Storage(TracingTest):
    def assert_runs_on(self, run, cause):
        (warning,) = run.warnings()
        self.assertIn(cause, warning)
        self.assertRegex(run.stderr, r"cudaFree +20,000")

    def test_a_disk_that_fills(self):
        env = {"LD_PRELOAD": str(PROGRAMS / "libshim.so"), "SHIM_DISK_BYTES": "500000"}
        run = self.scenario("churn", 20_000, env=env)
        self.assert_runs_on(run, "No space left on device")
        self.assert_counts(run.process, cudaFree=20_000)
        self.assertIn("could not grow", run.process["problems"][0])

    def test_no_file_can_be_made(self):
        shim = {"LD_PRELOAD": str(PROGRAMS / "libshim.so")}
        for env, cause in (
            (shim | {"SHIM_DISK_BYTES": "0"}, "No space left on device"),
            (shim | {"SHIM_NO_SHARED_MAPS": "1"}, "No such device"),
            ({"CUTRACE_OUTPUT": "/dev/null/traces"}, "Not a directory"),
            ({"CUTRACE_OUTPUT": "/proc"}, "cannot create /proc/"),
        ):
            run = self.scenario("churn", 20_000, env=env)
            self.assert_runs_on(run, cause)
            self.assertEqual(run.captures(), [])
            self.assertNotIn("cutrace report", run.stderr)

    def test_a_limit_on_file_size_raises_no_signal(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

        self.assert_runs_on(self.scenario("churn", 20_000, preexec_fn=limit), "File too large")

    def test_a_capture_that_is_deleted_or_replaced(self):
        for replaced in (False, True):
            run = self.start(program("static"), "wait_for_input")
            run.child.stdout.readline()
            (capture,) = run.captures()
            capture.unlink()
            if replaced:
                capture.write_text("someone else's")
            self.assert_runs_on(run.wait(), capture.name)
            self.assertEqual(
                [path.read_text() for path in run.captures()], ["someone else's"] * replaced
            )

    def test_a_capture_is_private_and_holds_no_environment(self):
        run = self.scenario(
            "churn", 1, env={"CUTRACE_OUTPUT": "new/folder", "A_SECRET": "swordfish"}, umask=0
        )
        (capture,) = (run.folder / "new/folder").iterdir()
        self.assertRegex(capture.name, rf"^double_static\.[\w.-]+\.{run.child.pid}\.cutrace$")
        self.assertEqual(stat.S_IMODE(capture.stat().st_mode), 0o600)
        self.assertNotIn(b"swordfish", capture.read_bytes())

    def test_no_link_is_followed_and_no_file_overwritten(self):
        def plant():
            stem = f"double_static.{os.uname().nodename}.{os.getpid()}"
            os.symlink("target", f"{stem}.cutrace")
            with open(f"{stem}.1.cutrace", "w") as older:
                older.write("older")

        run = self.scenario("churn", 1, preexec_fn=plant)
        self.assertFalse((run.folder / "target").exists())
        older, new, _ = run.captures()
        self.assertEqual(older.read_text(), "older")
        self.assert_counts(report(new)[0], cudaFree=1)
