"""The tracer's locks, stack and address space do the program no harm."""

import resource
import signal

from harness import (
    EMULATOR,
    MODES,
    ON_GPU,
    PROGRAMS,
    RUNTIMES,
    SPIN,
    TracingTest,
    doubles_only,
    installed_tool,
    needs_native,
    program,
    report,
    virtual_time,
)

MIB = 1 << 20
# As docs/safety.md states it. The build that the emulator runs is not optimised.
MOST_STACK = 8192 if EMULATOR else 4096


class Locks(TracingTest):
    @needs_native
    def test_a_child_finds_no_lock_held(self):
        # Beside a launching thread, real CUDA's own exit handlers can hang a child, even untraced.
        words = [400] if ON_GPU else [400, "exit"]
        for mode in MODES:
            self.scenario("fork_beside_locks", *words, runtime="shared", mode=mode)


@doubles_only
class Stack(TracingTest):
    def depths(self, *words, **options):
        run = self.scenario("stack_use", *words, **options)
        return {name: int(depth) for name, depth in map(str.split, run.stdout.splitlines())}

    def test_no_input_takes_more_than_the_stated_stack(self):
        bind_now = {
            "LD_BIND_NOW": "1"
        }  # or the dynamic linker's own frames would hide the tracer's
        failing = {"CUTRACE_OUTPUT": "/dev/null/%q{UNSET}", "CUTRACE_CUPTI": "/no/such.so"}
        for runtime, place in zip(RUNTIMES, ("thread", "fiber"), strict=True):
            plain = self.depths(place, runtime=runtime, mode=None, env=bind_now)
            for mode, env in (("full", {}), ("light", {}), ("full", failing)):
                traced = self.depths(place, runtime=runtime, mode=mode, env=bind_now | env)
                self.assertEqual(len(traced), 9)
                for step, depth in traced.items():
                    with self.subTest(place=place, mode=mode, step=step, env=env):
                        self.assertLessEqual(depth, plain[step] + MOST_STACK)

    def test_a_deeply_nested_name_is_still_demangled(self):
        kernels = self.scenario("stack_use", "fiber").process.kernels()
        self.assertIn("void deep<" + "w<" * 250 + "char>" + " >" * 250 + "(unsigned long)", kernels)

    def test_the_exit_summary_needs_none(self):
        for run in self.assert_unchanged(program("static"), "exit_from_fiber", 16384):
            self.assertEqual(run.status, 0)
            self.assertIn("LaunchKernel", run.stderr)


@doubles_only
@needs_native
class AddressSpace(TracingTest):
    def test_under_a_limit_little_is_taken_from_the_program(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_AS, (1024 * MIB, 1024 * MIB))
            resource.setrlimit(resource.RLIMIT_STACK, (8 * MIB, 8 * MIB))

        def room(mode):
            run = self.scenario("take_address_space", mode=mode, preexec_fn=limit)
            self.assertEqual(run.warnings(), [])
            return int(run.stdout)

        plain = room(None)
        self.assertLessEqual(plain - room("light"), 32)
        self.assertLessEqual(plain - room("full"), 176)

    def test_valgrind_comes_to_an_end_and_finds_nothing(self):
        words = [installed_tool("valgrind"), "-q", "--error-exitcode=1", "--leak-check=summary"]
        for mode in MODES:
            run = self.trace(*words, program("static"), "churn", 3, mode=mode)
            self.assertNotIn("==", run.stderr)
            self.assert_counts(run.process, cudaFree=3)


@doubles_only
class Unloading(TracingTest):
    def test_a_runtime_goes_with_its_plugin_and_the_next_gets_its_own(self):
        plugins = [PROGRAMS / "libdouble_plugin.so", PROGRAMS / "libdouble_plugin_12.so"]
        for run in self.assert_unchanged(PROGRAMS / "loader", "unload_plugins", *plugins):
            self.assertEqual(run.stdout.count("served 4\n"), 6)
            self.assertNotIn("stays", run.stdout)
            self.assert_counts(run.process, cudaFree=12)

    def test_a_destructor_can_wait_for_a_thread_that_calls_cuda(self):
        words = [PROGRAMS / "loader", "unload_beside_worker", PROGRAMS / "libdouble_plugin.so"]
        for run in self.assert_unchanged(*words):
            self.assertEqual(run.status, 0)


class Leaving(TracingTest):
    @virtual_time
    def test_the_status_is_recorded_and_an_orderly_exit_loses_no_record(self):
        for status in (0, 3):
            process = self.scenario("leave_at_once", status, status=status).process
            self.assertEqual((process["state"], process["exit_status"]), ("cut-short", status))
            self.assertEqual((process.kernels()[SPIN], process["dropped"]), (1, 0))
        self.assertEqual(self.scenario("churn", 1).process["exit_status"], 0)
        self.assertEqual(self.scenario("die", "assert", status=9).process["exit_status"], 9)
        self.assertIsNone(self.scenario("die", "kill", status=-9).process["exit_status"])

    @needs_native
    def test_a_child_of_vfork_leaves_its_parents_capture_alone(self):
        words = ("own_bus_errors", "none", "before")
        run = self.scenario(*words, status=-signal.SIGBUS, env={"CUTRACE_OUTPUT": "aside"})
        self.assertIsNone(report(run.folder / "aside")[0]["exit_status"])
