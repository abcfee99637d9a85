"""Runs the evidence graphs on a tile, in strips of rows that stay in the processor's cache."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from segstudio.arrays import Array
from segstudio.parallel import slices, thread_map
from segstudio.supervised.classifiers import (
    NeighbourClassifier,
    PixelClassifiers,
    RegionClassifiers,
    SourceEvidence,
)
from segstudio.supervised.encoding import Tile
from segstudio.supervised.features import Features
from segstudio.supervised.perceptron import Perceptron
from segstudio.supervised.runtime import load_graph
from segstudio.supervised.sampling import Anchors

STRIP_PIXELS = 2**16


class SourceClassifiers(NamedTuple):
    regions: RegionClassifiers
    perceptron: Perceptron
    neighbours: NeighbourClassifier


class AdaptedClassifiers(NamedTuple):
    regions: RegionClassifiers
    pixels: PixelClassifiers


def compute_source_evidence(
    tile: Tile, classifiers: SourceClassifiers, anchors: Anchors, strokes: Array
) -> SourceEvidence:
    """`strokes` is the result of `encode_strokes`; `anchors` are in working coordinates."""
    graph = load_graph("source_evidence", 1)

    def evaluate(features: Features, rows: slice) -> list[Array]:
        coordinates = anchors.coordinates - tile.origin - np.array([0, rows.start, 0], np.float32)
        shifted = anchors._replace(coordinates=coordinates)
        return graph.run(
            features, classifiers, shifted, strokes[:, rows.start // 2 : rows.stop // 2]
        )

    return SourceEvidence(*_map_strips(evaluate, tile))


def compute_adapted_evidence(tile: Tile, classifiers: AdaptedClassifiers) -> list[Array]:
    graph = load_graph("adapted_evidence", 1)
    return _map_strips(lambda features, _: graph.run(features, classifiers), tile)


def encode_strokes(tile: Tile, strokes: Array | None, class_ids: Array) -> Array:
    """Return `strokes`, in the tile's padded shape, as one-hot booleans at half resolution."""
    encoded = np.zeros((len(class_ids), *tile.features.context.shape[1:]), bool)
    if strokes is not None:
        labels = strokes.ravel()
        indices = np.flatnonzero(labels)
        indices = indices[np.isin(labels[indices], class_ids)]
        y, x = np.divmod(indices, tile.valid.shape[1])
        encoded[np.searchsorted(class_ids, labels[indices]), y // 2, x // 2] = True
    return encoded


def _map_strips(evaluate: Callable[[Features, slice], list[Array]], tile: Tile) -> list[Array]:
    """Join the outputs of `evaluate`, which depend only on the pixels of each 8 × 8 block."""
    height, width = tile.valid.shape
    outputs: dict[int, Array] = {}

    def crop(values: Array, rows: slice) -> Array:
        stride = height // values.shape[-2]
        return values[..., rows.start // stride : rows.stop // stride, :]

    def evaluate_strip(rows: slice) -> None:
        backbone, transform, *maps = tile.features
        shifted = transform.copy()
        top, bottom = np.array([rows.start, rows.stop]) * transform[0, 0] + transform[0, 1]
        first = int(np.clip(top - 0.5, 0, backbone.shape[1] - 1))
        shifted[0, 1] = top - first
        features = Features(
            backbone[:, first : int(bottom) + 2], shifted, *(crop(values, rows) for values in maps)
        )
        for index, values in enumerate(evaluate(features, rows)):
            row_count = values.shape[-2] * height // (rows.stop - rows.start)
            shape = (*values.shape[:-2], row_count, values.shape[-1])
            crop(outputs.setdefault(index, np.empty(shape, np.float32)), rows)[:] = values

    thread_map(evaluate_strip, slices(height, 8 * max(STRIP_PIXELS // width // 8, 1)))
    return [outputs[index] for index in sorted(outputs)]
