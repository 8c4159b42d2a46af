"""Whatever a program calls its kernels, ranges and files stays text, and tells them apart."""

import contextlib
import csv
import json
import os
import re
import shutil
import sqlite3
import subprocess

from browser import Browser
from harness import (
    SPIN,
    TracingTest,
    cutrace,
    installed_tool,
    output_of,
    program,
    report,
    virtual_time,
)

MARKUP = b"""=1+1</script><img src=x onerror="window.ran=1">{{data}}'); DROP TABLE StringIds;--"""
ODD = MARKUP + b'\\",\n\r\x1b[2J\xff\xc2\x9b\xe2\x80\xae\xe6\xa0\xb8'
SHOWN = MARKUP.decode() + '\\",\\x0a\\x0d\\x1b[2J\\xff\\xc2\\x9b\\xe2\\x80\\xae核'
KERNEL = b'=<b id=x>",\n\x1b\xff\\'.ljust(len(SPIN), b"_")
KERNEL_SHOWN = '=<b id=x>",\\x0a\\x1b\\xff\\____'
UTF8 = {"LANG": "C.UTF-8"}


@virtual_time
class Names(TracingTest):
    def setUp(self):
        odd = self.new_folder() / os.fsdecode(b'=a"\n\x1b<i>\\\xff')
        shutil.copy(program("sites_static"), odd)
        content = self.trace(odd, "named_range", os.fsdecode(ODD)).captures()[0].read_bytes()
        self.capture = odd.with_name(f"{odd.name}.cutrace")
        self.capture.write_bytes(content.replace(SPIN.encode(), KERNEL))

    def test_the_terminal(self):
        other = self.recorded("slow_free.full", self.capture.parent)
        for words in (
            ["report", self.capture.parent, "--table=ranges", "--table=processes", "--call=all"],
            ["report", self.capture.parent],
            ["report", f"{self.capture}.absent"],
            ["diff", other, self.capture, "--all"],
            ["check", self.capture, "--limit", "findings.all==0"],
        ):
            for env in ({}, UTF8):
                result = cutrace(*words, env=env | {"COLUMNS": "160"})
                text = result.stdout + result.stderr
                self.assertTrue(text.replace("\n", "").isprintable(), words)
                self.assertTrue(env or text.isascii(), words)
                self.assertIn("\\x1b", text)

    def test_json_has_the_whole_name(self):
        text = output_of("report", self.capture, "--format", "json")
        self.assertTrue(text.isascii() and "\x1b" not in text)
        self.assertEqual(
            json.loads(text)["processes"][0]["ranges"][0]["name"], ODD.decode(errors="replace")
        )

    def test_csv_has_no_formula(self):
        def cells(table):
            text = output_of("report", self.capture, "--format", "csv", "--table", table)
            rows = list(csv.reader(text.splitlines()))
            self.assertEqual({len(row) for row in rows}, {len(rows[0])})
            return [cell for row in rows for cell in row]

        self.assertIn(f"'{KERNEL_SHOWN}", cells("cuda_gpu_kern_sum"))
        self.assertIn(f":{SHOWN}", cells("nvtx_sum"))
        self.assertIn(f"'{SHOWN}", cells("ranges"))
        for table in ("findings", "kernels", "allocations"):
            self.assertEqual([cell for cell in cells(table) if cell.startswith("=")], [])

    def test_sql(self):
        path = self.capture.with_name("odd.sqlite")
        output_of("export", self.capture, "--format", "sqlite", "-o", path)
        with contextlib.closing(sqlite3.connect(path)) as database:
            self.assertEqual(
                list(database.execute("select distinct text from NVTX_EVENTS")), [(SHOWN,)]
            )
            self.assertIn((KERNEL_SHOWN,), list(database.execute("select value from StringIds")))

    def test_perfetto(self):
        trace = json.loads(output_of("export", self.capture, "--format", "perfetto"))
        self.assertLessEqual(
            {SHOWN, KERNEL_SHOWN}, {event["name"] for event in trace["traceEvents"]}
        )

    def test_metric_labels(self):
        text = output_of("export", self.capture, "--format", "prometheus")
        self.assertIn(r'{program="=a\"\\x0a\\x1b<i>\\\\xff",', text)
        subprocess.run(
            [installed_tool("promtool"), "check", "metrics"], input=text, text=True, check=True
        )

    def test_the_page(self):
        page = self.capture.with_name("odd.html")
        output_of("report", self.capture, "--format", "html", "-o", page)
        browser = Browser()
        self.addCleanup(browser.close)
        browser.open(page.as_uri())
        self.assertEqual(browser.errors(), [])
        self.assertEqual(
            browser.value("[window.ran, document.querySelector('img, b, i')]"), [None, None]
        )
        self.assertEqual(browser.texts("#ranges td")[0][:60], MARKUP.decode()[:60])
        self.assertNotRegex(browser.texts("main")[0], "[\x00-\x1f\u202e]")
        browser.value("document.querySelector('.finding a').click()")
        self.assertIn("for =<b id=x>", browser.texts(".selection")[0])


class LongNames(TracingTest):
    HINT = "--format json and --format html have them whole"

    def printed(self, capture, columns):
        text = output_of("report", capture, "--table", "kernels", env={"COLUMNS": str(columns)})
        self.assertEqual(" ".join(text.split()).count(self.HINT), 1)
        rows = text[text.index("GPU work") :].split("\n\n")[0].splitlines()[1:]
        self.assertLessEqual(max(map(len, rows)), columns)
        return [row.split("  ")[0] for row in rows if not row.startswith(("copy", "memset"))]

    def test_each_of_pytorchs_kernels_prints_as_no_other_could(self):
        capture = self.recorded("pytorch")
        wholes = [
            re.sub(r"^void |\(anonymous namespace\)::", "", name)
            for name in report(capture)[0].kernels()
        ]
        for columns in (72, 80, 100, 140):
            for whole, shown in zip(wholes, self.printed(capture, columns), strict=True):
                pattern = ".*".join(map(re.escape, shown.split("...")))
                self.assertEqual([name for name in wholes if re.fullmatch(pattern, name)], [whole])
        for shown, part in zip(
            self.printed(capture, 100),
            ("sgemm_256x128", "sum_functor", "launch_clamp_scalar", "FillFunctor", "FillFunctor"),
            strict=True,
        ):
            self.assertIn(part, shown)

    def test_columns_line_up_whatever_the_script(self):
        # Wide, narrow but past U+FFFF, wide but below U+3000, and combining.
        for name, columns in (("核心", 4), ("𝐚𝐛", 2), ("⌚⌚", 4), ("e\u0301e\u0301", 2)):
            run = self.trace(program("sites_static"), "named_range", name)
            text = output_of("report", run.folder, "--table=ranges", env=UTF8)
            heading, *rows = text[text.index("NVTX range  ") :].splitlines()
            row = next(row for row in rows if row.startswith(name))
            self.assertEqual(len(row) - len(name) + columns, len(heading), text)

    def test_short_names_need_no_hint(self):
        text = output_of("report", self.recorded("slow_free.full"))
        self.assertNotIn(self.HINT, " ".join(text.split()))
