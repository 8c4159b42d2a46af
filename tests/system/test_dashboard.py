"""Every query of the Grafana dashboard, run by a real Prometheus on what cutrace serve gave."""

import itertools
import json
import re
import shutil
import socket
import time
import unittest
from string import Template

from harness import ROOT, eventually, program
from serving import ServingTest

DASHBOARD = json.loads((ROOT / "tools/grafana/cutrace.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"]}
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}
QUERIES = {
    (title, target["refId"]): target["expr"]
    for title, panel in PANELS.items()
    for target in panel.get("targets", [])
}
TABLE = "Processes that waste the most GPU time"
SCRAPE_SECONDS = 15


def filled(query, seconds=60, **chosen):
    """With its variables replaced, as Grafana does before it asks."""
    values = {name: variable.get("allValue") for name, variable in VARIABLES.items()} | chosen
    return Template(query).substitute(values, __range=f"{seconds}s", __rate_interval="60s")


class Layout(unittest.TestCase):
    def test_every_query_follows_the_data_source_and_the_filters(self):
        for (title, _), query in QUERIES.items():
            with self.subTest(title):
                self.assertEqual(PANELS[title]["datasource"]["uid"], "${datasource}")
                selectors = re.findall(r"cutrace_\w+{(.*?)}", query)
                self.assertNotEqual(selectors, [])
                for selector in selectors:
                    self.assertIn('host=~"$host", program=~"$program", job_id=~"$job"', selector)

    def test_the_panels_fill_the_page_and_none_overlap(self):
        cells = [
            (x, y)
            for at in (panel["gridPos"] for panel in PANELS.values())
            for x in range(at["x"], at["x"] + at["w"])
            for y in range(at["y"], at["y"] + at["h"])
        ]
        self.assertEqual(sorted(cells), list(itertools.product(range(24), range(len(cells) // 24))))


class Queries(ServingTest):
    def start_as(self, name, *words, **options):
        return self.start_ready(
            shutil.copy(program("static"), self.new_folder() / name), *words, **options
        )

    def answer(self, title, ref="A", scrape=None, **variables):
        """Each series' value, by its legend or its row. At one of the earlier scrapes, or now."""
        self.asked.add((title, ref))
        (target,) = (target for target in PANELS[title]["targets"] if target["refId"] == ref)
        legend = target.get("legendFormat", "{{program}} {{cause}}")
        when = {} if scrape is None else {"time": self.times[scrape]}
        series = self.prometheus.query(filled(target["expr"], **variables), **when)
        values = {
            re.sub("{{(.*?)}}", lambda name, of=labels: of.get(name[1], ""), legend).strip(): value
            for labels, value in series
        }
        self.assertEqual(len(values), len(series))
        return values

    def assert_shows(self, title, expected, ref="A", scrape=4, **variables):
        """Within 2%, since the budget is up to 0.2 s behind the program."""
        expected = expected if isinstance(expected, dict) else {"": expected}
        values = self.answer(title, ref, scrape, **variables)
        with self.subTest(title, ref=ref, scrape=scrape, values=values, **variables):
            self.assertEqual(values.keys(), expected.keys())
            for name, value in expected.items():
                self.assertAlmostEqual(values[name], value, delta=value / 50)

    def record_history(self):
        """Six scrapes, between which the programs run for 15 s of virtual time.

        `train` is 20% busy and 50% in cudaFree. Its steps are found after the first scrape.
        Before the last, it only waits and exits. `infer` is 75% busy, in a graph timed whole.
        """
        job = {"SLURM_JOB_ID": "41", "RANK": "0", "DOUBLE_FREE_NS": "50000000"}
        train = self.start_as("train", "paced_steps", 20, env=job, virtual=True)
        whole = {"CUTRACE_GRAPHS": "whole"}
        infer = self.start_as("infer", "paced_steps", 75, "graph", env=whole, virtual=True)
        first = int(time.time()) - 7200
        self.times = [first + SCRAPE_SECONDS * scrape for scrape in range(6)]
        history = {}
        own = rf'.*pid="(?:{train.child.pid}|{infer.child.pid})".*\n'  # serve finds others too
        for when, letter in zip(self.times, "wssssw", strict=True):
            self.pace(train, letter)
            self.pace(infer, "e")
            if when == self.times[-1]:
                train.wait()
            history[when] = "".join(re.findall(own, self.scrape()))
        infer.wait()
        return history

    def check_a_minute_in_which_warm_up_was_found(self):
        self.assert_shows("GPU idle", (0.8 + 0.25) / 2)
        self.assert_shows("Idle GPU hours", (48 + 15) / 3600)
        self.assert_shows("GPUs in use", 2)
        self.assert_shows("Estimated", 0.5)
        self.assert_shows("Idle time by cause", {"unexplained": 0.275, "allocating": 0.25})
        self.assertEqual(next(iter(self.answer("Idle time by cause", scrape=4))), "unexplained")
        causes = self.answer("Idle GPUs over time, by cause", scrape=4)
        self.assertAlmostEqual(causes["allocating"], 0.5, delta=0.01)
        self.assertAlmostEqual(sum(causes.values()), 1.05, delta=0.02)
        self.assert_shows(TABLE, {"train": 48, "infer": 15}, "A")
        self.assert_shows(TABLE, {"train": 0.8, "infer": 0.25}, "B")
        self.assert_shows(TABLE, {"train allocating": 30, "infer unexplained": 15}, "C")
        self.assert_shows(TABLE, {"train": 0, "infer": 1}, "D")
        self.assert_shows("Step time", {"train 41": 0.1, "infer": 0.1})
        self.assert_shows("Slow steps", {"train 41": 0.1, "infer": 0.1})
        self.assert_shows("Failed calls per second", {"cudaFree in infer": 10})
        self.assert_shows("Live device memory", {"train 41": 1 << 20, "infer": 1 << 20})
        self.assert_shows("Calls that have not returned", {})
        self.assert_shows("Records lost per second", {})

    def check_after_an_exit(self):
        self.assert_shows("GPUs in use", 1, scrape=5)
        self.assert_shows("Estimated", 0.5, scrape=5, seconds=75)
        self.assert_shows(TABLE, {"train": 48 + 15, "infer": 18.75}, scrape=5, seconds=75)

    def check_the_filters(self):
        self.assert_shows("GPU idle", 0.8, job="41")
        self.assert_shows("GPU idle", 0.25, program="infer")
        self.assert_shows("Estimated", 0, program="train")
        self.assert_shows("GPUs in use", 0, host="elsewhere")
        choices = {"host": {socket.gethostname()}, "program": {"infer", "train"}, "job": {"41"}}
        for name, expected in choices.items():
            query = filled(VARIABLES[name]["query"])
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
            span = {"start": self.times[0], "end": self.times[-1], "match[]": selector}
            self.assertEqual(set(self.prometheus.get(f"label/{label}/values", **span)), expected)

    def check_trouble_as_it_happens(self):
        self.start_as("lossy", "service", env={"DOUBLE_DROP_EVERY": "3"})
        stuck = self.start_as("stuck", "stuck_in_free", "stop")
        hangs = eventually(lambda: self.answer("Calls that have not returned"), 90)
        self.assertIn(f"stuck on {socket.gethostname()}, pid {stuck.child.pid}", hangs)
        eventually(lambda: "lossy" in self.answer("Records lost per second"))
        self.assertEqual(self.answer("Nodes that stopped answering"), {})
        self.server.kill()
        silent = eventually(lambda: self.answer("Nodes that stopped answering"))
        self.assertEqual(silent, {f"127.0.0.1:{self.port}": 1})

    def test_each_gives_what_the_programs_did(self):
        self.asked = set()
        self.prometheus = self.start_prometheus(self.record_history())
        self.check_a_minute_in_which_warm_up_was_found()
        self.check_after_an_exit()
        self.check_the_filters()
        self.check_trouble_as_it_happens()
        self.assertEqual(self.asked, set(QUERIES))
