"""The Gabor bank of Manjunath and Ma (1996), computed band by band at reduced size."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy
from numpy.typing import ArrayLike

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.features.base import FeatureMap, FeatureSet, filled
from segstudio.filters import blur, resample
from segstudio.image import Image, check_size
from segstudio.parallel import slices, thread_map
from segstudio.progress import Progress, beat, silent

RATIO = 8**0.25  # between neighbouring scales
ORIENTATIONS = 6
# Widths per unit of frequency, at which neighbouring filters meet at half height.
RADIAL = (RATIO - 1) / (RATIO + 1) / np.sqrt(2 * np.log(2))
ANGULAR = np.tan(np.pi / 12) * np.sqrt(1 / (2 * np.log(2)) - RADIAL**2)
PADDING = 45  # three standard deviations of the widest filter
OVERSAMPLING = 1.7  # a magnitude varies faster than its band does
REACH = 3.3  # standard deviations of a filter's band that are kept


@dataclass(frozen=True)
class Filter:
    """`frequency` is in cycles per pixel, and `angle` points across the stripes."""

    frequency: float
    angle: float

    @property
    def name(self) -> str:
        return f"{1 / self.frequency:.1f} px, {np.degrees(self.angle):.0f}°"

    @property
    def noise_gain(self) -> float:
        """Mean squared response to white noise of variance 1."""
        return float(np.pi * RADIAL * ANGULAR * self.frequency**2)


BANK = [
    Filter(0.4 / RATIO**scale, turn * np.pi / ORIENTATIONS)
    for scale in range(5)
    for turn in range(ORIENTATIONS)
]


class Spectrum:
    """One forward transform of a padded grey image, shared by all filters."""

    def __init__(self, grey: Array) -> None:
        centred = (grey - grey.mean(dtype=float)).astype(np.float32)
        sizes = [scipy.fft.next_fast_len(side + 2 * PADDING) for side in grey.shape]
        margins = [(PADDING, n - side - PADDING) for n, side in zip(sizes, grey.shape, strict=True)]
        padded = np.pad(centred, margins, "reflect")
        self.values: Array = np.empty(padded.shape, np.complex64)

        def transform(source: Array, axis: int, part: slice) -> None:
            lines = np.s_[:, part] if axis == 0 else np.s_[part, :]
            self.values[lines] = scipy.fft.fft(source[lines], axis=axis, norm="forward")

        thread_map(partial(transform, padded, 1), _runs(*padded.shape))
        thread_map(partial(transform, self.values, 0), _runs(*padded.shape[::-1]))
        self.values[0, 0] = 0

    def magnitude(self, gabor: Filter, oversampling: float) -> tuple[Array, tuple[float, float]]:
        """Return the response's magnitude on a coarser grid, and that grid's samples per pixel.

        The response holds only the filter's band, so the band alone is transformed back.
        """
        sin, cos = np.float32(np.sin(gabor.angle)), np.float32(np.cos(gabor.angle))
        height, width = self.values.shape
        rows, fy = _band(height, gabor.frequency, float(sin))
        columns, fx = _band(width, gabor.frequency, float(cos))
        tall, wide = (
            min(scipy.fft.next_fast_len(int(len(bins) * oversampling)), full)
            for bins, full in ((rows, height), (columns, width))
        )
        half_way = np.empty((tall, len(columns)), np.complex64)
        for part in _runs(len(columns), tall):
            along = (fx[part] * cos + fy[:, None] * sin - 1) * np.float32(1 / RADIAL)
            across = (fy[:, None] * cos - fx[part] * sin) * np.float32(1 / ANGULAR)
            band = self.values[np.ix_(rows, columns[part])] * np.exp(-0.5 * (along**2 + across**2))
            half_way[:, part] = scipy.fft.ifft(band, tall, 0, "forward", overwrite_x=True)
            beat()
        magnitude = np.empty((tall, wide), np.float32)
        for part in _runs(tall, wide):
            np.abs(scipy.fft.ifft(half_way[part], wide, 1, "forward"), out=magnitude[part])
            beat()
        return magnitude, (tall / height, wide / width)


def _runs(lines: int, length: int) -> list[slice]:
    """Runs of lines that fit the cache, and leave chances to cancel between them."""
    return slices(lines, 16 * (1 + 4096 // length))


def _band(size: int, frequency: float, direction: float) -> tuple[Array, Array]:
    """Indices of a filter's band along one axis, and their frequencies as multiples of its own."""
    low, high = (np.array([-REACH, REACH]) * ANGULAR + direction) * frequency * size
    bins = np.arange(max(int(low), -(size // 2)), min(int(high), (size - 1) // 2) + 1)
    return bins, (bins / (size * frequency)).astype(np.float32)


def _magnitudes(grey: Array, progress: Progress) -> Array:
    check_size("this image with Gabor features", grey.shape[0], grey.shape[1], len(BANK))
    spectrum = Spectrum(grey)
    planes = np.empty((len(BANK), *grey.shape), np.float32)
    rows, columns = (np.arange(side) + PADDING for side in grey.shape)

    def fill(index: int) -> None:
        magnitude, (down, across) = spectrum.magnitude(BANK[index], OVERSAMPLING)
        sigma = 0.5 / BANK[index].frequency
        smooth = blur(magnitude, (sigma * down, sigma * across))
        resample(smooth, rows * down, columns * across, planes[index])

    thread_map(fill, range(len(BANK)), progress, "Measuring texture")
    return planes


def gabor(grey: ArrayLike) -> Array:
    """Return (H, W, 30) Gabor magnitudes, each smoothed over half its wavelength.

    Feature 6 s + n has the frequency 0.4 / 8^(s/4) and the angle n × 30°.
    """
    if np.ndim(grey) != 2:
        raise InputError(f"Gabor features need a (height, width) array, not {np.shape(grey)}.")
    return np.moveaxis(_magnitudes(filled(Image.from_array(grey))[..., 0], silent), 0, 2)


class Gabor(FeatureSet):
    """The KT-MEC paper's 30 Gabor magnitudes. They see texture and ignore brightness."""

    name = "gabor"
    title = "Gabor magnitudes"
    halo = 80
    noise_shares = tuple(np.linspace(0, 1, 11))

    def compute(self, image: Image, progress: Progress) -> FeatureMap:
        planes = _magnitudes(filled(image).mean(2, float), progress)
        return FeatureMap.of(planes.reshape(len(BANK), -1), [gabor.name for gabor in BANK])

    def count(self, bands: int) -> int:
        return len(BANK)

    def scales(self, spreads: Array) -> Array:
        """One scale for all, or the channels that hold only noise would count as much."""
        return np.full_like(spreads, np.sqrt(np.mean(spreads**2)))

    def exposed(self, centres: Array, gain: float, offset: float, noise: float) -> Array:
        # A Rayleigh magnitude's squared mean is π/4 of its mean square.
        floor = np.pi / 4 * noise**2 * np.array([gabor.noise_gain for gabor in BANK])
        return np.sqrt((gain * centres) ** 2 + floor)
