"""From an image and a recipe to a result."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.image import TILE, Box
from segstudio.parallel import one_blas_thread
from segstudio.pipeline.one_piece import WHOLE_PIXELS, finished, fitted, is_tiled
from segstudio.pipeline.result import Amount, Result
from segstudio.pipeline.solution import Task
from segstudio.pipeline.tiling import Tiling
from segstudio.progress import Progress, repeated, silent, span
from segstudio.workers import run_all

PREVIEW_PIXELS = 2**20

Preview = Callable[[Array], None]  # gets coarse labels of the whole image, 0 where none are known
Spread = Callable[[list[list[Box]], Progress], Iterable[tuple[int, list[Array]]]]


def run(
    task: Task,
    progress: Progress = silent,
    preview: Preview | None = None,
    spread: Spread | None = None,
) -> Result:
    """Segment one image or stack. `spread` may run the jobs of `tiling(task)` somewhere else."""
    about = task.image.about
    if about.slices > 1 and about.stack == "separate" and task.strokes is None:
        return _slice_by_slice(task, progress)
    if not is_tiled(task):
        return fitted(task, progress)
    return by_tiles(tiling(task, span(progress, 0, 0.15)), span(progress, 0.15, 1), preview, spread)


def tiling(task: Task, progress: Progress = silent) -> Tiling:
    """Fit the model that labels the task's tiles."""
    sampled = fitted(task, span(progress, 0, 0.8))
    if not sampled.solution.elsewhere:
        raise InputError(
            f"Cannot use {task.recipe.method.title} on {task.image.name}: it takes one image of up "
            f"to {WHOLE_PIXELS // 10**6} megapixels. Crop it, or choose another method."
        )
    with one_blas_thread(), repeated(span(progress, 0.8, 1)) as step:
        return Tiling(task, sampled, sampled.solution.elsewhere(step))


def by_tiles(
    model: Tiling,
    progress: Progress = silent,
    preview: Preview | None = None,
    spread: Spread | None = None,
    side: int = TILE,
) -> Result:
    task = model.task
    jobs = model.jobs(side)
    labels = np.zeros(model.task.image.shape, np.uint8)
    step = math.ceil(math.sqrt(labels.size / PREVIEW_PIXELS))
    shown = time.monotonic()
    if preview:
        preview(first := model.overview(step, span(progress, 0, 0.05)))
    labelling = span(progress, 0.05, 0.95)
    ended = (
        spread(jobs, labelling)
        if spread
        else run_all(model.labels, jobs, labelling, "Tile", at_once=model.at_once)
    )
    for index, parts in ended:
        for box, part in zip(jobs[index], parts, strict=True):
            labels[box] = part
        if preview and time.monotonic() - shown > 1:
            done, shown = labels[::step, ::step], time.monotonic()
            preview(np.where(done > 0, done, first))
    labels = finished(labels, task, span(progress, 0.95, 1))
    return Result(labels, model.sampled.classes, task, model.sampled.solution, model)


@dataclass(frozen=True, eq=False)
class _Slices:
    """A stack of separate images."""

    task: Task
    sampled: Result

    def result(self, index: int, progress: Progress) -> Result | None:
        image = self.task.image.cropped(self.task.image.slice_box(index))
        image.name = f"slice {index + 1} of {image.name}"
        return run(replace(self.task, image=image), progress) if image.valid_count else None

    def amounts(self, kind: Amount, box: Box, progress: Progress) -> Array:
        image = self.task.image
        index, top = divmod(box[0].start, image.slice_height)
        rows = slice(top, top + box[0].stop - box[0].start)
        count = len(self.sampled.classes)
        shape = (count if kind == "memberships" else 1, rows.stop - top, box[1].stop - box[1].start)
        out = np.zeros(shape, np.float32)
        if result := image.remember("slice", lambda: self.result(index, progress), (self, index)):
            amounts = result.amounts(kind, (rows, box[1]), progress)
            out[: len(amounts)] = amounts
        return out


def _slice_by_slice(task: Task, progress: Progress) -> Result:
    image = task.image
    if not (task.recipe.classes or task.knowledge):
        raise InputError(
            f"Cannot segment the slices of {image.name} separately without a number of classes."
        )
    parts = _Slices(task, fitted(task, span(progress, 0, 0.1)))
    labels = np.zeros(image.shape, np.uint8)
    indices = range(image.about.slices)
    for index, result in run_all(parts.result, indices, span(progress, 0.1, 1), "Slice"):
        labels[image.slice_box(index)] = result.plane if result else 0
    return Result(labels, parts.sampled.classes, task, parts.sampled.solution, parts)
