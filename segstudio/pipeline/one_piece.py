"""Segmenting in one piece: an image that fits in memory, or the sample of one that does not."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.features import FEATURES
from segstudio.features.base import Where
from segstudio.image import TILE, Image
from segstudio.knowledge import Knowledge
from segstudio.methods import Auto
from segstudio.parallel import one_blas_thread
from segstudio.pipeline import doubt, probe, routes, sampling
from segstudio.pipeline.margins import data_bar_rows
from segstudio.pipeline.matching import compute_zoom
from segstudio.pipeline.result import Result
from segstudio.pipeline.solution import Solution, Task
from segstudio.pipeline.summary import list_styles
from segstudio.progress import Progress, repeated, silent, span
from segstudio.spatial import absorb_small_regions

POOR_FIT = 0.7
WHOLE_PIXELS = 2**23
SUPERVISED_FRACTION = 0.76  # of WHOLE_PIXELS, since the network's features take more memory
MANY_CLASSES = 12  # with more, each pixel costs so much memory that tiles start sooner


def is_tiled(task: Task) -> bool:
    knowledge, strokes = task.knowledge, task.strokes
    drawn = 0 if strokes is None else int(strokes.max())
    classes = max(task.recipe.classes or 1, len(knowledge.classes) if knowledge else 0, drawn)
    limit = WHOLE_PIXELS * min(MANY_CLASSES / classes, 1)
    if routes.is_supervised(task):
        limit *= SUPERVISED_FRACTION / max(math.prod(compute_zoom(knowledge, task.image)), 1)
    return task.image.about.slices > 1 or math.prod(task.image.shape) > limit


def fitted(task: Task, progress: Progress = silent) -> Result:
    """The result of the image, or of its sample if it is to be tiled."""
    if task.knowledge:
        knowledge = task.narrowed().knowledge or task.knowledge
        check_knowledge(knowledge, task.used, task.recipe.features)
    progress(0, "Starting")
    if not is_tiled(task):
        return in_memory(task, progress, routes.solve_within_data)
    if routes.is_supervised(task):
        from segstudio.pipeline.supervised import solve_sample  # see `routes.solve`

        with one_blas_thread(), repeated(span(progress, 0, 0.9)) as step:
            sampled, solution = solve_sample(task, step)
        return in_memory(sampled, span(progress, 0.9, 1), lambda *_: solution)
    with one_blas_thread(), repeated(span(progress, 0, 0.5)) as step:
        sampled = _for_fitting(task, step)
    return in_memory(sampled, span(progress, 0.5, 1))


def in_memory(
    task: Task, progress: Progress, solve: Callable[[Task, Progress], Solution] = routes.solve
) -> Result:
    """Segment an image in one piece, whatever its size."""
    with one_blas_thread(), repeated(span(progress, 0, 0.95)) as step:
        solution = solve(task.narrowed(), step)
    labels = solution.labels
    known = task.knowledge.classes if task.knowledge else ()
    if task.image.valid is not None:
        labels *= task.image.valid
    if task.strokes is not None:
        solution = _obeying(solution, task.strokes, max(len(known), int(task.strokes.max())))
    styles = list_styles(task.knowledge, len(solution.centres))
    result = Result(finished(labels, task, span(progress, 0.95, 1)), tuple(styles), task, solution)
    _warn(result)
    progress(1, "Done")
    return result


def _for_fitting(task: Task, progress: Progress) -> Task:
    recipe, knowledge, strokes = task.recipe, task.knowledge, task.strokes
    name = knowledge.features if knowledge else recipe.features
    if name == "auto" and isinstance(recipe.method, Auto):
        name = probe.choose_features(task.used, span(progress, 0, 0.3))
    by_value = name not in FEATURES or name == "value"
    patch = sampling.CONTEXT_PATCH * (1 if by_value else FEATURES[name].zoom)
    if by_value and strokes is None:
        patch = sampling.VALUE_PATCH
    return on_sample(task, name, patch, span(progress, 0.3, 1))


def on_sample(task: Task, features: str, patch: int, progress: Progress) -> Task:
    """The task on a sample of its image. Seams would pass for texture, so `features` are given."""
    sample, marks = sampling.sample_of(task.image, patch, task.strokes, progress)
    sampled = replace(
        task, image=sample, strokes=marks if marks is not None and marks.any() else None
    )
    if features in FEATURES:
        probe.settle_features(sampled.used, features)
    return sampled


def finished(labels: Array, task: Task, progress: Progress) -> Array:
    """Remove small regions, and give drawn pixels their class."""
    if (smallest := task.recipe.min_region) > 1:
        image, before, labels = task.image, labels, np.empty_like(labels)
        boxes = image.tiles(2 * TILE if is_tiled(task) else max(image.shape))
        for index, box in enumerate(boxes):
            progress(index / len(boxes), "Removing small regions")
            outer, inner = image.grown(box, min(2 * smallest, TILE // 2))
            labels[box] = absorb_small_regions(before[outer], smallest)[inner]
    if task.strokes is not None:
        np.copyto(labels, task.strokes, where=np.logical_and(task.strokes, labels))
    return labels


def _warn(result: Result) -> None:
    task = result.task
    solution = result.solution
    found = np.count_nonzero(result.counts)
    if found < (task.recipe.classes or 0) and task.strokes is None and not solution.warnings:
        solution.warnings.append(
            f"The image shows only {found} of the {task.recipe.classes} classes asked for."
        )
    if solution.transfer and solution.transfer.fit < POOR_FIT:
        solution.warnings.append(
            f"The knowledge fits only {solution.transfer.fit:.0%} of this image, which may show "
            "something else. See the “Fits no class” (misfit) map."
        )
    if rows := data_bar_rows(task.image):
        solution.warnings.append(
            f"About {rows} rows at the bottom look like a data bar, and count in the fractions "
            "until they are excluded."
        )


def check_knowledge(knowledge: Knowledge, image: Image | None, features: str = "auto") -> None:
    """Refuse knowledge that describes other bands or features."""
    feature_set = FEATURES.get(knowledge.features)
    if not feature_set or feature_set.count(knowledge.bands) != len(knowledge.scaling.scale):
        raise InputError(
            f"Cannot use this knowledge: its {len(knowledge.scaling.scale)} features of the kind "
            f"'{knowledge.features}' are not known. Learn it again."
        )
    if not knowledge.shares.any():
        raise InputError("Cannot use this knowledge: all of its classes have a share of 0.")
    if image and image.bands not in (knowledge.bands, knowledge.source_bands):
        raise InputError(
            f"Cannot use this knowledge on {image.name}: it was learned on "
            f"{knowledge.source_bands or knowledge.bands} "
            f"band(s), and the image has {image.bands}. Learn from an image with the same bands."
        )
    if features not in ("auto", knowledge.features, "deep" if knowledge.deep else "auto"):
        raise InputError(
            f"Cannot use this knowledge with '{features}' features: it was learned on "
            f"'{knowledge.features}'. Leave the features on auto, or learn it again."
        )


def _obeying(solution: Solution, strokes: Array, classes: int) -> Solution:
    """Give each of `classes` a row. Drawn pixels belong wholly to their class."""
    missing = ((0, max(classes - len(solution.centres), 0)), (0, 0))
    centres = np.pad(solution.centres, missing, "mean")

    def soft(where: Where) -> Array:
        return doubt.as_drawn(np.pad(solution.soft(where), missing), strokes.ravel()[where])

    return replace(solution, soft=soft, centres=centres)
