"""A small image that stands for a large one, or for a stack, when a model is fitted."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
import scipy

from segstudio.about import About
from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.filters import pool
from segstudio.image import Box, Image, joined
from segstudio.parallel import slices
from segstudio.progress import Progress, silent, span

SIDE = 1280
VALUE_PATCH, CONTEXT_PATCH = 64, 256  # small patches cover more ground; texture needs room
MOST_MARKED = 15
FEWEST_SLICES = 8  # fewer whole slices would show too little of a stack


def sample_of(
    image: Image,
    patch: int,
    marks: Array | None = None,
    progress: Progress = silent,
    most_pixels: float = math.inf,
) -> tuple[Image, Array | None]:
    """Return patches from all over the image, and the `marks` on them. Marked places are added.

    Patches keep their places relative to each other, so that uneven light looks the same.
    """
    budget = (SIDE * math.sqrt(max(patch / CONTEXT_PATCH, 1))) ** 2 / max(image.bands / 16, 1)
    budget = min(budget, most_pixels)
    count = image.about.slices
    height, width = (image.slice_height, image.shape[1])
    fitting = int(budget // (height * width))
    if whole_slices := fitting >= min(count, FEWEST_SLICES):
        spread = (np.arange(min(fitting, count)) + 0.5) * count / min(fitting, count)
        grid = [[image.slice_box(int(index))] for index in spread]
    else:
        grid = _patches(image, patch, budget, span(progress, 0, 0.8))
    if marks is not None:
        grid += _marked_rows(image, marks, grid)
    rows = []
    for index, boxes in enumerate(grid):
        progress(0.8 + 0.2 * index / len(grid), "Reading a sample")
        rows.append([image.cropped(box) for box in boxes])
    sample = joined(rows)
    if not sample.valid_count:
        raise InputError(f"Cannot use {image.name}: none of its pixels holds data.")
    about = describe_sample(image, len(grid) if whole_slices else 1)
    sample = Image(sample.pixels, sample.valid, image.name, about)
    if marks is None:
        return sample, None
    taken = np.block([[marks[box] for box in boxes] for boxes in grid])
    return sample, taken if sample.valid is None else taken * sample.valid


def describe_sample(image: Image, slice_count: int = 1) -> About:
    """Return the metadata that a sample of `image` keeps."""
    return About(slices=slice_count, band_names=image.about.band_names, scale=image.about.scale)


def join_boxes(image: Image, boxes: list[Box]) -> Image:
    """Return `boxes` of equal width, one under the other."""
    sample = joined([[image.cropped(box)] for box in boxes])
    return Image(sample.pixels, sample.valid, image.name, describe_sample(image))


def list_sample_boxes(image: Image, side: int, pixel_count: int, labels: Array | None) -> list[Box]:
    """Return boxes of one shape, at most `side` a side, that stand for the image.

    About `pixel_count` pixels are spread over all of it, and up to twice as many show its `labels`.
    """
    height, width = min(side, image.slice_height), min(side, image.shape[1])
    count = max(pixel_count // (height * width), 1)
    if (height, width) == (image.slice_height, image.shape[1]):
        count = min(count, image.about.slices)
        indices = (np.arange(count) + 0.5) * image.about.slices / count
        boxes = [image.slice_box(int(index)) for index in indices]
    else:
        boxes = [box for row in _patches(image, side, pixel_count, silent) for box in row]
    if labels is not None:
        labelled = best_covering(
            labels, _list_labelled_boxes(image, labels, height, width), 2 * count
        )
        boxes = labelled + [box for box in boxes if box not in labelled]
    return boxes


def _patches(image: Image, patch: int, budget: float, progress: Progress) -> list[list[Box]]:
    """One patch from each cell of a grid, and from a slice at random; with data if it can be."""
    height = image.slice_height
    width = image.shape[1]
    rng = np.random.default_rng(0)
    tall, wide = min(patch, height), min(patch, width)
    count = max(budget / (tall * wide), 4)
    down = int(np.clip(round(math.sqrt(count * height / width)), 1, min(height // tall, count)))
    across = int(np.clip(round(count / down), 1, width // wide))
    tops = np.arange(down + 1) * height // down
    lefts = np.arange(across + 1) * width // across
    levels = rng.permutation(down * across) * image.about.slices // (down * across) * height
    grid: list[list[Box]] = [[] for _ in range(down)]
    for (row, column), level in zip(np.ndindex(down, across), levels.tolist(), strict=True):
        progress(row / down, "Reading a sample")
        ys, xs = tops[row : row + 2] + level, lefts[column : column + 2]
        top = int(rng.integers(ys[0], ys[1] - tall + 1))
        left = int(rng.integers(xs[0], xs[1] - wide + 1))
        box = np.s_[top : top + tall, left : left + wide]
        if not image.cropped(box).valid_count:
            box = _fullest(image, np.s_[ys[0] : ys[1], xs[0] : xs[1]], tall, wide)
        grid[row].append(box)
    return grid


def _fullest(image: Image, cell: Box, tall: int, wide: int) -> Box:
    """The patch within a cell that holds the most data."""
    step = max(min(tall, wide) // 16, 1)
    coarse = image.shrunk(cell, step)
    valid = np.ones(coarse.shape, bool) if coarse.valid is None else coarse.valid
    counts = np.add.reduceat(valid, np.arange(0, len(valid), tall // step), 0, int)
    counts = np.add.reduceat(counts, np.arange(0, valid.shape[1], wide // step), 1)
    row, column = divmod(int(counts.argmax()), counts.shape[1])
    return _within(cell, cell[0].start + row * tall, cell[1].start + column * wide, tall, wide)


def _within(box: Box, top: int, left: int, tall: int, wide: int) -> Box:
    top, left = min(top, box[0].stop - tall), min(left, box[1].stop - wide)
    return np.s_[top : top + tall, left : left + wide]


def _marked_rows(image: Image, marks: Array, grid: list[list[Box]]) -> list[list[Box]]:
    """Further rows for the grid, whose patches show all marked classes best."""
    tall, wide = (side.stop - side.start for side in grid[0][0])
    across = len(grid[0])
    boxes = [box for box in _list_labelled_boxes(image, marks, tall, wide) if [box] not in grid]
    most = max(MOST_MARKED * CONTEXT_PATCH**2 // (tall * wide), 4)
    chosen = best_covering(marks, boxes, most) if boxes else []
    # Patches from the grid fill up the last row.
    chosen += [row[0] for row in (grid * across)[: -len(chosen) % across]]
    return [chosen[part] for part in slices(len(chosen), across)]


def _list_labelled_boxes(image: Image, labels: Array, height: int, width: int) -> list[Box]:
    """Return those boxes of a grid that hold labels."""
    boxes = []
    for index in range(image.about.slices):
        page = image.slice_box(index)
        if labels[page].any():
            corners = product(slices(image.slice_height, height), slices(image.shape[1], width))
            boxes += [
                _within(page, page[0].start + y.start, x.start, height, width) for y, x in corners
            ]
    return [box for box in boxes if labels[box].any()]


def best_covering(labels: Array, boxes: list[Box], most: int) -> list[Box]:
    """The `most` boxes that together show the labelled classes best; more if one is missing."""
    counts = np.array([np.bincount(labels[box].ravel(), minlength=256)[1:] for box in boxes])
    counts = counts[:, counts.any(0)]
    covered, chosen = np.zeros(counts.shape[1]), list[int]()
    while counts.any() and (len(chosen) < most or not covered.all()):
        # Roots favour what is still scarce; the weights keep the shares from straying far.
        weights = counts.sum(0) ** 0.15 if len(chosen) < most else covered == 0
        chosen.append(int(((np.sqrt(covered + counts) - np.sqrt(covered)) @ weights).argmax()))
        covered += counts[chosen[-1]]
        counts[chosen[-1]] = 0
    return [boxes[index] for index in chosen]


def window_of(image: Image, pixels: int) -> Image:
    """One piece of about `pixels`, from as near the middle of the middle slice as there is data."""
    height, width = image.slice_height, image.shape[1]
    tall = min(height, max(math.isqrt(pixels), pixels // width))
    wide = min(width, pixels // tall)
    page = image.slice_box(image.about.slices // 2)
    if (tall, wide) == image.shape:
        return image
    top, left = page[0].start + (height - tall) // 2, (width - wide) // 2
    window = image.cropped(_within(page, top, left, tall, wide))
    if window.valid_count < 0.1 * tall * wide:
        window = image.cropped(_fullest(image, page, tall, wide))
    return window if window.valid_count else sample_of(image, CONTEXT_PATCH)[0]


def without_gaps(image: Image) -> Image:
    """The image, or its largest square without a wide gap, whose filling looks like stripes."""
    if image.valid is None or image.valid.mean() > 0.98:
        return image
    solid = np.pad(pool(image.valid, 4, 3) > 0.6, 1)
    room = scipy.ndimage.distance_transform_cdt(solid)[1:-1, 1:-1]
    row, column = divmod(int(room.argmax()), room.shape[1])
    reach = max(int(room.max()), 1)
    rows, columns = (
        slice(4 * (at - reach + 1), min(4 * (at + reach), side))
        for at, side in zip((row, column), image.shape, strict=True)
    )
    return image.cropped((rows, columns))


def share_of(image: Image, pixels: int) -> Image:
    """At most about `pixels` from all over an image or stack."""
    if image.about.slices == 1 and image.shape[0] * image.shape[1] <= pixels:
        return image
    return sample_of(image, CONTEXT_PATCH, most_pixels=pixels)[0]


def montage(pieces: Sequence[Image]) -> Image:
    """One piece under the other, padded with no-data to the same width."""
    if len(pieces) == 1:
        return pieces[0]
    width, pixels, valid = max(piece.shape[1] for piece in pieces), [], []
    for piece in pieces:
        padding = ((0, 0), (0, width - piece.shape[1]))
        pixels.append(np.pad(piece.pixels, (*padding, (0, 0)), "edge"))
        own = np.ones(piece.shape, bool) if piece.valid is None else piece.valid
        valid.append(np.pad(own, padding))
    has_data = np.vstack(valid)
    return Image(
        np.vstack(pixels),
        None if has_data.all() else has_data,
        pieces[0].name,
        describe_sample(pieces[0]),
    )
