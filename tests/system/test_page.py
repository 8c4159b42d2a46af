"""The HTML report, in Chromium. With CUTRACE_TEST_SCREENSHOTS=DIR it keeps what it saw."""

import os
import re
from pathlib import Path

from browser import Browser
from harness import CAPTURES, TracingTest, output_of, program, report, timed


def contrast(a, b):
    def luminance(color):
        parts = [int(color[i : i + 2], 16) / 255 for i in (1, 3, 5)]
        linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    return max(luminance(a), luminance(b)) / min(luminance(a), luminance(b))


class Page(TracingTest):
    browser = None

    def setUp(self):
        if Page.browser is None:
            Page.browser = Browser()
            self.addClassCleanup(Page.browser.close)

    def open(self, *words):
        self.page = self.new_folder() / "report.html"
        output_of("report", *words, "--format", "html", "-o", self.page)
        seconds = self.browser.open(self.page.as_uri())
        self.assertEqual(self.browser.errors(), [])
        return seconds

    def tab_to(self, test):
        for _ in range(200):
            self.browser.press("Tab")
            if self.browser.value(f"(e => {test})(document.activeElement)"):
                return
        self.fail(f"the keyboard does not reach {test}")

    def selection(self):
        return self.browser.texts(".selection")[0]

    def figures(self, title):
        rows = f"""[...document.querySelectorAll('table[aria-label="{title}"] tbody tr')]"""
        return self.browser.value(f"{rows}.map(row => [...row.cells].map(c => c.textContent))")

    def test_it_opens_on_the_findings_and_needs_no_network(self):
        self.open(self.recorded("slow_free.full"))
        self.assertEqual(self.browser.texts("main h2")[0], "Findings")
        self.assertEqual(self.browser.texts(".finding h3")[0], "hidden-wait · 144 ms · measured")
        requests = self.browser.seen("Network.requestWillBeSent")
        self.assertEqual([one["request"]["url"] for one in requests], [self.page.as_uri()])
        self.assertIn("Copyright (c) 2022 Leon Sorokin", self.page.read_text())

    def test_the_keyboard_leads_from_a_finding_to_the_kernel(self):
        self.open(self.recorded("slow_free.full"))
        self.tab_to("e.textContent == 'On the timeline'")
        self.browser.press("Enter")
        self.assertRegex(self.selection(), r"^cudaFree, 109 ms.* waited 108 ms for fill\(int")
        self.tab_to("e.tagName == 'CANVAS'")
        self.browser.press("Enter")
        self.assertRegex(self.selection(), r"^fill\(int.*108 ms.*stream 7. Submitted by cudaLaunch")
        self.browser.press("ArrowUp", "ArrowLeft")
        self.assertRegex(self.selection(), "^cudaLaunchKernel, .* on thread 633")
        shown = "timeline.to - timeline.from"
        before = self.browser.value(shown)
        self.browser.press("+")
        self.assertAlmostEqual(self.browser.value(shown) / before, 0.5)
        self.browser.press("Home")
        self.assertGreater(self.browser.value(shown), 500e6)

    def test_the_mouse_selects_zooms_and_pans(self):
        self.open(self.recorded("slow_free.full"))
        box = self.browser.value("timeline.canvas.getBoundingClientRect().toJSON()")
        x, y = box["right"] - 60, box["top"] + 35
        click = {"button": "left", "clickCount": 1}
        self.browser.mouse("mousePressed", x, y, **click)
        self.browser.mouse("mouseReleased", x, y, **click)
        self.assertRegex(self.selection(), "^cudaFree, 109 ms")
        self.browser.mouse("mouseWheel", x, y, deltaX=0, deltaY=-100)
        self.browser.settle()
        zoomed = self.browser.value("timeline.from")
        self.assertGreater(zoomed, 100e6)
        self.browser.mouse("mousePressed", x - 300, y, **click)
        self.browser.mouse("mouseMoved", x - 200, y, button="left")
        self.browser.mouse("mouseReleased", x - 200, y, **click)
        self.assertLess(self.browser.value("timeline.from"), zoomed - 10e6)

    def test_waiting_and_own_cost_are_apart_and_set_against_size(self):
        self.open(self.recorded("slow_free.full"))
        apart = self.figures("cudaFree: own cost and waiting, apart")
        self.assertEqual([row[0].split()[1] for row in apart if row[1] == "1"], ["µs"] * 4)
        self.assertEqual([row[0].split()[1] for row in apart if row[2] == "1"], ["ms"] * 4)
        sizes = self.figures("cudaFree: latency against size")
        self.assertEqual([row[0] for row in sizes], ["1 MiB", "4 MiB", "16 MiB", "64 MiB"])
        self.assertEqual(sizes[-1][1], "109 ms")
        self.assertIn("64 MiB", [row[1] for row in self.figures("Live memory over time")])

    def test_latency_against_live_allocations(self):
        self.open(CAPTURES / "v1/idle_managed.cutrace")
        rows = self.figures("Median latency against live managed allocations")
        self.assertEqual(
            [row[0] for row in rows], ["0", "1", "5", "10", "50", "200", "500", "1,000"]
        )
        self.assertIn("no effect", self.browser.texts("#live-count")[0])

    def test_tables_sort_by_keyboard(self):
        capture = self.recorded("pytorch")
        self.open(capture)
        self.browser.value("document.getElementById('calls').focus()")
        self.tab_to("e.textContent == 'count'")
        counts = sorted(call["count"] for call in report(capture)[0]["calls"])
        for expected in (counts[::-1], counts):
            self.browser.press("Enter")
            shown = [int(row[1].replace(",", "")) for row in self.figures("Calls")]
            self.assertEqual(shown, expected[:25])
        self.assertLessEqual(max(len(row[0]) for row in self.figures("GPU work")), 90)

    def test_every_finding_has_evidence_that_its_links_reach(self):
        for packed in CAPTURES.glob("v1/findings/*.full.cutrace.gz"):
            self.open(self.recorded(packed.name.removesuffix(".cutrace.gz")))
            reached = self.browser.value("""[...document.querySelectorAll('.finding')].map(card =>
                [...card.querySelectorAll('a')]
                    .map(a => (a.click(), !!document.querySelector(a.hash))))""")
            self.assertTrue(all(links and all(links) for links in reached), packed.name)
            self.assertEqual(self.browser.errors(), [])

    def test_light_and_dark_are_readable_on_wide_and_narrow_screens(self):
        self.open(self.recorded("slow_free.full"))
        self.addCleanup(self.browser.resize, 1200, 900)
        papers = set()
        for scheme, width in (("dark", 400), ("dark", 1200), ("light", 400), ("light", 1200)):
            self.browser.resize(width, 1085)
            self.browser.prefer(scheme)
            self.browser.settle()
            color = {
                name: self.browser.value(f"themeColor('{name}')")
                for name in [
                    "paper",
                    "panel",
                    "on-bar",
                    "ink",
                    "faint",
                    "call",
                    "wait",
                    "gpu",
                    "range",
                ]
            }
            papers.add(color["paper"])
            for back in list(color)[:3]:
                for front in list(color)[3:]:
                    self.assertGreater(contrast(color[front], color[back]), 4.5, (front, back))
            self.assertLessEqual(self.browser.value("document.documentElement.scrollWidth"), width)
            if folder := os.environ.get("CUTRACE_TEST_SCREENSHOTS"):
                Path(folder, f"{scheme}-{width}.png").write_bytes(self.browser.screenshot())
        self.assertEqual(len(papers), 2)

    @timed
    def test_a_million_events_are_small_and_quick_and_a_span_shows_each(self):
        # Paced, since at the double's own speed two cores cannot collect every GPU record.
        run = self.scenario("busy_threads", 2, 2500, env={"DOUBLE_BASE_NS": "5000"})
        seconds = self.open(run.folder)
        self.assertGreater(self.browser.value("pages[0].timeline.events"), 1_000_000)
        self.assertLess(self.page.stat().st_size, 10_000_000)
        self.assertLess(seconds, 2)
        counted = self.browser.value("timeline.spans.count.reduce((a, b) => a + b)")
        self.assertEqual(counted, self.browser.value("pages[0].timeline.events"))
        middle = self.browser.value("Math.round(timeline.spans.start[timeline.tracks[1].first])")
        self.open(run.folder, "--from", f"{middle}ns", "--to", f"{middle + 20_000_000}ns")
        self.assertEqual(self.browser.value("timeline.spans.count.reduce((a, b) => a | b)"), 1)

    @timed
    def test_a_job_opens_on_its_straggler(self):
        folder = self.new_folder()
        for rank in range(18):
            env = {"RANK": str(rank), "SLOW": "100" if rank == 17 else "0"}
            self.trace(
                program("static"), "steps", 5, 1000, env=env | {"CUTRACE_OUTPUT": str(folder)}
            )
        self.open(folder)
        self.assertRegex(self.browser.texts("header")[0], "Straggler: rank 17, ")
        self.assertRegex(self.browser.texts("header p")[0], "^rank 17, ")
        self.assertEqual(len(self.figures("Processes")), 18)
        self.browser.value("document.querySelector('#processes a').click()")
        self.assertTrue(re.match("rank 0, ", self.browser.texts("header p")[0]))
