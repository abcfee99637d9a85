"""The gain and offset between a source and a target image, with the class fractions left free.

Brightness is measured in standard deviations of the source, from its mean.
"""

from typing import Any, NamedTuple

from segstudio.supervised.features import Tensor

SLICE_COUNT = 10
NORMAL_QUANTILES = (-1.47, -0.56, 0.0, 0.56, 1.47)  # five points with variance 1
QUANTILE_COUNT = 96
GAIN_DAMPING = 1e-3
ITERATION_COUNT = 12
START_GAIN_COUNT, START_LEVEL_COUNT = 5, 7
RELATIVE_BANDWIDTH, MIN_BANDWIDTH = 0.1, 0.1
OUTLIER_DENSITY = 0.01  # relative to the target's own density
RESIDUAL_FLOOR = 0.16
SHAPE_PRIOR = 0.2  # pulls the weights of a class's slices towards the source's

# The prior's costs, in units of log residual.
CHANGE_COST = 0.15
GAIN_COST, SQUARED_GAIN_COST = 0.5, 1.0
OFFSET_COST = 1.0
FRACTION_COST = 2.4
SHAPE_COST = 2.0
RESIDUAL_COST = 1.0  # so that a poor fit keeps costing more where its logarithm levels off
PIVOT_DISTANCE = 1.0


class Histograms(NamedTuple):
    """Each class's brightness as a mixture of Gaussians."""

    means: Tensor  # (classes, slices)
    variances: Tensor
    weights: Tensor  # a row sums to 1


class Tone(NamedTuple):
    """target brightness = `gain` × source brightness + `shift`."""

    gain: Tensor
    shift: Tensor
    residual: Tensor  # Kullback-Leibler divergence of the aligned histograms
    fractions: Tensor  # (classes,), as the target's histogram suggests
    cost: Tensor  # the minimized objective, to compare fits with


def fit_histograms(xp: Any, brightness: Tensor, weights: Tensor) -> Histograms:
    """Cut each class into slices of equal weight; `weights` is (classes, n)."""
    order = xp.argsort(brightness)
    brightness, weights = xp.take(brightness, order, axis=0), xp.take(weights, order, axis=1)
    weights = weights / (weights.sum(1)[:, None] + 1e-20)
    ranks = xp.cumsum(weights, 1) - weights / 2
    is_member = xp.floor(ranks * SLICE_COUNT)[:, None] == xp.arange(SLICE_COUNT)[:, None]
    members = is_member * weights[:, None]
    totals = members.sum(2)
    means = members @ brightness / (totals + 1e-12)
    squares = (members * (brightness - means[..., None]) ** 2).sum(2)
    return Histograms(means, squares / (totals + 1e-12), totals)


def fit_tone(
    xp: Any, histograms: Histograms, fractions: Tensor, black: Tensor, brightness: Tensor
) -> Tone:
    """Align the source's `histograms` with (n,) samples of the target's `brightness`.

    Expectation maximization runs from several starts, of which the first keeps gain 1 and shift 0.
    A change must divide the residual by a factor that grows with its size, so unrelated histograms
    leave the tone unchanged. `fractions` are the source's, and `black` is the brightness of zero.
    """
    ranks = (2 * xp.arange(QUANTILE_COUNT) + 1) * len(brightness) // (2 * QUANTILE_COUNT)
    points = xp.take(brightness, xp.take(xp.argsort(brightness), ranks, axis=0), axis=0)
    margin = QUANTILE_COUNT // 20
    spread = (points[-1 - margin] - points[margin]) / 3
    kernel_variance = (RELATIVE_BANDWIDTH * spread) ** 2 + MIN_BANDWIDTH**2
    own_density = compute_density(xp, points - points[:, None], kernel_variance).mean(0)

    gains, shifts = _choose_starts(xp, histograms, fractions, black, points)
    ordinals = xp.arange(len(gains))
    is_free = ordinals > 0
    is_offset_only, is_gain_only = (
        ordinals <= START_LEVEL_COUNT,
        ordinals >= len(gains) - START_GAIN_COUNT,
    )
    means, variances = histograms.means[..., None], histograms.variances[..., None]
    shapes = histograms.weights
    priors = xp.ones_like(gains)[:, None] * (0.8 * fractions + 0.2 / len(fractions))
    for iteration in range(ITERATION_COUNT + 1):
        # Axes: start, class, slice, point.
        gain, shift = gains[:, None, None, None], shifts[:, None, None, None]
        annealing = (0.3 * spread) ** 2 * max(1 - 2 * iteration / ITERATION_COUNT, 0) ** 2
        widths = gain * gain * variances + kernel_variance + annealing
        joint = compute_density(xp, points - (gain * means + shift), widths)
        joint = joint * (priors[..., None] * shapes)[..., None]
        density = joint.sum((1, 2)) + OUTLIER_DENSITY * own_density
        if iteration == ITERATION_COUNT:
            break
        responsibilities = joint / density[:, None, None]
        masses = responsibilities.sum(3)
        priors = masses.sum(2) + 1e-3
        shapes = (1 - SHAPE_PRIOR) * masses / priors[..., None] + SHAPE_PRIOR * histograms.weights
        priors = priors / priors.sum(1)[:, None]
        regression = masses / widths[..., 0], responsibilities @ points / widths[..., 0]
        gains, shifts = _regress_tone(
            xp, histograms.means, *regression, gains, black, is_offset_only, is_gain_only
        )
        shifts = xp.where(is_free, shifts, 0 * shifts)

    residuals = xp.clip(xp.log(own_density / density).mean(1), 0, None)
    # An offset is measured at zero, as a detector's is, unless zero is far from all values.
    offsets = xp.minimum(
        xp.abs(shifts + (gains - 1) * black), xp.abs(shifts) + PIVOT_DISTANCE
    ) / xp.sqrt(gains)
    costs = (
        xp.log(residuals + RESIDUAL_FLOOR)
        + RESIDUAL_COST * residuals
        + CHANGE_COST * xp.astype(is_free, xp.float32)
        + GAIN_COST * xp.abs(xp.log(gains))
        + SQUARED_GAIN_COST * xp.clip(xp.log(gains) ** 2, 0, 0.5)
        + OFFSET_COST * xp.log1p(offsets)
        + SHAPE_COST * (1 - (priors * xp.sqrt(shapes * histograms.weights).sum(2)).sum(1))
        + FRACTION_COST * (1 - xp.sqrt(priors * fractions).sum(1))
    )
    best = costs.argmin(0)[None]
    return Tone(*(xp.take(v, best, axis=0)[0] for v in (gains, shifts, residuals, priors, costs)))


def compute_density(xp: Any, offsets: Tensor, variances: Tensor) -> Tensor:
    exponents = xp.clip(offsets * offsets * (-0.5 / variances), -30, None)
    return xp.exp(exponents) / xp.sqrt(variances)


def _choose_starts(
    xp: Any, histograms: Histograms, fractions: Tensor, black: Tensor, points: Tensor
) -> tuple[Tensor, Tensor]:
    """In order: no change; offsets alone; free starts at no change, at equal moments and on a
    grid; gains alone."""
    weights = histograms.weights * fractions[:, None]
    mean = (weights * histograms.means).sum()
    variance = (weights * ((histograms.means - mean) ** 2 + histograms.variances)).sum()
    ratio = xp.sqrt((((points - points.mean()) ** 2).mean() + 1e-4) / (variance + 1e-4))
    steps = 1.5 ** (xp.arange(START_GAIN_COUNT, dtype=xp.float32) - START_GAIN_COUNT // 2)
    levels = 0.6 * (xp.arange(START_LEVEL_COUNT, dtype=xp.float32) - START_LEVEL_COUNT // 2)
    grid_gains = steps[1:-1, None] ** 1.3 * xp.ones_like(levels)
    grid_shifts = points[QUANTILE_COUNT // 2] - grid_gains * (mean + levels)
    one = xp.ones_like(steps[:1])
    gains = [one, xp.ones_like(levels), one, ratio[None], grid_gains.reshape(-1), steps]
    shifts = [0 * one, levels / 2, 0 * one, (points.mean() - ratio * mean)[None]]
    return xp.concat(gains), xp.concat([*shifts, grid_shifts.reshape(-1), (1 - steps) * black])


def _regress_tone(
    xp: Any,
    means: Tensor,
    precisions: Tensor,
    weighted_points: Tensor,
    gains: Tensor,
    black: Tensor,
    is_offset_only: Tensor,
    is_gain_only: Tensor,
) -> tuple[Tensor, Tensor]:
    """Weighted least squares of the points on the slice `means`, damped towards `gains`."""
    total = precisions.sum((1, 2)) + 1e-12
    source_mean = (precisions * means).sum((1, 2)) / total
    target_mean = weighted_points.sum((1, 2)) / total
    centred = means - source_mean[:, None, None]
    variance = (precisions * centred * centred).sum((1, 2)) / total
    covariance = (weighted_points * centred).sum((1, 2)) / total
    # A gain alone is a regression through the brightness of zero.
    source_pivot, target_pivot = (
        xp.where(is_gain_only, black, mean) for mean in (source_mean, target_mean)
    )
    variance = variance + (source_mean - source_pivot) ** 2
    covariance = covariance + (source_mean - source_pivot) * (target_mean - target_pivot)
    fitted = xp.clip((covariance + GAIN_DAMPING * gains) / (variance + GAIN_DAMPING), 0.05, 20)
    gains = xp.where(is_offset_only, gains, fitted)
    return gains, target_pivot - gains * source_pivot
