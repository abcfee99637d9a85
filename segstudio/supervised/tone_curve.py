"""Refines a fitted gain and offset to a quadratic curve, for classes that exact values define."""

from typing import NamedTuple

import numpy as np

from segstudio.arrays import Array
from segstudio.supervised.tone import FRACTION_COST, OUTLIER_DENSITY, Histograms, compute_density

QUANTILE_COUNT = 256
ITERATION_COUNT = 80
BANDWIDTHS = (0.12, 0.07)  # at the first and the last iteration
QUADRATIC_RANGE = 3.0  # the curve is linear beyond this many standard deviations
MAX_CURVATURE = 0.1
RIDGE = np.diag([1e-4, 1e-4, 8e-3])  # on the offset, the gain and the curvature
RESIDUAL_FLOOR = 0.02
CHANGE_COST = 0.5  # in units of log residual, for a curve in place of an unchanged tone
RESIDUAL_SCALE = 0.15  # the residual at which half of the curve is applied
MIN_VARIANCE_RATIO = 0.5  # between the classes, of the target to the source, for the whole curve
KNOTS = np.linspace(-8, 8, 65)


class CurveFit(NamedTuple):
    coefficients: Array  # of the shift from source to target levels: offset, gain, curvature
    residual: float
    fractions: Array


def fit_tone_curve(
    histograms: Histograms,
    source_fractions: Array,
    fractions: Array,
    brightness: Array,
    noise_variance: float,
    is_changed: bool,
) -> tuple[tuple[Array, Array], Array]:
    """Fit by expectation maximization, with free class fractions.

    `brightness` holds samples after `tone.fit_tone`, which `is_changed` them or not, and
    `noise_variance` is what their noise has more than the source's. Returns the `curve` of a
    `Normalization`, and the fractions under it.
    """
    points = np.quantile(brightness, (np.arange(QUANTILE_COUNT) + 0.5) / QUANTILE_COUNT)

    def compute_cost(fit: CurveFit) -> float:
        hellinger = 1 - np.sqrt(fit.fractions * source_fractions).sum()
        change_cost = CHANGE_COST * (fit.coefficients.any() and not is_changed)
        return np.log(fit.residual + RESIDUAL_FLOOR) + FRACTION_COST * hellinger + change_cost

    # The second start holds the source's fractions at first, which separates merged classes again.
    starts = [(fractions, 0, True), (source_fractions, ITERATION_COUNT // 2, True)]
    starts += [] if is_changed else [(fractions, 0, False)]
    fits = [_run_em(histograms, points, noise_variance, *start) for start in starts]
    coefficients, residual, fractions = min(fits, key=compute_cost)
    shifts = _expand_levels(KNOTS) @ coefficients / (1 + (residual / RESIDUAL_SCALE) ** 4)
    # One class alone does not determine a curve.
    levels = (histograms.means * histograms.weights).sum(1)
    target_variance, source_variance = (
        weights @ (levels - weights @ levels) ** 2 for weights in (fractions, source_fractions)
    )
    shifts *= min(target_variance / (MIN_VARIANCE_RATIO * source_variance + 1e-9), 1)
    return (np.maximum.accumulate(KNOTS + shifts), -shifts), fractions.astype(np.float32)


def _expand_levels(levels: Array) -> Array:
    squares = levels.clip(-QUADRATIC_RANGE, QUADRATIC_RANGE) ** 2
    return np.stack([np.ones_like(levels), levels, squares], -1)


def _run_em(
    histograms: Histograms,
    points: Array,
    noise_variance: float,
    fractions: Array,
    held_count: int,
    is_free: bool,
) -> CurveFit:
    """The `fractions` are held for `held_count` iterations, and the curve unless it `is_free`."""
    means, variances, weights = histograms
    design, coefficients = _expand_levels(means.ravel().astype(float)), np.zeros(3)
    own_density = compute_density(np, points - points[:, None], BANDWIDTHS[1] ** 2).mean(0)
    priors = 0.9 * fractions + 0.1 / len(fractions)
    for iteration, bandwidth in enumerate(np.geomspace(*BANDWIDTHS, ITERATION_COUNT)):
        widths = variances.reshape(-1, 1) + noise_variance + bandwidth**2
        offsets = points - means.reshape(-1, 1)
        joint = compute_density(np, offsets - (design @ coefficients)[:, None], widths)
        joint *= (priors[:, None] * weights).reshape(-1, 1)
        density = joint.sum(0) + OUTLIER_DENSITY * own_density
        joint /= density * len(points)
        if iteration >= held_count:
            priors = joint.reshape(len(means), -1).sum(1) + 1e-6
            priors /= priors.sum()
        if is_free:
            joint /= widths
            precisions = joint.sum(1)
            system = (design.T * precisions) @ design + RIDGE * (precisions.sum() + 1e-9)
            coefficients = np.linalg.solve(system, design.T @ (joint * offsets).sum(1))
            coefficients[1:] = coefficients[1:].clip([-0.4, -MAX_CURVATURE], [0.6, MAX_CURVATURE])
    return CurveFit(coefficients, max(float(np.log(own_density / density).mean()), 0), priors)
