"""Weighted samples of labelled or pseudo-labelled pixels."""

from typing import Any, NamedTuple

from segstudio.supervised.features import CONTEXT_CHANNELS, Features, Tensor, gather_rows

GOLDEN_RATIO = 0.6180339887
BORDER_RADIUS = 3
MIN_BORDER_PIXELS = 200  # fewer pixels between classes get a proportionally smaller weight
MIN_CLASS_FRACTION = 0.003  # a pseudo-labelled class of this fraction gets half the full weight


class Anchors(NamedTuple):
    """Stroke pixels of each class, for evidence that depends on the distance to a stroke."""

    features: Tensor  # (classes, n, CONTEXT_CHANNELS)
    coordinates: Tensor  # (classes, n, 3): z, y, x in pixels; z is FAR for a class without strokes


FAR = 1e9


def select_samples(xp: Any, weights: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Draw a stratified importance sample of the columns of (k, n) `weights`.

    Returns `count` indices, and (k, count) weights whose rows keep their sums in expectation.
    """
    total = weights.sum(0)
    cumulative = xp.cumsum(xp.astype(total, xp.float64), 0)
    strata = xp.arange(count, dtype=xp.float64)
    offsets = (strata + (0.5 + strata * GOLDEN_RATIO) % 1) / count
    indices = xp.clip(xp.searchsorted(cumulative, offsets * cumulative[-1]), 0, len(total) - 1)
    sampled = xp.take(weights, indices, axis=1)
    return indices, sampled / (sampled.sum(0) + 1e-20) * (total.sum() / count)


def find_borders(xp: Any, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return masks of the labelled pixels near another class, and near any other value.

    `labels` is (H, W), with 0 for unlabelled pixels.
    """
    height, width = labels.shape
    radius = BORDER_RADIUS
    padded = xp.concat([labels[:1]] * radius + [labels] + [labels[-1:]] * radius, axis=0)
    padded = xp.concat([padded[:, :1]] * radius + [padded] + [padded[:, -1:]] * radius, axis=1)
    near_class = near_other = labels != labels
    for dy, dx in ((0, 1), (1, 0), (0, radius), (radius, 0), (2, 2), (2, -2)):
        for top, left in ((radius + dy, radius + dx), (radius - dy, radius - dx)):
            neighbours = padded[top : top + height, left : left + width]
            differs = neighbours != labels
            near_other = near_other | differs
            near_class = near_class | (differs & (neighbours > 0))
    return near_class & (labels > 0), near_other & (labels > 0)


def estimate_density(xp: Any, labels: Tensor, near_class: Tensor, near_other: Tensor) -> Tensor:
    """Return about 0 for strokes, and 1 for a mask that is complete or that shows class borders."""
    coverage = (labels > 0).sum() / (labels.shape[0] * labels.shape[1])
    contact = near_class.sum() / (near_other.sum() + MIN_BORDER_PIXELS)
    return xp.astype(xp.clip(2 * coverage + 3 * contact, 0, 1) ** 2, xp.float32)


def select_labels(
    xp: Any, flat_indices: Tensor, masks: Tensor, is_border: Tensor, count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Sample `count` of the pixels at `flat_indices`, whose one-hot `masks` are (classes, n).

    Returns their flat indices and two (classes, count) weights. In the first, each labelled class
    sums to about 1. The second covers the pixels next to another class, and sums to about 1.
    """
    areas = masks.sum(1)[:, None]
    oversampling = 0.5 + len(masks) * areas / (areas.sum() + 1)
    border = masks * is_border
    border = border / xp.clip(border.sum(), MIN_BORDER_PIXELS, None)
    proposal = xp.concat([masks * (oversampling / xp.clip(areas, 1, None)), len(masks) * border])
    indices, weights = select_samples(xp, proposal, count)
    chosen = xp.take(flat_indices, indices, axis=0)
    class_weights, border_weights = weights[: len(masks)], weights[len(masks) :]
    return chosen, class_weights / oversampling, border_weights / len(masks)


def weigh_predictions(probabilities: Tensor) -> Tensor:
    """Return class-balanced weights of the confident ones among (classes, n) `probabilities`."""
    confidence = probabilities * probabilities * probabilities
    return confidence / (confidence.sum(1)[:, None] + MIN_CLASS_FRACTION * confidence.shape[1])


def sample_blocks(
    xp: Any, features: Features, block_indices: Tensor, weights: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Return `count` rows and their weights, from the 2 × 2 blocks at flat `block_indices`."""
    indices, weights = select_samples(xp, weights, count)
    chosen, width = xp.take(block_indices, indices, axis=0), features.context.shape[2]
    y, x = chosen // width, chosen % width
    return gather_rows(xp, features, (2 * y + x % 2) * 2 * width + 2 * x + y % 2), weights


def sample_anchors(
    xp: Any, features: Features, flat_indices: Tensor, masks: Tensor, count: int
) -> Anchors:
    """Choose `count` of each class's stroke pixels; `masks` is one-hot, (classes, n)."""
    width = features.context.shape[2]
    indices = xp.stack([select_samples(xp, mask[None], count)[0] for mask in masks]).reshape(-1)
    chosen = xp.take(flat_indices, indices, axis=0)
    y, x = chosen // (2 * width), chosen % (2 * width)
    learned = features.context[:CONTEXT_CHANNELS].reshape(CONTEXT_CHANNELS, -1)
    rows = xp.take(learned, y // 2 * width + x // 2, axis=1).T
    y, x = (xp.astype(axis, xp.float32).reshape(len(masks), count) for axis in (y, x))
    z = xp.ones_like(y) * FAR * (masks.sum(1) == 0)[:, None]
    return Anchors(rows.reshape(len(masks), count, -1), xp.stack([z, y, x], axis=2))
