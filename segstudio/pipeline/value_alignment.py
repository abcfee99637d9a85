"""Aligning the class centres of knowledge with a target's pixel values."""

from typing import NamedTuple

import numpy as np

from segstudio.arrays import Array
from segstudio.image import Image
from segstudio.knowledge import Knowledge
from segstudio.methods.mec import soft_minimum
from segstudio.methods.samples import sq_distances
from segstudio.progress import Progress
from segstudio.supervised.alignment import align_tone, list_depth_gains, list_plausible_gains
from segstudio.supervised.tone import RESIDUAL_FLOOR, SLICE_COUNT, Histograms

SAMPLE_COUNT = 4000
DENOISED_STD_FACTORS = (0.15, 0.35, 0.7, 1.4)  # of a class's standard deviation in the source
NOISE_CHANGE_COST = 0.4  # in the unit of `Tone.cost`

# Three Gaussians of equal variance that sum to a standard normal, to its fourth moment.
SLICE_MEANS = np.array([-1.4, 0, 1.4])
SLICE_WEIGHTS = np.array([1, 4, 1]) / 6
SLICE_VARIANCE = 1 - SLICE_WEIGHTS @ SLICE_MEANS**2

MIN_PRESENCE_GAIN = 0.003  # log-likelihood per sample that a class must add to count as present
PRESENCE_ITERATION_COUNT = 4
CLASS_VARIANCE_RANGE = (0.1, 2.0)  # relative to the class's variance in the source


class IntensityTransform(NamedTuple):
    """target = `gain` × source + `offset`; `depth_gain` is the factor due to bit depth."""

    gain: float
    offset: float
    depth_gain: float


def fit_intensity_transform(
    knowledge: Knowledge, image: Image, denoised: Array, weights: Array, progress: Progress
) -> IntensityTransform:
    """Fit one gain and one offset for all bands, with the class fractions left free.

    If the target has the source's noise, its raw values match the classes' standard deviations,
    which determines the gain even when classes are absent. Otherwise the `denoised` samples are
    fitted, with standard deviations scaled by each of `DENOISED_STD_FACTORS`.

    Parameters
    ----------
    denoised : ndarray, shape (bands, n)
        Samples of `image` after smoothing, in its units.
    weights : ndarray, shape (n,)
        The relative number of pixels that each sample represents.
    """
    # The bands share one histogram, so that colour differences between classes count too.
    bands = np.linspace(0, image.bands - 1, min(image.bands, SLICE_COUNT)).round().astype(int)
    is_known = knowledge.shares > 0
    unit = knowledge.scaling.scale[0]
    black = -float(np.mean(knowledge.scaling.offset)) / unit
    means = knowledge.centres[is_known][:, bands] / unit + black
    stds = knowledge.spreads[is_known][:, bands] / unit
    peak = (np.abs(knowledge.centres) + 2 * knowledge.spreads)[is_known].max()
    depth_gains = list_plausible_gains(knowledge.pixel_type, peak, image)

    raw = image.table[:, image.sample(SAMPLE_COUNT)]
    cumulative = np.cumsum(weights, dtype=float)
    ranks = (np.arange(SAMPLE_COUNT) + 0.5) / SAMPLE_COUNT * cumulative[-1]
    resampled = denoised[:, np.searchsorted(cumulative, ranks)]
    hypotheses = [(raw, 1.0, 0.0)]
    hypotheses += [(resampled, factor, NOISE_CHANGE_COST) for factor in DENOISED_STD_FACTORS]

    fits: list[tuple[float, float, float]] = []
    for index, (samples, std_factor, prior_cost) in enumerate(hypotheses):
        if fits and min(fits)[0] <= np.log(RESIDUAL_FLOOR) + prior_cost:
            continue  # even a perfect fit would cost more
        progress(index / len(hypotheses), "Adapting the knowledge")
        histograms = _slice_gaussians(means, std_factor * stds)
        values = samples[bands].astype(float).ravel() / unit
        tone, scale = align_tone(histograms, knowledge.shares[is_known], black, values, depth_gains)
        gain = scale * float(tone.gain)
        offset = scale * unit * float(tone.shift + (tone.gain - 1) * black)
        fits.append((float(tone.cost) + prior_cost, gain, offset))
    _, gain, offset = min(fits)
    type_gains = list_depth_gains(knowledge.pixel_type, image.dtype.name)
    depth_gain = min(type_gains, key=lambda type_gain: abs(np.log(gain / type_gain)))
    return IntensityTransform(gain, offset, depth_gain)


def _slice_gaussians(means: Array, stds: Array) -> Histograms:
    """Cut (classes, bands) Gaussians into slices, so that their widths constrain the gain."""
    slice_means = (means[..., None] + stds[..., None] * SLICE_MEANS).reshape(len(means), -1)
    variances = np.repeat(SLICE_VARIANCE * stds**2, len(SLICE_MEANS), axis=1)
    weights = np.tile(SLICE_WEIGHTS, means.shape) / means.shape[1]
    return Histograms(slice_means, variances, weights)


def find_present_classes(centres: Array, stds: Array, samples: Array, weights: Array) -> Array:
    """Return the indices of the classes that the samples need, by backward elimination.

    Parameters
    ----------
    centres, stds : ndarray, shape (classes, bands)
        The aligned source classes, in a unit in which the source's standard deviation is about 1.
    samples : ndarray of float32, shape (bands, n)
    weights : ndarray, shape (n,)
        They sum to 1.
    """
    band_count = len(samples)
    distances = sq_distances(samples, centres) / band_count
    median_distance = np.quantile(distances.min(0), 0.5, weights=weights, method="inverted_cdf")
    # The upper limit allows for noise that the source lacks.
    min_variances, max_variances = np.outer(CLASS_VARIANCE_RANGE, (stds**2).mean(1)) + 1e-3
    max_variances += 3 * median_distance

    def compute_cost(indices: Array) -> float:
        """The negative log-likelihood per sample, with fractions and variances fitted by EM."""
        subset = distances[indices]
        responsibilities = subset.argmin(0) == np.arange(len(indices))[:, None]
        for _ in range(PRESENCE_ITERATION_COUNT):
            fractions = responsibilities @ weights + 1e-12
            variances = (responsibilities * subset) @ weights / fractions
            variances = variances.clip(min_variances[indices], max_variances[indices])[:, None]
            costs = band_count / 2 * (subset / variances + np.log(variances))
            costs -= np.log(fractions)[:, None]
            responsibilities, sample_costs = soft_minimum(costs.astype(np.float32), 1)
        return float(sample_costs @ weights)

    indices = np.arange(len(centres))
    full_cost = compute_cost(indices)
    while len(indices) > 1:
        costs = [compute_cost(np.delete(indices, index)) for index in range(len(indices))]
        if min(costs) - full_cost > MIN_PRESENCE_GAIN:
            break
        indices = np.delete(indices, np.argmin(costs))
    return indices
