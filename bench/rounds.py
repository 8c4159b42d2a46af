"""Plays rounds. In each, every contender has new processes, and those take turns at the cases."""

import random
import statistics
import time
from collections.abc import Iterable
from typing import TypeVar

from contenders import Contender
from groups import Group
from players import Player, Stage, finish

T = TypeVar("T")

# By case, then by contender.
Round = dict[str, dict[str, float]]


def shuffled(items: Iterable[T]) -> list[T]:
    """So that nobody gains from a place in the order, or from who went before."""
    return sorted(items, key=lambda _: random.random())


def without_drift(turns: list[dict[str, float]]) -> dict[str, float]:
    """Each player's median, once what moved all players of a turn alike is taken out."""
    usual = {who: statistics.median(turn[who] for turn in turns) for who in turns[0]}
    paces = [statistics.median(turn[who] / usual[who] for who in usual) for turn in turns]
    return {
        who: statistics.median(turn[who] / pace for turn, pace in zip(turns, paces, strict=True))
        for who in usual
    }


def take_turns(players: list[Player], group: Group) -> Round:
    figures = {}
    for case in group.cases:
        # PyTorch's players have warmed up already, side by side.
        for player in () if group.is_pytorch else players:
            player.play(case)
        turns = [
            {player.name: player.play(case) for player in shuffled(players)}
            for _ in range(group.turns)
        ]
        figures[case] = without_drift(turns)
    return figures


def time_starts(stage: Stage, contenders: list[Contender]) -> Round:
    """From the making of the process until its first kernel has run."""
    figures: dict[str, float] = {}
    for contender in shuffled(contenders):
        began = time.perf_counter_ns()
        players = stage.start_all([contender], [])
        figures[contender.name] = time.perf_counter_ns() - began
        finish(players)
    return {"startup": figures}


def merged(rounds: list[Round]) -> Round:
    return {
        case: {who: statistics.geometric_mean(one[case][who] for one in rounds) for who in figures}
        for case, figures in rounds[0].items()
    }


def play_batch(
    stage: Stage, contenders: list[Contender], group: Group, size: int, forks: bool
) -> list[Round]:
    """Starts `size` processes for each contender. None starts or ends while another is timed."""
    if group.cases == ["startup"]:
        return [time_starts(stage, contenders)]
    words = group.cases if group.is_pytorch else []
    for contender in shuffled(contenders):
        # Nsight Systems does not follow a fork.
        if forks and not contender.nsys:
            stage.start_parent(contender, words)
    players = stage.start_all([one for _ in range(size) for one in shuffled(contenders)], words)
    if group.is_pytorch:
        for player in players:
            player.tell("prepare")
        for player in players:
            player.answer()
    count = len(contenders)
    rounds = [take_turns(players[i * count : (i + 1) * count], group) for i in range(size)]
    finish(players)
    # Children have their parent's address layout, and so its luck. They count as one process.
    return [merged(rounds)] if forks else rounds
