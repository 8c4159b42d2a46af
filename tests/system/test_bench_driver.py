"""The benchmark's command, with the real library on the doubles, and stand-ins for its programs."""

import contextlib
import importlib
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

from harness import COMMAND, DOUBLES, LIBRARY, ROOT, TracingTest, clean_environment, eventually

sys.path.append(str(ROOT / "bench"))
contenders, groups, players, rounds = map(
    importlib.import_module, ["contenders", "groups", "players", "rounds"]
)

PLAYER = [sys.executable, "-B", str(Path(__file__).with_name("bench_player.py"))]
SCRIPTS = {
    "bench/cases": f"exec {' '.join(PLAYER)}",
    "nvidia-smi": 'case "$1" in *memory.free) echo 16384;; *) echo "No GPU, 0";; esac',
    "nsys": 'shift 8; STAND_IN_NSYS=1 exec "$@"',
}
LIGHT = ["--case", "launch", "--contender", "light"]


class WithStandIns(TracingTest):
    def setUp(self):
        self.folder = self.new_folder()
        (self.folder / "bench").mkdir()
        (self.folder / "libcutrace.so").symlink_to(LIBRARY)
        for name, line in SCRIPTS.items():
            (self.folder / name).write_text(f"#!/bin/sh\n{line}\n")
            (self.folder / name).chmod(0o755)
        (self.folder / "journal").touch()
        self.environment = clean_environment() | {
            "PATH": f"{self.folder}:{os.environ['PATH']}",
            "PYTHONPATH": str(self.folder),
            "LD_LIBRARY_PATH": str(DOUBLES),
            "STAND_IN_JOURNAL": str(self.folder / "journal"),
        }

    def journal(self, *whats):
        lines = (self.folder / "journal").read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if not whats or entry["what"] in whats]

    def begin(self, *words, **variables):
        return subprocess.Popen(
            [sys.executable, "-B", ROOT / "bench/bench.py", "--build", self.folder, *words],
            env=self.environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def bench(self, *words, status=0, **variables):
        process = self.begin(*words, **variables)
        output = process.communicate(timeout=300)[0]
        self.assertEqual(process.returncode, status, output)
        return output

    def assert_all_ended(self):
        for pid in {entry["pid"] for entry in self.journal()}:
            with contextlib.suppress(FileNotFoundError):
                eventually(lambda pid=pid: " Z " in Path(f"/proc/{pid}/stat").read_text())


class Command(WithStandIns):
    def test_it_prints_intervals_and_verdicts_and_stops_when_they_are_narrow(self):
        output = self.bench(*LIGHT, "full", "nsys", CUTRACE_MODE="off")
        self.assertIn("Empty launch: 1000 ns untraced; 95% intervals; rounds: 12", output)
        self.assertRegex(output, r"control +\+0 ns \(\+0 to \+0\) +\+0.00% \(\+0.00 to \+0.00\)")
        self.assertRegex(output, r"light +\+110 ns \(\+110 to \+110\) +\+11.00% \(")
        self.assertIn("light adds at most 120 ns to untraced: +110 ns (+110 to +110): met", output)
        self.assertIn("full is no slower than nsys: +7.14% (+7.14 to +7.14): MISSED", output)
        self.assertIn("The intervals are narrow enough", output)
        turns = Counter((entry["who"], entry["pid"]) for entry in self.journal("launch"))
        self.assertEqual(set(turns.values()), {8})
        processes = Counter(who for who, _ in turns)
        self.assertEqual(processes, {"untraced": 24, "light": 12, "full": 12, "nsys": 12})

    def test_turns_alternate_in_a_changing_order_while_nothing_starts_or_ends(self):
        self.bench(*LIGHT, "nsys", "--rounds", "2")
        kinds = "".join(entry["what"][0] for entry in self.journal())
        self.assertEqual(kinds, "s" * 8 + "l" * 64 + "e" * 8)
        order = [entry["pid"] for entry in self.journal("launch")[:32]]
        turns = [tuple(order[first : first + 4]) for first in range(0, 32, 4)]
        self.assertEqual({len(set(turn)) for turn in turns}, {4})
        self.assertGreater(len(set(turns)), 1)

    def test_too_little_time_decides_nothing(self):
        output = self.bench(*LIGHT, "full", "nsys", "--seconds", "0.001")
        self.assertIn("+110 ns (no interval): undecided", output)
        self.assertIn("The time is up", output)

    def test_an_interrupted_run_prints_what_it_has_and_leaves_no_process(self):
        process = self.begin(*LIGHT, "--rounds", "1000")
        eventually(lambda: len(self.journal("start")) > 24)
        process.terminate()
        self.assertRegex(process.communicate(timeout=60)[0], r"(?s)light +\+110 ns.*Cut short")
        self.assertEqual(process.returncode, 1)
        self.assert_all_ended()

    def test_a_group_that_fails_does_not_hold_up_the_next(self):
        words = [*LIGHT, "--case", "threads", "startup", "--rounds", "1"]
        output = self.bench(*words, status=1, STAND_IN_FAULT="launch")
        self.assertIn("bench: launch: light: it ended with status 1\nout of luck", output)
        self.assertNotIn("Empty launch", output)
        self.assertRegex(output, r"(?s)Launches from 8 threads: 1000 ns.*Start-up: [\d.]+ ms")
        self.assert_all_ended()

    def test_further_settings_make_one_contender(self):
        both = "CUTRACE_MODE=light CUTRACE_SAMPLE=0"
        self.assertRegex(self.bench(*LIGHT, "--rounds", "1", "--also", both), rf"{both} +\+110 ns")

    def test_a_contender_that_is_not_what_it_claims_gets_no_figure(self):
        for words, fault, message in (
            ([], "unseen", "light: it left no capture"),
            ([], "nan", "its figure for launch is 'nan'"),
            (["hook"], "", "hook did not run as it should: .*cannot be preloaded"),
            (["--also", "CUTRACE_GRAPHS=some"], "", "did not run as it should: cutrace: warning"),
        ):
            with self.subTest(message):
                output = self.bench(*LIGHT, *words, status=1, STAND_IN_FAULT=fault)
                self.assertRegex(output, message)
                self.assertNotIn("Empty launch", output)

    def test_a_card_that_is_too_small_is_refused(self):
        for package in ("torch", "torchvision"):
            (self.folder / f"{package}.py").touch()
        output = self.bench("--case", "resnet", status=1)
        self.assertIn("7 processes may take 70 GiB of GPU memory, and 16 GiB is free", output)

    def test_a_small_card_gets_fewer_processes_at_once(self):
        (self.folder / "nvidia-smi").write_text("#!/bin/sh\necho 4096\n")
        self.bench(*LIGHT, "--rounds", "3")
        kinds = "".join(entry["what"][0] for entry in self.journal("start", "end"))
        self.assertEqual(kinds, "s" * 6 + "e" * 6 + "ssseee")

    def test_accuracy_reads_the_captures_of_both_modes(self):
        (self.folder / "cutrace").symlink_to(COMMAND)
        self.assertIn("Latency against", self.bench("--case", "accuracy", "--rounds", "2"))
        asked = Counter(entry["who"] for entry in self.journal("accuracy"))
        self.assertEqual(asked, {"light": 2, "full": 3, "nsys": 1})

    def test_bad_options_are_named(self):
        for words, message in (
            (["--rounds", "0"], "--rounds must be 1 or more"),
            (["--seconds", "nan"], "must be more than 0"),
            (["--within", "1", "--rounds", "9"], "not allowed with"),
            (["--also", "whole"], "takes NAME=VALUE"),
            (["--also", "A=1", "--also", "A=1"], "the same settings twice"),
            (["--contender", "ncu"], "invalid choice"),
        ):
            with self.subTest(words):
                self.assertIn(message, self.bench(*words, status=2))
        self.assertIn("has no libcutrace.so", self.bench("--build", DOUBLES, status=1))


class Forking(WithStandIns):
    def test_the_children_of_one_parent_are_one_round(self):
        group = groups.Group(["torch"], turns=2, packages={"torch": []})
        with mock.patch.dict(os.environ, self.environment, clear=True):
            standard = contenders.standard_contenders(self.folder)
            chosen = [one for one in standard if one.name in ("untraced", "light", "full", "nsys")]
            with players.staged(PLAYER, self.folder / "round") as stage:
                (played,) = rounds.play_batch(stage, chosen, group, size=3, forks=True)
        figures = {who: round(ns) for who, ns in played["torch"].items()}
        self.assertEqual(figures, {"untraced": 1000, "light": 1110, "full": 1500, "nsys": 1400})
        families = Counter(
            (entry["who"], entry["parent"] != os.getpid()) for entry in self.journal("prepare")
        )
        forked = {(who, True): 3 for who in ("untraced", "light", "full")}
        self.assertEqual(families, forked | {("nsys", False): 3})
        self.assertEqual(len(list(self.folder.glob("round/*/*.cutrace"))), 6)
        self.assert_all_ended()
