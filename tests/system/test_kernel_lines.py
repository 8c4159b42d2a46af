"""cutrace lines. On the doubles the samples are made up, but the cubin and its lines are real."""

import json
import re
import subprocess
import unittest

from harness import (
    COMMAND,
    ON_GPU,
    TracingTest,
    doubles_only,
    installed_tool,
    missing,
    output_of,
    program,
    report,
    workload,
)
from page_case import PageTest
from test_call_table import include_folders
from test_frameworks import installed
from test_nvidia_tools import tool

SOURCE = """\
// A kernel for these tests.
__global__ void spin(unsigned long address) {
\t*reinterpret_cast<float*>(address) = sinf(address);  // <img src=x>
}
__global__ void other(unsigned long address) { *reinterpret_cast<int*>(address) = 0; }
"""
# A function's first instruction is on its own line, and the others of `spin` are on the next.
SAMPLES = """
    _Z4spinm 0 selected 101
    _Z4spinm 128 long_scoreboard 500
    _Z4spinm 128 long_scoreboard_not_issued 400
    _Z4spinm 144 long_scoreboard 220
    _Z4spinm 144 barrier 79
    _Z4spinm 144 of_a_newer_gpu 100
    _Z5otherm 0 barrier 250"""


def real_cupti():
    paths = [path for one in include_folders() for path in one.parent.glob("lib*/libcupti.so.1?")]
    return str(paths[0] if paths else missing("CUPTI"))


class LinesTest(TracingTest):
    def lines(self, *options, flags=("-lineinfo",), words=("steady_steps", 10), status=0, **env):
        self.source = self.new_folder() / "k.cu"
        self.source.write_text(SOURCE)
        cubin = self.source.with_suffix(".cubin")
        nvcc = [installed_tool("nvcc"), "-arch=sm_90", "-cubin", "-o", cubin]
        subprocess.run([*nvcc, *flags, self.source], check=True)
        env = {"DOUBLE_SAMPLES": SAMPLES, "DOUBLE_CUBIN": str(cubin)} | env
        env["DOUBLE_REAL_CUPTI"] = real_cupti()
        command = (COMMAND, "lines", *options, "--", program("sites_static"), *words)
        # Its thread sleeps in the kernel, which knows nothing of the virtual clock.
        return self.trace(*command, mode=None, env=env, status=status, virtual=False)


def rows_of(run):
    return [(row["site"], row["samples"], row["stall"]) for row in run.process["kernel_lines"]]


@doubles_only
class OnDoubles(LinesTest):
    def test_lines_add_up_their_instructions_and_say_why_in_words(self):
        run = self.lines()
        self.assertEqual(
            rows_of(run),
            [
                ("k.cu:3", 899, "long_scoreboard"),
                ("k.cu:2", 101, "selected"),
                ("k.cu:5", 250, "barrier"),
            ],
        )
        hottest = run.process["kernel_lines"][0]
        self.assertEqual(hottest["stalls"], {"long_scoreboard": 720, "barrier": 79, "misc": 100})
        self.assertIn(
            "spin(unsigned long): 80.0% of the samples\n"
            "  89.9%  k.cu:3: waiting for global memory (80.1%)\n"
            "           *reinterpret_cast<float*>(address) = sinf(address);",
            run.stdout,
        )
        self.assertNotIn("-lineinfo", run.stdout)

        # The time of each kernel is shared among its lines, and none is lost.
        stacks = output_of("export", run.folder, "--format=folded", "--measure=gpu").splitlines()
        weights = [(stack, int(weight)) for stack, weight in (s.rsplit(" ", 1) for s in stacks)]
        busy_ns = run.process["budget"]["devices"][0]["busy_ns"]
        self.assertEqual(sum(weight for _, weight in weights), busy_ns)
        hot, cold = (
            sum(weight for stack, weight in weights if stack.endswith(f"long);k.cu:{line}"))
            for line in (3, 2)
        )
        self.assertAlmostEqual(hot / (hot + cold), 0.899, places=3)

        # Another file's text would be a lie.
        self.source.write_text(SOURCE)
        self.assertNotIn("sinf", output_of("report", run.folder, "--table=kernel-lines"))

    def test_without_line_information_it_gives_offsets_and_the_flag(self):
        run = self.lines("--kernel", "^spin", flags=(), DOUBLE_DROPPED_SAMPLES="7")
        self.assertEqual(
            rows_of(run),
            [
                ("+0x80", 500, "long_scoreboard"),
                ("+0x90", 399, "long_scoreboard"),
                ("+0x0", 101, "selected"),
            ],
        )
        self.assertRegex(run.stdout, r"(?s)lost: 7\..*-lineinfo")

    def test_the_variable_is_enough_under_a_plain_preload(self):
        env = {"CUTRACE_KERNEL_LINES": "1", "DOUBLE_SAMPLES": SAMPLES}
        run = self.trace(program("sites_static"), "busy_for", 40, env=env)
        self.assertEqual((run.process["mode"], run.process["mode_reason"]), ("light", None))
        self.assertEqual(rows_of(run)[0], ("+0x80", 500, "long_scoreboard"))

    def test_a_worker_that_leaves_through_underscore_exit_keeps_its_last_samples(self):
        env = {"CUTRACE_KERNEL_LINES": "1", "DOUBLE_SAMPLES": SAMPLES}
        run = self.scenario("leave_at_once", 3, env=env, status=3)
        self.assertEqual(rows_of(run)[0], ("+0x80", 500, "long_scoreboard"))

    def test_the_process_still_ends_with_its_last_thread(self):
        for probe in "01":
            env = {"CUTRACE_KERNEL_LINES": "1", "DOUBLE_SAMPLES": SAMPLES, "CUTRACE_PROBE": probe}
            run = self.trace(program("sampled"), "main_leaves_first", env=env)
            self.assertEqual((run.stdout, rows_of(run)[0][1]), ("worker\nhandler\n", 500))

    def test_two_gpus_add_up(self):
        run = self.lines("--format", "json", words=("busy_for", 40), DOUBLE_DEVICES="2")
        (process,) = json.loads(run.stdout.removeprefix("ready"))["processes"]
        self.assertEqual(process["kernel_lines"][0]["samples"], 2 * 899)

    def test_what_keeps_it_from_sampling_is_named_and_the_program_still_runs(self):
        def said(*options, **env):
            run = self.lines(*options, words=("busy_for", 40), status=1, **env)
            self.assertEqual(run.process.call("cudaLaunchKernel")["count"], 4)
            return " ".join((run.stdout + run.stderr).split())

        self.assertIn("NVreg_RestrictProfilingToAdminUsers=0", said(DOUBLE_SAMPLING_REFUSAL="35"))
        self.assertIn("/no/libcupti.so", said("--cupti", "/no/libcupti.so"))
        self.assertIn("check --kernel", said("--kernel", "no_such"))


@doubles_only
class Page(PageTest, LinesTest):
    def test_it_has_the_source_as_text_with_each_lines_share(self):
        self.open(self.lines().folder)
        rows = self.figures("Source of spin(unsigned long)")
        self.assertEqual([row[:2] for row in rows[:3]], [["", "1"], ["10.1%", "2"], ["89.9%", "3"]])
        self.assertEqual(rows[2][3], "waiting for global memory")
        self.assertIn("<img src=x>", rows[2][2])
        self.assertRegex(self.visible(".answer")[0], r"^10 steps .* idle\.$")  # too long for a line


VARIANTS = ("dram", "l1", "fp32", "cluster")
TRITON = """
import torch, triton, triton.language as tl
@triton.jit
def double(data):
    at = data + tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(at, tl.load(at) * 2)
data = torch.ones(1 << 26, device="cuda")
double[(1 << 16,)](data)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    double[(1 << 16,)](data)
for _ in range(2000):
    graph.replay()
torch.cuda.synchronize()
"""
NVRTC = """
import cupy
code = '''extern "C" __global__ void twice(float* data) {
  data[blockIdx.x * 256 + threadIdx.x] *= 2;
}'''
data, twice = cupy.ones(1 << 26, "f4"), cupy.RawKernel(code, "twice", options=("-lineinfo",))
for _ in range(2000):
    twice((1 << 18,), (256,), (data,))
cupy.cuda.Device().synchronize()
"""


@unittest.skipUnless(ON_GPU, "it takes a real card")
class OnGpu(TracingTest):
    def hottest(self, *words):
        run = self.trace(COMMAND, "lines", "--", *words, mode=None)
        print("\n".join(f"# {line}" for line in run.stdout.splitlines()))
        return max((one["kernel_lines"] for one in report(run.folder)), key=len)[0]

    def hottest_by_ncu(self, *words):
        """Its source view has a table for each file, with a row for each line."""
        options = ["--clock-control", "none", "--section", "SourceCounters", "-s", 1, "-c", 1]
        options += ["--page", "source", "--print-source", "cuda,sass", "--csv"]
        text = self.trace(tool("ncu"), *options, *words, mode=None).stdout
        lines, heading = [], []
        # It does not escape the quotes in a line of source, so cells are counted from the right.
        for row in (line[1:-1].split('","') for line in text.splitlines()):
            if "# Samples" in row:
                heading = row
            elif heading and len(row) >= len(heading) and row[0].isdigit():
                cells = dict(zip(heading, row[-len(heading) :], strict=True))
                stalls = {
                    k: int(v)
                    for k, v in cells.items()
                    if re.fullmatch(r"stall_\w+", k) and v.isdigit()
                }
                lines.append(
                    (sum(stalls.values()), int(row[0]), max(stalls, key=stalls.get, default=""))
                )
        return max(lines)[1:]

    def test_the_top_line_and_reason_are_nsight_computes(self):
        short = {"long_scoreboard": "long_sb", "short_scoreboard": "short_sb", "lg_throttle": "lg"}
        short |= {"math_pipe_throttle": "math", "mio_throttle": "mio", "tex_throttle": "tex"}
        short |= {"no_instructions": "no_inst", "imc_miss": "imc", "dispatch_stall": "dispatch"}
        for variant in VARIANTS:
            with self.subTest(variant):
                words = (workload("bottleneck"), "--variant", variant)
                ours = self.hottest(*words, "--launches", 100)
                reason = "stall_" + short.get(ours["stall"], ours["stall"])
                self.assertEqual((ours["line"], reason), self.hottest_by_ncu(*words))

    def test_kernels_take_under_5_percent_longer(self):
        def milliseconds(*words):
            text = self.trace(*words, mode=None).stdout
            return float(re.search(r"^bottleneck: ([\d.]+) ms", text, re.MULTILINE)[1])

        for variant in VARIANTS:
            with self.subTest(variant):
                words = (workload("bottleneck"), "--variant", variant, "--launches", 500)
                plain, sampled = milliseconds(*words), milliseconds(COMMAND, "lines", "--", *words)
                print(f"# {variant}: {plain:.1f} ms, and {sampled:.1f} ms when sampled")
                self.assertLess(sampled, 1.05 * plain)

    def test_triton_in_a_graph_and_nvrtc_get_their_lines(self):
        for package, code, name, line in (
            ("triton", TRITON, "double", 6),
            ("cupy", NVRTC, "twice", 2),
        ):
            if not installed(package):
                self.skipTest(f"{package} is not installed")
            script = self.new_folder() / "script.py"
            script.write_text(code)
            row = self.hottest("python3", script)
            self.assertEqual((row["name"], row["line"]), (name, line))
            self.assertGreater(row["samples"], 100_000)
