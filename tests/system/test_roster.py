"""Which job each capture belongs to, who holds each rank, and what a report of many prints."""

import contextlib
import csv
import json
import os
import re
import sqlite3

from harness import TracingTest, cutrace, installed_tool, output_of, program, report
from patched import Patched, PatchingTest, worker

TORCHRUN = "/opt/env/bin/python3 /opt/env/bin/torchrun --nproc-per-node 2 train.py"
SLURM_STEP = {"SLURM_JOB_ID": "42", "SLURM_STEP_ID": "3", "SLURM_PROCID": "1"}


def whole_report(*words):
    return json.loads(output_of("report", *words, "--format", "json"))


def launcher(pid, at=0, ranks=1, **fields):
    """As srun starts it: it has a rank of Slurm's, and outlives its workers."""
    return worker(0, ranks, pid, 9, at - 1, **fields).without_calls().lengthened(4)


class Variables(TracingTest):
    def test_each_launchers_id(self):
        batch = {"SLURM_JOB_ID": "42", "SLURM_PROCID": "0", "ENVIRONMENT": "BATCH"}
        array = {"SLURM_ARRAY_JOB_ID": "40", "SLURM_ARRAY_TASK_ID": "2"}
        for env, place in (
            ({}, (None, None)),
            (SLURM_STEP, ("42.3", 1)),
            (batch | SLURM_STEP | array, ("40_2.3", 1)),
            (batch, ("42", None)),
            (SLURM_STEP | {"SLURM_STEP_ID": "4294967290"}, ("42", None)),
            ({"RANK": "2", "TORCHELASTIC_RUN_ID": "none"}, (None, 2)),
            ({"RANK": "2", "TORCHELASTIC_RUN_ID": " night "}, ("night", 2)),
            (SLURM_STEP | {"RANK": "2", "TORCHELASTIC_RUN_ID": "none"}, ("42", 2)),
            (SLURM_STEP | {"RANK": "2", "TORCHELASTIC_RUN_ID": "42"}, ("42", 2)),
            (batch | {"OMPI_COMM_WORLD_RANK": "0", "PMIX_NAMESPACE": "77"}, ("42/77", 0)),
            (SLURM_STEP | {"PMI_RANK": "1", "PMI_JOBID": "42.3"}, ("42.3", 1)),
        ):
            process = self.scenario("churn", 1, env=env, mode="light").process
            self.assertEqual((process["job"], process["rank"]), place, env)

    def test_a_launcher_records_no_rank(self):
        link = self.new_folder() / "torchrun"
        link.symlink_to(program("static"))
        run = self.trace(link, "churn", 1, env=SLURM_STEP | {"RANK": "1"})
        self.assertNotIn("rank", run.stderr)
        self.assertEqual((run.process["job"], run.process["rank"]), ("42", None))

    def test_a_child_does_not_share_its_parents_rank(self):
        env = SLURM_STEP | {"SLURM_NTASKS": "2"}
        run = self.scenario("start_another", "posix_spawn", program("static"), env=env)
        (job,) = whole_report(run.folder)["jobs"]
        self.assertEqual([row["rank"] for row in job["overview"]], [None, 1])
        self.assertEqual((job["job"], job["missing_ranks"], job["straggler"]), ("42.3", [0], None))

    def test_two_runs_of_mpirun(self):
        folder = self.new_folder()
        words = [installed_tool("mpirun.openmpi"), "--oversubscribe", "-n", 2]
        words += ["--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated"]
        words += ["--allow-run-as-root"] if os.geteuid() == 0 else []
        for _ in range(2):
            self.trace(*words, program("static"), "churn", 1, env={"CUTRACE_OUTPUT": str(folder)})
        first, second = whole_report(folder)["jobs"]
        for job in (first, second):
            self.assertEqual([row["rank"] for row in job["overview"]], [0, 1])
            self.assertNotIn("run-", job["job"])
        self.assertNotEqual(first["job"], second["job"])


class Folder(PatchingTest):
    def jobs_of(self, *captures):
        """Each job's name, and the rank of each of its pids."""
        return {
            job["job"]: {row["pid"]: row["rank"] for row in job["overview"]}
            for job in whole_report(self.folder_of(*captures))["jobs"]
        }


class Ranks(Folder):
    def test_a_launcher_under_slurm_holds_no_rank_and_is_no_straggler(self):
        for parent in (
            launcher(10),
            launcher(10).cut_short(),
            launcher(10, ranks=2),
            launcher(10, job="42.0"),
            launcher(77, command=TORCHRUN),
            launcher(77, command="python -u -m torch.distributed.run a.py", ranks=2),
        ):
            folder = self.folder_of(parent, worker(0, 2, 11, 10), worker(1, 2, 12, 10))
            (job,) = whole_report(folder)["jobs"]
            self.assertEqual([row["rank"] for row in job["overview"]], [None, 0, 1])
            self.assertEqual((job["straggler"], job["missing_ranks"]), (None, []))

    def test_a_worker_that_starts_the_other_ranks_keeps_its_own(self):
        self.assertEqual(
            self.jobs_of(worker(0, 2, 10, 9), worker(1, 2, 11, 10)), {None: {10: 0, 11: 1}}
        )

    def test_what_a_rank_starts_holds_no_rank(self):
        def heir(pid, parent_pid, **fields):
            return worker(0, 2, pid, parent_pid, 0.1, gpu_busy_ns=1, **fields)

        ranks = worker(0, 2, 11, 10), worker(1, 2, 12, 10)
        self.assertEqual(
            self.jobs_of(*ranks, heir(13, 11), heir(14, 11), heir(16, 15, command="./tool")),
            {None: {11: 0, 12: 1, 13: None, 14: None, 16: None}},
        )

    def test_an_attached_window_is_no_second_job(self):
        window = worker(0, 1, 11, 10, 0.1)
        folder = self.folder_of(worker(0, 1, 11, 10), window.set(flags=window["flags"] | 128))
        ranks = [(p["attached"], p["rank"], p["job"]) for p in report(folder)]
        self.assertEqual(ranks, [(True, None, None), (False, 0, None)])


class Jobs(Folder):
    def test_by_their_ids_even_at_one_time(self):
        captures = [
            worker(rank, 2, pid + rank, 10, job=job)
            for rank in range(2)
            for pid, job in ((11, "7.0"), (21, "8.0"))
        ]
        self.assertEqual(self.jobs_of(*captures), {"7.0": {11: 0, 12: 1}, "8.0": {21: 0, 22: 1}})

    def test_with_no_id_or_the_same_one(self):
        for fields, names in (({}, ("run-1", "run-2")), ({"job": "42"}, ("42/run-1", "42/run-2"))):
            for later_parent, later in ((20, 10), (10, 10), (20, 0.1)):
                self.assertEqual(
                    self.jobs_of(
                        worker(1, 2, 22, later_parent, later, **fields),
                        worker(0, 2, 21, later_parent, later + 0.01, **fields),
                        worker(0, 2, 11, 10, **fields),
                        worker(1, 2, 12, 10, 0.2, **fields),
                    ),
                    {names[0]: {11: 0, 12: 1}, names[1]: {21: 0, 22: 1}},
                )

    def test_a_later_job_does_not_fill_the_gap_in_a_killed_one(self):
        self.assertEqual(
            self.jobs_of(
                worker(0, 2, 11, 10, host="a").cut_short(),
                worker(1, 2, 22, 20, 10, host="b"),
                worker(0, 2, 21, 20, 10.1, host="a"),
            ),
            {"run-1": {11: 0}, "run-2": {21: 0, 22: 1}},
        )

    def test_each_keeps_its_launcher_where_pids_repeat(self):
        run = [
            capture
            for at in (0, 60)
            for capture in (launcher(10, at), worker(0, 2, 11, 10, at), worker(1, 2, 12, 10, at))
        ]
        one = {10: None, 11: 0, 12: 1}
        self.assertEqual(self.jobs_of(*run), {"run-1": one, "run-2": one})

    def two_jobs(self):
        return self.folder_of(
            worker(0, 2, 11, 10, job="7.0"),
            worker(1, 2, 12, 10, job="7.0").lengthened(1),
            worker(0, 3, 21, 20, 60, job="8.0").lengthened(5),
            worker(1, 3, 22, 20, 60, job="8.0").lengthened(5),
        )

    def test_each_has_its_own_straggler_and_missing_ranks(self):
        folder = self.two_jobs()
        whole = whole_report(folder)
        first, second = whole["jobs"]
        self.assertEqual((first["straggler"]["pid"], first["missing_ranks"]), (12, []))
        self.assertEqual((second["straggler"], second["missing_ranks"]), (None, [2]))
        self.assertEqual([row["index"] for row in second["overview"]], [2, 3])
        self.assertEqual((whole["merged"]["job"], whole["merged"]["straggler"]), (None, None))
        self.assertRegex(
            output_of("report", folder),
            r"(?s)^cutrace: 2 jobs\n.*\ncutrace: job 7.0, 2 processes on 1 host\n\n"
            r"straggler: rank 1"
            r".*\ncutrace: job 8.0, 2 processes on 1 host\n  no capture for rank 2\n",
        )

    def test_every_output_names_the_job(self):
        folder, jobs = self.two_jobs(), ["7.0", "7.0", "8.0", "8.0"]
        table = output_of("report", folder, "--format=csv", "--table=kernels")
        self.assertEqual([row["job"] for row in csv.DictReader(table.splitlines())], jobs)
        metrics = output_of("export", folder, "--format=prometheus")
        self.assertEqual(re.findall(r'process_running{.*job_id="(.*?)"', metrics), jobs)
        trace = output_of("export", folder, "--format=perfetto")
        self.assertEqual(re.findall(r"slow_free \(job (.*?), rank", trace), jobs)
        text = output_of("report", folder, "--table=memory")
        self.assertEqual(re.findall(r"cutrace: job (.*)", text), ["7.0", "8.0"])
        path = self.new_folder() / "jobs.sqlite"
        output_of("export", folder, "-o", path)
        with contextlib.closing(sqlite3.connect(path)) as database:
            rows = database.execute("select job from CUTRACE_PROCESSES").fetchall()
        self.assertEqual([job for (job,) in rows], jobs)
        summed = cutrace("report", folder, "--format=csv", "--table=cuda_api_sum")
        self.assertIn("adds up 2 jobs; --job chooses one", summed.stderr)

    def test_choosing_a_job_and_its_ranks(self):
        folder = self.two_jobs()
        for words, pids in (
            (["--job", "8.0"], [21, 22]),
            (["--job", " 7 "], [11, 12]),
            (["--rank", "1"], [12, 22]),
            (["--job=8", "--rank", "0-1"], [21, 22]),
        ):
            self.assertEqual([process["pid"] for process in report(folder, *words)], pids)
        for words, status, cause in (
            (["--job", "9"], 1, "no job is named 9; the newest are 7.0, 8.0"),
            (["--rank", "2,5-9"], 1, "no capture for ranks 2, 5-9"),
            (["--rank", "3-1"], 2, "not a list of ranks"),
        ):
            result = cutrace("report", folder, *words)
            self.assertEqual(result.returncode, status)
            self.assertIn(cause, result.stderr)

    def test_an_id_stays_text(self):
        folder = self.folder_of(*(worker(r, 2, 11 + r, 10, job='="\x1b[2J') for r in range(2)))
        self.assertIn('job ="\\x1b[2J,', output_of("report", folder))
        self.assertIn("'=", output_of("report", folder, "--format=csv", "--table=kernels"))


class LargeJobs(Folder):
    def job(self, **changed):
        return self.folder_of(
            *(changed.get(f"rank{r}", lambda c: c)(worker(r, 64, 100 + r, 10)) for r in range(64))
        )

    def ranks_shown(self, *words):
        return [
            int(r) for r in re.findall(r"\(pid \d+\), rank (\d+),", output_of("report", *words))
        ]

    def test_it_prints_the_job_its_straggler_and_how_to_see_the_rest(self):
        folder = self.job(rank50=lambda capture: capture.lengthened(1))
        text = output_of("report", folder)
        self.assertLess(len(text.splitlines()), 200)
        self.assertRegex(text, r"\n +50 +vm +150 ")
        self.assertRegex(" ".join(text.split()), r"1 of 64 processes.*--rank N.*--all")
        self.assertEqual(self.ranks_shown(folder), [50])
        self.assertEqual(self.ranks_shown(folder, "--rank", 7), [7])
        self.assertEqual(self.ranks_shown(folder, "--all"), list(range(64)))

    def test_the_rank_that_failed_tells_more_than_those_killed_for_it(self):
        folder = self.job(
            rank3=Patched.cut_short,
            rank40=lambda capture: capture.set(exit_status=1),
            rank50=lambda capture: capture.lengthened(1),
        )
        self.assertEqual(self.ranks_shown(folder), [40])
        self.assertIn(
            "  rank 3 (pid 103 on vm) crashed or was killed\n"
            "  rank 40 (pid 140 on vm) exited with status 1\n",
            output_of("report", folder),
        )

    def test_of_many_jobs_it_lists_all_and_prints_the_newest(self):
        folder = self.folder_of(*(worker(0, 1, 10 + i, 9, i, job=f"9_{i}") for i in range(8)))
        text = output_of("report", folder)
        self.assertEqual(re.findall(r"(?m)^9_(\d) ", text), list("01234567"))
        self.assertEqual(re.findall(r"\(pid (\d+)\)", text), ["17"])
        self.assertIn("--job ID", text)
