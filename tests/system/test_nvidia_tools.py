"""Against, and under, NVIDIA's own tools, on a real GPU."""

import csv

from harness import MODES, TracingTest, output_of, program, report, workload
from nvidia_tools import nsys_counts, nsys_profile, nsys_stats, tool


class AgainstNsightSystems(TracingTest):
    def test_counts_are_equal(self):
        for words in (
            [workload("slow_free"), "--variant=sync-first"],
            [workload("idle_managed_shared")],
            [workload("unified_add")],
            [program("cublas"), "multiply"],
        ):
            with self.subTest(words[0].name):
                calls, kernels = nsys_counts(
                    self, self.trace(*nsys_profile(*words), mode=None).folder
                )
                for mode in MODES:
                    process = self.trace(*words, mode=mode).process
                    self.assert_counts(process, **calls)
                    self.assertEqual(
                        sum(
                            n
                            for name, n in process.counts().items()
                            if name.startswith("cudaLaunch")
                        ),
                        kernels,
                    )
                    self.assertEqual(
                        sum(process.kernels().values()), kernels if mode == "full" else 0
                    )

    def test_ranges_are_projected_alike(self):
        def by_name(rows):
            return {row["Range"]: row for row in rows}

        words, table = (program("sites_static"), "steps_in_ranges"), "nvtx_gpu_proj_sum"
        folder = self.trace(*words).folder
        text = output_of("report", folder, "--format=csv", "--table", table)
        ours = by_name(csv.DictReader(text.splitlines()))
        # From the same events, every cell is the same.
        output_of("export", folder, "-o", folder / "run.sqlite")
        self.assertEqual(by_name(nsys_stats(self, folder / "run.sqlite", table)), ours)

        folder = self.trace(*nsys_profile(*words, trace="cuda,nvtx"), mode=None).folder
        theirs = by_name(nsys_stats(self, folder / "profile.nsys-rep", table))
        self.assertEqual(set(theirs), {":epoch", ":step", ":forward", ":update"})
        for name, row in theirs.items():
            for key in ("Range Instances", "Total GPU Ops", "Avg Range Lvl", "Avg Num Child"):
                self.assertEqual(ours[name][key], row[key], (name, key))
            # `epoch` happens once, so a stall of either run would show in it.
            if name != ":epoch":
                ratio = float(ours[name]["Proj Med (ns)"]) / float(row["Proj Med (ns)"])
                self.assertAlmostEqual(ratio, 1, delta=0.05, msg=name)


class UnderAnotherTool(TracingTest):
    """The library is preloaded into the tool itself, as it is from a job script."""

    def assert_light(self, run):
        (process,) = report(*run.folder.glob("slow_free.*.cutrace"))
        self.assertEqual(process["mode"], "light")
        self.assert_counts(process, cudaMallocManaged=1, cudaLaunchKernel=1, cudaFree=1)

    def words(self):
        return [workload("slow_free"), "--sizes=1"]

    def test_nsight_systems(self):
        run = self.trace(*nsys_profile(*self.words()))
        calls, kernels = nsys_counts(self, run.folder)
        self.assertEqual((calls["cudaFree"], kernels), (1, 1))
        self.assert_light(run)

    def test_nsight_compute(self):
        run = self.trace(
            tool("ncu"), "--clock-control", "none", "--metrics", "launch__grid_size", *self.words()
        )
        self.assertRegex(run.stdout, r"launch__grid_size +1")
        self.assert_light(run)

    def test_compute_sanitizer(self):
        run = self.trace(tool("compute-sanitizer"), *self.words())
        self.assertIn("ERROR SUMMARY: 0 errors", run.stdout)
        self.assert_light(run)

    def test_cuda_gdb(self):
        steps = ("set cuda break_on_launch application", "run", "continue")
        run = self.trace(
            tool("cuda-gdb"),
            "-nx",
            "-batch",
            *(f"-ex={step}" for step in steps),
            "--args",
            *self.words(),
        )
        self.assertRegex(run.stdout, r"(?s)fill<<<\(1,1,1\),\(1,1,1\)>>>.*exited normally")
        self.assert_light(run)
