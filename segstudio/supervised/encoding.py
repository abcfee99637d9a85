"""The features of an image, tile by tile.

The network works at the source's pixel size. A "working" coordinate is an image coordinate times
`Encoding.zoom`.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from segstudio.arrays import Array
from segstudio.features.base import filled
from segstudio.filters import blur_all, resize
from segstudio.image import Box, Image
from segstudio.supervised import features as shared
from segstudio.supervised.backbone import PATCH_PIXELS, load_backbone
from segstudio.supervised.features import ALIGNMENT, Exposure, Features
from segstudio.supervised.normalization import Normalization
from segstudio.supervised.runtime import load_graph

MAX_WINDOW_PATCHES = 44  # per side; attention takes time in the fourth power of it
WINDOW_OVERLAP = 2
CACHED_WINDOW_COUNT = 48
UNRELATED_SLICE_STEP = 2000  # beyond the distance at which strokes count as near


@dataclass(frozen=True, eq=False)
class Encoding:
    """All that decides the features of a pixel, besides the image."""

    normalization: Normalization
    exposure: Exposure
    zoom: tuple[float, float]
    patch_size: float | None  # in working pixels; None without the backbone


class Tile(NamedTuple):
    """The features of a box of one slice. The maps are padded beyond `shape`."""

    box: Box
    origin: Array  # (3,) working coordinates z, y, x of the corner
    shape: tuple[int, int]  # in working pixels
    features: Features
    valid: Array  # in the padded shape

    def resample_labels(self, labels: Array) -> Array:
        """Return the image's `labels` in this tile's padded shape. Thin strokes survive."""
        return _resample_labels(labels[self.box], self.shape, self.valid.shape) * self.valid


class TileEncoder:
    """Encodes boxes of one image. The backbone's windows are fixed, whatever the boxes are."""

    def __init__(self, image: Image, encoding: Encoding) -> None:
        self.image, self.encoding = image, encoding
        self.tiles: dict[Box, Tile] = {}  # filled by callers that reuse tiles
        self._slice_shape = image.slice_height, image.shape[1]
        self._windows: dict[tuple[int, ...], Array] = {}

    def encode_tile(self, box: Box) -> Tile:
        if tile := self.tiles.get(box):
            return tile
        piece, encoding = self.image.cropped(box), self.encoding
        height, width = (
            max(round(n * z), 1) for n, z in zip(piece.shape, encoding.zoom, strict=True)
        )
        padding = (0, 0), (0, -height % ALIGNMENT), (0, -width % ALIGNMENT)
        components = np.pad(self._read_components(piece, (height, width)), padding, "symmetric")
        maps = load_graph("encoder").run_cancellable(
            shared.filter_values(np, components, blur_all),
            shared.standardize_components(np, components, encoding.exposure),
            shared.describe_exposure(np, encoding.exposure),
        )
        valid = np.ones(piece.shape, bool) if piece.valid is None else piece.valid
        valid = _resample_labels(valid, (height, width), components.shape[1:])
        index, top = divmod(box[0].start, self.image.slice_height)
        corner = np.array([top, box[1].start])
        backbone = self._crop_backbone(index, corner, np.array(piece.shape), (height, width))
        origin = np.array([index * self._get_slice_step(), *(corner * encoding.zoom)], np.float32)
        return Tile(box, origin, (height, width), Features(*backbone, *maps), valid)

    def _get_slice_step(self) -> float:
        """Return the distance between slices in working pixels."""
        about = self.image.about
        if not about.is_volume:
            return UNRELATED_SLICE_STEP
        ratio = about.scale.z / about.scale.x if about.scale and about.scale.z else 1
        return min(ratio * self.encoding.zoom[1], UNRELATED_SLICE_STEP)

    def _read_components(self, piece: Image, shape: tuple[int, ...]) -> Array:
        pixels = filled(piece) if piece.valid_count else piece.pixels
        return resize(self.encoding.normalization.apply(pixels), shape)

    def _crop_backbone(
        self, index: int, corner: Array, sides: Array, shape: tuple[int, int]
    ) -> tuple[Array, Array]:
        """Return the patches around a box of slice `index`, and `Features.backbone_transform`."""
        if not self.encoding.patch_size:
            return np.zeros((1, 1, 1), np.float32), np.zeros((2, 2), np.float32)
        working = np.multiply(self._slice_shape, self.encoding.zoom)
        grid = np.maximum(np.rint(working / self.encoding.patch_size), 1).astype(int)
        density = grid / self._slice_shape
        starts = np.maximum(np.floor(corner * density - 0.5), 0).astype(int)
        stops = np.minimum(np.ceil((corner + sides) * density + 0.5), grid).astype(int)
        rows, columns = (
            [(a, b) for a, b in _split_axis(count) if a < stop and b > start]
            for count, start, stop in zip(grid, starts, stops, strict=True)
        )
        patches = np.block([[self._get_window(index, y, x, grid) for x in columns] for y in rows])
        first = np.array([rows[0][0], columns[0][0]])
        patches = patches[:, *map(slice, starts - first, stops - first, strict=True)]
        transform = np.stack([density * sides / shape, corner * density - starts], 1)
        return np.ascontiguousarray(patches), transform.astype(np.float32)

    def _get_window(
        self, index: int, rows: tuple[int, int], columns: tuple[int, int], grid: Array
    ) -> Array:
        key = index, *rows, *columns
        window = self._windows.pop(key, None)
        if window is None:
            window = self._encode_window(index, np.array([rows, columns]), grid)
        self._windows[key] = window
        for stale in list(self._windows)[:-CACHED_WINDOW_COUNT]:
            self._windows.pop(stale, None)
        return window

    def _encode_window(self, index: int, limits: Array, grid: Array) -> Array:
        """Run the backbone on the patches within `limits`: (axis, start or stop)."""
        outer = (limits + np.array([-WINDOW_OVERLAP, WINDOW_OVERLAP])).clip(0, grid[:, None])
        edges = outer * np.array(self._slice_shape)[:, None] / grid[:, None]
        (top, left), (bottom, right) = np.floor(edges[:, 0]), np.ceil(edges[:, 1])
        offset = index * self._slice_shape[0]
        piece = self.image.cropped(
            np.s_[offset + int(top) : offset + int(bottom), int(left) : int(right)]
        )
        components = self._read_components(piece, tuple(PATCH_PIXELS * (outer[:, 1] - outer[:, 0])))
        standardized = shared.standardize_components(np, components, self.encoding.exposure)
        basis = 3 * np.array(shared.OPPONENT_BASIS, np.float32)[: len(standardized)]
        backbone = load_backbone(required=True)
        assert backbone
        (patches,) = backbone.run_cancellable(np.tensordot(basis, standardized, (0, 0))[None])
        return (
            shared.BACKBONE_SCALE
            * patches[0][:, *map(slice, *(limits - outer[:, :1]).T, strict=True)]
        )


def _split_axis(count: int) -> list[tuple[int, int]]:
    """Cut `count` patches into equal windows."""
    window_count = (
        1 if count <= MAX_WINDOW_PATCHES else math.ceil(count / (MAX_WINDOW_PATCHES - 12))
    )
    return list(pairwise(count * index // window_count for index in range(window_count + 1)))


def _resample_labels(labels: Array, shape: tuple[int, int], padded_shape: tuple[int, ...]) -> Array:
    resampled = np.zeros(padded_shape, labels.dtype)
    if labels.shape == shape:
        resampled[: shape[0], : shape[1]] = labels
        return resampled
    ratios = np.divide(shape, labels.shape)
    ys, xs = np.nonzero(labels)
    resampled[((ys + 0.5) * ratios[0]).astype(int), ((xs + 0.5) * ratios[1]).astype(int)] = labels[
        ys, xs
    ]
    indices = (((np.arange(n) + 0.5) / r).astype(int) for n, r in zip(shape, ratios, strict=True))
    nearest = labels[np.ix_(*indices)]
    np.copyto(resampled[: shape[0], : shape[1]], nearest, where=nearest > 0)
    return resampled
