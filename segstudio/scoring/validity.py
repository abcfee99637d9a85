"""Validity indices, which need no truth (Bezdek 1981; Xie and Beni 1991)."""

from dataclasses import dataclass

import numpy as np
import scipy

from segstudio.arrays import Array


@dataclass(frozen=True)
class Validity:
    """The first two measure crispness, not correctness. `xie_beni` is infinite if centres merge."""

    partition_coefficient: float  # higher is better
    partition_entropy: float  # lower is better
    xie_beni: float  # lower is better


def validity(rows: Array, centres: Array, memberships: Array) -> Validity:
    """Score (N, C) memberships of (N, features) rows. Typicalities are normalised first.

    One class is no partition. It gets the worst of each index, where the formulas give the best.
    """
    if len(centres) < 2:
        return Validity(partition_coefficient=0.0, partition_entropy=np.inf, xie_beni=np.inf)
    shares = memberships.astype(float) + 1e-300
    shares /= shares.sum(1, keepdims=True)
    scatter = (shares**2 * scipy.spatial.distance.cdist(rows, centres, "sqeuclidean")).sum(1).mean()
    gap = scipy.spatial.distance.pdist(centres, "sqeuclidean").min()
    return Validity(
        partition_coefficient=float((shares**2).sum(1).mean()),
        partition_entropy=float(scipy.special.entr(shares).sum(1).mean()),
        xie_beni=float(scatter / gap) if gap else np.inf,
    )
