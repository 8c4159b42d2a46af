"""Which cases share their processes, and what those need."""

import sys
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Group:
    """`at_once` processes may start and end side by side, which is much quicker than in turn.

    `packages` is what each PyTorch case imports. `gib` is the memory to allow for a process.
    """

    cases: list[str]
    turns: int = 7
    at_once: int = 24
    packages: dict[str, list[str]] = field(default_factory=dict)
    gib: float = 0.6

    @property
    def is_pytorch(self) -> bool:
        return bool(self.packages)

    def command(self, build: Path) -> list[str]:
        player = Path(__file__).resolve().with_name("torch_player.py")
        return [sys.executable, "-B", str(player)] if self.packages else [f"{build}/bench/cases"]


GROUPS = [
    # In this order: allocations stay alive, and memory is read after all the rest.
    Group(
        ["launch", "launch_sync", "long_kernel", "allocate_few", "allocate_many", "graph", "memory"]
    ),
    # Threads would profit from what one thread's earlier launches let the tracer turn off.
    Group(["threads"], turns=9),
    Group(["startup"], at_once=1),
    Group(
        ["torch", "generation"],
        turns=6,
        packages={"torch": ["torch"], "generation": ["torch", "transformers"]},
        gib=2.5,
    ),
    Group(["resnet"], turns=5, at_once=12, packages={"resnet": ["torch", "torchvision"]}, gib=10),
]
