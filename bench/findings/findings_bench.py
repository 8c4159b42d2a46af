"""Measures how often cutrace's first finding is right, and how close its gain is to a cure's."""

import argparse
import sys
import tempfile
from pathlib import Path

from catalog import CaseError, all_cases, chosen
from light_scoring import describe_light
from measuring import Runner
from results import MODES, load_results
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
    parser.add_argument("--no-light", action="store_true", help="trace in full mode only")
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
        modes = ["full"] if options.no_light else MODES
        results = Runner(build, scratch, options.timeout, modes=modes).measure(cases, folder)
    in_full = judge_all(build / "cutrace", results)
    traced_in_light = [one for one in results if one.capture("light").exists()]
    in_light = [] if options.no_light else judge_all(build / "cutrace", traced_in_light, "light")
    print(describe(in_full))
    if in_light:
        print(f"\n{describe_light(in_light, in_full)}")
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
