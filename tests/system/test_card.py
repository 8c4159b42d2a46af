"""The card's state. A throttled card exists only on the double, since no test changes a setting."""

import json
import re
import subprocess
import time
import unittest

from harness import (
    DOUBLES,
    MODES,
    MS,
    ON_GPU,
    ROOT,
    TracingTest,
    cutrace,
    doubles_only,
    installed_tool,
    missing,
    output_of,
    program,
)
from page_case import PageTest
from test_call_table import include_folders

IDLE, POWER, HEAT = 0x1, 0x4, 0x20
ABOUT_CARD = ("throttled", "shared-gpu")


def card(**state):
    variables = {f"DOUBLE_CARD_{name.upper()}": str(value) for name, value in state.items()}
    return {} if ON_GPU else {"LD_LIBRARY_PATH": f"{DOUBLES}:{DOUBLES}/nvml"} | variables


def found_in(run):
    return [one for one in run.process["findings"] if one["id"] in ABOUT_CARD]


class CardTest(TracingTest):
    def busy(self, env, mode="full", milliseconds=3000):
        return self.start(program("sites_static"), "busy_for", milliseconds, mode=mode, env=env)

    def side_by_side(self, *environments, mode="full"):
        return [run.wait() for run in [self.busy(env, mode) for env in environments]]


class State(CardTest):
    def test_both_modes_have_it_with_the_energy_of_a_step(self):
        for mode in MODES:
            run = self.busy(card(), mode).wait()
            (state,) = run.process["card"]
            step_s = run.process["steps"]["p50_ns"] / 1e9
            self.assertAlmostEqual(state["step_joules"] / (state["watts"] * step_s), 1, delta=0.5)
            self.assertGreater(state["sm_mhz"], 100)
            self.assertEqual((found_in(run), state["other_processes"]), ([], 0))
            self.assertGreaterEqual(len(run.process["card_over_time"]), 2)
            if not ON_GPU:
                keys = ("watts", "celsius", "memory_mhz", "sm_share", "tensor_share", "dram_share")
                self.assertEqual([state[key] for key in keys], [300, 88, 2600, 0.1, 0.25, 0.5])

    def test_a_short_program_never_loads_nvml(self):
        run = self.busy(card() | {"LD_DEBUG": "files"}, milliseconds=0).wait()
        if run.process["duration_ns"] < 500_000_000:
            self.assertNotIn("libnvidia-ml", run.stderr)
        self.assertEqual(run.process["card"], [])

    @doubles_only
    def test_without_it_nothing_else_is_lost_and_check_cannot_rule_it_out(self):
        lacking = ({}, card(start_error=9), card() | {"CUTRACE_CARD": "0"}, card(is_mute=1))
        runs = self.side_by_side(*lacking)
        for run in runs:
            self.assertNotIn("warning", run.stderr)
            self.assertEqual((found_in(run), run.process["mode"]), ([], "full"))
            self.assertEqual([row["sm_mhz"] for row in run.process["card"] if row["sm_mhz"]], [])
        for run in runs:
            checked = cutrace("check", run.folder, "--limit", "findings.throttled=0")
            self.assertEqual(checked.returncode, 1)
            self.assertIn("NVML", checked.stdout)

    def test_doctor_says_whether_it_can_be_read(self):
        cases = [(card(), "card NVML gives its state")]
        if not ON_GPU:
            cases += [
                (card(start_error=9), "does not start fix check that nvidia-smi works"),
                (card(is_mute=1), "no clocks for GPU 0 fix check"),
                (card() | {"CUTRACE_CARD": "0"}, "card CUTRACE_CARD is off"),
            ]
        for env, expected in cases:
            result = cutrace("doctor", env=env, cwd=self.new_folder())
            self.assertEqual(result.returncode, 0, result.stdout)
            self.assertIn(expected, " ".join(result.stdout.split()))

    @doubles_only
    def test_an_exit_waits_for_the_call_that_is_under_way(self):
        self.busy(card(start_ms=1500), milliseconds=1000).wait(0)

    @doubles_only
    def test_exports_have_it(self):
        run = self.busy(card(neighbours=1)).wait()
        metrics = output_of("export", run.folder, "--format=prometheus")
        self.assertRegex(metrics, r'cutrace_card_sm_clock_hertz\{.*device="0"\} 2000000000\.0')
        self.assertRegex(metrics, r"cutrace_card_other_processes\{.*\} 1\.0")
        subprocess.run(
            [installed_tool("promtool"), "check", "metrics"], input=metrics, text=True, check=True
        )
        trace = json.loads(output_of("export", run.folder, "--format=perfetto"))["traceEvents"]
        self.assertIn({"watts": 300}, [one["args"] for one in trace if one["name"] == "card 0"])
        self.assertIn("not this program's alone", " ".join(output_of("report", run.folder).split()))


@doubles_only
class Throttled(CardTest):
    def test_heat_and_a_lowered_limit_are_named(self):
        for mode in MODES:
            hot, capped, at_default = self.side_by_side(
                card(mhz=1000, reasons=HEAT),
                card(mhz=1500, reasons=POWER, limit=300),
                card(mhz=1000, reasons=POWER),
                mode=mode,
            )
            (finding,) = found_in(hot)
            self.assertRegex(finding["summary"], r"1,000 MHz of its 2,000\. Heat.*100%.*88 C")
            busy_ns = hot.process["budget"]["devices"][0]["busy_ns"]
            self.assertAlmostEqual(finding["gain_ns"] / busy_ns, 0.5, delta=0.1)
            self.assertIn("throttled (likely):", hot.stderr)
            self.assertIn("default, 700 W", found_in(capped)[0]["advice"])
            self.assertIn("limit of 700 W", found_in(at_default)[0]["summary"])

    def test_an_idle_card_and_one_at_its_own_limit_are_healthy(self):
        healthy = (
            card(mhz=300),
            card(mhz=300, reasons=IDLE | POWER),
            card(mhz=1550, reasons=POWER),
        )
        self.assertEqual([found_in(run) for run in self.side_by_side(*healthy)], [[]] * 3)

    def test_of_two_cards_only_the_slow_one_is_named(self):
        env = card(mhz=1000, reasons=HEAT) | {"DOUBLE_DEVICES": "2", "DOUBLE_CARD": "1"}
        run = self.busy(env).wait()
        self.assertEqual([row["sm_mhz"] for row in run.process["card"]], [2000, 1000])
        self.assertEqual([one["device"] for one in found_in(run)], [1])


class Shared(CardTest):
    @doubles_only
    def test_a_busy_neighbour_counts_and_an_idle_one_does_not(self):
        busy, in_container, idle = self.side_by_side(
            card(neighbours=2, their_percent=35),
            card(neighbours=1, their_percent=70, host_pid=4_999_999),
            card(neighbours=3),
        )
        self.assertRegex(found_in(busy)[0]["summary"], r"^2 other processes .* least 70\.0%")
        self.assertRegex(found_in(in_container)[0]["summary"], r"^1 other process .* least 30\.0%")
        self.assertEqual((found_in(idle), idle.process["card"][0]["other_processes"]), ([], 3))

    @doubles_only
    def test_what_a_neighbour_ran_before_this_process_came_does_not_count(self):
        ended = card(neighbours=1, their_percent=70, their_end_us=time.time_ns() // 1000)
        (card_read,) = self.busy(ended).wait().process["card"]
        self.assertEqual((card_read["other_processes"], card_read["others_share"]), (1, 0))

    @doubles_only
    def test_in_light_it_stands_for_the_findings_about_kernels(self):
        large = {"DOUBLE_MULTIPROCESSORS": "132"}
        beside = card(neighbours=1, their_percent=30)
        runs = self.side_by_side(beside | large, card() | large, mode="light")
        shared, alone = ({one["id"] for one in run.process["findings"]} for run in runs)
        watched = {"shared-gpu", "underfilled-gpu"}
        self.assertEqual((shared & watched, alone & watched), ({"shared-gpu"}, {"underfilled-gpu"}))

    @doubles_only
    def test_a_wait_for_peers_is_not_the_neighbours_doing(self):
        def start(kernel_ms, collective_ms):
            env = card(neighbours=1, their_percent=50)
            env["DOUBLE_NCCL_NS"] = str(collective_ms * MS)
            words = "host_and_gpu_take_turns", 0, 1, self.new_folder() / "id", kernel_ms
            return self.start(program("ranks"), *words, env=env)

        runs = [start(1, 60), start(60, 1)]
        self.assertEqual([len(found_in(run.wait())) for run in runs], [0, 1])

    @unittest.skipUnless(ON_GPU, "it takes a real card")
    def test_a_real_second_process(self):
        neighbour = self.start_ready(program("sites_static"), "busy_for", 20_000, mode=None)
        time.sleep(1)
        for mode in MODES:
            (finding,) = found_in(self.busy(card(), mode).wait())
            self.assertEqual(finding["id"], "shared-gpu")
        self.assertIsNone(neighbour.child.poll())


@doubles_only
class Page(PageTest, CardTest):
    def test_it_is_in_the_timeline_and_in_charts(self):
        self.open(self.busy(card(mhz=1000, reasons=HEAT)).wait().folder)
        labels = self.browser.value("timeline.curves.map(curve => curve.label)")
        self.assertLessEqual({"card 0 MHz", "card 0 held by heat"}, set(labels))
        self.assertNotIn("card 0 held by power", labels)
        self.assertEqual(self.figures("SM clock, card 0")[0][1], "1,000")


@doubles_only
class Header(unittest.TestCase):
    def test_the_declarations_agree_with_nvidias(self):
        folders = [folder for folder in include_folders() if (folder / "nvml.h").exists()]
        own = (ROOT / "libtrace/card/nvml.hpp").read_text()
        checks = [
            "sm_clock == NVML_CLOCK_SM && memory_clock == NVML_CLOCK_MEM",
            "not_found == NVML_ERROR_NOT_FOUND && NVML_TEMPERATURE_GPU == 0",
            "is_idle == nvmlClocksEventReasonGpuIdle",
            "held_by_power == nvmlClocksEventReasonSwPowerCap",
            "held_by_heat & nvmlClocksThrottleReasonHwThermalSlowdown",
            "sm_activity == NVML_GPM_METRIC_SM_UTIL",
            "tensor_activity == NVML_GPM_METRIC_ANY_TENSOR_UTIL",
            "dram_activity == NVML_GPM_METRIC_DRAM_BW_UTIL",
            "sizeof(Process) == sizeof(nvmlProcessInfo_t)",
            "sizeof(ProcessUse) == sizeof(nvmlProcessUtilizationSample_t)",
            "offsetof(ProcessUse, sm_percent) == offsetof(nvmlProcessUtilizationSample_t, smUtil)",
            "sizeof(Activities) >= sizeof(nvmlGpmMetricsGet_t)",
            "sizeof(Activities::metrics[0]) == sizeof(nvmlGpmMetric_t)",
            "offsetof(Activities, metrics) == offsetof(nvmlGpmMetricsGet_t, metrics)",
            "Activities{}.version == NVML_GPM_METRICS_GET_VERSION",
            "ActivitySupport{}.version == NVML_GPM_SUPPORT_VERSION",
        ]
        for name, types in re.findall(r"X\(\w+, (nvml\w+)(.*)\)", own):
            checks.append(f"arguments({name}) == {types.count(',')}")
        source = "#include <cstddef>\n#include <nvml.h>\n" + own.replace("#pragma once", "")
        source += "template <class R, class... A> constexpr int arguments(R (*)(A...))"
        source += "{ return sizeof...(A); }\nusing namespace cutrace::nvml;\n"
        source += "".join(f"static_assert({check});\n" for check in checks)
        for folder in folders or missing("nvml.h"):
            words = ["c++", "-std=c++20", "-w", "-fsyntax-only", f"-I{folder}", "-xc++", "-"]
            result = subprocess.run(words, input=source, text=True, capture_output=True)
            self.assertEqual(result.stderr, "")
