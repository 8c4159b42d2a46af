"""Runs real subprocesses under the library, on the doubles or on a GPU.

CUTRACE_TEST_BUILD     the build folder
CUTRACE_TEST_BACKEND   double (default) or gpu
CUTRACE_TEST_EMULATOR  a qemu-user command line, for a cross build
CUTRACE_TEST_LIBRARY   another libcutrace.so than the build's
CUTRACE_TEST_COMMAND   the cutrace command, if the build has none that runs here
CUTRACE_TEST_STRICT    if set, a missing tool that CI installs fails its test instead of skipping it
"""

import functools
import gzip
import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CUTRACE_TEST_BUILD", ROOT / "build")).resolve()
BACKEND = os.environ.get("CUTRACE_TEST_BACKEND", "double")
EMULATOR = shlex.split(os.environ.get("CUTRACE_TEST_EMULATOR", ""))
COMMAND = Path(os.environ.get("CUTRACE_TEST_COMMAND", BUILD / "cutrace")).resolve()
LIBRARY = Path(os.environ.get("CUTRACE_TEST_LIBRARY", BUILD / "libcutrace.so")).resolve()
DOUBLES = BUILD / "tests/doubles"
PROGRAMS = BUILD / "tests/programs"
CAPTURES = ROOT / "tests/captures"
ON_GPU = BACKEND == "gpu"

# Preloaded, it puts a process on virtual time. A real GPU keeps its own.
VIRTUAL_CLOCK = "" if ON_GPU else str(DOUBLES / "libvirtual_clock.so")
# These two threads sleep in the kernel, which knows nothing of that clock.
NO_REAL_SLEEP = {"CUTRACE_SAMPLE": "0", "CUTRACE_CARD": "0"}

MODES = ("full", "light")
RUNTIMES = ("static", "shared")
HEADLINE_CALLS = ("cudaMallocManaged", "cudaFree", "cudaLaunchKernel", "cudaStreamSynchronize")
SPIN = "spin(unsigned long)"
OTHER = "other(unsigned long)"
US = 1_000
MS = 1_000_000


def only_if(condition):
    """Leaves a test out, rather than skipping it, on a backend that it is not about."""
    return lambda test: test if condition else None


doubles_only = only_if(not ON_GPU)
gpu_only = only_if(ON_GPU)
needs_native = unittest.skipIf(EMULATOR, "not under an emulator")


def virtual_time(test):
    """On the doubles, runs the processes of a test or class on virtual time.

    Their durations are then the same in every run, but their threads take turns. So a test that
    looks for races stays on the real clock, and asserts only what a stall cannot break.
    On a GPU, the work that a finding rests on is ten times as long instead.
    """
    test.uses_virtual_time = True
    return test


@functools.cache
def has_driver():
    return probe_driver("pass")


@functools.cache
def has_gpu():
    return probe_driver("assert driver.cuInit(0) == 0")


def probe_driver(check):
    code = f"import ctypes; driver = ctypes.CDLL('libcuda.so.1'); {check}"
    return (
        subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode
        == 0
    )


def built(path):
    if not path.exists():
        raise unittest.SkipTest(f"{path.name} was not built")
    return path


def missing(what):
    if "CUTRACE_TEST_STRICT" in os.environ:
        raise AssertionError(f"{what} is not installed")
    raise unittest.SkipTest(f"{what} is not installed")


def installed_tool(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(names[0])


def eventually(condition, seconds=30):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        time.sleep(0.05)
    return value


def processor_seconds():
    """What the subprocesses that have ended took, which a stall does not add to."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def program(name):
    return built(PROGRAMS / f"{BACKEND}_{name}")


def workload(name):
    return built(BUILD / "workloads" / name)


def marked_line(source, mark):
    """The site of the one line of a source file that ends in this comment."""
    lines = (ROOT / source).read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, 1) if line.endswith(f" {mark}")]
    return f"{Path(source).name}:{number}"


@functools.cache
def has_libdw():
    return b"dwarf_begin_elf" in COMMAND.read_bytes()


def stopwatch_counts(output):
    """The counts in the table that a workload prints last."""
    rows = output[output.rindex("\ncall ") :].strip().splitlines()[1:]
    return {row.split()[0]: int(row.split()[1]) for row in rows}


def clean_environment():
    dropped = ("CUTRACE_", "DOUBLE_", "LD_PRELOAD", "CUDA_INJECTION", "LC_", "LANG")
    dropped += ("COLUMNS", "NO_COLOR", "RANK", "LOCAL_RANK", "OMPI_", "PMI", "SLURM_")
    return {name: value for name, value in os.environ.items() if not name.startswith(dropped)}


def cutrace(*words, env=None, **options):
    return subprocess.run(
        [COMMAND, *map(str, words)],
        env=clean_environment() | (env or {}),
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
        **options,
    )


def output_of(*words, **options):
    result = cutrace(*words, **options)
    if "was built without" in result.stderr:
        missing(result.stderr.split("without ")[1].split(";")[0])
    assert result.returncode == 0, result.stderr
    return result.stdout


class Process(dict):
    """One process of a JSON report."""

    def call(self, name):
        found = [call for call in self["calls"] if name in (call["name"], call["runtime_name"])]
        assert len(found) == 1, f"{name} has {len(found)} rows in {self.counts()}"
        return found[0]

    def counts(self):
        return {call["runtime_name"] or call["name"]: call["count"] for call in self["calls"]}

    def kernels(self):
        return {kernel["name"]: kernel["count"] for kernel in self["kernels"]}

    def memory(self, kind, *keys):
        return tuple(self["memory"][kind][key] for key in keys)

    def findings(self):
        """All but what most test programs have: start-up, a hot line and one-thread kernels."""
        return [
            finding
            for finding in self["findings"]
            if not finding["is_startup"]
            and finding["id"] != "hot-line"
            and not (finding["id"] == "underfilled-gpu" and "one thread" in finding["summary"])
        ]

    def planted(self):
        """The findings that a scenario brought about. A real first launch can be slow as well."""
        return [found for found in self.findings() if not (ON_GPU and found["id"] == "first-use")]

    def finding_ids(self):
        return [finding["id"] for finding in self.findings()]


def report(*paths):
    document = json.loads(output_of("report", "--format", "json", *paths))
    return [Process(process) for process in document["processes"]]


class Run:
    """A subprocess in a folder of its own. A mode of None means untraced."""

    def __init__(self, folder, words, mode, env, doubles, options):
        self.folder = folder
        # A stall of the machine must not cut the look-up of lines short.
        variables = {"CUTRACE_LINES_TIME": "60s"} | (env or {})
        if doubles:
            variables.setdefault("LD_LIBRARY_PATH", str(DOUBLES))
        if mode is not None:
            variables["LD_PRELOAD"] = f"{LIBRARY} {variables.get('LD_PRELOAD', '')}".strip()
            variables["CUTRACE_MODE"] = mode
        words = [str(word) for word in words]
        if EMULATOR:
            words = EMULATOR + words
            variables = (
                {"QEMU_SET_ENV": ",".join(map("=".join, variables.items()))} if variables else {}
            )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.child = subprocess.Popen(
            words,
            cwd=folder,
            env=clean_environment() | variables,
            text=True,
            errors="replace",
            **pipes | options,
        )

    def wait(self, status=0, timeout=240):
        try:
            self.stdout, self.stderr = self.child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired as error:
            self.child.kill()
            raise AssertionError(f"still running after {timeout} s") from error
        self.status = self.child.returncode
        if status not in (None, self.status):
            raise AssertionError(f"status {self.status}: {self.stderr}")
        return self

    def status_of(self, key):
        lines = Path(f"/proc/{self.child.pid}/status").read_text().splitlines()
        return dict(line.split(":", 1) for line in lines)[key].split()[0]

    def captures(self):
        return sorted(self.folder.glob("*.cutrace"))

    def warnings(self):
        return [line for line in self.stderr.splitlines() if line.startswith("cutrace: warning")]

    @functools.cached_property
    def process(self):
        (process,) = report(*self.captures() or [self.folder])
        return process


class TracingTest(unittest.TestCase):
    def setUp(self):
        if ON_GPU and not has_gpu():
            self.skipTest("no GPU")

    def new_folder(self):
        folder = tempfile.TemporaryDirectory(prefix="cutrace-test-")
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def recorded(self, name, folder=None, shelf="findings"):
        """A capture from a real GPU, out of that folder of tests/captures/v1."""
        path = (folder or self.new_folder()) / f"{name}.cutrace"
        packed = CAPTURES / f"v1/{shelf}/{name}.cutrace.gz"
        path.write_bytes(gzip.decompress(packed.read_bytes()))
        return path

    def start_ready(self, *words, **options):
        run = self.start(*words, **options)
        self.assertEqual(run.child.stdout.readline(), "ready\n")
        return run

    def start(self, *words, mode="full", env=None, doubles=not ON_GPU, virtual=None, **options):
        method = getattr(self, self.id().rpartition(".")[2], None)
        if virtual is None:
            virtual = any(hasattr(marked, "uses_virtual_time") for marked in (self, method))
        if virtual and ON_GPU:
            env = {"SCENARIO_STRETCH": "10"} | (env or {})
        elif virtual:
            env = NO_REAL_SLEEP | (env or {})
            env["LD_PRELOAD"] = f"{env.get('LD_PRELOAD', '')} {VIRTUAL_CLOCK}".strip()
        run = Run(self.new_folder(), words, mode, env, doubles, options)
        self.addCleanup(run.child.wait)
        self.addCleanup(run.child.kill)
        return run

    def trace(self, *words, status=0, **options):
        return self.start(*words, **options).wait(status)

    def scenario(self, *words, runtime="static", **options):
        return self.trace(program(runtime), *words, **options)

    def assert_unchanged(self, *words, **options):
        """Checks each mode against an untraced run, and returns the traced runs."""
        plain = self.trace(*words, mode=None, status=None, **options)
        runs = [self.trace(*words, mode=mode, status=plain.status, **options) for mode in MODES]
        for run in runs:
            if run.stdout != plain.stdout:
                raise AssertionError(f"it printed {run.stdout!r}, but untraced {plain.stdout!r}")
        return runs

    def assert_busy_threads(self, process, threads, rounds):
        """Every launch of the busy_threads scenario is counted, and has its GPU record."""
        graphs = threads * rounds
        self.assert_counts(
            process,
            cudaLaunchKernel=2 + 3 * threads + 99 * graphs,
            cudaGraphLaunch=graphs,
            cudaStreamSynchronize=graphs,
        )
        self.assertEqual(process.kernels(), {SPIN: 1 + 99 * graphs, OTHER: 1})
        self.assertEqual(sum(graph["count"] for graph in process["graphs"]), graphs)
        self.assertEqual((process["mode"], process["dropped"]), ("full", 0))

    def assert_lasts(self, measured_ns, ns, on_gpu_at_least=1):
        """Exact on virtual time. On a GPU, a stall can lengthen anything, and shorten a wait."""
        if ON_GPU:
            self.assertGreaterEqual(measured_ns, on_gpu_at_least)
        else:
            self.assertAlmostEqual(measured_ns, ns, delta=50 * US)

    def assert_site(self, site, source, mark):
        if has_libdw():
            self.assertEqual(site, marked_line(source, mark))
        else:
            self.assertRegex(site, r"\+0x[0-9a-f]+$")

    def assert_counts(self, process, **expected):
        counts = process.counts()
        self.assertEqual({name: counts.get(name, 0) for name in expected}, expected)
