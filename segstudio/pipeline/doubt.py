"""Where a result is unsure, and where the image fits none of the classes."""

from dataclasses import dataclass

import numpy as np
import scipy

from segstudio.arrays import Array
from segstudio.features import FeatureMap
from segstudio.filters import blur_all
from segstudio.parallel import slices, thread_map
from segstudio.pipeline.solution import Solution
from segstudio.progress import Progress

RARITY = 1e-5  # a class's own pixels lie this seldom beyond where typicality is a half
AVERAGING = 1.5  # sigma in pixels
HALO = 6


def uncertainty(memberships: Array) -> Array:
    """Return (n,) from (C, n): 0 if one class has it all, and 1 if the best two tie."""
    best, second = np.zeros((2, memberships.shape[1]), np.float32)
    for row in memberships:
        np.maximum(second, np.minimum(best, row), out=second)
        np.maximum(best, row, out=best)
    return 2 * second / (best + second + np.float32(1e-30))


def as_drawn(memberships: Array, drawn: Array) -> Array:
    """Give (C, n) memberships wholly to the class that is `drawn`, where that is not 0."""
    numbers = np.arange(1, len(memberships) + 1, dtype=np.uint8)[:, None]
    return np.where(drawn > 0, drawn == numbers, memberships)


def misfit(solution: Solution, labels: Array, progress: Progress) -> Array:
    """Return (H, W): 1 - the possibilistic typicality of each pixel for its own class."""
    gauge, sq = Gauge.of(solution, labels, progress)
    return gauge.atypical(sq, labels)


@dataclass(frozen=True, eq=False)
class Gauge:
    """Each class's middle, each feature's usual deviation, and the squared one where a class ends.

    All come from medians, which a new material does not shift.
    """

    middles: Array
    spreads: Array
    etas: Array

    @classmethod
    def of(cls, solution: Solution, labels: Array, progress: Progress) -> tuple[Gauge, Array]:
        """Return the squared deviations that it was set by, too."""
        step = 1 + labels.size // 20_000
        where = np.flatnonzero(labels.ravel()[::step]) * step
        where = where if len(where) else np.flatnonzero(labels)
        columns, numbers = solution.features.at(where), labels.ravel()[where]
        middles = solution.centres.copy()
        for number in np.unique(numbers):
            middles[number - 1] = np.median(columns[:, numbers == number], axis=1)
        spreads = np.median(np.abs(columns - middles[numbers - 1].T), axis=1)
        spreads += 0.01 * columns.std(1, dtype=float) + 1e-30
        sq = _deviations(solution.features, labels, middles, spreads, progress)
        freedom = min(len(spreads), 4)  # features are far from independent
        reach = 2 * scipy.special.chdtri(freedom, RARITY) / scipy.special.chdtri(freedom, 0.5)
        etas, sampled = np.full(256, np.inf, np.float32), sq.ravel()[where]
        etas[1:] = reach * max(np.median(sampled), 0.1)
        for number in np.unique(numbers):
            etas[number] = reach * max(np.median(sampled[numbers == number]), 0.1)
        return cls(middles, spreads, etas), sq

    def misfit(self, solution: Solution, labels: Array, progress: Progress) -> Array:
        sq = _deviations(solution.features, labels, self.middles, self.spreads, progress)
        return self.atypical(sq, labels)

    def atypical(self, sq: Array, labels: Array) -> Array:
        ratio = np.minimum(sq / self.etas[labels], 1e6) ** 2
        return ratio / (1 + ratio)


def _deviations(
    features: FeatureMap, labels: Array, middles: Array, spreads: Array, progress: Progress
) -> Array:
    """Squared, from the class's middle. They are averaged first, so that noise hides nothing."""
    (height, width), sq = labels.shape, np.empty(labels.shape, np.float32)

    def measure(rows: slice) -> None:
        top, end = max(rows.start - HALO, 0), min(rows.stop + HALO, height)
        own = labels[top:end].ravel()
        columns = features.at(slice(top * width, end * width))
        apart = (columns - middles.T[:, own - (own > 0)]) / spreads[:, None]
        np.clip(apart, -1e4, 1e4, out=apart)
        averaged = blur_all((apart * (own > 0)).reshape(len(apart), -1, width), AVERAGING)
        sq[rows] = (averaged[:, rows.start - top : rows.stop - top] ** 2).mean(0)

    bands = slices(height, max(32, 2**20 // (width * len(spreads))))
    thread_map(measure, bands, progress, "Measuring the fit")
    return sq
