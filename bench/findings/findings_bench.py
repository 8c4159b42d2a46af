"""Measures how often cutrace's first finding is right, and how close its gain is to a cure's."""

import argparse
import sys
import tempfile
from pathlib import Path

from catalog import CaseError, all_cases, chosen
from measuring import Runner
from results import load_results
from scoring import describe, judge_all


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench --case findings", description=__doc__)
    parser.add_argument("--case", choices=["findings"], help=argparse.SUPPRESS)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="NAME",
        help="only these cases, sets, frameworks or causes; `healthy` counts as a cause",
    )
    parser.add_argument(
        "--timeout", type=float, default=30, metavar="SECONDS", help="for each run; default: 30"
    )
    folders = parser.add_mutually_exclusive_group()
    folders.add_argument("--keep", type=Path, metavar="DIR", help="keep captures and times here")
    folders.add_argument(
        "--score", type=Path, nargs="+", metavar="DIR", help="score kept folders; needs no GPU"
    )
    return parser.parse_args()


def run(options: argparse.Namespace, scratch: Path) -> bool:
    """Whether every case ran."""
    build = options.build.resolve()
    if options.score:
        results = load_results(options.score)
        cases = chosen([one.case for one in results], options.only)
        results = [one for one in results if one.case in cases]
    else:
        cases = chosen(all_cases(), options.only)
        folder = options.keep or scratch / "results"
        folder.mkdir(parents=True, exist_ok=True)
        results = Runner(build, scratch, options.timeout).measure(cases, folder)
    print(describe(judge_all(build / "cutrace", results)))
    return not any(one.error for one in results)


def main() -> None:
    options = read_options()
    with tempfile.TemporaryDirectory(prefix="cutrace-bench-") as scratch:
        try:
            sys.exit(0 if run(options, Path(scratch)) else 1)
        except (CaseError, OSError) as error:
            sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
