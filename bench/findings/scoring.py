"""Holds cutrace's findings against the cases' labels and their cures' real gains."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catalog import FRAMEWORKS, SETS, Case
from results import Result

Finding = dict[str, Any]

# These are true of healthy programs too.
HARMLESS = ("hot-line", "first-use")
TOLERANCE = 0.25


def line_of(finding: Finding, case: Case) -> int | None:
    """The innermost line of the case's own file that the finding names."""
    places = [(finding.get(key) or "").rpartition(":")[::2] for key in ("site", "own_site")]
    places += [(frame["file"] or "", str(frame["line"])) for frame in finding.get("stack") or []]
    own = (int(line) for file, line in places if Path(file).name == case.file and line.isdigit())
    return next(own, None)


@dataclass
class Judged:
    result: Result
    findings: list[Finding]
    busy_share: float | None = None

    @property
    def case(self) -> Case:
        return self.result.case

    @property
    def is_right(self) -> bool:
        return any(
            first["id"] == self.case.cause and line_of(first, self.case) in self.case.lines
            for first in self.findings[:1]
        )

    @property
    def predicted_ns(self) -> int | None:
        expected = (one for one in self.findings if one["id"] == self.case.cause)
        return next((one.get("gain_ns") for one in expected), None)

    @property
    def is_close(self) -> bool:
        predicted, real = self.predicted_ns, self.result.real_gain_ns
        if predicted is None or real is None:
            return False
        return real > 0 and abs(predicted - real) <= TOLERANCE * real

    @property
    def false_findings(self) -> list[Finding]:
        return [one for one in self.findings if one["id"] not in HARMLESS]


def busy_share_of(process: dict[str, Any]) -> float | None:
    """Of the busiest GPU."""
    devices = process["budget"]["devices"] if process["budget"] else []
    shares = [one["busy_ns"] / max(one["busy_ns"] + one["idle_ns"], 1) for one in devices]
    return max(shares, default=None)


def judge(command: Path, result: Result, mode: str = "full") -> Judged:
    if result.error:
        return Judged(result, [])
    words = [str(command), "report", "--format", "json", str(result.capture(mode))]
    if (result.folder / "programs").is_dir():
        words += ["--binaries", str(result.folder / "programs")]
    try:
        report = subprocess.run(words, capture_output=True, text=True, timeout=120, check=True)
    except subprocess.SubprocessError as error:
        result.error = f"report: {error}\n{getattr(error, 'stderr', None) or ''}".strip()
        return Judged(result, [])
    (process,) = json.loads(report.stdout)["processes"]
    if process["mode"] != mode:
        result.error = f"traced: it ran in {process['mode']}: {process['mode_reason']}"
        return Judged(result, [])
    return Judged(result, process["findings"], busy_share_of(process))


def judge_all(command: Path, results: list[Result], mode: str = "full") -> list[Judged]:
    def order(one: Result) -> tuple[int, int, str]:
        return SETS.index(one.case.set), FRAMEWORKS.index(one.case.framework), one.case.name

    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda one: judge(command, one, mode), sorted(results, key=order)))


def in_ms(ns: int | None) -> str:
    return "-" if ns is None else f"{ns / 1e6:,.0f}"


def named(finding: Finding, case: Case) -> str:
    line = line_of(finding, case)
    place = finding.get("site") if line is None else f"line {line}"
    return f"{finding['id']} at {place}" if place else str(finding["id"])


def slow_row(one: Judged) -> list[str]:
    case, result = one.case, one.result
    first = named(one.findings[0], case) if one.findings else "-"
    right = "right" if one.is_right else "WRONG"
    if right == "WRONG" and one.findings and one.findings[0]["id"] == case.cause:
        right = f"NOT LINE {','.join(map(str, case.lines))}"
    bound = "at most " if case.cause == "hot-line" and one.predicted_ns is not None else ""
    row = [case.name, case.set, case.framework, str(case.cause), first]
    row += ["FAILED" if result.error else right, in_ms(result.slow_ns)]
    row += [bound + in_ms(one.predicted_ns), in_ms(result.real_gain_ns)]
    return [*row, "yes" if one.is_close else "NO"]


def healthy_row(one: Judged) -> list[str]:
    false = "; ".join(named(finding, one.case) for finding in one.false_findings) or "none"
    return [
        one.case.name,
        one.case.set,
        one.case.framework,
        "FAILED" if one.result.error else false,
    ]


def table(heading: list[str], rows: list[list[str]]) -> list[str]:
    if not rows:
        return []
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    aligns = [">" if title.endswith(" ms") else "<" for title in heading]
    lines = [
        "  ".join(map("{:{}{}}".format, row, aligns, widths)).rstrip() for row in [heading, *rows]
    ]
    return [*lines, ""]


def score(what: str, count: int, of: int, target: str, is_met: bool) -> str:
    verdict = "no cases" if of == 0 else "met" if is_met else "MISSED"
    return f"  {what:47} {count:2} of {of:<2}  target {target}: {verdict}"


def scores(title: str, judged: list[Judged]) -> list[str]:
    """A case that failed has no finding to judge, so it is counted apart."""
    ran = [one for one in judged if not one.result.error]
    slow = [one for one in ran if one.case.cause]
    healthy = [one for one in ran if not one.case.cause]
    right, close = sum(one.is_right for one in slow), sum(one.is_close for one in slow)
    false = sum(bool(one.false_findings) for one in healthy)

    count = len(slow)
    return [
        f"{title}: {len(ran)} of {len(judged)} cases ran",
        score(
            "First finding has the right cause and line",
            right,
            count,
            "9 of 10",
            right * 10 >= count * 9,
        ),
        score("Gain is within 25% of the cure's", close, count, "3 of 4", close * 4 >= count * 3),
        score("Healthy programs with a false finding", false, len(healthy), "0", false == 0),
        "",
    ]


def describe(judged: list[Judged]) -> str:
    heading = ["set", "framework", "cause", "first finding", "verdict", "untraced ms"]
    heading += ["predicted ms", "real gain ms", "within 25%"]
    lines = table(["slow case", *heading], [slow_row(one) for one in judged if one.case.cause])
    lines += table(
        ["healthy case", "set", "framework", "false findings"],
        [healthy_row(one) for one in judged if not one.case.cause],
    )
    for one in judged:
        if one.result.error:
            lines += [f"{one.case.name} failed. " + one.result.error.replace("\n", "\n    "), ""]
    sets = [name for name in SETS if any(one.case.set == name for one in judged)]
    for name in sets:
        lines += scores(f"Set '{name}'", [one for one in judged if one.case.set == name])
    if len(sets) > 1:
        lines += scores("Together", judged)
    return "\n".join(
        [*lines, "The causes and lines are model-labelled. The real gains are measured."]
    )
