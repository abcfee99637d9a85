"""Texture on a grid of cells: Gabor energies, and the shape of the local histogram."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from segstudio.arrays import Array
from segstudio.features.base import FeatureMap, FeatureSet, Where, filled, positions
from segstudio.features.gabor_bank import BANK, ORIENTATIONS, PADDING, RATIO, Filter, Spectrum
from segstudio.filters import blur, blur_all, cell_centres, pool, resample
from segstudio.image import Image
from segstudio.knowledge import Knowledge, Scaling
from segstudio.parallel import thread_map
from segstudio.progress import Progress, beat

FILTERS = BANK + [Filter(gabor.frequency / RATIO, gabor.angle) for gabor in BANK[-ORIENTATIONS:]]
QUIET = 0.03  # magnitudes below this share of the image's spread hardly differ in the logarithm
MAX_COLOURS = 6
LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)  # quantiles of the grey, at which the local histogram is read
WINDOW = 3.0  # sigma in pixels of the features that published methods and knowledge see


@dataclass(frozen=True, eq=False)
class TextureGrid:
    """Planes with one value per `cell` × `cell` pixels of `grey`, the image over its `spread`.

    `named` (log magnitudes, then local colours) is in the image's units, so it compares between
    images. `extra` is relative to this image, or to the one that it is measured `like`.
    """

    grey: Array
    offset: float
    spread: float
    levels: list[float]
    cell: int
    named: Array
    extra: Array
    like: TextureGrid | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.named.shape[1:]

    @property
    def standardised(self) -> Array:
        return self._standard[0]

    @cached_property
    def _standard(self) -> tuple[Array, list[tuple[float, float]]]:
        """The planes, and the mean and spread that were taken out of each."""
        sources = [*self.named, *self.extra]
        planes = np.empty((len(sources), *self.shape), np.float32)
        known = self.like._standard[1] if self.like else None

        def fill(index: int) -> tuple[float, float]:
            plane = sources[index]
            if index < len(FILTERS):
                plane = np.log(np.exp(plane - np.float32(np.log(self.spread))) + 0.9 * QUIET)
            mean, spread = known[index] if known else _moments(plane)
            planes[index] = (plane - mean) / spread
            return mean, spread

        return planes, thread_map(fill, range(len(planes)))


def _moments(plane: Array) -> tuple[float, float]:
    """A constant plane's spread is infinite, so that it becomes exactly 0."""
    return float(plane.mean(dtype=float)), float(plane.std()) if np.ptp(plane) else np.inf


def colour_groups(bands: int) -> list[Array]:
    return np.array_split(np.arange(bands), min(bands, MAX_COLOURS))


def shrunk_colours(
    pixels: Array, zoom: int, offset: float | None = None
) -> tuple[list[Array], float]:
    """Float32 planes of up to six groups of bands, less the offset that is returned too."""
    offset = float(pixels[::8, ::8].mean(dtype=float)) if offset is None else offset
    colours = []
    for group in colour_groups(pixels.shape[2]):
        bands = pixels[..., group[0]] if len(group) == 1 else pixels[..., group].mean(2, float)
        centred = np.empty(bands.shape, np.float32)
        np.subtract(bands, np.float64(offset), out=centred, casting="same_kind")
        colours.append(pool(centred, zoom))
        beat()
    return colours, offset


def measure_texture(
    pixels: Array, zoom: int, progress: Progress, like: TextureGrid | None = None
) -> TextureGrid:
    """Describe (H, W, bands) pixels. Shrinking them `zoom` times shows the bank coarser detail."""
    colours, offset = shrunk_colours(pixels, zoom, like.offset if like else None)
    grey = np.mean(colours, axis=0)
    spread = like.spread if like else float(grey[::2, ::2].std(dtype=float)) or 1.0
    grey /= np.float32(spread)
    progress(0, "Measuring texture")
    levels = like.levels if like else np.quantile(grey[::3, ::3], LEVELS).tolist()
    # The cell is the smallest that the work can afford.
    cell = like.cell if like else int(np.clip(round(np.sqrt(grey.size) / 180), 1, 4))
    spectrum = Spectrum(grey)
    centres = [cell_centres(side, cell) + PADDING for side in grey.shape]

    def energy(gabor: Filter) -> list[Array]:
        magnitude, (down, across) = spectrum.magnitude(gabor, 1)
        sigma = float(np.hypot(0.45 * cell, 0.7))
        smooth = blur(magnitude, (sigma * down, sigma * across))
        return [np.log(resample(smooth, centres[0] * down, centres[1] * across) + QUIET / 10)]

    def detail(inner: float, outer: float) -> list[Array]:
        """Contrast, skew and peakedness of one octave."""
        band, spare = blur(grey, inner), blur(grey, outer)
        band -= spare
        size = np.abs(band, out=spare)
        usual = blur(size, 2 * outer)
        contrast = np.log(pool(size, cell, 1) + 0.1)
        band /= np.add(usual, 0.1, out=usual)
        skew = pool(np.tanh(np.multiply(band, 2, out=spare), out=spare), cell, 0.7)
        return [contrast, skew, pool(np.sqrt(np.abs(band, out=band), out=band), cell, 0.7)]

    def above(level: float) -> list[Array]:
        return [pool(np.tanh(4 * (grey - level)), cell, 0.7)]

    jobs = [partial(energy, gabor) for gabor in FILTERS]
    jobs += [partial(detail, *octave) for octave in ((0, 1), (1, 2.5), (2.5, 6))]
    jobs += [partial(above, level) for level in levels]
    done = thread_map(lambda job: job(), jobs, progress, "Measuring texture")
    planes = [plane for made in done for plane in made]
    named = [plane + np.float32(np.log(spread)) for plane in planes[: len(FILTERS)]]
    named += [pool(colour, cell, 0.7) + np.float32(offset) for colour in colours]
    extra = np.array(planes[len(FILTERS) :])
    return TextureGrid(grey, offset, spread, levels, cell, np.array(named), extra, like)


def texture_grid(image: Image, zoom: int, progress: Progress) -> TextureGrid:
    return image.remember(
        ("texture grid", zoom), lambda: measure_texture(filled(image), zoom, progress)
    )


class Texture(FeatureSet):
    """Logarithms of 36 Gabor magnitudes, and the local colour, averaged over a window."""

    noise_shares = tuple(np.linspace(0, 0.9, 10))

    def __init__(self, name: str, title: str, zoom: int) -> None:
        self.name, self.title, self.zoom, self.halo = name, title, zoom, 96 * zoom

    def compute(self, image: Image, progress: Progress) -> FeatureMap:
        return self.on(texture_grid(image, self.zoom, progress), image.shape)

    def like(self, piece: Image, sample: Image, progress: Progress) -> FeatureMap:
        known = texture_grid(sample, self.zoom, progress)
        return self.on(measure_texture(filled(piece), self.zoom, progress, known), piece.shape)

    def on(self, grid: TextureGrid, shape: tuple[int, int]) -> FeatureMap:
        planes = blur_all(grid.named, WINDOW / grid.cell)
        cell = grid.cell * self.zoom
        names = [Filter(gabor.frequency / self.zoom, gabor.angle).name for gabor in FILTERS]
        names += [f"Local mean {group + 1}" for group in range(len(planes) - len(names))]
        table, (height, width) = planes.reshape(len(planes), -1), shape

        def at(where: Where) -> Array:
            rows, columns = np.divmod(positions(where, height * width), width)
            return table.take(rows // cell * planes.shape[2] + columns // cell, 1)

        return FeatureMap(at, names)

    def count(self, bands: int) -> int:
        return len(FILTERS) + len(colour_groups(bands))

    def exposed(self, centres: Array, gain: float, offset: float, noise: float) -> Array:
        logs, colours = np.split(centres, [len(FILTERS)], axis=1)
        # A Rayleigh magnitude's typical square is about 0.7 of its mean square.
        floor = 0.7 * (noise / self.zoom) ** 2 * np.array([gabor.noise_gain for gabor in FILTERS])
        return np.c_[0.5 * np.log(gain**2 * np.exp(2 * logs) + floor), gain * colours + offset]

    def tones(
        self, source: Knowledge, target: Scaling, block: Array, weights: Array
    ) -> list[tuple[float, float]]:
        before, after = (
            np.split(np.array(s.offset), [len(FILTERS)]) for s in (source.scaling, target)
        )
        contrast = float(np.exp(np.mean(after[0][-18:] - before[0][-18:])))  # where noise is least
        return [(gain, float(np.mean(after[1] - gain * before[1]))) for gain in (1.0, contrast)]

    def scales(self, spreads: Array) -> Array:
        logs, colours = np.split(spreads, [len(FILTERS)])
        return np.r_[np.maximum(logs, 0.15), np.where(colours > 0, colours, 1)]

    def scales_after(self, scales: Array, gain: float) -> Array:
        return np.r_[scales[: len(FILTERS)], gain * scales[len(FILTERS) :]]
