"""Aligning the class centres of knowledge with a target image's gain, offset and noise."""

from dataclasses import dataclass

import numpy as np

from segstudio.arrays import Array
from segstudio.features import FeatureSet
from segstudio.image import Image
from segstudio.knowledge import Knowledge, Scaling
from segstudio.methods.mec import soft_minimum
from segstudio.methods.samples import Samples, scaled_block, sq_distances
from segstudio.pipeline.numbering import Source
from segstudio.pipeline.solution import Transfer
from segstudio.pipeline.value_alignment import find_present_classes, fit_intensity_transform
from segstudio.progress import Progress, silent

# In nats per sample:
CHANGE_COST = 0.03  # for any change of tone, and thrice that per unit of its size
PRESENCE = 0.003  # what a class must explain to count as present

SAMPLES = 1500


def _misfit(sq: Array, weights: Array, features: int) -> float:
    """Negative log-likelihood per sample under round Gaussians at fixed centres.

    Their shares and common variance are free, so that an absent class costs nothing. A flat
    component takes what belongs to none.
    """
    shares = np.r_[np.full(len(sq), 0.98 / len(sq)), 0.02]
    variance = float(np.quantile(sq.min(0), 0.5, weights=weights, method="inverted_cdf"))
    variance = 2 * variance / features
    for _ in range(10):
        variance = max(variance, 1e-4)
        costs = np.empty((len(sq) + 1, sq.shape[1]), np.float32)
        costs[:-1] = sq / (2 * variance) + features / 2 * np.log(variance)
        costs[-1] = 1.2 * features
        soft, terms = soft_minimum(costs - np.log(shares + 1e-9).astype(np.float32)[:, None], 1)
        shares = soft @ weights
        variance = float((soft[:-1] * sq).sum(0) @ weights / (shares[:-1].sum() + 1e-9)) / features
    return float(terms @ weights + 2 * shares[-1])


def full_scale(pixel_type: str) -> float:
    return {"uint8": 255.0, "uint16": 65535.0}.get(pixel_type, 1.0)


def depth_gain(knowledge: Knowledge, target: Image) -> float:
    """The gain of saving the source in the target's pixel type."""
    return full_scale(target.dtype.name) / full_scale(knowledge.pixel_type)


def unaligned(knowledge: Knowledge) -> Source:
    taught = knowledge.shares > 0
    scale = np.array(knowledge.scaling.scale)
    return Source(knowledge.centres, scale, scale, taught, np.flatnonzero(taught))


@dataclass(frozen=True, eq=False)
class _Target:
    """(features, n) samples under the target's own `scaling`, with weights that sum to 1."""

    block: Array
    weights: Array
    scaling: Scaling

    def cost(self, centres: Array, step: int = 1) -> float:
        sq = sq_distances(self.block, self.scaling.apply(centres))[:, ::step]
        weights = self.weights[::step]
        return _misfit(sq, weights / weights.sum(), len(self.block))

    def present(self, centres: Array, rows: Array) -> Array:
        """Those of the `rows` of `centres` that explain something."""
        whole = self.cost(centres[rows])
        while len(rows) > 1:
            losses = [self.cost(centres[np.delete(rows, i)]) - whole for i in range(len(rows))]
            if min(losses) > PRESENCE:
                break
            rows = np.delete(rows, np.argmin(losses))
        return rows

    def fit(self, centres: Array, spreads: Array) -> float:
        """The share of the samples that are typical of a class."""
        apart = (self.scaling.undo(self.block.T)[:, None] - centres) / spreads
        gaps = (apart**2).mean(2).min(1)
        typical = gaps < 1 + 8 / np.sqrt(min(len(self.block), 4))
        if not typical.any():
            return 0
        # Values that fill the room between the classes are near one of them too, but not as near.
        closeness = min(1.3 / (np.average(gaps[typical], weights=self.weights[typical]) + 1e-9), 1)
        return min(float(self.weights @ typical * closeness), 1)


def align(
    knowledge: Knowledge,
    feature_set: FeatureSet,
    image: Image,
    columns: Array,
    weights: Array,
    progress: Progress = silent,
) -> Source:
    """Map the classes of `knowledge` to the gain, offset and noise of `image`.

    Parameters
    ----------
    columns : ndarray, shape (features, n)
        Samples of the features of `image`; denoised, if the features are its values.
    weights : ndarray, shape (n,)
        The relative number of pixels that each sample represents.
    """
    source = unaligned(knowledge)
    taught = source.taught
    scaling = feature_set.scaling(columns, weights)
    samples = Samples.of(columns, weights, np.array(scaling.offset), np.array(scaling.scale))
    block, counts = samples.sketch(0, 1).blocks[0]
    target = _Target(block, counts / counts.sum(), scaling)
    by_value = feature_set.name == "value"
    if by_value:
        gain, offset, depth = fit_intensity_transform(knowledge, image, columns, weights, progress)
        centres = feature_set.exposed(knowledge.centres, gain, offset, 0)
    else:
        depth = depth_gain(knowledge, image)
        gain, offset, centres = _search_exposure(knowledge, feature_set, image, target, progress)

    # A feature that is quiet in one image and noisy in the other must not count for much.
    target_scale = np.multiply(scaling.scale, samples.variance > 0)
    ruler = scale = np.maximum(feature_set.scales_after(source.scale, gain), target_scale)
    if by_value:
        origin = np.array(scaling.offset)
        present = source.present[
            find_present_classes(
                (centres[taught] - origin) / scale,
                gain * knowledge.spreads[taught] / scale,
                scaled_block(columns, origin, scale),
                weights / weights.sum(),
            )
        ]
    else:  # features that tell the classes apart count most
        within = np.sqrt((knowledge.spreads[taught] ** 2).mean(0))
        within = np.maximum(feature_set.scales_after(within, gain), 0.15 * scale)
        ruler = within**2 / (centres[taught].std(0) + 0.3 * within)
        present = target.present(centres, source.present)

    moved = feature_set.exposed(centres[taught], 1 / depth, 0, 0) - knowledge.centres[taught]
    drift = float(np.sqrt(np.mean((moved / source.scale) ** 2)))
    stds = np.maximum(feature_set.scales_after(knowledge.spreads, gain), 0.12 * scale)
    transfer = Transfer(gain / depth, offset, drift, target.fit(centres[taught], stds[taught]))
    return Source(centres, scale, ruler, taught, present, transfer, stds)


def _search_exposure(
    knowledge: Knowledge, feature_set: FeatureSet, image: Image, target: _Target, progress: Progress
) -> tuple[float, float, Array]:
    """Return the gain and offset of the lowest cost for texture features, and their centres."""
    depth = depth_gain(knowledge, image)
    spread = float(image.table[:, image.sample(4096)].std(dtype=float))
    likely = feature_set.tones(knowledge, target.scaling, target.block, target.weights)
    tones = [(1.0, 0.0), (depth, 0.0), *likely]
    trials = []
    for index, (gain, offset) in enumerate(dict.fromkeys(tones)):
        progress(index / len(tones), "Adapting the knowledge")
        stretch = min(abs(np.log(gain)), abs(np.log(gain / depth)))
        shift = abs(offset) / (gain * knowledge.pixel_spread + 1e-300)
        price = CHANGE_COST * ((stretch + shift > 0) + 3 * min(stretch, 3) + min(shift, 3))
        for noise in feature_set.noise_shares:
            centres = feature_set.exposed(knowledge.centres, gain, offset, noise * spread)
            cost = target.cost(centres[knowledge.shares > 0], 1 + len(target.weights) // SAMPLES)
            trials.append((cost + price * np.sqrt(len(target.block)), gain, offset, centres))
    return min(trials, key=lambda trial: trial[0])[1:]
