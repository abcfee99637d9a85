"""Tone alignment between images whose pixel types or units may differ."""

import math

import numpy as np

from segstudio.arrays import Array
from segstudio.auto.noise import middle, noise_variance
from segstudio.features.base import filled
from segstudio.filters import blur
from segstudio.image import Image
from segstudio.supervised.tone import GAIN_COST, Histograms, Tone, fit_tone

FULL_SCALES = {"uint8": (255,), "uint16": (65535, 16383, 4095, 1023), "int16": (32767, 4095)}
PACKING_GAINS = (4, 16, 64, 257)  # between 8, 10, 12, 14 and 16 bits in one pixel type
PACKING_CHANGE_COST = 1.2
MIN_PEAK_RATIO = 1 / 3  # of the target's highest value to the source's, to choose a bit depth
OBJECT_SIGMAS = (1.5, 5)  # a difference of Gaussians that passes edges, but not shading
MAX_EMPTY_CONTRAST = 1.6  # of that filter's output, in standard deviations of the noise
UNIT_CHANGE_COST = 0.6
UNIT_CHANGE_RATIO = 2.5  # `fit_tone` finds smaller gains from its own starts


def list_depth_gains(source_type: str, target_type: str) -> list[float]:
    """Return the gains of saving the source's values in `target_type`, the likeliest first.

    A 16-bit file often holds 10, 12 or 14 bits, and a conversion may leave the values as they are.
    """
    if source_type == target_type:
        return [1.0]
    source_scales, target_scales = (
        FULL_SCALES.get(name, (1,)) for name in (source_type, target_type)
    )
    gains = [target / source for source in source_scales for target in target_scales]
    return list(dict.fromkeys([*gains, 1.0]))


def list_plausible_gains(source_type: str, source_peak: float, image: Image) -> list[float]:
    """Return the bit-depth gains, without those under which objects would be nearly black.

    The darkest class fits any image that is scaled down far enough, whatever it shows. If no gain
    remains, the ratio of the highest values takes their place. An empty field keeps them all.
    """
    gains = list_depth_gains(source_type, image.dtype.name)
    pixels = image.pixels if image.valid is None else image.pixels[image.valid]
    peak = max(float(pixels.max()), -float(pixels.min()))
    ratio = peak / (source_peak or 1)
    plausible = [gain for gain in gains if ratio >= MIN_PEAK_RATIO * gain]
    if plausible == gains or not peak or _is_empty_field(image, peak):
        return gains
    return plausible or [ratio]


def _is_empty_field(image: Image, peak: float) -> bool:
    """Whether `image`, whose highest value is `peak`, shows only noise and smooth shading."""
    grey = middle(np.moveaxis(filled(image), 2, 0), 1024).mean(0, float)
    grey = ((grey - grey.mean()) / peak).astype(np.float32)
    quantization = 0.5 / peak if image.dtype.kind in "iu" else 0
    noise_std = max(math.sqrt(noise_variance(grey[None])), quantization)
    band_pass = blur(grey, OBJECT_SIGMAS[0]) - blur(grey, OBJECT_SIGMAS[1])
    return bool(np.abs(band_pass).max() <= MAX_EMPTY_CONTRAST * noise_std)


def align_tone(
    histograms: Histograms,
    fractions: Array,
    black: float,
    brightness: Array,
    depth_gains: list[float],
) -> tuple[Tone, float]:
    """Fit the tone under each of `depth_gains`, and under another bit depth or unit.

    `brightness` holds samples of the target in the source's standard deviations, counted from zero
    and not from the source's mean. Returns the best `Tone`, which applies after dividing the target
    by the returned gain.
    """
    weights = histograms.weights * fractions[:, None]
    source_level = math.sqrt(
        (weights * ((histograms.means - black) ** 2 + histograms.variances)).sum()
    )
    target_level = math.sqrt(np.mean(np.minimum(brightness**2, np.quantile(brightness**2, 0.98))))
    ratio = target_level / (source_level + 1e-30) + 1e-30
    distances = np.abs(np.log(ratio / np.array(depth_gains)))
    candidates = dict.fromkeys(depth_gains, 0.0)
    if target_level > 0 and distances.min() > math.log(UNIT_CHANGE_RATIO):
        candidates[ratio] = UNIT_CHANGE_COST + GAIN_COST * min(distances.min(), math.log(8))
        packings = np.array(PACKING_GAINS, float)[:, None] ** [1, -1]
        packing = float(packings.flat[np.abs(np.log(ratio / packings)).argmin()])
        candidates.setdefault(packing, PACKING_CHANGE_COST)
    fits = []
    for gain, cost in candidates.items():
        samples = (brightness / gain + black).clip(-1e4, 1e4).astype(np.float32)
        tone = fit_tone(np, histograms, fractions, np.float32(black), samples)
        fits.append((float(tone.cost) + cost, tone, gain))
    return min(fits, key=lambda fit: fit[0])[1:]
