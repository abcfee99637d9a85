"""What was learned from source images, as it is saved in a JSON file."""

import base64
import math
import os
import zlib
from typing import Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from segstudio.arrays import Array
from segstudio.atomic import replacing
from segstudio.classes import MAX_CLASSES, ClassStyle
from segstudio.errors import InputError

FORMAT = "segstudio-knowledge"
VERSION = 2
MAX_BYTES = 200_000_000


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class KnownClass(ClassStyle, _Record):
    """A class's mean and standard deviation per feature, unscaled, and its share of the source."""

    share: float = Field(ge=0, le=1)
    centre: tuple[float, ...]
    spread: tuple[float, ...]


class Scaling(_Record):
    """Methods see (feature - offset) / scale, so that their defaults suit any unit."""

    offset: tuple[float, ...]
    scale: tuple[PositiveFloat, ...]

    def apply(self, rows: Array) -> Array:
        return (rows - np.array(self.offset)) / self.scale

    def undo(self, rows: Array) -> Array:
        return rows * self.scale + self.offset


class Example(_Record):
    """Labelled values, (height, width, bands): little-endian, deflated and in Base64."""

    height: int = Field(ge=1, le=10**6)
    width: int = Field(ge=1, le=10**6)
    bands: int = Field(ge=1)
    pixel_type: str = Field(pattern="^(u?int(8|16|32|64)|float(32|64))$")
    pixels: str = Field(repr=False)
    labels: str = Field(repr=False)

    @classmethod
    def of(cls, pixels: Array, labels: Array) -> Self:
        height, width, bands = pixels.shape
        packed = [
            base64.b64encode(zlib.compress(array.tobytes(), 3)).decode()
            for array in (pixels.astype(pixels.dtype.newbyteorder("<")), labels.astype(np.uint8))
        ]
        return cls(
            height=height,
            width=width,
            bands=bands,
            pixel_type=pixels.dtype.name,
            pixels=packed[0],
            labels=packed[1],
        )

    def arrays(self) -> tuple[Array, Array]:
        """Return (height, width, bands) pixels and (height, width) labels."""
        pixels, labels = (
            zlib.decompressobj().decompress(base64.b64decode(text), MAX_BYTES)
            for text in (self.pixels, self.labels)
        )
        shape = (self.height, self.width)
        stored = np.dtype(self.pixel_type).newbyteorder("<")
        values = np.frombuffer(pixels, stored).reshape(*shape, self.bands)
        numbers = np.frombuffer(labels, np.uint8).reshape(shape)
        return values.astype(self.pixel_type), numbers.copy()


class PackedArray(_Record):
    """Little-endian float32 values in Base64."""

    shape: tuple[PositiveInt, ...]
    data: str = Field(repr=False)

    @classmethod
    def from_array(cls, values: Array) -> Self:
        data = base64.b64encode(np.asarray(values, "<f4").tobytes()).decode()
        return cls(shape=values.shape, data=data)

    def to_array(self) -> Array:
        return np.frombuffer(base64.b64decode(self.data), "<f4").reshape(self.shape)

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if len(self.data) != 4 * math.ceil(4 * math.prod(self.shape) / 3):
            raise ValueError(f"its data does not have the shape {self.shape}")
        if not np.isfinite(self.to_array()).all():
            raise ValueError("its data is not finite")
        return self


class SupervisedRecord(_Record):
    """The saved form of `supervised.source.SourceModel`: moments and weights, never pixels.

    `weights` and `backbone` name the networks whose features the `arrays` describe.
    """

    weights: str
    backbone: str | None
    patch_size: float | None = Field(ge=1, le=1000)
    class_ids: tuple[PositiveInt, ...] = Field(min_length=1)
    source_count: PositiveInt
    density: float = Field(ge=0, le=1)
    second_trust: float = Field(ge=0, le=1)
    noise_variance: float = Field(ge=0)
    centre: tuple[float, ...] = Field(repr=False)
    mixing: tuple[tuple[float, ...], ...] = Field(min_length=1, repr=False)
    arrays: dict[str, PackedArray] = Field(repr=False)

    def __hash__(self) -> int:
        return hash(tuple(self.arrays.values()))


class Knowledge(_Record):
    """Class centres with all that is needed to compare another image with them."""

    format: Literal["segstudio-knowledge"] = "segstudio-knowledge"
    version: int = Field(VERSION, ge=VERSION, le=VERSION)
    sources: tuple[str, ...]
    bands: int = Field(ge=1)
    chosen_bands: tuple[PositiveInt, ...] | None = None  # of the source's `source_bands`
    source_bands: PositiveInt | None = None
    band_names: tuple[str, ...] = ()  # of the `bands`, if the source named them
    pixel_size: tuple[PositiveFloat, PositiveFloat] | None = None  # height and width in metres
    pixel_type: str
    pixel_spread: float = Field(ge=0)
    features: str
    scaling: Scaling
    classes: tuple[KnownClass, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    mask_values: tuple[int, ...] = ()  # each class's value in the masks that it was learned from
    deep: bool = False
    samples: Example | None = None  # n × 1 × features, for the methods that pool a source
    supervised: SupervisedRecord | None = None  # from strokes or masks

    @model_validator(mode="after")
    def _same_lengths(self) -> Self:
        rows = [self.scaling.offset, self.scaling.scale]
        rows += [row for known in self.classes for row in (known.centre, known.spread)]
        if len({len(row) for row in rows}) != 1:
            raise ValueError("its centres, spreads and scaling differ in length")
        if len(self.band_names) not in (0, self.bands):
            raise ValueError(f"band_names does not have {self.bands} entries")
        if self.samples:
            check_example(self.samples, len(rows[0]), len(self.classes))
        return self

    @property
    def without_band_choice(self) -> Self:
        return self.model_copy(
            update={"chosen_bands": None, "source_bands": None, "band_names": ()}
        )

    @property
    def centres(self) -> Array:
        """(classes, features), unscaled."""
        return np.array([known.centre for known in self.classes])

    @property
    def spreads(self) -> Array:
        return np.array([known.spread for known in self.classes])

    @property
    def shares(self) -> Array:
        return np.array([known.share for known in self.classes])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write readable JSON. A failed write leaves an earlier file whole."""
        content = self.model_dump_json(indent=2).encode() + b"\n"
        if len(content) > MAX_BYTES:  # it would not open again
            raise InputError(
                f"Cannot write {path}: the knowledge is over {MAX_BYTES // 10**6} MB. Learn from "
                "fewer images or bands."
            )
        with replacing(path) as file:
            file.write(content)


def check_example(example: Example, band_count: int, class_count: int) -> None:
    """Raise ValueError unless `example` is complete and within both counts."""
    try:
        pixels, labels = example.arrays()
    except ValueError, zlib.error:
        raise ValueError("the pixels of an example are cut short") from None
    is_known = example.bands == band_count and 0 < labels.max() <= class_count
    if not (is_known and np.isfinite(pixels).all()):
        raise ValueError("an example does not match its bands or classes")
