"""One image of a project: where it lies, and what the user made for it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from segstudio.arrays import Array
from segstudio.pipeline.sheet import Sheet
from segstudio.scoring import Scores, compare_own


@dataclass(frozen=True, eq=False)
class Truth:
    """Kept deflated, so that the truths of a long series take little memory."""

    packed: bytes = field(repr=False)
    shape: tuple[int, int]
    dtype: str
    name: str
    void: int | None = None

    @classmethod
    def of(cls, mask: Array, name: str, void: int | None = None) -> Truth:
        """From whole numbers. The slices of a stack come to lie one under the other."""
        tall = np.ascontiguousarray(mask, mask.dtype.newbyteorder("<")).reshape(-1, mask.shape[-1])
        return cls(zlib.compress(tall.data, 1), tall.shape, tall.dtype.name, name, void)

    @property
    def mask(self) -> Array:
        values = np.frombuffer(_inflated(self.packed), np.dtype(self.dtype).newbyteorder("<"))
        return values.reshape(self.shape)

    def score(self, labels: Array, class_values: Sequence[int] = ()) -> Scores:
        return compare_own(labels.reshape(self.shape), self.mask, self.void, class_values)


_inflated = lru_cache(maxsize=1)(zlib.decompress)


@dataclass(frozen=True, eq=False)
class Entry:
    """Several `paths` are one file per band. `strokes` has no size until the image has been read.

    Images teach in the order in which they were first drawn on, which is that of their `turn`.
    """

    paths: tuple[Path, ...] = ()
    strokes: Sheet = field(default_factory=Sheet)
    truth: Truth | None = None
    turn: int = 0

    @property
    def name(self) -> str:
        more = len(self.paths) - 1
        return self.paths[0].name + f" and {more} more" * (more > 0)

    @property
    def missing(self) -> list[Path]:
        return [path for path in self.paths if not path.exists()]
