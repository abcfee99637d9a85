"""An image: its pixels, and which of them hold data."""

import copy
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from segstudio.about import About
from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.parallel import slices
from segstudio.progress import Progress, silent

Box = tuple[slice, slice]  # rows and columns, each with a start and a stop within the image

MAX_PIXELS = 250_000_000
MAX_VALUES = 1_000_000_000  # pixels × bands, or pixels × features
MAX_BANDS = 1024
TILE = 1024
PLAIN = About()


def check_size(name: str, height: int, width: int, bands: int) -> None:
    """Refuse what is too large to hold in memory. Call it before decoding any pixels."""
    if height * width > MAX_PIXELS or height * width * bands > MAX_VALUES or bands > MAX_BANDS:
        raise InputError(
            f"Cannot use {name}: it has {width} x {height} pixels of {bands} value(s) each. The "
            f"limits are {MAX_PIXELS // 10**6} megapixels, {MAX_BANDS} bands and "
            f"{MAX_VALUES // 10**6} million values in all. Crop or shrink it."
        )


class Image:
    """`pixels` is (H, W, bands) and never changes. `valid` is (H, W), or None if all are.

    Code that may meet a large image reads it through `cropped` and `shrunk` alone.
    """

    def __init__(
        self,
        pixels: Array,
        valid: Array | None = None,
        name: str = "the image",
        about: About = PLAIN,
    ) -> None:
        self._held = pixels, valid
        self._describe(pixels.shape, pixels.dtype, name, about)

    def _describe(self, shape: Sequence[int], dtype: DTypeLike, name: str, about: About) -> None:
        self.shape = (shape[0], shape[1])
        self.bands = shape[2]
        self.dtype = np.dtype(dtype)
        self.name, self.about = name, about
        self._derived: dict[Hashable, Any] = {}

    @staticmethod
    def from_array(
        array: ArrayLike, name: str = "the image", valid: Array | None = None, about: About = PLAIN
    ) -> Image:
        """Check and copy an (H, W) or (H, W, bands) array. NaN and masked pixels hold no data."""
        given = np.asarray(array)
        if given.ndim not in (2, 3) or given.size == 0 or given.dtype.kind not in "buif":
            raise InputError(
                f"Cannot use {name}: an image is a non-empty (height, width) or (height, width, "
                f"bands) array of real numbers, and this is {given.dtype} of shape {given.shape}."
            )
        given = given.reshape(*given.shape[:2], -1)
        check_size(name, *given.shape)
        if np.ma.is_masked(array):
            valid = both_valid(valid, ~np.reshape(np.ma.asarray(array).mask, given.shape).any(2))
        if given.shape[2] == 3 and _is_grey(given):
            given, about = given[..., :1], replace(about, band_names=())
        pixels, valid = cleaned(given, valid)
        if valid is not None and not valid.any():
            raise InputError(f"Cannot use {name}: none of its pixels holds data.")
        return Image(pixels, valid, name, about)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_derived": {}}

    def without_cache(self) -> Image:
        """Return the same image, sharing its pixels but nothing that `remember` holds."""
        return copy.copy(self)

    def __repr__(self) -> str:
        return f"<Image {self.name}: {self.about.description(self.shape, self.bands, self.dtype)}>"

    @property
    def pixels(self) -> Array:
        return self._held[0]

    @property
    def valid(self) -> Array | None:
        return self._held[1]

    @property
    def slice_height(self) -> int:
        return self.shape[0] // self.about.slices

    @property
    def label_shape(self) -> tuple[int, ...]:
        """(H, W), or (slices, H, W) for a stack."""
        return (self.about.slices, self.slice_height, self.shape[1])[self.about.slices == 1 :]

    def slice_box(self, index: int) -> Box:
        return np.s_[index * self.slice_height : (index + 1) * self.slice_height, 0 : self.shape[1]]

    def tiles(self, side: int = TILE) -> list[Box]:
        """Boxes that cover the image, slice after slice and each in reading order."""
        height = self.slice_height
        return [
            (slice(top + rows.start, top + rows.stop), columns)
            for top in range(0, self.shape[0], height)
            for rows, columns in product(slices(height, side), slices(self.shape[1], side))
        ]

    @property
    def table(self) -> Array:
        """The pixels as a (bands, H × W) view."""
        return self.pixels.reshape(-1, self.bands).T

    @property
    def valid_count(self) -> int:
        return self.table.shape[1] if self.valid is None else int(np.count_nonzero(self.valid))

    def sample(self, limit: int, seed: int = 0) -> Array:
        """Flat positions of at most `limit` pixels with data, spread evenly, in order."""
        positions = None if self.valid is None else np.flatnonzero(self.valid)
        count = self.table.shape[1] if positions is None else len(positions)
        if count <= limit:
            chosen = np.arange(count)
        else:  # one pixel at random from each of `limit` equal runs
            jitter = np.random.default_rng(seed).random(limit)
            chosen = ((np.arange(limit) + jitter) * (count / limit)).astype(np.intp)
        return chosen if positions is None else positions[chosen]

    def cropped(self, box: Box) -> Image:
        """A piece in memory, which may hold no data at all."""
        valid = None if self.valid is None or self.valid[box].all() else self.valid[box].copy()
        return Image(self.pixels[box].copy(), valid, self.name)

    def shrunk(self, box: Box, step: int, progress: Progress = silent) -> Image:
        """Every `step`th row and column of a box, from its corner on."""
        rows, columns = box
        parts = []
        for band in slices(rows.stop - rows.start, step * max(256 // step, 1)):
            progress(band.start / (rows.stop - rows.start), "Reading")
            piece = self.cropped((slice(rows.start + band.start, rows.start + band.stop), columns))
            parts.append(piece.picked(np.s_[::step, ::step]))
        return joined([[part] for part in parts])

    def picked(self, index: Any) -> Image:
        """The pixels at a NumPy index of rows and columns."""
        return Image(
            self.pixels[index].copy(),
            None if self.valid is None else self.valid[index].copy(),
            self.name,
        )

    def excluding(self, excluded: Array) -> Image:
        """The same image without data where (H, W) `excluded` is true."""
        valid = both_valid(self.valid, ~excluded)
        if not valid.any():
            raise InputError(f"Cannot use {self.name}: all of it is excluded.")
        return Image(self.pixels, None if valid.all() else valid, self.name, self.about)

    def with_bands(self, chosen: Sequence[int]) -> Image:
        """Only these bands, counted from 0."""
        pixels = np.ascontiguousarray(self.pixels[..., list(chosen)])
        return Image(pixels, self.valid, self.name, self._about_bands(chosen))

    def _about_bands(self, chosen: Sequence[int]) -> About:
        names = self.about.names(self.bands)
        return replace(self.about, band_names=tuple(names[band] for band in chosen))

    def grown(self, box: Box, margin: int) -> tuple[Box, Box]:
        """The box with a margin, as far as its slice goes, and where the box lies in that."""
        outer, inner = [], []
        for own, page in zip(box, self.slice_box(box[0].start // self.slice_height), strict=True):
            start = max(own.start - margin, page.start)
            outer.append(slice(start, min(own.stop + margin, page.stop)))
            inner.append(slice(own.start - start, own.stop - start))
        return (outer[0], outer[1]), (inner[0], inner[1])

    def places(self, box: Box) -> tuple[Array, Array]:
        """Where the box's rows and columns lie in their slice, from -1 to 1."""
        rows, columns = (np.arange(side.start, side.stop) for side in box)
        down = (2 * (rows % self.slice_height) + 1) / self.slice_height
        return down - 1, (2 * columns + 1) / self.shape[1] - 1

    @property
    def box(self) -> Box:
        return np.s_[0 : self.shape[0], 0 : self.shape[1]]

    def remember[Derived](
        self, key: Hashable, compute: Callable[[], Derived], variant: object = None
    ) -> Derived:
        """Compute something once, so that the window's reruns are quick. One variant is kept."""
        kept = self._derived.get(key)
        if kept is None or kept[0] != variant:
            kept = self._derived[key] = variant, compute()
        return kept[1]


def joined(grid: Sequence[Sequence[Image]]) -> Image:
    """One image from rows of pieces that fit together."""
    pixels = np.vstack([np.hstack([piece.pixels for piece in row]) for row in grid])
    valid = np.block(
        [[np.ones(p.shape, bool) if p.valid is None else p.valid for p in row] for row in grid]
    )
    return Image(*cleaned(pixels, valid), grid[0][0].name)


def both_valid(valid: Array | None, more: Any) -> Array:
    return more if valid is None else valid & more


def native_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype({"b1": "u1", "f2": "f4"}.get(dtype.str[1:], dtype.newbyteorder("=")))


def cleaned(given: Array, valid: Array | None) -> tuple[Array, Array | None]:
    """Copy pixels. Those without data get a real value, so that arithmetic on them is harmless."""
    if given.dtype.kind == "f":
        valid = both_valid(valid, np.isfinite(given).all(2))
    pixels = np.array(given, native_type(given.dtype), order="C")
    if valid is None or valid.all():
        return pixels, None
    pixels[~valid] = pixels.reshape(valid.size, -1)[valid.argmax()] if valid.any() else 0
    return pixels, valid


def _is_grey(rgb: Array) -> bool:
    """Whether a grey picture was saved as colour. A sparse look settles most pictures."""
    return all((part == part[..., :1]).all() for part in (rgb[::16, ::16], rgb))


def check_same_size(name: str, shape: tuple[int, ...], other: str, wanted: tuple[int, ...]) -> None:
    """Refuse a mask or a label image that does not cover its image pixel for pixel."""
    if shape != wanted:
        size, other_size = (" x ".join(map(str, sides[::-1])) for sides in (shape, wanted))
        raise InputError(
            f"Cannot use {name}: it is {size} pixels, but {other} is {other_size}. "
            "Both must have the same size."
        )
