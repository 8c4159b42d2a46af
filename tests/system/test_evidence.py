"""cutrace check passes only what it has seen."""

import os
import re

from harness import CAPTURES, cutrace, output_of, program, report
from patched import Patched, PatchingTest, worker

FALLEN_BACK = {"mode": 1, "mode_reason": "the program uses CUPTI itself"}


class Evidence(PatchingTest):
    def assert_verdict(self, verdict, capture, rule, *flags, says=""):
        path = capture.save(self.new_folder()) if isinstance(capture, Patched) else capture
        result = cutrace("check", path, "--limit", rule, *flags)
        self.assertEqual(
            (result.returncode, result.stdout.split()[:1]),
            (0 if verdict == "ok" else 1, [verdict]),
            f"{rule}: {result.stdout}{result.stderr}",
        )
        self.assertIn(says, result.stdout)


class Endings(Evidence):
    def test_only_an_orderly_end_passes(self):
        for capture, status, failure in (
            (Patched(), None, ""),
            (Patched().set(exit_status=0), 0, ""),
            (Patched().cut_short().set(exit_status=0), 0, ""),
            (Patched().set(exit_status=1), 1, "exited with status 1"),
            (Patched().cut_short().set(exit_status=7), 7, "exited with status 7"),
            (Patched().cut_short(), None, "crashed or was killed"),
        ):
            self.assertEqual(report(capture.save(self.new_folder()))[0]["exit_status"], status)
            for rule in ("managed.live==0", "cudaFree.count>=4"):
                self.assert_verdict("unknown" if failure else "ok", capture, rule, says=failure)
                self.assert_verdict("ok", capture, rule, "--allow-crash")
            self.assert_verdict("BROKEN", capture, "cudaFree.max<1ms")

    def test_allowing_a_crash_allows_for_its_unfinished_launches(self):
        killed, rule = CAPTURES / "v1/killed.cutrace", "kernel.spin.count<=10"
        self.assert_verdict("unknown", killed, rule, says="--allow-crash")
        self.assert_verdict("ok", killed, rule, "--allow-crash")

    def test_a_running_process(self):
        folder = self.start_ready(program("static"), "wait_for_input").folder
        for rule in ("cudaFree.count==0", "cudaFree.count>0"):
            self.assert_verdict("unknown", folder, rule, "--allow-crash", says="still running")
        self.assert_verdict("BROKEN", folder, "managed.allocations==0")
        self.assert_verdict("ok", folder, "cudaFree.count==0", "--allow-running")

    def test_a_range_that_never_opened(self):
        def traced(name):
            words = program("sites_static"), "two_windows"
            return self.trace(*words, env={"CUTRACE_RANGE": name}).folder

        self.assert_verdict("ok", traced("wanted"), "cudaMallocManaged.count==0")
        mistyped = traced("wnated")
        for rule in ("cudaFree.count==0", "findings.all==0", "kernel.spin.count==0", "dropped==0"):
            self.assert_verdict("unknown", mistyped, rule, says="in NVTX range 'wnated'")


class Jobs(Evidence):
    def test_a_missing_rank(self):
        folder = self.folder_of(worker(0, 3, 11, 10), worker(2, 3, 13, 10))
        self.assert_verdict("unknown", folder, "dropped==0", says="no capture for rank 1")
        self.assert_verdict("unknown", folder, "dropped==0", "--rank=0-1", says="for rank 1")
        self.assert_verdict("ok", folder, "dropped==0", "--rank=0,2")
        self.assert_verdict("BROKEN", folder, "cudaFree.count==0")

    def test_another_job_does_not_stand_in_for_it(self):
        folder = self.folder_of(
            worker(0, 2, 11, 10), worker(0, 2, 21, 20, 9), worker(1, 2, 22, 20, 9)
        )
        for flags in ([], ["--rank=1"]):
            self.assert_verdict("unknown", folder, "dropped==0", *flags, says="1 of job run-1")
        self.assert_verdict("ok", folder, "dropped==0", "--job=run-2")

    def test_with_no_path_it_judges_the_newest_job_whole(self):
        folder = self.folder_of(
            worker(0, 1, 5, 4).cut_short(),
            worker(0, 2, 11, 10, 9, gpu_dropped=3),
            worker(1, 2, 12, 10, 9),
        )
        for age, path in enumerate(sorted(folder.iterdir(), reverse=True)):
            os.utime(path, (1000 - age, 1000 - age))
        self.assertIn("it is 3 at worst", output_of("check", "--limit=dropped<9", cwd=folder))

    def test_a_launcher_is_judged_only_by_what_it_did(self):
        def launcher(**fields):
            return Patched().without_calls().set(pid=10, command="torchrun a.py", **fields)

        rank = worker(0, 1, 11, 10)
        for rule in ("cudaFree.count==4", "findings.all<=1"):
            self.assert_verdict("ok", self.folder_of(launcher(**FALLEN_BACK), rank), rule)
            self.assert_verdict("unknown", self.folder_of(launcher(exit_status=1), rank), rule)
        asking = launcher().with_call("cudaGetDeviceProperties", 5)
        self.assert_verdict(
            "BROKEN", self.folder_of(asking, rank), "cudaGetDeviceProperties.count==0"
        )
        self.assert_verdict("unknown", launcher(), "dropped==0", says="its ranks left no capture")

    def test_a_capture_in_a_subfolder_or_one_that_cannot_be_read(self):
        folder = self.folder_of(Patched("slow_free.full.fixed"))
        self.assert_verdict("ok", folder, "findings.hidden-wait==0")
        Patched().save(folder, "node2/.deep/a.cutrace")
        self.assert_verdict("BROKEN", folder, "findings.hidden-wait==0")
        (folder / "empty.cutrace").touch()
        self.assert_verdict("unknown", folder, "dropped==0", says="is empty")


class Losses(Evidence):
    def test_where_full_fell_back_to_light(self):
        from_the_start = Patched("slow_free.light.fixed").set(**FALLEN_BACK)
        partway = Patched("slow_free.full.fixed").set(**FALLEN_BACK)
        for capture in (from_the_start, partway):
            for rule in (
                "findings.all==0",
                "findings.hidden-wait==0",
                "findings.underfilled-gpu==0",
                "cudaFree.wait<1s",
                "kernel.fill_in_parallel.max<1s",
                "dropped==0",
            ):
                self.assert_verdict("unknown", capture, rule, says="uses CUPTI itself")
            for rule in ("findings.leak==0", "cudaFree.count==4", "managed.live==0"):
                self.assert_verdict("ok", capture, rule)
        for rule in ("findings.all==0", "kernel.fill.max<1ms", "cudaFree.wait<1ms"):
            self.assert_verdict("BROKEN", Patched().set(**FALLEN_BACK), rule)

    def test_light_by_choice_says_what_it_did_not_look_for(self):
        capture = Patched("slow_free.light.fixed")
        self.assert_verdict("ok", capture, "findings.all==0", says="ping-pong, page-faults")
        self.assert_verdict("ok", capture, "findings.all==0", says="not looked for: ")

    def test_each_loss_spoils_the_figures_that_it_touches(self):
        call, wait, kernel = "cudaFree.max<1s", "cudaFree.wait<1s", "kernel.fill.max<1s"
        findings, leak = "findings.all<5", "findings.leak==0"
        for capture, spoilt in (
            (Patched().set(gpu_dropped=1), {wait, kernel, findings}),
            (Patched().set(unattributed=1), {wait, findings}),
            (Patched().set(lost_calls=1), {call, wait, findings, leak}),
            (Patched().set(lost_table_entries=1), {findings, leak}),
            (Patched().set(events_overwritten=1), {findings}),
            (Patched().set(paging_reason="this platform has no such counters"), {findings}),
            (Patched().set(paging_reason="CUTRACE_PAGING is 0"), set()),
            (Patched().with_work("(others, past the size limit)", 9, 9), {kernel}),
        ):
            for rule in (call, wait, kernel, findings, leak):
                self.assert_verdict("unknown" if rule in spoilt else "ok", capture, rule)

    def test_findings_are_counted_before_their_list_is_cut(self):
        capture = Patched()
        for number in range(40):
            capture.with_wait(f"cudaCall{number}", 10_000_000)
        self.assertEqual(len(report(capture.save(self.new_folder()))[0]["findings"]), 32)
        for rule in ("findings.hidden-wait==41", "findings.all==41"):
            self.assert_verdict("ok", capture, rule)

    def test_a_part_can_settle_a_limit(self):
        for rule, verdict in (
            ("count>=4", "ok"),
            ("count!=3", "ok"),
            ("count!=5", "unknown"),
            ("count!=4", "unknown"),
            ("count==4", "unknown"),
            ("count==5", "unknown"),
            ("count>4", "unknown"),
            ("count==3", "BROKEN"),
            ("count<4", "BROKEN"),
            ("min>1ms", "unknown"),
            ("mean<1ms", "BROKEN"),
        ):
            self.assert_verdict(verdict, Patched().set(gpu_dropped=1), f"kernel.fill.{rule}")

    def test_an_attached_window_does_not_know_what_is_live(self):
        self.assert_verdict("unknown", Patched("window", "live"), "managed.live==0", says="attach")


class Names(Evidence):
    def test_a_call_under_another_name_in_either_mode(self):
        for name, rule in (
            ("thread_contention", "cudaMallocHost.count"),
            ("thread_contention", "cuMemAllocHost_v2.count"),
            ("slow_free", "cudaMemcpy.count"),
            ("default_stream", "cudaStreamCreate.count"),
        ):
            for mode in ("full", "light"):
                self.assert_verdict("BROKEN", Patched(f"{name}.{mode}"), f"{rule}==0")
        for made, rule in (
            ("cudaMallocHost", "cudaHostAlloc"),
            ("cudaThreadSynchronize", "cudaDeviceSynchronize"),
            ("cudaMallocFromPoolAsync", "cudaMallocAsync"),
            ("cudaGraphInstantiateWithParams", "cudaGraphInstantiate"),
            ("cudaLaunchKernelExC", "cudaLaunchKernelEx"),
        ):
            capture = Patched().with_call(made, 5)
            self.assert_verdict("BROKEN", capture, f"{rule}.count==0", says=f"1 (as {made})")
        self.assert_verdict(
            "ok", Patched().with_call("cudaMallocAsync", 5), "cudaMallocFromPoolAsync.count==0"
        )

    def test_a_call_that_light_cannot_see(self):
        folder = Patched().save(self.new_folder()).parent
        self.assert_verdict("ok", folder, "cudaMemcpyFromSymbol.count<=4")
        light = Patched("slow_free.light").save(folder)
        self.assert_verdict("unknown", folder, "cudaMemcpyFromSymbol.count<=4", says="only in full")
        for call in ("cudaMemcpyFromSymbol", "cuGetProcAddress"):
            self.assertEqual(cutrace("check", light, f"--limit={call}.count==0").returncode, 2)
        shaped = Patched("slow_free.light").with_call("cudaMemcpy3D", 5)
        self.assert_verdict("unknown", shaped, "cudaMemcpy2D.count==0", says="as cudaMemcpy3D")

    def test_each_kernel_as_the_report_prints_it(self):
        path = Patched("pytorch").save(self.new_folder())
        for columns in ("72", "100", "160"):
            table = output_of("report", path, "--table=kernels", env={"COLUMNS": columns})
            rows = re.findall(r"(?m)^(\S.*?) +([\d,]+)(?: +[\d.]+ \w?s){4}$", table)
            self.assertGreater(len(rows), 5)
            output_of("check", path, *(f"--limit=kernel.{k}.count>={n}" for k, n in rows))

    def test_each_way_to_name_a_kernel(self):
        capture = Patched()
        capture.with_work("void ops::(anonymous namespace)::apply<4, ops::Add<float> >(int)", 1, 9)
        capture.with_work("void ops::apply<4, ops::Mul<float> >(int)", 10, 9)
        capture.with_work("void 核<2>(int)", 100, 9)
        for name, count in (
            ("apply", 11),
            ("ops::apply", 11),
            ("ops::apply<...>(...)", 11),
            ("ops::apply<4, ops::Add<float>>", 1),
            ("ops::apply<..., ...Add<float> >(...)", 1),
            ("...apply<…Mul…>(int)", 10),
            ("void ops::(anonymous na...", 1),
            ("核", 100),
            (r"\xe6\xa0\xb8<2>(int)", 100),
            ("...", 115),
        ):
            self.assert_verdict("ok", capture, f"kernel.{name}.count=={count}")
        self.assert_verdict("ok", capture, "kernel.apply.max<1s", says="over 2 kernels")
        path = capture.save(self.new_folder())
        for name in ("Add", "app", "...Sub..."):
            self.assertEqual(cutrace("check", path, f"--limit=kernel.{name}.count<1").returncode, 2)

    def test_a_kernel_inside_a_graph(self):
        capture = CAPTURES / "v1/graph_wait.cutrace"
        self.assert_verdict("unknown", capture, "kernel.spin.max<1ms", says="ran in a graph")
        self.assert_verdict("BROKEN", capture, "kernel.graph [...spin...].max<1ms")
