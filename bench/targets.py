"""The cases, and what each mode may cost in them. docs/performance.md has the results."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from intervals import Interval, change, difference, quotient

# By contender: a figure for each round, in nanoseconds or bytes.
Figures = dict[str, list[float]]


class Unit(NamedTuple):
    size: float
    suffix: str
    decimals: int


NS = Unit(1, " ns", 0)
US = Unit(1e3, " us", 1)
MS = Unit(1e6, " ms", 1)
MIB = Unit(1 << 20, " MiB", 1)
PERCENT = Unit(0.01, "%", 2)
TIMES = Unit(1, "", 2)


@dataclass(frozen=True)
class Target:
    """`measure` takes the figures of `contenders`, in that order. `most` is in `unit`."""

    words: str
    contenders: tuple[str, ...]
    measure: Callable[..., Interval]
    most: float
    unit: Unit

    def measured(self, figures: Figures) -> Interval:
        return self.measure(*(figures[name] for name in self.contenders))

    def verdict(self, interval: Interval) -> str:
        most = self.most * self.unit.size
        return "met" if interval.high <= most else "MISSED" if interval.low > most else "undecided"


def adds(who: str, most: float, unit: Unit, to: str = "untraced") -> Target:
    words = f"{who} adds at most {most:g}{unit.suffix} to {to}"
    return Target(words, (who, to), change if unit is PERCENT else difference, most, unit)


def share_of_added(ours: list[float], theirs: list[float], untraced: list[float]) -> Interval:
    tops, bottoms = (list(map(operator.sub, one, untraced)) for one in (ours, theirs))
    return quotient(tops, bottoms)


NO_SLOWER = Target("full is no slower than nsys", ("full", "nsys"), change, 0, PERCENT)
WELL_UNDER = Target(
    "full adds at most 0.55 of what nsys adds",
    ("full", "nsys", "untraced"),
    share_of_added,
    0.55,
    TIMES,
)
SAMPLER = adds("full", 1, PERCENT, to="unsampled")


@dataclass(frozen=True)
class Case:
    """`within` is the resolution to go on for, in percent. A tight target needs a finer one."""

    title: str
    unit: Unit
    targets: list[Target]
    within: float = 1


CASES = {
    "launch": Case("Empty launch", NS, [adds("light", 120, NS), NO_SLOWER, SAMPLER]),
    "launch_sync": Case("Launch + sync", NS, [adds("light", 100, NS), NO_SLOWER]),
    "long_kernel": Case(
        "Kernels of 1 ms", US, [adds("light", 0.2, PERCENT), adds("full", 1, PERCENT)], within=0.1
    ),
    "allocate_few": Case(
        "cudaMalloc + cudaFree, 100 alive", NS, [adds("light", 300, NS), NO_SLOWER]
    ),
    "allocate_many": Case(
        "cudaMalloc + cudaFree, 100,000 alive", NS, [adds("light", 300, NS), NO_SLOWER]
    ),
    "graph": Case(
        "Replay of 100 kernels",
        US,
        [adds("light", 1, PERCENT), adds("full", 2, PERCENT, to="floor")],
    ),
    "memory": Case(
        "Private memory", MIB, [adds("light", 16, MIB), adds("full", 64, MIB, to="floor")]
    ),
    "threads": Case("Launches from 8 threads", NS, [adds("light", 3, PERCENT), NO_SLOWER, SAMPLER]),
    "startup": Case("Start-up", MS, [adds("light", 10, MS), adds("full", 50, MS)]),
    "torch": Case(
        "Launch-bound PyTorch step", US, [adds("light", 3, PERCENT), WELL_UNDER, SAMPLER]
    ),
    "generation": Case("Token generation", US, [adds("light", 3, PERCENT), WELL_UNDER]),
    "resnet": Case(
        "ResNet-50 training",
        US,
        [adds("light", 0.5, PERCENT), adds("full", 1, PERCENT)],
        within=0.25,
    ),
}
