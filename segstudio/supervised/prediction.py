"""Applies a `Model` to an image, tile by tile."""

from typing import NamedTuple

import numpy as np

from segstudio.arrays import Array
from segstudio.filters import resize
from segstudio.image import Box, Image
from segstudio.progress import Progress, silent
from segstudio.supervised.autocontext import (
    blend_logits,
    compute_pixel_logits,
    compute_second_logits,
)
from segstudio.supervised.conditioning import EXPECTED_IOU_COLUMN, measure_agreement
from segstudio.supervised.encoding import Tile, TileEncoder
from segstudio.supervised.evidence import compute_source_evidence, encode_strokes
from segstudio.supervised.fitting import VOTE_COUNT, CoarseCache, gather_cells, sample_grid
from segstudio.supervised.misfit import compare_novelty
from segstudio.supervised.model import Model
from segstudio.supervised.refinement import (
    CoarsePrediction,
    apply_softmax,
    refine_coarse,
    refine_fine,
)
from segstudio.supervised.runtime import load_graph
from segstudio.supervised.tiling import list_tiles


class Prediction(NamedTuple):
    probabilities: Array  # (classes, H, W)
    novelty: Array  # (H, W) float16; see `misfit.compare_novelty`
    sampled_probabilities: Array  # (classes, n), for `estimate_accuracy`
    sampled_votes: Array  # (EXPERT_COUNT, classes, n)


def predict(
    model: Model,
    image: Image | TileEncoder,
    box: Box | None = None,
    strokes: Array | None = None,
    *,
    tile_shape: tuple[int, int] | None = None,
    smoothness: float = 1,
    progress: Progress = silent,
    cache: CoarseCache | None = None,
) -> Prediction:
    """Return the class probabilities within `box`.

    Parameters
    ----------
    image : Image or TileEncoder
        An encoder, under `model.encoding`, reuses the features that it has computed.
    box : pair of slices, optional
        Rows and columns within one slice; by default the whole image.
    strokes : ndarray of uint8, optional
        The strokes that `model` was fitted to, in the image's shape.
    tile_shape : pair of int, optional
        The largest tile, without its halo. By default, what fits in about 1 GiB.
    smoothness : float
        Below 1, the result moves towards the perceptron's, which looks at single pixels.
    cache : dict, optional
        What `fit_model` filled. Its entries are used up.
    """
    encoder = image if isinstance(image, TileEncoder) else TileEncoder(image, model.encoding)
    box = box or encoder.image.box
    shape = [side.stop - side.start for side in box]
    tiles = list_tiles(box, model.encoding.zoom, len(model.class_ids), tile_shape)
    probabilities = np.empty((len(model.class_ids), *shape), np.float32)
    novelty = np.empty(shape, np.float16)
    samples = []
    for index, (outer, inner) in enumerate(tiles):
        progress(index / len(tiles), "Refining the borders")
        tile = encoder.encode_tile(outer)
        coarse = cache.pop(outer, None) if cache else None
        coarse = coarse or _predict_coarse(model, tile, strokes)
        logits = refine_fine(tile, coarse, model)
        if second := model.second_perceptron:
            second_logits = compute_second_logits(tile.features, coarse.evidence.perceptron, second)
            logits = blend_logits(logits, second_logits, model.second_weight)
        if smoothness < 1:
            logits = smoothness * logits + (1 - smoothness) * compute_pixel_logits(
                coarse.evidence.perceptron
            )
        own = apply_softmax(logits)
        cells = sample_grid(tile, 4, VOTE_COUNT / len(tiles))
        samples.append(
            (gather_cells(own[:, ::4, ::4], cells), gather_cells(coarse.evidence.votes, cells))
        )
        offsets = (a.start - b.start for a, b in zip(outer, box, strict=True))
        target = tuple(
            slice(offset + side.start, offset + side.stop)
            for offset, side in zip(offsets, inner, strict=True)
        )
        probabilities[:, *target] = _restore_shape(tile, own)[:, *inner]
        nearest = resize(compare_novelty(coarse.evidence.novelty)[None], tile.valid.shape)
        novelty[target] = _restore_shape(tile, nearest)[0][inner]
    sampled, votes = (np.concatenate(arrays, axis=-1) for arrays in zip(*samples, strict=True))
    return Prediction(probabilities, novelty, sampled, votes)


def estimate_accuracy(model: Model, probabilities: Array, votes: Array) -> float:
    """Return the expected mean intersection over union, from the samples of a `Prediction`."""
    if not probabilities.size:
        return 0.0
    agreement = measure_agreement(np, probabilities, votes)
    iou, presence = load_graph("error_estimator", 1).run(model.conditioning, agreement)[0].T
    iou = (iou + agreement[:, EXPECTED_IOU_COLUMN]) / 2  # the probabilities' own estimate
    return float(iou @ presence / (presence.sum() + 1e-9))


def _predict_coarse(model: Model, tile: Tile, strokes: Array | None) -> CoarsePrediction:
    one_hot = encode_strokes(
        tile, None if strokes is None else tile.resample_labels(strokes), model.class_ids
    )
    evidence = compute_source_evidence(tile, model.source, model.anchors, one_hot)
    return refine_coarse(tile, evidence, one_hot, model.conditioning)


def _restore_shape(tile: Tile, maps: Array) -> Array:
    """Crop the padding off (channels, H, W) `maps`, and resample them to the image's pixels."""
    shape = tuple(side.stop - side.start for side in tile.box)
    return resize(maps[:, : tile.shape[0], : tile.shape[1]], shape)
