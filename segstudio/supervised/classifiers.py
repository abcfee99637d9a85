"""Closed-form classifiers: ridge regression and Gaussian class models, from `Statistics`."""

from typing import Any, NamedTuple

from segstudio.supervised.features import Layout, Tensor
from segstudio.supervised.statistics import (
    Moments,
    Prototypes,
    Statistics,
    add_moments,
    slice_moments,
)

INTERCEPT_RIDGE = 1e-4
FULL_RIDGE_CLASS_COUNT = 3
MIN_RIDGE_FACTOR = 0.03


class Hyperparameters(NamedTuple):
    """Learned with the network, once for strokes and once for masks."""

    backbone_ridge: Tensor
    context_ridge: Tensor
    border_ridge: Tensor
    variance_floor: Tensor
    target_weight: Tensor  # of the target's moments against the source's, as in KT-MEC
    target_value_weight: Tensor
    interior_weight: Tensor  # of all labelled pixels against those at class borders


class Gaussians(NamedTuple):
    """`whitening @ values + offsets` is standard normal within each class."""

    whitening: Tensor  # (classes, d, d)
    offsets: Tensor  # (classes, d)
    log_determinants: Tensor  # (classes,), of `whitening`


class RegionClassifiers(NamedTuple):
    """Classifiers of half-resolution maps. Axis 0 of the weights: without, then with backbone."""

    backbone_weights: Tensor  # (classes, backbone channels)
    context_weights: Tensor  # (2, classes, context channels)
    biases: Tensor  # (2, classes)
    gaussians: Gaussians


class PixelClassifiers(NamedTuple):
    """Classifiers of full-resolution maps."""

    context_weights: Tensor  # (classes, context channels)
    detail_weights: Tensor  # (classes, detail channels)
    biases: Tensor  # (classes,)
    gaussians: Gaussians


class NeighbourClassifier(NamedTuple):
    """The parts of `Prototypes` that distances are measured to."""

    backbone_centres: Tensor  # (classes, k, backbone channels)
    context_centres: Tensor  # (classes, k, learned context channels)
    radii: Tensor  # (2,)


class SourceEvidence(NamedTuple):
    """What the source's classifiers say of an (H, W) tile."""

    regions: Tensor  # (classes, 4, H/2, W/2): linear, with backbone, Gaussian, perceptron
    perceptron: Tensor  # (classes, 4, H/2, W/2): probabilities - 0.5 at full resolution
    coarse: Tensor  # (classes, channels, H/8, W/8): the coarse refiner's input
    votes: Tensor  # (EXPERT_COUNT, classes, H/4, W/4); see `conditioning`
    novelty: Tensor  # (2, classes, H/4, W/4): log distance to the prototypes; backbone, context


def interpolate_hyperparameters(xp: Any, log_values: Tensor, density: Tensor) -> Hyperparameters:
    """`log_values` is (2, fields): row 0 applies at `density` 0 and row 1 at `density` 1."""
    return Hyperparameters(*xp.exp(log_values[0] + density * (log_values[1] - log_values[0])))


def fit_region_classifiers(
    xp: Any, layout: Layout, statistics: Statistics, settings: Hyperparameters
) -> RegionClassifiers:
    split = layout.backbone_count
    joint = slice_moments(statistics.moments, 0, layout.detail_start)
    # The differences between many classes lie in directions of ever smaller variance.
    factor = min(max((FULL_RIDGE_CLASS_COUNT / len(joint.first)) ** 1.7, MIN_RIDGE_FACTOR), 1)
    ridges = factor * settings.backbone_ridge, factor * settings.context_ridge
    with_backbone = _solve_ridge(xp, joint, split, *ridges)
    without_backbone = _solve_ridge(xp, slice_moments(joint, split), 0, *ridges)
    weights = xp.stack([without_backbone, with_backbone[:, split:]])
    gaussians = _fit_gaussians(xp, statistics.value_moments[1], settings.variance_floor)
    return RegionClassifiers(with_backbone[:, :split], weights[..., 1:], weights[..., 0], gaussians)


def adapt_classifiers(
    xp: Any,
    layout: Layout,
    source: Statistics,
    border: Moments,
    target: Statistics,
    settings: Hyperparameters,
) -> tuple[RegionClassifiers, PixelClassifiers]:
    """Fit classifiers to a blend of the source's statistics and the target's pseudo-labelled ones.

    `border` holds the source's moments at class borders, without the backbone's columns.
    """
    blended = Statistics(
        add_moments(source.moments, target.moments, settings.target_weight),
        source.value_moments + settings.target_value_weight * target.value_moments,
    )
    interior = slice_moments(blended.moments, layout.backbone_count)
    moments = add_moments(border, interior, settings.interior_weight / len(border.first))
    weights = _solve_ridge(xp, moments, 0, settings.border_ridge, settings.border_ridge)
    split = layout.detail_start - layout.backbone_count
    gaussians = _fit_gaussians(xp, blended.value_moments[0], settings.variance_floor)
    pixel = PixelClassifiers(weights[:, 1:split], weights[:, split:], weights[:, 0], gaussians)
    return fit_region_classifiers(xp, layout, blended, settings), pixel


def build_neighbour_classifier(layout: Layout, prototypes: Prototypes) -> NeighbourClassifier:
    return NeighbourClassifier(
        prototypes.centres[..., : layout.backbone_count],
        prototypes.centres[..., layout.context_start : layout.smoothed_start],
        prototypes.radii,
    )


def _solve_ridge(
    xp: Any, moments: Moments, constant_index: int, ridge_before: Tensor, ridge_after: Tensor
) -> Tensor:
    """Regress one-hot labels on the columns. Each side of the constant column has its ridge."""
    columns = xp.arange(len(moments.second))
    ridges = xp.where(columns < constant_index, ridge_before, ridge_after)
    ridges = xp.where(columns == constant_index, INTERCEPT_RIDGE, ridges)
    total = moments.second[constant_index, constant_index] + 1e-6
    system = moments.second / total + xp.eye(len(columns), dtype=xp.float32) * ridges
    return xp.linalg.solve(system, moments.first.T / total).T


def _fit_gaussians(xp: Any, value_moments: Tensor, variance_floor: Tensor) -> Gaussians:
    normalized = value_moments / (value_moments[:, :1, :1] + 1e-12)
    means = normalized[:, 1:, :1]
    identity = xp.eye(means.shape[1], dtype=xp.float32)
    covariances = normalized[:, 1:, 1:] - means @ means.mT + (variance_floor + 1e-4) * identity
    factors = xp.linalg.cholesky(covariances)
    whitening = xp.linalg.solve(covariances, factors).mT
    log_determinants = -xp.log((factors * identity).sum(2)).sum(1)
    return Gaussians(whitening, -(whitening @ means)[..., 0], log_determinants)
