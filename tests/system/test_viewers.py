"""pprof's format and folded stacks, as the real pprof and speedscope read them.

SPEEDSCOPE is the folder with speedscope's index.html.
"""

import base64
import json
import os
import re
import subprocess
from pathlib import Path

from harness import (
    CAPTURES,
    TracingTest,
    cutrace,
    eventually,
    installed_tool,
    missing,
    output_of,
    program,
    report,
)
from page_case import PageTest
from test_tensors import MIB, line, start_cases

LOADER = CAPTURES / "v2/cases/one_loader_worker.cutrace.gz"
ODD = 'a;b\n<img src=x onerror="alert(1)"> 7'
ODD_AS_TEXT = r'a;b\x0a<img src=x onerror="alert(1)"> 7'


def exported(test, ending, *words):
    file = test.new_folder() / f"run.{ending}"
    output_of("export", *words, "-o", file)
    return file


def with_odd_kernel(test):
    return test.trace(program("static"), "launches", env={"DOUBLE_OTHER_KERNEL": ODD}).folder


def folded(*words):
    lines = output_of("export", "--format=folded", *words).splitlines()
    return [
        (stack.split(";"), int(weight)) for stack, weight in (one.rsplit(" ", 1) for one in lines)
    ]


def device_of(path):
    (device,) = report(path)[0]["budget"]["devices"]
    return device


class Pprof(TracingTest):
    def top(self, file, measure, *words):
        """Each name's own weight and its weight with its callees'."""
        unit = "ns" if measure in ("gpu", "idle") else "B"
        options = [
            "-top",
            f"-unit={unit}",
            f"-sample_index={measure}",
            "-nodefraction=0",
            "-nodecount=0",
        ]
        result = subprocess.run(
            [installed_tool("go"), "tool", "pprof", *options, *words, file],
            capture_output=True,
            text=True,
            check=True,
        )
        self.assertEqual(result.stderr, "")
        rows = re.findall(
            rf"^ *(\d+)(?:{unit})? +\S+% +\S+% +(\d+){unit} +\S+%  (.*)$",
            result.stdout,
            re.MULTILINE,
        )
        return {name: (int(own), int(whole)) for own, whole, name in rows}

    def test_gpu_and_idle_time_add_up_to_the_budget(self):
        file, device = exported(self, "pprof", LOADER), device_of(LOADER)
        for measure, key in (("gpu", "busy_ns"), ("idle", "idle_ns")):
            self.assertEqual(sum(own for own, _ in self.top(file, measure).values()), device[key])
        idle = self.top(file, "idle")
        self.assertEqual(idle["idle: host-blocked"][0], device["idle_by_cause"]["host-blocked"])
        by_line = self.top(file, "idle", "-lines")
        (blamed,) = [
            whole for name, (_, whole) in by_line.items() if name.endswith("torch_host.py:48")
        ]
        self.assertGreaterEqual(blamed, device["idle"][0]["time_ns"])

    def test_live_memory_and_the_peak_of_tensors(self):
        leak = exported(self, "pprof", CAPTURES / "v2/findings/leak.full.cutrace.gz")
        self.assertEqual(self.top(leak, "memory")["device memory"][0], 200 * MIB + 4)
        file = exported(self, "pprof", start_cases(self, "steady").wait().folder)
        live = self.top(file, "memory")
        self.assertEqual(
            (live["tensors"][0], live["unused in PyTorch's cache"][0]), (32 * MIB, 34 * MIB)
        )
        at_peak = self.top(file, "tensor-peak", "-lines")
        self.assertEqual(
            [whole for name, (_, whole) in at_peak.items() if name.endswith(line("hidden"))],
            [32 * MIB],
        )

    def test_a_name_stays_text(self):
        self.assertIn(ODD_AS_TEXT, self.top(exported(self, "pprof", with_odd_kernel(self)), "gpu"))


class Folded(TracingTest):
    def test_time_adds_up_with_the_kernel_or_the_cause_last(self):
        device = device_of(LOADER)
        stacks = folded(LOADER)
        idle = sum(weight for frames, weight in stacks if frames[-1].startswith("idle: "))
        self.assertEqual(
            (sum(weight for _, weight in stacks) - idle, idle),
            (device["busy_ns"], device["idle_ns"]),
        )
        frames, _ = max(stacks, key=lambda stack: stack[1])
        self.assertIn("one_loader_worker (torch_host.py:48)", frames)
        self.assertEqual(sum(weight for _, weight in folded(LOADER, "--measure=idle")), idle)

    def test_several_processes_each_have_a_root(self):
        ranks = [CAPTURES / f"v1/live/rank{rank}.cutrace.gz" for rank in range(2)]
        roots = {re.search(r"rank \d", frames[0])[0] for frames, _ in folded(*ranks)}
        self.assertEqual(roots, {"rank 0", "rank 1"})

    def test_a_name_stays_one_frame(self):
        leaves = [frames[-1] for frames, _ in folded(with_odd_kernel(self))]
        self.assertIn(ODD_AS_TEXT.replace(";", r"\x3b"), leaves)

    def test_weights_that_do_not_go_together_are_refused(self):
        mixed = cutrace("export", LOADER, "--format=folded", "--measure=gpu", "--measure=memory")
        self.assertEqual((mixed.returncode, mixed.stdout), (2, ""))
        self.assertIn("one weight", mixed.stderr)
        self.assertIn(
            "--measure is for",
            cutrace("export", LOADER, "--format=perfetto", "--measure=gpu").stderr,
        )


class Speedscope(PageTest):
    def sandwich_of(self, file, by_total=False):
        """The text of its table of frames, which has only the rows that fit in the window."""
        folder = Path(os.environ.get("SPEEDSCOPE") or missing("speedscope"))
        script = file.with_suffix(".js")
        content = base64.b64encode(file.read_bytes()).decode()
        script.write_text(f"speedscope.loadFileFromBase64({json.dumps(file.name)}, '{content}')")
        self.browser.open("about:blank")
        self.browser.open(
            f"{(folder / 'index.html').as_uri()}#localProfilePath={script}&view=sandwich"
        )
        eventually(lambda: self.browser.texts("td"))
        if by_total:
            self.browser.value("document.querySelector('th').click()")
            self.browser.settle()
        return "\n".join(self.browser.texts("td"))

    def test_it_reads_both_formats_and_shows_names_as_text(self):
        odd = with_odd_kernel(self)
        for ending in ("pprof", "folded"):
            file = exported(self, ending, LOADER)
            self.assertIn("177.60ms" if ending == "pprof" else "177,", self.sandwich_of(file))
            self.assertIn("one_loader_worker", self.sandwich_of(file, by_total=True))
            self.assertIn(
                '<img src=x onerror="alert(1)"> 7',
                self.sandwich_of(exported(self, ending, odd, "--measure=gpu")),
            )
            self.assertEqual(self.browser.texts("td img"), [])
