"""Numbering the classes of a truth, in which every value but the void one is a class."""

import numpy as np

from segstudio.arrays import Array
from segstudio.pipeline.histogram import as_codes, count_codes, look_up


def truth_values(truth: Array, void: int | None) -> Array:
    """The classes of an integer mask, ascending."""
    if coded := as_codes(truth):
        codes, meanings = coded
        truth = meanings[count_codes(codes) > 0]
    values = np.unique(truth)
    return values[values != void]


def truth_as_labels(truth: Array, values: Array, void: int | None) -> Array:
    """Return uint8: the place of each pixel's class in `values`, from 1, and 0 where it is void."""

    def numbered(found: Array) -> Array:
        numbers = np.minimum(np.searchsorted(values, found) + 1, 255)
        return np.where(found == void, 0, numbers).astype(np.uint8)

    coded = as_codes(truth)
    return look_up(coded[0], numbered(coded[1])) if coded else numbered(truth)
