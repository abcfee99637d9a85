"""Fuzzy local information c-means."""

from functools import partial

import numpy as np

from segstudio.arrays import Array
from segstudio.methods.base import Descent, Model, means, report_iteration
from segstudio.methods.fcm import fuzzy
from segstudio.methods.local import Grid, Local, bands
from segstudio.parallel import kernel, thread_map
from segstudio.progress import Progress

FROZEN_STEPS = 14  # under fixed centres, memberships settle within these


@kernel
def _add_neighbours(costs: Array, blame: Array, top: int, weights: Array, offsets: Array) -> None:
    """Add Σ weight × blame of the neighbours to (C, h, W) `costs`, whose row 0 is `blame`'s `top`.

    `weights` is (offsets, h or 1, W). Neighbours outside `blame` are left out.
    """
    classes, height, width = costs.shape
    for k in range(classes):
        for y in range(height):
            for n in range(len(offsets)):
                row, dx = top + y + offsets[n, 0], offsets[n, 1]
                if 0 <= row < blame.shape[1] and abs(dx) < width:
                    lo, hi = max(-dx, 0), min(width - dx, width)
                    out, weight = costs[k, y, lo:hi], weights[n, y % weights.shape[1], lo:hi]
                    theirs = blame[k, row, lo + dx : hi + dx]
                    for x in range(len(out)):
                        out[x] += weight[x] * theirs[x]


class FLICM(Local):
    """FCM in which unlike neighbours add to a pixel's cost (Krinidis and Chatzis 2010)."""

    name = "flicm"
    title = "FLICM (local)"

    @property
    def halo(self) -> int:
        return self.radius * (FROZEN_STEPS + 2)

    @property
    def offsets(self) -> Array:
        """(neighbours, 2) steps down and across."""
        steps = np.indices((2 * self.radius + 1,) * 2).reshape(2, -1).T - self.radius
        return np.ascontiguousarray(steps[steps.any(1)])

    def weights(self, grid: Grid, rows: slice) -> Array:
        """Return (neighbours, rows or 1, W) float32: what each neighbour's blame counts."""
        nearness = (1 / (1 + np.hypot(*self.offsets.T))).astype(np.float32)
        return nearness[:, None, None] * np.ones_like(grid.valid[:1])

    def terms(self, grid: Grid) -> dict[str, Array]:
        """What `distances` needs to know of the image that is fitted."""
        return {}

    def distances(self, sq: Array, model: Model) -> tuple[Array, Array | float]:
        """Return the distances that count, and a factor on each pixel's pull."""
        return sq, 1.0

    def settle(
        self, grid: Grid, first: Descent, progress: Progress, frozen: bool = False
    ) -> tuple[Array, Descent]:
        model = first.model if frozen else Model(first.model.centres, self.terms(grid))
        soft, history = self._start(grid, model.centres), []
        after = np.empty_like(soft)
        runs = bands(grid.valid.shape, len(soft), 4 * self.radius)
        weights = thread_map(partial(self.weights, grid), runs, progress, "Weighing neighbours")
        limit = min(len(first.objective), FROZEN_STEPS) if frozen else self.max_iter
        for iteration in range(limit):
            report_iteration(progress, iteration, limit)
            update = partial(self._update, grid, model, soft, after)
            parts = thread_map(update, list(zip(runs, weights, strict=True)))
            sums, masses, objective, change = (np.sum(each, 0) for each in zip(*parts, strict=True))
            soft, after = after, soft
            if frozen:
                continue
            history.append(float(objective))
            before, model = model.centres, model.moved(means(sums, masses, model.centres))
            # Features have a spread of 1. Memberships may still move under centres that do not.
            stride = ((model.centres - before) ** 2).mean(1).max()
            if stride < self.tol**2 and change < self.tol * grid.valid.sum(dtype=float):
                return soft, Descent(model, history, converged=True)
        return soft, first if frozen else Descent(model, history, converged=False)

    def _update(
        self, grid: Grid, model: Model, soft: Array, after: Array, band: tuple[slice, Array]
    ) -> tuple[Array, Array, float, float]:
        """Write a band of `after`. Return Σ pull·x, Σ pull, J and how far memberships moved."""
        rows, weights = band
        wide = slice(max(rows.start - self.radius, 0), rows.stop + self.radius)
        own = slice(rows.start - wide.start, rows.stop - wide.start)
        distances, factor = self.distances(grid.sq(model.centres, wide), model)
        blame = (1 - soft[:, wide]) ** self.m * distances * grid.valid[wide]
        costs, valid = distances[:, own].copy(), grid.valid[rows]
        _add_neighbours(costs, blame, own.start, weights, self.offsets)
        after[:, rows] = fuzzy(costs, self.m)
        pulls = after[:, rows] ** self.m
        objective = ((costs + (pulls - 1) * distances[:, own]) * valid).sum()
        change = (np.abs(after[:, rows] - soft[:, rows]) * valid).sum()
        pulls *= valid * (factor if isinstance(factor, float) else factor[:, own])
        pulls = pulls.reshape(len(pulls), -1)
        sums = pulls @ grid.planes[:, rows].reshape(len(grid.planes), -1).T
        return sums.astype(float), pulls.sum(1)[:, None].astype(float), objective, change
