"""PyTorch's tensors, its leaks and its failures. On the doubles, PyTorch is a double too."""

import json
import sys
from pathlib import Path

from harness import (
    DOUBLES,
    MODES,
    ON_GPU,
    ROOT,
    TracingTest,
    cutrace,
    doubles_only,
    gpu_only,
    marked_line,
    output_of,
    report,
    virtual_time,
)
from page_case import PageTest
from test_frameworks import installed

SOURCE = "tests/system/tensor_programs.py"
MIB = 1 << 20
CASES = ("steady", "keeps_outputs", "small_ones", "leaks_to_limit", "too_large", "model_too_large")
CASES += ("deep_first_pass", "fragments", "recovers", "bad_index")
ABOUT_MEMORY = ("leak", "out-of-memory", "gpu-fault")


def line(mark):
    return marked_line(SOURCE, f"# {mark}")


def torch_environment(library="libc10_cuda.so"):
    if ON_GPU:
        return {}
    return {
        "DOUBLE_TORCH": str(DOUBLES / library),
        "PYTHONPATH": str(ROOT / "tests/doubles/site-packages"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def findings_of(process):
    return [finding for finding in process["findings"] if finding["id"] in ABOUT_MEMORY]


def start_cases(test, *cases, env=None, **options):
    if ON_GPU and not installed("torch"):
        test.skipTest("PyTorch is not installed")
    python = "python3" if ON_GPU else sys.executable
    return test.start(
        python, ROOT / SOURCE, *cases, env=torch_environment() | (env or {}), **options
    )


def results_of(run):
    """What each case saw, and its process."""
    lines = run.wait().stdout.splitlines()
    processes = {process["pid"]: process for process in report(run.folder)}
    return {seen["name"]: (seen, processes[seen["pid"]]) for seen in map(json.loads, lines)}


@virtual_time
class Cases(TracingTest):
    """PyTorch is slow to import, so all cases of a mode share one run."""

    results = None

    def each(self, name):
        if Cases.results is None:
            runs = [start_cases(self, *CASES, mode=mode) for mode in MODES]
            Cases.results = list(map(results_of, runs))
        return [results[name] for results in Cases.results]

    def failure(self, process, cause, mark=None):
        finding = process["findings"][0]
        self.assertEqual(
            (finding["id"], finding["culprit"]), ("out-of-memory", cause), finding["summary"]
        )
        self.assertTrue(finding["is_failure"])
        if mark:
            self.assertEqual(finding["site"], line(mark))
        return finding

    def test_the_rows_add_up_to_what_pytorch_says(self):
        for name in CASES:
            for seen, process in self.each(name):
                with self.subTest(name=name, mode=process["mode"]):
                    rows = process["tensors"]
                    self.assertEqual(sum(row["live_bytes"] for row in rows), seen["allocated"])
                    self.assertEqual(sum(row["at_peak_bytes"] for row in rows), seen["peak"])

    def test_the_peak_is_shared_among_the_lines_that_held_it(self):
        for seen, process in self.each("steady"):
            rows = {row["site"]: row for row in process["tensors"]}
            figures = ("made", "at_peak", "at_peak_bytes", "live")
            self.assertEqual([rows[line("weights")][key] for key in figures], [1, 1, 32 * MIB, 1])
            self.assertEqual([rows[line("hidden")][key] for key in figures], [100, 1, 32 * MIB, 0])
            course = process["tensors_over_time"]
            self.assertEqual(max(part["allocated_bytes"] for part in course), seen["peak"])
            self.assertEqual(course[-1]["reserved_bytes"], 66 * MIB)

    def test_keeping_a_loss_for_each_step_is_no_leak(self):
        for _, process in self.each("steady"):
            self.assertEqual(findings_of(process), [])

    def test_keeping_every_output_is_one(self):
        for _, process in self.each("keeps_outputs"):
            (leak,) = findings_of(process)
            self.assertEqual(
                (leak["id"], leak["culprit"], leak["site"]), ("leak", "tensors", line("keeps"))
            )
            self.assertEqual(
                (leak["evidence"]["live"], leak["evidence"]["live_bytes"]), (150, 300 * MIB)
            )

    def test_light_stops_taking_the_lines_of_small_tensors(self):
        for _, process in self.each("small_ones"):
            made = {row["site"]: row["made"] for row in process["tensors"]}
            self.assertEqual(made[line("small")] + made.get(None, 0), 10_000)
            self.assertEqual(None in made, process["mode"] == "light")

    def test_running_out_by_a_leak(self):
        for seen, process in self.each("leaks_to_limit"):
            self.assertEqual(seen["error"], "OutOfMemoryError")
            finding = self.failure(process, "leak", "leaks")
            self.assertEqual(finding["evidence"]["wanted_bytes"], 2 * MIB)
            self.assertIn("a limit such as a memory fraction", finding["summary"])
            holder = process["holders"][0]
            self.assertEqual((holder["site"], holder["grows"]), (line("leaks"), True))
            self.assertAlmostEqual(holder["bytes_a_step"], 2 * MIB, delta=MIB)

    def test_running_out_by_one_large_tensor(self):
        for _, process in self.each("too_large"):
            self.failure(process, "too-large", "too large")
            holders = [(row["site"], row["kind"], row["bytes"]) for row in process["holders"]]
            self.assertEqual(holders, [(line("large weights"), "tensors", 200 * MIB)])

    def test_building_a_model_or_its_first_pass_is_no_leak(self):
        for _, process in self.each("model_too_large") + self.each("deep_first_pass"):
            self.assertEqual(findings_of(process), [self.failure(process, "too-large")])

    def test_running_out_by_fragmentation(self):
        for _, process in self.each("fragments"):
            finding = self.failure(process, "fragmentation", "whole")
            self.assertEqual(finding["evidence"]["unused_cache_bytes"], 252 * MIB)

    def test_a_failure_that_was_recovered_from_is_no_finding(self):
        for seen, process in self.each("recovers"):
            self.assertEqual((seen["error"], findings_of(process)), (None, []))

    def test_a_bad_index_is_put_down_to_its_line(self):
        for _, process in self.each("bad_index"):
            (fault,) = findings_of(process)
            self.assertEqual((fault["id"], fault["site"]), ("gpu-fault", line("takes")))
            self.assertTrue(
                fault["command"].startswith("PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer")
            )


class Harmless(TracingTest):
    @doubles_only
    def test_pytorchs_profiler_is_told_all_that_it_is_untraced(self):
        def reports(mode):
            return json.loads(start_cases(self, "leaks_to_limit", mode=mode).wait().stdout)[
                "reports"
            ]

        untraced = reports(None)
        self.assertGreater(untraced, 200)
        self.assertEqual([reports(mode) for mode in (*MODES, "off")], [untraced] * 3)

    @gpu_only
    def test_pytorchs_profiler_finds_the_same_memory(self):
        if not installed("torch"):
            self.skipTest("PyTorch is not installed")
        code = """if True:
            import torch
            from torch.profiler import profile
            ones = torch.ones(1 << 20, device="cuda")
            with profile(profile_memory=True) as seen:
                kept = [ones + step for step in range(5)]
            operators = [one for one in seen.key_averages() if "aten" in one.key]
            print(sorted((one.key, one.device_memory_usage) for one in operators))"""
        runs = [self.start("python3", "-c", code, mode=mode) for mode in (None, *MODES)]
        outputs = [run.wait().stdout for run in runs]
        self.assertIn(str(20 * MIB), outputs[0])
        self.assertEqual(outputs, outputs[:1] * 3)

    @doubles_only
    def test_an_unknown_version_is_left_alone_and_so_is_any_when_turned_off(self):
        for env in (torch_environment("libc10_cuda_old.so"), {"CUTRACE_TENSORS": "0"}):
            run = start_cases(self, "steady", env=env)
            seen, process = results_of(run)["steady"]
            self.assertEqual((seen["reports"], process["tensors"]), (401, []))
            self.assertIn("cutrace doctor", output_of("report", run.folder, "--table", "tensors"))

    @doubles_only
    def test_doctor_says_whether_the_version_is_known(self):
        for library, verdict in (
            ("libc10.so", "are followed"),
            ("libc10_old.so", "unknown version"),
        ):
            folder = self.new_folder()
            (folder / "torch/lib").mkdir(parents=True)
            (folder / "torch/__init__.py").write_text("raise SystemExit")
            (folder / "torch/lib/libc10.so").write_bytes(Path(DOUBLES / library).read_bytes())
            said = cutrace("doctor", env={"PYTHONPATH": str(folder)}).stdout
            self.assertRegex(" ".join(said.split()), f"tensors .*{verdict}")


@doubles_only
class Page(PageTest):
    def test_it_opens_on_the_failure_and_has_the_peak_as_a_flame_graph(self):
        self.open(start_cases(self, "too_large").wait().folder)
        self.assertIn(f"out-of-memory at {line('too large')}", self.visible("header .warnings")[0])
        self.assertEqual(self.browser.value("document.querySelector('section').id"), "findings")
        self.assertIn(f"200 MiB 1 tensor from {line('large weights')}", self.visible(".finding li"))
        self.assertIn("Allocated and reserved over time", self.visible("#tensors")[0])
        self.assertEqual(self.visible("#peak .frame-choice"), ["all: 200 MiB, 100.0% of the peak."])
        self.assertIn(f"too_large {line('large weights')}", self.browser.texts("#peak .flame")[0])
