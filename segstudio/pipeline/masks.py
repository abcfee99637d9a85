"""Checking the label images that come with an image."""

import numpy as np

from segstudio.arrays import Array
from segstudio.classes import MAX_CLASSES
from segstudio.errors import InputError
from segstudio.image import Image, check_same_size
from segstudio.streamed import Streamed


def whole_numbers(mask: Array, name: str) -> Array:
    """Return a mask as integers, whatever type it was stored in."""
    if mask.dtype.kind in "iu" and mask.size:
        return mask
    if mask.dtype.kind == "b" and mask.size:
        return mask.view(np.uint8)
    if mask.dtype.kind == "f" and mask.size:
        with np.errstate(invalid="ignore"):  # what does not fit differs afterwards
            for kind in (np.uint8, np.int64):
                if np.array_equal(whole := mask.astype(kind), mask):
                    return whole
    raise InputError(f"Cannot use {name}: it must hold one whole class number per pixel.")


def checked_strokes(mask: Array, name: str, image: Image) -> Array | None:
    """Return tall uint8 class numbers, 0 where nothing is drawn; None if that is everywhere.

    Strokes on pixels without data go, unless finding those would mean reading a large file.
    """
    mask = whole_numbers(mask, name)
    if mask.shape != image.shape:
        check_same_size(name, mask.shape, image.name, image.label_shape)
    if mask.min() < 0 or mask.max() > MAX_CLASSES:
        raise InputError(
            f"Cannot use {name}: it holds {mask.min()} to {mask.max()}, but classes are numbered 1 "
            f"to {MAX_CLASSES}, with 0 for unlabelled. Give a full mask, such as 0/255, as truth."
        )
    strokes = mask.astype(np.uint8, order="C").reshape(image.shape)
    if not isinstance(image, Streamed) and image.valid is not None:
        strokes *= image.valid
    return strokes if strokes.any() else None
