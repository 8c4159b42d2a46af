"""The cutrace command, the settings and the exit summary."""

import json
import os
import re
import shutil
import signal
import struct
import subprocess

from harness import (
    CAPTURES,
    COMMAND,
    DOUBLES,
    LIBRARY,
    PROGRAMS,
    ROOT,
    TracingTest,
    built,
    cutrace,
    eventually,
    has_driver,
    processor_seconds,
    program,
    report,
    virtual_time,
    workload,
)

ON_DOUBLES = {"LD_LIBRARY_PATH": str(DOUBLES)}
SLOW_FREE = CAPTURES / "v1/slow_free.cutrace"


class RunVerb(TracingTest):
    def test_flags_become_settings_and_the_commands_words_are_its_own(self):
        folder = self.new_folder()
        result = cutrace(
            "run",
            "--mode",
            "LIGHT",
            "-o",
            "a b",
            "--max-size=2M",
            "--summary",
            "0",
            "--",
            "sh",
            "-c",
            'cd /; "$0" churn 2 --help -o --',
            program("static"),
            cwd=folder,
            env=ON_DOUBLES,
        )
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        (process,) = report(folder / "a b")
        self.assertEqual(process["mode"], "light")
        self.assertTrue(process["command"].endswith("churn 2 --help -o --"))

    def test_it_returns_the_commands_status(self):
        self.assertEqual(cutrace("run", "sh", "-c", "exit 42").returncode, 42)
        self.assertEqual(
            cutrace("run", "--", "sh", "-c", "kill -TERM $$").returncode, -signal.SIGTERM
        )
        missing = cutrace("run", "--", "no-such-program")
        self.assertEqual(missing.returncode, 127)
        self.assertIn("cannot run no-such-program", missing.stderr)

    def test_an_earlier_preload_is_kept(self):
        result = cutrace(
            "run", "--", "sh", "-c", "echo $LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"}
        )
        self.assertEqual(result.stdout, f"{LIBRARY}:libm.so.6\n")

    def test_from_a_folder_whose_name_has_a_space(self):
        folder = self.new_folder() / "my tools"
        folder.mkdir()
        for file in (COMMAND, LIBRARY):
            shutil.copy(file, folder)
        run = self.trace(folder / "cutrace", "run", program("static"), "churn", 1, mode=None)
        self.assertEqual(run.process["mode"], "full")

    def test_wrong_usage_exits_2_and_names_the_cause(self):
        for words, cause in (
            (["run"], "needs a command"),
            (["run", "--mode", "fast", "--", "true"], "'fast' is not full"),
            (["run", "--max-size", "5", "true"], "from 1M to 64G"),
            (["run", "--fast", "true"], "--fast"),
            (["report", "--format", "xml"], "xml"),
            (["report", "--table", "x"], "live-count"),
            (["report", "--format", "json", "--call", "x"], "text report"),
            (["report", "--format", "csv"], "one --table of: cuda_api_sum"),
            (["report", "--table", "nvtx_sum"], "needs --format csv"),
            (["report", "--from", "2s", "--to", "1s"], "later than"),
            (["export", "x"], "--format is required"),
            (["export", "--format", "perfetto", "--from", "2s", "--to", "1s"], "later than"),
            (["export", "--format", "prometheus", "--to", "1s"], "only totals"),
            (["diff", "a"], "after is required"),
            (["diff", "a", "b", "--noise", "nan"], "from 0 to 1000"),
            (["check"], "--limit is required"),
            (["top", "0"], "not a process id"),
            (["top", "--interval", "1ms"], "from 100ms"),
            (["attach", "1", "--for", "0"], "from 10ms"),
            (["dance"], "dance"),
            ([], "doctor"),
        ):
            result = cutrace(*words)
            self.assertEqual((result.returncode, result.stdout), (2, ""), words)
            self.assertIn(cause, result.stderr)


class Settings(TracingTest):
    def test_each_bad_value_gets_one_line_and_the_default(self):
        env = {
            "CUTRACE_MAX_SIZE": "12 parsecs",
            "CUTRACE_SUMMARY": "maybe",
            "CUTRACE_LOG": "\x1b[31m",
        }
        run = self.scenario("churn", 1, mode="fast", env=env)
        self.assertEqual([warning.split()[2] for warning in run.warnings()], ["CUTRACE_MODE", *env])
        self.assertNotIn("\x1b", run.stderr)
        self.assertEqual(run.process["mode"], "full")
        self.assertIn("managed allocations", run.stderr)

    def test_the_log_level(self):
        quiet = {"CUTRACE_SUMMARY": " Off"}
        self.assertRegex(
            self.scenario("churn", 1, env=quiet | {"CUTRACE_LOG": "INFO"}).stderr,
            "^cutrace: info: using .*libcupti",
        )
        self.assertEqual(
            self.scenario("churn", 1, mode="fast", env=quiet | {"CUTRACE_LOG": "off"}).stderr, ""
        )


class Summary(TracingTest):
    @virtual_time
    def test_it_fits_one_screen_with_a_histogram_and_the_live_count(self):
        for words in (["errors"], ["free_behind_graph"], ["sweep", "managed", 50], ["launches"]):
            run = self.scenario(*words, env={"DOUBLE_LAUNCH_NS_PER_MANAGED": "100"})
            lines = run.stderr.splitlines()
            self.assertLessEqual(len(lines), 24)
            self.assertLessEqual(max(map(len, lines[:-1])), 80)
            self.assertTrue(run.stderr.isascii())
            self.assertRegex(run.stderr, r"\d \|#+\n")
            self.assertRegex(lines[-2], r"^managed allocations: \d+ live.*, peak \d")
            self.assertEqual(lines[-1], f"more: cutrace report {run.captures()[0].name}")

    @virtual_time
    def test_a_long_run_ends_within_half_a_second(self):
        before = processor_seconds()
        run = self.scenario("busy_threads", 1, 20_000, "clock", env={"DOUBLE_BASE_NS": "3000"})
        self.assertLess(processor_seconds() - before - int(run.stdout) / 1e9, 0.5)
        self.assertRegex(run.stderr, "cudaLaunchKernel +1,980,005")

    def test_with_no_driver_the_real_runtimes_errors_are_recorded(self):
        if has_driver():
            self.skipTest("this machine has a driver")
        for run in self.assert_unchanged(
            built(PROGRAMS / "gpu_shared"), "no_driver", doubles=False
        ):
            self.assertEqual(
                {call["name"]: call["errors_by_name"] for call in run.process["calls"]},
                {
                    name: {"cudaErrorInsufficientDriver": count}
                    for name, count in (
                        ("cudaMallocManaged", 2),
                        ("cudaStreamSynchronize", 1),
                        ("cudaFree", 1),
                    )
                },
            )
            self.assertEqual(run.process.memory("managed", "allocations"), (0,))


class ReportVerb(TracingTest):
    def test_a_histogram_for_any_call_by_either_name(self):
        run = self.scenario("transfers", mode="light")
        for name in ("cudaMemset", "cuMemsetD8"):
            self.assertRegex(
                cutrace("report", run.folder, "--call", name).stdout, r"cuMemsetD8 .* 1 \|#"
            )
        unknown = cutrace("report", run.folder, "--call", "cudaDance")
        self.assertEqual(unknown.returncode, 1)
        self.assertIn("no call named cudaDance", unknown.stderr)

    def test_the_newest_capture_is_the_default(self):
        folder = self.new_folder()
        self.assertIn("no captures here", cutrace("report", cwd=folder).stderr)
        shutil.copy(SLOW_FREE, folder / "a.cutrace")
        os.utime(shutil.copy(CAPTURES / "v1/idle_managed.cutrace", folder / "b.cutrace"), (0, 0))
        self.assertTrue(cutrace("report", cwd=folder).stdout.startswith("cutrace: slow_free"))

    def test_bad_files_are_named_and_the_rest_reported(self):
        folder = self.new_folder()
        good = SLOW_FREE.read_bytes()
        bad = {
            "empty": (b"", "is empty"),
            "foreign": (b"hello, world" * 99, "not a cutrace capture"),
            "stub": (good[:100], "truncated inside its header"),
            "newer": (good[:8] + struct.pack("<I", 99) + good[12:], "version 99 is newer"),
            "features": (good[:16] + struct.pack("<Q", 1) + good[24:], "needs features"),
            "corrupt": (good[:12] + struct.pack("<I", 3) + good[16:], "header is corrupt"),
        }
        for name, (content, _) in bad.items():
            (folder / f"{name}.cutrace").write_bytes(content)
        os.mkfifo(folder / "pipe.cutrace")
        (folder / "good.cutrace").write_bytes(good)
        result = cutrace(
            "report", folder, folder / "good.cutrace", folder / "absent", "--format", "json"
        )
        self.assertEqual((result.returncode, len(json.loads(result.stdout)["processes"])), (1, 1))
        for name, (_, cause) in bad.items():
            self.assertRegex(result.stderr, f"{name}.cutrace: .*{cause}")
        self.assertRegex(
            result.stderr, "(?s)pipe.cutrace: not a regular file.*absent: No such file"
        )

    def test_a_truncated_capture_gives_what_it_holds(self):
        cut = self.new_folder() / "cut.cutrace"
        cut.write_bytes(SLOW_FREE.read_bytes()[:150_000])
        (process,) = report(cut)
        self.assertIn("truncated", process["problems"][0])
        self.assert_counts(process, cudaMallocManaged=4)

    def test_threads_that_overlap_take_no_more_memory_to_report(self):
        # With no budget, whose replay takes the same 30 MB for a capture of any size.
        env = {"CUTRACE_MAX_SIZE": "128M", "CUTRACE_PROBE": "0"}
        run = self.scenario("busy_threads", 8, 4000, mode="light", env=env)
        (capture,) = run.folder.glob("*.cutrace")
        words = [COMMAND, "report", capture, "-o", self.new_folder() / "report.txt"]
        _, status, usage = os.wait4(os.posix_spawn(COMMAND, words, os.environ), 0)
        self.assertEqual(status, 0)
        self.assertLess(1024 * usage.ru_maxrss, 1.6 * capture.stat().st_size)

    def test_vast_corrupt_captures_are_read_quickly_in_little_memory(self):
        def block(kind, size, layout, *fields, fill=b"\0"):
            return struct.pack(f"<II{layout}", kind, size, *fields).ljust(size, fill)

        def seconds_to_report(format_name):
            words = [COMMAND, "report", vast, "--format", format_name]
            before = processor_seconds()
            result = subprocess.run(
                ["prlimit", f"--as={512 << 20}", *words],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                check=False,
            )
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertIn("limit", result.stderr)
            return processor_seconds() - before

        name, kernel = 64, 64 + 257  # the references of the first two blocks
        start = block(1, 257 * 64, "Q", 16384, fill=b"\x01") + block(
            6, 64, "IIIIQ", 0, name, name, 0, 1
        )
        calls = b"".join(block(2, 64, "IIH", 0, 0, call) for call in range(1, 2048))
        cases = {
            "threads": block(3, 64, "II", 1, 1) * 1_500_000,
            "devices": block(11, 64, "") * 500_000,
            "kernels": block(6, 64, "IIIIQ", 0, 0, 0, 0, 1) * 500_000,
            "long names": block(6, 64, "IIIIQ", 0, name, name, 0, 1) * 500_000,
            "graphs": block(6, 1 << 20, "IIIIQ", 1, 0, 0, 131_000, 1) * 60,
            "histograms": calls
            + b"".join(block(4, 11456, "Q", call, fill=b"\x01") for call in range(1, 2048)),
            "culprits": calls
            + b"".join(block(8, 64, "IIQ", call, kernel, 9) for call in range(1, 2048)) * 90,
        }
        vast = self.new_folder() / "vast.cutrace"
        header = SLOW_FREE.read_bytes()[:4096]
        for case, blocks in cases.items():
            with vast.open("wb") as file:
                file.write(header[:40] + struct.pack("<Q", 1 << 62) + header[48:] + start + blocks)
                file.truncate(1 << 36)
            for format_name in ("text", "json", "html"):
                with self.subTest(case=case, format=format_name):
                    # Each takes under 2 s, but a busy neighbour stretches even processor time.
                    self.assertLess(seconds_to_report(format_name), 6)

    def test_names_stay_text(self):
        odd = self.new_folder() / "odd.cutrace"
        odd.write_bytes(SLOW_FREE.read_bytes().replace(b"fill(int", b'\x1b[2J\xff"\n\x9b'))
        self.assertIn(r'\x1b[2J\xff"\x0a\x9b', cutrace("report", odd).stdout)
        self.assertTrue(report(odd)[0]["kernels"][0]["name"].startswith('\x1b[2J\ufffd"\n'))

    def test_output_to_a_file_and_failure_to_write(self):
        file = self.new_folder() / "report.txt"
        file.write_text("old")
        self.assertEqual(cutrace("report", "absent", "-o", file).returncode, 1)
        self.assertEqual(file.read_text(), "old")
        self.assertEqual(cutrace("report", SLOW_FREE, "-o", file).stdout, "")
        self.assertEqual(file.read_text(), cutrace("report", SLOW_FREE).stdout)
        full = cutrace("report", SLOW_FREE, "-o", "/dev/full")
        self.assertEqual(full.returncode, 1)
        self.assertIn("No space left", full.stderr)


class Doctor(TracingTest):
    def doctor(self, **env):
        result = cutrace("doctor", env=ON_DOUBLES | env, cwd=self.new_folder())
        return result.returncode, " ".join(result.stdout.split())

    def test_all_is_well(self):
        self.assertEqual(self.doctor(CUTRACE_KERNEL_LINES="1", CUTRACE_COUNTERS="1")[0], 0)
        status, text = self.doctor()
        self.assertEqual(status, 0)
        self.assertRegex(
            text,
            "driver for CUDA 13.0 GPU 0 Test double.* CUPTI .*doubles/libcupti.so.13 mode full and",
        )

    def test_each_problem_comes_with_its_fix(self):
        for env, expected in (
            ({"DOUBLE_NO_DEVICE": "1"}, "CUDA_ERROR_NO_DEVICE fix check nvidia-smi"),
            ({"DOUBLE_CUPTI_REFUSAL": "35"}, "light only: .*PRIVILEGES.* fix run as root"),
            ({"DOUBLE_DRIVER_VERSION": "11040"}, "fix upgrade the driver"),
            ({"CUTRACE_CUPTI": "/no/such"}, "light only: cannot load .* fix set CUTRACE_CUPTI"),
            ({"CUTRACE_MODE": "fast"}, "CUTRACE_MODE is 'fast'.* fix "),
            (
                {"CUTRACE_OUTPUT": "/dev/null/x"},
                "cannot write in /dev/null.* fix set CUTRACE_OUTPUT",
            ),
        ):
            status, text = self.doctor(**env)
            self.assertEqual(status, 1)
            self.assertRegex(text, expected)

    def test_no_driver(self):
        if has_driver():
            self.skipTest("this machine has a driver")
        status, text = self.doctor(LD_LIBRARY_PATH="")
        self.assertEqual(status, 1)
        self.assertRegex(text, "driver none.* fix install NVIDIA's driver")


class WorkloadOptions(TracingTest):
    def test_help_and_refusals_need_no_gpu(self):
        for name, too_much in (
            ("slow_free", "--sizes=1,257"),
            ("idle_managed", "--bytes=300000"),
            ("unified_add", "--elements=40000000"),
        ):
            for path in (workload(name), workload(f"{name}_shared")):
                self.assertIn(
                    "--allow-large", self.trace(path, "--help", mode=None, doubles=False).stdout
                )
                for word, cause in (
                    (too_much, "more than 256 MiB"),
                    ("--variant=x", "must be one of"),
                    (too_much + "x", "whole numbers"),
                    ("--dance", "unexpected"),
                ):
                    self.assertIn(
                        cause, self.trace(path, word, mode=None, doubles=False, status=2).stderr
                    )


class Docs(TracingTest):
    def test_the_docs_list_the_trivial_getters(self):
        listed = set(re.findall(r'"(cu\w+)"', (ROOT / "cupti/trivial_getters.hpp").read_text()))
        section = (
            (ROOT / "docs/reference/recording.md")
            .read_text()
            .split("## Calls that are not recorded")[1]
            .split("\n## ")[0]
        )
        self.assertEqual(set(re.findall(r"`(cu\w+)`", section.split("- Runtime:")[1])), listed)

    def test_the_docs_name_every_json_key(self):
        def keys(value):
            if isinstance(value, list):
                return set().union(*map(keys, value))
            if not isinstance(value, dict):
                return set()
            return set(value).union(
                *(
                    keys(v)
                    for k, v in value.items()
                    if k not in ("seen_as", "errors_by_name", "idle_by_cause", "evidence")
                )
            )

        documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/json.md").read_text()))
        folder = self.new_folder()
        for name in ("ping_pong.full", "leak.full", "pytorch"):
            self.recorded(name, folder)
        whole = json.loads(cutrace("report", "--format", "json", CAPTURES / "v1", folder).stdout)
        live = self.start_ready(program("static"), "stuck_in_free", "stop", virtual=True)
        eventually(lambda: live.status_of("State") == "T")
        counted = self.scenario("steps", 1, 1, env={"CUTRACE_COUNTERS": "1"})
        whole["more"] = report(live.folder, counted.folder, self.scenario("launches").folder)
        self.assertEqual(keys(whole) - {"more", "schema"} - documented, set())
