"""An image that is too large for memory."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from segstudio.about import About
from segstudio.arrays import Array
from segstudio.image import PLAIN, Box, Image, both_valid, check_size, cleaned, native_type


class Streamed(Image):
    """An image that stays in its file. `read` gives a box's (h, w, bands) values and valid pixels.

    `read` is called from several threads, and must pickle so that a cluster can call it.
    """

    def __init__(
        self,
        read: Callable[[Box], tuple[Array, Array | None]],
        shape: Sequence[int],
        dtype: DTypeLike,
        name: str,
        about: About = PLAIN,
        excluded: Array | None = None,
        chosen: Sequence[int] | None = None,
    ) -> None:
        self._read, self._excluded, self._chosen = read, excluded, chosen
        self._describe(shape, native_type(np.dtype(dtype)), name, about)

    @cached_property
    def _held(self) -> tuple[Array, Array | None]:  # type: ignore[override]
        check_size(self.name, *self.shape, self.bands)
        return self.cropped(self.box)._held

    def cropped(self, box: Box) -> Image:
        values, valid = self._read(box)
        if self._excluded is not None:
            valid = both_valid(valid, ~self._excluded[box])
        piece = Image(*cleaned(values, valid), self.name)
        return piece if self._chosen is None else piece.with_bands(self._chosen)

    def excluding(self, excluded: Array) -> Image:
        either = excluded if self._excluded is None else excluded | self._excluded
        shape = (*self.shape, self.bands)
        return Streamed(self._read, shape, self.dtype, self.name, self.about, either, self._chosen)

    def with_bands(self, chosen: Sequence[int]) -> Image:
        own = [self._chosen[band] for band in chosen] if self._chosen else chosen
        shape, about = (*self.shape, len(own)), self._about_bands(chosen)
        return Streamed(self._read, shape, self.dtype, self.name, about, self._excluded, own)
