"""Fitting a method to a table, and labelling rows with the result."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from segstudio.arrays import Array
from segstudio.methods import kernels
from segstudio.methods.base import Clustering, Descent, Iterative, Method, Problem
from segstudio.methods.coclustering import Partition
from segstudio.methods.samples import block_slices, scaled_block, sq_distances
from segstudio.methods.starts import choose_start
from segstudio.parallel import thread_map
from segstudio.progress import Progress, silent

MERGED = 0.05  # centres closer than this share of the data's spread count as one


@dataclass(frozen=True, eq=False)
class Classifier:
    """A fitted method. It takes unscaled (features, n) columns, and scales them as the fit did."""

    method: Clustering
    descent: Descent
    offset: Array
    scale: Array
    variance: float

    @classmethod
    def fit(
        cls,
        method: Clustering,
        problem: Problem,
        classes: int,
        start: Array | None,
        offset: Array,
        scale: Array,
    ) -> Classifier:
        """Fit to samples that were made with `offset` and `scale`; `start` is unscaled."""
        given = None if start is None else (start - offset) / scale
        problem = replace(problem, named_start=start is not None)
        descent = method.descend(problem, choose_start(problem, classes, given))
        return cls(method, descent, offset, scale, problem.samples.variance)

    @property
    def centres(self) -> Array:
        return self.descent.model.centres * self.scale + self.offset

    @property
    def merged(self) -> list[tuple[int, int]]:
        """Pairs of centres that ended in the same place."""
        close = np.triu(self.descent.model.between <= MERGED**2 * self.variance, 1)
        return [(int(i), int(j)) for i, j in np.argwhere(close)]

    def _sq(self, columns: Array) -> Array:
        block = scaled_block(columns, self.offset, self.scale)
        return sq_distances(block, self.descent.model.centres)

    def labels(
        self, columns: Callable[[slice], Array], count: int, progress: Progress = silent
    ) -> Array:
        """Return `count` labels from 1, asking for the columns a block at a time."""
        out = np.empty(count, np.uint8)

        def label(part: slice) -> None:
            out[part] = self.block_labels(scaled_block(columns(part), self.offset, self.scale))

        thread_map(label, block_slices(count, len(self.offset)), progress, "Labelling")
        return out

    def block_labels(self, block: Array) -> Array:
        """The labels of a block that is scaled already."""
        model = self.descent.model
        costs = self.method.costs(sq_distances(block, model.centres), model)
        return kernels.cheapest(costs)[0].astype(np.uint8) + 1

    def memberships(self, columns: Array) -> Array:
        """Return (C, n) float32."""
        out = np.empty((len(self.descent.model.centres), columns.shape[1]), np.float32)

        def fill(part: slice) -> None:
            out[:, part] = self.method.memberships(self._sq(columns[:, part]), self.descent.model)

        thread_map(fill, block_slices(columns.shape[1], len(columns)))
        return out


def fit_warnings(
    method: Method, fit: Descent | Partition, merged: list[tuple[int, int]], numbers: Array
) -> list[str]:
    """What went wrong in a fit whose centres bear the class `numbers`."""
    found = []
    if merged:
        pairs = sorted(sorted(numbers[list(pair)].tolist()) for pair in merged)
        named = ", ".join(f"{first} and {second}" for first, second in pairs[:6])
        found.append(
            f"The centres of classes {named} merged, so the border between them means nothing. "
            "Ask for fewer classes, make the method less soft, or choose another."
        )
    if not fit.converged and isinstance(method, Iterative) and method.tol:
        found.append(f"The centres still moved after {len(fit.objective)} iterations.")
    return found


@dataclass(frozen=True, eq=False)
class Fit:
    """What `segstudio.cluster` found. Label i + 1 belongs to `centres[i]`."""

    centres: Array
    labels: Array
    objective: list[float] = field(repr=False)
    converged: bool
    warnings: list[str]
    classifier: Classifier = field(repr=False)
    order: Array = field(repr=False)
    _columns: Array = field(repr=False)

    @property
    def iterations(self) -> int:
        return len(self.objective)

    @cached_property
    def memberships(self) -> Array:
        """(N, classes), computed from the table when first asked for."""
        return self.classifier.memberships(self._columns)[self.order].T
