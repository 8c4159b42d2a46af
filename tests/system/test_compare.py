"""cutrace diff and cutrace check."""

import json
import re

from harness import ROOT, TracingTest, cutrace, output_of, program, virtual_time


class Diff(TracingTest):
    def changes(self, *words):
        figures = json.loads(output_of("diff", "--format", "json", *words))["figures"]
        return {(f["name"], f["figure"]): f["verdict"] for f in figures if f["changed"]}

    def fix_of(self, name):
        return self.recorded(f"{name}.full"), self.recorded(f"{name}.full.fixed")

    def test_a_fix_shows_by_finding_call_kernel_and_allocation(self):
        self.assertEqual(
            self.changes(*self.fix_of("slow_free")),
            {
                ("after start-up", "time"): "down",
                ("GPU busy", "time"): "down",
                ("busy", "time"): "down",
                ("slow_free+0xb761 (was +0xb651)", "busy"): "down",
                ("hidden-wait: cudaFree", "time"): "gone",
                ("cudaFree", "max"): "down",
                ("cudaFree", "total"): "down",
                ("cudaMemPrefetchAsync", "count"): "new",
                ("cudaStreamSynchronize", "count"): "new",
                ("fill(int*, unsigned long)", "count"): "gone",
                ("fill_in_parallel(int*, unsigned long)", "count"): "new",
            },
        )
        self.assertEqual(self.changes(*self.fix_of("leak")[::-1])["device, leak", "live"], "up")
        self.assertRegex(
            output_of("diff", *self.fix_of("slow_free")),
            r"\ncudaFree +max .*\n +total +146 ms +885 us +-99.4%",
        )

    def test_a_run_does_not_differ_from_itself(self):
        capture = self.recorded("pytorch")
        self.assertEqual(self.changes(capture, capture, "--noise", 0), {})
        self.assertIn("0 figures changed", output_of("diff", capture, capture))
        self.assertRegex(output_of("diff", capture, capture, "--all"), r"count +3,001 +3,001 +same")

    def test_calls_that_a_fix_leaves_alone_are_noise(self):
        for name, untouched in (
            ("pageable_copy", "cudaMalloc"),
            ("launch_blocking", "cudaMalloc"),
            ("pool_release", "cudaStreamCreateWithFlags"),
            ("ping_pong", "cudaMemGetInfo"),
        ):
            self.assertNotIn(untouched, [name for name, _ in self.changes(*self.fix_of(name))])

    def runs(self, *lengths):
        folder = self.new_folder()
        for length in lengths:
            self.trace(program("static"), "steps", 30, length, env={"CUTRACE_OUTPUT": str(folder)})
        return folder

    @virtual_time
    def test_several_runs_set_their_own_noise(self):
        kernel = ("spin(unsigned long)", "p50")
        usual = self.runs(100, 100, 100)
        self.assertEqual(self.changes(usual, self.runs(150, 150, 150))[kernel], "up")
        self.assertNotIn(kernel, self.changes(usual, self.runs(110, 110, 110)))
        self.assertNotIn(kernel, self.changes(usual, self.runs(90, 150, 150, 150, 150)))

    def test_unlike_runs_get_a_note_and_a_missing_one_an_error(self):
        full, light = self.recorded("leak.full"), self.recorded("leak.light")
        self.assertIn("note: the modes differ", output_of("diff", full, light))
        self.assertNotIn("GPU work", output_of("diff", full, light))
        result = cutrace("diff", full, "absent")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("absent: No such file", result.stderr)


class CheckHelp(TracingTest):
    def test_it_lists_every_figure_and_its_examples_are_rules(self):
        text = " ".join(output_of("check", "--help").split())
        for subject in ("cudaFree", "kernel.fill", "managed", "findings", "gpu", "idle", "step"):
            refusal = cutrace("check", "--limit", f"{subject}.x<1").stderr
            self.assertIn(re.search(r"those are: (.*);", refusal)[1], text)
        capture = self.recorded("slow_free.full")
        examples = re.findall(r"as in (\S+[<=>]\S+)", text)
        self.assertEqual(len(examples), 8)
        for rule in examples:
            self.assertRegex(
                cutrace("check", capture, "--limit", rule).stdout,
                "^(ok|BROKEN|unknown (step|idle))",
            )


class Check(TracingTest):
    def check(self, captures, *rules):
        paths = [self.recorded(name) for name in captures.split()]
        result = cutrace("check", *paths, *(f"--limit={rule}" for rule in rules))
        return result.returncode, result.stdout + result.stderr

    def test_a_broken_limit_exits_1_and_the_fix_passes(self):
        rules = ("cudaFree.p99<1ms", "managed.live==0", "findings.hidden-wait==0")
        self.assertEqual(self.check("slow_free.full.fixed", *rules)[0], 0)
        status, text = self.check("slow_free.full.fixed slow_free.full", *rules)
        self.assertEqual(status, 1)
        self.assertEqual(
            [line.split()[0] for line in text.splitlines()], ["BROKEN", "ok", "BROKEN"]
        )
        self.assertRegex(text, r"it is 109 ms in \S+/slow_free.full.cutrace\n")

    def test_each_figure_and_comparison(self):
        for rule, holds in (
            ("cudaFree.count==4", True),
            ("cudaFree.count=4", True),
            ("cudaFree.count!=4", False),
            ("cudaFree.count<4", False),
            ("cudaFree.count<=4", True),
            ("cudaFree.count>4", False),
            ("cudaFree.count>=4", True),
            (" CUMEMFREE.Max  <  0.11 S ", True),
            ("cudaFree.min>1900µs", True),
            ("cudaFree.mean<36ms", False),
            ("cudaFree.p50<8ms", True),
            ("cudaFree.wait>140ms", True),
            ("cudaFree.errors==0", True),
            ("cudaMallocManaged.warm_max<1ms", True),
            ("cudaMallocHost.count==0", True),
            ("kernel.fill.total>140ms", True),
            ("kernel.fill(int*, unsigned long).count==4", True),
            ("managed.peak_bytes<=64MiB", True),
            ("managed.peak_bytes<64M", False),
            ("managed.allocations==4", True),
            ("findings.all==1", True),
            ("findings.first-use==0", True),
            ("dropped==0", True),
        ):
            self.assertEqual(self.check("slow_free.full", rule)[0], 0 if holds else 1, rule)

    def test_a_rule_that_names_nothing_known_is_an_error(self):
        for rule, cause in (
            ("cudaFre.count==0", "names cudaFre, which is no call"),
            ("kernel.fil.count==0", "names fil, which is no call or kernel"),
            ("cudaFree.p98<1ms", "p90, p99"),
            ("findings.hiden-wait==0", "hidden-wait"),
            ("managed.alive==0", "live_bytes"),
            ("cudaFree.p99<1", "with its unit"),
            ("cudaFree.count<1ms", "whole number"),
            ("cudaFree.count<-1", "whole number"),
            ("managed.live_bytes<lots", "needs a size"),
            ("cudaFree.p99=<1ms", "none of"),
            ("1ms<cudaFree.p99<2ms", "one comparison"),
            ("cudaFree.p99", "no comparison"),
            ("cudaFree<1ms", "a dot"),
        ):
            status, text = self.check("slow_free.full", "dropped==0", rule)
            self.assertEqual(status, 2, rule)
            self.assertIn(cause, text)

    def test_what_cannot_be_judged_does_not_pass(self):
        for rule, cause in (
            ("cudaFree.wait<1s", "only in full"),
            ("kernel.fill.max<1s", "only in full"),
            ("findings.page-faults==0", "lacks the records"),
            ("cudaMallocHost.p99<1s", "no such figure"),
        ):
            status, text = self.check("slow_free.light", rule)
            self.assertEqual((status, text.split()[0]), (1, "unknown"))
            self.assertIn(cause, text)
        cut = self.recorded("leak.full")
        cut.write_bytes(cut.read_bytes()[:8192])
        self.assertEqual(cutrace("check", cut, "--limit", "findings.leak==0").returncode, 1)

    def test_every_documented_finding_can_be_limited(self):
        documented = re.findall(
            r"^## `(.+)`", (ROOT / "docs/findings.md").read_text(), re.MULTILINE
        )
        known = self.check("leak.full", "findings.x==0")[1].split(": all, ")[1].split(";")[0]
        self.assertEqual(sorted(known.split(", ")), sorted(documented))
