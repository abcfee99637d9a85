"""The coarse labels that stand in for a large image's result while its tiles are segmented."""

from dataclasses import dataclass, replace

import numpy as np

from segstudio.arrays import Array
from segstudio.image import Box, Image
from segstudio.pipeline.display import scattered
from segstudio.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class Preview:
    """`labels` are those of every `step`th pixel, and 0 where nothing is known yet.

    `fractions` and the (classes, bands) `means` are estimates. They are empty if the first labels
    are, because the tiles that follow are no fair sample. A class without a sampled pixel has NaN.
    """

    labels: Array
    step: int
    classes: int
    fractions: Array
    means: Array

    @classmethod
    def of(cls, labels: Array, image: Image, progress: Progress = silent) -> Preview:
        step = -(-max(image.shape) // max(labels.shape))
        counts = np.bincount(labels.ravel())[1:]
        means = _means(labels, step, image, progress) if len(counts) else np.zeros((0, image.bands))
        return cls(labels, step, len(counts), counts / counts.sum(), means)

    def refined(self, labels: Array) -> Preview:
        return replace(self, labels=labels, classes=max(self.classes, int(labels.max())))

    def enlarged(self, index: Box) -> Array:
        """The labels at an index of the image's rows and columns, which may have steps."""
        rows, columns = (np.arange(s.start, s.stop, s.step or 1) // self.step for s in index)
        return self.labels[rows][:, columns]


def _means(labels: Array, step: int, image: Image, progress: Progress) -> Array:
    sums = np.zeros((int(labels.max()) + 1, image.bands))
    counts = np.zeros((len(sums), 1))
    for box in scattered(image, 256, progress):
        on_grid = tuple(slice(-side.start % step, None, step) for side in box)
        coarse = tuple(slice(-(-side.start // step), -(-side.stop // step)) for side in box)
        np.add.at(sums, labels[coarse], image.cropped(box).pixels[on_grid])
        np.add.at(counts, labels[coarse], 1)
    return (sums / np.where(counts, counts, np.nan))[1:]
