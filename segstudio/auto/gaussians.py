"""Gaussian classes that share the shape of their covariance and differ in its size."""

from dataclasses import dataclass, replace

import numpy as np

from segstudio.arrays import Array
from segstudio.methods.samples import sq_distances

SIZE_FLOOR = 0.02  # of the common variance
# How far to trust a class's own size: as a power, beyond a log ratio within which sizes are equal.
Freedom = tuple[float, float]
SEARCHING, FROM_NOISE, FROM_STRUCTURE = (0.5, 0.0), (1.0, 0.0), (0.9, 0.7)
FROM_STROKES = (0.9, 0.35)  # they hold no mixed pixels, so their spreads mean more


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Class k has the mean `means[k]`; `whiten` makes its covariance `sizes[k]` × identity.

    `own_sizes` are the sizes as measured, and `sizes` those after shrinking towards 1.
    """

    means: Array
    whiten: Array
    sizes: Array
    own_sizes: Array
    shares: Array

    @classmethod
    def fit(
        cls, columns: Array, members: Array, floor: float, freedom: Freedom, before: Array
    ) -> Gaussians:
        """Estimate from (D, n) samples and their (C, n) weights.

        `freedom` is one of the pairs above. A class without members keeps its mean from `before`.
        """
        features, mass = len(columns), members.sum(1, dtype=float) + 1e-6
        means = (members @ columns.T + 1e-6 * before) / mass[:, None]
        scatter = (columns * members.sum(0)) @ columns.T.astype(float) - (means.T * mass) @ means
        variances, axes = np.linalg.eigh(scatter / mass.sum())
        whiten = (axes / np.sqrt(np.maximum(variances, 0) + floor)).T
        sq = _distances(columns, means, whiten)
        measured = np.einsum("ik,ik->i", members, sq) / features
        own = (measured + 5) / (mass + 5) + SIZE_FLOOR
        # A saturated or masked class has no spread, which must not pass for the common one.
        live = mass * (own > 1.5 * SIZE_FLOOR) + 1e-9
        power, doubt = freedom
        logs = np.log(own) - live @ np.log(own) / live.sum()
        sizes = np.exp(power * (logs - logs.clip(-doubt, doubt)))
        sizes *= live @ (own / sizes) / live.sum()
        return cls(means, whiten, sizes, own - SIZE_FLOOR, mass / mass.sum())

    def add_classes(self, means: Array) -> Gaussians:
        """Return a copy with further classes at (C, D) `means`, of common size and no samples."""
        ones = np.ones(len(means))
        return replace(
            self,
            means=np.vstack([self.means, means]),
            sizes=np.r_[self.sizes, ones],
            own_sizes=np.r_[self.own_sizes, ones],
            shares=np.r_[self.shares, 1e-9 * ones],
        )

    @property
    def separation(self) -> float:
        """Standard deviations between the closest two classes."""
        white = self.means @ self.whiten.T
        gaps = ((white[:, None] - white) ** 2).sum(2) / (np.add.outer(self.sizes, self.sizes) / 2)
        return float(np.sqrt(gaps[np.triu_indices(len(white), 1)].min(initial=np.inf)))

    def log_density(self, columns: Array, with_shares: bool) -> Array:
        """Return (C, n) float32 for (D, n) samples."""
        level = np.linalg.slogdet(self.whiten)[1] - len(columns) / 2 * np.log(self.sizes)
        if with_shares:
            level = level + np.log(self.shares)
        density = _distances(columns, self.means, self.whiten)
        density *= (-0.5 / self.sizes[:, None]).astype(np.float32)
        density += level[:, None].astype(np.float32)
        return density


def _distances(columns: Array, means: Array, whiten: Array) -> Array:
    scale = whiten.astype(np.float32)
    white = columns * scale if len(columns) == 1 else scale @ columns
    return sq_distances(np.ascontiguousarray(white, np.float32), means @ whiten.T)
