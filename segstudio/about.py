"""What a file says of its pixels, and what the user says of a file."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field, field_validator

from segstudio.settings import Settings

Stack = Literal["volume", "series", "separate"]
Unit = Literal["Å", "nm", "µm", "mm", "cm", "m", "km", "in", "ft"]
Ground = Literal["flat", "degrees", "mercator", "web mercator", "unknown"]

METRES: dict[Unit, float] = {
    "Å": 1e-10,
    "nm": 1e-9,
    "µm": 1e-6,
    "mm": 1e-3,
    "cm": 1e-2,
    "m": 1,
    "km": 1e3,
    "in": 0.0254,
    "ft": 0.3048,
}
SPELLINGS: dict[str, Unit] = {
    **{unit.lower(): unit for unit in METRES},
    **dict.fromkeys(("um", "μm", "micron", "micrometer", "micrometre"), "µm"),
    **dict.fromkeys(("a", "angstrom"), "Å"),
    **dict.fromkeys(("nanometer", "nanometre"), "nm"),
    **dict.fromkeys(("millimeter", "millimetre"), "mm"),
    **dict.fromkeys(("centimeter", "centimetre"), "cm"),
    **dict.fromkeys(("meter", "metre"), "m"),
    "inch": "in",
}
STACKS = {"volume": "slices of a volume", "series": "frames of a series", "separate": "images"}
WGS_84 = (6378137.0, 1 / 298.257223563)


class Reading(Settings):
    """How to take a file. The defaults leave it to the file."""

    stack: Literal["auto", "bands", "volume", "series", "separate"] = Field(
        "auto",
        title="Pages are",
        description="Bands of one image; slices of a volume, which are smoothed together; a series "
        "that shares one model; or separate images.",
    )
    pixel_size: float | None = Field(
        None,
        ge=1e-9,
        le=1e9,
        title="Pixel size",
        description="The side of a pixel, in place of the file's.",
    )
    slice_spacing: float | None = Field(
        None,
        ge=1e-9,
        le=1e9,
        title="Slice spacing",
        description="The step between the slices of a volume, in place of the file's.",
    )
    unit: Unit = Field("µm", title="Unit", description="Of the pixel size and the slice spacing.")

    @field_validator("unit", mode="before")
    @classmethod
    def _usual_spelling(cls, unit: object) -> object:
        return SPELLINGS.get(str(unit).lower(), unit)


@dataclass(frozen=True)
class Scale:
    """A pixel's height `y` and width `x`, and the step `z` between slices, in `unit`.

    `by_resolution` marks a size that came as pixels per inch or centimetre, and goes out as such.
    """

    y: float
    x: float
    z: float | None = None
    unit: Unit = "µm"
    typed: bool = False
    by_resolution: bool = False

    def __str__(self) -> str:
        square = f"{self.x:.6g}" == f"{self.y:.6g}"
        sides = [self.x, self.y, self.z] if self.z else [self.x] if square else [self.x, self.y]
        size = " × ".join(f"{side:.6g}" for side in sides)
        return f"{size} {self.unit}/{'voxel' if self.z else 'pixel'}"


@dataclass(frozen=True)
class Place:
    """Where a map lies.

    `transform` (a, b, c, d, e, f) takes a pixel's top left corner to x = a·column + b·row + c and
    y = d·column + e·row + f. It is None where only control points are known. `ground` says how map
    units turn into areas, and one map unit is `unit_size` metres or degrees. `tags` (GeoTIFF's, by
    code) and `wkt` (a sidecar's) are passed on to exports as they came.
    """

    transform: tuple[float, ...] | None
    crs: str = ""
    ground: Ground = "unknown"
    unit_size: float = 1
    ellipsoid: tuple[float, float] = WGS_84  # semi-major axis in metres, flattening
    tags: tuple[tuple[int, tuple[float, ...] | bytes], ...] = ()
    wkt: str = ""
    epsg: int | None = None


@dataclass(frozen=True)
class About:
    """A stack of several `slices` is held as one tall image, the first slice at the top.

    `pages` counts the planes that `Reading.stack` can take as bands or as slices, and `guessed`
    is true where neither the file nor the user has said which they are. `skipped` counts a file's
    further images of other sizes, and `files` are the absolute paths that were read.
    """

    slices: int = 1
    stack: Stack = "volume"
    band_names: tuple[str, ...] = ()
    scale: Scale | None = None
    place: Place | None = None
    nodata: float | None = None
    pages: int = 1
    guessed: bool = False
    skipped: int = 0
    files: tuple[str, ...] = field(default=(), compare=False)

    @property
    def is_volume(self) -> bool:
        return self.slices > 1 and self.stack == "volume"

    def names(self, bands: int) -> tuple[str, ...]:
        """A name for each band, whether the file has any or not."""
        return self.band_names or tuple(f"Band {band + 1}" for band in range(bands))

    @property
    def taken_as(self) -> str:
        """Such as "6 bands" or "40 slices of a volume"."""
        return f"{self.slices} {STACKS[self.stack]}" if self.slices > 1 else f"{self.pages} bands"

    @property
    def calibration(self) -> str:
        """Such as "0.25 µm/pixel, from the file"."""
        if self.scale:
            return f"{self.scale}, {'as typed' if self.scale.typed else 'from the file'}"
        if self.place and self.place.ground != "unknown":
            return "pixel size varies with latitude"
        return "not calibrated"

    def description(self, shape: tuple[int, int], bands: int, pixel_type: object) -> str:
        """One line for people on an image of this (tall) shape."""
        parts = [f"{shape[1]} × {shape[0] // self.slices} pixels", str(pixel_type)]
        guess = " (a guess)" if self.guessed else ""
        if self.slices > 1:
            parts.append(self.taken_as + guess)
        if bands > 1:
            parts.append(f"{bands} bands" + (guess if self.slices == 1 else ""))
        parts.append(self.calibration)
        if self.place:
            parts.append(self.place.crs or "placed in an unknown CRS")
        if self.nodata is not None:
            parts.append(f"no data at {self.nodata:g}")
        if self.skipped:
            parts.append(f"{self.skipped} other image(s) in the file left out")
        return " · ".join(parts)
