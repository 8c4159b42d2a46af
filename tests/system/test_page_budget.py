"""The budget, steps, flame graph, states and stacks, in the page and in the exports."""

import re
import sys

from harness import (
    MS,
    OTHER,
    ROOT,
    SPIN,
    TracingTest,
    marked_line,
    program,
    virtual_time,
)
from page_case import PageTest
from test_tables import database_of, on_two_gpus, trace_events

SCRIPT, SOURCE = "tests/system/page_program.py", "tests/programs/ranges.cpp"
FLAME = "document.getElementById('flame').flame"
ODD_LINE = '<img src=x onerror="window.ran=1">\\x1b\\u202e.py:2'


def cpp_steps(test, count=40, **options):
    return test.trace(program("sites_static"), "steps_in_ranges", count, virtual=True, **options)


def python_steps(test):
    """On the real clock, since it is sampled."""
    return test.trace(sys.executable, ROOT / SCRIPT, "steps")


class BudgetPage(PageTest):
    def flames(self):
        """The time of each leaf, by its path."""
        leaves = self.browser.value(
            f"""{FLAME}.root.leaves().map(leaf => [
                leaf.ancestors().reverse().slice(1).map(frame => frame.data.name),
                leaf.data.value])"""
        )
        return {tuple(path): time for path, time in leaves}

    def choose(self, control, value):
        self.browser.value(
            f"(e => (e.value = '{value}', e.dispatchEvent(new Event('change'))))({FLAME}.{control})"
        )

    def select(self, kind, name, site=""):
        self.browser.value(
            f"""timeline.goTo([...timeline.spans.start.keys()].findLast(span =>
                timeline.tracks[timeline.spans.track[span]].kind == '{kind}'
                && timeline.names[timeline.spans.name[span]].startsWith('{name}')
                && timeline.places.at(timeline.spans.place[span]).site.startsWith('{site}')
            )).focus()"""
        )
        return self.browser.texts(".stack li")

    def test_it_opens_on_the_budget_and_a_slow_step_leads_to_the_timeline(self):
        run = cpp_steps(self)
        self.open(run.folder)
        self.assertEqual(self.visible("main h2")[:3], ["Budget", "Steps", "Flame graph"])
        self.assertRegex(self.visible(".answer")[0], r"^40 steps of 6\.\d+ ms.* idle")
        self.assertIn(["GPU busy", SPIN], [row[:2] for row in self.figures("Budget")])
        self.assertIn("Apache License", self.page.read_text())

        x, y = self.browser.value(
            """(({plot, slowest: [step]}) => {
                plot.over.scrollIntoView();
                const box = plot.over.getBoundingClientRect();
                return [box.x + plot.valToPos(step.first, 'x'),
                    box.y + plot.valToPos(step.total_ns, 'y')];
            })(document.getElementById('steps').chart)"""
        )
        for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
            self.browser.mouse(kind, x, y, button="left", clickCount=1)
        self.assertRegex(self.selection(), r"^step 25 \(slow: unexplained\), 36 ms")
        self.assertEqual(self.focused("e.tagName"), "CANVAS")
        shown_ns = self.browser.value("timeline.to - timeline.from")
        self.assertAlmostEqual(shown_ns, 1.3 * 36 * MS, delta=MS)

        self.browser.value("document.querySelector('.step-chart').focus()")
        self.browser.press("Home", "ArrowRight", "Enter")
        self.assertRegex(self.selection(), r"^step 1\b.*, 6 ms")
        self.click("#steps td button")
        self.assertRegex(self.selection(), "^step 25 ")

    def test_a_long_run_groups_its_steps_and_says_which_the_timeline_lacks(self):
        self.open(cpp_steps(self, 3000, env={"CUTRACE_MAX_SIZE": "1M"}).folder)
        self.browser.value("document.querySelector('.step-chart').focus()")
        self.browser.press("Enter")
        self.assertRegex(self.visible(".step-choice")[0], "^Steps 0 to 7, .* does not reach it")
        self.click("#steps td button")
        self.assertRegex(self.selection(), "^step 2985 .*, 36 ms")

    def test_the_flame_graph_adds_up_and_has_cpp_lines(self):
        run = cpp_steps(self)
        (gpu,) = run.process["budget"]["devices"]
        self.open(run.folder)
        flames = self.flames()
        self.assertEqual(sum(flames.values()), gpu["busy_ns"] + gpu["idle_ns"])
        (update,) = [path for path in flames if path[-1] == OTHER]
        self.assertAlmostEqual(flames[update], 40 * MS, delta=MS / 10)
        (frame,) = [frame for frame in update if "steps_in_ranges" in frame]
        self.assert_site(frame.split()[-1], SOURCE, "update")
        self.assertRegex(max(flames, key=flames.get)[-2], "^between ")
        for time in ("busy", "idle"):
            self.choose("time", time)
            self.assertEqual(sum(self.flames().values()), gpu[f"{time}_ns"])

        for kind, name in (("stream", OTHER), ("thread", "cudaLaunchKernel")):
            self.select("stream", OTHER)
            if kind == "thread":
                self.browser.press("Enter")
            self.assertTrue(self.selection().startswith(name))
            self.assertIn(frame, self.browser.texts(".stack li"))

    def test_the_flame_graph_zooms_and_searches_by_keyboard_and_mouse(self):
        def chosen():
            return self.browser.value("document.querySelector('.chosen rect').__data__.data.name")

        def width():
            return self.browser.value(f"{FLAME}.chosen.x1 - {FLAME}.chosen.x0")

        self.open(cpp_steps(self).folder)
        self.tab_to("e.className == 'flame'")
        self.browser.press(*["ArrowDown"] * 20)
        self.assertEqual(chosen(), "unexplained")
        self.assertRegex(self.visible(".frame-choice")[0], r"^unexplained: 1\d\d ms, 5\d.\d% idle")
        self.assertLess(width(), 0.6)
        self.browser.press("Enter")
        self.assertEqual(width(), 1)
        self.browser.press("/", *"OTHER(")
        self.assertRegex(self.visible(".found")[0], r"^Found 40 ms, 14\.\d%")
        self.browser.press("x")
        self.assertEqual(self.visible(".found"), ["Not found"])
        self.click("#flame button")
        self.assertEqual(chosen(), "all")
        self.browser.value("new Promise(go => setTimeout(go, 100))")
        self.click(f'#flame g[name="{OTHER}"] rect')
        self.assertEqual((chosen(), width()), (OTHER, 1))
        self.assertEqual(self.browser.errors(), [])

    def test_python_lines_and_states(self):
        lines = {mark: marked_line(SCRIPT, mark) for mark in ("submit", "tokenize", "load")}
        self.open(python_steps(self).folder)
        paths = self.flames()
        for function, cause in (("tokenize", "host work"), ("load", "host blocked")):
            frame = f"{function} {lines[function]}"
            self.assertIn(cause, [path[-1] for path in paths if frame in path])
            self.assertIn(frame, self.select("state", cause, lines[function]))
            self.assertRegex(self.selection(), rf"^{cause}, .* on state \d+")
        (work,) = [path for path in paths if "memset" in path[-1]]
        self.assertEqual(work[-3:-1], (f"forward {ODD_LINE}", f"submit {lines['submit']}"))
        self.assertNotIn("forward torch/module.py:2", work)
        self.click("#flame input[type=checkbox]")
        self.assertTrue(any("forward torch/module.py:2" in path for path in self.flames()))

        stack = self.select("stream", "memset")
        self.assertEqual(self.browser.texts(".stack .marked"), [f"submit {lines['submit']}"])
        self.assertEqual(
            [frame.split()[0] for frame in stack[-5:]],
            ["submit", "forward", "<lambda>", "forward", "<module>"],
        )
        self.browser.settle()
        self.assertEqual(
            self.browser.value("[window.ran, document.querySelector('img')]"), [None, None]
        )
        self.assertNotRegex(self.browser.texts("main")[0], "[\x00-\x1f\u202e]")

    @virtual_time
    def test_each_gpu_has_its_own_lines_and_flames(self):
        run = on_two_gpus(self, "one_thread_two_gpus")
        self.open(run.folder)
        for gpu in run.process["budget"]["devices"]:
            rows = self.figures(f"GPU {gpu['ordinal']}")
            self.assertEqual(len(rows), min(len(gpu["busy"] + gpu["idle"]), 5))
            self.choose("gpu", gpu["ordinal"])
            self.choose("time", "busy")
            self.assertEqual(sum(self.flames().values()), gpu["busy_ns"])

    @virtual_time
    def test_many_deep_stacks_fit_and_still_add_up(self):
        run = self.trace(sys.executable, ROOT / SCRIPT, "stacks", 1500)
        (gpu,) = run.process["budget"]["devices"]
        self.open(run.folder)
        self.assertLess(self.page.stat().st_size, 4_000_000)
        self.assertLess(self.browser.value(f"{FLAME}.root.descendants().length"), 25_000)
        flames = self.flames()
        self.assertEqual(sum(flames.values()), gpu["busy_ns"] + gpu["idle_ns"])
        self.assertIn("GPU busy (frames left out)", {path[-1] for path in flames})
        self.assertIn("(callers left out)", self.browser.value("timeline.places.packed.texts"))


class BudgetExports(TracingTest):
    def test_steps_and_cpp_lines(self):
        run = cpp_steps(self)
        events = trace_events(run.folder)
        steps = [event for event in events if event["cat"] == "step"]
        self.assertEqual([step["args"]["index"] for step in steps], list(range(40)))
        (slow, *_) = run.process["steps"]["slowest"]
        self.assertEqual(
            (steps[25]["ts"], steps[25]["dur"], steps[25]["args"]["cause"]),
            (slow["start_ns"] / 1000, slow["duration_ns"] / 1000, slow["cause"]),
        )
        kernel = [event["args"] for event in events if event["name"] == OTHER][-1]
        line = run.process["budget"]["devices"][0]["busy"][0]
        alike = [e for e in events if e.get("args", {}).get("correlation") == kernel["correlation"]]
        self.assertEqual([event["args"]["site"] for event in alike], [line["site"]] * 2)

        database = database_of(self, run.folder)
        times = "SELECT firstStep, start, end - start FROM CUTRACE_STEP_TIMES ORDER BY maxNs DESC"
        self.assertEqual(
            database.execute(times).fetchone(), (25, slow["start_ns"], slow["duration_ns"])
        )
        query = re.search(r"(?s)```sql\n(.*?)```", (ROOT / "docs/exports.md").read_text())[1]
        self.assertEqual(
            database.execute(query).fetchall(),
            [(line["site"], sum(kernel["total_ns"] for kernel in run.process["kernels"]))],
        )

    def test_states_and_python_lines(self):
        run = python_steps(self)
        expected = {
            ("host-work", marked_line(SCRIPT, "tokenize")),
            ("host-blocked", marked_line(SCRIPT, "load")),
        }
        events = trace_events(run.folder)
        states = [event for event in events if event["cat"] == "thread_state"]
        self.assertLessEqual(expected, {(e["name"], e["args"].get("site")) for e in states})
        (track,) = {event["tid"] for event in states}
        names = [e["args"]["name"] for e in events if e["ph"] == "M" and e["tid"] == track]
        self.assertEqual(names, [f"state, thread {run.child.pid}"])
        work = {event["args"]["site"] for event in events if event["cat"] == "gpu_memset"}
        self.assertEqual(work, {marked_line(SCRIPT, "submit")})

        database = database_of(self, run.folder)
        stored = database.execute(
            """SELECT state, site FROM CUTRACE_THREAD_STATES
            LEFT JOIN CUTRACE_LINES USING (callchainId)"""
        ).fetchall()
        self.assertEqual(stored, [(event["name"], event["args"].get("site")) for event in states])
        running = database.execute(
            """SELECT DISTINCT value FROM COMPOSITE_EVENTS JOIN SAMPLING_CALLCHAINS USING (id)
            JOIN StringIds s ON s.id = symbol"""
        ).fetchall()
        self.assertIn(("tokenize",), running)
        frames = database.execute(
            """SELECT value FROM CUDA_CALLCHAINS c JOIN StringIds s ON s.id = symbol WHERE c.id = (
                SELECT callchainId FROM CUPTI_ACTIVITY_KIND_MEMSET
                JOIN CUPTI_ACTIVITY_KIND_RUNTIME USING (correlationId)) ORDER BY stackDepth"""
        ).fetchall()
        self.assertEqual(
            [name for (name,) in frames[-5:]],
            ["submit", "forward", "<lambda>", "forward", "<module>"],
        )
