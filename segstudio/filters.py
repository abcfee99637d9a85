"""Gaussian blur and resampling of float32 planes, several times faster than SciPy's."""

import math
from functools import lru_cache

import numpy as np

from segstudio.arrays import Array
from segstudio.parallel import kernel, kernel_part, slices, thread_map

BAND_VALUES = 150_000
LONG_RUN = 2**20  # pixels


@kernel
def _correlate(planes: Array, down: Array, across: Array, first: int, end: int, out: Array) -> None:
    """Fill rows `first` to `end` of each plane, under two symmetric filters given as halves."""
    count, height, width = planes.shape
    source = planes.reshape(-1)
    target = out.reshape(-1)
    reach = len(across) - 1
    line = np.empty(width + 2 * reach, np.float32)
    for top in range(0, count * height, height):
        for y in range(first, end):
            row = (top + y) * width
            _scale(line, reach, source, row, down[0], width)
            for step in range(1, len(down)):
                above, below = top + _fold(y - step, height), top + _fold(y + step, height)
                _add_pair(line, reach, source, above * width, below * width, down[step], width)
            for step in range(1, reach + 1):
                line[reach - step] = line[reach + _fold(-step, width)]
                line[reach + width - 1 + step] = line[reach + _fold(width - 1 + step, width)]
            _scale(target, row, line, reach, across[0], width)
            for step in range(1, reach + 1):
                _add_pair(target, row, line, reach - step, reach + step, across[step], width)


# A slice costs more than a short row does, so these take offsets; unsigned ones vectorise.
@kernel_part
def _scale(out: Array, at: int, source: Array, start: int, tap: float, length: int) -> None:
    for x in range(length):
        out[np.uint64(at + x)] = tap * source[np.uint64(start + x)]


@kernel_part
def _add_pair(
    out: Array, at: int, source: Array, one: int, other: int, tap: float, length: int
) -> None:
    for x in range(length):
        out[np.uint64(at + x)] += tap * (source[np.uint64(one + x)] + source[np.uint64(other + x)])


@kernel_part
def _fold(index: int, length: int) -> int:
    """Mirror an index back into the array."""
    if 0 <= index < length:
        return index
    index %= 2 * length
    return min(index, 2 * length - 1 - index)


@lru_cache(256)
def gaussian_taps(sigma: float) -> Array:
    """The middle and one side of a Gaussian cut at 3 sigma."""
    taps = np.exp(-0.5 * (np.arange(int(3 * sigma + 0.5) + 1) / max(sigma, 1e-6)) ** 2)
    return (taps / (2 * taps.sum() - 1)).astype(np.float32)


def long_runs(shape: tuple[int, ...]) -> list[slice]:
    """Runs of rows of about a megapixel, between which work can be cancelled."""
    return slices(shape[0], max(LONG_RUN // max(shape[1], 1), 1))


def blur(plane: Array, sigma: float | tuple[float, float], out: Array | None = None) -> Array:
    """Blur an (H, W) plane with mirrored borders."""
    down, across = sigma if isinstance(sigma, tuple) else (sigma, sigma)
    source = np.ascontiguousarray(plane, np.float32)
    out = np.empty(plane.shape, np.float32) if out is None else out
    for rows in long_runs(plane.shape):
        _correlate(
            source[None],
            gaussian_taps(down),
            gaussian_taps(across),
            rows.start,
            rows.stop,
            out[None],
        )
    return out


@kernel
def _interpolate(
    plane: Array, rows: Array, lefts: Array, rights: Array, shifts: Array, out: Array
) -> None:
    height, width = len(plane), len(lefts)
    upper, lower = np.empty(width, np.float32), np.empty(width, np.float32)
    held = -2  # `upper` holds this row of the plane, stretched, and `lower` the next
    for y in range(len(rows)):
        top = int(rows[y])
        for wanted in range(max(top, held + 2), top + 2):
            upper, lower = lower, upper
            source = plane[min(wanted, height - 1)]
            for x in range(width):
                lower[x] = source[lefts[x]] + shifts[x] * (source[rights[x]] - source[lefts[x]])
        held, shift, row = top, np.float32(rows[y] - top), out[y]
        for x in range(width):
            row[x] = upper[x] + shift * (lower[x] - upper[x])


def resample(plane: Array, rows: Array, columns: Array, out: Array | None = None) -> Array:
    """Interpolate a plane linearly on the grid of ascending `rows` × `columns`."""
    out = np.empty((len(rows), len(columns)), np.float32) if out is None else out
    rows = rows.clip(0.0, len(plane) - 1.0)
    columns = columns.clip(0.0, plane.shape[1] - 1.0)
    lefts = columns.astype(np.uint32)
    rights = np.minimum(lefts + 1, plane.shape[1] - 1)
    shifts = (columns - lefts).astype(np.float32)
    _interpolate(np.ascontiguousarray(plane, np.float32), rows, lefts, rights, shifts, out)
    return out


def row_bands(planes: Array) -> list[slice]:
    """Runs of rows that fit the cache with all (D, H, W) planes."""
    return slices(planes.shape[1], max(1, BAND_VALUES // planes[:, 0].size))


def blur_all(planes: Array, sigma: float) -> Array:
    """Blur each of (D, H, W) planes; large ones on all cores."""
    out = np.empty(planes.shape, np.float32)
    planes = np.ascontiguousarray(planes, np.float32)
    thread_map(lambda rows: blur_rows(planes, sigma, rows, out), row_bands(planes))
    return out


def blur_rows(planes: Array, sigma: float, rows: slice, out: Array) -> None:
    """Fill `rows` of every plane of `out`. Both are contiguous (D, H, W) float32."""
    _correlate(planes, gaussian_taps(sigma), gaussian_taps(sigma), rows.start, rows.stop, out)


def cell_centres(length: int, cell: float) -> Array:
    """Pixel coordinates of the middles of the cells that cover `length` pixels."""
    return (np.arange(math.ceil(length / cell)) + 0.5) * cell - 0.5


def pool(plane: Array, cell: float, sigma: float = 0) -> Array:
    """One value per `cell` × `cell` pixels, after a further blur of `sigma`."""
    if cell == 1:
        return blur(plane, sigma) if sigma else plane
    smooth = blur(plane, math.hypot(0.45 * cell, sigma))
    return resample(smooth, cell_centres(len(plane), cell), cell_centres(plane.shape[1], cell))


def enlarge(planes: Array, cell: float, shape: tuple[int, ...]) -> Array:
    """Interpolate (D, rows, columns) cells back to (D, *shape) pixels."""
    rows, columns = ((np.arange(side) + 0.5) / cell - 0.5 for side in shape)
    out = np.empty((len(planes), *shape), np.float32)
    thread_map(lambda index: resample(planes[index], rows, columns, out[index]), range(len(planes)))
    return out


def resize(channels: Array, shape: tuple[int, ...]) -> Array:
    """Resample (D, H, W) `channels` to (D, *shape), with a blur against aliasing."""
    if channels.shape[1:] == shape:
        return channels
    ratios = np.divide(channels.shape[1:], shape)
    rows, columns = ((np.arange(n) + 0.5) * r - 0.5 for n, r in zip(shape, ratios, strict=True))
    sigma_y, sigma_x = 0.4 * np.sqrt(np.maximum(ratios**2 - 1, 0))
    resized = np.empty((len(channels), *shape), np.float32)

    def resize_channel(index: int) -> None:
        channel = blur(channels[index], (sigma_y, sigma_x)) if ratios.max() > 1 else channels[index]
        resample(np.ascontiguousarray(channel), rows, columns, resized[index])

    thread_map(resize_channel, range(len(channels)))
    return resized
