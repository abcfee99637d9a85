"""Fast and robust fuzzy c-means."""

from functools import reduce
from itertools import count

import numpy as np
from pydantic import Field

from segstudio.arrays import Array
from segstudio.methods import kernels
from segstudio.methods.base import Descent, MaxIter
from segstudio.methods.local import Grid, Local, bands, window
from segstudio.parallel import kernel, thread_map
from segstudio.progress import Progress


@kernel
def _raster_pass(marker: Array, mask: Array, changed: Array, now: int) -> None:
    """Raise `marker` to its earlier 8-neighbours, at most to `mask`.

    `changed` holds the last pass that raised each row. Passes alternate in direction, so a row
    can be skipped if neither it nor the one above changed since the pass before the last.
    """
    height, width = marker.shape
    for y in range(height):
        if max(changed[y], changed[max(y - 1, 0)]) < now - 1:
            continue
        above = marker[max(y - 1, 0)]
        for x in range(width):
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            reached = min(max(above[left], above[x], above[right], marker[y, left]), mask[y, x])
            if reached > marker[y, x]:
                marker[y, x], changed[y] = reached, now


def _opened(plane: Array, radius: int, progress: Progress) -> Array:
    """Opening by reconstruction: bright specks go, and all else keeps its outline."""
    marker, changed = np.empty_like(plane), np.ones(len(plane), int)

    def erode(rows: slice) -> None:
        marker[rows] = reduce(np.minimum, window(plane, rows, radius))

    progress(0, "Removing specks")
    thread_map(erode, bands(plane.shape, 4, 4 * radius))
    for now in count(1):
        if changed.max() < now - 1:
            break
        way = slice(None, None, 1 if now % 2 else -1)
        _raster_pass(marker[way, way], plane[way, way], changed[way], now)
    return marker


def _median(plane: Array, rows: slice, radius: int) -> Array:
    """Some rows of a median-filtered float32 plane that has no negative values."""
    around = np.array(window(plane, rows, radius))
    keys = around.reshape(len(around), -1).view(np.int32)
    return kernels.smallest(keys, len(keys) // 2 + 1)[-1].view(np.float32).reshape(around[0].shape)


class FRFCM(Local):
    """FCM on an image cleared of specks, with median-filtered memberships (Lei et al. 2018)."""

    name = "frfcm"
    title = "FRFCM (local, fast)"

    max_iter: MaxIter = 100
    element: int = Field(
        1,
        ge=0,
        le=7,
        title="Speck radius",
        description="Specks that cannot hold a square of this radius go: 1 is 3 × 3 pixels.",
    )

    @property
    def halo(self) -> int:
        return 64  # a reconstruction has no bound, but seldom follows a ridge so far

    def cleaned(self, plane: Array, progress: Progress) -> Array:
        opened = _opened(plane.astype(float), self.element, progress)
        closed = -_opened(-opened, self.element, progress)
        return closed.astype(plane.dtype)

    def settle(
        self, grid: Grid, first: Descent, progress: Progress, frozen: bool = False
    ) -> tuple[Array, Descent]:
        soft, radius = self._start(grid, first.model.centres), self.radius
        out = np.empty_like(soft)

        def filter_band(rows: slice) -> None:
            medians = np.array([_median(plane, rows, radius) for plane in soft])
            total = medians.sum(0)
            # At a junction every median can be 0.
            out[:, rows] = np.where(total > 1e-6, medians / (total + 1e-30), soft[:, rows])

        runs = bands(grid.valid.shape, 2 * radius + 1)
        thread_map(filter_band, runs, progress, "Filtering memberships")
        return out, first
