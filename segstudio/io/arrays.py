"""NumPy files and arrays of two to four dimensions."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from segstudio.about import STACKS, About
from segstudio.errors import InputError
from segstudio.image import Image, check_size
from segstudio.io.pages import TRANSPOSED, Held, Turned, consecutive
from segstudio.io.raster import Raster, check_extent
from segstudio.io.stored import StoredFile


def image_of_array(array: Any, stack: str) -> Image:
    """Only `stack` says whether the first axis holds slices: a wrong guess would go unseen."""
    shape = np.shape(array)
    if stack in STACKS and len(shape) in (3, 4):
        tall = np.ma.asarray(array).reshape(shape[0] * shape[1], *shape[2:])
        return Image.from_array(tall, about=About(slices=shape[0], stack=stack))  # type: ignore[arg-type]
    if len(shape) == 4 or (stack == "auto" and len(shape) == 3 and _has_pages_first(*shape)):
        raise InputError(
            f"Cannot tell what the axes of an array of shape {shape} are. For slices first, give "
            "reading=Reading(stack='volume') or 'series'. For bands, put them last and give "
            "reading=Reading(stack='bands')."
        )
    return Image.from_array(array)


def _has_pages_first(first: int, middle: int, last: int) -> bool:
    """Whether (H, W, bands) is an unlikely reading of this shape."""
    return last > 16 and (4 * first <= min(middle, last) or first != middle == last >= 64)


def open_array(path: Path) -> Raster:
    file = StoredFile(path)
    mapped = np.load(path, mmap_mode="r", allow_pickle=False)  # only its header is touched
    if mapped.ndim not in (2, 3, 4) or mapped.dtype.kind not in "buif" or mapped.itemsize > 8:
        raise InputError(
            f"Cannot use {path}: an image is an array of real numbers with 2 to 4 dimensions, and "
            f"this is {mapped.dtype} of shape {mapped.shape}."
        )
    letters = _letters(mapped.shape)
    sizes = dict(zip(letters, mapped.shape, strict=True))
    shape = sizes["Y"], sizes["X"], sizes.get("S", 1)
    axes = tuple((axis, size) for axis, size in sizes.items() if axis in "QC" and size != 1)
    count = math.prod(size for _, size in axes)
    check_extent(path, *shape[:2], count)
    if mapped.flags.c_contiguous:
        pages = consecutive(file, mapped.offset, count, shape, mapped.dtype)
    elif mapped.ndim == 2:
        (stored,) = consecutive(file, mapped.offset, 1, (shape[1], shape[0], 1), mapped.dtype)
        pages = [Turned(stored, TRANSPOSED)]
    else:  # in Fortran's order, every page is spread over the whole file
        check_size(str(path), count * shape[0], *shape[1:])
        pages = [Held(page) for page in np.array(mapped, order="C").reshape(count, *shape)]
    return Raster(pages, axes, loose_samples=letters == "YXS" and shape[2] > 1)


def _letters(shape: tuple[int, ...]) -> str:
    """Height and width are the two sides that are equal, or else the longer ones."""
    if len(shape) == 2:
        return "YX"
    first, middle, last = shape[-3:]
    bands_last = last <= 4 or (middle != last and (first == middle or last < first))
    if len(shape) == 3:
        return "YXS" if bands_last else "QYX"
    return "QYXS" if bands_last else "QCYX"
