"""Each export, read by the tool that it is for."""

import contextlib
import csv
import json
import re
import sqlite3
import struct
import subprocess

from browser import Browser
from harness import MS, SPIN, TracingTest, cutrace, installed_tool, output_of, report, virtual_time
from nvidia_tools import tool
from perfetto_engine import Perfetto

FIGURES = "Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns)"
NSYS_HEADERS = {
    "cuda_api_sum": f"Time (%),Total Time (ns),Num Calls,{FIGURES},Name",
    "cuda_gpu_kern_sum": f"Time (%),Total Time (ns),Instances,{FIGURES},Name",
    "cuda_gpu_mem_time_sum": f"Time (%),Total Time (ns),Count,{FIGURES},Operation",
    "cuda_gpu_mem_size_sum": f"Total (MB),Count,{FIGURES.replace('ns', 'MB')},Operation",
    "nvtx_sum": f"Time (%),Total Time (ns),Instances,{FIGURES},Style,Range",
    "nvtx_gpu_proj_sum": "Range,Style,Total Proj Time (ns),Total Range Time (ns),Range Instances,"
    + ",".join(f"Proj {figure}" for figure in FIGURES.split(","))
    + ",Total GPU Ops,Avg GPU Ops,Avg Range Lvl,Avg Num Child",
}


def csv_rows(*words):
    return list(csv.DictReader(output_of("report", "--format", "csv", *words).splitlines()))


def add_paging_events(path):
    """One of each kind, of 4,096 bytes or faults, at the end of the first chunk."""
    content = bytearray(path.read_bytes())
    (start,), chunk = struct.unpack_from("<Q", content, 64), 4096
    while (header := struct.unpack_from("<II", content, chunk))[0] != 12:
        chunk += header[1]
    (committed,) = struct.unpack_from("<Q", content, chunk + 16)
    for kind in range(4):
        event = (6, 5, kind, 0, 0, start + 1000, start + 3000, 1 << 40, 4096)
        struct.pack_into("<4BI4Q", content, chunk + 64 + committed + 40 * kind, *event)
    struct.pack_into("<Q", content, chunk + 16, committed + 160)
    path.write_bytes(content)
    return path


class PerfettoExport(TracingTest):
    def load(self, *words):
        browser = Browser()
        self.addCleanup(browser.close)
        trace = Perfetto(
            self, browser, output_of("export", "--format", "perfetto", *words).encode()
        )
        self.assertEqual(trace.complaints(), [])
        return trace

    def test_perfetto_finds_every_call_kernel_flow_range_and_counter(self):
        captures = [
            self.recorded("pytorch"),
            add_paging_events(self.recorded("default_stream.full.fixed")),
        ]
        trace = self.load(*captures)
        processes = report(*captures)
        counts = dict(trace.rows("category, count(*)", "from slice group by category"))
        self.assertEqual(
            counts["cuda_runtime"] + counts["cuda_driver"],
            sum(sum(process.counts().values()) for process in processes),
        )
        kernels = sum(sum(process.kernels().values()) for process in processes)
        self.assertEqual((counts["kernel"], counts["user_annotation"]), (kernels, 1000))
        self.assertEqual(
            trace.rows(
                "count(*)",
                """from flow join slice a on a.id = slice_out join slice b on b.id = slice_in
                where b.category = 'kernel' and a.name like '%Launch%' and
                extract_arg(a.arg_set_id, 'args.correlation') =
                extract_arg(b.arg_set_id, 'args.correlation')""",
            ),
            [[kernels]],
        )
        self.assertIn(["GPU 0 stream 7"], trace.rows("name", "from thread"))
        self.assertEqual(
            trace.rows(
                "max(value)",
                "from counter c join counter_track t on t.id = c.track_id "
                "where t.name = 'live device allocations'",
            ),
            [[max(process.memory("device", "peak")[0] for process in processes)]],
        )

    def events(self, *words):
        return json.loads(output_of("export", "--format", "perfetto", *words))["traceEvents"]

    def test_a_time_window_keeps_what_touches_it(self):
        capture = self.recorded("pytorch")
        inside = [
            event
            for event in self.events(capture)
            if event["ph"] == "X"
            and event["ts"] <= 810_000
            and event["ts"] + event["dur"] >= 800_000
        ]
        part = self.events(capture, "--from", "800ms", "--to", "0.81s")
        self.assertGreater(len(inside), 100)
        self.assertEqual([e["ts"] for e in part if e["ph"] == "X"], [e["ts"] for e in inside])

    def test_a_time_window_with_nothing_in_it_gets_a_warning(self):
        capture, file = self.recorded("pytorch"), self.new_folder() / "part"
        for verb, format_name in (("export", "perfetto"), ("report", "html")):
            for start, is_empty in (("800ms", False), ("5min", True)):
                result = cutrace(
                    verb, capture, "--format", format_name, "--from", start, "-o", file
                )
                self.assertEqual(result.returncode, 0)
                self.assertEqual("no event lies between" in result.stderr, is_empty)

    @virtual_time
    def test_a_wait_names_its_kernel_and_each_allocation_moves_the_counter(self):
        events = self.events(self.scenario("free_behind_kernel").folder)
        (waited,) = [
            e["args"] for e in events if e["name"] == "cudaFree" and "wait_ns" in e["args"]
        ]
        self.assertEqual(waited["waited_for"], SPIN)
        events = self.events(self.scenario("churn", 3).folder)
        live = [event["args"]["allocations"] for event in events if event["name"] == "live device"]
        self.assertEqual(live, [1, 0] * 3)

    def test_a_wrapped_ring_is_said_to_be_partial(self):
        run = self.scenario("churn", 20_000, env={"CUTRACE_MAX_SIZE": "1M"})
        self.assertRegex(
            cutrace("export", run.folder, "--format", "perfetto").stderr, r"holds the last \d+"
        )


class SqliteExport(TracingTest):
    def export(self, *captures):
        path = self.new_folder() / "export.sqlite"
        output_of("export", *captures, "--format", "sqlite", "-o", path)
        return path

    def query(self, path, text):
        with contextlib.closing(sqlite3.connect(path)) as database:
            return database.execute(text).fetchall()

    def test_queries_for_nsight_systems_agree_with_the_report(self):
        capture = self.recorded("pytorch")
        path, (process,) = self.export(capture), report(capture)
        kernels = self.query(
            path,
            """select s.value, count(*), sum(k.end - k.start), min(r.globalTid >> 24 & 0xffffff)
            from CUPTI_ACTIVITY_KIND_KERNEL k join StringIds s on s.id = k.demangledName
            join CUPTI_ACTIVITY_KIND_RUNTIME r using (correlationId) group by 1 order by 3 desc""",
        )
        self.assertEqual(
            kernels, [(k["name"], k["count"], k["total_ns"], 2016) for k in process["kernels"]]
        )
        short = "select value from StringIds join CUPTI_ACTIVITY_KIND_KERNEL on id = shortName"
        self.assertIn(("reduce_kernel",), self.query(path, short))
        self.assertEqual(
            self.query(path, "select count(*) from CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"), [(1000,)]
        )
        self.assertEqual(
            self.query(path, "select name, smCount from TARGET_INFO_GPU"), [("NVIDIA H200", 132)]
        )

    def test_allocations_shapes_results_and_memory_kinds(self):
        path = self.export(self.scenario("churn", 2).folder)
        usage = "select memoryOperationType, memKind, address > 0 from CUDA_GPU_MEMORY_USAGE_EVENTS"
        self.assertEqual(self.query(path, usage), [(0, 2, 1), (1, 2, 1)] * 2)
        path = self.export(self.scenario("steps", 1, 1).folder)
        shapes = "select distinct gridX, blockZ from CUPTI_ACTIVITY_KIND_KERNEL"
        self.assertEqual(self.query(path, shapes), [(1, 1)])
        results = "select distinct returnValue from CUPTI_ACTIVITY_KIND_RUNTIME"
        self.assertEqual(self.query(path, results), [(0,)])
        self.assertIn((1,), self.query(self.export(self.scenario("errors").folder), results))
        path = self.export(self.scenario("transfers").folder)
        kinds = "select distinct srcKind from CUPTI_ACTIVITY_KIND_MEMCPY where copyKind = 2"
        self.assertEqual(self.query(path, kinds), [(2,)])

    def test_page_faults_and_migrations(self):
        path = self.export(add_paging_events(self.recorded("slow_free.full")))
        moves = """select copyKind, bytes, end - start from CUPTI_ACTIVITY_KIND_MEMCPY
            where virtualAddress"""
        self.assertEqual(sorted(self.query(path, moves)), [(11, 4096, 2000), (12, 4096, 2000)])
        faults = """select numberOfPageFaults from CUDA_UM_GPU_PAGE_FAULT_EVENTS
            join CUDA_UM_CPU_PAGE_FAULT_EVENTS using (address)"""
        self.assertEqual(self.query(path, faults), [(4096,)])

    def test_processes_with_one_pid_stay_apart(self):
        path = self.export(self.recorded("slow_free.full"), self.recorded("slow_free.full"))
        self.assertEqual(
            self.query(path, "select count(distinct globalPid), max(pid) from CUTRACE_PROCESSES"),
            [(2, 633)],
        )

    def test_it_needs_a_file(self):
        self.export(capture := self.recorded("slow_free.full"))
        self.assertIn("add -o FILE", cutrace("export", capture, "--format", "sqlite").stderr)

    def test_nsys_stats_reads_it_and_agrees_with_our_tables(self):
        nsys = tool("nsys")
        captures = [
            self.recorded("pytorch"),
            add_paging_events(self.recorded("pageable_copy.full")),
        ]
        path = self.export(*captures)
        subprocess.run(
            [
                nsys,
                "stats",
                "-f",
                "csv",
                "-r",
                ",".join(NSYS_HEADERS),
                "-o",
                path.parent / "t",
                path,
            ],
            capture_output=True,
            check=True,
        )
        for table in NSYS_HEADERS:
            theirs = list(csv.DictReader((path.parent / f"t_{table}.csv").read_text().splitlines()))
            ours = csv_rows("--table", table, *captures)
            self.assertEqual((len(ours), list(ours[0])), (len(theirs), list(theirs[0])))
            name = "Range" if table.startswith("nvtx") else list(ours[0])[-1]
            ours = {row[name]: row for row in ours}
            for row in theirs:
                for key, value in row.items():
                    own = ours[row[name]][key]
                    if "Med" in key or "StdDev" in key:
                        self.assertAlmostEqual(
                            float(own), float(value), delta=0.1 + 0.02 * float(value)
                        )
                    elif own != value:
                        self.assertAlmostEqual(
                            float(own), float(value), delta=0.11 if "." in own else 0
                        )


class Csv(TracingTest):
    def test_the_headers_are_nsight_systems(self):
        capture = self.recorded("pytorch")
        for table, header in NSYS_HEADERS.items():
            lines = output_of("report", capture, "--format", "csv", "--table", table).splitlines()
            self.assertEqual(lines[0], header)
            self.assertGreater(len(lines), 1)

    def test_the_figures_are_the_reports(self):
        capture = self.recorded("slow_free.full")
        (row,) = csv_rows(capture, "--table", "cuda_gpu_kern_sum")
        (kernel,) = report(capture)[0]["kernels"]
        self.assertEqual(
            (row["Name"], row["Time (%)"], int(row["Total Time (ns)"]), int(row["Max (ns)"])),
            (kernel["name"], "100.0", kernel["total_ns"], kernel["max_ns"]),
        )
        self.assertAlmostEqual(float(row["Med (ns)"]), 17 * MS, delta=MS)
        for table in ("findings", "calls", "kernels", "allocations"):
            rows = csv_rows(capture, "--table", table)
            self.assertEqual([row["pid"] for row in rows], ["633"] * len(report(capture)[0][table]))


class PrometheusExport(TracingTest):
    def test_promtool_accepts_it_and_the_buckets_are_exact(self):
        folder = self.new_folder()
        captures = [
            self.recorded(name) for name in ("slow_free.full", "slow_free.full", "leak.light")
        ]
        output_of("export", *captures, "--format", "prometheus", "-o", folder / "cutrace.prom")
        self.assertEqual([path.name for path in folder.iterdir()], ["cutrace.prom"])
        text = (folder / "cutrace.prom").read_text()
        samples = [line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#"]
        values = dict(samples)
        self.assertEqual(len(values), len(samples))
        free = 'program="slow_free",host="vm",pid="633",call="cudaFree"'
        self.assertEqual(
            [
                values[f'cutrace_call_duration_seconds_bucket{{{free},le="{edge}"}}']
                for edge in ("0.001048576", "0.008388608", "0.067108864", "+Inf")
            ],
            ["0", "2", "3", "4"],
        )
        self.assertTrue(re.search(r'live_allocations{program="leak".*kind="device"} 201\n', text))
        check = subprocess.run(
            [installed_tool("promtool"), "check", "metrics"],
            input=text,
            text=True,
            capture_output=True,
        )
        self.assertEqual((check.returncode, check.stderr), (0, ""))
