"""Labelling a coarse grid of texture features, with labels from 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segstudio.arrays import Array
from segstudio.filters import blur_all
from segstudio.methods.base import Problem
from segstudio.methods.kmeans import KMeans
from segstudio.methods.samples import Samples, sq_distances
from segstudio.methods.starts import spread_out
from segstudio.spatial.potts import first_beliefs, mean_field, strongest

RIDGE = 0.05
BORDER_COST = 10.0  # log-likelihood per cell side


def one_hot(labels: Array, classes: int) -> Array:
    """Return (classes, ...) float32."""
    return np.equal.outer(np.arange(1, classes + 1), labels).astype(np.float32)


def border_share(labels: Array) -> float:
    changes = labels[1:] != labels[:-1], labels[:, 1:] != labels[:, :-1]
    return float(sum(map(np.count_nonzero, changes)) / labels.size)


def _steadied(covariance: Array) -> Array:
    return covariance + np.diag(RIDGE * covariance.diagonal() + 1e-6)


def _covariance(columns: Array) -> Array:
    return (columns @ columns.T).astype(float) / max(columns.shape[1], 1)


def regions(evidence: Array) -> Array:
    """Labels from evidence on cells. Those are far from independent, so each counts for a tenth."""
    evidence = 0.1 * evidence
    return strongest(mean_field(evidence, 1.5, 8, 3, first_beliefs(evidence, 1.5, 3)))


@dataclass(frozen=True, eq=False)
class Discriminant:
    slopes: Array
    levels: Array

    def evidence(self, planes: Array) -> Array:
        """Return (C, rows, columns) log-likelihoods for (D, rows, columns) features."""
        scores = self.slopes @ planes.reshape(len(planes), -1) + self.levels[:, None]
        return scores.reshape(-1, *planes.shape[1:])


@dataclass(frozen=True, eq=False)
class Patchwork:
    """(D, rows, columns) features around a mean of 0, in which classes share one covariance."""

    planes: Array
    border_cost: float = BORDER_COST

    @property
    def table(self) -> Array:
        return self.planes.reshape(len(self.planes), -1)

    @cached_property
    def total(self) -> Array:
        return _covariance(self.table)

    def statistics(self, labels: Array, classes: int) -> tuple[Array, Array, Array]:
        """Return the classes' shares, their (C, D) means and the covariance within them."""
        members = one_hot(labels.ravel(), classes)
        counts = members.sum(1, float) + 1e-3
        means = members @ self.table.T / counts[:, None]
        shares = counts / labels.size
        return shares, means, _steadied(self.total - (means.T * shares) @ means)

    def discriminant(self, labels: Array, classes: int) -> Discriminant:
        shares, means, within = self.statistics(labels, classes)
        slopes = np.linalg.solve(within, means.T).T
        levels = np.where(shares * labels.size > 0.5, -0.5 * (slopes * means).sum(1), -1e4)
        return Discriminant(slopes.astype(np.float32), levels.astype(np.float32))

    def evidence(self, labels: Array, classes: int) -> Array:
        """Return (C, rows, columns) log-likelihoods of the classes that `labels` shows."""
        return self.discriminant(labels, classes).evidence(self.planes)

    def refined(self, labels: Array, rounds: int, classes: int = 0) -> Array:
        """Estimate the classes and relabel in turn."""
        for _ in range(rounds):
            labels = regions(self.evidence(labels, classes or int(labels.max())))
        return labels

    def cost(self, labels: Array) -> float:
        """Description length per cell: the spread within classes, and the borders."""
        within = self.statistics(labels, int(labels.max()))[2]
        return 0.5 * float(np.linalg.slogdet(within)[1]) + self.border_cost * border_share(labels)

    def gain(self, labels: Array) -> float:
        """How much shorter the description is than with one class."""
        return self.cost(np.ones_like(labels)) - self.cost(labels)

    def free_cost(self, labels: Array) -> float:
        """`cost` with a covariance per class, so that halving an uneven texture gains less."""
        shares, means, within = self.statistics(labels, int(labels.max()))
        cost = 1.5 * self.border_cost * border_share(labels)
        for index, share in enumerate(shares):
            mean = means[index, :, None].astype(np.float32)
            own = self.table[:, labels.ravel() == index + 1] - mean
            blend = (own @ own.T + 100 * within) / (own.shape[1] + 100)
            cost += 0.5 * share * np.linalg.slogdet(blend + RIDGE * np.diag(within.diagonal()))[1]
        return float(cost)

    def merged(self, labels: Array, classes: int) -> Array:
        """Join the pair of classes that costs least, until `classes` are left."""
        labels = compacted(labels)
        count = int(labels.max())
        shares, means, within = self.statistics(labels, count)
        touching = np.zeros((count, count))
        for here, there in ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])):
            touching += _pairs(here, there, count)[1][1:, 1:]
        touching = self.border_cost * (touching + touching.T) / labels.size
        heir, closed = np.arange(count), np.eye(count, dtype=bool)
        for _ in range(count - classes):
            gram = means @ np.linalg.solve(within, means.T)
            gaps = np.maximum(gram.diagonal()[:, None] + gram.diagonal() - 2 * gram, 0)
            weight = np.outer(shares, shares) / np.add.outer(shares, shares)
            costs = np.where(closed, np.inf, 0.5 * np.log1p(weight * gaps) - touching)
            i, j = divmod(int(costs.argmin()), count)
            within = within + weight[i, j] * np.outer(means[i] - means[j], means[i] - means[j])
            means[i] = np.average(means[[i, j]], 0, shares[[i, j]])
            shares[i] += shares[j]
            touching[i] += touching[j]
            touching[:, i] += touching[:, j]
            closed[j] = closed[:, j] = True
            heir[heir == j] = i
        return compacted(heir[labels - 1])

    def slow_components(self, sigma: float) -> Array:
        """Smoothed mixes of the features that vary most between regions and least within them.

        Most nearby cells share a class, so their differences show the spread within classes.
        """
        smooth = blur_all(self.planes, sigma)
        lag = max(round(2.5 * sigma), 2)
        step = max(int(sigma), 2)
        pairs = (smooth[:, lag:] - smooth[:, :-lag], smooth[:, :, lag:] - smooth[:, :, :-lag])
        steps = np.hstack([part[:, ::step, ::step].reshape(len(smooth), -1) for part in pairs])
        whiten = np.linalg.inv(np.linalg.cholesky(_steadied(_covariance(steps))))
        for _ in range(2 if steps.size else 0):  # the largest steps cross borders
            sizes = ((whiten.astype(np.float32) @ steps) ** 2).sum(0)
            inside = steps[:, sizes <= np.quantile(sizes, 0.6)]
            whiten = np.linalg.inv(np.linalg.cholesky(_steadied(_covariance(inside))))
        table = smooth.reshape(len(smooth), -1)
        axes = np.linalg.eigh(whiten @ _covariance(table) @ whiten.T)[1][:, ::-1]
        return ((axes.T @ whiten).astype(np.float32) @ table).reshape(smooth.shape)


def compacted(labels: Array) -> Array:
    """Renumber from 1 without gaps."""
    return np.cumsum(np.bincount(labels.ravel()) > 0).astype(np.uint8)[labels]


def _pairs(one: Array, other: Array, classes: int = 0) -> tuple[Array, Array]:
    """A code for each cell's pair of labels, and how often each pair occurs, as a table."""
    rows, columns = ((classes or int(labels.max())) + 1 for labels in (one, other))
    codes = one.astype(int) * columns + other
    return codes, np.bincount(codes.ravel(), minlength=rows * columns).reshape(rows, columns)


def disagreement(one: Array, other: Array) -> float:
    table = _pairs(one, other)[1]
    return float(1 - min(table.max(0).sum(), table.max(1).sum()) / one.size)


def overlaid(one: Array, other: Array) -> Array:
    """A class for each pair of labels; a rare pair joins the commonest of its first label."""
    codes, table = _pairs(one, other)
    usual = (np.arange(len(table)) * table.shape[1] + table.argmax(1))[one]
    return compacted(np.where(table.ravel()[codes] > 0.008 * one.size, codes, usual))


def rough_labels(components: Array, classes: int, rng: np.random.Generator) -> Array:
    """One quick run of k-means on (D, rows, columns) components."""
    table = np.ascontiguousarray(components.reshape(len(components), -1))
    samples = Samples([(table, np.ones(table.shape[1], np.float32))])
    run = KMeans(max_iter=12, tol=1e-2).descend(Problem(samples), spread_out(samples, classes, rng))
    return strongest(-sq_distances(table, run.model.centres)).reshape(components.shape[1:])
