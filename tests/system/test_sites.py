"""Call sites, and the live allocations that are listed by them."""

import itertools
import os
import shutil
import subprocess
import unittest

from harness import (
    EMULATOR,
    MODES,
    MS,
    ON_GPU,
    OTHER,
    PROGRAMS,
    RUNTIMES,
    TracingTest,
    cutrace,
    gpu_only,
    has_libdw,
    marked_line,
    needs_native,
    program,
    report,
    virtual_time,
)

SOURCE = "tests/programs/sites.cpp"
NO_KEPT_LINES = {"CUTRACE_LINES_TIME": "0"}
needs_libdw = unittest.skipUnless(has_libdw(), "the command was built without libdw")


def rows(process):
    return {row["site"]: row for row in process["allocations"]}


class Sites(TracingTest):
    def copy_and_trace(self, *words, name="sites_shared"):
        binary = self.new_folder() / "app"
        shutil.copy(program(name), binary)
        return binary, self.trace(binary, *words, env=NO_KEPT_LINES)

    def free_finding(self, run, *flags):
        (finding,) = report(run.folder, *flags)[0].planted()
        return finding

    @needs_libdw
    @virtual_time
    def test_allocations_are_listed_by_line_kind_and_age(self):
        expected = {
            "first": ("device", 10, 10, 10),
            "second": ("device", 10, 10, 10),
            "managed": ("managed", 10, 10, 640),
            "inlined": ("device", 10, 10, 20),
            "helper": ("device", 20, 20, 80),
            "alloca": ("device", 10, 10, 80),
            "deep": ("device", 10, 10, 160),
            "thread": ("pinned", 10, 9, 288),
        }
        for runtime, mode in itertools.product(RUNTIMES, MODES):
            with self.subTest(runtime=runtime, mode=mode):
                run = self.scenario(
                    "allocate_from_many_lines", runtime="sites_" + runtime, mode=mode
                )
                found = rows(run.process)
                self.assertEqual(
                    {
                        site: (row["kind"], row["allocations"], row["live"], row["live_bytes"])
                        for site, row in found.items()
                    },
                    {marked_line(SOURCE, mark): row for mark, row in expected.items()},
                )
                for row in found.values():
                    self.assertEqual(row["listed"], row["live"])
                    self.assertLess(row["min_age_ns"], row["median_age_ns"])
                    self.assertLess(row["median_age_ns"], row["max_age_ns"])
                counts = [point["live"] for point in run.process["memory_over_time"]["device"]]
                self.assertEqual((counts, counts[-1]), (sorted(counts), 70))
                if not ON_GPU:  # where one stall can outlast all the rest
                    self.assertLess(counts[0], 70)

    @needs_libdw
    def test_the_list_survives_a_kill(self):
        run = self.scenario("allocate_from_many_lines", "kill", runtime="sites_static", status=-9)
        self.assertEqual(rows(run.process)[marked_line(SOURCE, "helper")]["listed"], 20)
        text = cutrace("report", run.folder, "--table", "allocations").stdout
        self.assertRegex(text, marked_line(SOURCE, "managed") + " +managed +10 +10 +640 B")
        self.assertRegex(text, r"peak live, from +managed +size +device")

    @needs_libdw
    @virtual_time
    def test_a_finding_has_the_lines_of_the_call_and_of_the_launch(self):
        for runtime, mode in itertools.product(RUNTIMES, MODES):
            with self.subTest(runtime=runtime, mode=mode):
                run = self.scenario("slow_free_with_lines", runtime="sites_" + runtime, mode=mode)
                finding = self.free_finding(run)
                line = marked_line(SOURCE, "free")
                self.assertEqual((finding["site"], finding["culprit"]), (line, OTHER))
                self.assertIn("slow_free_with_lines", finding["function"])
                self.assertIn(
                    {"role": "launched", "site": marked_line(SOURCE, "launch")}, finding["related"]
                )
                self.assertIn("main", [frame["function"] for frame in finding["stack"]])
                self.assertEqual(run.process.call("cudaFree")["slowest"][0]["site"], line)
                if not EMULATOR:
                    self.assertIn(f"at {line}", run.stderr)

    @needs_native
    @virtual_time
    def test_a_stripped_or_rebuilt_program_gives_module_and_offset(self):
        binary, run = self.copy_and_trace("slow_free_with_lines")
        offset = f"app+{self.free_finding(run)['stack'][0]['offset']:#x}"
        self.assertIn(f"at {offset}", run.stderr)
        subprocess.run(["strip", binary], check=True)
        self.assertEqual(self.free_finding(run)["site"], offset)
        shutil.copy(program("sites_static"), binary)
        self.assertEqual(self.free_finding(run)["site"], offset)
        binary.unlink()
        os.mkfifo(binary)
        self.assertEqual(self.free_finding(run)["site"], offset)

    @gpu_only
    @needs_libdw
    @virtual_time
    def test_a_static_runtimes_frames_are_skipped_even_with_no_symbols(self):
        binary, run = self.copy_and_trace("slow_free_with_lines", name="sites_static")
        offset = f"app+{self.free_finding(run)['stack'][0]['offset']:#x}"
        self.assertIn(f"at {offset}", run.stderr)
        subprocess.run(["strip", binary], check=True)
        for traced in (run, self.trace(binary, "slow_free_with_lines", mode="light")):
            self.assertEqual(self.free_finding(traced)["site"], offset)

    @needs_native
    @needs_libdw
    @virtual_time
    def test_lines_are_found_in_a_debug_file_or_another_folder(self):
        binary, run = self.copy_and_trace("slow_free_with_lines")
        line = marked_line(SOURCE, "free")
        elsewhere = self.new_folder()
        shutil.copy(binary, elsewhere)
        debug = binary.with_suffix(".debug")
        subprocess.run(["objcopy", "--only-keep-debug", binary, debug], check=True)
        subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug}", binary], check=True)
        self.assertEqual(self.free_finding(run)["site"], line)
        binary.unlink()
        self.assertEqual(self.free_finding(run, "--binaries", elsewhere)["site"], line)
        result = cutrace("report", run.folder, "--binaries", binary)
        self.assertEqual(result.returncode, 2)
        self.assertIn("needs a folder", result.stderr)

    @needs_libdw
    def test_a_library_that_takes_anothers_addresses_gets_its_own_lines(self):
        folder = self.new_folder()
        first, second = (
            shutil.copy(PROGRAMS / f"libsite_plugin{suffix}.so", folder)
            for suffix in ("", "_again")
        )
        run = self.scenario(
            "allocate_from_plugins", first, second, first, runtime="sites_shared", env=NO_KEPT_LINES
        )
        once, again = (marked_line("tests/programs/site_plugin.cpp", m) for m in ("once", "again"))
        self.assertEqual(
            {site: row["live"] for site, row in rows(run.process).items()}, {once: 2, again: 1}
        )
        # They have no build id, so their dates tell that one was replaced.
        shutil.copy(second, first)
        sites = sorted(rows(report(run.folder)[0]))
        self.assertRegex(sites[0], r"^libsite_plugin\.so\+0x")
        self.assertEqual(sites[1:], [again])

    def test_a_fibers_stack_is_left_alone(self):
        process = self.scenario("allocate_on_a_fiber", runtime="sites_static").process
        self.assertEqual(
            [(row["site"], row["live"]) for row in process["allocations"]], [(None, 1)]
        )

    @virtual_time
    def test_the_parts_of_the_time_add_up(self):
        for mode in MODES:
            run = self.scenario("slow_free_with_lines", runtime="sites_static", mode=mode)
            time = run.process["time"]
            parts = ["startup", "waiting", "copying", "allocating", "launching", "other", "tracer"]
            total = sum(call["total_ns"] for call in run.process["calls"])
            self.assertEqual(
                (sum(time[f"{p}_ns"] for p in parts), time["total_ns"]), (total, total)
            )
            self.assert_lasts(time["waiting_ns"], 50 * MS)
            self.assertGreater(time["recording_ns"], 0)
            (startup,) = [found for found in run.process["findings"] if found["is_startup"]]
            self.assertLessEqual(
                startup["time_ns"], run.process["startup_ns"] - run.process["tracer_startup_ns"]
            )
            if mode == "light":
                starting_ns = run.process["tracer_startup_ns"]
                self.assertEqual((time["tracer_ns"], time["gpu_busy_ns"]), (starting_ns, None))
                continue
            self.assertGreaterEqual(time["tracer_ns"], run.process["tracer_startup_ns"])
            self.assert_lasts(time["gpu_busy_ns"], 50 * MS, on_gpu_at_least=49 * MS)
            self.assertEqual(time["gpu_busy_ns"] + time["gpu_idle_ns"], run.process["duration_ns"])
