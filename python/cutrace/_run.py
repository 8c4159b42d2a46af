"""A recorded run, as the command reports it."""

from __future__ import annotations

import html
import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from cutrace._command import Error, output_of

Record = dict[str, Any]


class Run:
    """A capture, a folder of captures, or a stretch of one. `load` and `profile` make it."""

    def __init__(self) -> None:
        self._path: Path | None = None
        self._span: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        if self._path is None:
            raise Error("it is still being recorded; read it after the `with` block")
        return self._path

    @cached_property
    def report(self) -> Record:
        """The whole JSON report."""
        document: Record = json.loads(self._output("json"))
        return document

    @property
    def findings(self) -> list[Record]:
        """Those between a job's ranks, and then each process's, with its `pid` and `rank`."""
        jobs, processes = self.report["jobs"], self.report["processes"]
        between = [found for job in jobs for found in job["findings"] if "ranks" in found]
        return between + [
            {"pid": process["pid"], "rank": process["rank"], **found}
            for process in processes
            for found in process["findings"]
        ]

    @property
    def budget(self) -> list[Record]:
        """Each GPU's time, by cause and line."""
        return self.table("budget")

    def table(self, name: str) -> list[Record]:
        """The rows of `cutrace report --table NAME`, as `pandas.DataFrame` takes them."""
        rows: list[Record] = json.loads(self._output("json", f"--table={name}"))
        return rows

    @cached_property
    def page(self) -> str:
        """The HTML report."""
        return self._output("html")

    @cached_property
    def summary(self) -> str:
        """What a traced process prints as it exits."""
        return self._output("summary").rstrip("\n")

    def _output(self, form: str, *words: str) -> str:
        return output_of("report", f"--format={form}", *self._span, *words, str(self.path))

    def __repr__(self) -> str:
        return self.summary if self._path is not None else "<cutrace.Run, being recorded>"

    def _repr_html_(self) -> str | None:
        if self._path is None:
            return None
        # Without the base, a link to a section would load the notebook into the frame.
        page = self.page.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            '<iframe title="cutrace" sandbox="allow-scripts" '
            f'style="width: 100%; height: 720px; border: 0" srcdoc="{html.escape(page)}"></iframe>'
        )


def fill(run: Run, path: Path, *span: str) -> Run:
    """Reads the report at once, so that a bad path fails here."""
    run._path, run._span = path, span
    _ = run.report
    return run


def load(path: str | os.PathLike[str]) -> Run:
    """Opens a capture, or a folder of captures."""
    return fill(Run(), Path(path).expanduser().absolute())
