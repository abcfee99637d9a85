"""Perfectly flat areas at an image's edge: a data bar, a frame, the air around a core."""

import numpy as np
import scipy

from segstudio.arrays import Array
from segstudio.filters import pool
from segstudio.image import Image

MOST = 0.35  # of an image; where more is flat, that is its nature
CELL = 4
LOWEST_BAR = 10  # rows


def _flat(plane: Array) -> Array:
    """Where a pixel equals those above it and to its left."""
    flat = np.zeros(plane.shape, bool)
    flat[1:, 1:] = (plane[1:, 1:] == plane[:-1, 1:]) & (plane[1:, 1:] == plane[1:, :-1])
    return flat


def _has_flats(strip: Array) -> bool:
    return bool(_flat(strip).mean() > 0.15)


def without_margins(image: Image) -> Image:
    """Exclude them with any lettering. Beside any grain, they would pass for a texture."""
    plane = image.pixels[..., 0]
    if not any(map(_has_flats, (plane[:8], plane[-8:], plane.T[:8], plane.T[-8:]))):
        return image
    shares = pool(_flat(plane), CELL, 2)
    areas = scipy.ndimage.label(shares > 0.4)[0]
    outer = np.setdiff1d(np.r_[areas[0], areas[-1], areas[:, 0], areas[:, -1]], 0)
    # A smooth sky or a bright page is often flat too, but not through and through.
    margin = np.isin(areas, outer[scipy.ndimage.mean(shares, areas, outer) > 0.66])
    if not margin.any() or margin.mean() > MOST:
        return image
    margin = scipy.ndimage.maximum_filter(margin, 7).repeat(CELL, 0).repeat(CELL, 1)
    margin = margin[: image.shape[0], : image.shape[1]]
    left = ~margin if image.valid is None else image.valid & ~margin
    return image.excluding(margin) if left.mean() > 0.25 else image


def data_bar_rows(image: Image) -> int:
    """The height of a flat, lettered band with data below a grainy picture, or 0."""
    height = image.shape[0]
    part = image.pixels[height - int(MOST * height) - 1 :, :, 0]
    if len(part) < 3 * LOWEST_BAR or not _has_flats(part[-LOWEST_BAR:]):
        return 0
    if image.valid is not None and image.valid[-LOWEST_BAR:].mean() < 0.5:
        return 0
    shares = _flat(part)[1:].mean(1)
    top = int(np.cumsum(0.3 - shares).argmax()) + 1  # the best cut between grainy and flat rows
    above, bar = shares[:top], part[top:]
    if min(len(above), len(bar)) < LOWEST_BAR or above[-LOWEST_BAR:].mean() > 0.12:
        return 0
    inner = bar[3:-1]
    lettering = np.abs(inner - np.median(inner)) > 2 * part[:top].std()
    starts_flat = shares[top : top + 3].max() > 0.8
    # One more, since a bar often starts with a rule.
    return len(bar) + 1 if starts_flat and 0.002 < lettering.mean() < 0.35 else 0
