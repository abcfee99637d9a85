"""Nearest neighbours among rows of features: as a graph, and as a vote."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from segstudio.arrays import Array
from segstudio.methods import kernels
from segstudio.parallel import slices
from segstudio.progress import beat

VOTERS = 5
LANDMARKS, DISTRICT = 100, 300  # how many there are, and the rows around each
PRODUCTS = 200_000  # distances that are held at once, within the cache


def _as_askers(rows: Array, middle: Array) -> Array:
    """Return rows whose products with those of `_as_answers` are squared distances."""
    out = np.ones((len(rows), len(middle) + 2), np.float32)
    centred = np.subtract(rows, middle, out=out[:, 2:])
    out[:, 0] = np.einsum("kf,kf->k", centred, centred)
    return out


def _as_answers(rows: Array, middle: Array) -> Array:
    askers = _as_askers(rows, middle)
    return np.hstack([askers[:, [1, 0]], -2 * askers[:, 2:]])


def nearest(rows: Array, among: Array, count: int) -> Array:
    """Return (n, count): the places in `among` that are nearest to each row, nearest first."""
    middle = among.mean(0)
    askers, answers = _as_askers(rows, middle), _as_answers(among, middle)
    found = []
    for part in slices(len(rows), 1 + PRODUCTS // len(among)):
        beat()
        sq = askers[part] @ answers.T
        best = np.argpartition(sq, count - 1)[:, :count]
        found.append(np.take_along_axis(best, np.take_along_axis(sq, best, 1).argsort(), 1))
    return np.vstack(found)


def neighbour_graph(rows: Array, count: int) -> Any:
    """Return a sparse 0/1 matrix that links two rows if either is among the other's nearest."""
    size, count = len(rows), min(count, len(rows) - 1)
    found, own = nearest(rows, rows, count + 1), np.arange(size)[:, None]
    others = np.take_along_axis(found, np.argsort(found == own, axis=1, kind="stable"), 1)
    ends = own.repeat(count), others[:, :count].ravel()
    links = scipy.sparse.csr_array((np.ones(size * count), ends), (size, size))
    return links.maximum(links.T)


def _nearest_tags(askers: Array, answers: Array, tags: Array, count: int) -> Array:
    """Return (count, n): the `tags`, from 0 to 255, of the answers nearest to each asker."""
    out = np.full((count, len(askers)), tags[0], np.uint8)
    if (tags == tags[0]).all():
        return out
    for part in slices(len(askers), 16 + PRODUCTS // len(answers) // 16 * 16):
        out[:, part] = kernels.smallest((answers @ askers[part].T).view(np.int32), count, tags)
    return out


@dataclass(frozen=True, eq=False)
class Vote:
    """Memberships as the vote of the nearest sampled rows. The nearer voters break a tie.

    A `rough` vote looks only among the rows around the nearest of a few landmarks.
    """

    rows: Array
    labels: Array
    classes: int
    rough: bool = False

    def __call__(self, others: Array) -> Array:
        """Return (C, n) memberships of (n, features) rows."""
        askers, count = _as_askers(others, self._middle), min(VOTERS, len(self.rows))
        votes = np.empty((count, len(others)), np.uint8)
        everyone = [(np.arange(len(others)), np.arange(len(self.rows)))]
        for asking, voters in self._by_district(askers) if self.rough else everyone:
            answers, tags = self._answers.take(voters, 0), self.labels[voters].astype(np.uint8)
            votes[:, asking] = _nearest_tags(askers.take(asking, 0), answers, tags, count)
        weights = 1 + 0.01 * 0.5 ** np.arange(count, dtype=np.float32)
        shares = np.array([weights @ (votes == k) for k in range(self.classes)])
        return shares / (weights.sum() + 1e-6)

    @cached_property
    def _middle(self) -> Array:
        return self.rows.mean(0)

    @cached_property
    def _answers(self) -> Array:
        return _as_answers(self.rows, self._middle)

    @cached_property
    def _districts(self) -> tuple[Array, list[Array]]:
        """The landmarks' places, and for each the rows that are near it or nearest to it."""
        rows = self.rows
        marks = np.random.default_rng(0).permutation(len(rows))[:LANDMARKS]
        homes = nearest(rows, rows[marks], 1)[:, 0]
        near = nearest(rows[marks], rows, min(DISTRICT, len(rows)))
        return marks, [np.union1d(own, np.flatnonzero(homes == n)) for n, own in enumerate(near)]

    def _by_district(self, askers: Array) -> list[tuple[Array, Array]]:
        """For each landmark, the places of the askers that are nearest to it and of its voters."""
        marks, districts = self._districts
        numbers = np.arange(len(marks), dtype=np.uint8)
        homes = _nearest_tags(askers, self._answers[marks], numbers, 1)[0]
        ends = np.bincount(homes, minlength=len(marks)).cumsum()
        groups = np.split(np.argsort(homes, kind="stable"), ends[:-1])
        return list(zip(groups, districts, strict=True))
