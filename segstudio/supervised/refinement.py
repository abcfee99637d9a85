"""Runs the refiners on a tile's evidence, one class at a time."""

from typing import NamedTuple

import numpy as np

from segstudio.arrays import Array
from segstudio.parallel import slices
from segstudio.supervised.autocontext import merge_blocks
from segstudio.supervised.classifiers import SourceEvidence
from segstudio.supervised.encoding import Tile
from segstudio.supervised.evidence import compute_adapted_evidence
from segstudio.supervised.model import Model
from segstudio.supervised.runtime import load_graph

PRUNING_MARGIN = -0.85  # of `CoarsePrediction.prior`: 150 times less likely than the best class
PRUNING_HALO = 16  # in half-resolution pixels
BLOCK = 4  # half-resolution pixels per cell of the coarse refiner
MIN_VALUE_WEIGHT = 0.1
PRUNED_LOGIT = -20.0


class CoarsePrediction(NamedTuple):
    evidence: SourceEvidence
    strokes: Array  # (classes, H/2, W/2), one-hot
    logits: Array  # (classes, H/2, W/2)
    prior: Array  # the margin of `logits`, compressed to -1..1
    state: Array  # (classes, channels, H/8, W/8)


def refine_coarse(
    tile: Tile, evidence: SourceEvidence, strokes: Array, conditioning: Array
) -> CoarsePrediction:
    inputs = evidence.coarse, evidence.regions, conditioning, tile.features.coarse_guide
    outputs = load_graph("coarse_refiner").run_cancellable(*inputs)
    return CoarsePrediction(evidence._replace(coarse=None), strokes, *outputs)


def refine_fine(tile: Tile, coarse: CoarsePrediction, model: Model) -> Array:
    """Return (classes, H, W) logits in the tile's padded shape.

    Each class is refined only within the bounding box of the pixels that it may win.
    """
    adapted, *pixels = compute_adapted_evidence(tile, model.adapted)
    logits = np.full((len(adapted), *tile.valid.shape), PRUNED_LOGIT, np.float32)
    stroke_counts = coarse.strokes.sum(0, dtype=np.int8)
    graph = load_graph("fine_refiner")
    for index, row in enumerate(slices(len(adapted), 1)):
        is_possible = coarse.prior[index] > PRUNING_MARGIN
        if not is_possible.any():
            continue
        y, x = (_find_extent(is_possible.any(axis)) for axis in (1, 0))
        signs = 2 * coarse.strokes[row].view(np.int8) - stroke_counts
        maps = coarse.evidence.regions, adapted, coarse.evidence.perceptron, *pixels
        inputs = [coarse.prior[row], signs, *(values[row] for values in maps)]
        refined, _ = graph.run(
            [values[..., y, x] for values in inputs],
            coarse.state[row, :, _scale_extent(y, 1 / BLOCK), _scale_extent(x, 1 / BLOCK)],
            model.conditioning[row],
            tile.features.fine_guide[:, y, x],
        )
        logits[index, _scale_extent(y, 2), _scale_extent(x, 2)] = refined[0]
    if model.value_weight > MIN_VALUE_WEIGHT:
        logits += merge_blocks(np.float32(model.value_weight) * pixels[1])
    return logits


def _find_extent(is_used: Array) -> slice:
    indices = np.flatnonzero(is_used)
    start = max(indices[0] - PRUNING_HALO, 0) // BLOCK * BLOCK
    return slice(start, min((indices[-1] + PRUNING_HALO) // BLOCK * BLOCK, len(is_used)))


def _scale_extent(extent: slice, factor: float) -> slice:
    return slice(int(extent.start * factor), int(extent.stop * factor))


def apply_softmax(logits: Array) -> Array:
    """Turn (classes, ...) `logits` into probabilities, in place."""
    logits -= logits.max(0)
    np.exp(np.maximum(logits, -60, out=logits), out=logits)
    logits /= logits.sum(0)
    return logits
