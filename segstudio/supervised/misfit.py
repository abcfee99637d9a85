"""How unlike all known classes a pixel is, in its learned features or in its values."""

import numpy as np

from segstudio.arrays import Array
from segstudio.features.base import filled
from segstudio.filters import blur_all
from segstudio.image import Image
from segstudio.supervised.features import COLOUR_COMPONENTS
from segstudio.supervised.model import Model
from segstudio.supervised.tone import Histograms

SIGMA = 1.5  # pixels
# The score is 0.5 at these distances from the nearest class.
# The log squared distance to a prototype, over the source's mean one: backbone, then encoder.
NOVELTY_THRESHOLDS = np.array([2.45, 1.5], np.float32)
SQUARED_DISTANCE_THRESHOLDS = (9, 13, 16)  # Mahalanobis, for 1, 2 and 3 components
STEEPNESS = 5
BRIGHTNESS_TOLERANCE = 0.1  # in standard deviations of the source
LEVEL_RANGE, LEVEL_COUNT = 6, 1024  # of the lookup table, after the inverse hyperbolic sine


def compare_novelty(novelty: Array) -> Array:
    """Reduce `SourceEvidence.novelty` to one map, which is positive beyond either threshold."""
    return (novelty.min(1) - NOVELTY_THRESHOLDS[:, None, None]).max(0)


def score_misfit(model: Model, image: Image, novelty: Array) -> Array:
    """Return (H, W) float32 scores in 0..1. `novelty` is that of the image's `Prediction`."""
    components = model.encoding.normalization.apply(filled(image))[:COLOUR_COMPONENTS]
    smoothed = blur_all(components, SIGMA).reshape(len(components), -1)
    values = np.asinh(smoothed)
    distances = np.full(values.shape[1], np.inf, np.float32)
    for whitening, offsets, _ in zip(*model.source.regions.gaussians, strict=True):
        whitened = np.dot(whitening, values) + offsets[:, None]
        np.minimum(distances, (whitened * whitened).sum(0), out=distances)
    ratios = distances / SQUARED_DISTANCE_THRESHOLDS[len(values) - 1]
    ratios = np.maximum(ratios, _compare_brightness(model.histograms, smoothed[0])).reshape(
        image.shape
    )
    # Values that are off everywhere show a tone that could not be fitted, not a new material.
    ratios /= max(2 * float(np.median(ratios[::4, ::4])), 1)
    log_ratios = np.maximum(np.log(ratios + 1e-3), novelty.astype(np.float32))
    return 0.5 + 0.5 * np.tanh(STEEPNESS / 2 * blur_all(log_ratios[None], SIGMA)[0])


def _compare_brightness(histograms: Histograms, brightness: Array) -> Array:
    """Return the squared distance to the nearest slice of any class, over its threshold."""
    is_used = histograms.weights > 0
    means, variances = histograms.means[is_used], histograms.variances[is_used]
    levels = np.sinh(np.linspace(-LEVEL_RANGE, LEVEL_RANGE, LEVEL_COUNT))
    tolerances = variances + BRIGHTNESS_TOLERANCE**2 * (1 + means**2 / 2)
    table = ((levels[:, None] - means) ** 2 / tolerances).min(1) / SQUARED_DISTANCE_THRESHOLDS[0]
    positions = (np.asinh(brightness) / (2 * LEVEL_RANGE) + 0.5) * (LEVEL_COUNT - 1) + 0.5
    return table.astype(np.float32)[positions.clip(0, LEVEL_COUNT - 1).astype(np.int16)]
