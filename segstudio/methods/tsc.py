"""Transfer spectral clustering."""

from typing import Any

import numpy as np
import scipy
from pydantic import Field

from segstudio.arrays import Array
from segstudio.methods.base import MaxIter, report_iteration
from segstudio.methods.coclustering import CoClustering, Neighbours, Partition
from segstudio.methods.kmeans import KMeans
from segstudio.methods.nearest import Vote, neighbour_graph
from segstudio.methods.starts import kmeans_labels
from segstudio.progress import Progress

STILL = 1e-5  # a change in J


class TSC(CoClustering):
    """Spectral clustering of image and source, tied by their features (Jiang and Chung 2012)."""

    name = "tsc"
    title = "TSC (spectral transfer)"
    source = "samples"

    lam: float = Field(
        3.0,
        ge=0,
        le=1000,
        title="Transfer λ",
        description="How strongly the two clusterings are tied. 0 is spectral clustering.",
    )
    k: Neighbours = 27
    max_iter: MaxIter = 1000

    def without_source(self) -> KMeans:
        return KMeans()

    def features_needed(self, classes: int) -> int:
        return classes

    def partition(
        self, rows: Array, source: Array | None, classes: int, seed: int, progress: Progress
    ) -> Partition:
        assert source is not None
        (embedding, _), history = self.embed([rows, source], classes, seed, progress)
        embedding /= np.linalg.norm(embedding, axis=1, keepdims=True) + 1e-30
        labels = kmeans_labels(embedding, classes, seed)
        converged = len(history) < self.max_iter
        return Partition(labels, Vote(rows, labels, classes), history, converged)

    def embed(
        self, tables: list[Array], classes: int, seed: int, progress: Progress
    ) -> tuple[list[Array], list[float]]:
        """Return an (n, classes) embedding with orthonormal columns per table, and the rising J."""
        links = [_normalised(table - table.min()) for table in tables]
        shared = np.linalg.svd(_normalised(np.vstack(links)), full_matrices=False)[2][:classes].T
        graphs, found, history = [], [], list[float]()
        for table, link in zip(tables, links, strict=True):
            progress(0, "Linking neighbours")
            graphs.append(_normalised(neighbour_graph(table, self.k)).tocsr())
            vectors = _top_eigenvectors(graphs[-1], classes, seed, progress)
            found.append(vectors * np.where((vectors * (link @ shared)).sum(0) < 0, -1, 1))
        for iteration in range(self.max_iter):
            report_iteration(progress, iteration, self.max_iter)
            history.append(0)
            for index, (graph, link) in enumerate(zip(graphs, links, strict=True)):
                own = found[index]
                smooth, tied = graph @ own, link @ (self.lam * shared)
                history[-1] += float(np.vdot(own, smooth + tied))
                found[index] = _polar(2 * (smooth + own) + tied)  # J cannot fall under this step
            shared = _polar(links[0].T @ found[0] + links[1].T @ found[1])
            if iteration and abs(history[-1] - history[-2]) < STILL:
                break
        return found, history


def _normalised(matrix: Any) -> Any:
    """Divide each entry by the root of its row's and its column's sum."""
    down, across = (1 / np.sqrt(matrix.sum(axis) + 1e-100) for axis in (1, 0))
    return matrix * down[:, None] * across


def _polar(matrix: Array) -> Array:
    """The nearest matrix with orthonormal columns."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def _top_eigenvectors(graph: Any, count: int, seed: int, progress: Progress) -> Array:
    size = graph.shape[0]
    if size < 200:
        return np.linalg.eigh(graph.toarray())[1][:, ::-1][:, :count]

    def times(vector: Array) -> Array:
        progress(0, "Finding the spectrum")
        return graph @ vector

    operator = scipy.sparse.linalg.LinearOperator(graph.shape, times, dtype=float)
    start = np.random.default_rng(seed).random(size)
    return scipy.sparse.linalg.eigsh(operator, count, which="LA", v0=start, tol=1e-6)[1][:, ::-1]
