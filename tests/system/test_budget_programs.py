"""The budget of real programs on a real GPU, beside their own stopwatches and torch.profiler."""

import collections
import json
import sys
from pathlib import Path

from harness import TracingTest, marked_line, program, report
from test_budget import assert_adds_up
from test_frameworks import ENV, installed

PROGRAM = Path(__file__).with_name("budget_programs.py")
NAMES = ["sorting", "hidden_sorting", "collecting", "lock_holder", "graph_replay", "generation"]
NAMES += ["resnet_slow_loader", "resnet_fast_loader", "resnet_profiled", "jax_loop"]


def line(mark):
    return marked_line("tests/system/budget_programs.py", mark)


def time_of(rows, **wanted):
    return sum(row["time_ns"] for row in rows if wanted.items() <= row.items())


class Programs(TracingTest):
    runs = None

    def run_of(self, name):
        """What the program says of itself, and its report. All run once, for every test."""
        for module in ("torchvision", "transformers", "jax"):
            if not installed(module):
                self.skipTest(f"{module} is not installed")
        if Programs.runs is None:
            Programs.runs = {}
            run = self.trace("python3", PROGRAM, *NAMES, env=ENV)
            processes = {process["pid"]: process for process in report(run.folder)}
            for own in map(json.loads, run.stdout.splitlines()):
                Programs.runs[own["name"]] = own, processes[own["pid"]]
        return Programs.runs[name]

    def device_of(self, own, process):
        """Checks what holds for every program."""
        (device,), steps = process["budget"]["devices"], process["steps"]
        assert_adds_up(self, process["budget"])
        whole = device["busy_ns"] + device["idle_ns"]
        unexplained = time_of(device["idle"], cause="unexplained") / whole
        print(
            f"# {own.get('name', 'solver')}: {steps['count']} steps of {steps['p50_ns']} ns, by its"
            f" own count {own['steps']} of {own['median_ns']}; {unexplained:.2%} unexplained",
            file=sys.stderr,
        )
        self.assertLess(unexplained, 0.05)
        self.assertAlmostEqual(steps["count"], own["steps"], delta=2)
        self.assertAlmostEqual(steps["p50_ns"] / own["median_ns"], 1, delta=0.05)
        return device

    def assert_largest(self, name, cause, mark):
        own, process = self.run_of(name)
        device = self.device_of(own, process)
        top = max(device["idle"] + device["busy"], key=lambda row: row["time_ns"])
        self.assertEqual((top.get("cause"), top["site"]), (cause, line(mark)))
        return own, process, top

    def test_host_work_has_its_line_and_its_stopwatchs_time(self):
        own, _, top = self.assert_largest("sorting", "host-work", "sort words")
        self.assertAlmostEqual(top["time_ns"] / own["line_ns"], 1, delta=0.15)

    def test_the_same_work_behind_a_busy_gpu_costs_nothing(self):
        device = self.device_of(*self.run_of("hidden_sorting"))
        self.assertLess(time_of(device["idle"], site=line("sort words")), 0.03 * device["busy_ns"])

    def test_collections_are_the_slowest_steps(self):
        own, process, top = self.assert_largest("collecting", "python-gc", "collect")
        self.assertAlmostEqual(top["time_ns"] / own["line_ns"], 1, delta=0.15)
        slowest = process["steps"]["slowest"][0]
        self.assertEqual((slowest["cause"], slowest["site"]), ("python-gc", line("collect")))

    def test_a_wait_for_pythons_lock_has_the_holders_line(self):
        _, process = self.run_of("lock_holder")
        top = process["budget"]["devices"][0]["idle"][0]
        self.assertEqual((top["cause"], top["site"]), ("gil-wait", line("hold the lock")))

    def test_a_graph_has_the_lines_and_operators_that_were_captured(self):
        _, process, top = self.assert_largest("graph_replay", None, "large product")
        self.assertEqual(top["operator"], "aten::mm")
        busy = process["budget"]["devices"][0]["busy"]
        self.assertLess(0, time_of(busy, site=line("small product")), top["time_ns"] / 10)

    def test_resnet_waits_for_a_slow_loader(self):
        self.assert_largest("resnet_slow_loader", "host-work", "augment")

    def test_resnet_has_the_profilers_time_by_operator(self):
        own, process = self.run_of("resnet_fast_loader")
        device = self.device_of(own, process)
        ours = collections.Counter()
        for row in device["busy"]:
            ours[row["operator"]] += row["time_ns"] / process["steps"]["count"]
        theirs = self.run_of("resnet_profiled")[0]["step_ns"]
        for operator, ns in theirs.items():
            if ns > 0.01 * sum(theirs.values()):
                print(f"# {operator}: {ours[operator]:.0f} ns, by the profiler {ns:.0f}")
                with self.subTest(operator):
                    self.assertAlmostEqual(ours[operator] / ns, 1, delta=0.05)
        backward = [row for row in device["busy"] if row["backward"]]
        self.assertEqual({row["site"] for row in backward}, {line("backward")})

    def test_generation_has_a_step_for_each_token_and_the_users_line(self):
        device = self.device_of(*self.run_of("generation"))
        top = device["busy"][0]
        self.assertRegex(top["site"], r"^transformers/.*\w\.py:\d+$")
        self.assertEqual(top["own_site"], line("generate"))

    def test_jax(self):
        self.device_of(*self.run_of("jax_loop"))

    def test_a_solver_in_cpp(self):
        run = self.trace(program("solver"))
        device = self.device_of(json.loads(run.stdout), run.process)
        self.assertRegex(device["busy"][0]["site"], r"^solver\.cu:\d+$")
