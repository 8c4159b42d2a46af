"""Estimates with 95% confidence intervals, from one paired figure for each round.

They are Hodges and Lehmann's, from Wilcoxon's signed-rank test. On normal noise they are about as
narrow as Student's, and a round that the host disturbed does not widen them much.
"""

import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

Z = statistics.NormalDist().inv_cdf(0.975)

# With fewer, even the whole range of the figures holds the truth less often than 95%.
FEWEST_ROUNDS = 6


class Interval(NamedTuple):
    """An end that the figures do not bound is infinite."""

    middle: float
    low: float
    high: float

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)


def pair_sums(figures: Sequence[float]) -> list[float]:
    return [a + b for a, b in itertools.combinations_with_replacement(figures, 2)]


def quotient(tops: Sequence[float], bottoms: Sequence[float]) -> Interval:
    """Each q for which the test accepts that `top - q * bottom` is centred on zero."""
    n = len(tops)
    pairs = list(zip(pair_sums(tops), pair_sums(bottoms), strict=True))
    ranked = sorted(top / bottom for top, bottom in pairs if bottom > 0)
    middle = statistics.median(ranked) if ranked else math.nan
    # The normal approximation of the test's critical value, which errs on the wide side.
    outside = math.floor(len(pairs) / 2 - Z * math.sqrt(n * (n + 1) * (2 * n + 1) / 24) - 0.5)
    # A pair with no positive bottom could lie beyond either end.
    outside -= len(pairs) - len(ranked)
    if outside < 0:
        return Interval(middle, -math.inf, math.inf)
    return Interval(middle, ranked[outside], ranked[-1 - outside])


def difference(figures: Sequence[float], bases: Sequence[float]) -> Interval:
    gaps = [figure - base for figure, base in zip(figures, bases, strict=True)]
    return quotient(gaps, [1] * len(gaps))


def log_ratio(figures: Sequence[float], bases: Sequence[float]) -> Interval:
    return difference([math.log(one) for one in figures], [math.log(one) for one in bases])


def change(figures: Sequence[float], bases: Sequence[float]) -> Interval:
    """The ratio less one."""
    return Interval(*map(math.expm1, log_ratio(figures, bases)))


def resolution(figures: Sequence[float], bases: Sequence[float]) -> float:
    """Half the width of the ratio's interval, as a share of the ratio."""
    _, low, high = log_ratio(figures, bases)
    return math.expm1((high - low) / 2)
