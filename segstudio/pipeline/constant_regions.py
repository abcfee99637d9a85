"""Frames, padding and saturated areas, which have one value and belong to no class."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from segstudio.arrays import Array
from segstudio.image import Box, Image
from segstudio.pipeline.solution import Solution, Task

MIN_SIDE = 3  # pixels
MIN_EDGE_RATIO = 2  # of the step at a region's border to the upper quartile of the other steps
MIN_NOISY_FRACTION = 0.15  # of the pairs of adjacent pixels, which must differ
MIN_PAIR_COUNT = 256
SAMPLE_COUNT = 40_000


@dataclass(frozen=True, eq=False)
class ConstantRegion:
    """All pixels of an image that have one value."""

    value: Array  # (bands,)
    mask: Array  # (H, W)


def find_constant_regions(image: Image) -> list[ConstantRegion]:
    """Return a region for each constant value that may be an artefact.

    The candidates are the lowest and the highest value and those of the four corners. A region must
    have a sharp border, unlike noise that is clipped, and either fill a square of `MIN_SIDE` pixels
    or lie far from all other values. An image without noise gives an empty list.
    """
    remaining = valid = np.ones(image.shape, bool) if image.valid is None else image.valid
    table = image.table if image.valid is None else image.table[:, valid.ravel()]
    corners = image.pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    extremes = [[band.min() for band in table], [band.max() for band in table]]
    regions = []
    for value in np.unique(np.vstack([extremes, corners]), axis=0):
        mask = remaining.copy()
        for band, level in enumerate(value):
            mask &= image.pixels[..., band] == level
        others = remaining & ~mask
        if not mask.any() or not (_contains_square(mask) or _is_isolated(image, value, others)):
            continue
        if _has_sharp_border(image, mask, valid & ~mask):
            regions.append(ConstantRegion(value, mask))
            remaining = others
    return regions if regions and _has_noise(image, remaining) else []


def solve_inside_frame(task: Task, solve: Callable[[Task], Solution]) -> Solution:
    """Call `solve` without a constant frame, if the task applies knowledge of textures.

    The frame's edge would enter the texture features far into the image. Each pixel of the frame
    gets the label of the nearest pixel inside.
    """
    image, knowledge = task.image, task.knowledge
    applies_textures = knowledge and knowledge.features != "value" and task.strokes is None
    box = _find_frame_interior(image) if applies_textures else None
    if box is None:
        return solve(task)
    inner = solve(replace(task, image=image.remember("inside frame", lambda: image.cropped(box))))
    widths = [(side.start, size - side.stop) for side, size in zip(box, image.shape, strict=True)]
    return replace(inner.framed(image.shape, box), labels=np.pad(inner.labels, widths, "edge"))


def _find_frame_interior(image: Image) -> Box | None:
    """Return the box inside constant rows or columns on opposite sides; one side may be a class."""
    if (image.pixels[0, 0] != image.pixels[-1, -1]).any():
        return None
    is_interior = (image.pixels != image.pixels[0, 0]).any(2)
    if image.valid is not None:
        is_interior &= image.valid
    if not _has_noise(image, is_interior):
        return None
    rows, columns = (np.flatnonzero(is_interior.any(axis)) for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    sides = zip(box, image.shape, strict=True)
    return box if any(side.start > 0 and side.stop < size for side, size in sides) else None


def _contains_square(mask: Array) -> bool:
    """Whether `mask`, extended at the image's border, covers a square of `MIN_SIDE` pixels."""
    eroded = np.pad(mask, MIN_SIDE // 2, "edge")
    for _ in range(MIN_SIDE - 1):
        eroded = eroded[1:, 1:] & eroded[1:, :-1] & eroded[:-1, 1:] & eroded[:-1, :-1]
    return bool(eroded.any())


def _is_isolated(image: Image, value: Array, others: Array) -> bool:
    """Whether the distance of `value` from the pixels in `others` exceeds their range."""
    indices = image.sample(SAMPLE_COUNT)
    samples = image.table[:, indices[others.ravel()[indices]]].astype(float)
    if not samples.size:
        return False
    return bool(np.abs(samples - value[:, None]).max(0).min() > np.ptp(samples, axis=1).max())


def _has_sharp_border(image: Image, mask: Array, others: Array) -> bool:
    border_steps = np.r_[_measure_steps(image, mask, others), _measure_steps(image, others, mask)]
    other_steps = _measure_steps(image, others, others)
    if not len(border_steps) or not len(other_steps):
        return False
    # Most steps are 0 where the noise is less than one grey level.
    min_step = other_steps.min(where=other_steps > 0, initial=border_steps.max())
    typical_step = max(np.quantile(other_steps, 0.75), min_step)
    return bool(np.median(border_steps) > MIN_EDGE_RATIO * typical_step)


def _has_noise(image: Image, mask: Array) -> bool:
    """Whether the pixels in `mask` are enough to fit to, and not piecewise constant."""
    steps = _measure_steps(image, mask, mask)
    return bool(len(steps) >= MIN_PAIR_COUNT and np.mean(steps > 0) > MIN_NOISY_FRACTION)


def _measure_steps(image: Image, first: Array, second: Array) -> Array:
    """Sample the differences from pixels in mask `first` to right or lower ones in `second`."""
    steps = []
    for dy, dx in ((0, 1), (1, 0)):
        height, width = np.subtract(image.shape, (dy, dx))
        is_pair = first[:height, :width] & second[dy:, dx:]
        stride = 1 + np.count_nonzero(is_pair) // SAMPLE_COUNT
        y, x = np.nonzero(is_pair[::stride])
        y *= stride
        differences = image.pixels[y, x].astype(float) - image.pixels[y + dy, x + dx]
        steps.append(np.abs(differences).max(1))
    return np.concatenate(steps)
