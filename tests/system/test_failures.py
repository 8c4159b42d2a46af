"""Leaked handles, running out of memory and the GPU's faults, in C++."""

import subprocess

from harness import (
    MODES,
    OTHER,
    PROGRAMS,
    RUNTIMES,
    TracingTest,
    built,
    cutrace,
    doubles_only,
    gpu_only,
    installed_tool,
    output_of,
    program,
    virtual_time,
)

SOURCE = "tests/programs/failures.cpp"
STRAY = "stray(unsigned long)"
GIB = 1 << 30


def found(process, finding_id):
    return [finding for finding in process["findings"] if finding["id"] == finding_id]


class FailureTest(TracingTest):
    def runs(self, *words, runtime="static", **options):
        return [
            self.trace(program(f"sites_{runtime}"), *words, mode=mode, **options) for mode in MODES
        ]

    def leading(self, run, finding_id):
        """It comes first in the JSON, the exit summary and the report."""
        finding = run.process["findings"][0]
        self.assertEqual((finding["id"], finding["is_failure"]), (finding_id, True))
        for text in (run.stderr[run.stderr.index("cutrace: ") :], output_of("report", run.folder)):
            self.assertTrue(text.split("\n\n")[1].startswith(finding_id), text)
        return finding


@virtual_time
class Handles(FailureTest):
    def test_kept_handles_are_a_leak_at_their_line(self):
        for kind, count in (("streams", 300), ("events", 12_000), ("graphs", 300)):
            for run in self.runs("makes_handles", kind, count):
                (leak,) = found(run.process, "leak")
                self.assertEqual((leak["culprit"], leak["evidence"]["live"]), (kind, count))
                self.assert_site(leak["site"], SOURCE, kind)

    def test_destroyed_ones_and_a_few_are_none(self):
        for words in (
            ("streams", 300, "destroys"),
            ("graphs", 300, "destroys"),
            ("events", 12_000, "destroys"),
            ("events", 500),
        ):
            for run in self.runs("makes_handles", *words):
                self.assertEqual(found(run.process, "leak"), [])

    def test_modules_too(self):
        loads = built(PROGRAMS / "driver_program"), "loads_modules"
        for mode in MODES:
            # The first load compiles the code, which takes about as long as all the others.
            env = {"DOUBLE_FIRST_LOAD_NS": "200000000", "CUDA_CACHE_PATH": str(self.new_folder())}
            kept, unloaded = (
                self.trace(*loads, *words, mode=mode, env=env) for words in ((), ("unloads",))
            )
            (leak,) = found(kept.process, "leak")
            self.assertEqual((leak["culprit"], leak["evidence"]["live"]), ("modules", 200))
            self.assertEqual(found(unloaded.process, "leak"), [])


@virtual_time
class OutOfMemory(FailureTest):
    def test_an_absurd_request_is_too_large(self):
        for run in (
            run for runtime in RUNTIMES for run in self.runs("absurd_request", runtime=runtime)
        ):
            finding = self.leading(run, "out-of-memory")
            self.assertEqual(finding["culprit"], "too-large")
            self.assertEqual(finding["call"], run.process.call("cudaMalloc")["name"])
            self.assertEqual(finding["evidence"]["wanted_bytes"], 4096 * GIB)
            self.assert_site(finding["site"], SOURCE, "absurd")
            (holder,) = run.process["holders"]
            self.assertEqual((holder["count"], holder["bytes"]), (1, 64 << 20))
            self.assert_site(holder["site"], SOURCE, "weights")

    def test_a_program_that_goes_on_gets_no_finding(self):
        for run in self.runs("asks_for_less") + self.runs("does_without"):
            self.assertEqual(found(run.process, "out-of-memory"), [])
            self.assertIn(
                "the program went on", output_of("report", run.folder, "--table", "holders")
            )

    @doubles_only
    def test_a_leak_is_named_though_all_is_freed_in_the_end(self):
        for run in self.runs("leaks_until_full"):
            self.assertEqual(self.leading(run, "out-of-memory")["culprit"], "leak")
            (holder,) = run.process["holders"]
            self.assertEqual((holder["bytes"], holder["grows"]), (79 * GIB, True))
            self.assertAlmostEqual(holder["bytes_a_step"], GIB, delta=GIB // 20)
            self.assert_site(holder["site"], SOURCE, "fills")

    @doubles_only
    def test_loading_too_much_is_no_leak(self):
        for run in self.runs("loads_until_full"):
            self.assertEqual(self.leading(run, "out-of-memory")["culprit"], "too-large")

    @doubles_only
    def test_a_neighbour_is_likely(self):
        for run in self.runs("loads_until_full", env={"DOUBLE_ELSEWHERE_BYTES": str(70 * GIB)}):
            finding = self.leading(run, "out-of-memory")
            self.assertEqual((finding["culprit"], finding["confidence"]), ("neighbour", "likely"))
            self.assertEqual(finding["evidence"]["elsewhere_bytes"], 70 * GIB)

    def test_check_can_forbid_it(self):
        result = cutrace(
            "check", self.runs("absurd_request")[0].folder, "--limit", "findings.out-of-memory==0"
        )
        self.assertEqual((result.returncode, result.stdout.split()[0]), (1, "BROKEN"))


@virtual_time
class Faults(FailureTest):
    def test_the_only_launch_since_a_sync_is_named_and_not_the_sync(self):
        for run in (run for runtime in RUNTIMES for run in self.runs("strays", runtime=runtime)):
            finding = self.leading(run, "gpu-fault")
            self.assertEqual((finding["culprit"], finding["confidence"]), (STRAY, "measured"))
            self.assertEqual(finding["call"], run.process.call("cudaDeviceSynchronize")["name"])
            self.assertEqual(finding["evidence"]["code"], 700)
            self.assert_site(finding["site"], SOURCE, "strays")
            self.assert_site(finding["related"][0]["site"], SOURCE, "returns it")

    def test_an_assert_too(self):
        for run in self.runs("strays", "asserts"):
            finding = self.leading(run, "gpu-fault")
            self.assertEqual(
                (finding["culprit"], finding["evidence"]["code"]), ("fail(unsigned long)", 710)
            )

    def test_among_several_the_one_that_never_finished_is_likely(self):
        for run in self.runs("strays_among_others"):
            finding = self.leading(run, "gpu-fault")
            self.assertEqual((finding["culprit"], finding["confidence"]), (STRAY, "likely"))
            self.assert_site(finding["site"], SOURCE, "among")

    def test_where_all_have_run_before_they_are_only_listed(self):
        for run in self.runs("strays_among_others", "always"):
            finding = self.leading(run, "gpu-fault")
            self.assertEqual(
                (finding["culprit"], finding["site"], finding["confidence"]), (None, None, "likely")
            )
            suspects = [(row["name"], row["count"]) for row in run.process["suspects"]]
            self.assertEqual(suspects[-2:], [(STRAY, 1), (OTHER, 1)])
            self.assertIn("--kernel-name kns=stray", finding["command"])

    def test_a_launch_that_blocks_is_the_one(self):
        for run in self.runs("strays_while_blocking", env={"CUDA_LAUNCH_BLOCKING": "1"}):
            finding = self.leading(run, "gpu-fault")
            self.assertEqual(finding["confidence"], "measured")
            self.assert_site(finding["site"], SOURCE, "blocks")

    def test_an_error_that_is_not_sticky_is_none(self):
        for run in self.runs("harmless_error"):
            self.assertEqual(found(run.process, "gpu-fault"), [])

    def test_the_programs_words_stay_text_in_the_command(self):
        words = ["strays", "$(touch);'x", "my run", "", "a\\n\n\tb='é'", "\x1b[2J", ""]
        start = ["compute-sanitizer", "--kernel-name", "kns=fail", str(program("sites_static"))]
        run = self.runs(*words)[0]
        self.assertTrue(run.process["command"].endswith(" ".join(words).rstrip()))
        commands = [run.process["findings"][0]["command"]]
        for locale in ("C", "C.UTF-8"):
            text = output_of("report", run.folder, env={"LC_ALL": locale})
            commands += [line for line in text.splitlines() if "compute-sanitizer" in line]
        self.assertEqual(len(commands), 3)
        for command in commands:
            read = subprocess.check_output(["bash", "-c", rf"printf '%s\0' {command}"], text=True)
            self.assertEqual(read.split("\0")[:-1], start + words)

    def test_a_command_line_that_was_cut_is_not_offered(self):
        command = self.runs("strays", "x" * 5000)[0].process["findings"][0]["command"]
        self.assertEqual(command, "compute-sanitizer --kernel-name kns=fail YOUR_COMMAND")

    @gpu_only
    def test_the_command_finds_the_fault(self):
        installed_tool("compute-sanitizer")
        command = self.runs("strays")[0].process["findings"][0]["command"]
        said = subprocess.run(
            command, shell=True, capture_output=True, text=True, check=False
        ).stdout
        self.assertRegex(said, r"Invalid __global__ write[^$]*stray")
