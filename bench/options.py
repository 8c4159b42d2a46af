"""The benchmark's command line."""

import argparse
import math
from pathlib import Path

from contenders import NAMES
from targets import CASES

SECONDS = 300
ACCURACY_ROUNDS = 5


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be more than 0, not {text}")
    return float(text)


def settings(text: str) -> tuple[str, dict[str, str]]:
    parts = [word.partition("=") for word in text.split()]
    if not parts or not all(name and equals for name, equals, _ in parts):
        raise argparse.ArgumentTypeError("takes NAME=VALUE, as in CUTRACE_GRAPHS=whole")
    return text, {name: value for name, _, value in parts}


def read_options(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=description,
        epilog="To score the findings instead, see ./run bench --case findings --help.",
    )
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument(
        "--case",
        action="extend",
        nargs="+",
        choices=[*CASES, "accuracy"],
        metavar="NAME",
        help=f"only these: {', '.join(CASES)}, accuracy",
    )
    parser.add_argument(
        "--contender",
        action="extend",
        nargs="+",
        default=[],
        choices=NAMES,
        metavar="NAME",
        help=f"only these, beside untraced and control: {', '.join(NAMES[2:])}",
    )
    parser.add_argument(
        "--also",
        action="append",
        type=settings,
        default=[],
        metavar="'NAME=VALUE ...'",
        help="one more contender: cutrace with these variables set; may be repeated",
    )
    parser.add_argument(
        "--seconds",
        type=positive,
        help=f"the time for each group; default: {SECONDS}, or no limit with --rounds",
    )
    ending = parser.add_mutually_exclusive_group()
    ending.add_argument(
        "--within",
        type=positive,
        metavar="PERCENT",
        help="stop when every ratio is known to within this; default: 1, or less for tight targets",
    )
    ending.add_argument("--rounds", type=int, help="play this many rounds instead")
    parser.add_argument(
        "--no-fork", action="store_true", help="let each PyTorch process do its own imports"
    )
    options = parser.parse_args()
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if len(dict(options.also)) < len(options.also):
        parser.error("--also has the same settings twice")
    options.seconds = options.seconds or (None if options.rounds else SECONDS)
    options.build = options.build.resolve()
    return options
