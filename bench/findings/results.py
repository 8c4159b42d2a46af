"""What was measured of a case. A folder keeps NAME.json, its captures and the C++ programs."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from catalog import Case, CaseError

MODES = ("full", "light")


@dataclass
class Result:
    # The labels stay with the capture, whose line numbers are those of the source as it was then.
    case: Case
    folder: Path
    slow_ns: int | None = None
    cured_ns: int | None = None
    traced_ns: int | None = None
    error: str | None = None

    def capture(self, mode: str) -> Path:
        return self.folder / f"{self.case.name}{'' if mode == 'full' else f'.{mode}'}.cutrace.gz"

    @property
    def real_gain_ns(self) -> int | None:
        if self.slow_ns is None or self.cured_ns is None:
            return None
        return self.slow_ns - self.cured_ns

    def save(self) -> None:
        kept = {key: value for key, value in asdict(self).items() if key != "folder"}
        (self.folder / f"{self.case.name}.json").write_text(json.dumps(kept, indent=1) + "\n")


def load_results(folders: list[Path]) -> list[Result]:
    """A case that is in several of the folders counts as in the last."""
    results = {}
    for folder in folders:
        if not (files := sorted(folder.glob("*.json"))):
            raise CaseError(f"{folder} holds no results; --keep makes such a folder")
        for file in files:
            try:
                kept = json.loads(file.read_text())
                results[file.stem] = Result(Case(**kept.pop("case")), folder, **kept)
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                raise CaseError(f"{file} is not a case's result: {error}") from error
    return list(results.values())
