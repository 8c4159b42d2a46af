"""Whatever happens to a live capture, the program goes on, and all that can be kept is."""

import os
import random
import signal
import subprocess
import sys
import time

from harness import (
    MODES,
    ON_GPU,
    OTHER,
    TracingTest,
    doubles_only,
    needs_native,
    output_of,
    program,
    virtual_time,
)

EMPTIED = "was emptied or overwritten"


@needs_native
class Signals(TracingTest):
    def assert_one_warning(self, runs, cause=EMPTIED):
        for run in runs:
            (line,) = run.stderr.splitlines()
            self.assertRegex(line, f"^cutrace: warning: .*{cause}")

    def test_the_programs_own_handling_is_as_it_would_be(self):
        for how, status, recoveries in (
            ("none", -signal.SIGBUS, 0),
            ("ignore", -signal.SIGBUS, 0),
            ("signal", 0, 2),
            ("sigaction", 0, 2),
            ("once", -signal.SIGBUS, 1),
        ):
            for when in ("before", "after"):
                with self.subTest(how=how, when=when):
                    runs = self.assert_unchanged(program("static"), "own_bus_errors", how, when)
                    self.assert_one_warning(runs)
                    self.assertEqual(
                        (runs[0].status, runs[0].stdout.count("recovered")), (status, recoveries)
                    )

    def test_a_signal_that_is_sent_still_kills(self):
        self.scenario("sent_bus_error", status=-signal.SIGBUS)

    def test_a_thread_that_blocks_every_signal(self):
        for when in ("before", "after"):
            runs = self.assert_unchanged(program("static"), "blocked_signals", when)
            self.assert_one_warning(runs)
            self.assertEqual((runs[0].status, runs[0].stdout), (0, "blocked 1\npending 1\n"))

    def test_pythons_fault_handler(self):
        script = """if True:
            import ctypes, faulthandler, glob, mmap, os
            cuda = ctypes.CDLL("libcuda.so.1")
            cuda.cuInit(0)
            faulthandler.enable()
            os.truncate(glob.glob("*.cutrace")[0], 0)
            cuda.cuInit(0)
            print("went on", flush=True)
            own = os.memfd_create("own")
            os.truncate(own, 4096)
            page = mmap.mmap(own, 4096)
            os.truncate(own, 0)
            page[0] = 1
        """
        run = self.trace(sys.executable, "-c", script, mode="light", status=-signal.SIGBUS)
        self.assertEqual((run.stdout, len(run.warnings())), ("went on\n", 1))
        self.assertRegex(run.stderr, r"(?s)Fatal Python error: Bus error.*line 13")


@needs_native
class Ruin(TracingTest):
    def ruin(self, mode, harm):
        run = self.start_ready(program("static"), "varied_service", mode=mode)
        (capture,) = run.captures()
        time.sleep(0.15)
        harm(capture)
        time.sleep(0.25)
        self.assertEqual(run.wait().stdout, "done\n")
        return run

    def test_another_file_is_copied_over_it_while_threads_record(self):
        def copy_over(capture):
            capture.write_bytes(random.Random(1).randbytes(4 << 20))

        for mode in MODES:
            (warning,) = self.ruin(mode, copy_over).stderr.splitlines()
            self.assertIn(EMPTIED, warning)

    def test_a_file_that_replaces_it_between_calls_is_left_as_it_is(self):
        for mode in MODES:
            run = self.start_ready(program("static"), "wait_for_input", mode=mode)
            (capture,) = run.captures()
            content = b"someone else's " * 100_000
            time.sleep(0.03)
            capture.write_bytes(content)
            time.sleep(0.03)  # in which the sampler looks several times
            self.assertIn(EMPTIED, run.wait().stderr)
            self.assertTrue(capture.read_bytes() == content, mode)

    def test_its_end_is_cut_off(self):
        for mode in MODES:
            run = self.ruin(mode, lambda capture: os.truncate(capture, 4096))
            self.assertEqual(len(run.warnings()), 1)

    def test_nothing_that_is_read_back_from_it_is_trusted(self):
        """The header stays, so the tracer goes on using what has been ruined."""
        for seed, mode in enumerate(MODES * 3):
            noise = random.Random(seed)

            def scribble(capture, noise=noise, small=seed >= 4):
                with capture.open("r+b", buffering=0) as file:
                    for _ in range(30):
                        size = capture.stat().st_size - 4096
                        words = noise.randbytes(size)
                        os.pwrite(
                            file.fileno(),
                            bytes(b & 7 for b in words[:65536]) * (size >> 16) if small else words,
                            4096,
                        )
                        time.sleep(0.005)

            self.ruin(mode, scribble)

    def test_a_disk_that_refuses_a_page_costs_the_summary_nothing(self):
        for mode in MODES:
            run = self.scenario("refused_page", mode=mode)
            (warning,) = run.warnings()
            self.assertIn("the disk takes no more", warning)
            self.assertRegex(run.stderr, r"LaunchKernel +101,000")
            self.assert_counts(run.process, cudaLaunchKernel=1000)
            self.assertIn("some figures are missing", run.process["problems"][0])

    @doubles_only
    def test_a_real_disk_that_has_no_room_for_a_page(self):
        disk = self.new_folder()
        mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "none", disk]
        if subprocess.run(mount, capture_output=True, check=False).returncode != 0:
            self.skipTest("cannot mount a file system")
        self.addCleanup(subprocess.run, ["umount", "-l", disk], check=True)
        env = {"CUTRACE_OUTPUT": str(disk)}
        run = self.start_ready(program("static"), "wait_for_input", mode="light", env=env)
        (capture,) = disk.iterdir()
        # As on a copy-on-write disk, the pages that it has reserved are gone when it writes them.
        subprocess.run(["fallocate", "-p", "-o", "4096", "-l", "1m", capture], check=True)
        with self.assertRaises(OSError):
            (disk / "filler").write_bytes(bytes(8 << 20))
        self.assertEqual(len(run.wait().warnings()), 1)


@needs_native
class Growth(TracingTest):
    def test_a_capture_that_is_moved_or_has_no_descriptor_stays_whole(self):
        # The real driver itself fails while it can have no descriptor.
        for how in ("move",) if ON_GPU else ("move", "starve", "both"):
            for mode in MODES:
                with self.subTest(how=how, mode=mode):
                    run = self.scenario("hinder_growth", how, mode=mode)
                    self.assertEqual((run.warnings(), run.process["problems"]), ([], []))
                    self.assert_counts(run.process, cudaLaunchKernel=200_000)
                    self.assertEqual(run.process["event_share"], 1)
                    self.assertIn(f"cutrace report {run.captures()[0].name}", run.stderr)


@doubles_only
@virtual_time
class FullTables(TracingTest):
    def test_they_cost_names_and_never_a_wait(self):
        for count, length, cap in ((40_000, 200, "256M"), (60_000, 1, "256M"), (9000, 50, "1M")):
            for mode in MODES:
                with self.subTest(count=count, cap=cap, mode=mode):
                    env = {"CUTRACE_MAX_SIZE": cap}
                    run = self.scenario("many_kernels", count, length, mode=mode, env=env)
                    process = run.process
                    waits = [f for f in process.findings() if f["id"] == "hidden-wait"]
                    self.assertEqual([wait["call"][-4:] for wait in waits], ["Free"])
                    self.assertIn(waits[0]["culprit"], (OTHER, "(others, past the size limit)"))
                    self.assertGreater(process["losses"]["table_entries"], 0)
                    self.assertIn("hidden-wait", run.stderr)


@doubles_only
@needs_native
class OutputFolder(TracingTest):
    def folders(self, output, script, **env):
        env["CUTRACE_OUTPUT"] = output
        run = self.trace("sh", "-c", script, program("static"), mode="light", env=env)
        found = sorted(str(p.parent.relative_to(run.folder)) for p in run.folder.rglob("*.cutrace"))
        return found, run.warnings()

    def test_a_relative_one_holds_the_captures_of_children_that_start_elsewhere(self):
        script = 'mkdir away; "$0" churn 1; cd away; "$0" churn 1'
        self.assertEqual(self.folders("traces", script), (["traces"] * 2, []))
        self.assertEqual(self.folders(".", script), (["."] * 2, []))

    def test_each_process_expands_its_own_variables(self):
        script = 'mkdir away; cd away; N=1 "$0" churn 1; N="2 b" "$0" churn 1'
        self.assertEqual(
            self.folders("%q{JOB}/rank%q{N}", script, JOB="7"), (["7/rank1", "7/rank2 b"], [])
        )

    def test_a_variable_can_hold_the_root(self):
        script = 'export ROOT=$PWD/scratch; cd /; "$0" churn 1'
        self.assertEqual(self.folders("%q{ROOT}/t", script), (["scratch/t"], []))

    def test_a_variable_that_is_not_set_is_named_and_nothing_is_lost(self):
        found, (warning,) = self.folders("t/%q{NOPE}", '"$0" churn 1')
        self.assertEqual(found, ["t/NOPE"])
        self.assertIn("the variable NOPE, which is not set", warning)

    def test_other_percent_signs_are_text(self):
        self.assertEqual(self.folders("50%/%q{a", '"$0" churn 1'), (["50%/%q{a"], []))

    def test_the_command_finds_what_the_library_wrote(self):
        env = {"CUTRACE_OUTPUT": "t/%q{N}/x", "N": "4"}
        folder = self.scenario("churn", 2, env=env).folder
        for known in (env, {"CUTRACE_OUTPUT": env["CUTRACE_OUTPUT"]}):
            self.assertIn("cudaFree", output_of("report", env=known, cwd=folder))
