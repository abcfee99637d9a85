"""The labelled pixels of several tiles, sampled as those of one image."""

from collections.abc import Sequence

import numpy as np

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.supervised import sampling
from segstudio.supervised.perceptron import BATCH_SIZE

CANDIDATE_COUNT = 400_000
MIN_MASK_DENSITY = 0.5  # sparser labels are strokes


class LabelledPixels:
    def __init__(self, labels: Sequence[Array]) -> None:
        """`labels` has one (H, W) uint8 array per tile, in which 0 is unlabelled."""
        counts = np.array([np.bincount(plane[plane > 0], minlength=256) for plane in labels])
        self.class_ids = np.flatnonzero(counts.sum(0))
        if not len(self.class_ids):
            raise InputError("Cannot learn: no labelled pixel holds data.")
        self._counts = counts[:, self.class_ids]
        self.fractions = (self._counts.sum(0) / counts.sum()).astype(np.float32)
        self._candidates, densities = {}, np.zeros(len(labels))
        self._border_counts = np.zeros(len(labels))
        for index in np.flatnonzero(counts.any(1)).tolist():
            near_class, near_other = sampling.find_borders(np, labels[index])
            densities[index] = sampling.estimate_density(np, labels[index], near_class, near_other)
            indices, masks = list_candidates(labels[index], self.class_ids)
            self._candidates[index] = indices, masks, near_class.ravel()[indices]
            self._border_counts[index] = np.count_nonzero(near_class)
        self.density = np.float32(np.average(densities, weights=counts.sum(1)))
        self.is_mask = bool(self.density >= MIN_MASK_DENSITY)

    def select(self, count: float) -> tuple[dict[int, Array], Array, Array]:
        """Draw at least `count` pixels, in whole batches.

        Returns the flat indices per labelled tile, and the two weights of `sampling.select_labels`.
        """
        indices, all_weights = {}, []
        for index, candidates in self._candidates.items():
            shares = self._counts[index] / self._counts.sum(0)
            batch_count = max(np.ceil(count * shares.mean() / BATCH_SIZE - 1e-6), 1)
            indices[index], weights, border = sampling.select_labels(
                np, *candidates, BATCH_SIZE * int(batch_count)
            )
            border_share = self._border_counts[index] / (self._border_counts.sum() or 1)
            all_weights.append([weights * shares[:, None], border * border_share])
        weights, border = np.dstack(all_weights).astype(np.float32)
        return indices, weights, border


def list_candidates(labels: Array, class_ids: Array) -> tuple[Array, Array]:
    """Return flat indices of a limited number of each class's pixels, and (classes, n) masks.

    A mask's value is the number of pixels that the candidate stands for.
    """
    flat, limit = labels.ravel(), CANDIDATE_COUNT // max(len(class_ids), 4)
    labelled = np.flatnonzero(flat)
    values, rng = flat[labelled], np.random.default_rng(0)
    chosen, multiplicities = [], []
    for class_id in class_ids:
        members = labelled[values == class_id]
        multiplicities.append(max(len(members) / limit, 1))
        if len(members) > limit:
            members = members[
                ((np.arange(limit) + rng.random(limit)) * multiplicities[-1]).astype(int)
            ]
        chosen.append(members)
    indices = np.concatenate(chosen)
    return indices, (flat[indices] == class_ids[:, None]) * np.array(multiplicities, np.float32)[
        :, None
    ]
