"""A pixel's own values as its features."""

import numpy as np

from segstudio.arrays import Array
from segstudio.features.base import FeatureMap, FeatureSet
from segstudio.image import Image
from segstudio.progress import Progress


class Value(FeatureSet):
    """The pixel's grey level, colour or bands."""

    name = "value"
    title = "Value or colour"

    def compute(self, image: Image, progress: Progress) -> FeatureMap:
        numbered = [f"Band {band + 1}" for band in range(image.bands)]
        return FeatureMap.of(image.table, ["Pixel value"] if image.bands == 1 else numbered)

    def count(self, bands: int) -> int:
        return bands

    def exposed(self, centres: Array, gain: float, offset: float, noise: float) -> Array:
        return gain * centres + offset

    def scales(self, spreads: Array) -> Array:
        """One scale for all bands keeps distances in colour space as they are."""
        return np.full_like(spreads, np.sqrt(np.mean(spreads**2)))
