"""Labelling a large image or a stack, tile by tile, with a model that was fitted to a sample."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segstudio.arrays import Array
from segstudio.image import TILE, Box
from segstudio.parallel import slices
from segstudio.pipeline import doubt
from segstudio.pipeline.result import Amount, Result
from segstudio.pipeline.solution import Labeller, Piece, Solution, Task
from segstudio.progress import Progress, silent, span
from segstudio.spatial.potts import strongest
from segstudio.spatial.volume import with_neighbours

PIXELS_AT_ONCE = 2_600_000
MOST_FLOATS = 80_000_000
RUN = 16  # slices in a job; each job also labels the one before and the one after


@dataclass(frozen=True, eq=False)
class Tiling:
    task: Task
    sampled: Result
    labeller: Labeller

    @property
    def _across_slices(self) -> bool:
        return self.task.image.about.is_volume and self.task.recipe.smoothing > 0

    def jobs(self, side: int) -> list[list[Box]]:
        """Independent work. In a volume, a job follows one tile through several slices."""
        image = self.task.image
        boxes = [strip for box in image.tiles(side) for strip in self._strips(box)]
        count = image.about.slices
        if not self._across_slices:
            return [[box] for box in boxes]
        each = len(boxes) // count
        return [
            boxes[tile::each][z : z + RUN] for z in range(0, count, RUN) for tile in range(each)
        ]

    @property
    def at_once(self) -> int:
        """How many jobs may run together, however many cores there are. Each uses them all."""
        rows, columns = (
            min(side, TILE + 2 * self.labeller.halo) for side in self.task.image.label_shape[-2:]
        )
        return max(PIXELS_AT_ONCE // (rows * columns), 1)

    def labels(self, boxes: list[Box], progress: Progress) -> list[Array]:
        """The labels of one job's boxes."""
        if self._across_slices:
            return [strongest(soft) * soft.any(0) for soft in self._in_volume(boxes, progress)]
        _, labels, inner = self._solved(boxes[0], progress)
        return [labels[inner].copy()]

    def amounts(self, kind: Amount, box: Box, progress: Progress) -> Array:
        return np.concatenate(
            [self._amounts(kind, part, progress) for part in self._strips(box)], 1
        )

    def _strips(self, box: Box) -> list[Box]:
        """The box, cut up if the labeller would need too much memory for it."""
        (rows, columns), margin = box, 2 * self.labeller.halo
        height = rows.stop - rows.start
        width = columns.stop - columns.start + margin
        room = max(MOST_FLOATS // (width * self.labeller.floats + 1) - margin, TILE // 4)
        step = 16 * math.ceil(height / math.ceil(height / room) / 16)
        return [
            (slice(rows.start + part.start, rows.start + part.stop), columns)
            for part in slices(height, step)
        ]

    def _amounts(self, kind: Amount, box: Box, progress: Progress) -> Array:
        if kind == "misfit":
            found, labels, inner = self._solved(box, span(progress, 0, 0.7))
            if found is None:
                return labels[inner][None].astype(np.float32)
            step = span(progress, 0.7, 1)
            amounts = (
                found.misfit(step) if found.misfit else self._gauge.misfit(found, labels, step)
            )
            return (amounts * (labels > 0))[inner][None]
        if self._across_slices:
            soft = next(self._in_volume([box], progress))
        else:
            soft = self._memberships(box, progress)
        if self.task.strokes is not None:
            drawn = self.task.strokes[box] * soft.any(0)
            soft = doubt.as_drawn(soft.reshape(len(soft), -1), drawn.ravel()).reshape(soft.shape)
        if kind == "memberships":
            return soft
        return doubt.uncertainty(soft.reshape(len(soft), -1)).reshape(1, *soft.shape[1:])

    def overview(self, step: int, progress: Progress = silent) -> Array:
        """Quick labels of every `step`th pixel. Texture does not survive that, and gets 0."""
        image = self.task.used
        if self.sampled.features != "value" or image.about.slices > 1:
            return np.zeros([-(-side // step) for side in image.shape], np.uint8)
        small = image.shrunk(image.slice_box(0), step, span(progress, 0, 0.7))
        return self._labelled(Piece.whole(small), span(progress, 0.7, 1))[1]

    @cached_property
    def _gauge(self) -> doubt.Gauge:
        return doubt.Gauge.of(self.sampled.solution, self.sampled.plane, silent)[0]

    def _solved(self, box: Box, progress: Progress) -> tuple[Solution | None, Array, Box]:
        """The box with its halo, labelled, and where the box lies in that."""
        image = self.task.used
        outer, inner = image.grown(box, self.labeller.halo)
        return *self._labelled(Piece.of(image, outer), progress), inner

    def _labelled(self, piece: Piece, progress: Progress) -> tuple[Solution | None, Array]:
        image = piece.image
        if not image.valid_count:
            return None, np.zeros(image.shape, np.uint8)
        found = self.labeller.label(piece, progress)
        return found, found.labels if image.valid is None else found.labels * image.valid

    def _memberships(self, box: Box, progress: Progress) -> Array:
        found, labels, inner = self._solved(box, progress)
        soft = np.zeros((len(self.sampled.classes), *labels[inner].shape), np.float32)
        if found:
            fitted = found.soft(slice(None)).reshape(-1, *labels.shape)[:, *inner]
            soft[: len(fitted)] = fitted * (labels[inner] > 0)
        return soft

    def _in_volume(self, boxes: list[Box], progress: Progress) -> Iterator[Array]:
        """Memberships of the same box in consecutive slices, each informed by the two beside it."""
        image = self.task.image

        def shifted(box: Box, slices: int, index: int) -> Array | None:
            top, end = (row + slices * image.slice_height for row in (box[0].start, box[0].stop))
            if top < 0 or end > image.shape[0]:
                return None
            step = span(progress, index / (len(boxes) + 2), (index + 1) / (len(boxes) + 2))
            return self._memberships((slice(top, end), box[1]), step)

        before, own = shifted(boxes[0], -1, 0), shifted(boxes[0], 0, 1)
        for index, box in enumerate(boxes):
            after = shifted(box, 1, index + 2)
            assert own is not None
            beside = [soft for soft in (before, after) if soft is not None]
            yield with_neighbours(own, beside, self.task.recipe.smoothing)
            before, own = own, after
