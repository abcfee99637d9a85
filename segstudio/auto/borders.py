"""Placing the borders between textures to the pixel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from segstudio.arrays import Array
from segstudio.auto.patchwork import Discriminant, Patchwork, one_hot
from segstudio.auto.textures import View
from segstudio.features.texture import TextureGrid
from segstudio.filters import blur_all, enlarge, pool
from segstudio.parallel import kernel, thread_map
from segstudio.progress import Progress, span
from segstudio.spatial.potts import mean_field, strongest

REACH = 2
# The neighbours that come before a pixel in reading order; negated, those after it.
BEFORE = np.array(
    [(y, x) for y in range(-REACH, 1) for x in range(-REACH, REACH + 1) if (y, x) < (0, 0)]
)
DIRECTIONS = (BEFORE, -BEFORE)


@kernel
def _surprise(padded: Array, offsets: Array, weights: Array, scale: float, out: Array) -> None:
    """Multiply `out` by 1 + (prediction error)² × scale. The last weight is a constant."""
    height, width = out.shape
    error = np.empty(width, np.float32)
    for y in range(height):
        own = padded[y + REACH, REACH:]
        for x in range(width):
            error[x] = own[x] - weights[-1]
        for k in range(len(offsets)):
            row = padded[y + REACH + offsets[k, 0], REACH + offsets[k, 1] :]
            weight = weights[k]
            for x in range(width):
                error[x] -= weight * row[x]
        for x in range(width):
            out[y, x] *= np.float32(1) + np.float32(scale) * error[x] * error[x]


@dataclass(frozen=True, eq=False)
class Predictor:
    """One texture's linear prediction of a pixel, in two reading directions.

    It sees only 2 pixels far, so unlike a filter bank it does not smear a border.
    """

    weights: list[Array]
    variances: list[float]

    @classmethod
    def fit(cls, padded: Array, rows: Array, columns: Array) -> Predictor:
        fitted, target = cls([], []), padded[rows + REACH, columns + REACH]
        for offsets in DIRECTIONS:
            around = padded[rows + REACH + offsets[:, :1], columns + REACH + offsets[:, 1:]]
            around = np.vstack([around, np.ones(len(rows))])
            normal = around @ around.T + 1e-3 * len(rows) * np.eye(len(around))
            weights = np.linalg.solve(normal, around @ target)
            fitted.weights.append(weights.astype(np.float32))
            fitted.variances.append(0.8 * float(np.mean((target - weights @ around) ** 2)) + 1e-4)
        return fitted

    def log_likelihood(self, padded: Array) -> Array:
        """Of every pixel, if the errors follow Student's t with 7 degrees of freedom."""
        product = np.ones(np.subtract(padded.shape, 2 * REACH), np.float32)
        for offsets, weights, variance in zip(
            DIRECTIONS, self.weights, self.variances, strict=True
        ):
            _surprise(padded, offsets, weights, 1 / (7 * variance), product)
        return -0.25 * float(np.log(self.variances).sum()) - 2 * np.log(product)


@dataclass(frozen=True, eq=False)
class Borders:
    """What tells the textures apart on a fine grid, `factor` of whose cells make a coarse one."""

    discriminant: Discriminant
    predictors: list[Predictor | None]
    factor: float

    @classmethod
    def fit(cls, view: View, labels: Array, classes: int) -> Borders:
        """From labels on the view's fine grid."""
        grid, padded = view.grid, np.pad(view.grid.grey, REACH, "reflect")

        def predictor(number: int) -> Predictor | None:
            cells, rng = np.argwhere(labels == number), np.random.default_rng(number)
            if not len(cells):
                return None
            spots = rng.choice(cells, 6000) * grid.cell + rng.integers(grid.cell, size=(6000, 2))
            return Predictor.fit(padded, *np.minimum(spots, np.array(grid.grey.shape) - 1).T)

        discriminant = Patchwork(grid.standardised).discriminant(labels, classes)
        return cls(discriminant, thread_map(predictor, range(1, classes + 1)), view.factor)

    def placed(
        self,
        grid: TextureGrid,
        beliefs: Array,
        smoothness: float,
        changes: list[float],
        progress: Progress,
        advice: Array | float = 0,
    ) -> Array:
        """Improve (C, rows, columns) beliefs on the grid. `advice` is further evidence."""
        padded, factor = np.pad(grid.grey, REACH, "reflect"), self.factor
        evidence = 0.04 * (self.discriminant.evidence(grid.standardised) + advice)

        def add(index: int) -> None:
            if predictor := self.predictors[index]:
                evidence[index] += 3 * pool(predictor.log_likelihood(padded), grid.cell)

        thread_map(add, range(len(evidence)), span(progress, 0, 0.5), "Placing borders")
        if smoothness >= 1:  # a class cannot appear far from where it was found
            evidence -= np.float32(30) * (blur_all(beliefs, 1.5 * factor) < 0.02)
        sigma = max(0.75 * factor, 2 / grid.cell) * smoothness**0.75
        start, step = blur_all(beliefs, 0.7 * factor), span(progress, 0.5, 1)
        return mean_field(evidence, sigma, 12 * smoothness, 16, start, None, changes, step)


def sharpened(
    view: View,
    labels: Array,
    classes: int,
    smoothness: float,
    changes: list[float],
    progress: Progress,
    advise: Callable[[Array], Array | float] = lambda beliefs: 0,
) -> Array:
    """Return (C, rows, columns) beliefs on the view's fine grid, from labels on its coarse one."""
    beliefs = enlarge(one_hot(labels, classes), view.factor, view.grid.shape)
    for turn in range(2):
        borders = Borders.fit(view, strongest(beliefs), classes)
        step = span(progress, turn / 2, (turn + 1) / 2)
        beliefs = borders.placed(view.grid, beliefs, smoothness, changes, step, advise(beliefs))
    return beliefs
