"""What cutrace diff must catch, and what it must not."""

import json

from harness import MS, output_of
from patched import Patched, PatchingTest, worker

LENGTH, BUSY, IDLE = (("after start-up", "time"), ("GPU busy", "time"), ("GPU idle", "time"))


class Changes(PatchingTest):
    def folders(self, *sides):
        return [self.folder_of(*side if isinstance(side, list) else [side]) for side in sides]

    def changes(self, before, after):
        text = output_of("diff", "--format=json", *self.folders(before, after))
        figures = json.loads(text)["figures"]
        return {(f["name"], f["figure"]): f["verdict"] for f in figures if f["changed"]}

    def test_a_loop_whose_host_work_grew(self):
        def loop(step_ms):
            return Patched().lengthened(10 * step_ms / 1000).with_range("step", 10, step_ms * MS)

        self.assertEqual(
            self.changes(loop(15), loop(55)),
            {LENGTH: "up", IDLE: "up", ("step", "total"): "up"},
        )
        self.assertEqual(self.changes(loop(15), loop(16)), {})

    def test_the_length_leads_whether_or_not_it_changed(self):
        for seconds, ending in ((0.4, r"601 ms +\+199%"), (0.01, r"211 ms +\+5.0%, noise")):
            self.assertRegex(
                output_of("diff", *self.folders(Patched(), Patched().lengthened(seconds))),
                rf"^before: .*\nafter: .*\n\nrun .*\nafter start-up +time +201 ms +{ending}\n"
                r"GPU busy .*\nGPU idle ",
            )

    def test_ranges_that_are_named_by_their_step(self):
        def loop(first, step_ms):
            capture = Patched()
            for step in range(first, first + 10):
                capture.with_range(f"step {step}", 1, step_ms * MS)
            return capture

        self.assertEqual(self.changes(loop(0, 15), loop(50, 55)), {("step N", "total"): "up"})

    def test_one_call_that_became_far_slower(self):
        def run(*times_ms):
            return Patched().with_call("cudaFreeHost", *(time * MS for time in times_ms))

        total, longest = ("cudaFreeHost", "total"), ("cudaFreeHost", "max")
        self.assertEqual(self.changes(run(100), run(2100)), {total: "up"})
        self.assertEqual(self.changes(run(1, 100), run(1, 2100)), {total: "up", longest: "up"})
        self.assertEqual(self.changes(run(*[100] * 99), run(*[100] * 98, 2100)), {longest: "up"})
        self.assertEqual(self.changes(run(1, 1), run(1, 60)), {})

    def test_one_kernel_that_became_far_faster(self):
        def run(each_ns):
            return Patched().with_work("add(float*)", 1, each_ns)

        self.assertEqual(
            self.changes(run(23 * MS), run(50_000)), {("add(float*)", "total"): "down"}
        )
        self.assertEqual(self.changes(run(3_000), run(5_000)), {})

    def test_every_kernel_30_percent_slower(self):
        for name in ("slow_free.full", "pytorch", "launch_bound.full"):
            (folder,) = self.folders(Patched(name))
            kernels = json.loads(output_of("report", folder, "--format=json"))["processes"][0]
            expected = {(k["name"], "total") for k in kernels["kernels"] if k["total_ns"] > MS / 5}
            slower = self.changes(Patched(name), Patched(name).with_gpu_slower_by(1.3))
            self.assertTrue(expected)
            self.assertLessEqual(expected | {BUSY}, {k for k, way in slower.items() if way == "up"})
            same = self.changes(Patched(name), Patched(name).with_gpu_slower_by(1.08))
            self.assertEqual(same, {})

    def test_two_real_runs_of_one_program_have_the_same_times(self):
        # The later recording has launch statistics, and so one more finding.
        changes = self.changes(Patched(), Patched("underfilled", "kernels"))
        self.assertEqual([name for name, _ in changes if "underfilled" not in name], [])

    def test_one_slow_rank_is_not_hidden_by_the_others(self):
        def job(at, seconds):
            ranks = [worker(rank, 8, 11 + rank, 10, at) for rank in range(8)]
            ranks[5].lengthened(seconds)
            return [Patched().without_calls().started(at).lengthened(9).set(pid=10), *ranks]

        self.assertEqual(self.changes(job(0, 0), job(0, 1))[LENGTH], "up")
        usual = job(0, 0) + job(60, 0) + job(120, 0.6)
        self.assertEqual(self.changes(usual, job(0, 1) + job(60, 1) + job(120, 1))[LENGTH], "up")
        self.assertEqual(self.changes(usual, job(0, 0.5) + job(60, 0.5) + job(120, 1)), {})
