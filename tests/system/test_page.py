"""The HTML report, in Chromium. With CUTRACE_TEST_SCREENSHOTS=DIR it keeps what it saw."""

import os
import re
from pathlib import Path

from harness import CAPTURES, program, report, virtual_time
from page_case import PageTest


def contrast(a, b):
    def luminance(color):
        parts = [int(color[i : i + 2], 16) / 255 for i in (1, 3, 5)]
        linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    return max(luminance(a), luminance(b)) / min(luminance(a), luminance(b))


class Page(PageTest):
    def test_it_opens_on_the_answer_and_needs_no_network(self):
        self.open(self.recorded("slow_free.light"))
        self.assertEqual(self.browser.texts("main h2")[0], "Findings")
        self.open(self.recorded("slow_free.full"))
        self.assertEqual(self.browser.texts("main h2")[0], "Budget")
        self.assertEqual(self.browser.texts(".finding h3")[0], "hidden-wait · 144 ms · measured")
        requests = self.browser.seen("Network.requestWillBeSent")
        self.assertEqual([one["request"]["url"] for one in requests], [self.page.as_uri()])
        self.assertIn("Copyright (c) 2022 Leon Sorokin", self.page.read_text())

    def test_the_keyboard_leads_from_a_finding_to_the_kernel(self):
        self.open(self.recorded("slow_free.full"))
        self.tab_to("e.textContent == 'On the timeline'")
        self.browser.press("Enter")
        self.assertRegex(self.selection(), r"^cudaFree, 109 ms.* waited 108 ms for fill\(int")
        self.assertEqual(self.focused("e.tagName"), "CANVAS")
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
        self.browser.value("timeline.canvas.scrollIntoView()")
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

    def test_live_memory_stays_until_the_free_returns(self):
        self.open(self.recorded("slow_free.full"))
        self.click("#memory summary")
        self.click("#memory .scroll > button")
        rows = [(int(at[:-3]), size) for at, size in self.figures("Live memory over time")]
        self.assertEqual({size for at, size in rows if 431 < at < 540}, {"64 MiB"})
        self.assertEqual({size for at, size in rows if at > 540}, {"0 B"})
        # Here the last free is the last call, so only the chart's last point is after it.
        self.open(self.recorded("slow_free.light"))
        self.click("#memory summary")
        self.click("#memory .scroll > button")
        sizes = [size for _, size in self.figures("Live memory over time")]
        self.assertEqual(sizes[-2:], ["64 MiB", "0 B"])

    def test_zooming_keeps_the_selection_in_view(self):
        def view():
            return self.browser.value("[timeline.from, timeline.to]")

        self.open(self.recorded("slow_free.full"))
        self.click(".finding a")
        self.browser.press("ArrowLeft", "Home")
        self.assertRegex(self.selection(), "^cudaLaunchKernel")
        start, end = self.browser.value(
            "['start', 'end'].map(k => timeline.spans[k][timeline.selected])"
        )
        for _ in range(8):
            self.click("#timeline button")
        first, last = view()
        self.assertTrue(first < start < end < last < first + 3e6)
        self.browser.value("timeline.canvas.focus(), timeline.show(0, 1e6)")
        self.browser.press("+")
        self.assertAlmostEqual(sum(view()) / 2, (start + end) / 2)
        self.click("#timeline button:nth-of-type(3)")
        self.assertAlmostEqual(view()[1] - view()[0], 1.5 * (end - start))

    def test_whole_names_open_by_mouse_and_by_keyboard(self):
        capture = self.recorded("pytorch")
        self.open(capture)
        wholes = [kernel["name"] for kernel in report(capture)[0]["kernels"]]
        self.assertEqual(len({row[0] for row in self.figures("GPU work")}), len(wholes) + 2)
        self.assertNotIn(wholes[0], self.visible("body")[0])
        self.click("#kernels summary")
        self.assertIn(wholes[0], self.visible("#kernels")[0])
        for whole in wholes[1:]:
            self.tab_to("e.tagName == 'SUMMARY'")
            self.browser.press("Enter")
            self.assertIn(whole, self.focused("e.parentNode.innerText"))

        self.click(".finding summary")
        self.assertIn(wholes[0], self.visible("#findings")[0])
        self.browser.value("timeline.goTo(timeline.tracks.at(-1).first).focus()")
        self.assertIn("FillFunctor<float>", self.selection())
        self.tab_to("e.textContent == 'Whole name'")
        self.browser.press("Enter")
        self.assertIn(self.visible("#timeline code")[0], wholes[3:])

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
                    "host",
                    "alarm",
                ]
            }
            papers.add(color["paper"])
            for back in list(color)[:3]:
                for front in list(color)[3:]:
                    self.assertGreater(contrast(color[front], color[back]), 4.5, (front, back))
            for back in ("code", "library"):
                frame = self.browser.value(f"themeColor('{back}')")
                self.assertGreater(contrast(color["ink"], frame), 4.5, back)
            self.assertLessEqual(self.browser.value("document.documentElement.scrollWidth"), width)
            if folder := os.environ.get("CUTRACE_TEST_SCREENSHOTS"):
                Path(folder, f"{scheme}-{width}.png").write_bytes(self.browser.screenshot())
        self.assertEqual(len(papers), 2)

    @virtual_time
    def test_a_million_events_are_small_and_quick_and_a_span_shows_each(self):
        run = self.scenario("busy_threads", 2, 2500, env={"DOUBLE_BASE_NS": "5000"})
        self.open(run.folder)
        seconds = self.browser.processor_seconds()
        self.assertGreater(self.browser.value("pages[0].timeline.events"), 1_000_000)
        self.assertLess(self.page.stat().st_size, 10_000_000)
        self.assertTrue(0 < seconds < 2, seconds)
        counted = self.browser.value("timeline.spans.count.reduce((a, b) => a + b)")
        self.assertEqual(counted, self.browser.value("pages[0].timeline.events"))
        middle = self.browser.value("Math.round(timeline.spans.start[timeline.tracks[1].first])")
        self.open(run.folder, "--from", f"{middle}ns", "--to", f"{middle + 20_000_000}ns")
        self.assertEqual(self.browser.value("timeline.spans.count.reduce((a, b) => a | b)"), 1)

    @virtual_time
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
        self.click("#processes a")
        self.assertTrue(re.match("rank 0, ", self.browser.texts("header p")[0]))
