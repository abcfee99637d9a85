"""What a result amounts to: each class's share, size, mean value and regions."""

from dataclasses import dataclass

import numpy as np

from segstudio.arrays import Array
from segstudio.image import Box
from segstudio.parallel import kernel, thread_map
from segstudio.pipeline.measure_areas import class_areas
from segstudio.pipeline.measure_regions import region_sizes
from segstudio.pipeline.result import Result
from segstudio.progress import Progress, silent, span

QUANTILES = {"smallest": 0, "10%": 0.1, "median": 0.5, "90%": 0.9, "largest": 1}

Cell = str | int | float | None


@dataclass(frozen=True)
class Measured:
    """One class. `area` is an area or a volume; `means` are per band, in the file's units.

    `region_sizes` says how many regions have each number of pixels, smallest first.
    """

    label: int
    name: str
    pixels: int
    fraction: float
    area: float | None
    means: tuple[float | None, ...]
    region_sizes: dict[int, int]

    @property
    def regions(self) -> int:
        return sum(self.region_sizes.values())

    def region_statistics(self) -> list[float | None]:
        """The mean and the QUANTILES of the regions' sizes, in the unit of `area` or in pixels."""
        if not self.pixels:
            return [None] * (len(QUANTILES) + 1)
        sizes, counts = np.array(list(self.region_sizes.items())).T
        places = np.array(list(QUANTILES.values())) * (self.regions - 1)
        beside = np.floor(places), np.ceil(places)
        low, high = sizes[np.searchsorted(counts.cumsum(), beside, "right")]
        values = np.append(self.pixels / self.regions, low + (high - low) * (places % 1))
        return (values * (1 if self.area is None else self.area / self.pixels)).tolist()


@dataclass(frozen=True)
class Measurements:
    """`unit` is None without a scale. `columns` and `rows` are the table that people see."""

    classes: tuple[Measured, ...]
    band_names: tuple[str, ...]
    quantity: str
    unit: str | None

    @property
    def columns(self) -> list[str]:
        return [
            *("label", "class", "pixels", "fraction"),
            *([f"{self.quantity} ({self.unit})"] if self.unit else []),
            *(f"mean {name}" for name in self.band_names),
            "regions",
            *(f"{name} region ({self.unit or 'pixels'})" for name in ("mean", *QUANTILES)),
        ]

    @property
    def rows(self) -> list[list[Cell]]:
        return [
            [
                *(one.label, one.name, one.pixels, one.fraction),
                *([one.area] if self.unit else []),
                *one.means,
                one.regions,
                *one.region_statistics(),
            ]
            for one in self.classes
        ]


def measure(result: Result, progress: Progress = silent) -> Measurements:
    """Measure every class, the absent ones too, so that tables of several images line up."""
    image, areas = result.image, class_areas(result)
    sums = _band_sums(result, span(progress, 0, 0.6))
    stack = result.plane.reshape(image.about.slices, -1, image.shape[1])
    regions = region_sizes(stack, image.about.is_volume, span(progress, 0.6, 1))
    counted = zip(result.classes, result.counts.tolist(), strict=True)
    classes = tuple(
        Measured(
            label=row + 1,
            name=style.name,
            pixels=pixels,
            fraction=float(result.fractions[row]),
            area=float(areas.values[row]) if areas else None,
            means=tuple(total / pixels if pixels else None for total in sums[row + 1].tolist()),
            region_sizes=regions.get(row + 1, {}),
        )
        for row, (style, pixels) in enumerate(counted)
    )
    names = image.about.names(image.bands)
    if areas is None:
        return Measurements(classes, names, "area", None)
    return Measurements(classes, names, areas.quantity, areas.unit)


def _band_sums(result: Result, progress: Progress) -> Array:
    def of_tile(box: Box) -> Array:
        sums = np.zeros((len(result.classes) + 1, result.image.bands))
        _add_up(result.image.cropped(box).pixels, result.plane[box].copy(), sums)
        return sums

    return np.sum(thread_map(of_tile, result.image.tiles(), progress, "Measuring values"), axis=0)


@kernel
def _add_up(pixels: Array, labels: Array, sums: Array) -> None:
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            for band in range(pixels.shape[2]):
                sums[labels[row, column], band] += pixels[row, column, band]
