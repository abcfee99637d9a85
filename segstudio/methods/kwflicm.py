"""FLICM with a kernel distance and weighted neighbours."""

import numpy as np
import scipy
from pydantic import Field

from segstudio.arrays import Array
from segstudio.methods.base import Model
from segstudio.methods.flicm import FLICM
from segstudio.methods.local import Grid, bands, window
from segstudio.parallel import thread_map


class KWFLICM(FLICM):
    """FLICM with bounded distances, in which calm neighbours count more (Gong et al. 2013)."""

    name = "kwflicm"
    title = "KWFLICM (local, kernel)"

    bandwidth: float = Field(
        1.0,
        ge=0.01,
        le=100,
        title="Kernel width",
        description="A multiple of the width that the spread of the values suggests.",
    )

    def planes(self, classes: int) -> int:
        return super().planes(classes) + len(self.offsets)

    def terms(self, grid: Grid) -> dict[str, Array]:
        has_data = grid.valid > 0
        mean = np.array([[plane.mean(dtype=float, where=has_data) for plane in grid.planes]])

        def powers(rows: slice) -> Array:
            sq = grid.sq(mean, rows)[0][has_data[rows]].astype(float)
            return np.array([sq.size, sq.sum(), (sq**2).sum()])

        count, first, second = np.sum(thread_map(powers, bands(has_data.shape, 1)), axis=0)
        spread = np.sqrt(max(second / count - (first / count) ** 2, 0))
        # One flat region, or two of equal size, would give a spread of 0.
        sigma = self.bandwidth * (max(spread, 0.1 * first / count) or 1)
        return {"sigma": np.array(sigma, np.float32)}

    def distances(self, sq: Array, model: Model) -> tuple[Array, Array]:
        likeness = np.exp(np.maximum(sq / -model.terms["sigma"], -60))  # denormals are slow
        return 1 - likeness, likeness

    def weights(self, grid: Grid, rows: slice) -> Array:
        nearness, radius = super().weights(grid, rows), self.radius
        if not radius:
            return nearness
        wide = slice(max(rows.start - 2 * radius, 0), rows.stop + 2 * radius)
        own = slice(rows.start - wide.start, rows.stop - wide.start)
        variation = np.mean(
            [
                self._variation(plane[wide].astype(float) - black)
                for plane, black in zip(grid.planes, grid.black, strict=True)
            ],
            axis=0,
        )
        around = window(variation, own, radius)
        del around[len(around) // 2]  # the pixel itself
        theirs = np.array(around)
        share = scipy.special.softmax(-theirs.astype(np.float32), axis=0)
        np.negative(share, out=share, where=theirs >= self._window_mean(variation)[own])
        return nearness * (2 + share)

    def _window_mean(self, plane: Array) -> Array:
        return scipy.ndimage.uniform_filter(plane, 2 * self.radius + 1)

    def _variation(self, plane: Array) -> Array:
        """The variance over the squared mean in each window."""
        mean = self._window_mean(plane)
        return np.maximum(self._window_mean(plane**2) - mean**2, 0) / (mean**2 + 1e-12)
