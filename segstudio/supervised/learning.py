"""From labelled tiles to a `SourceModel`."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from segstudio.arrays import Array
from segstudio.parallel import thread_map
from segstudio.supervised import autocontext
from segstudio.supervised.classifiers import SourceEvidence
from segstudio.supervised.conditioning import EXPERT_COUNT, SourceSummary, measure_reliability
from segstudio.supervised.encoding import Tile
from segstudio.supervised.features import Layout, gather_rows
from segstudio.supervised.labelled_pixels import LabelledPixels
from segstudio.supervised.merging import fit_perceptron, merge_sources
from segstudio.supervised.perceptron import Perceptron, compute_loss_weights, train_perceptron
from segstudio.supervised.preparation import Preparation
from segstudio.supervised.source import SourceModel
from segstudio.supervised.statistics import (
    Prototypes,
    Statistics,
    compute_moments,
    compute_statistics,
    fit_prototypes,
)
from segstudio.supervised.tone import fit_histograms

SAMPLE_COUNTS = (1536, 6144)  # for strokes and for a mask
PERCEPTRON_SAMPLE_COUNT = 24576  # for a mask
NOISY_WEIGHT = 0.3
SECOND_STEP_COUNT, SECOND_HIDDEN_COUNT = 1000, 40


def learn_source(
    tiles: Sequence[Tile],
    pixels: LabelledPixels,
    preparation: Preparation,
    base: SourceModel | None,
) -> SourceModel:
    """Learn from the labelled `pixels` of `tiles`, and add that to `base`.

    The reliability of the new classes is zero until `add_reliability` has measured it.
    """
    layout = Layout.from_features(tiles[0].features)
    indices, weights, border_weights = pixels.select(
        np.interp(pixels.density, (0, 1), SAMPLE_COUNTS)
    )
    rows = np.vstack(
        [gather_rows(np, tiles[index].features, part) for index, part in indices.items()]
    )
    filtered = rows[:, layout.filter_columns]

    def fit_pixel_classifier() -> tuple[Perceptron, tuple[Array, Array]]:
        if pixels.is_mask:
            training_set = _build_training_set(tiles, pixels, None)
        else:
            loss_weights = compute_loss_weights(
                weights, border_weights, pixels.fractions, pixels.density
            )
            training_set = (
                np.column_stack([filtered, np.zeros(len(rows), np.float32)]),
                loss_weights,
            )
        # With a base, `merge_sources` trains one perceptron on both.
        return base.perceptron if base else fit_perceptron(
            *training_set, float(pixels.density)
        ), training_set

    def fit_moments() -> tuple[Statistics, Prototypes]:
        return compute_statistics(np, layout, rows, weights), fit_prototypes(
            np, layout, rows, weights
        )

    fits: list[Callable[[], Any]] = [fit_pixel_classifier, fit_moments]
    (perceptron, training_set), (statistics, prototypes) = thread_map(operator.call, fits)
    # The first band-pass channel is twice the difference between the blurred and the raw values.
    brightness = np.sinh(filtered[:, 0] + filtered[:, layout.component_count] / 2)
    reliability = np.zeros((EXPERT_COUNT, len(pixels.class_ids)), np.float32)
    source = SourceModel(
        class_ids=pixels.class_ids,
        source_count=1,
        normalization=preparation.encoding.normalization,
        patch_size=preparation.encoding.patch_size,
        layout=layout,
        statistics=statistics,
        border=compute_moments(np, rows[:, layout.backbone_count :], border_weights),
        prototypes=prototypes,
        histograms=fit_histograms(np, brightness, weights),
        perceptron=perceptron,
        second_perceptron=None,
        second_trust=0,
        summary=SourceSummary(pixels.density, pixels.fractions, reliability),
        noise_variance=preparation.noise_variance,
        training_set=training_set,
    )
    return merge_sources(base, source) if base else source


def fit_second_perceptron(
    tiles: Sequence[Tile], pixels: LabelledPixels, first: Perceptron
) -> Perceptron:
    rows, weights = _build_training_set(tiles, pixels, first)
    return train_perceptron(np, rows, weights, SECOND_STEP_COUNT, SECOND_HIDDEN_COUNT)


def _build_training_set(
    tiles: Sequence[Tile], pixels: LabelledPixels, first: Perceptron | None
) -> tuple[Array, Array]:
    """Return clean and noisy rows for the first perceptron, or given that one, for the second."""
    indices, weights, border_weights = pixels.select(PERCEPTRON_SAMPLE_COUNT)
    weights = compute_loss_weights(weights, border_weights, pixels.fractions, pixels.density)
    rows = []
    for is_noisy in (False, True):
        for index, part in indices.items():
            maps = autocontext.list_input_maps(tiles[index].features, is_noisy)
            if first:
                maps[:0] = autocontext.list_context_maps(autocontext.apply_perceptron(first, maps))
            rows.append(np.vstack([np.take(m.reshape(len(m), -1), part, axis=1) for m in maps]).T)
    return np.vstack(rows), np.hstack([weights * (1 - NOISY_WEIGHT), weights * NOISY_WEIGHT])


def add_reliability(
    source: SourceModel, evidence: Sequence[SourceEvidence], labels: Sequence[Array], weight: float
) -> SourceModel:
    """Score the classifiers on the `labels` that `source` last learned from.

    The scores get `weight` against those of earlier sources, and all of it for new classes.
    """
    votes, sampled = [], []
    for part, plane in zip(evidence, labels, strict=True):
        quarter = plane[::4, ::4].ravel()
        indices = np.flatnonzero(quarter)
        votes.append(part.votes.reshape(*part.votes.shape[:2], -1)[..., indices])
        sampled.append(quarter[indices])
    masks = (np.concatenate(sampled) == source.class_ids[:, None]).astype(np.float32)
    scores, earlier = measure_reliability(np, np.dstack(votes), masks), source.summary.reliability
    weights = np.where(earlier.any(0), weight * masks.any(1), 1).astype(np.float32)
    summary = source.summary._replace(reliability=earlier + weights * (scores - earlier))
    return replace(source, summary=summary)
