"""Chooses how an image is encoded: its normalization, tone, zoom and patch size."""

import math
from dataclasses import dataclass, field

import numpy as np

from segstudio.arrays import Array
from segstudio.auto import noise
from segstudio.features.base import filled
from segstudio.filters import blur
from segstudio.image import Image
from segstudio.supervised.alignment import align_tone, list_depth_gains, list_plausible_gains
from segstudio.supervised.encoding import Encoding
from segstudio.supervised.features import (
    CONTRAST_RANGE,
    SMOOTHING_SIGMAS,
    Exposure,
    measure_exposure,
)
from segstudio.supervised.model import ToneChange
from segstudio.supervised.normalization import Normalization, fit_normalization
from segstudio.supervised.source import SourceModel
from segstudio.supervised.tone import NORMAL_QUANTILES, Tone
from segstudio.supervised.tone_curve import fit_tone_curve

SAMPLE_COUNT = 30_000
NOISE_WINDOW = 512
FRACTION_RESIDUAL_SCALE = 0.15
GRID_SIZE = 32  # backbone patches per side of a square image, within the limits below
PATCH_SIZE_RANGE = (9.0, 48.0)
PATCH_RATIO_RANGE = (0.6, 2.0)  # of a target's patch size to the source's


@dataclass(frozen=True, eq=False)
class Preparation:
    encoding: Encoding
    noise_variance: float  # of the aligned brightness
    tone: Tone | None = None  # None for a first source
    tone_change: ToneChange = field(default_factory=ToneChange)


def prepare_source(sample: Image, slice_shape: tuple[int, ...], has_backbone: bool) -> Preparation:
    """Prepare an image that defines the classes. `sample` stands for it in statistics."""
    rows = sample.table[:, sample.sample(SAMPLE_COUNT)].T
    normalization = fit_normalization(rows)
    exposure = measure_exposure(np, normalization.apply(rows), np.float32(0))
    patch_size = _choose_patch_size(math.prod(slice_shape)) if has_backbone else None
    encoding = Encoding(normalization, exposure, (1.0, 1.0), patch_size)
    return Preparation(encoding, _measure_noise(sample, normalization))


def prepare_target(
    sample: Image,
    slice_shape: tuple[int, ...],
    source: SourceModel,
    source_type: str,
    zoom: tuple[float, float],
    labels: Array | None = None,
) -> Preparation:
    """Prepare an image for `source`, which was learned on pixels of `source_type`.

    With the `labels` of `sample`, only the classes that both images show decide the tone.
    """
    tone, gain, offset, brightness = _align_sample(sample, source, source_type, zoom, labels)
    normalization = source.normalization.compensate(gain, offset)
    noise_variance = _measure_noise(sample, normalization) * min(math.prod(zoom), 1)
    blurred_excess = max(noise_variance - source.noise_variance, 0) / (
        4 * math.pi * SMOOTHING_SIGMAS[0] ** 2
    )
    aligned = (brightness - offset) / gain + source.normalization.black[0]
    is_changed = (tone.gain, tone.shift) != (1, 0)
    curve, fractions = fit_tone_curve(
        source.histograms,
        source.summary.fractions,
        tone.fractions,
        aligned,
        blurred_excess,
        is_changed,
    )
    normalization, tone = normalization._replace(curve=curve), tone._replace(fractions=fractions)
    rows = sample.table[:, sample.sample(SAMPLE_COUNT)].T
    exposure = measure_exposure(np, normalization.apply(rows), tone.residual)
    exposure = _discount_fractions(exposure, source, tone.fractions)
    patch_size = None
    if source.patch_size:
        limits = np.multiply(PATCH_RATIO_RANGE, source.patch_size)
        patch_size = float(
            np.clip(_choose_patch_size(math.prod(slice_shape) * math.prod(zoom)), *limits)
        )

    if curve[1].any():
        gain, offset = _linearize_curve(curve, aligned, gain, offset, source.normalization.black[0])
    type_gains = list_depth_gains(source_type, sample.dtype.name)
    depth_gain = min(type_gains, key=lambda type_gain: abs(math.log(gain / type_gain)))
    stretch = gain / depth_gain - 1
    drift = math.hypot(stretch, offset / depth_gain - stretch * source.normalization.black[0])
    change = ToneChange(1 + stretch, float(offset / source.normalization.mixing[0].sum()), drift)
    encoding = Encoding(normalization, exposure, zoom, patch_size)
    return Preparation(encoding, noise_variance, tone, change)


def _linearize_curve(
    curve: tuple[Array, Array], aligned: Array, gain: float, offset: float, black: float
) -> tuple[float, float]:
    """Fold into `gain` and `offset` the secant of `curve` around the `aligned` samples."""
    levels = np.median(aligned) + np.array([-1, 1])
    slope, intercept = np.polyfit(levels + np.interp(levels, *curve) - black, levels - black, 1)
    return gain * float(slope), offset + gain * float(intercept)


def _discount_fractions(exposure: Exposure, source: SourceModel, fractions: Array) -> Exposure:
    """Remove from `exposure` what the target's other class `fractions` explain.

    Standardizing a target that lacks a class would otherwise move the remaining ones.
    """
    moments = source.statistics.value_moments[0]
    moments = moments / moments[:, :1, :1]
    means = moments[:, 0, 1:]
    stds = np.sqrt((np.diagonal(moments, 0, 1, 2)[:, 1:] - means**2).clip(0))
    points = np.sinh(means[..., None] + stds[..., None] * NORMAL_QUANTILES).clip(-6, 6)

    def compute_moments(weights: Array) -> tuple[Array, Array]:
        mean = weights @ points.mean(2)
        return mean, np.sqrt((weights @ ((points - mean[:, None]) ** 2).mean(2)).sum() + 1e-4)

    (source_mean, source_std), (mean, std) = map(
        compute_moments, (source.summary.fractions, fractions)
    )
    # The aligned histogram tells the fractions only as far as it matches the source's.
    weight = 1 / (1 + (exposure.residual / FRACTION_RESIDUAL_SCALE) ** 2)
    scale = exposure.std / (std / source_std) ** weight
    shift = weight * (mean - source_mean) * np.clip(scale, *CONTRAST_RANGE)
    return Exposure(
        (exposure.mean - shift).astype(np.float32), np.float32(scale), exposure.residual
    )


def _align_sample(
    sample: Image,
    source: SourceModel,
    source_type: str,
    zoom: tuple[float, float],
    labels: Array | None,
) -> tuple[Tone, float, float, Array]:
    """Return the tone, the whole gain and offset, and the brightness samples that they fit."""
    histograms, fractions = source.histograms, source.summary.fractions
    weights, black = source.normalization.mixing[0], float(source.normalization.black[0])
    levels = np.abs(histograms.means - black) + 2 * np.sqrt(histograms.variances)
    peak = float(levels[histograms.weights > 0].max() / weights.sum())
    depth_gains = list_plausible_gains(source_type, peak, sample)
    indices = sample.sample(SAMPLE_COUNT)
    if labels is not None:
        is_shared = np.isin(
            labels if sample.valid is None else labels * sample.valid, source.class_ids
        )
        if not is_shared.any():
            gain = list_depth_gains(source_type, sample.dtype.name)[0]
            return (
                build_identity_tone(fractions),
                gain,
                0.0,
                _measure_brightness(sample, weights, zoom, indices),
            )
        indices = Image(sample.pixels, is_shared).sample(SAMPLE_COUNT)
        fractions = (labels.ravel()[indices] == source.class_ids[:, None]).mean(1, np.float32)
        histograms = histograms._replace(weights=histograms.weights * (fractions > 0)[:, None])
    brightness = _measure_brightness(sample, weights, zoom, indices)
    tone, unit = align_tone(histograms, fractions, black, brightness, depth_gains)
    gain, shift = float(tone.gain), float(tone.shift)
    return tone, unit * gain, unit * (shift + (gain - 1) * black), brightness


def build_identity_tone(fractions: Array) -> Tone:
    zero = np.float32(0)
    return Tone(gain=zero + 1, shift=zero, residual=zero, fractions=fractions, cost=zero)


def _measure_brightness(
    image: Image, weights: Array, zoom: tuple[float, float], indices: Array
) -> Array:
    """Return the blurred, weighted sum of the bands at flat `indices`, in float64."""
    rows = image.table[:, indices].T
    centre = rows.mean(0, float)
    scale = float((rows - centre).std()) * np.abs(weights).sum() or 1.0
    centred = Normalization(centre, weights[None] / scale, np.zeros(1)).apply(filled(image))[0]
    sigma_y, sigma_x = (SMOOTHING_SIGMAS[0] / factor for factor in zoom)
    return (
        scale * blur(centred, (sigma_y, sigma_x)).ravel()[indices].astype(float) + weights @ centre
    )


def _measure_noise(image: Image, normalization: Normalization) -> float:
    pixels = np.moveaxis(noise.middle(np.moveaxis(filled(image), 2, 0), NOISE_WINDOW), 0, 2)
    return float(noise.noise_variance(normalization.apply(pixels)[:1]))


def _choose_patch_size(pixel_count: float) -> float:
    return float(np.clip(math.sqrt(pixel_count) / GRID_SIZE, *PATCH_SIZE_RANGE))
