"""The Python module, in processes that were started with cutrace and without."""

import json
import textwrap

from harness import CAPTURES, MODES, ON_GPU, TracingTest, doubles_only, report
from python_module import LOADS, PYTHON, block_under, with_package
from test_frameworks import installed

STARTS = (None, *MODES)
SLOW_FREE = CAPTURES / "v2/slow_free.cutrace"


class ModuleTest(TracingTest):
    def begin(self, code, mode=None, env=None, **options):
        code = "import cutrace, json, sys, warnings\n" + textwrap.dedent(code)
        env = with_package(self.new_folder()) | (env or {})
        return self.start(PYTHON, "-c", code, mode=mode, env=env, **options)

    def result(self, code, **options):
        return json.loads(self.begin(code, **options).wait().stdout)

    def results(self, code, modes=STARTS):
        """Side by side, since PyTorch is slow to import."""
        if ON_GPU and not installed("torch"):
            self.skipTest("PyTorch is not installed")
        runs = [
            self.begin("from training import *\n" + textwrap.dedent(code), mode) for mode in modes
        ]
        return [json.loads(run.wait().stdout) for run in runs]


class Profile(ModuleTest):
    def test_each_stretch_has_its_own_work_again_and_again(self):
        code = """
            runs = []
            for steps in (30, 40, 50):
                with cutrace.profile() as run:
                    train(steps)
                runs.append(run)
                train(3)
            print(json.dumps([[run.table("kernels"), run.findings, str(run)] for run in runs]))"""
        for stretches in self.results(code):
            counts = [sum(row["count"] for row in kernels) for kernels, _, _ in stretches]
            self.assertEqual(counts, [30, 40, 50])
            _, findings, summary = stretches[-1]
            self.assertEqual(
                (findings[0]["id"], findings[0]["site"]), ("host-blocked", f"training.py:{LOADS}")
            )
            self.assertIn(findings[0]["summary"].split(" waited")[0], summary)
            self.assertLessEqual(len(summary.splitlines()), 24)
            self.assertNotIn("_profile.py", summary)

    def test_the_manuals_example_has_its_steps_and_ranges(self):
        code = "batches, model = range(20), lambda batch: train(1)\ntrain(1)\n"
        code += block_under("python.md", "Record a stretch").replace("print(run)", "")
        code += "print(json.dumps([run.report['processes'][0]['steps'], run.table('ranges')]))"
        for steps, ranges in self.results(code):
            self.assertEqual((steps["found_by"], steps["range"]), ("nvtx", "step"))
            self.assertEqual(
                {row["name"]: row["count"] for row in ranges}, {"step": 19, "forward": 20}
            )

    def test_an_exception_passes_and_the_stretch_is_kept(self):
        code = """
            try:
                with cutrace.profile("kept") as run:
                    train(5)
                    raise KeyError
            except KeyError:
                print(json.dumps([run.table("kernels")[0]["count"], run.path.parent.name]))"""
        self.assertEqual(self.results(code, modes=(None, "light")), [[5, "kept"]] * 2)

    @doubles_only
    def test_a_forked_child_leaves_its_parents_stretch_alone(self):
        code = """
            import os
            with cutrace.profile() as run:
                train(5)
                child = os.fork()
                if child != 0:
                    _, status = os.wait()
                    train(5)
            if child != 0:
                print([run.table("kernels")[0]["count"], status])"""
        self.assertEqual(self.results(code), [[10, 0]] * 3)

    @doubles_only
    def test_a_graph_stops_it_with_a_warning_where_that_is_the_only_safe_way(self):
        code = """
            import ctypes
            driver = ctypes.CDLL("libcuda.so.1")
            stream, graph = ctypes.c_void_p(), ctypes.c_void_p()
            with warnings.catch_warnings(record=True) as said, cutrace.profile() as run:
                train(5)
                driver.cuStreamCreate(ctypes.byref(stream), 1)
                driver.cuStreamBeginCapture_v2(stream, 0)
                driver.cuStreamEndCapture(stream, ctypes.byref(graph))
                driver.cuGraphInstantiateWithFlags(ctypes.byref(graph), graph, 0)
                driver.cuGraphLaunch(graph, stream)
            print(json.dumps([(str(one.message), one.filename) for one in said]))"""
        plain, light = self.results(code, modes=(None, "light"))
        self.assertEqual(light, [])
        ((message, file),) = plain
        self.assertIn("force=True", message)
        self.assertEqual(file, "<string>")

    @doubles_only
    def test_what_cannot_be_recorded_fails_before_the_block_and_says_why(self):
        def refusal(opening, **options):
            code = f"""
                try:
                    with {opening}:
                        print("ran")
                except cutrace.Error as error:
                    print(json.dumps(str(error)))"""
            run = self.begin(code, **options).wait()
            return json.loads(run.stdout), run.captures()

        self.assertIn("being recorded already", refusal("cutrace.profile(), cutrace.profile()")[0])
        self.assertIn("cannot use /proc/x", refusal("cutrace.profile('/proc/x')")[0])
        self.assertIn(
            "CUDA does not start", refusal("cutrace.profile()", env={"DOUBLE_NO_DEVICE": "1"})[0]
        )
        message, left = refusal("cutrace.profile()", env={"CUTRACE_CUPTI": "/no/libcupti.so"})
        self.assertIn("/no/libcupti.so", message)
        self.assertEqual(left, [])


@doubles_only
class Load(ModuleTest):
    def test_it_has_the_reports_findings_budget_and_tables(self):
        findings, budget, calls = self.result(f"""
            run = cutrace.load({str(SLOW_FREE)!r})
            print(json.dumps([run.findings, run.budget, run.table("calls")]))""")
        (process,) = report(SLOW_FREE)
        self.assertEqual(
            findings, [{"pid": process["pid"], "rank": None, **one} for one in process["findings"]]
        )
        self.assertEqual(
            {row["name"]: row["count"] for row in calls},
            {row["name"]: row["count"] for row in process["calls"]},
        )
        (device,) = process["budget"]["devices"]
        self.assertEqual(
            sum(row["time_ns"] for row in budget), device["busy_ns"] + device["idle_ns"]
        )

    def test_a_folder_of_ranks_prints_as_the_jobs_summary(self):
        summary, ranks = self.result(f"""
            import shutil
            for rank in range(3):
                shutil.copy({str(CAPTURES)!r} + f"/v1/live/rank{{rank}}.cutrace.gz", ".")
            run = cutrace.load(".")
            print(json.dumps([str(run), sorted({{row["rank"] for row in run.table("calls")}})]))""")
        self.assertIn("straggler: rank 1", summary)
        self.assertEqual(ranks, [0, 1, 2])

    def test_bad_input_names_its_cause(self):
        missing, unknown = self.result(f"""
            said, run = [], cutrace.load({str(SLOW_FREE)!r})
            for step in (lambda: cutrace.load("--all"), lambda: run.table("x")):
                try:
                    step()
                except cutrace.Error as error:
                    said.append(str(error))
            print(json.dumps(said))""")
        self.assertRegex(missing, "/--all.*No such file")
        self.assertIn("kernels", unknown)


@doubles_only
class Marks(ModuleTest):
    def test_untraced_they_load_nothing(self):
        run = self.begin("""
            @cutrace.range("outer")
            def work():
                cutrace.step()
                with cutrace.range("inner"):
                    return 7
            print(work(), "libcutrace" in open("/proc/self/maps").read())""").wait()
        self.assertEqual((run.stdout, run.captures()), ("7 False\n", []))

    def test_they_reach_a_whole_runs_capture_with_any_name(self):
        code = """
            from training import train
            train(1)
            for name in ("größe", 7, "lone \\udcff"):
                cutrace.range(name)(train)(1)"""
        for mode in MODES:
            ranges = self.begin(code, mode).wait().process["ranges"]
            self.assertEqual({row["name"] for row in ranges}, {"größe", "7", "lone \\udcff"})
