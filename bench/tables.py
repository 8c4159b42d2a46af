"""A case's figures and verdicts, as text."""

import statistics

from intervals import FEWEST_ROUNDS, Interval, change, difference
from targets import PERCENT, TIMES, Case, Figures, Target, Unit


def show(interval: Interval, unit: Unit) -> str:
    sign = "" if unit is TIMES else "+"
    middle, low, high = (f"{end / unit.size:{sign}.{unit.decimals}f}" for end in interval)
    ends = f"{low} to {high}" if interval.is_bounded else "no interval"
    return f"{middle}{unit.suffix} ({ends})"


def judged(target: Target, figures: Figures) -> str:
    if absent := [name for name in target.contenders if name not in figures]:
        return f"{target.words}: no verdict without {' and '.join(absent)}"
    interval = target.measured(figures)
    return f"{target.words}: {show(interval, target.unit)}: {target.verdict(interval)}"


def table(case: Case, figures: Figures) -> str:
    untraced, unit = figures["untraced"], case.unit
    typical = f"{statistics.median(untraced) / unit.size:.{unit.decimals}f}{unit.suffix}"
    lines = [f"{case.title}: {typical} untraced; 95% intervals; rounds: {len(untraced)}"]
    width = max(map(len, figures))
    for who, rounds in figures.items():
        if who != "untraced":
            added = show(difference(rounds, untraced), unit)
            lines.append(f"  {who:{width}}  {added:36} {show(change(rounds, untraced), PERCENT)}")
    lines += [f"  {judged(target, figures)}" for target in case.targets]
    if len(untraced) < FEWEST_ROUNDS:
        lines.append(f"  An interval needs {FEWEST_ROUNDS} rounds. Raise --seconds or --rounds.")
    return "\n".join(lines)
