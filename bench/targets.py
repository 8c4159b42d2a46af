"""The cases, and what each mode may cost in them. docs/performance.md has the results."""

from collections.abc import Callable
from dataclasses import dataclass

# The median of each contender. A target gives the most that a mode may take, given those.
Medians = dict[str, float]
Limit = Callable[[Medians], float]

MS = 1e6
MIB = 1 << 20


@dataclass
class Case:
    title: str
    unit: str
    light: Limit | None = None
    full: Limit | None = None


def over_untraced(share: float) -> Limit:
    return lambda m: m["untraced"] * (1 + share)


def near_floor(m: Medians) -> float:
    return min(1.1 * m["floor"], m.get("nsys", float("inf")))


CASES = {
    "launch": Case(
        "Empty launch", "us", lambda m: max(1.05 * m["untraced"], m["hook"] + 100), near_floor
    ),
    "launch_sync": Case("Launch + sync", "us", over_untraced(0.02), near_floor),
    "threads": Case("Launches from 8 threads", "us", over_untraced(0.05), lambda m: m["nsys"]),
    "long_kernel": Case("Kernels of 1 ms", "us", over_untraced(0.002), over_untraced(0.01)),
    "allocate_few": Case("cudaMalloc + cudaFree, 100 alive", "us"),
    "allocate_many": Case(
        "cudaMalloc + cudaFree, 100,000 alive", "us", over_untraced(0.05), over_untraced(0.1)
    ),
    "graph": Case("Replay of 100 kernels", "us", over_untraced(0.01), lambda m: 1.02 * m["floor"]),
    "memory": Case(
        "Private memory", "MiB", lambda m: m["untraced"] + 16 * MIB, lambda m: m["floor"] + 64 * MIB
    ),
    "startup": Case(
        "Start-up", "ms", lambda m: m["untraced"] + 10 * MS, lambda m: m["untraced"] + 50 * MS
    ),
    "torch": Case(
        "PyTorch training step",
        "ms",
        over_untraced(0.03),
        lambda m: m["untraced"] + 0.6 * (m["nsys"] - m["untraced"]),
    ),
}

# The most that the sampler may add to `full`, and where.
SAMPLER_SHARE = 0.01
SAMPLER_CASES = ("launch", "threads", "torch")

UNITS = {"us": 1e3, "ms": MS, "MiB": MIB}
