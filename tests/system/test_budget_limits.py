"""What diff and check make of budgets and steps."""

import json

from built_capture import Built
from harness import MS, cutrace
from patched import Patched, PatchingTest

SAMPLE = "/env/site-packages/transformers/generation/utils.py:3071 _sample"


def loop(tokenize_ms=4, mm_ms=5, add_ms=1, shift=0, **options):
    rows = [
        ("host-work", tokenize_ms, f"data.py:{31 + shift} tokenize"),
        ("busy", mm_ms, f"model.py:{88 + shift} forward"),
        ("busy", add_ms, f"model.py:{90 + shift} forward"),
    ]
    return Built(rows, **options)


class BudgetDiff(PatchingTest):
    def diff(self, before, after, *flags):
        sides = (side if isinstance(side, list) else [side] for side in (before, after))
        return cutrace("diff", *(self.folder_of(*side) for side in sides), *flags)

    def document(self, *words):
        return json.loads(self.diff(*words, "--format=json").stdout)

    def changes(self, before, after, section="line"):
        return {
            (figure["name"], figure["figure"]): tuple(
                figure[side] and figure[side] / MS for side in ("before", "after")
            )
            for figure in self.document(before, after)["figures"]
            if figure["changed"] and figure["section"] == section
        }

    def test_step_time_leads_and_the_line_that_grew_is_named(self):
        self.assertRegex(
            self.diff(loop(), loop(tokenize_ms=10)).stdout,
            r"^before: .*\nafter: .*\n\nstep .*\nstep time +p50 +10.0 ms +16.0 ms +\+60.0%\n(?s:.*)"
            r"\ncause, in each step .*\nhost-work +time +4.00 ms +10.0 ms +\+150%\n"
            r"\nline, in each step .*\n"
            r"data.py:31 tokenize +host-work +4.00 ms +10.0 ms +\+150%\n\n",
        )

    def test_noise_and_more_steps_change_no_line(self):
        for after in (loop(4.9, 5.3, 1.1), loop(steps=300)):
            for section in ("cause", "line"):
                self.assertEqual(self.changes(loop(), after, section), {})
        self.assertEqual(self.changes(loop(), loop(4.9, 5.3, 1.1), "step"), {})
        usual, slower = [loop(4), loop(4), loop(12)], [loop(11), loop(12), loop(13)]
        self.assertEqual(self.changes(usual, slower), {})
        self.assertEqual(len(self.changes([loop(4)] * 3, slower)), 1)

    def test_lines_that_an_edit_moved_are_matched(self):
        for shift in (2, 7, -2):
            self.assertEqual(self.changes(loop(), loop(shift=shift)), {})
        self.assertEqual(
            self.changes(loop(), loop(add_ms=3, shift=2)),
            {("model.py:92 (was :90) forward", "busy"): (1, 3)},
        )
        self.assertEqual(
            self.changes(loop(), loop(mm_ms=1, add_ms=5)),
            {("model.py:88 forward", "busy"): (5, 1), ("model.py:90 forward", "busy"): (1, 5)},
        )

    def test_a_line_that_is_put_between_two_is_new(self):
        def model(*lines):
            return Built([("busy", ms, f"model.py:{line} forward") for line, ms in lines])

        self.assertEqual(
            self.changes(model((8, 5), (9, 1)), model((8, 5), (9, 4), (10, 1))),
            {("model.py:9 forward", "busy"): (None, 4)},
        )

    def test_a_packages_line_is_named_with_the_programs_own(self):
        def chat(line, ms):
            return Built([("busy", 2), ("syncing", ms, f"chat.py:{line} main", SAMPLE)])

        name = "transformers/generation/utils.py:3071 from chat.py:20 (was :18)"
        self.assertEqual(self.changes(chat(18, 1), chat(20, 6)), {(name, "syncing"): (1, 6)})

    def test_runs_with_no_steps_are_compared_whole(self):
        before, after = loop(400, 500, steps=0), loop(900, 500, steps=0)
        self.assertEqual(self.document(before, after)["budget_per"], "run")
        self.assertEqual(
            self.changes(before, after), {("data.py:31 tokenize", "host-work"): (400, 900)}
        )

    def test_what_only_one_side_could_see_is_no_change(self):
        unsampled = Built([("unexplained", 4), ("busy", 6)], sampled=False)
        whole = loop(400, 500, 100, steps=0)
        for after, note in ((unsampled, "no sampler"), (whole, "not every process")):
            self.assertEqual(self.changes(loop(), after, "cause"), {})
            self.assertIn(note, " ".join(self.document(loop(), after)["notes"]))

    def test_steps_of_different_loops_are_not_compared(self):
        # Each fix makes the run no slower, but puts the work of many steps into one.
        for name in ("readback_stall", "queue_full"):
            document = self.document(Patched(f"{name}.full"), Patched(f"{name}.full.fixed"))
            self.assertIn("different loops", " ".join(document["notes"]))
            self.assertNotIn("step", [figure["section"] for figure in document["figures"]])
        longer = self.document(loop(marked_by=""), loop(steps=900, marked_by=""))
        self.assertEqual((longer["budget_per"], longer["notes"]), ("step", []))

    def test_fail_over_fails_a_slower_step(self):
        for after, status, line in (
            (loop(5), 0, r"ok +--fail-over 10: .* from 10.0 ms to 11.0 ms \(\+10.0%\)"),
            (loop(1), 0, r"ok .*\(-30.0%\)"),
            (loop(5.1), 1, r"BROKEN +--fail-over 10: .*\(\+11.0%\)"),
            ([loop(4), loop(4), loop(40)], 0, "ok "),
        ):
            result = self.diff(loop(), after, "--fail-over", 10)
            self.assertEqual(result.returncode, status)
            self.assertRegex(result.stdout.splitlines()[-1], f"^{line}")
        self.assertEqual(self.diff(loop(), loop(40)).returncode, 0)
        self.assertEqual(self.diff(loop(), loop(), "--fail-over", "ten").returncode, 2)
        to_file = self.diff(loop(), loop(9), "--fail-over=0", "-o", self.new_folder() / "d.json")
        self.assertEqual((to_file.returncode, "BROKEN" in to_file.stderr), (1, True))

    def test_fail_over_never_passes_on_missing_evidence(self):
        unmarked = loop(marked_by="")
        for before, after, reason in (
            (loop(), loop(steps=0), "no steps were found in the later side"),
            (loop(), [loop(), loop(steps=0)], "no steps were found in a process"),
            (Patched("slow_free.light"), loop(), "full mode"),
            (loop(), loop().set(exit_status=1), "status 1"),
            (loop(), loop().set(used=1 << 20), "damaged"),
            (loop(), unmarked, "the same NVTX range"),
            (unmarked, Built([("busy", 1)], steps=900, marked_by=""), "different loops"),
        ):
            with self.subTest(reason):
                result = self.diff(before, after, "--fail-over=50", "--format=json")
                limit = json.loads(result.stdout)["fail_over"]
                self.assertEqual((result.returncode, limit["verdict"]), (1, "unknown"))
                self.assertIn(reason, limit["reason"])


class BudgetRules(PatchingTest):
    def judged(self, capture, *rules):
        limits = (f"--limit={rule}" for rule in rules)
        result = cutrace("check", self.folder_of(capture), "--format=json", *limits)
        self.assertIn(result.returncode, (0, 1), result.stderr)
        document = json.loads(result.stdout)
        self.assertEqual(document["passed"], result.returncode == 0)
        self.assertEqual(document["passed"], all(r["verdict"] == "ok" for r in document["rules"]))
        return {rule["rule"]: rule for rule in document["rules"]}

    def assert_verdicts(self, capture, **rules_by_verdict):
        expected = {rule: way for way, rules in rules_by_verdict.items() for rule in rules.split()}
        found = self.judged(capture, *expected)
        self.assertEqual({rule: found[rule]["verdict"] for rule in found}, expected)

    def test_shares_and_steps(self):
        self.assert_verdicts(
            loop(),
            ok="gpu.busy>=60% gpu.idle<40.5% idle.host-work==40% idle.python-gc==0% "
            "step.p50<11ms step.p99<=10ms step.mean>9ms step.count==100",
            broken="gpu.busy>60% idle.host-work<5% step.p50<10ms step.p99<9ms",
        )
        found = self.judged(loop(), "gpu.busy>80%", "step.p50<1s").values()
        self.assertEqual(
            [(rule["value"], rule["unit"]) for rule in found], [(0.6, "share"), (10 * MS, "ns")]
        )

    def test_every_gpu_must_hold(self):
        folder = self.folder_of(Built([("busy", 10)], [("busy", 3), ("launching", 7)]))
        self.assertRegex(
            cutrace("check", folder, "--limit=gpu.busy>80%").stdout,
            r"^BROKEN  gpu.busy>80%: it is 30.0% on GPU 1 in ",
        )

    def test_unexplained_time_may_be_any_sampled_cause(self):
        self.assert_verdicts(
            Built([("busy", 90), ("host-work", 3), ("unexplained", 7)]),
            ok="idle.host-work<11% idle.host-work>2% idle.launching<1% idle.unexplained<8%",
            broken="idle.host-work<3% idle.host-work>10% idle.unexplained<5%",
            unknown="idle.host-work<5% idle.host-work>5% idle.host-work!=5% idle.gil-wait==0%",
        )

    def test_missing_evidence_cannot_be_judged(self):
        everything = "gpu.busy>1% idle.launching<99% step.p50<1h"
        self.assert_verdicts(Patched("slow_free.light"), unknown=everything)
        self.assert_verdicts(loop().set(exit_status=1), unknown=everything)
        self.assert_verdicts(loop(steps=0), unknown="step.p50<1h step.count==0", ok="gpu.busy>1%")
        self.assert_verdicts(loop(sampled=False), unknown="idle.python-gc<99%", ok="gpu.busy>1%")
        self.assert_verdicts(loop().set(gpu_dropped=5), unknown="gpu.busy>99% idle.launching<1%")

    def test_a_malformed_rule_says_what_it_needs(self):
        folder = self.folder_of(loop())
        for rule, needs in (
            ("gpu.busy>80", "percentage"),
            ("gpu.busy>180%", "percentage"),
            ("gpu.busy>%", "percentage"),
            ("gpu.busy>nan%", "percentage"),
            ("idle.busy<5%", "host-work"),
            ("step.p50<5%", "time"),
            ("kernel.*nothing*.count==0", "no call or kernel"),
        ):
            result = cutrace("check", folder, "--limit", rule)
            self.assertEqual((result.returncode, needs in result.stderr), (2, True), rule)

    def test_wildcards_leave_pointers_alone(self):
        capture = Patched().with_work("void blas::sgemm_nn<8>(float*)", 1, MS)
        capture.with_work("hgemm(half*)", 2, MS).with_work("hgemm(half*, int)", 4, MS)
        counts = {"*gemm*": 7, "sgemm*": 1, "*_nn": 1, "blas::*": 1, "hgemm(half*)": 2, "*": 11}
        self.assert_verdicts(
            capture, ok=" ".join(f"kernel.{name}.count=={n}" for name, n in counts.items())
        )
