"""One thread looks at the others, in each of the interpreters that test_python.py takes."""

import functools
import json
import re
import subprocess
import tempfile
import unittest

from harness import PROGRAMS, ROOT, built, marked_line, needs_native
from test_python import PYTHONS

SOURCE = "tests/system/python_observed.py"
line = functools.partial(marked_line, SOURCE)


def run(python, case):
    with tempfile.TemporaryDirectory(prefix="cutrace-test-") as folder:
        words = [
            python,
            "-B",
            ROOT / SOURCE,
            built(PROGRAMS / "libobserver_probe.so"),
            folder,
            case,
        ]
        return subprocess.run(words, capture_output=True, text=True, timeout=120, check=False)


def in_each_python(case):
    """Passes the test what the observer said, and the interpreter's minor version."""

    def wrap(test):
        def for_all(self):
            for python in PYTHONS:
                with self.subTest(python=python):
                    done = run(python, case)
                    self.assertEqual((done.returncode, done.stderr), (0, "finalizing 1"))
                    minor, seen = json.loads(done.stdout)
                    test(self, seen, minor)

        return for_all

    return wrap


def places(sighting):
    return [word.rpartition(":")[0] for word in sighting.split() if ":" in word]


@needs_native
class Observer(unittest.TestCase):
    @in_each_python("still")
    def test_a_parked_thread_has_its_whole_stack(self, seen, _):
        (only,) = seen
        inner = [line("parked"), line("in a generator")] + [line("descends")] * 41
        self.assertEqual(places(only)[:-3], inner)
        self.assertRegex(only, r"^python_observed.py:\d+:park .* threading.py:\d+:_bootstrap$")

    @in_each_python("deep")
    def test_a_deep_stack_keeps_its_innermost_frames(self, seen, _):
        (only,) = seen
        self.assertEqual((places(only)[0], len(places(only))), (line("parked"), 128))

    @in_each_python("lock")
    def test_a_wait_for_the_lock_names_the_holder_and_its_line(self, answer, minor):
        holder = answer["holder"] if minor >= 11 else 0
        waits = [what for what in answer["seen"] if ":spin" in what]
        self.assertEqual({what.split()[1] for what in waits}, {str(holder)})

    @in_each_python("collection")
    def test_only_the_collecting_thread_collects(self, seen, _):
        lines = {places(what)[0] for what in seen["collector"] if what.startswith("collects")}
        self.assertIn(line("collects"), lines)
        self.assertNotIn("collects", "".join(seen["other"]))

    @in_each_python("paused_collection")
    def test_a_thread_that_runs_during_anothers_finalizer_does_not_collect(self, seen, _):
        self.assertIn(":count", "".join(seen))
        self.assertNotIn("collects", "".join(seen))

    @in_each_python("compiler")
    def test_a_stack_ends_at_a_compilers_entry(self, seen, _):
        (only,) = seen
        self.assertTrue(only.startswith(f"compiles compiler.py:2:compile {line('compiles')}:"))

    @in_each_python("compiled_code")
    def test_compiled_code_that_runs_does_not_compile(self, seen, _):
        (only,) = seen
        self.assertRegex(only, r"^python_observed.py:\d+:park compile_fx.py:2:run ")

    @in_each_python("importing")
    def test_a_stack_ends_at_the_line_that_imports(self, seen, _):
        self.assertEqual([places(what)[0] for what in seen], [line("imports")])

    @in_each_python("moving")
    def test_a_function_is_seldom_under_the_wrong_line(self, seen, _):
        wrong = sum(
            count
            for what, count in seen.items()
            for name in ("first", "second")
            if f":{name} " in what and places(what)[1] != line(f"calls {name}")
        )
        self.assertLess(wrong, 50)
        self.assertGreater(sum(n for what, n in seen.items() if ":alternate" in what), 900)

    @in_each_python("churn")
    def test_code_that_is_freed_leaves_no_wrong_names(self, seen, _):
        frames = {word for what in seen for word in what.split() if ":" in word}
        made = {frame for frame in frames if re.match(r"made\d", frame)}
        self.assertTrue(made)
        for frame in made:
            self.assertRegex(frame, r"^(made\d+)\.py:[12]:(\1|<module>)$")
        for frame in frames - made:
            self.assertRegex(frame, r"^(python_observed|threading)\.py:\d+:(?!junk)[\w<>]+$")

    @in_each_python("crowd")
    def test_one_thread_of_200_is_found(self, seen, _):
        self.assertRegex("".join(seen), r"threading.py:\d+:wait")

    @in_each_python("subinterpreter")
    def test_subinterpreters_and_their_own_locks(self, answer, minor):
        if minor < 12:
            self.assertIn(line("enters"), "".join(answer["seen"]))
        else:
            self.assertRegex("".join(answer["seen"]), r":inside <\w+>:8:<module>")
            self.assertRegex("\n".join(answer["waits"]), r"waits-for [1-9]\d* <\w+>:\d:inside")

    @in_each_python("greenlets")
    def test_a_greenlet_has_its_own_frames(self, seen, _):
        if seen is None:
            self.skipTest("greenlet is not installed")
        (only,) = seen
        inner = [line("parked"), line("in a generator"), line("descends"), line("descends")]
        self.assertEqual(places(only), inner)

    @in_each_python("circle")
    def test_frames_that_lead_in_a_circle_or_nowhere_give_no_stack(self, seen, _):
        self.assertEqual(seen, {"": 3})

    def test_a_librarys_exit_handler_counts_as_finalizing(self):
        for python in PYTHONS:
            with self.subTest(python=python):
                before, inside = run(python, "exit_handler").stdout.splitlines()
                minor, in_script = json.loads(before)
                self.assertEqual((in_script, int(inside)), (0, int(minor >= 11)))
