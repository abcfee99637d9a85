"""Possibilistic clustering on within-class and between-class distance."""

from typing import Literal

import numpy as np
from pydantic import Field

from segstudio.arrays import Array
from segstudio.methods.base import Model, Problem, means, sweep
from segstudio.methods.fcm import FCM
from segstudio.methods.kernels import TINY
from segstudio.methods.kmeans import nearest_takes_all
from segstudio.methods.mixture import Mixture, best_mixture
from segstudio.methods.pcm import PCM, Reach
from segstudio.methods.samples import Samples, sq_distances
from segstudio.parallel import kernel

HALVINGS = 4
SMOOTHING = 1e-6  # the paper's e0, in squared variances


@kernel
def _summed_gaps(sq: Array, between: Array) -> Array:
    """Return (C, n): Σ_j |sq[i, k] - between[i, j]|."""
    out = np.zeros_like(sq)
    for i in range(len(sq)):
        row, total = sq[i], out[i]
        for j in range(len(sq)):
            gap = between[i, j]
            for k in range(len(row)):
                total[k] += abs(row[k] - gap)
    return out


class NPCM(PCM):
    """Possibilistic clustering that also weighs the distance between classes (Liu and Wu 2016).

    On pixels it is the paper's NPCM1, and on a histogram its NPCM2.
    """

    name = "npcm"
    title = "NPCM (possibilistic)"

    k: Reach = 5.0
    alpha: float | None = Field(
        None,
        gt=-1,
        lt=1,
        title="Separation α",
        description="Weight of the distance between centres. Automatic: the value that "
        "minimises the objective at the start.",
    )
    update: Literal["stable", "printed"] = Field(
        "stable",
        title="Update",
        description="The paper's printed update often merges the centres. "
        "The stable one starts from a Gaussian mixture and only takes steps that lower J.",
    )

    def costs(self, sq: Array, model: Model) -> Array:
        gaps = np.float32(model.terms["alpha"]) * model.between
        return _summed_gaps(sq, gaps) / model.terms["eta"]

    def begin(self, problem: Problem, centres: Array) -> Model:
        printed = self.update == "printed"
        start = self.fcm_start(problem, centres) if printed else best_mixture(problem, centres)
        alpha = self._best_alpha(problem, start) if self.alpha is None else self.alpha
        gaps = start.between if printed else np.float32(alpha) * start.between
        starter = FCM(m=self.m) if printed else Mixture()
        eta = self.eta(problem.samples, starter, start, lambda sq: _summed_gaps(sq, gaps))
        if not printed:  # or a small class takes the tail of a large neighbour
            eta *= np.sqrt(len(centres) * start.terms["shares"])
        return Model(start.centres, {"alpha": np.array(alpha), "eta": eta})

    def _best_alpha(self, problem: Problem, model: Model) -> float:
        """The median of d²/D² with weights u^m·D², where J is lowest in α."""
        block, weights = problem.samples.sketch(problem.seed, 1).blocks[0]
        sq, between = sq_distances(block, model.centres), model.between[..., None]
        pulls = FCM(m=self.m).pulls(sq.copy(), model)[0] * weights
        ratios = np.minimum(sq[:, None], between) / (between + TINY)
        shares = pulls[:, None] * between + TINY
        return float(np.quantile(ratios, 0.5, weights=shares, method="inverted_cdf"))

    def step(self, samples: Samples, model: Model) -> tuple[Model, float]:
        if self.update == "printed":
            return self._printed_step(samples, model)
        sums, masses, objective = sweep(samples, model, self._own_pulls)
        stride = means(sums, masses, model.centres) - model.centres
        for halving in range(HALVINGS):
            trial = model.moved(model.centres + stride / 2**halving)
            if sweep(samples, trial, self.pulls)[2] < objective:
                return trial, objective
        return model, objective

    def _own_pulls(self, sq: Array, model: Model) -> tuple[Array, Array]:
        """Only the samples that a centre labels pull it, so that it cannot reach another."""
        pulls, terms = self.pulls(sq, model)
        return pulls * nearest_takes_all(self.costs(sq, model))[0], terms

    def _printed_step(self, samples: Samples, model: Model) -> tuple[Model, float]:
        centres, alpha = model.centres, float(model.terms["alpha"])
        between, e0 = alpha * model.between, SMOOTHING * samples.variance**2
        repulsion = alpha * (1 - np.eye(len(centres)))

        def visit(block: Array, weights: Array) -> Array:
            sq = sq_distances(block, centres)
            pulls = self.pulls(sq, model)[0] * weights
            out = np.empty((len(centres), len(block) + 1))
            for i in range(len(centres)):
                z = sq[i].astype(float) - between[i][:, None]
                signed = pulls[i] * z / np.sqrt(e0 + z * z)
                pushes = repulsion[i] * signed.sum(1)
                out[i, :-1] = (block * signed.sum(0)).sum(1) - pushes @ centres
                out[i, -1] = signed.sum() - pushes.sum()
            return out

        total, limit = samples.sum(visit), 1e4 * np.sqrt(samples.variance)
        # The denominator can pass through zero; a centre that runs away must stay finite.
        moved = means(total[:, :-1], total[:, -1:], centres).clip(-limit, limit)
        return model.moved(moved), sweep(samples, model, self.pulls)[2]
