"""Searching a grid of settings for the best score."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial

import numpy as np

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.experiment.grid import Grid, Value, cells, value_of
from segstudio.experiment.measures import MEASURES, choose_measure, figures_of
from segstudio.pipeline.entry import Truth
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.segment import run
from segstudio.pipeline.solution import Task
from segstudio.progress import Progress, silent, span
from segstudio.workers import run_all

Outcome = tuple[float, str]  # a score, or NaN and why there is none


@dataclass(frozen=True, eq=False)
class Tuning:
    """`scores` has an axis per setting of the grid, and NaN where a run failed."""

    grid: Grid
    recipes: list[Recipe]
    scores: Array
    measure: str

    @classmethod
    def of(
        cls, grid: Grid, recipes: list[Recipe], outcomes: Sequence[Outcome], measure: str
    ) -> Tuning:
        scores = np.array([score for score, _ in outcomes])
        if np.isnan(scores).all():
            raise InputError(outcomes[0][1])
        return cls(grid, recipes, scores.reshape([len(axis) for axis in grid.values()]), measure)

    @cached_property
    def best_cell(self) -> int:
        """The first of the best, as a flat index."""
        losses = self.scores.ravel() * MEASURES[self.measure].loss(1)
        return int(np.argsort(losses, kind="stable")[0])  # NaN sorts last

    @property
    def best(self) -> Recipe:
        return self.recipes[self.best_cell]

    def values(self, cell: int) -> dict[str, Value]:
        return {name: value_of(self.recipes[cell], name) for name in self.grid}


def search(
    task: Task, grid: Grid, truth: Truth | None, measure: str | None, progress: Progress = silent
) -> Tuning:
    """Run every cell of the grid, on all cores."""
    recipes, measure = cells(task.recipe, grid), choose_measure(measure, truth is not None)
    work = partial(_outcome, task, truth, measure)
    first = work(recipes[0], span(progress, 0, 1 / len(recipes)))  # the others share its features
    rest = dict(run_all(work, recipes[1:], span(progress, 1 / len(recipes), 1), "Cell"))
    return Tuning.of(grid, recipes, [first, *(rest[index] for index in sorted(rest))], measure)


def search_in_turn(
    task: Task, grid: Grid, truth: Truth | None, measure: str, progress: Progress
) -> Tuning:
    """`search` within a job that is itself one of many."""
    recipes = cells(task.recipe, grid)
    work, count = partial(_outcome, task, truth, measure), len(recipes)
    outcomes = [work(recipes[n], span(progress, n / count, (n + 1) / count)) for n in range(count)]
    return Tuning.of(grid, recipes, outcomes, measure)


def _outcome(
    task: Task, truth: Truth | None, measure: str, recipe: Recipe, progress: Progress
) -> Outcome:
    try:
        result = run(replace(task, recipe=recipe), progress)
    except InputError as error:
        return math.nan, str(error)
    if truth and MEASURES[measure].needs_truth:
        return figures_of(truth.score(result.labels))[measure], ""
    return asdict(result.validity)[measure], ""
