"""Self-taught clustering."""

from dataclasses import dataclass

import numpy as np
import scipy
from pydantic import Field

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.methods.base import MaxIter
from segstudio.methods.coclustering import CoClustering, Partition
from segstudio.methods.kmeans import KMeans
from segstudio.progress import Progress

FLOOR = 1e-12


@dataclass(frozen=True, eq=False)
class Run:
    """The clusters of the target's rows, of the source's, and of the features."""

    labels: list[Array]
    groups: Array
    objective: list[float]
    converged: bool


class STC(CoClustering):
    """Clusters image and source through one shared grouping of the features (Dai et al. 2008)."""

    name = "stc"
    title = "STC (self-taught)"
    source = "samples"

    lam: float = Field(
        1.0, ge=0, le=1000, title="Transfer λ", description="How much the source counts."
    )
    groups: int | None = Field(
        None,
        ge=2,
        le=1024,
        title="Feature groups",
        description="How many groups the features form. Automatic: half as many, at most 8, "
        "but no fewer than the classes.",
    )
    starts: int = Field(
        10, ge=1, le=1000, title="Starts", description="The best of this many random starts wins."
    )
    max_iter: MaxIter = 50

    def without_source(self) -> KMeans:
        return KMeans()

    def partition(
        self, rows: Array, source: Array | None, classes: int, seed: int, progress: Progress
    ) -> Partition:
        assert source is not None
        if min(rows.min(), source.min()) < -1e-6:  # a source row of 0 may round to just below
            raise InputError(
                "STC reads features as counts, and these have negative values. "
                "Use the features 'gabor'."
            )
        joints = [_positive(table) / _positive(table).sum() for table in (rows, source)]
        features, rng, runs = rows.shape[1], np.random.default_rng(seed), []
        count = min(self.groups or max(classes, min(8, features // 2)), features)
        for attempt in range(self.starts):
            groups = rng.permutation(features) % count
            labels = [rng.permutation(len(joint)) % classes for joint in joints]
            progress(attempt / self.starts, "Fitting")
            runs.append(self.improve(joints, labels, groups, classes, count))
        best = min(runs, key=lambda run: (-len(np.unique(run.labels[0])), run.objective[-1]))
        grouping = np.eye(count)[best.groups]
        logs = _log_shares(_summed(joints[0], best.labels[0], classes) @ grouping)

        def soft(others: Array) -> Array:
            likeliest = _likeliest(_positive(others) @ grouping, logs)
            return np.eye(classes, dtype=np.float32)[:, likeliest]

        return Partition(best.labels[0], soft, best.objective, best.converged)

    def improve(
        self, joints: list[Array], labels: list[Array], groups: Array, classes: int, count: int
    ) -> Run:
        """Reassign rows, then features, until nothing moves. `joints` each sum to 1."""
        weights, history = (1.0, self.lam), []
        whole = sum(w * _information(joint) for w, joint in zip(weights, joints, strict=True))
        sums = [_summed(joint, own, classes) for joint, own in zip(joints, labels, strict=True)]
        for _ in range(self.max_iter):
            before, grouping = [*labels, groups], np.eye(count)[groups]
            labels = [
                _likeliest(joint @ grouping, _log_shares(table @ grouping))
                for joint, table in zip(joints, sums, strict=True)
            ]
            sums = [_summed(joint, own, classes) for joint, own in zip(joints, labels, strict=True)]
            weighted = list(zip(weights, sums, strict=True))
            scores = sum(w * t.T @ _log_shares((t @ grouping).T).T for w, t in weighted)
            groups = np.argmax(scores, axis=1)
            kept = sum(w * _information(t @ np.eye(count)[groups]) for w, t in weighted)
            history.append(whole - kept)
            if all(map(np.array_equal, before, [*labels, groups], strict=True)):
                return Run(labels, groups, history, converged=True)
        return Run(labels, groups, history, converged=False)


def _positive(table: Array) -> Array:
    return np.maximum(table, 0, dtype=float) + FLOOR


def _summed(joint: Array, labels: Array, classes: int) -> Array:
    """Return (classes, features): the rows of each cluster added up."""
    return (labels == np.arange(classes)[:, None]).astype(float) @ joint


def _log_shares(table: Array) -> Array:
    return np.log(np.maximum(table / (table.sum(1, keepdims=True) + 1e-300), FLOOR))


def _likeliest(rows: Array, logs: Array) -> Array:
    return (rows @ logs.T).argmax(1)


def _information(joint: Array) -> float:
    """The mutual information of rows and columns."""
    entropies = [scipy.special.entr(p).sum() for p in (joint.sum(0), joint.sum(1), joint)]
    return float(entropies[0] + entropies[1] - entropies[2])
