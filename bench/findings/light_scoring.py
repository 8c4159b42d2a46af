"""Holds what `light` says of each case against its labels, and its busy share against `full`'s."""

from scoring import Judged, named, score, table

BUSY_TOLERANCE = 0.1


def is_near(light: Judged, full: Judged) -> bool:
    if light.busy_share is None or full.busy_share is None:
        return light.busy_share == full.busy_share
    return abs(light.busy_share - full.busy_share) <= BUSY_TOLERANCE


def in_percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def row(light: Judged, full: Judged) -> list[str]:
    case = light.case
    shown = light.findings[:1] if case.cause else light.false_findings
    is_right = light.is_right if case.cause else not shown
    return [
        case.name,
        case.cause or "none",
        "; ".join(named(finding, case) for finding in shown) or "-",
        "right" if is_right else "WRONG",
        in_percent(full.busy_share),
        in_percent(light.busy_share),
        "yes" if is_near(light, full) else "NO",
    ]


def describe_light(in_light: list[Judged], in_full: list[Judged]) -> str:
    fulls = {one.case.name: one for one in in_full}
    pairs = [(one, fulls[one.case.name]) for one in in_light if not one.result.error]
    slow = [light for light, _ in pairs if light.case.cause]
    healthy = [light for light, _ in pairs if not light.case.cause]
    near, right = sum(is_near(*pair) for pair in pairs), sum(one.is_right for one in slow)
    false = sum(bool(one.false_findings) for one in healthy)
    heading = ["case in light", "cause", "first finding", "verdict", "busy in full", "in light"]
    lines = table([*heading, "within 10 points"], [row(*pair) for pair in pairs])
    lines += [
        f"In light: {len(pairs)} of {len(in_light)} cases ran",
        score(
            "Busy share is within 10 points of full's", near, len(pairs), "all", near == len(pairs)
        ),
        score(
            "First finding has the right cause and line",
            right,
            len(slow),
            "8 of 10",
            right * 10 >= len(slow) * 8,
        ),
        score("Healthy programs with a false finding", false, len(healthy), "0", false == 0),
    ]
    return "\n".join(lines)
