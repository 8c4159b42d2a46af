"""Every table in every format, and what the outputs say of several GPUs."""

import contextlib
import csv
import json
import re
import sqlite3

from harness import (
    CAPTURES,
    MS,
    ROOT,
    SPIN,
    Run,
    TracingTest,
    cutrace,
    eventually,
    output_of,
    program,
    report,
    virtual_time,
)
from page_case import PageTest
from test_card import card
from test_kernel_lines import LinesTest
from test_python import PYTHONS
from test_tensors import start_cases

RELEASED_CSV = {
    "findings": "id,confidence,call,time_ns,culprit,site,function,range,summary,advice",
    "calls": "name,runtime_name,count,errors,total_ns,min_ns,p50_ns,p90_ns,p99_ns,max_ns,"
    "startup_ns,wait_ns",
    "kernels": "name,count,total_ns,min_ns,max_ns",
    "allocations": "site,function,call,kind,allocations,live,live_bytes,max_age_ns",
    "ranges": "name,style,count,total_ns,min_ns,max_ns",
}


def table_names():
    """From the command itself, so that a new table is tested without being listed here."""
    refusal = cutrace("report", "--table", "nvtx_sum").stderr
    names = re.search(r"the text has: processes, (.*);", refusal)[1].split(", ")
    assert {"findings", "devices", "spans"} <= set(names), names
    return names


def csv_table(path, name):
    return list(csv.reader(output_of("report", path, "--format=csv", "--table", name).splitlines()))


def text_rows(path, *tables):
    text = output_of("report", path, *(f"--table={name}" for name in tables))
    return [re.split(r"  +", line.strip()) for line in text.splitlines()]


def trace_events(path):
    return json.loads(output_of("export", path, "--format=perfetto"))["traceEvents"]


def on_two_gpus(test, scenario, **options):
    env = {"DOUBLE_DEVICES": "2"} | options.pop("env", {})
    return test.scenario(scenario, env=env, **options)


def database_of(test, path, *words):
    file = test.new_folder() / "run.sqlite"
    output_of("export", path, "-o", file, *words)
    return test.enterContext(contextlib.closing(sqlite3.connect(file)))


@virtual_time
class EveryFormat(PageTest, LinesTest):
    def test_each_table_has_its_rows_in_each_format(self):
        words = (program("sites_static"), "busy_for", 3000)
        on_real_clock = Run(self.new_folder(), words, "full", card(), True, {})
        names, filled = table_names(), set()
        # Between them, these have rows for every table.
        paths = [
            *map(self.recorded, ("pytorch", "ping_pong.full")),
            *map(self.copied, ("graph_wait", "killed")),
            self.recorded("counters.dram", shelf="kernels"),
            on_two_gpus(self, "one_thread_two_gpus").folder,
            CAPTURES / "v2/budget/graph_replay.cutrace.gz",
            start_cases(self, "too_large").wait().folder,
            self.trace(program("sites_static"), "strays").folder,
            self.trace(program("ranks"), "even", 0, 1, "id").folder,
            self.lines().folder,
            on_real_clock.wait().folder,
        ]
        for path in paths:
            (process,) = report(path)
            database = database_of(self, path)
            heading = output_of("report", path, "--table=spans").split("\n\n")[0]
            self.open(path)
            for name in sorted(set(names) - filled):
                with self.subTest(path=path.name, table=name):
                    columns, *rows = csv_table(path, name)
                    stored = database.execute(f"SELECT * FROM CUTRACE_{name.replace('-', '_')}")
                    self.assertLessEqual(set(columns[3:-1]), {c[0] for c in stored.description})
                    self.assertEqual(len(stored.fetchall()), len(rows))
                    text = output_of("report", path, "--table", name).removeprefix(heading)
                    self.assertTrue(text.strip())
                    if not rows:
                        continue
                    filled.add(name)
                    self.assertGreater(len(text.strip().splitlines()), 1)
                    shown = "card figure" if name == "card-over-time" else name
                    self.assertTrue(self.browser.texts(f"#{shown} td, #{shown} article"))
                    key = {"unfinished": "unfinished_launches"}.get(name, name.replace("-", "_"))
                    listed = process.get(key) or process["calls"][0][key]
                    if isinstance(process.get(key), list):
                        self.assertEqual(len(listed), len(rows))
        self.assertEqual(set(names) - filled, set())

    def test_released_csv_tables_keep_their_columns(self):
        capture = self.recorded("pytorch")
        for name, columns in RELEASED_CSV.items():
            later = "gain_ns,claimed_ns,job" if name == "findings" else "job"
            self.assertEqual(
                ",".join(csv_table(capture, name)[0]), f"host,rank,pid,{columns},{later}"
            )

    def test_cells_keep_their_types_and_cover_the_run(self):
        capture = self.recorded("underfilled", shelf="kernels")
        (launch, *_) = report(capture)[0]["launches"]
        query = "SELECT grid, total_ns, waves_per_sm, green_context, block_limits_warps"
        for words in ((), ("--to", "1ms")):
            database = database_of(self, capture, *words)
            self.assertEqual(
                database.execute(f"{query}, max_queued_ns FROM CUTRACE_LAUNCHES").fetchone(),
                (
                    str(launch["grid"][0]),
                    launch["total_ns"],
                    launch["waves_per_sm"],
                    0,
                    launch["block_limits"]["warps"],
                    launch["max_queued_ns"],
                ),
            )


@virtual_time
class SeveralGpus(PageTest):
    def test_each_gpu_has_its_own_busy_time(self):
        folder = on_two_gpus(self, "one_thread_two_gpus").folder
        (process,) = report(folder)
        time, gpus = process["time"], {gpu["ordinal"]: gpu for gpu in process["devices"]}
        for ordinal, busy_ns in enumerate((100 * MS, 300 * MS)):
            gpu = gpus[ordinal]
            self.assertAlmostEqual(gpu["busy_ns"], busy_ns, delta=MS / 4)
            self.assertEqual((gpu["runs"], gpu["run_ns"]), (11, gpu["busy_ns"]))
            self.assertEqual(gpu["busy_ns"] + gpu["idle_ns"], time["span_ns"])
        self.assertAlmostEqual(time["gpu_busy_ns"], 300 * MS, delta=MS)

        rows = [row[:2] for row in text_rows(folder)]
        self.assertIn(["GPU 0 busy", "100 ms"], rows)
        self.assertIn(["GPU 1 busy", "300 ms"], rows)
        self.assertIn(["GPU", "name"], rows)
        self.assertNotIn("GPU busy", [row[0] for row in rows])
        self.assertRegex(output_of("report", folder), r"spin.*: 11 runs on GPU 0, 100 ms")

        metrics = output_of("export", folder, "--format=prometheus")
        series = re.findall(r'(?m)^cutrace_gpu_busy_seconds_total\{.*device="(\d)"} (.*)', metrics)
        self.assertEqual(
            {int(ordinal): float(seconds) for ordinal, seconds in series},
            {ordinal: gpu["busy_ns"] / 1e9 for ordinal, gpu in gpus.items()},
        )
        self.open(folder)
        self.assertIn("GPUs", self.visible("main h2"))
        self.assertEqual(
            [(row[0], row[3]) for row in self.figures("GPUs")], [("0", "100 ms"), ("1", "300 ms")]
        )

    def test_one_gpu_needs_no_number(self):
        capture = self.recorded("slow_free.full")
        names = [row[0] for row in text_rows(capture)]
        self.assertIn("GPU busy", names)
        self.assertNotIn("GPU", names)
        calls = [event for event in trace_events(capture) if event["cat"] == "cuda_runtime"]
        self.assertEqual({"device" in call.get("args", {}) for call in calls}, {False})

    def test_diff_sees_a_gpu_that_another_hides(self):
        # Some GPU is busy for 300 ms in both runs.
        before = on_two_gpus(self, "one_thread_two_gpus").folder
        after = on_two_gpus(self, "free_of_other_gpu").folder
        figures = json.loads(output_of("diff", before, after, "--format=json"))["figures"]
        self.assertEqual(
            {row["name"]: row["verdict"] for row in figures if row["name"].endswith(" busy")},
            {"GPU 0 busy": "up", "GPU 1 busy": "down"},
        )

    def test_a_job_goes_by_each_ranks_busiest_gpu(self):
        folders = [
            on_two_gpus(self, scenario, env={"RANK": str(rank), "WORLD_SIZE": "2"}).folder
            for rank, scenario in enumerate(("one_thread_two_gpus", "sync_through_other_gpu"))
        ]
        (job,) = json.loads(output_of("report", *folders, "--format=json"))["jobs"]
        self.assertEqual(
            [[round(gpu["busy_ns"] / MS) for gpu in row["devices"]] for row in job["overview"]],
            [[100, 300], [10, 100]],
        )
        # One after the other, the second rank's two GPUs were busy for 110 ms.
        self.assertEqual(
            job["straggler"]["reason"],
            "its busiest GPU worked for 300 ms, against the others' median of 100 ms",
        )
        self.assertRegex(output_of("report", *folders, "--table=processes"), r" 100 ms +GPU 1\b")
        self.open(*folders)
        self.assertEqual(self.figures("Processes")[1][6:8], ["100 ms", "1"])

    def test_calls_and_copies_name_their_gpus(self):
        folder = on_two_gpus(self, "peer_copies").folder
        events = trace_events(folder)
        launches = [event["args"] for event in events if event["name"] == "cudaLaunchKernel"]
        self.assertEqual([launch["device"] for launch in launches], [1, 0, 1])
        copies = [event["args"] for event in events if event["cat"] == "gpu_memcpy"]
        self.assertEqual([(copy["device"], copy["peer"]) for copy in copies], [(0, 1)] * 2)
        self.open(folder)
        said = self.browser.value(
            "[...timeline.spans.start.keys()].map(span => describeSpan(timeline, span))"
        )
        for start, part, count in (
            ("cudaLaunchKernel", "It was for GPU 1.", 2),
            ("copy", "Its other end is GPU 1.", 2),
            (SPIN, "GPU 1", 0),
        ):
            self.assertEqual(sum(s.startswith(start) and part in s for s in said), count, said)

    def test_paging_between_gpus_is_shown(self):
        folder = on_two_gpus(self, "managed_between_gpus").folder
        rows = report(folder)[0]["paging"]["allocations"]
        moved = {row["device"]: row["from_peer_bytes"] for row in rows}
        self.assertEqual(moved, {0: 9 * 4 << 20, 1: 10 * 4 << 20})
        text = output_of("report", folder, "--table=paging", env={"COLUMNS": "72"})
        lines = text[text.index("paging of") :].splitlines()
        self.assertIn("GPU to GPU", lines[0])
        self.assertLessEqual(max(map(len, lines)), 72)
        self.assertNotIn("GPU to GPU", output_of("report", self.recorded("ping_pong.full")))
        moves = [e["args"] for e in trace_events(folder) if e["name"] == "pages between GPUs"]
        turns = ([(0, 1), (1, 0)] * 10)[:19]
        self.assertEqual([(move["peer"], move["device"]) for move in moves], turns)
        stored = database_of(self, folder).execute(
            "SELECT srcDeviceId, dstDeviceId FROM CUPTI_ACTIVITY_KIND_MEMCPY "
            "WHERE copyKind = 13 ORDER BY start"
        )
        self.assertEqual(stored.fetchall(), turns)


class Spans(TracingTest):
    def test_an_attach_leaves_one_in_the_processes_own_capture(self):
        run = self.start_ready(program("static"), "service", mode="light")
        output_of("attach", run.child.pid, "--for", "100ms", "-o", self.new_folder())
        (span,) = eventually(lambda: [s for s in report(run.folder)[0]["spans"] if s["until_ns"]])
        self.assertEqual(span["kind"], "attach")
        self.assertLess(span["from_ns"], span["until_ns"])

    @virtual_time
    def test_they_say_when_cupti_was_on(self):
        words = (program("static"), "one_thread_two_gpus")
        for mode, kinds in (("full", ["gpu-records"]), ("light", [])):
            process = self.trace(*words, mode=mode, env={"DOUBLE_DEVICES": "2"}).process
            self.assertEqual([span["kind"] for span in process["spans"]], kinds)
            for span in process["spans"]:
                self.assertLess(span["from_ns"], process["duration_ns"])
                self.assertIsNone(span["until_ns"])


class DeepStacks(TracingTest):
    def test_text_shows_the_innermost_frames_and_the_page_has_all(self):
        script = ROOT / "tests/system/python_stacks.py"
        run = self.trace(PYTHONS[0], script, "deep", "main", 500, mode="light")
        (finding,) = run.process["findings"]
        self.assertGreaterEqual(len(finding["stack"]), 128)
        text = output_of("report", run.folder, "--table=findings")
        # Every other layer is a framework's, and is left out.
        self.assertEqual(re.findall(r"layer(\d+)", text), [str(i) for i in range(499, 486, -2)])
        self.assertRegex(text, r"\n    \.\.\. and \d+ more: --format json\n")
        self.assertIn("layer400", output_of("report", run.folder, "--format=html"))
