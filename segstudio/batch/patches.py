"""Finding a foreign object, which is too small to spoil the fit of the whole image."""

import math

import numpy as np

from segstudio.arrays import Array
from segstudio.pipeline.result import Result

SIDE = 640  # of a square with as many pixels as are looked at
CELL = 4  # pixels a side, averaged against noise
PATCH = 0.002  # the share of the cells that an object must cover
MOST_BANDS = 16


def patch_deviation(result: Result) -> float:
    """How far the oddest patch lies from its class's usual value, in the class's own spreads.

    That means little alone. The review compares it along the series.
    """
    step = math.ceil(math.sqrt(result.plane.size) / SIDE)
    every = np.s_[::step, ::step]
    labels, pixels = _cells(result.plane[every]), result.task.used.pixels[every]
    values = _cells(pixels[..., :: math.ceil(pixels.shape[2] / MOST_BANDS)]).mean(0, float)
    classes = np.where((labels == labels[0]).all(0), labels[0], 0)  # mixed cells fit no class
    if not classes.any():
        return 1.0
    floor, deviations = 0.02 * values[classes > 0].std(0) + 1e-30, []
    for number in np.unique(classes[classes > 0]):
        gaps = np.abs(values[classes == number] - np.median(values[classes == number], axis=0))
        deviations.append((gaps / (1.48 * np.median(gaps, axis=0) + floor)).max(1))
    ranked = np.sort(np.concatenate(deviations))[::-1]
    return max(float(ranked[min(max(int(PATCH * len(classes)), 8), len(ranked) - 1)]), 1.0)


def _cells(values: Array) -> Array:
    """From (H, W, ...) to (pixels of a cell, cells, ...)."""
    rows, columns, rest = values.shape[0] // CELL, values.shape[1] // CELL, values.shape[2:]
    split = values[: rows * CELL, : columns * CELL].reshape(rows, CELL, columns, CELL, *rest)
    return np.moveaxis(split, (1, 3), (0, 1)).reshape(CELL**2, rows * columns, *rest)
