"""The benchmark's PyTorch cases and their player, on the CPU, where PyTorch is installed."""

import importlib
import importlib.util
import sys
import time
import unittest

from harness import ROOT, TracingTest

sys.path.append(str(ROOT / "bench"))
contenders, groups, players, rounds = map(
    importlib.import_module, ["contenders", "groups", "players", "rounds"]
)

ON_THE_CPU = f"""
import sys
sys.path.append({str(ROOT / "bench")!r})
import torch_player
torch_player.main(sys.argv[1:], "cpu")
"""


@unittest.skipUnless(
    all(map(importlib.util.find_spec, ["torch", "torchvision", "transformers"])),
    "PyTorch, torchvision or transformers is not installed",
)
class PyTorch(TracingTest):
    def test_a_turn_gives_the_time_of_one_of_its_steps(self):
        cases = importlib.import_module("torch_turns")
        for turn, timed_steps in (
            (cases.launch_bound("cpu"), 4),
            (cases.resnet("cpu", batch=2), 3),
            (cases.generation("cpu"), 10),
        ):
            began = time.perf_counter_ns()
            step_ns = turn()
            self.assertTrue(0 < step_ns * timed_steps < time.perf_counter_ns() - began)

    def test_forked_players_take_turns_with_and_without_the_profiler(self):
        standard = contenders.standard_contenders(ROOT)
        chosen = [one for one in standard if one.name in ("untraced", "profiler")]
        group = groups.Group(["torch", "generation"], turns=1, packages={"torch": []})
        command = [sys.executable, "-B", "-c", ON_THE_CPU]
        with players.staged(command, self.new_folder() / "round") as stage:
            (played,) = rounds.play_batch(stage, chosen, group, size=1, forks=True)
        self.assertEqual(list(played), ["torch", "generation"])
        for figures in played.values():
            self.assertEqual(set(figures), {"untraced", "profiler"})
