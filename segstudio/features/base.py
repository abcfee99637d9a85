"""What a set of features is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from segstudio.arrays import Array
from segstudio.image import Image
from segstudio.knowledge import Knowledge, Scaling
from segstudio.progress import Progress

Where = slice | Array  # flat pixel positions


def positions(where: Where, size: int) -> Array:
    return np.arange(*where.indices(size)) if isinstance(where, slice) else where


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """The features of every pixel: `at(where)` is (features, n)."""

    at: Callable[[Where], Array]
    names: list[str]

    @classmethod
    def of(cls, table: Array, names: list[str]) -> FeatureMap:
        """From (features, H × W) in memory."""
        return cls(lambda where: table[:, where], names)


class FeatureSet:
    """One way to describe pixels. The first line of a subclass's docstring is its help."""

    name: str
    title: str
    zoom = 1  # how many times the image is shrunk before its texture is measured
    halo = 0  # how many pixels far a feature looks
    noise_shares: ClassVar[tuple[float, ...]] = (0.0,)  # of the image's spread; worth trying

    def compute(self, image: Image, progress: Progress) -> FeatureMap:
        raise NotImplementedError

    def like(self, piece: Image, sample: Image, progress: Progress) -> FeatureMap:
        """The features of a piece of a large image, measured as those of its `sample` are."""
        return self.compute(piece, progress)

    def count(self, bands: int) -> int:
        """How many features an image with this many bands has."""
        raise NotImplementedError

    def exposed(self, centres: Array, gain: float, offset: float, noise: float) -> Array:
        """Where (C, features) centres lie in `gain` × image + `offset` + white noise."""
        raise NotImplementedError

    def tones(
        self, source: Knowledge, target: Scaling, block: Array, weights: Array
    ) -> list[tuple[float, float]]:
        """Gains and offsets that may have turned the source into the target.

        `block` holds weighted samples of the target, under the target's own scaling.
        """
        return [(float(np.sum(target.scale) / np.sum(source.scaling.scale)), 0.0)]

    def scales(self, spreads: Array) -> Array:
        """What to divide the features by, given their standard deviations."""
        return np.maximum(spreads, 0.1 * spreads.max())  # an empty channel is not blown up

    def scales_after(self, scales: Array, gain: float) -> Array:
        """The scales for an image whose values are `gain` times as large."""
        return gain * scales

    def scaling(self, columns: Array, weights: Array | None = None) -> Scaling:
        """Centre and scale for (features, n) samples."""
        weights = np.ones(columns.shape[1]) if weights is None else weights
        offset, spreads = moments(columns, weights)
        scale = self.scales(spreads) if spreads.any() else np.ones_like(spreads)
        return Scaling(offset=tuple(offset), scale=tuple(scale))

    def of(self, image: Image, progress: Progress) -> FeatureMap:
        return image.remember(self.name, lambda: self.compute(image, progress))


def moments(columns: Array, weights: Array) -> tuple[Array, Array]:
    """Weighted mean and standard deviation of each row, in float64."""
    total, found = weights.sum(dtype=float), []
    for row in columns:
        values = row.astype(float) - float(row[0])  # a constant row then has no spread at all
        mean = np.einsum("k,k->", values, weights) / total
        values -= mean
        found.append((mean + row[0], np.einsum("k,k,k->", values, values, weights) / total))
    means, variances = np.array(found, float).T
    return means, np.sqrt(variances)


def filled(image: Image) -> Array:
    """The pixels with data mirrored into the gaps, so that no-data cannot leak through a filter."""
    valid = image.valid
    if valid is None:
        return image.pixels
    gaps = np.nonzero(~valid)
    nearest = scipy.ndimage.distance_transform_edt(
        ~valid, return_distances=False, return_indices=True
    )[:, *gaps]
    offsets = nearest - gaps
    mirrored = (nearest + offsets - np.sign(offsets)).clip(0, np.array(image.shape)[:, None] - 1)
    pixels = image.pixels.copy()
    pixels[gaps] = image.pixels[*np.where(valid[*mirrored], mirrored, nearest)]
    return pixels
