"""A finished segmentation."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np

from segstudio.arrays import Array
from segstudio.classes import ClassStyle
from segstudio.features.base import Where
from segstudio.image import TILE, Box, Image, check_size
from segstudio.parallel import one_blas_thread
from segstudio.pipeline import doubt
from segstudio.pipeline.histogram import count_codes
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.solution import Choices, Solution, Task, Transfer
from segstudio.progress import Progress, silent
from segstudio.scoring import Validity, validity
from segstudio.workers import run_all

Amount = Literal["memberships", "uncertainty", "misfit"]

SAMPLE_SIZE = 2**16


class Parts(Protocol):
    """Where a result that was made piece by piece finds what it does not hold."""

    @property
    def sampled(self) -> Result: ...

    def amounts(self, kind: Amount, box: Box, progress: Progress) -> Array: ...


@dataclass(frozen=True, eq=False)
class Result:
    """`plane` is uint8 in the image's shape: 1 to C, and 0 where there is no data.

    Row i of `classes`, `centres`, `counts` and `fractions` belongs to label i + 1. With `parts`,
    the `solution` is that of a sample of the image.
    """

    plane: Array
    classes: tuple[ClassStyle, ...]
    task: Task
    solution: Solution
    parts: Parts | None = None
    _misfit: list[Array] = field(default_factory=list)  # once it is measured

    @property
    def labels(self) -> Array:
        """(H, W), or (slices, H, W) for a stack."""
        return self.plane.reshape(self.image.label_shape)

    @property
    def tiled(self) -> bool:
        return self.parts is not None

    @property
    def sampled(self) -> Result:
        """A result in memory that stands for this one in statistics."""
        return self.parts.sampled if self.parts else self

    def amounts(self, kind: Amount, box: Box, progress: Progress = silent) -> Array:
        """Return (classes, h, w) memberships, or a (1, h, w) map, within a box of one slice."""
        if self.parts:
            with one_blas_thread():
                return self.parts.amounts(kind, box, progress)
        if kind == "misfit":
            return self.measure_misfit(progress)[box][None]
        rows, columns = (np.arange(side.start, side.stop) for side in box)
        soft = self.memberships_at((rows[:, None] * self.image.shape[1] + columns).ravel())
        values = soft if kind == "memberships" else doubt.uncertainty(soft)
        return values.reshape(-1, len(rows), len(columns))

    def _whole(self, kind: Amount, count: int, progress: Progress = silent) -> Array:
        check_size(f"the {kind} of this image as one array", *self.image.shape, count)
        out = np.empty((count, *self.image.shape), np.float32)

        def fill(box: Box, progress: Progress) -> None:
            out[:, *box] = self.amounts(kind, box, progress)

        boxes = self.image.tiles(TILE if self.parts else 384)
        list(run_all(fill, boxes, progress, "Tile", at_once=2))
        return out.reshape(count, *self.image.label_shape)

    @property
    def image(self) -> Image:
        return self.task.image

    @property
    def recipe(self) -> Recipe:
        return self.task.recipe

    def __repr__(self) -> str:
        shares = ", ".join(
            f"{style.name} {fraction:.1%}"
            for style, fraction in zip(self.classes, self.fractions, strict=True)
        )
        return f"<Result of {self.image.name}: {shares}>"

    def __reduce__(self) -> tuple[Any, ...]:
        from segstudio.pipeline.portable import portable  # it imports this module

        return Result, portable(self)

    def _repr_png_(self) -> bytes:
        """The picture that Jupyter shows."""
        from segstudio.pipeline.snapshot import snapshot  # it imports this module

        return snapshot(self, 640, "PNG")

    @cached_property
    def counts(self) -> Array:
        return count_codes(self.plane)[1 : len(self.classes) + 1]

    @property
    def fractions(self) -> Array:
        """Each class's share of the pixels with data."""
        return self.counts / self.counts.sum()

    @cached_property
    def memberships(self) -> Array:
        """(H, W, C) float32, computed when first asked for. All 0 where there is no data."""
        return np.moveaxis(self._whole("memberships", len(self.classes)), 0, -1)

    def memberships_at(self, where: Where) -> Array:
        """Return (C, n) memberships at flat pixel positions."""
        if self.parts:
            return self.memberships.reshape(-1, len(self.classes))[where].T
        soft = self.solution.soft(where)
        return soft if self.image.valid is None else soft * self.image.valid.ravel()[where]

    @cached_property
    def uncertainty(self) -> Array:
        """(H, W) float32: 0 where one class is certain, 1 where the best two tie."""
        return self._whole("uncertainty", 1)[0]

    @property
    def misfit(self) -> Array:
        """(H, W) float32: near 0 where a pixel is typical of its class, near 1 if it fits none."""
        return self.measure_misfit(silent)

    def measure_misfit(self, progress: Progress) -> Array:
        if not self._misfit:
            if self.parts:
                self._misfit.append(self._whole("misfit", 1, progress)[0])
            elif self.solution.misfit:
                self._misfit.append(self.solution.misfit(progress) * (self.plane > 0))
            else:
                self._misfit.append(doubt.misfit(self.solution, self.plane, progress))
        return self._misfit[0]

    @property
    def choices(self) -> Choices | None:
        """What the automatic method decided."""
        return self.solution.choices

    @property
    def transfer(self) -> Transfer | None:
        """With knowledge: how far the image drifted, and how well the knowledge fits."""
        return self.solution.transfer

    @property
    def centres(self) -> Array:
        """(C, features), in the features' own units."""
        return self.solution.centres

    @property
    def features(self) -> str:
        """The name of the features that were used."""
        return self.solution.feature_set.name

    @property
    def objective(self) -> list[float]:
        return self.solution.objective

    @property
    def matches(self) -> dict[int, int]:
        """With knowledge: the nearest source class of each label that was fitted."""
        return self.solution.matches

    @property
    def mask_values(self) -> tuple[int, ...]:
        """With knowledge from masks: each class's value in those masks."""
        return self.task.knowledge.mask_values if self.task.knowledge else ()

    @property
    def warnings(self) -> list[str]:
        return self.solution.warnings

    @cached_property
    def sample(self) -> Array:
        """Flat positions of the pixels that stand for `sampled` in statistics."""
        return self.sampled.image.sample(SAMPLE_SIZE)

    @cached_property
    def validity(self) -> Validity:
        """Indices that need no truth, over the sample and the classes that are present."""
        if self.parts:
            return self.sampled.validity
        columns, present = self.solution.features.at(self.sample), self.counts > 0
        scaling = self.solution.feature_set.scaling(columns)
        return validity(
            scaling.apply(columns.T),
            scaling.apply(self.centres[present]),
            self.memberships_at(self.sample)[present].T,
        )
