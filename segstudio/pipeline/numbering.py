"""Giving the classes that were found their numbers."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from segstudio.arrays import Array
from segstudio.features.base import Where
from segstudio.pipeline.histogram import look_up
from segstudio.pipeline.solution import Labeller, Solution, Transfer
from segstudio.progress import Progress

TYPICAL_STDS = 1.5


@dataclass(frozen=True, eq=False)
class Source:
    """The knowledge's classes in this image's units, and the scale of each feature.

    `taught` marks the classes that had pixels, and `present` lists those that this image shows.
    """

    centres: Array
    scale: Array
    ruler: Array  # the unit of each feature when classes are matched
    taught: Array
    present: Array
    transfer: Transfer | None = None
    stds: Array | None = None  # (classes, features); known after alignment

    def gaps(self, centres: Array) -> Array:
        """Return (centres, source classes) squared distances, infinite to an untaught class."""
        gaps = (((centres[:, None] - self.centres) / self.ruler) ** 2).sum(2)
        return np.where(self.taught, gaps, np.inf)

    def is_typical(self, features: Array) -> bool:
        """Whether (features,) values lie within `TYPICAL_STDS` of the centre of a taught class."""
        assert self.stds is not None
        squared_scores = (((features - self.centres) / self.stds) ** 2).mean(1)
        return bool(squared_scores[self.taught].min() <= TYPICAL_STDS**2)

    def pair(self, centres: Array) -> tuple[Array, Array]:
        """The closest one-to-one pairs, as rows of `centres` and rows of the source.

        Unsquared distances keep an exact match, where squares would rather shift every class.
        """
        distances = np.sqrt(self.gaps(centres)[:, self.taught])
        rows, columns = scipy.optimize.linear_sum_assignment(distances**0.9)
        return rows, np.flatnonzero(self.taught)[columns]


def numbers_for(centres: Array, brightness: Array, source: Source | None) -> Array:
    """Each centre's label: that of its source class, or else the next from dark to bright."""
    numbers = np.zeros(len(centres), int)
    order = np.argsort(brightness, kind="stable")
    if source:
        rows, partners = source.pair(centres)
        numbers[rows] = partners + 1
    new = order[numbers[order] == 0]
    numbers[new] = np.arange(len(new)) + 1 + (len(source.centres) if source else 0)
    return numbers


def renumbered(
    found: Solution, numbers: Array, source: Source | None, classes: int = 0
) -> Solution:
    """Give class i + 1 the label `numbers[i]`. All `classes`, or the source's, get a row."""
    known = source.centres if source else found.centres[:0]
    centres = np.tile(found.centres.mean(0), (max(int(numbers.max()), len(known), classes), 1))
    centres[: len(known)] = known
    centres[numbers - 1] = found.centres
    nearest = (source.gaps(found.centres).argmin(1) + 1).tolist() if source else []

    def soft(where: Where) -> Array:
        fitted = found.soft(where)
        memberships = np.zeros((len(centres), fitted.shape[1]), np.float32)
        memberships[numbers - 1] = fitted
        return memberships

    def elsewhere(progress: Progress) -> Labeller:
        assert found.elsewhere
        own = found.elsewhere(progress)
        return replace(own, label=lambda *given: renumbered(own.label(*given), numbers, source))

    return replace(
        found,
        elsewhere=elsewhere if found.elsewhere else None,
        labels=look_up(found.labels, np.r_[0, numbers].astype(np.uint8)),
        soft=soft,
        centres=centres,
        transfer=source.transfer if source else None,
        matches=dict(sorted(zip(numbers.tolist(), nearest, strict=False))),
    )
