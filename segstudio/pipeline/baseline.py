"""What an image gets without the knowledge, to be shown beside what it gets with it."""

from dataclasses import dataclass

import numpy as np

from segstudio.arrays import Array
from segstudio.pipeline.entry import Truth
from segstudio.pipeline.result import Result
from segstudio.pipeline.segment import run
from segstudio.pipeline.solution import Task
from segstudio.progress import Progress
from segstudio.scoring import compare_own

UNMATCHED = 255  # a class without a partner in the result
PRESENT = 0.001  # a class with a smaller share is stray pixels, not a cluster to look for


@dataclass(frozen=True, eq=False)
class Baseline:
    """`labels` has the numbers of the result's classes that it overlaps most."""

    labels: Array
    differing: float
    error: float | None


def without_transfer(result: Result, truth: Truth | None, progress: Progress) -> Baseline:
    """Cluster the result's image into as many classes, with neither knowledge nor strokes."""
    image, method = result.image, result.recipe.method.without_source()
    classes = max(int(np.count_nonzero(result.fractions > PRESENT)), 2)
    recipe = result.recipe.changed(classes=classes, method=method)
    labels = image.remember(
        "without transfer", lambda: run(Task(image, recipe), progress).plane, recipe
    )
    overlap = compare_own(labels, result.plane, None)
    numbers = np.full(256, UNMATCHED, np.uint8)
    for number, label in overlap.matches.items():
        numbers[label] = number
    numbers[0] = 0
    error = truth.score(labels).error if truth else None
    return Baseline(numbers[labels], overlap.error, error)
