"""The budget comes first, and has one figure in every output."""

import re

from harness import TracingTest, eventually, output_of, program, report, virtual_time


@virtual_time
class EveryOutput(TracingTest):
    def test_the_summary_the_report_and_the_metrics_agree(self):
        run = self.trace(program("sites_static"), "steady_steps", 40)
        budget = run.process["budget"]
        (gpu,) = budget["devices"]
        idle = f"{100 * gpu['idle_ns'] / (gpu['idle_ns'] + gpu['busy_ns']):.1f}%"
        summary, text = run.stderr.splitlines(), output_of("report", run.folder)
        first = next(line for line in summary[1:] if "records dropped" not in line)
        self.assertRegex(first, rf"^40 steps of 10\.\d ms, after 30\d ms of warm-up.* {idle} ")
        self.assertEqual(text.split("\n\n")[1].splitlines()[0], first)
        self.assertNotIn("GPU idle", text)
        self.assertIn("\nStep 17 took 60", text)
        self.assertIn("CUTRACE_SAMPLE=0", run.stderr)
        self.assertLessEqual(len(summary), 24)

        metrics = output_of("export", run.folder, "--format=prometheus")
        series = dict(re.findall(r'(?m)^cutrace_budget_seconds\{.*cause="(.*)"} (.*)', metrics))
        self.assertEqual(
            {cause: round(float(seconds) * 1e9) for cause, seconds in series.items()},
            gpu["idle_by_cause"] | {"busy": gpu["busy_ns"]},
        )
        self.assertRegex(metrics, r"(?m)^cutrace_steps\{.*} 40$")

    def test_start_up_is_one_line_and_the_last_finding(self):
        capture = self.recorded("pytorch")
        ids = [(found["id"], found["is_startup"]) for found in report(capture)[0]["findings"]]
        self.assertEqual(ids[-2:], [("first-use", False), ("first-use", True)])
        self.assertEqual(output_of("report", capture).count("CUDA's start-up"), 1)

    def test_a_job_has_each_ranks_step(self):
        ranks = [self.recorded(f"rank{rank}", shelf="live") for rank in range(3)]
        text = output_of("report", *ranks, "--table=processes")
        self.assertRegex(text, r"\nA step takes .*20\.\d ms\. The GPUs are 14\.\d% to 96\.\d% idle")
        for process in report(*ranks):
            count, p50_ms = process["steps"]["count"], process["steps"]["p50_ns"] / 1e6
            self.assertRegex(text, rf"\n +\d +{process['pid']} +{count} +{p50_ms:.1f} ms +[\d.]+%")

    def test_sums_of_busy_lines_add_up(self):
        (process,) = report(self.recorded("pytorch"))
        self.assertEqual(
            sum(row["time_ns"] for row in process["busy_ranges"]),
            process["budget"]["devices"][0]["busy_ns"],
        )


class Top(TracingTest):
    def test_it_begins_with_the_budget_of_the_interval(self):
        run = self.start_ready(program("static"), "service")

        def recent():
            frame = output_of("top", run.child.pid, "--once", "--interval", "300ms")
            return re.search(r"Now the GPU is ([\d.]+%) idle\.\n", frame)

        found = eventually(recent)
        self.assertRegex(found.string, rf" {run.child.pid} .* {found[1]}\n")
        self.assertIn("  GPU busy  ", found.string)
