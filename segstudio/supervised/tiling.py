"""Cuts a box into tiles that the network can hold in memory."""

import math
from itertools import pairwise, product
from typing import NamedTuple

from segstudio.image import Box
from segstudio.supervised.features import ALIGNMENT

HALO = 64  # working pixels of context around a tile
MAX_TILE_PIXELS = 1280**2  # with the halo
MAX_TILE_CLASSES = 16  # with more classes, tiles are smaller


class TileBoxes(NamedTuple):
    outer: Box  # what the network sees, in the image
    inner: Box  # what is kept of that, counted from the corner of `outer`


def get_halo(zoom: tuple[float, float]) -> int:
    """Return the halo in image pixels."""
    return math.ceil(HALO / min(zoom))


def get_max_tile_pixels(zoom: tuple[float, float], class_count: int) -> float:
    """Return the largest area of a tile with its halo, in image pixels."""
    return MAX_TILE_PIXELS * min(MAX_TILE_CLASSES / class_count, 1) / max(math.prod(zoom), 0.25)


def list_tiles(
    box: Box, zoom: tuple[float, float], class_count: int, tile_shape: tuple[int, int] | None = None
) -> list[TileBoxes]:
    """Cover `box` with tiles of at most `tile_shape`, whose halos stay within `box`."""
    sides = [side.stop - side.start for side in box]
    halo, max_pixels = get_halo(zoom), get_max_tile_pixels(zoom, class_count)
    if not tile_shape:
        side = max(int(math.sqrt(max_pixels)) - 2 * halo, halo)
        tile_shape = (sides[0], sides[1]) if math.prod(sides) <= max_pixels else (side, side)
    axes: list[list[tuple[slice, slice]]] = []
    for axis, length, limit in zip(box, sides, tile_shape, strict=True):
        step = ALIGNMENT * math.ceil(length / math.ceil(length / limit) / ALIGNMENT)
        axes.append([])
        for start, stop in pairwise([*range(axis.start, axis.stop, step), axis.stop]):
            outer = slice(max(start - halo, axis.start), min(stop + halo, axis.stop))
            axes[-1].append((outer, slice(start - outer.start, stop - outer.start)))
    return [TileBoxes((y[0], x[0]), (y[1], x[1])) for y, x in product(*axes)]
