"""Methods that see the pixel grid, and so each pixel's neighbours."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from segstudio.arrays import Array
from segstudio.methods.base import Descent, Iterative
from segstudio.methods.fcm import FCM, Fuzziness, fuzzy
from segstudio.methods.samples import sq_distances
from segstudio.parallel import slices, thread_map
from segstudio.progress import Progress

BAND_VALUES = 2**17  # worked on together, within the cache


def bands(shape: tuple[int, ...], depth: int, least: int = 1) -> list[slice]:
    """Runs of at `least` so many rows of an (H, W) `shape`, with `depth` values per pixel."""
    return slices(shape[0], max(BAND_VALUES // (depth * shape[1]), least, 1))


def window(plane: Array, rows: slice, radius: int) -> list[Array]:
    """Return some rows of a plane as seen from each place of a square window, mirrored at edges."""
    above, below = max(radius - rows.start, 0), max(rows.stop + radius - len(plane), 0)
    wide = plane[max(rows.start - radius, 0) : rows.stop + radius]
    padded = np.pad(wide, ((above, below), (radius, radius)), "symmetric")
    height, width, steps = rows.stop - rows.start, plane.shape[1], range(2 * radius + 1)
    return [padded[dy : dy + height, dx : dx + width] for dy in steps for dx in steps]


@dataclass(frozen=True, eq=False)
class Grid:
    """Scaled (features, H, W) float32 `planes`. `valid` is (H, W) float32: 1 where there is data.

    Gaps hold data from nearby. `black` is where each feature's 0 lies after scaling.
    """

    planes: Array
    valid: Array
    black: Array

    def sq(self, centres: Array, rows: slice) -> Array:
        """Return (C, rows, W) squared distances."""
        band = np.ascontiguousarray(self.planes[:, rows])
        return sq_distances(band.reshape(len(band), -1), centres).reshape(-1, *band.shape[1:])


class Local(Iterative):
    """A method that starts from FCM, and then lets neighbours correct each other."""

    m: Fuzziness = 2.0
    radius: int = Field(
        1,
        ge=0,
        le=7,
        title="Window radius",
        description="How far a pixel's neighbours reach: 1 is 3 × 3 pixels, and 0 is FCM.",
    )

    @property
    def first_stage(self) -> FCM:
        return FCM(m=self.m, max_iter=self.max_iter, tol=self.tol)

    @property
    def halo(self) -> int:
        """How many pixels far a label of a frozen fit looks."""
        raise NotImplementedError

    def planes(self, classes: int) -> int:
        """How many values it holds per pixel."""
        return 2 * classes

    def cleaned(self, plane: Array, progress: Progress) -> Array:
        """Return an (H, W) feature as both stages are to see it."""
        return plane

    def settle(
        self, grid: Grid, first: Descent, progress: Progress, frozen: bool = False
    ) -> tuple[Array, Descent]:
        """Return (C, H, W) memberships and the final fit. A `frozen` fit only labels."""
        raise NotImplementedError

    def _start(self, grid: Grid, centres: Array) -> Array:
        """Return FCM's (C, H, W) memberships."""
        soft = np.empty((len(centres), *grid.valid.shape), np.float32)

        def fill(rows: slice) -> None:
            soft[:, rows] = fuzzy(grid.sq(centres, rows), self.m)

        thread_map(fill, bands(grid.valid.shape, len(centres)))
        return soft
