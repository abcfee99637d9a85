"""Removing regions that are too small to be real."""

import numpy as np
import scipy
import skimage

from segstudio.arrays import Array


def absorb_small_regions(labels: Array, smallest: int) -> Array:
    """Give 8-connected regions under `smallest` pixels the labels of the nearest larger ones."""
    regions = skimage.measure.label(labels, connectivity=2)
    kept = (np.bincount(regions.ravel()) >= smallest)[regions] & (labels > 0)
    small = ~kept & (labels > 0)
    if not (small.any() and kept.any()):
        return labels
    nearest = scipy.ndimage.distance_transform_edt(
        ~kept, return_distances=False, return_indices=True
    )
    absorbed = labels.copy()
    absorbed[small] = labels[*nearest[:, small]]
    return absorbed
