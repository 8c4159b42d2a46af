"""The benchmark of findings: its cases' labels, its runner on the doubles, and its scorer.

The findings and times that the scorer is given here are made up.
"""

import importlib
import os
import subprocess
import sys
import unittest
from unittest import mock

from harness import BUILD, COMMAND, DOUBLES, MS, ROOT, TracingTest, clean_environment

BENCH = ROOT / "bench/findings"
sys.path.append(str(BENCH))
catalog, light_scoring, measuring, results, scoring = map(
    importlib.import_module, ["catalog", "light_scoring", "measuring", "results", "scoring"]
)

STAND_IN = """
import sys, unittest.mock
sys.modules[__name__] = sys.modules[__name__ + ".numpy"] = unittest.mock.MagicMock()
"""

CASES = """
import ctypes, os, time

def use_cuda():
    assert ctypes.CDLL("libcudart.so.13").cudaDeviceSynchronize() == 0

# case: NAME_napping
# cause: host-blocked
# after: report
# slow with: NAP=0.1
def NAME_napping(cured):
    assert cured == ("NAP" not in os.environ)
    os.mkdir(os.environ["CUPY_CACHE_DIR"])
    use_cuda()
    time.sleep(float(os.environ.get("NAP", 0)))  # blame

# case: NAME_broken
# cause: host-work
# after: report
def NAME_broken(cured):
    assert not cured, "the cure is broken"  # blame

# case: NAME_healthy
# cause: none
def NAME_healthy(cured):
    use_cuda()
"""


class Labels(TracingTest):
    def test_every_case_has_a_function_and_every_cpp_file_a_target(self):
        targets = (BENCH / "meson.build").read_text()
        for case in catalog.all_cases():
            with self.subTest(case.name):
                source = (BENCH / case.set / case.file).read_text()
                if case.framework != "cpp":
                    self.assertIn(f"\ndef {case.name}(cured: bool)", source)
                    continue
                self.assertIn(f'{{"{case.name}", {case.name}}}', source)
                self.assertIn(f"'{case.set}/{case.file}'", targets)

    def test_a_blamed_line_belongs_to_the_case_above_it(self):
        source = self.new_folder() / "jax_made_up.py"
        source.write_text(CASES)
        found = [(case.cause, case.lines) for case in catalog.cases_in(source)]
        self.assertEqual(found, [("host-blocked", [15]), ("host-work", [21]), (None, [])])
        source.write_text(CASES.replace("# blame", ""))
        with self.assertRaisesRegex(catalog.CaseError, "NAME_napping .* needs"):
            catalog.cases_in(source)

    def test_cases_are_chosen_by_name_set_framework_or_cause(self):
        cases = catalog.all_cases()
        names = [case.name for case in catalog.chosen(cases, ["pool-release", "quiet_server"])]
        self.assertLessEqual({"query_workspace", "quiet_server"}, set(names))
        self.assertNotIn("row_uploads", names)
        self.assertEqual({case.framework for case in catalog.chosen(cases, ["jax"])}, {"jax"})
        with self.assertRaisesRegex(catalog.CaseError, "is called 'nothing'"):
            catalog.chosen(cases, ["nothing"])


class Running(TracingTest):
    def measure(self, files, timeout=60):
        root, self.kept = self.new_folder(), self.new_folder()
        (root / "later").mkdir()
        for name, text in files.items():
            (root / name).write_text(text)
        variables = {"LD_LIBRARY_PATH": str(DOUBLES), "PYTHONPATH": str(root)}
        with mock.patch.dict(os.environ, clean_environment() | variables, clear=True):
            runner = measuring.Runner(BUILD, self.new_folder(), timeout, root)
        with mock.patch("sys.stderr"):
            return {
                one.case.name: one for one in runner.measure(catalog.all_cases(root), self.kept)
            }

    def test_cases_run_past_a_failure_and_are_scored_again_from_their_folder(self):
        files = {}
        for name in ("jax", "cupy"):
            files |= {
                f"{name}.py": STAND_IN,
                f"later/{name}_made_up.py": CASES.replace("NAME", name),
            }
        measured = self.measure(files)
        for name in ("jax", "cupy"):
            napping, broken, healthy = (
                measured[f"{name}_{case}"] for case in ("napping", "broken", "healthy")
            )
            self.assertEqual((napping.error, healthy.error, healthy.slow_ns), (None, None, None))
            self.assertGreaterEqual(min(napping.slow_ns, napping.traced_ns), 100 * MS)
            self.assertEqual(napping.real_gain_ns, napping.slow_ns - napping.cured_ns)
            self.assertRegex(broken.error, r"(?s)^cured: it ended with status 1.*cure is broken$")
        self.assertCountEqual(results.load_results([self.kept]), measured.values())

        words = ["--case", "findings", "--build", BUILD, "--score", self.kept]
        again = subprocess.run(
            [ROOT / "tools/scripts/bench.sh", *words], cwd=ROOT, capture_output=True, text=True
        )
        self.assertEqual((again.returncode, again.stderr), (1, ""))
        self.assertIn("Set 'later': 4 of 6 cases ran", again.stdout)
        self.assertIn("In light: 4 of 4 cases ran", again.stdout)
        self.assertIn("jax_broken failed. cured:", again.stdout)

    def test_a_missing_framework_and_a_missing_program_are_named(self):
        measured = self.measure(
            {
                "jax.py": "import no_such_framework",
                "later/jax_made_up.py": CASES,
                "later/cpp_unbuilt.cu": "// case: unbuilt\n// cause: none\n",
            }
        )
        self.assertIn("No module named 'no_such_framework'", measured["NAME_napping"].error)
        self.assertIn("cpp_unbuilt", measured["unbuilt"].error)

    def test_a_case_that_hangs_is_ended(self):
        hanging = "# case: hanging\n# cause: none\nimport signal\nsignal.pause()\n"
        measured = self.measure({"cupy.py": STAND_IN, "later/cupy_hanging.py": hanging}, 0.2)
        self.assertIn("traced: it gave no answer in 0.2 s", measured["hanging"].error)

    def test_a_capture_that_cannot_be_read_is_a_failure(self):
        result = results.Result(catalog.Case("lost", "first", "cpp_a.cu", None, []), ROOT)
        self.assertRegex(scoring.judge(COMMAND, result).result.error, "(?s)^report: .*lost")


def finding(name, site="torch_a.py:7", **more):
    return {"id": name, "site": site, "own_site": None, "stack": []} | more


def judged(*findings, cause="host-work", among="first", cured_ms=600, error=None):
    case = catalog.Case("made_up", among, "torch_a.py", cause, [7, 9])
    result = results.Result(case, ROOT, 1000 * MS, cured_ms * MS, error=error)
    return scoring.Judged(result, list(findings))


class Scoring(unittest.TestCase):
    def test_only_the_first_finding_counts_and_it_needs_cause_and_line(self):
        self.assertTrue(judged(finding("host-work", "first/torch_a.py:9")).is_right)
        self.assertFalse(judged().is_right)
        self.assertFalse(judged(finding("hot-line"), finding("host-work")).is_right)
        for site in ("torch_a.py:70", "my_torch_a.py:7", "app+0x1a", None):
            self.assertFalse(judged(finding("host-work", site)).is_right)

    def test_a_line_in_a_library_counts_as_the_innermost_line_of_the_case(self):
        def stack(*lines):
            own = [{"file": "/x/torch_a.py", "line": line} for line in lines]
            return [{"file": None, "line": None}, *own]

        self.assertTrue(judged(finding("host-work", "a.py:1", own_site="torch_a.py:7")).is_right)
        self.assertTrue(judged(finding("host-work", "a.py:1", stack=stack(7, 3))).is_right)
        self.assertFalse(judged(finding("host-work", "a.py:1", stack=stack(3, 7))).is_right)
        self.assertFalse(judged(finding("host-work", "torch_a.py:3", stack=stack(7))).is_right)

    def test_the_expected_findings_gain_is_held_against_the_real_one(self):
        for gain_ms, is_close in {299: False, 300: True, 500: True, 501: False}.items():
            one = judged(finding("leak", gain_ns=0), finding("host-work", gain_ns=gain_ms * MS))
            self.assertEqual(one.is_close, is_close)
        self.assertFalse(judged(finding("host-work", gain_ns=None)).is_close)
        self.assertFalse(judged(finding("host-work", gain_ns=0), cured_ms=1000).is_close)

    def test_sets_are_scored_apart_and_together(self):
        text = scoring.describe(
            [
                judged(finding("hot-line", gain_ns=450 * MS), cause="hot-line"),
                judged(finding("hot-line"), finding("first-use"), cause=None),
                judged(finding("host-work", "torch_a.py:8"), among="later"),
                judged(finding("leak"), cause=None, among="later"),
                judged(cause=None, among="later", error="traced: it ended early"),
            ]
        )
        lines = [" ".join(line.split()) for line in text.splitlines()]
        row = "made_up first torch hot-line hot-line at line 7 right 1,000 at most 450 400 yes"
        self.assertIn(row, lines)
        self.assertIn("NOT LINE 7,9", text)
        self.assertIn("made_up later torch leak at line 7", lines)
        first = lines.index("Set 'first': 2 of 2 cases ran")
        self.assertTrue(all(line.endswith(": met") for line in lines[first + 1 : first + 4]))
        self.assertEqual(
            lines[lines.index("Together: 4 of 5 cases ran") + 1 :][:3],
            [
                "First finding has the right cause and line 1 of 2 target 9 of 10: MISSED",
                "Gain is within 25% of the cure's 1 of 2 target 3 of 4: MISSED",
                "Healthy programs with a false finding 1 of 2 target 0: MISSED",
            ],
        )
        self.assertIn("model-labelled", lines[-1])

    def test_light_is_held_against_the_labels_and_the_busy_share_of_full(self):
        def busy(one, share, name):
            one.case.name, one.busy_share = name, share
            return one

        in_full = [busy(judged(), 0.5, name) for name in "abc"]
        in_light = [
            busy(judged(finding("host-work")), 0.59, "a"),
            busy(judged(finding("hot-line")), 0.39, "b"),
            busy(judged(finding("hot-line"), finding("leak"), cause=None), None, "c"),
        ]
        text = light_scoring.describe_light(in_light, in_full)
        self.assertEqual(
            [" ".join(line.split()) for line in text.splitlines()[1:]],
            [
                "a host-work host-work at line 7 right 50.0% 59.0% yes",
                "b host-work hot-line at line 7 WRONG 50.0% 39.0% NO",
                "c none leak at line 7 WRONG 50.0% - NO",
                "",
                "In light: 3 of 3 cases ran",
                "Busy share is within 10 points of full's 1 of 3 target all: MISSED",
                "First finding has the right cause and line 1 of 2 target 8 of 10: MISSED",
                "Healthy programs with a false finding 1 of 1 target 0: MISSED",
            ],
        )
