"""Class statistics: all that is kept of a labelled image."""

from typing import Any, NamedTuple

from segstudio.supervised.features import Layout, Tensor
from segstudio.supervised.sampling import select_samples

PROTOTYPE_COUNT = 12
KMEANS_ITERATIONS = 3


class Moments(NamedTuple):
    """Weighted sums over sample rows. The sum of two `Moments` describes both sets of rows."""

    first: Tensor  # (classes, columns); the constant column holds the weight of each class
    second: Tensor  # (columns, columns), over all classes


class Statistics(NamedTuple):
    """Class-balanced sums. The sum of two `Statistics` describes both images."""

    moments: Moments
    value_moments: Tensor  # (2, classes, 1 + d, 1 + d) of [1, colour]: raw, then smoothed


class Prototypes(NamedTuple):
    """k-means centres of each class."""

    centres: Tensor  # (classes, k, columns)
    weights: Tensor  # (classes, k)
    radii: Tensor  # (2,): mean squared distance to the centre, of backbone and context features


def compute_moments(xp: Any, rows: Tensor, weights: Tensor) -> Moments:
    scaled = rows * xp.sqrt(weights.sum(0))[:, None]
    return Moments(weights @ rows, scaled.T @ scaled)


def add_moments(base: Moments, other: Moments, weight: Tensor = 1) -> Moments:
    return Moments(base.first + weight * other.first, base.second + weight * other.second)


def slice_moments(moments: Moments, start: int, stop: int | None = None) -> Moments:
    return Moments(moments.first[:, start:stop], moments.second[start:stop, start:stop])


def compute_statistics(xp: Any, layout: Layout, rows: Tensor, weights: Tensor) -> Statistics:
    """Sum (n, columns) `rows` under (classes, n) `weights`."""
    ones = xp.ones_like(rows[:, :1])
    colours = xp.stack(
        [
            xp.concat([ones, rows[:, start : start + layout.colour_count]], axis=1)
            for start in (layout.detail_start, layout.smoothed_start)
        ]
    )[:, None]
    value_moments = (colours * weights[:, :, None]).mT @ colours
    return Statistics(compute_moments(xp, rows, weights), value_moments)


def compute_squared_distances(rows: Tensor, centres: Tensor) -> Tensor:
    """Return (k, n) squared distances between (k, columns) `centres` and (n, columns) `rows`."""
    return (centres * centres).sum(1)[:, None] - 2 * (centres @ rows.T) + (rows * rows).sum(1)


def fit_prototypes(
    xp: Any, layout: Layout, rows: Tensor, weights: Tensor, count: int = PROTOTYPE_COUNT
) -> Prototypes:
    """Run k-means within each class, on the backbone and context features with equal weight."""
    class_count = len(weights)
    row_weights = weights.sum(0) / (weights.sum() + 1e-12)
    blocks = rows[:, : layout.backbone_count], rows[:, layout.context_start : layout.smoothed_start]
    blocks = tuple(block - row_weights @ block for block in blocks)
    variances = [row_weights @ (block * block).sum(1) + 1e-6 for block in blocks]
    points = xp.concat([b / xp.sqrt(v) for b, v in zip(blocks, variances, strict=True)], axis=1)
    seeds = xp.concat([select_samples(xp, row[None], count)[0] for row in weights])
    centres = xp.take(points, seeds, axis=0)
    for _ in range(KMEANS_ITERATIONS):
        distances = compute_squared_distances(points, centres)
        nearest = distances.reshape(class_count, count, -1).argmin(1)
        is_member = nearest[:, None] == xp.arange(count)[:, None]
        assigned = (is_member * weights[:, None]).reshape(class_count * count, -1)
        # An empty cluster moves to the mean of its class.
        smoothed = (is_member + 1e-5) * weights[:, None]
        smoothed = xp.astype(smoothed, rows.dtype).reshape(assigned.shape)
        averaging = smoothed / (smoothed.sum(1)[:, None] + 1e-20)
        centres = averaging @ points
    radii = [
        (assigned * compute_squared_distances(block, averaging @ block)).sum()
        / (weights.sum() + 1e-12)
        + 0.02 * variance
        for block, variance in zip(blocks, variances, strict=True)
    ]
    return Prototypes(
        (averaging @ rows).reshape(class_count, count, -1),
        assigned.sum(1).reshape(class_count, count),
        xp.stack(radii),
    )
