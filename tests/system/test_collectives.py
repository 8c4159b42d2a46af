"""NCCL's collectives, the late rank and the hang. On a GPU, real ranks share the card."""

import json
import re
import shutil
import signal
from pathlib import Path

from harness import (
    DOUBLES,
    MODES,
    MS,
    ON_GPU,
    PROGRAMS,
    TracingTest,
    cutrace,
    doubles_only,
    eventually,
    gpu_only,
    has_libdw,
    marked_line,
    output_of,
    program,
)
from page_case import PageTest
from test_frameworks import installed

SOURCE = "tests/programs/ranks.cpp"
PYTORCH_SOURCE = Path(__file__).with_name("rank_program.py")
RANKS = 2 if ON_GPU else 3
LAST = RANKS - 1
WAITERS = "Rank 0" if ON_GPU else "Ranks 0, 1"
BYTES = 4 << 16
BETWEEN_RANKS = ("late-rank", "collective-hang")


def rank_environment(folder, rank, ranks):
    env = {"RANK": str(rank), "WORLD_SIZE": str(ranks), "TORCHELASTIC_RUN_ID": folder.name}
    env |= {"CUTRACE_OUTPUT": str(folder), "SCENARIO_PATIENCE": "10" if ON_GPU else "100"}
    sharing = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_NET": "Socket", "NCCL_IB_DISABLE": "1"}
    return env | sharing | {"NCCL_HOSTID": f"host{rank}"}


class Job:
    def __init__(self, test, scenario, mode="full", waits_ns=0, env=None):
        self.folder = test.new_folder()
        self.runs = []
        for rank in range(RANKS):
            own = rank_environment(self.folder, rank, RANKS) | (env or {})
            own["DOUBLE_NCCL_NS"] = str(100_000 + (waits_ns if rank != LAST else 0))
            words = (program("ranks"), scenario, rank, RANKS, self.folder / "id")
            # A stall would give a waiting rank a fault of its own. Its clock then differs too.
            virtual = waits_ns > 0 and rank != LAST and not ON_GPU
            self.runs.append(test.start(*words, mode=mode, env=own, virtual=virtual))

    def ready(self):
        for run in self.runs:
            assert run.child.stdout.readline() == "ready\n", run.wait(None).stderr
        return self

    def end(self, status=0):
        for run in self.runs:
            run.wait(status)
        return self

    def report(self):
        return json.loads(output_of("report", self.folder, "--format", "json"))

    def findings(self):
        (job,) = self.report()["jobs"]
        return [finding for finding in job["findings"] if finding["id"] in BETWEEN_RANKS]

    def text(self):
        return " ".join(output_of("report", self.folder).split())


class PyTorchJob(Job):
    def __init__(self, test, mode, *more):
        if not installed("torch"):
            test.skipTest("PyTorch is not installed")
        self.folder = test.new_folder()
        words = ("python3", PYTORCH_SOURCE, self.folder / "id", *more)
        self.runs = [
            test.start(*words, mode=mode, env=rank_environment(self.folder, rank, RANKS))
            for rank in range(RANKS)
        ]


class RanksTest(TracingTest):
    def line(self, mark):
        if not has_libdw():
            self.skipTest("it needs source lines")
        return marked_line(SOURCE, mark)


class Recording(RanksTest):
    def test_each_collective_has_its_communicator_size_line_and_rate(self):
        for mode in MODES:
            processes = Job(self, "even", mode).end().report()["processes"]
            self.assertEqual(len({one["collectives"][0]["communicator"] for one in processes}), 1)
            for process in processes:
                (row,) = process["collectives"]
                keys = ("kind", "site", "count", "bytes", "ranks", "communicator_rank")
                expected = [
                    "all-reduce",
                    self.line("gradients"),
                    40,
                    40 * BYTES,
                    RANKS,
                    process["rank"],
                ]
                self.assertEqual([row[key] for key in keys], expected)
                self.assertAlmostEqual(row["gb_per_s"] * row["mean_ns"], BYTES, delta=BYTES / 1000)
                self.assertAlmostEqual(row["bus_gb_per_s"], row["gb_per_s"] * 2 * LAST / RANKS)

    def assert_own_plugin_wins(self, env):
        job = Job(self, "even", env=env).end()
        self.assertEqual([run.stdout for run in job.runs], ["own plug-in\n"] * RANKS)
        self.assertEqual([one["collectives"] for one in job.report()["processes"]], [[]] * RANKS)

    def test_a_plug_in_that_the_user_names_wins(self):
        self.assert_own_plugin_wins({"NCCL_PROFILER_PLUGIN": str(PROGRAMS / "libown_profiler.so")})

    def test_one_under_nccls_default_name_wins_too(self):
        folder = self.new_folder()
        shutil.copy(PROGRAMS / "libown_profiler.so", folder / "libnccl-profiler.so")
        self.assert_own_plugin_wins(
            {"LD_LIBRARY_PATH": str(folder) + ("" if ON_GPU else f":{DOUBLES}")}
        )

    def test_the_variable_is_left_unset_for_a_file_that_names_one_and_when_turned_off(self):
        settings = self.new_folder() / "nccl.conf"
        settings.write_text("NCCL_DEBUG=WARN\nNCCL_PROFILER_PLUGIN=own\n")

        def variable(env):
            return self.trace("sh", "-c", "echo $NCCL_PROFILER_PLUGIN", env=env).stdout.strip()

        self.assertEqual(Path(variable({})).name, "libcutrace.so")
        self.assertEqual(variable({"NCCL_CONF_FILE": str(settings)}), "")
        self.assertEqual(variable({"CUTRACE_NCCL": "0"}), "")


class LateRank(RanksTest):
    def test_it_is_named_with_its_cost_and_its_line(self):
        for mode in MODES:
            job = Job(self, "sleeps_in_loader", mode, waits_ns=30 * MS).end()
            (late,) = job.findings()
            self.assertEqual(
                (late["id"], late["ranks"], late["site"]), ("late-rank", [LAST], self.line("loads"))
            )
            self.assertGreater(late["evidence"]["waiting_share"], 0.5)
            self.assertGreater(late["evidence"]["times_last"], 0.9 * late["evidence"]["compared"])
            self.assertIn(f"Cause: host blocked at {self.line('loads')}", job.text())

            document = job.report()
            (summed,) = document["jobs"]
            self.assertEqual(summed["straggler"]["rank"], LAST)
            waiting = [row["waiting_share"] > 0.5 for row in summed["communication"]]
            self.assertEqual(waiting, [True] * LAST + [False])
            waiter = document["processes"][0]
            # The real NCCL takes long to load its kernels.
            found = [one["id"] for one in waiter["findings"] if not one["is_startup"]]
            self.assertEqual(found, ["first-use"] if ON_GPU and found else [])
            self.assertEqual(waiter["verdict"]["id"], "peers")
            result = cutrace("check", job.folder, "--limit", "findings.late-rank==0")
            self.assertEqual((result.returncode, result.stdout.split()[0]), (1, "BROKEN"))

    @doubles_only
    def test_no_gain_rests_on_hiding_the_host_behind_a_wait_for_peers(self):
        def gains(mode, kernel_ms):
            words = "host_and_gpu_take_turns", 0, 1, self.new_folder() / "id", kernel_ms
            env = {"DOUBLE_NCCL_NS": str(30 * MS)}
            run = self.trace(program("ranks"), *words, mode=mode, env=env, virtual=True)
            found = [one for one in run.process["findings"] if one["id"] == "needless-sync"]
            return [round(one["gain_ns"] / run.process["steps"]["count"] / MS) for one in found]

        for mode in MODES:
            self.assertEqual([gains(mode, ms) for ms in (1, 12, 20)], [[], [12], [15]])

    @doubles_only
    def test_on_a_shared_card_only_a_cause_on_the_host_counts(self):
        def causes(scenario, env):
            found = Job(self, scenario, waits_ns=30 * MS, env=env).end().findings()
            return [re.search(r"Cause: (\w+ \w+)", one["summary"])[1] for one in found]

        shared = {"DOUBLE_CARD_ID": "1"}
        self.assertEqual(causes("longer_kernel", {}), ["GPU work"])
        self.assertEqual(causes("longer_kernel", shared), [])
        self.assertEqual(causes("sleeps_in_loader", shared), ["host blocked"])

    def test_even_ranks_have_none(self):
        for mode in MODES:
            job = Job(self, "even", mode, env={"DOUBLE_NCCL_END_NS": str(200 * MS)}).end()
            self.assertEqual(job.findings(), [])
            self.assertIn("No straggler.", job.text())
            for process in job.report()["processes"]:
                ranges = [finding["range"] for finding in process["findings"]]
                self.assertNotIn("NCCL:ncclCommDestroy", ranges)
            self.assertEqual(
                cutrace("check", job.folder, "--limit", "findings.late-rank==0").returncode, 0
            )
            alone = cutrace(
                "check", next(job.folder.glob("*.cutrace")), "--limit", "findings.late-rank==0"
            )
            self.assertEqual((alone.returncode, alone.stdout.split()[0]), (1, "unknown"))

    @gpu_only
    def test_with_pytorch(self):
        for mode in MODES:
            (late,) = PyTorchJob(self, mode).end().findings()
            self.assertEqual(
                (late["id"], late["ranks"], late["site"]),
                ("late-rank", [1], marked_line(PYTORCH_SOURCE, "# loads")),
            )


class Hangs(RanksTest):
    def hang_of(self, job):
        (hang,) = eventually(job.ready().findings)
        self.assertEqual((hang["id"], hang["ranks"]), ("collective-hang", [LAST]))
        self.assertRegex(job.text(), r"^cutrace: [^:]* collective-hang: ")
        return hang

    def test_a_rank_that_is_stuck_is_placed_while_it_runs_and_once_it_is_killed(self):
        for job in [Job(self, "stuck_in_read", mode) for mode in MODES]:
            hang = self.hang_of(job)
            where = f"at {self.line('reads')}, blocked in read"
            waits = f"{WAITERS} waits? in all-reduce 11 at {self.line('gradients')}, for .* s"
            self.assertRegex(hang["summary"], f"^{waits}; rank {LAST} is {where}.$")
            self.assertEqual(hang["site"], self.line("reads"))
            if ON_GPU:
                job.end()  # its hung kernel ends by NCCL's abort
                continue
            eventually(lambda job=job: job.findings()[0]["time_ns"] > 2500 * MS)
            for run in job.runs:
                run.child.kill()
            (hang,) = job.end(-signal.SIGKILL).findings()
            self.assertRegex(
                hang["summary"], f"waited in all-reduce 11 .*; rank {LAST} was {where}"
            )

    @gpu_only
    def test_with_pytorch(self):
        def hangs(job):
            return [one for one in job.findings() if one["id"] == "collective-hang"]

        for job in [PyTorchJob(self, mode, "stuck") for mode in MODES]:
            self.assertEqual(job.runs[LAST].child.stdout.readline(), "ready\n")
            (hang,) = eventually(lambda job=job: hangs(job))
            reduces, reads = (marked_line(PYTORCH_SOURCE, mark) for mark in ("reduces", "reads"))
            self.assertRegex(
                hang["summary"],
                rf"^Rank 0 waits in all-reduce \d+ at {reduces}, for .* s; "
                rf"rank 1 is at {reads}, blocked in read\.$",
            )
            job.runs.reverse()  # the last goes on, and so ends the hang
            job.end()

    def test_a_rank_that_died_one_that_skipped_and_one_that_calls_another(self):
        endings = {
            "dies": f"rank {LAST} crashed or was killed.",
            "skips_one": f"rank {LAST} exited without calling it. "
            f"Rank {LAST} skipped the all-reduce at {self.line('metrics')}.",
            "calls_another": f"called all-reduce of 256 KiB at {self.line('gradients')}; "
            f"rank {LAST} called broadcast of 256 KiB at {self.line('spreads')}.",
        }
        for mode in MODES:
            for scenario, job in {name: Job(self, name, mode) for name in endings}.items():
                summary = self.hang_of(job)["summary"]
                self.assertTrue(summary.endswith(endings[scenario]), summary)
                job.end(None)

    def test_a_long_wait_after_all_have_joined_is_none(self):
        quiet, stuck = Job(self, "all_have_joined").ready(), Job(self, "stuck_in_read")
        self.hang_of(stuck)  # by which time the first has been still for longer
        self.assertEqual(quiet.findings(), [])
        stuck.end()
        self.assertEqual(quiet.end().findings(), [])


@doubles_only
class Page(PageTest):
    def test_it_opens_on_the_late_rank_and_leads_with_the_finding(self):
        self.open(Job(self, "sleeps_in_loader", waits_ns=30 * MS).end().folder)
        self.assertTrue(
            self.visible("header .warnings")[0].startswith(f"late-rank: Rank {LAST} came last")
        )
        self.assertIn(f"rank {LAST}, pid", self.visible("header")[0].splitlines()[2])
        self.assertEqual(len(self.figures("Communication by rank")), RANKS)
