"""A transparent sheet over the image, on which strokes or an exclusion are drawn."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from segstudio.arrays import Array
from segstudio.image import Box
from segstudio.parallel import slices
from segstudio.pipeline.shapes import Patch
from segstudio.progress import Progress, silent

SIDE = 256
COARSE = 8  # pixels of a tile that make one of its `coarse` copy
Corner = tuple[int, int]  # top, left


@dataclass(frozen=True)
class Tile:
    """`coarse` is a small copy for a distant view, in which no thin stroke is lost."""

    packed: bytes
    width: int
    numbers: frozenset[int]
    coarse: Array = field(compare=False)

    @classmethod
    def of(cls, values: Array, packed: bytes | None = None) -> Tile:
        data, coarse = values.tobytes(), _thinned(_thinned(values).T).T.copy()
        numbers = frozenset(n for n in range(1, int(coarse.max()) + 1) if n in data)
        return cls(packed or zlib.compress(data, 1), values.shape[1], numbers, coarse)

    def array(self) -> Array:
        return np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape(-1, self.width)


def _thinned(values: Array) -> Array:
    """The highest value in each run of `COARSE` rows."""
    highest = values[::COARSE].copy()
    for offset in range(1, COARSE):
        rows = values[offset::COARSE]
        np.maximum(highest[: len(rows)], rows, out=highest[: len(rows)])
    return highest


@lru_cache(maxsize=256)
def _plain_tile(shape: tuple[int, ...], value: int) -> Tile:
    """Most tiles of a large fill are alike."""
    return Tile.of(np.full(shape, value, np.uint8))


@dataclass(frozen=True, eq=False)
class Sheet:
    """An immutable uint8 plane in which 0 is blank. A blank sheet is false.

    Only tiles with ink are kept, compressed, and an edit shares those that it leaves alone, so a
    step of the undo history costs little on an image of any size. An edit that changes nothing
    returns the same sheet.
    """

    shape: tuple[int, int] = (0, 0)
    tiles: Mapping[Corner, Tile] = field(default_factory=dict)

    @classmethod
    def of(cls, plane: Array, progress: Progress = silent) -> Sheet:
        return cls.made((len(plane), plane.shape[1]), plane.__getitem__, progress)

    @classmethod
    def made(
        cls, shape: tuple[int, int], values: Callable[[Box], Array], progress: Progress
    ) -> Sheet:
        """From a function that gives the values in a box."""

        def parts() -> Iterator[tuple[Corner, Array]]:
            for rows, columns in product(slices(shape[0], SIDE), slices(shape[1], SIDE)):
                progress(rows.start / shape[0], "Drawing")
                yield (rows.start, columns.start), values((rows, columns)).astype(np.uint8)

        return cls(shape)._with(parts())

    @classmethod
    def unpacked(cls, shape: tuple[int, int], packed: Mapping[Corner, bytes]) -> Sheet:
        """From the tiles' zlib streams. One that does not fit its place raises `ValueError`."""
        tiles = {}
        for (y, x), data in packed.items():
            size, inflater = cls(shape)._size(y, x), zlib.decompressobj()
            values = np.frombuffer(inflater.decompress(data, SIDE**2 + 1), np.uint8)
            if y % SIDE or x % SIDE or min(size) < 1 or not inflater.eof:
                raise ValueError("a tile is misplaced or cut short")
            tiles[y, x] = Tile.of(values.reshape(size), data)
        return cls(shape, tiles)

    def _size(self, y: int, x: int) -> tuple[int, int]:
        return min(SIDE, self.shape[0] - y), min(SIDE, self.shape[1] - x)

    def __bool__(self) -> bool:
        return bool(self.tiles)

    @cached_property
    def numbers(self) -> frozenset[int]:
        return frozenset[int]().union(*(tile.numbers for tile in self.tiles.values()))

    @cached_property
    def highest(self) -> int:
        return max(self.numbers, default=0)

    def array(self) -> Array:
        plane = np.zeros(self.shape, np.uint8)
        for (y, x), tile in self.tiles.items():
            plane[y : y + SIDE, x : x + SIDE] = tile.array()
        return plane

    def painted(self, patch: Patch, value: int, protect: bool = False) -> Sheet:
        """Put `value` under the patch; with `protect`, only where the sheet is blank."""
        return self._with(self._painted_tiles(patch, value, protect))

    def over(self, other: Sheet) -> Sheet:
        """Both sheets in one, with this on top."""

        def parts() -> Iterator[tuple[Corner, Array]]:
            for corner, tile in self.tiles.items():
                values, below = tile.array(), other.tiles.get(corner)
                yield corner, np.where(values, values, below.array()) if below else values

        return other._with(parts())

    def mapped(self, table: Array, progress: Progress = silent) -> Sheet:
        """Replace each value by its entry in a uint8 table, which must keep 0."""

        def parts() -> Iterator[tuple[Corner, Array]]:
            for done, (corner, tile) in enumerate(self.tiles.items()):
                progress(done / len(self.tiles), "Numbering the strokes")
                if any(table[number] != number for number in tile.numbers):
                    yield corner, table[tile.array()]

        return self._with(parts())

    def _painted_tiles(
        self, patch: Patch, value: int, protect: bool
    ) -> Iterator[tuple[Corner, Array]]:
        top, left, (height, width) = patch.top, patch.left, patch.mask.shape
        rows = range(top - top % SIDE, top + height, SIDE)
        for y, x in product(rows, range(left - left % SIDE, left + width, SIDE)):
            down, across = y - top, x - left
            covered = patch.mask[max(down, 0) : down + SIDE, max(across, 0) : across + SIDE]
            tile = self.tiles.get((y, x))
            if not (tile or value) or not covered.any():
                continue
            size = self._size(y, x)
            if covered.shape == size and not protect and covered.all():  # no need to unpack it
                yield (y, x), np.full(size, value, np.uint8)
                continue
            values = tile.array().copy() if tile else np.zeros(size, np.uint8)
            under = values[max(-down, 0) :, max(-across, 0) :][: len(covered), : covered.shape[1]]
            np.copyto(under, np.uint8(value), where=covered & (under == 0) if protect else covered)
            yield (y, x), values

    def _with(self, parts: Iterator[tuple[Corner, Array]]) -> Sheet:
        tiles = dict(self.tiles)
        for corner, values in parts:
            highest = int(values.max())
            if not highest:
                tiles.pop(corner, None)
            elif values.min() == highest:
                tiles[corner] = _plain_tile(values.shape, highest)
            else:
                tiles[corner] = Tile.of(values)
        return self if tiles == self.tiles else Sheet(self.shape, tiles)
