"""k-means."""

import numpy as np

from segstudio.arrays import Array
from segstudio.methods import kernels
from segstudio.methods.base import Clustering, Model, Rule


def nearest_takes_all(sq: Array) -> tuple[Array, Array]:
    """Overwrite `sq` with 1 for the nearest centre and 0 for the rest; add its distance."""
    rows, lowest = kernels.cheapest(sq)
    np.equal(rows, np.arange(len(sq), dtype=rows.dtype)[:, None], out=sq)
    return sq, lowest


class KMeans(Clustering):
    """Hard clustering: each pixel belongs to the nearest centre (Lloyd 1982)."""

    name = "kmeans"
    title = "k-means"

    @property
    def rule(self) -> Rule:
        return kernels.NEAREST

    def memberships(self, sq: Array, model: Model) -> Array:
        return nearest_takes_all(sq)[0]

    def pulls(self, sq: Array, model: Model) -> tuple[Array, Array]:
        return nearest_takes_all(sq)
