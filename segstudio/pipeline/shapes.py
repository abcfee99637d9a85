"""The pixels that a brush or an outline covers. Points are (x, y), and pixel 0 spans 0 to 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from segstudio.arrays import Array

Point = tuple[float, float]

PIECE = 48  # a long line is drawn in pieces, whose boxes hold far fewer pixels than its own


@dataclass(frozen=True, eq=False)
class Patch:
    """A boolean `mask` that lies within the image, with its corner at `top`, `left`."""

    top: int
    left: int
    mask: Array


def snapped(point: Point, size: int) -> Point:
    """Centre an odd brush on a pixel and an even one on a corner, so that it is `size` across."""
    half = size % 2 / 2
    return math.floor(point[0] + 0.5 - half) + half, math.floor(point[1] + 0.5 - half) + half


def _box(points: Array, margin: float, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """Top, left, bottom and right of the points, cut to the image."""
    left, top = np.floor(points.min(0) - margin).clip(0, shape[::-1]).astype(int).tolist()
    right, bottom = np.ceil(points.max(0) + margin).clip(0, shape[::-1]).astype(int).tolist()
    return top, left, bottom, right


def brushed(points: Sequence[Point], size: int, shape: tuple[int, int]) -> Patch:
    """The pixels whose centres lie under a round brush of diameter `size` along the points."""
    kept = [snapped(points[0], size)]
    for point in points[1:-1]:  # a wide brush hides small steps
        if math.dist(point, kept[-1]) > size / 8:
            kept.append(snapped(point, size))
    line = np.array([*kept, snapped(points[-1], size)])
    top, left, bottom, right = _box(line, size / 2, shape)
    mask = np.zeros((bottom - top, right - left), bool)
    for start, end in pairwise(line - (left, top)):
        steps = np.linspace(start, end, int(math.dist(start, end) / max(size, PIECE)) + 2)
        for index in range(len(steps) - 1):
            _sweep(mask, steps[index : index + 2], size / 2)
    return Patch(top, left, mask)


def _sweep(mask: Array, ends: Array, radius: float) -> None:
    top, left, bottom, right = _box(ends, radius, mask.shape)
    (x0, y0), (dx, dy) = ends[0].tolist(), (ends[1] - ends[0]).tolist()
    x = np.arange(left, right, dtype=np.float32) + (0.5 - x0)
    y = np.arange(top, bottom, dtype=np.float32)[:, None] + (0.5 - y0)
    along = ((x * dx + y * dy) / (dx * dx + dy * dy or 1)).clip(0, 1)
    mask[top:bottom, left:right] |= (x - along * dx) ** 2 + (y - along * dy) ** 2 <= radius**2


def enclosed(points: Sequence[Point], shape: tuple[int, int]) -> Patch:
    """The pixels whose centres lie within the outline, also where it loops over itself."""
    corners = np.array([*points, points[0]], float)
    top, left, bottom, right = _box(corners, 0, shape)
    height, width = bottom - top, right - left
    # Where the outline crosses each row, counted along all rows, and which way it goes there.
    crossings, ways = [np.zeros(1, int)], [0]
    for (x0, y0), (x1, y1) in pairwise((corners - (left + 0.5, top + 0.5)).tolist()):
        rows = np.arange(max(math.ceil(min(y0, y1)), 0), min(math.ceil(max(y0, y1)), height))
        if len(rows):
            columns = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)).clip(0, width)
            crossings.append(rows * width + columns.astype(int))
            ways += [1 if y1 > y0 else -1] * len(rows)
    places = np.concatenate(crossings)
    order = np.argsort(places)
    inside = np.take(ways, order).cumsum() != 0
    runs = np.diff(places[order], append=height * width)
    return Patch(top, left, inside.repeat(runs).reshape(height, width))


def box_corners(start: Point, end: Point) -> list[Point]:
    """The outline of the whole pixels from the one under `start` to the one under `end`."""
    left, right = sorted([math.floor(start[0]), math.floor(end[0])])
    top, bottom = sorted([math.floor(start[1]), math.floor(end[1])])
    right, bottom = right + 1, bottom + 1
    return [(left, top), (right, top), (right, bottom), (left, bottom)]
