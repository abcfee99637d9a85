"""Learns from a mask, and measures on it how far each classifier can be trusted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segstudio.arrays import Array
from segstudio.spatial.potts import strongest
from segstudio.supervised import fitting
from segstudio.supervised.autocontext import compute_second_logits, fix_noise_input
from segstudio.supervised.conditioning import measure_reliability
from segstudio.supervised.encoding import Tile
from segstudio.supervised.evidence import compute_source_evidence, encode_strokes
from segstudio.supervised.labelled_pixels import LabelledPixels
from segstudio.supervised.learning import add_reliability, fit_second_perceptron, learn_source
from segstudio.supervised.preparation import Preparation
from segstudio.supervised.refinement import refine_fine
from segstudio.supervised.source import PERCEPTRON_EXPERT, SourceModel

FULL_TRUST_REDUCTION = 0.3  # the second perceptron's reduction of the network's error
MIN_RELIABILITY = 0.7  # a worse first perceptron never agrees with the network enough to count
COMPARED_PIXEL_COUNT = 600_000
MIN_ERROR = 0.002


def add_source(
    tiles: Sequence[Tile], labels: Array, preparation: Preparation, base: SourceModel | None
) -> SourceModel:
    """Learn from an image's dense `labels` within `tiles`, and add that to `base`."""
    planes = [tile.resample_labels(labels) for tile in tiles]
    pixels = LabelledPixels(planes)
    source = learn_source(tiles, pixels, preparation, base)
    anchors, evidence = fitting.sample_anchors([], [], source.class_ids), []
    for tile in tiles:
        no_strokes = encode_strokes(tile, None, source.class_ids)
        evidence.append(compute_source_evidence(tile, source.classifiers, anchors, no_strokes))
    source = add_reliability(source, evidence, planes, 1 / source.source_count)
    del evidence
    is_complete = pixels.is_mask and len(pixels.class_ids) == len(source.class_ids)
    if not is_complete or source.summary.reliability[PERCEPTRON_EXPERT].mean() < MIN_RELIABILITY:
        return source
    source = replace(
        source, second_perceptron=fit_second_perceptron(tiles, pixels, source.perceptron)
    )
    labelled = [(tile, plane) for tile, plane in zip(tiles, planes, strict=True) if plane.any()]
    compared = labelled[: max(COMPARED_PIXEL_COUNT // planes[0].size, 1)]
    network_error, second_error = _measure_errors(compared, replace(preparation, tone=None), source)
    reduction = 1 - (second_error + MIN_ERROR) / (network_error + MIN_ERROR)
    return replace(source, second_trust=float(np.clip(reduction / FULL_TRUST_REDUCTION, 0, 1)))


def _measure_errors(
    labelled: Sequence[tuple[Tile, Array]], preparation: Preparation, source: SourceModel
) -> Array:
    """Return 1 - mean intersection over union of the network, and of the second perceptron."""
    assert source.second_perceptron
    cache: fitting.CoarseCache = {}
    model = fitting.fit_model([tile for tile, _ in labelled], preparation, source, cache=cache)
    second, samples = fix_noise_input(source.second_perceptron, 0), []
    for tile, plane in labelled:
        coarse = cache.pop(tile.box)
        network_logits = refine_fine(tile, coarse, model)
        second_logits = compute_second_logits(tile.features, coarse.evidence.perceptron, second)
        predicted = [
            source.class_ids[strongest(part[:, ::3, ::3]) - 1]
            for part in (network_logits, second_logits)
        ]
        samples.append(np.reshape([*predicted, plane[::3, ::3]], (3, 1, -1)))
    one_hot = (np.dstack(samples) == source.class_ids[:, None]).astype(np.float32)
    return 1 - measure_reliability(np, one_hot[:2], one_hot[2]).mean(1)
