"""Maximum-entropy clustering."""

import numpy as np
from pydantic import Field

from segstudio.arrays import Array
from segstudio.methods.base import Clustering, Model, Problem, sweep
from segstudio.methods.kernels import NEAREST, TINY
from segstudio.methods.kmeans import nearest_takes_all


def soft_minimum(costs: Array, temperature: float) -> tuple[Array, Array]:
    """Overwrite (C, n) `costs` with u = softmax(-cost / T); add Σ u·cost + T·Σ u·ln u, (n,)."""
    if temperature < TINY:
        return nearest_takes_all(costs)
    lowest = costs.min(0)
    np.subtract(lowest, costs, out=costs)
    np.maximum(costs, -60 * temperature, out=costs)  # denormal numbers are slow
    costs *= 1 / temperature
    np.exp(costs, out=costs)
    total = costs.sum(0)
    costs /= total
    return costs, lowest - temperature * np.log(total)


class MEC(Clustering):
    """Maximum-entropy clustering: memberships fall off as a Gaussian of the distance."""

    name = "mec"
    title = "MEC (max. entropy)"

    gamma: float | None = Field(
        None,
        ge=0,
        le=1e9,
        title="Softness γ",
        description="0 is k-means, and a large value merges the classes. "
        "Automatic: the variance of one feature within the starting classes.",
    )

    def memberships(self, sq: Array, model: Model) -> Array:
        return self.pulls(sq, model)[0]

    def pulls(self, sq: Array, model: Model) -> tuple[Array, Array]:
        return soft_minimum(sq, float(model.terms["gamma"]))

    def begin(self, problem: Problem, centres: Array) -> Model:
        gamma, samples = self.gamma, problem.samples
        if gamma is None:
            scatter = sweep(samples, Model(centres), NEAREST)[2]
            # Centres merge from twice the variance, which a poor start must not reach.
            gamma = min(scatter / samples.total_weight, samples.variance / 2) / samples.features
        return Model(centres, {"gamma": np.array(gamma)})
