"""What the page and the text say of how a run ended, of a job, and of what they leave out."""

import shutil

from capture_file import CaptureFile
from harness import CAPTURES, SPIN, has_libdw, output_of, report
from page_case import PageTest
from patched import worker


def text_of(*words):
    return " ".join(output_of("report", *words).split())


class State(PageTest):
    def warnings(self):
        return self.visible("header .warnings p")

    def shown(self):
        return self.visible("header p")[0].split(",")[0]

    def job(self, *ranks):
        folder = self.new_folder()
        for rank in ranks:
            self.recorded(f"rank{rank}", folder, "live")
        return folder

    def test_a_killed_run_opens_with_that_and_with_what_was_unfinished(self):
        self.open(CAPTURES / "v1/killed.cutrace")
        self.assertEqual(
            self.warnings(),
            [
                "Cut-short: the process was killed or it crashed.",
                "Thread 26886 was still in cudaStreamSynchronize, entered at 546 ms.",
                "Launches with no GPU record: 1.",
                "1 launch may not have finished.",
            ],
        )
        self.assertEqual(self.visible("main h2")[:2], ["Unfinished launches", "Open calls"])
        self.assertEqual(self.figures("Open calls"), [["cudaStreamSynchronize", "26886", "546 ms"]])
        self.assertEqual(self.figures("Unfinished launches")[0][:4], [SPIN, "1", "372 µs", "26886"])
        self.tab_to("e.tagName == 'CANVAS'")
        self.browser.press("ArrowDown", "ArrowDown", "ArrowRight")
        self.assertEqual(
            self.selection(),
            "cudaStreamSynchronize, entered at 546 ms on thread 26886. It had not returned.",
        )

    def test_each_ending_is_told_from_the_others(self):
        for exited, status, sentence, is_warning in (
            (False, None, "cut-short: the process was killed or it crashed", True),
            (False, 7, "cut-short: the run failed: the process called _exit with status 7", True),
            (False, 0, "cut-short, but not killed: the process called _exit with status 0", False),
            (True, 3, "the run failed: the process exited with status 3", True),
            (True, 0, None, False),
            (True, None, None, False),
        ):
            with self.subTest(exited=exited, status=status):
                with CaptureFile(self.recorded("slow_free.full")) as file:
                    file.end_with(exited, status)
                self.open(file.path)
                self.assertEqual(len(self.warnings()), is_warning)
                for said in (text_of(file.path), self.visible("header")[0].lower()):
                    self.assertEqual("cut-short" in said, not exited)
                    self.assertEqual("failed" in said, bool(status))
                    self.assertEqual("crashed" in said, not exited and status is None)
                    self.assertIn(sentence or "0 records dropped", said)

    def test_losses_and_the_fall_back_to_light_are_warnings(self):
        with CaptureFile(self.recorded("slow_free.light")) as file:
            file["mode_reason"] = file["program"]
            file["gpu_dropped"] = 1234
        self.open(file.path)
        self.assertEqual(
            self.warnings(), ["Light, because slow_free.", "GPU records dropped: 1,234."]
        )

    def test_a_job_opens_with_its_missing_and_killed_ranks(self):
        folder = self.job(0, 1)
        with CaptureFile(folder / "rank0.cutrace") as file:
            file.end_with(exited=False)
        self.open(folder)
        self.assertEqual(self.shown(), "rank 1")
        self.assertEqual(
            self.warnings(),
            [
                "No capture for rank 2. The job's figures are incomplete.",
                "Killed or crashed: rank 0.",
            ],
        )
        states = [row[1] for row in self.figures("Processes")]
        self.assertEqual(states, ["cut-short, killed or crashed", "exited"])
        self.click(".warnings a")
        self.assertEqual(self.shown(), "rank 0")
        self.open(folder / "rank1.cutrace")
        self.assertIn("one of 3 ranks", self.visible("header p")[0])

    def test_two_jobs_keep_their_own_ranks_and_totals(self):
        folder = self.new_folder()
        for job, at, ranks in (("7", 0, (0, 1)), ("8", 100, (0,))):
            for rank in ranks:
                worker(rank, 2, 10 + at + rank, 5 + at, at=at, job=job).save(folder)
        self.open(folder)
        self.assertEqual(
            self.warnings(), ["No capture for rank 1 of job 8. The job's figures are incomplete."]
        )
        self.assertEqual([row[1] for row in self.figures("Processes")], ["7", "7", "8"])
        self.assertIn("Calls of job 8, merged", self.visible("h2"))
        self.assertIn(["cudaFree", "4"], [row[:2] for row in self.figures("Calls, merged")])

    def test_a_large_job_has_the_details_of_a_rank_that_failed(self):
        folder, one = self.new_folder(), self.recorded("slow_free.full")
        for rank in range(20):
            with CaptureFile(shutil.copyfile(one, folder / f"{rank}.cutrace")) as file:
                file["rank"], file["ranks"] = 1 + rank, 1 + 20
                file["gpu_dropped"] = rank == 17
                file.end_with(exited=True, status=9 if rank == 18 else 0)
        self.open(folder, address="#rank=18")
        self.assertEqual(self.shown(), "rank 18")
        self.assertEqual(
            self.warnings(),
            [
                "Other processes with warnings: rank 17.",
                "Failed with status 9: rank 18.",
                "The run failed: the process exited with status 9.",
            ],
        )
        self.assertEqual(len(self.visible("header option")), 16)

    def test_the_address_has_the_rank_and_the_section(self):
        def address():
            self.browser.settle()
            return self.browser.value("location.hash")

        folder = self.job(0, 1, 2)
        self.open(folder)
        self.assertEqual((self.shown(), address()), ("rank 1", "#rank=1"))
        self.tab_to("e.tagName == 'SELECT'")
        self.browser.press("ArrowDown")
        self.assertEqual((self.shown(), address()), ("rank 2", "#rank=2"))
        self.tab_to("e.text == 'Calls'")
        self.browser.press("Enter")
        self.assertEqual((address(), self.focused("e.id")), ("#rank=2&at=calls", "calls"))
        self.browser.value("""new Promise(done => {
            addEventListener("hashchange", done); history.go(-2) })""")
        self.assertEqual((self.shown(), address()), ("rank 1", "#rank=1"))

        self.open(folder, address="#rank=0&at=kernels")
        self.assertEqual((self.shown(), self.focused("e.id")), ("rank 0", "kernels"))
        self.open(folder, address="#rank=<img src=x>")
        self.assertRegex(self.warnings()[0], "^This page has no details of rank <img src=x>, so ")
        self.open(folder / "rank0.cutrace", address="#timeline")
        self.assertEqual((address(), self.focused("e.id")), ("#timeline", "timeline"))

    def test_from_and_to_are_stated(self):
        capture = self.recorded("slow_free.full")
        self.open(capture, "--from", "400ms", "--to", "0.45s")
        for place in ("header", "#timeline"):
            self.assertIn("limited to --from 400ms --to 0.45s", self.visible(place)[0])
        self.assertEqual(self.browser.value("[timeline.from, timeline.to]"), [400e6, 450e6])
        self.open(capture, "--from", "9s")
        self.assertRegex(self.visible("#timeline")[0], "(?s)limited to --from 9s,.*no events")
        self.open(capture)
        self.assertNotIn("--from", self.visible("body")[0])

    def test_a_share_of_the_events_is_no_share_of_the_run(self):
        for name in ("launch_bound.full", "readback_stall.full"):
            with CaptureFile(self.recorded(name)) as file:
                file["events_overwritten"] = 1000
            share = f"{100 * report(file.path)[0]['event_share']:.1f}%"
            self.open(file.path)
            for said in (text_of(file.path), *self.visible("#findings, #timeline, #latency")):
                self.assertIn(f"the last {share} of the run's events.", said)
                self.assertNotIn("of the run.", said)

    def test_a_site_with_no_line_says_how_to_get_one(self):
        hint = "--binaries DIR" if has_libdw() else "addr2line"
        capture = self.recorded("leak.full")
        self.open(capture)
        for said in (text_of(capture), *self.visible("#findings, #allocations")):
            self.assertEqual((said.count(" -g"), said.count(hint)), (1, 1))
        self.assertNotIn(hint, text_of(capture, "--table", "memory"))
        capture = self.recorded("pytorch")
        self.open(capture)
        said = self.visible("#budget, #findings, #allocations")
        self.assertEqual([hint in one for one in said], [True, True, False])
