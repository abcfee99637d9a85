"""The rows of an experiment, their summary, and the files that hold them."""

import json
import math
import os
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from segstudio.atomic import check_writable, replacing
from segstudio.errors import InputError
from segstudio.experiment.figures import Curve, save_figure, score_figure
from segstudio.experiment.measures import MEASURES, choose_measure
from segstudio.experiment.remarks import troubles, unlike_features
from segstudio.experiment.tables import Table, as_latex, as_markdown
from segstudio.experiment.trial import Run
from segstudio.io.table import write_table
from segstudio.progress import Progress
from segstudio.workers import run_all

FIGURES = ("figure.png", "figure.svg", "figure.pdf")
OUTPUTS = ("runs.csv", "summary.md", "summary.tex", *FIGURES, "settings.json")


@dataclass(frozen=True)
class Summary:
    """Over the `n` runs that ended well. `sd` is the sample's, and NaN for one run."""

    mean: float
    sd: float
    n: int
    failed: int

    def __str__(self) -> str:
        parts = [f"{self.mean:.4f}"] if self.n else []
        if math.isfinite(self.sd):
            parts.append(f"± {self.sd:.4f}")
        if self.failed:
            parts.append(f"({self.failed} failed)")
        return " ".join(parts) or "–"


@dataclass(eq=False)
class Comparison:
    """Methods × cases × seeds. The first of `measures` is the one that the figure shows.

    `positions` places the cases on a numeric axis, such as the noise level.
    """

    methods: list[str]
    cases: list[str]
    seeds: int
    measures: list[str]
    axis: str
    notes: list[str]
    positions: list[float] | None = None
    write_settings: Callable[[Path], None] | None = None
    runs: list[Run] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n".join([self.table().text(), *self.remarks])

    @property
    def planned(self) -> int:
        return len(self.methods) * len(self.cases) * self.seeds

    @property
    def failed(self) -> list[Run]:
        return [run for run in self.runs if run.problem]

    def fill[Item](
        self,
        work: Callable[[Item, Progress], Run],
        items: Sequence[Item],
        progress: Progress,
        scheduler: str | None = None,
        lost: Callable[[Item, Exception], Run] | None = None,
    ) -> None:
        """Put each row in its place as it ends, so that a cancel keeps those that did."""
        ended: list[int] = []
        for index, run in run_all(work, items, progress, "Run", scheduler, lost):
            place = bisect(ended, index)
            ended.insert(place, index)
            self.runs.insert(place, run)

    def _chosen(self, measure: str | None) -> str:
        has_truth = any(MEASURES[name].needs_truth for name in self.measures)
        return choose_measure(measure or self.measures[0], has_truth)

    def summary(self, measure: str | None = None) -> dict[tuple[str, str], Summary]:
        """By method and case."""
        measure = self._chosen(measure)
        groups: dict[tuple[str, str], list[Run]] = {
            (method, case): [] for method in self.methods for case in self.cases
        }
        for run in list(self.runs):
            groups[run.method, run.case].append(run)
        return {key: _summarised(runs, measure) for key, runs in groups.items()}

    def table(self, measure: str | None = None) -> Table:
        measure = self._chosen(measure)
        found = self.summary(measure)
        uneven = len({each.n for each in found.values() if each.n}) > 1

        def cell(summary: Summary) -> str:
            return f"{summary} (n = {summary.n})" if summary.n and uneven else str(summary)

        spread = f"mean ± sd, n = {self._counts}" if self.seeds > 1 else "one run"
        title = f"{MEASURES[measure].label}, {spread}. Columns: {self.axis}"
        rows = [[name, *(cell(found[name, case]) for case in self.cases)] for name in self.methods]
        return Table(title, ["Method", *self.cases], rows)

    def curves(self, measure: str) -> list[Curve]:
        found = self.summary(measure)
        return [
            Curve(name, *np.array([(found[name, c].mean, found[name, c].sd) for c in self.cases]).T)
            for name in self.methods
        ]

    @property
    def remarks(self) -> list[str]:
        """What a reader of the scores must know."""
        runs, found = list(self.runs), list(self.notes)
        if len(runs) < self.planned:
            found.append(f"Only {len(runs)} of {self.planned} runs ended.")
        return found + unlike_features(runs) + troubles(runs, " ".join(self.notes))

    @property
    def spread(self) -> str:
        """What the means and their bars stand for."""
        if self.seeds == 1:
            return "One run each."
        return f"Means of {self._counts} runs; bars reach one standard deviation each way."

    @property
    def _counts(self) -> str:
        """How many runs a mean stands on, such as "10" or "2 to 3"."""
        counts = {each.n for each in self.summary().values() if each.n} or {self.seeds}
        return f"{min(counts)} to {max(counts)}" if len(counts) > 1 else str(*counts)

    def sheet(self) -> tuple[list[str], list[list[object]]]:
        """The columns, and a row per run."""
        seen = dict.fromkeys(name for run in self.runs for name in run.scores)
        scores = [name for name in MEASURES if name in seen]
        scores += [name for name in seen if name not in MEASURES]
        rows = [_cells(run, scores) for run in self.runs]
        columns = _cells(self.runs[0], scores) if self.runs else {}
        return list(columns), [list(row.values()) for row in rows]

    def save(self, folder: str | os.PathLike[str], measure: str | None = None) -> None:
        """Write runs.csv, summary.md and .tex, the settings, and a figure of one `measure`."""
        measure = self._chosen(measure)
        folder, tables = make_folder(folder), [self.table(name) for name in self.measures]
        write_table(folder / "runs.csv", *self.sheet())
        if self.write_settings:
            self.write_settings(folder)
        for name, write in (("summary.md", as_markdown), ("summary.tex", as_latex)):
            with replacing(folder / name) as file:
                file.write(write(tables, self.remarks).encode("utf-8", "replace"))
        figure = score_figure(
            self.curves(measure),
            self.positions or self.cases,
            (self.axis, MEASURES[measure].label),
            " ".join([self.spread, *self.remarks]),
        )
        for name in FIGURES:
            save_figure(folder / name, figure)


def make_folder(folder: str | os.PathLike[str], overwrite: bool = True) -> Path:
    """Create the folder for the outputs, and refuse one that holds earlier ones."""
    path = Path(folder)
    if not overwrite and (taken := [name for name in OUTPUTS if (path / name).exists()]):
        raise InputError(
            f"Cannot write to {path}: it already holds {taken[0]}. "
            "Choose another folder, or ask to overwrite."
        )
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}.") from error
    check_writable(path)
    return path


def write_json(settings: dict[str, Any], folder: Path) -> None:
    with replacing(folder / "settings.json") as file:
        file.write(json.dumps(settings, indent=2).encode() + b"\n")


def _summarised(runs: Sequence[Run], measure: str) -> Summary:
    values = np.array([run.scores[measure] for run in runs if not run.problem])
    has_spread = len(values) > 1 and np.isfinite(values).all()
    return Summary(
        float(values.mean()) if len(values) else math.nan,
        float(values.std(ddof=1)) if has_spread else math.nan,
        len(values),
        len(runs) - len(values),
    )


def _cells(run: Run, scores: Sequence[str]) -> dict[str, object]:
    return {
        "method": run.method,
        "case": run.case,
        "noise": run.noise.kind,
        "level": run.noise.level,
        "seed": run.seed,
        "status": "failed" if run.problem else "ok",
        **{name: run.scores.get(name) for name in scores},
        "iterations": run.iterations,
        "converged": run.converged,
        "seconds": run.seconds and round(run.seconds, 4),
        "parameters": run.parameters,
        "features": run.features,
        "source": run.source,
        "warnings": " ".join([run.problem, *run.warnings]).strip(),
    }
