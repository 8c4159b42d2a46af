"""The cases, as the comments in their files describe them.

A file SET/FRAMEWORK_TOPIC.py or .cu holds cases. Each begins with comments, and lasts until the
next case:

    case: NAME            the function to call, with `cured` as its argument
    cause: ID             the right first finding, or `none` for a healthy program
    after: URL            the public report whose symptom a slow case follows
    slow with: NAME=VALUE a variable that is set for the slow program, and not for the cured one
    slow build: PROGRAM   the slow program's target in meson.build, if it is not the file's own

A `blame` comment marks each line that the finding may name. A C++ file also needs its name in
meson.build.
"""

import re
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
SETS = ("first", "later")
FRAMEWORKS = ("cpp", "cupy", "jax", "torch", "triton")

LABEL = re.compile(r"(?:#|//) (case|cause|after|slow with|slow build): (\S+)$")
BLAME = re.compile(r"\S\s+(?:#|//) blame\b")


class CaseError(Exception):
    pass


@dataclass
class Case:
    name: str
    set: str
    file: str
    cause: str | None
    lines: list[int]
    after: str | None = None
    slow_with: str | None = None
    slow_build: str | None = None

    @property
    def framework(self) -> str:
        return self.file.partition("_")[0]


def cases_in(source: Path) -> list[Case]:
    found: list[tuple[dict[str, str], list[int]]] = []
    for number, line in enumerate(source.read_text().splitlines(), 1):
        label = LABEL.match(line)
        if label and label[1] == "case":
            found.append(({}, []))
        if (label or BLAME.search(line)) and not found:
            raise CaseError(f"{source.name}:{number} comes before the first case")
        if label:
            found[-1][0][label[1]] = label[2]
        elif BLAME.search(line):
            found[-1][1].append(number)
    return [case_from(source, labels, lines) for labels, lines in found]


def case_from(source: Path, labels: dict[str, str], lines: list[int]) -> Case:
    name, cause = labels["case"], labels.get("cause")
    if cause is None:
        raise CaseError(f"{name} in {source.name} has no cause")
    if cause != "none" and not (lines and "after" in labels):
        raise CaseError(f"{name} in {source.name} is slow, so it needs `after` and a `blame` line")
    case = Case(name, source.parent.name, source.name, None if cause == "none" else cause, lines)
    case.after = labels.get("after")
    case.slow_with, case.slow_build = labels.get("slow with"), labels.get("slow build")
    if case.framework not in FRAMEWORKS:
        raise CaseError(f"{source.name} must begin with one of: {'_, '.join(FRAMEWORKS)}_")
    return case


def all_cases(root: Path = HERE) -> list[Case]:
    sources = [one for name in SETS for one in sorted(root.glob(f"{name}/*_*"))]
    cases = [case for one in sources if one.suffix in (".py", ".cu") for case in cases_in(one)]
    names = [case.name for case in cases]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise CaseError(f"two cases are called {twice[0]}")
    return cases


def names_of(case: Case) -> set[str]:
    return {case.name, case.set, case.framework, case.cause or "healthy"}


def chosen(cases: list[Case], names: list[str]) -> list[Case]:
    """Those that have one of the names, as their own or as their set, framework or cause."""
    for name in names:
        if not any(name in names_of(case) for case in cases):
            raise CaseError(f"no case, set, framework or cause is called '{name}'")
    return [case for case in cases if not names or names_of(case) & set(names)]
