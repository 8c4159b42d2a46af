"""What cutrace attach records, in a process in light and in one that was never traced."""

import os
import shutil
import signal
import time

from attaching import (
    RECORDING,
    RELEASED,
    ROUTES,
    AttachingTest,
    attach_words,
    has_window_mapped,
    tell,
    wait_for_launches,
    window_of,
    window_states,
)
from harness import (
    LIBRARY,
    MS,
    ON_GPU,
    SPIN,
    cutrace,
    doubles_only,
    eventually,
    installed_tool,
    output_of,
    program,
    report,
)
from test_card import card


class Attach(AttachingTest):
    def test_light_goes_up_and_back_twenty_times_and_its_own_counts_stay_exact(self):
        run = self.service("light")
        for _ in range(20):
            self.assert_records(run)
        eventually(lambda: window_states(run) == [RELEASED] * 20)
        eventually(lambda: not has_window_mapped(run))
        rounds = int(run.wait().stdout)
        self.assert_counts(run.process, cudaGraphLaunch=rounds, cudaMalloc=50 + rounds)
        self.assertEqual(
            (run.process["mode"], run.process.memory("device", "live")), ("light", (50,))
        )
        self.assertEqual(run.warnings(), [])

    def test_each_has_the_cards_state_of_its_own_time_and_leaves_no_thread(self):
        def has_state(path):
            return "cutrace_card_sm_clock_hertz{" in output_of(
                "export", "--format=prometheus", path
            )

        for mode in ROUTES:
            run = self.service(mode, program("sites_static"), "busy_for", 200_000, env=card())
            threads = run.status_of("Threads")
            for _ in range(2):
                path, _, _ = self.record_window(run, until=has_state)
                (window,) = report(path)
                states = window["card_over_time"]
                self.assertGreater(states[0]["sm_mhz"], 100)
                self.assertGreaterEqual(states[0]["from_ns"], 400 * MS)
            if not ON_GPU:  # where CUPTI has threads of its own
                eventually(lambda run=run, before=threads: run.status_of("Threads") == before)
            run.child.kill()

    def test_its_file_keeps_what_was_recorded_when_everything_is_killed(self):
        run = self.service("light")
        attach = self.start_attach(run, "1h")
        wait_for_launches(run)
        attach.kill()
        run.child.kill()
        run.wait(-signal.SIGKILL)
        window = window_of(run)
        self.assertEqual((window["state"], window["problems"]), ("cut-short", []))
        self.assertGreater(window.call("cudaLaunchKernel")["count"], 50)

    def test_it_ends_with_what_it_has_if_the_processs_capture_is_emptied(self):
        run = self.service("light")
        attach = self.start_attach(run, "1h")
        wait_for_launches(run)
        os.truncate(*run.captures(), 0)
        _, messages = attach.communicate(timeout=60)
        self.assertIn("stopped early: the capture of", messages)
        eventually(lambda: window_states(run) == [RELEASED])
        self.assertGreater(window_of(run).call("cudaLaunchKernel")["count"], 50)
        installed_tool("gdb", "cuda-gdb")
        self.assert_refused(run, "its capture was emptied or overwritten")
        run.wait()

    def test_ranges_go_on_after_an_attach_to_a_process_that_only_nvtx_had_reached(self):
        env = {"NVTX_INJECTION64_PATH": str(LIBRARY)}
        run = self.service(None, program("sites_static"), "service_in_ranges", env=env)
        self.record_window(run)
        eventually(lambda: not has_window_mapped(run))
        self.assertGreater(window_of(run)["ranges"][0]["count"], 0)
        run.wait()

    def test_in_light_it_knows_the_kernels_of_an_earlier_graph(self):
        path, _, _ = self.record_window(self.service("light"))
        (window,) = report(path)
        self.assertGreater(len(max(window["graphs"], key=lambda g: g["count"])["kernels"]), 0)

    def test_a_process_started_without_cutrace_is_attached_again_and_again(self):
        run = self.service(None)
        threads = run.status_of("Threads")
        for _ in range(20 if ON_GPU else 2):
            self.assert_records(run, "--force")
        _, text, messages = self.record_window(run, "--force")
        self.assertRegex(messages, r"(?s)paused process \d+ for at most [\d.]+ m?s.* is released")
        self.assertRegex(
            " ".join(text.split()), r"earlier allocations are unknown, so [\d,]+ frees"
        )
        eventually(lambda: ON_GPU or run.status_of("Threads") == threads)
        self.assertGreater(int(run.wait().stdout), 0)
        self.assertEqual((run.stderr, run.captures()), ("", []))

    @doubles_only
    def test_a_call_that_is_seen_late_costs_the_window_no_record(self):
        env = {"DOUBLE_LATE_SYNC_MS": "30", "DOUBLE_FLUSH_MS": "50"}
        run = self.service("light", program("static"), "busy_service", 4, env=env)
        for _ in range(3):
            (window,) = report(self.record_window(run)[0])
            self.assertGreater(window.kernels()[SPIN], 0)
            self.assertEqual(window["dropped"], 0)
        run.wait()

    def test_the_text_gives_the_whole_runs_ledger_too(self):
        text = output_of(*attach_words(self.service("light"), "50ms"))
        self.assertRegex(text, r"\nwhole run +allocations.*\n.*\ndevice +[\d,]+ +(49|50) +50 ")

    def test_an_interrupt_ends_the_window_early_and_still_reports(self):
        run = self.service("light")
        attach = self.start_attach(run, "1h")
        wait_for_launches(run)
        self.assert_refused(run, "is being recorded by another attach")
        attach.send_signal(signal.SIGINT)
        self.assertIn("cudaLaunchKernel", attach.communicate(timeout=30)[0])
        self.assertEqual(attach.returncode, 0)
        eventually(lambda: window_states(run) == [RELEASED])

    def test_the_window_closes_after_a_kill(self):
        for mode in ROUTES:
            run = self.service(mode)
            start = time.monotonic_ns()
            attach = self.start_attach(run, "500ms", "--force")
            eventually(lambda run=run: window_states(run))
            os.killpg(attach.pid, signal.SIGKILL)
            eventually(lambda run=run: window_states(run) == [RELEASED])
            window = window_of(run)
            self.assertEqual(
                (window["mode"], window["state"], window["dropped"]), ("full", "exited", 0)
            )
            self.assertTrue(500 * MS <= window["duration_ns"] < time.monotonic_ns() - start, window)
            self.assertEqual(window["losses"]["launches_without_record"], 0)
            run.wait()

    def test_a_process_in_full_gets_its_whole_run(self):
        result = cutrace(*attach_words(self.service("full"), "1h"))
        self.assertIn("in full already", result.stderr)
        self.assertIn("running", result.stdout.splitlines()[0])

    def test_a_window_that_begins_or_ends_inside_a_stream_capture(self):
        for mode in ROUTES:
            run = self.service(mode, program("static"), "capturing_service")
            for before, inside, after in (("b", "e", ""), ("", "b", "e"), ("b", "eb", "e")):
                with self.subTest(mode=mode, inside=inside):
                    shutil.rmtree(run.folder / "windows", ignore_errors=True)
                    tell(run, before)
                    attach = self.start_attach(run, "1h")
                    eventually(lambda run=run: window_states(run) == [RECORDING])
                    for request in inside:
                        tell(run, "...." + request + "....")
                    attach.send_signal(signal.SIGINT)
                    eventually(lambda run=run: window_states(run) != [RECORDING])
                    tell(run, after)
                    attach.communicate(timeout=60)
                    eventually(lambda run=run: not has_window_mapped(run))
                    window = window_of(run)
                    self.assertEqual((window["dropped"], list(window.kernels())), (0, [SPIN]))
                    self.assertEqual(window_states(run), [RELEASED])
            tell(run, "g")
            run.wait()
