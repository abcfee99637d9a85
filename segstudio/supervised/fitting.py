"""Fits a `Model` to an image, from its strokes, from a `SourceModel`, or from both."""

import math
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from segstudio.arrays import Array
from segstudio.image import Box
from segstudio.progress import Progress, silent
from segstudio.supervised import sampling
from segstudio.supervised.autocontext import fix_noise_input, weigh_agreement
from segstudio.supervised.classifiers import SourceEvidence, adapt_classifiers
from segstudio.supervised.conditioning import SourceSummary, build_conditioning
from segstudio.supervised.encoding import Tile, TileEncoder
from segstudio.supervised.evidence import (
    AdaptedClassifiers,
    compute_source_evidence,
    encode_strokes,
)
from segstudio.supervised.features import CONTEXT_CHANNELS
from segstudio.supervised.labelled_pixels import LabelledPixels, list_candidates
from segstudio.supervised.learning import add_reliability, learn_source
from segstudio.supervised.model import Model
from segstudio.supervised.preparation import Preparation, build_identity_tone
from segstudio.supervised.refinement import CoarsePrediction, apply_softmax, refine_coarse
from segstudio.supervised.runtime import get_hyperparameters
from segstudio.supervised.sampling import FAR, Anchors
from segstudio.supervised.source import GAUSSIAN_EXPERT, SourceModel
from segstudio.supervised.statistics import compute_statistics

ANCHOR_COUNT = 32  # per class and tile
MAX_ANCHOR_COUNT = 128
VOTE_COUNT = 16_000
CANDIDATE_COUNT = 60_000
TARGET_SAMPLE_COUNT = 2048
MIN_SECOND_WEIGHT = 0.03  # below it, the second perceptron is not worth its time
MAX_VALUE_WEIGHT, VALUE_NOISE_STD = 7, 0.3
TRAINING_PATCH_SIZES = (9, 20)

type CoarseCache = dict[Box, CoarsePrediction]


def encode_tiles(encoder: TileEncoder, boxes: Sequence[Box], progress: Progress) -> list[Tile]:
    """Encode `boxes`, and keep only their tiles in `encoder`."""
    encoder.tiles = tiles = {box: tile for box, tile in encoder.tiles.items() if box in boxes}
    for index, box in enumerate(boxes):
        progress(index / len(boxes), "Computing features")
        tiles[box] = encoder.encode_tile(box)
    return [tiles[box] for box in boxes]


def fit_model(
    tiles: Sequence[Tile],
    preparation: Preparation,
    source: SourceModel | None = None,
    strokes: Array | None = None,
    progress: Progress = silent,
    cache: CoarseCache | None = None,
) -> Model:
    """Fit the classifiers to the labels, then adapt them to the image's own pseudo-labels.

    Parameters
    ----------
    tiles : sequence of Tile
        The image, or a sample of it that holds the strokes, under `preparation.encoding`.
    source : SourceModel, optional
        What other images taught.
    strokes : ndarray of uint8, optional
        Labels in the image's shape; 0 is not drawn.
    cache : dict, optional
        Receives the tiles' coarse predictions, which `predict` would otherwise compute again.
    """
    progress(0, "Fitting the classifiers")
    base = source
    planes = [] if strokes is None else [tile.resample_labels(strokes) for tile in tiles]
    if not base or any(plane.any() for plane in planes):
        source = learn_source(tiles, LabelledPixels(planes), preparation, base)
    assert source
    progress(0.2, "Classifying")
    noise_std = math.sqrt(max(preparation.noise_variance - source.noise_variance, 0))
    classifiers = source.classifiers._replace(
        perceptron=fix_noise_input(source.perceptron, noise_std)
    )
    anchors = sample_anchors(tiles, planes, source.class_ids)
    drawn = [
        encode_strokes(tile, plane, source.class_ids) for tile, plane in zip_longest(tiles, planes)
    ]
    evidence = [
        compute_source_evidence(tile, classifiers, anchors, one_hot)
        for tile, one_hot in zip(tiles, drawn, strict=True)
    ]
    if source is not base:
        source = add_reliability(source, evidence, planes, 0)
    progress(0.6, "Adapting to the image")
    conditioning = _measure_conditioning(tiles, evidence, source, base, preparation)
    coarse = [
        refine_coarse(*inputs, conditioning) for inputs in zip(tiles, evidence, drawn, strict=True)
    ]
    if cache is not None:
        cache.update(zip((tile.box for tile in tiles), coarse, strict=True))
    # The second perceptron knows nothing of strokes that correct the knowledge.
    second = source.second_perceptron if source is base else None
    weight = source.second_trust * _weigh_second_perceptron(tiles, coarse) if second else 0
    return Model(
        class_ids=source.class_ids,
        encoding=preparation.encoding,
        source=classifiers,
        adapted=_adapt_to_image(tiles, coarse, source),
        anchors=anchors,
        conditioning=conditioning,
        second_perceptron=fix_noise_input(second, noise_std)
        if second and weight > MIN_SECOND_WEIGHT
        else None,
        value_weight=_weigh_values(source.summary, preparation.noise_variance),
        second_weight=weight,
        histograms=source.histograms,
        tone_change=preparation.tone_change,
    )


def _weigh_values(summary: SourceSummary, noise_variance: float) -> float:
    """Strokes show no borders, so where values alone separate them, values place the borders."""
    accuracy = summary.reliability[GAUSSIAN_EXPERT].mean()
    precision = 1 / (1 + (noise_variance / VALUE_NOISE_STD**2) ** 2)  # of a single pixel's value
    return float(MAX_VALUE_WEIGHT * accuracy**4 * precision * (1 - summary.density))


def _weigh_second_perceptron(tiles: Sequence[Tile], coarse: Sequence[CoarsePrediction]) -> float:
    decisions = []
    for tile, part in zip(tiles, coarse, strict=True):
        cells = sample_grid(tile, 2, CANDIDATE_COUNT / len(tiles))
        maps = part.logits, part.evidence.perceptron.mean(1)
        decisions.append([(scores := gather_cells(m, cells)) == scores.max(0) for m in maps])
    return weigh_agreement(*np.dstack(decisions))


def sample_grid(tile: Tile, stride: int, count: float) -> Array:
    """Return flat indices of about `count` cells with data, in the tile's maps at `stride`."""
    indices = np.flatnonzero(tile.valid[::stride, ::stride])
    if len(indices) <= count:
        return indices
    jitter = np.random.default_rng(0).random(int(count) + 1)
    return indices[((np.arange(len(jitter)) + jitter) * (len(indices) / len(jitter))).astype(int)]


def gather_cells(maps: Array, indices: Array) -> Array:
    return np.take(maps.reshape(*maps.shape[:-2], -1), indices, axis=-1)


def sample_anchors(tiles: Sequence[Tile], planes: Sequence[Array], class_ids: Array) -> Anchors:
    parts = []
    for tile, plane in zip(tiles, planes, strict=False):
        if plane.any():
            part = sampling.sample_anchors(
                np, tile.features, *list_candidates(plane, class_ids), ANCHOR_COUNT
            )
            parts.append(part._replace(coordinates=part.coordinates + tile.origin))
    if not parts:
        features = np.zeros((len(class_ids), 1, CONTEXT_CHANNELS), np.float32)
        return Anchors(features, np.full((len(class_ids), 1, 3), FAR, np.float32))
    features, coordinates = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
    # Each class takes its anchors evenly from the tiles in which it is drawn.
    count, chosen = min(features.shape[1], MAX_ANCHOR_COUNT), []
    for depths in coordinates[..., 0]:
        drawn = np.flatnonzero((depths < FAR / 2) | (depths.min() > FAR / 2))
        chosen.append(drawn[np.arange(count) * len(drawn) // count])
    indices = np.arange(len(class_ids))[:, None], np.array(chosen)
    return Anchors(features[indices], coordinates[indices])


def _measure_conditioning(
    tiles: Sequence[Tile],
    evidence: Sequence[SourceEvidence],
    source: SourceModel,
    base: SourceModel | None,
    preparation: Preparation,
) -> Array:
    indices = [sample_grid(tile, 4, VOTE_COUNT / len(tiles)) for tile in tiles]
    votes, novelty = (
        np.dstack(
            [
                gather_cells(getattr(part, name), cells)
                for part, cells in zip(evidence, indices, strict=True)
            ]
        )
        for name in ("votes", "novelty")
    )
    fractions, encoding = source.summary.fractions.copy(), preparation.encoding
    tone = build_identity_tone(fractions)
    if base and preparation.tone:
        fractions[np.isin(source.class_ids, base.class_ids)] = preparation.tone.fractions
        tone = preparation.tone._replace(fractions=fractions)
    patch_size = np.clip(encoding.patch_size or 16, *TRAINING_PATCH_SIZES)
    flags = np.array([bool(encoding.patch_size), math.log(patch_size / 16), not base], np.float32)
    return build_conditioning(np, votes, novelty, source.summary, tone, encoding.exposure, flags)


def _adapt_to_image(
    tiles: Sequence[Tile], coarse: Sequence[CoarsePrediction], source: SourceModel
) -> AdaptedClassifiers:
    indices = [sample_grid(tile, 2, CANDIDATE_COUNT / len(tiles)) for tile in tiles]
    logits = [gather_cells(part.logits, cells) for part, cells in zip(coarse, indices, strict=True)]
    weights = sampling.weigh_predictions(apply_softmax(np.hstack(logits)))
    parts = np.split(weights, np.cumsum([len(cells) for cells in indices])[:-1], axis=1)
    samples = [
        sampling.sample_blocks(
            np, tile.features, cells, part, math.ceil(TARGET_SAMPLE_COUNT * share)
        )
        for tile, cells, part in zip(tiles, indices, parts, strict=True)
        if (share := part.sum() / (weights.sum() + 1e-12)) > 0
    ]
    statistics, border, layout = source.statistics, source.border, source.layout
    target = statistics
    if samples:
        rows, row_weights = zip(*samples, strict=True)
        # The image weighs as much against several sources as against one.
        target = compute_statistics(
            np, layout, np.vstack(rows), source.source_count * np.hstack(row_weights)
        )
    settings = get_hyperparameters(source.summary.density)
    return AdaptedClassifiers(*adapt_classifiers(np, layout, statistics, border, target, settings))
