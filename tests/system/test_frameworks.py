"""PyTorch, Triton, JAX and CuPy, on a real GPU."""

import functools
import json
import subprocess
from pathlib import Path

from attaching import AttachingTest, attach_words, has_window_mapped
from harness import MODES, cutrace, eventually, marked_line, output_of, report
from nvidia_tools import nsys_counts, nsys_profile
from test_jobs import torchrun

PROGRAM = ["python3", Path(__file__).with_name("framework_programs.py")]
ENV = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


@functools.cache
def installed(module):
    code = f"import importlib.util as u; assert u.find_spec('{module}')"
    return subprocess.run(["python3", "-c", code], capture_output=True, check=False).returncode == 0


def launches(process):
    names = ("cudaLaunchKernel", "cudaLaunchKernelExC", "cudaLaunchCooperativeKernel")
    return sum(process.counts().get(name, 0) for name in names)


class Frameworks(AttachingTest):
    def run_side_by_side(self, module, name):
        if not installed(module):
            self.skipTest(f"{module} is not installed")
        started = [self.start(*PROGRAM, name, mode=mode, env=ENV) for mode in (None, *MODES)]
        plain, full, light = (run.wait() for run in started)
        self.assertEqual((full.stdout, light.stdout), (plain.stdout, plain.stdout))
        self.assertGreater(launches(full.process), 4)
        self.assertEqual(launches(light.process), launches(full.process))
        return full

    def assert_no_launch_missing(self, process):
        self.assertEqual((process["mode"], process["dropped"]), ("full", 0))
        self.assertEqual(sum(process.kernels().values()), launches(process))

    def test_pytorch_with_data_loader_workers(self):
        process = self.run_side_by_side("torch", "pytorch").process
        self.assert_no_launch_missing(process)
        calls, kernels = nsys_counts(
            self, self.trace(*nsys_profile(*PROGRAM, "pytorch"), mode=None).folder
        )
        self.assert_counts(process, **calls)
        self.assertEqual(launches(process), kernels)

    def test_pytorchs_profiler_gets_every_kernel(self):
        run = self.run_side_by_side("torch", "pytorch_profiler")
        self.assertGreater(int(run.stdout.split()[1]), 100)
        self.assertIn("the program uses CUPTI itself", run.process["mode_reason"])

    def test_pytorchs_profiler_takes_over_under_graphs(self):
        self.run_side_by_side("torch", "pytorch_profiler_beside_graphs")

    def test_item_and_empty_cache_are_named_with_their_lines(self):
        if not installed("torch"):
            self.skipTest("torch is not installed")
        for mode in MODES:
            process = self.trace(*PROGRAM, "pytorch_stalls", mode=mode).process
            self.assertEqual(
                {
                    f["id"]: (f["site"], f["range"])
                    for f in process.findings()
                    if f["id"] != "first-use"
                },
                {
                    finding: (marked_line("tests/system/framework_programs.py", mark), "step")
                    for finding, mark in (
                        # Without the .item(), the loop would wait in empty_cache() instead.
                        ("no-tensor-cores", "product"),
                        ("alloc-churn", "empty_cache"),
                    )
                },
            )

    def test_torchruns_workers_are_labelled_and_the_straggler_named(self):
        folder = self.trace(*torchrun(3), PROGRAM[1], "pytorch_worker").folder
        whole = json.loads(output_of("report", folder, "--format", "json"))
        self.assertEqual([p["rank"] for p in whole["processes"] if p["kernels"]], [0, 1, 2])
        self.assertEqual(whole["merged"]["straggler"]["rank"], 1)

    def test_a_pytorch_loop_is_attached_twenty_times_by_each_route(self):
        if not installed("torch"):
            self.skipTest("torch is not installed")
        for mode in ("light", None):
            run = self.start_ready(*PROGRAM, "pytorch_service", mode=mode)
            force = [] if mode else ["--force"]
            if force:
                self.assertIn("uses CUDA graphs", cutrace(*attach_words(run, "1h")).stderr)
                eventually(lambda run=run: not has_window_mapped(run))
            for _ in range(20):
                path, _, _ = self.record_window(run, *force)
                self.assertTrue(report(path)[0]["kernels"])
            self.assertEqual(run.wait().stdout, "1\n")

    def test_triton(self):
        process = self.run_side_by_side("triton", "triton_kernel").process
        self.assert_no_launch_missing(process)
        self.assertEqual(process.kernels()["double_values"], 5)

    def test_jax(self):
        self.assert_no_launch_missing(self.run_side_by_side("jax", "jax_function").process)

    def test_cupy(self):
        self.assert_no_launch_missing(self.run_side_by_side("cupy", "cupy_arrays").process)
