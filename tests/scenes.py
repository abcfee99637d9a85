"""Images with known answers."""

import numpy as np
from scipy import ndimage


def phases(seed, shares=(0.3, 0.3, 0.4), shape=(128, 160), grain=6):
    """Blobs labelled from 1, in the given shares."""
    rng, truth = np.random.default_rng(seed), np.full(shape, len(shares), np.uint8)
    for label, share in enumerate(shares[:-1], 1):
        free = truth == len(shares)
        field = ndimage.gaussian_filter(rng.normal(size=shape), grain)
        truth[free & (field <= np.quantile(field[free], share / free.mean()))] = label
    return truth


def to_bytes(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def painted(truth, levels=(50, 120, 190), noise=8, seed=0):
    clean = np.array(levels, float)[truth - 1]
    return to_bytes(clean + np.random.default_rng(seed).normal(0, noise, clean.shape))


def stripes(truth, noise=0, seed=0, period=6):
    """One direction of stripes per class, all of the same mean and contrast."""
    y, x = np.indices(truth.shape)
    angle = truth * np.pi / 3
    waves = np.sin(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / period)
    return to_bytes(128 + 40 * waves + np.random.default_rng(seed).normal(0, noise, truth.shape))


def columns(order, shape=(96, 144)):
    """Upright bands with the labels in `order`."""
    return np.tile(np.repeat(order, shape[1] // len(order)), (shape[0], 1)).astype(np.uint8)


def wrong(labels, truth):
    """The share of pixels with another number, without any matching."""
    return np.mean(labels != truth)
