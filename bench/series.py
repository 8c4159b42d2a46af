"""The rounds of one group so far, and when they are enough."""

from intervals import resolution
from rounds import Round
from targets import Figures

# An interval that is narrow by luck misses the truth more often. So the early ones do not count,
# and one must stay narrow. The rule never looks at a verdict, which would bias it far more.
ROUNDS_BEFORE_STOPPING = 10
ROUNDS_THAT_STAY_NARROW = 3


class Series:
    """`goals` has the resolution that each case should reach, as a share."""

    def __init__(self, names: list[str], goals: dict[str, float]) -> None:
        self.goals = goals
        self.figures: dict[str, Figures] = {case: {name: [] for name in names} for case in goals}
        self.count = 0

    def add(self, played: Round) -> None:
        for case, figures in self.figures.items():
            for who, rounds in figures.items():
                rounds.append(played[case][who])
        self.count += 1

    def widest(self, case: str, count: int) -> float:
        """The worst resolution of any contender, over the first `count` rounds."""
        untraced = self.figures[case]["untraced"][:count]
        return max(resolution(rounds[:count], untraced) for rounds in self.figures[case].values())

    def is_resolved(self) -> bool:
        return self.count >= ROUNDS_BEFORE_STOPPING and all(
            self.widest(case, self.count - back) <= goal
            for back in range(ROUNDS_THAT_STAY_NARROW)
            for case, goal in self.goals.items()
        )
