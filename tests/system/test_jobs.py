"""A folder of many processes."""

import gzip
import json
import os
import re
import shutil
import struct
import unittest

from harness import (
    CAPTURES,
    VIRTUAL_CLOCK,
    TracingTest,
    doubles_only,
    installed_tool,
    output_of,
    processor_seconds,
    program,
    virtual_time,
)

# The launchers set the rank. The shell makes rank 1 the slow one, and leaves the launcher itself on
# the real clock.
WORKER = f"""[ "${{RANK:-$OMPI_COMM_WORLD_RANK}}" != 1 ] || export SLOW=9
export CUTRACE_SAMPLE=0 CUTRACE_CARD=0
LD_PRELOAD="$LD_PRELOAD {VIRTUAL_CLOCK}" exec "$0" steps 20 2000"""


def torchrun(workers):
    path = shutil.which("torchrun")
    if path is None:
        raise unittest.SkipTest("torchrun is not installed")
    return [
        path,
        f"--nproc-per-node={workers}",
        "--master-addr=127.0.0.1",
        f"--master-port={20000 + os.getpid() % 10000}",
    ]


def whole_report(folder):
    return json.loads(output_of("report", folder, "--format", "json"))


class Jobs(TracingTest):
    def assert_three_ranks(self, folder):
        whole = whole_report(folder)
        workers = [process for process in whole["processes"] if process["kernels"]]
        self.assertEqual([(p["rank"], p["local_rank"]) for p in workers], [(0, 0), (1, 1), (2, 2)])
        self.assertEqual(whole["merged"]["straggler"]["rank"], 1)
        merged = {call["name"]: call["count"] for call in whole["merged"]["calls"]}
        self.assertEqual(merged["cudaStreamSynchronize"], 60)
        text = output_of("report", folder)
        self.assertRegex(
            text, r"^cutrace: (job \S+ )?\d processes on 1 host\n\nstraggler: rank 1 \(pid \d+ on "
        )
        self.assertRegex(text, r"\ncutrace: \w+ \(pid \d+\), rank 2, ")

    def test_mpirun(self):
        words = [installed_tool("mpirun.openmpi"), "--oversubscribe", "-n", 3]
        words += ["--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated"]
        words += ["--allow-run-as-root"] if os.geteuid() == 0 else []
        self.assert_three_ranks(self.trace(*words, "sh", "-c", WORKER, program("static")).folder)

    def test_torchrun(self):
        words = [*torchrun(3), "--no-python", "sh", "-c", WORKER, program("static")]
        self.assert_three_ranks(self.trace(*words).folder)

    @doubles_only
    def test_each_launchers_variables_and_the_innermost_wins(self):
        for env, place in (
            ({"SLURM_PROCID": "5", "SLURM_LOCALID": "1"}, (5, 1)),
            ({"PMI_RANK": "7", "SLURM_PROCID": "0"}, (7, None)),
            ({"RANK": "0", "LOCAL_RANK": "0", "SLURM_PROCID": "3", "SLURM_LOCALID": "3"}, (0, 0)),
            ({"RANK": "captain"}, (None, None)),
            ({"RANK": "-1"}, (None, None)),
        ):
            process = self.scenario("churn", 1, env=env).process
            self.assertEqual((process["rank"], process["local_rank"]), place)

    def copies(self, name, count, announced):
        """One real capture, relabelled as ranks of a job."""
        folder = self.new_folder()
        content = self.recorded(name).read_bytes()
        for rank in range(count):
            place = struct.pack("<III", rank + 1, 1, announced + 1)
            (folder / f"{rank}.cutrace").write_bytes(content[:616] + place + content[628:])
        return folder

    @doubles_only
    def test_equal_ranks_have_no_straggler_and_missing_ones_are_named(self):
        folder = self.copies("slow_free.full", 11, 13)
        whole = whole_report(folder)
        self.assertEqual([process["rank"] for process in whole["processes"]], list(range(11)))
        self.assertEqual(
            (whole["merged"]["straggler"], whole["merged"]["missing_ranks"]), (None, [11, 12])
        )
        text = output_of("report", folder, "--table", "processes")
        self.assertRegex(
            text, "(?s)no capture for ranks 11, 12.*No straggler.*hidden-wait in 11 of 11"
        )
        self.assertNotIn("(pid 633),", text)

    @doubles_only
    @virtual_time
    def test_the_rank_that_others_wait_for_in_collectives_is_the_straggler(self):
        folder = self.new_folder()
        for rank, slow in enumerate((9, 9, 0, 9)):
            env = {"RANK": str(rank), "SLOW": str(slow)}
            content = self.scenario("steps", 10, 2000, env=env).captures()[0].read_bytes()
            (folder / f"{rank}.cutrace").write_bytes(content.replace(b"spin(", b"nccl("))
        straggler = whole_report(folder)["merged"]["straggler"]
        self.assertEqual(straggler["rank"], 2)
        self.assertIn("waited for it in collectives", straggler["reason"])

    @doubles_only
    def test_unrelated_programs_have_no_straggler(self):
        folder = self.recorded("slow_free.full").parent
        self.recorded("pytorch", folder)
        self.assertIsNone(whole_report(folder)["merged"]["straggler"])

    @doubles_only
    def test_a_thousand_captures_report_in_ten_seconds(self):
        folder = self.copies("slow_free.full", 1000, 1000)
        for name in ("text", "json", "html"):
            start = processor_seconds()
            text = output_of("report", folder, "--format", name, "--all")
            self.assertLess(processor_seconds() - start, 10)
            self.assertRegex(text, 'rank"?:? ?999')

    @doubles_only
    def test_many_long_runs_are_summed_up_from_their_ends_to_the_same_effect(self):
        folder, gains, costs = self.new_folder(), [], []
        packed = CAPTURES / "v2/budget/resnet_slow_loader.cutrace.gz"
        (folder / "0.cutrace").write_bytes(gzip.decompress(packed.read_bytes()))
        for first, count in ((1, 16), (16, 1024)):
            for index in range(first, count):
                os.link(folder / "0.cutrace", folder / f"{index}.cutrace")
            start = processor_seconds()
            text = " ".join(output_of("report", folder, "--table", "processes").split())
            costs.append((processor_seconds() - start) / count)
            (gain,) = re.findall(
                rf"host-work in {count:,} of {count:,}.*?win about ([\d.]+) ms of your 109", text
            )
            gains.append(float(gain))
        self.assertAlmostEqual(gains[1], gains[0], delta=gains[0] / 20)
        self.assertLess(costs[1], 0.8 * costs[0])
