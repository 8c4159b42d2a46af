"""Attach ends CUPTI only where that is safe, and leaves the process as it was."""

import os
import signal

from attaching import (
    CUPTI_STAYS,
    RECORDING,
    RELEASED,
    ROUTES,
    AttachingTest,
    attach_words,
    count_so_far,
    has_enough,
    has_window_mapped,
    strays,
    tell,
    wait_for_launches,
    window_files,
    window_of,
    window_states,
)
from harness import (
    ON_GPU,
    SPIN,
    cutrace,
    doubles_only,
    eventually,
    gpu_only,
    output_of,
    program,
    report,
)


class EndingCupti(AttachingTest):
    def test_busy_threads_come_to_no_harm_and_cupti_ends_only_where_that_is_safe(self):
        def has_graphs(path):
            return count_so_far(path, "cudaGraphLaunch") > 50

        windows = 20 if ON_GPU else 2
        for mode, with_graphs, state in (
            ("light", 4, RELEASED),
            ("light", 0, RELEASED),
            (None, 0, RELEASED),
            (None, 1, RELEASED),
            (None, 4, CUPTI_STAYS),
        ):
            with self.subTest(mode=mode, with_graphs=with_graphs):
                run = self.service(mode, program("static"), "busy_service", with_graphs)
                for _ in range(windows):
                    force = ["--force"] if mode is None and with_graphs else []
                    until = has_graphs if with_graphs else has_enough
                    path, *_ = self.record_window(run, *force, until=until)
                    (window,) = report(path)
                    graphs = sum(graph["count"] for graph in window["graphs"])
                    self.assertGreaterEqual(graphs, window.counts().get("cudaGraphLaunch", 0))
                    self.assertLessEqual(strays(path)[0], 4)  # one for each thread
                    self.assertEqual(
                        (graphs > 0, SPIN in window.kernels()), (with_graphs > 0, True)
                    )
                eventually(lambda run=run: min(window_states(run)) >= RELEASED)
                run.wait()
                self.assertEqual(window_states(run), [state] * windows)

    def test_a_gpu_that_is_slow_to_come_to_rest_only_delays_the_release(self):
        run = self.service("light", program("static"), "busy_service", 1)
        attach = self.start_attach(run, "1h")
        eventually(lambda: window_states(run) == [RECORDING])
        tell(run, "l")
        attach.send_signal(signal.SIGINT)
        self.assertNotIn("slower", attach.communicate(timeout=30)[1])
        eventually(lambda: window_states(run) == [RELEASED])
        run.wait()

    @doubles_only
    def test_work_from_while_cupti_is_ending_is_left_out_and_spoils_no_graph(self):
        run = self.service("light", env={"DOUBLE_FLUSH_MS": "100"})
        self.assert_records(run)
        eventually(lambda: window_states(run) == [RELEASED])
        run.wait()

    @gpu_only
    def test_a_launch_costs_what_it_did_before(self):
        def launch_ns():
            os.write(run.child.stdin.fileno(), b"t" * 5)
            return min(int(run.child.stdout.readline()) for _ in range(5))

        # A process that has had no window is timed in turn with it, so that both see the machine
        # alike. Each is stopped meanwhile, and the least of many times is one that nothing delayed.
        attached, untouched = self.service("light"), self.service("light")
        for _ in range(3):
            self.record_window(attached)
        eventually(lambda: window_states(attached) == [RELEASED] * 3)
        times = {attached: [], untouched: []}
        for run, other in [(attached, untouched), (untouched, attached)] * 5:
            other.child.send_signal(signal.SIGSTOP)
            run.child.send_signal(signal.SIGCONT)
            times[run].append(launch_ns())
        self.assertLess(min(times[attached]), 1.05 * min(times[untouched]))

    def test_a_process_that_forks_and_exits_inside_a_window(self):
        for mode in ROUTES:
            run = self.service(mode)
            attach = self.start_attach(run, "1h", "--force")
            wait_for_launches(run)
            tell(run, "f")
            self.assertEqual(report(run.folder / "windows")[0]["state"], "running")
            run.wait()
            self.assertIn("has ended", attach.communicate(timeout=30)[1])
            self.assertEqual(self.assert_sound(*window_files(run))["state"], "exited")

    @doubles_only
    def test_a_programs_own_profiler_takes_cupti_from_a_window(self):
        run = self.service(
            "light", program("cupti_client"), "profile_on_request", "subscribe", "linked"
        )
        attach = self.start_attach(run, "1h")
        wait_for_launches(run)
        os.write(run.child.stdin.fileno(), b"p")
        self.assertIn("cudaLaunchKernel", attach.communicate(timeout=30)[0])
        self.assert_refused(run, "uses CUPTI itself")
        launches, seen = run.wait().stdout.split()
        self.assertEqual(seen, launches)

    @doubles_only
    def test_a_cupti_that_is_unsafe_to_end_is_started_only_by_force(self):
        for mode, version, words, is_safe in (
            ("light", "23", ["service"], False),
            (None, "23", ["service"], False),
            ("light", "24", ["service"], True),
            ("light", "23", ["service", "no_graph"], True),
        ):
            env = {"DOUBLE_CUPTI_VERSION": version}
            run = self.service(mode, program("static"), *words, env=env)
            if not is_safe:
                self.assert_refused(run, "older than 12.6.*--force")
            for count in (1, 2):
                output_of(*attach_words(run, "100ms", *([] if is_safe else ["--force"])))
                states = [RELEASED if is_safe else CUPTI_STAYS] * count
                eventually(lambda run=run, states=states: window_states(run) == states)
            run.wait()

    def test_graphs_that_no_hook_can_hold_are_never_traced(self):
        for words in (["service"], ["busy_service", 4]):
            run = self.service(None, program("static"), *words)
            for _ in range(10 if ON_GPU else 2):
                eventually(lambda run=run: not has_window_mapped(run))
                self.assert_refused(run, "uses CUDA graphs.*--mode light.*--force", length="1h")
            eventually(lambda run=run: not has_window_mapped(run))
            self.assertNotIn(CUPTI_STAYS, window_states(run))
            run.wait()

    def test_a_first_graph_ends_such_a_window_and_what_came_before_is_kept(self):
        run = self.service(None, program("static"), "capturing_service")
        attach = self.start_attach(run, "1h")
        eventually(lambda: window_states(run) == [RECORDING] and window_of(run)["kernels"])
        tell(run, "beg")
        self.assertRegex(attach.communicate(timeout=60)[1], "uses CUDA graphs.* is in /")
        eventually(lambda: window_states(run) == [RELEASED])
        tell(run, "g")
        self.assertEqual((attach.returncode, window_of(run)["graphs"]), (1, []))
        run.wait()

    def test_windows_give_their_addresses_back(self):
        run = self.service("light")

        def size_after_a_window():
            output_of(*attach_words(run, "20ms"))
            eventually(lambda: not has_window_mapped(run))
            return int(run.status_of("VmSize")) << 10

        sizes = [size_after_a_window() for _ in range(8)]
        self.assertLess(sizes[-1] - sizes[2], 256 << 20)

    @doubles_only
    def test_a_process_that_cupti_was_ended_in_can_be_attached(self):
        run = self.service(
            "full", program("static"), "varied_service", env={"DOUBLE_SPOIL_EVERY": "1"}
        )
        eventually(lambda: report(*run.captures())[0]["mode"] == "light", seconds=120)
        eventually(lambda: cutrace(*attach_words(run, "20ms")).returncode == 0)
        run.wait()
