"""A Gaussian mixture: MEC that also learns the classes' shares and its own softness."""

import numpy as np

from segstudio.arrays import Array
from segstudio.methods.base import Clustering, Model, Problem, means, sweep
from segstudio.methods.kernels import NEAREST
from segstudio.methods.mec import soft_minimum
from segstudio.methods.samples import Samples
from segstudio.methods.starts import spread_out

EXTRA_STARTS = 3


class Mixture(Clustering):
    """Round Gaussians of one variance, fitted by EM. J is the negative log-likelihood.

    Unlike k-means and FCM it does not favour classes of equal size, so it finds rare ones.
    """

    name = "mixture"
    title = "Gaussian mixture"

    def costs(self, sq: Array, model: Model) -> Array:
        variance, features = float(model.terms["variance"]), model.centres.shape[1]
        sq *= 0.5 / variance
        sq += 0.5 * features * np.log(variance) - np.log(model.terms["shares"])
        return sq

    def pulls(self, sq: Array, model: Model) -> tuple[Array, Array]:
        return soft_minimum(self.costs(sq, model), 1)

    def memberships(self, sq: Array, model: Model) -> Array:
        return self.pulls(sq, model)[0]

    def begin(self, problem: Problem, centres: Array) -> Model:
        samples = problem.samples
        _, masses, scatter = sweep(samples, Model(centres), NEAREST)
        return _model(samples, centres, masses, scatter / samples.total_weight)

    def step(self, samples: Samples, model: Model) -> tuple[Model, float]:
        sums, masses, objective = sweep(samples, model, self.pulls)
        centres = means(sums, masses, model.centres)
        between = masses * (centres - sums.sum(0) / masses.sum()) ** 2
        within = samples.variance - between.sum() / masses.sum()
        return _model(samples, centres, masses, within), objective


def _model(samples: Samples, centres: Array, masses: Array, within: float) -> Model:
    variance = max(within, 1e-5 * samples.variance, 1e-20) / samples.features
    shares = np.maximum(masses / masses.sum(), 1e-9)
    return Model(centres, {"variance": np.array(variance), "shares": shares})


def best_mixture(problem: Problem, centres: Array) -> Model:
    """The likeliest mixture from `centres` and a few other starts whose classes stay apart."""
    classes, rng = len(centres), np.random.default_rng(problem.seed)
    sketch = Problem(problem.samples.sketch(problem.seed, classes))
    mixture, runs = Mixture(max_iter=60, tol=1e-3), []
    for attempt in range(1 if problem.named_start else 1 + EXTRA_STARTS):
        problem.progress(0, "Choosing starting centres")
        start = spread_out(sketch.samples, classes, rng) if attempt else centres
        run = mixture.descend(sketch, start)
        gaps = run.model.between[np.triu_indices(classes, 1)]
        if (gaps > 4 * run.model.terms["variance"]).all():  # closer Gaussians have one peak
            runs.append(run)
    if not runs:
        return mixture.begin(sketch, centres)
    return min(runs, key=lambda run: run.objective[-1]).model
