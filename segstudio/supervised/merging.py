"""Adds one `SourceModel` to another, without the images of either."""

from dataclasses import replace

import numpy as np

from segstudio.arrays import Array
from segstudio.supervised.autocontext import NOISE_INPUT_GAIN, NOISE_STDS
from segstudio.supervised.conditioning import SourceSummary
from segstudio.supervised.perceptron import (
    BATCH_SIZE,
    FRACTION_EXPONENT,
    Perceptron,
    train_perceptron,
)
from segstudio.supervised.source import SourceModel
from segstudio.supervised.statistics import (
    PROTOTYPE_COUNT,
    Moments,
    Prototypes,
    Statistics,
    add_moments,
    fit_prototypes,
)
from segstudio.supervised.tone import NORMAL_QUANTILES, Histograms, fit_histograms

MAX_PROTOTYPE_COUNT = 3 * PROTOTYPE_COUNT
STEP_COUNTS, HIDDEN_COUNTS = (64, 900), (24, 48)  # of the perceptron, for strokes and for a mask
REPLAY_COUNT = 12 * BATCH_SIZE
MAX_TRAINING_ROWS = 192 * BATCH_SIZE


def fit_perceptron(rows: Array, weights: Array, density: float) -> Perceptron:
    """A mask supports a larger perceptron than strokes do."""
    step_count, hidden_count = (
        round(np.interp(density, (0, 1), r)) for r in (STEP_COUNTS, HIDDEN_COUNTS)
    )
    return train_perceptron(np, rows, weights, step_count, hidden_count)


def merge_sources(base: SourceModel, added: SourceModel) -> SourceModel:
    """Combine two models of the same features. Each source image gets the same weight."""
    class_ids = np.union1d(base.class_ids, added.class_ids)
    sources = base, added

    def expand(source: SourceModel, values: Array, axis: int = 0) -> Array:
        """Give the per-class `values` of `source` a row of zeros for each class that it lacks."""
        selection = (class_ids[:, None] == source.class_ids).astype(np.float32)
        return np.moveaxis(np.tensordot(selection, values, (1, axis)), 0, axis)

    def expand_moments(source: SourceModel, moments: Moments) -> Moments:
        return Moments(expand(source, moments.first), moments.second)

    def stack_samples(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        """Join each source's samples and (classes, n) weights."""
        pairs = zip(sources, parts, strict=True)
        weights = [source.source_count * expand(source, part[1]) for source, part in pairs]
        return np.concatenate([part[0] for part in parts]), np.hstack(weights)

    moments = add_moments(*(expand_moments(s, s.statistics.moments) for s in sources))
    value_moments = sum(expand(s, s.statistics.value_moments, 1) for s in sources)
    source_count = base.source_count + added.source_count
    weight = added.source_count / source_count

    count = min(PROTOTYPE_COUNT * source_count, MAX_PROTOTYPE_COUNT)
    centres = stack_samples([_list_prototypes(source) for source in sources])
    pooled = fit_prototypes(np, base.layout, *centres, count)
    radii = base.prototypes.radii + weight * added.summary.density * (
        added.prototypes.radii - base.prototypes.radii
    )
    rows, weights = stack_samples([s.training_set or _replay_training_set(s) for s in sources])
    if len(rows) > MAX_TRAINING_ROWS:
        kept = np.random.default_rng(0).choice(len(rows), MAX_TRAINING_ROWS, replace=False)
        rows, weights = rows[kept], weights[:, kept]

    # Strokes say nothing of the class fractions, so a class that only they show gets an equal part.
    density = max(source.summary.density for source in sources)
    trust = [source.source_count * (source.summary.density + 1e-6) for source in sources]
    fractions = np.average([expand(s, s.summary.fractions) for s in sources], 0, trust)
    is_new = ~np.isin(class_ids, base.class_ids)
    fractions += is_new * (1 - added.summary.density) / len(class_ids)
    fractions = (fractions / fractions.sum()).astype(np.float32)
    return replace(
        base,
        class_ids=class_ids,
        source_count=source_count,
        statistics=Statistics(moments, value_moments),
        border=add_moments(*(expand_moments(s, s.border) for s in sources)),
        prototypes=Prototypes(pooled.centres, pooled.weights / source_count, radii),
        histograms=fit_histograms(
            np, *stack_samples([_list_levels(s.histograms) for s in sources])
        ),
        perceptron=fit_perceptron(rows, weights, max(added.summary.density, density / 3)),
        second_perceptron=None if is_new.any() else base.second_perceptron,
        noise_variance=base.noise_variance + weight * (added.noise_variance - base.noise_variance),
        summary=SourceSummary(density, fractions, expand(base, base.summary.reliability, 1)),
        training_set=(rows, weights / weights.sum()),
    )


def _spread_weights(weights: Array) -> Array:
    """Turn (classes, k) weights into (classes, classes × k), for the flattened samples."""
    return (np.eye(len(weights), dtype=np.float32)[..., None] * weights).reshape(len(weights), -1)


def _list_prototypes(source: SourceModel) -> tuple[Array, Array]:
    centres, weights, _ = source.prototypes
    return centres.reshape(-1, centres.shape[2]), _spread_weights(weights)


def _list_levels(histograms: Histograms) -> tuple[Array, Array]:
    """Replace each Gaussian by points with its mean and variance."""
    means, variances, weights = histograms
    levels = means[..., None] + np.sqrt(variances)[..., None] * np.array(
        NORMAL_QUANTILES, np.float32
    )
    return levels.ravel(), _spread_weights(weights.repeat(len(NORMAL_QUANTILES), 1))


def _replay_training_set(source: SourceModel) -> tuple[Array, Array]:
    """Draw synthetic rows around the prototypes and between them, labelled by the perceptron."""
    rng, layout = np.random.default_rng(0), source.layout
    centres, weights = _list_prototypes(source)
    centres, weights = centres[:, layout.filter_columns], weights.sum(0) / weights.sum()
    second = source.statistics.moments.second
    total = second[layout.backbone_count, layout.backbone_count]
    within = (
        second[layout.filter_columns, layout.filter_columns] / total
        - (centres.T * weights) @ centres
    )
    variances, axes = np.linalg.eigh(within)
    priors = weights * (source.summary.fractions**FRACTION_EXPONENT).repeat(
        source.prototypes.weights.shape[1]
    )
    first, other = centres[rng.choice(len(centres), (2, REPLAY_COUNT), p=priors / priors.sum())]
    mixing = rng.uniform(-0.5, 0.5, (REPLAY_COUNT, 1)).clip(0)
    noise = rng.normal(size=first.shape) * np.sqrt(variances.clip(0)) @ axes.T
    stds = rng.choice(NOISE_STDS, REPLAY_COUNT) * rng.integers(2, size=REPLAY_COUNT)
    noise += stds[:, None] * rng.normal(size=first.shape)
    rows = np.column_stack([first + mixing * (other - first) + noise, NOISE_INPUT_GAIN * stds])
    rows = rows.astype(np.float32)
    hidden_weights, hidden_biases, output_weights, output_biases = source.perceptron
    logits = (rows @ hidden_weights.T + hidden_biases).clip(0) @ output_weights.T + output_biases
    odds = np.exp(logits - logits.max(1, keepdims=True)).T
    return rows, odds / odds.sum(0) / REPLAY_COUNT
