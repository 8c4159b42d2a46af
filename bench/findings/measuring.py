"""Runs the cases: a slow one untraced, cured and traced, and a healthy one traced."""

import contextlib
import functools
import gzip
import os
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from catalog import FRAMEWORKS, HERE, Case
from launching import Parent, Run, RunError, spawn
from results import MODES, Result

PYTHON = [sys.executable, "-B", str(HERE / "support/program.py")]

# The frameworks that share a parent, and what it imports. CuPy imports quickly, so it needs none.
PARENTS = {
    ("torch", "triton"): ["with_torch", "torchvision", "with_triton"],
    ("jax",): ["with_jax"],
}

# Each waits at the gate with two processes, and each of those holds a context on the GPU.
CASES_IN_A_BATCH = 7

VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    # Otherwise an import that asks for the GPU would start CUDA, which does not survive a fork.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


@contextlib.contextmanager
def noting_failure(result: Result, stage: str) -> Iterator[None]:
    try:
        yield
    except RunError as error:
        result.error = result.error or f"{stage}: {error}"


class Runner:
    def __init__(
        self,
        build: Path,
        scratch: Path,
        timeout: float,
        root: Path = HERE,
        modes: Sequence[str] = MODES,
    ) -> None:
        self.modes = modes
        self.build, self.scratch, self.timeout, self.root = build, scratch, timeout, root
        dropped = ("CUTRACE_", "JAX_COMPILATION_CACHE")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(dropped)}
        self.environment = inherited | VARIABLES
        self.parents: dict[tuple[str, str | None], Parent] = {}
        self.launchers = scratch / "launchers"
        self.launchers.mkdir()
        self.cleanup = contextlib.ExitStack()

    def tracer(self, mode: str | None) -> list[str]:
        if mode is None:
            return []
        # Lines that are looked up at exit stay in the capture, so it reads the same anywhere.
        words = [str(self.build / "cutrace"), "run", "--mode", mode, "--lines-time", "10s"]
        return [*words, "-o", f"{self.scratch}/%q{{BENCH_RUN}}", "--"]

    def start_parents(self, cases: list[Case]) -> None:
        for frameworks, modules in PARENTS.items():
            if not any(case.framework in frameworks for case in cases):
                continue
            for mode in (None, *self.modes):
                parent = Parent(self.tracer(mode) + PYTHON, modules, self.environment)
                self.cleanup.callback(parent.close)
                self.parents |= {(framework, mode): parent for framework in frameworks}

    def program_of(self, case: Case, variant: str) -> Path:
        special = case.slow_build if variant == "slow" else None
        return self.build / "bench/findings" / (special or Path(case.file).stem)

    def start(self, case: Case, variant: str, purpose: str) -> Run:
        """The purpose is `timed`, `priming`, or the mode to trace it in."""
        folder = self.scratch / f"{case.name}.{variant}.{purpose}"
        shutil.copytree(self.launchers, folder / "triton")
        variables = {
            "BENCH_RUN": folder.name,
            "CUDA_CACHE_PATH": str(folder / "cuda"),
            "CUPY_CACHE_DIR": str(folder / "cupy"),
            "TRITON_CACHE_DIR": str(folder / "triton"),
        }
        if case.slow_with and variant == "slow":
            name, _, value = case.slow_with.partition("=")
            variables[name] = value
        mode = purpose if purpose in MODES else None
        words = [case.name, variant, "warm" if purpose == "timed" else "cold"]
        source = str(self.root / case.set / case.file)
        if parent := self.parents.get((case.framework, mode)):
            starter = functools.partial(parent.fork, [source, *words], variables)
        else:
            is_cpp = case.framework == "cpp"
            program = [str(self.program_of(case, variant))] if is_cpp else [*PYTHON, source]
            command = self.tracer(mode) + program + words
            starter = functools.partial(spawn, command, self.environment | variables)
        run = Run(starter, folder / "stderr", self.timeout)
        self.cleanup.callback(run.kill)
        return run

    def prime_triton(self, results: list[Result]) -> None:
        """Triton has the C compiler build a launcher for each signature, once on a machine.

        That takes longer than a case. So every run gets those launchers, but no compiled kernel.
        """
        runs = []
        for result in results:
            for variant in ("slow", "cured") if result.case.cause else ("slow",):
                with noting_failure(result, "priming"):
                    runs.append((result, self.start(result.case, variant, "priming")))
                    runs[-1][1].open_gate()
                    runs[-1][1].dismiss()
        for result, run in runs:
            with noting_failure(result, "priming"):
                run.wait()
                run.kill()
        for built in self.scratch.glob("*.priming/triton/*/*.so"):
            shutil.copytree(built.parent, self.launchers / built.parent.name, dirs_exist_ok=True)

    def time_untraced(self, results: list[Result]) -> None:
        """All start together, run one at a time, and exit together."""
        runs = []
        for result in results:
            for variant in ("slow", "cured") if result.case.cause and not result.error else ():
                with noting_failure(result, variant):
                    runs.append((result, variant, self.start(result.case, variant, "timed")))
        for result, variant, run in runs:
            with noting_failure(result, variant):
                run.answer()
        for result, variant, run in runs:
            with noting_failure(result, variant):
                if not result.error:
                    run.open_gate()
                    setattr(result, f"{variant}_ns", int(run.answer()))
        for result, _, run in runs:
            (run.kill if result.error else run.dismiss)()
        for result, variant, run in runs:
            with noting_failure(result, variant):
                if not result.error:
                    run.wait()
                run.kill()

    def trace(self, result: Result, mode: str) -> None:
        run = self.start(result.case, "slow", mode)
        run.answer()
        run.open_gate()
        took_ns = int(run.answer())
        if mode == "full":
            result.traced_ns = took_ns
        run.dismiss()
        run.wait()
        run.kill()
        captures = list(run.log.parent.glob(f"*.{run.pid}.cutrace"))
        if len(captures) != 1:
            raise run.failure(f"it left {len(captures)} captures")
        result.capture(mode).write_bytes(gzip.compress(captures[0].read_bytes(), compresslevel=4))
        if result.case.framework == "cpp":
            (result.folder / "programs").mkdir(exist_ok=True)
            shutil.copy(self.program_of(result.case, "slow"), result.folder / "programs")

    def measure_batch(self, results: list[Result]) -> None:
        self.time_untraced(results)
        for result in results:
            for mode in MODES:
                result.capture(mode).unlink(missing_ok=True)
                with noting_failure(result, "traced" if mode == "full" else f"traced in {mode}"):
                    if mode in self.modes and not result.error:
                        self.trace(result, mode)
            result.save()

    def measure(self, cases: list[Case], folder: Path) -> list[Result]:
        """Each result is saved as it comes, so that an interrupted run keeps what it has."""
        began = time.monotonic()
        results = [Result(case, folder) for case in cases]
        with self.cleanup:
            self.start_parents(cases)
            for framework in FRAMEWORKS:
                group = [one for one in results if one.case.framework == framework]
                group.sort(key=lambda one: one.case.cause is None)
                if framework == "triton":
                    self.prime_triton(group)
                for first in range(0, len(group), CASES_IN_A_BATCH):
                    batch = group[first : first + CASES_IN_A_BATCH]
                    self.measure_batch(batch)
                    done = f"{first + len(batch)} of {len(group)} {framework} cases"
                    print(f"{done}, after {time.monotonic() - began:.0f} s", file=sys.stderr)
        return results
