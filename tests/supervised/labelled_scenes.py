"""A source and a target of three noisy phases, and strokes on them."""

import numpy as np
from scenes import painted, phases
from scipy import ndimage

SHAPE = (160, 192)
SOURCE_TRUTH, TRUTH = phases(21, shape=SHAPE), phases(22, (0.15, 0.5, 0.35), SHAPE)
SOURCE, TARGET = painted(SOURCE_TRUTH, noise=10), painted(TRUTH, noise=10, seed=1)


def draw_strokes(truth, row_step=37):
    """Return rows of strokes that keep off the borders."""
    is_interior = ndimage.minimum_filter(truth, 5) == ndimage.maximum_filter(truth, 5)
    return truth * (is_interior & (np.arange(len(truth)) % row_step == 11)[:, None])


def compute_error_rate(labels, expected):
    return np.mean(labels != expected)


def make_discs(count, radius=7, size=224, seed=0):
    """Return a uint16 image of separate discs of varying brightness, and its labels."""
    rng, pitch = np.random.default_rng(seed), 4 * radius
    rows, columns = np.ogrid[:size, :size]
    image = np.full((size, size), 200.0)
    for cell in rng.permutation((size // pitch) ** 2)[:count]:
        y, x = (np.array(divmod(cell, size // pitch)) + rng.uniform(0.4, 0.6, 2)) * pitch
        image[np.hypot(rows - y, columns - x) <= radius] = rng.uniform(500, 900)
    return rng.normal(image, 20).astype(np.uint16), (image > 200).astype(np.uint8) + 1
