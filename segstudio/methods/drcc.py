"""Dual regularised co-clustering."""

from typing import Any

import numpy as np
from pydantic import Field

from segstudio.arrays import Array
from segstudio.methods.base import MaxIter, report_iteration
from segstudio.methods.coclustering import CoClustering, Neighbours, Partition
from segstudio.methods.nearest import Vote, neighbour_graph
from segstudio.methods.starts import kmeans_labels
from segstudio.progress import Progress

STILL = 1e-5  # a relative change in J


class DRCC(CoClustering):
    """Clusters pixels and features together, each smooth on its own graph (Gu and Zhou 2009)."""

    name = "drcc"
    title = "DRCC (co-clustering)"

    lam: float = Field(
        100.0,
        ge=0,
        le=1e9,
        title="Smoothness λ",
        description="How much linked pixels, and linked features, must agree.",
    )
    k: Neighbours = 10
    max_iter: MaxIter = 200

    def partition(
        self, rows: Array, source: Array | None, classes: int, seed: int, progress: Progress
    ) -> Partition:
        starts = [
            np.eye(count)[kmeans_labels(table, count, seed)] + 0.2
            for table, count in ((rows, classes), (rows.T, min(classes, rows.shape[1])))
        ]
        pixels, _, history = self.factorise(rows, starts[0], starts[1], progress)
        labels = pixels.argmax(1)
        converged = len(history) < self.max_iter
        return Partition(labels, Vote(rows, labels, classes), history, converged)

    def factorise(
        self, rows: Array, f: Array, g: Array, progress: Progress
    ) -> tuple[Array, Array, list[float]]:
        """Fit rows ≈ F S' G' from the starts `f` (n, C) and `g` (features, groups)."""
        graphs = [self.lam * neighbour_graph(table, self.k) for table in (rows, rows.T)]
        degrees = [graph.sum(1)[:, None] for graph in graphs]
        total, history = float((rows**2).sum()), list[float]()
        for iteration in range(self.max_iter):
            report_iteration(progress, iteration, self.max_iter)
            ff, gg, projected = f.T @ f, g.T @ g, rows @ g
            s = _inverse(gg) @ (projected.T @ f) @ _inverse(ff)
            a, b = projected @ s, s.T @ gg @ s
            misfit = total - 2 * np.vdot(a, f) + np.vdot(b, ff)
            f, rough_f = _improved(f, a, b, graphs[0], degrees[0])
            g, rough_g = _improved(g, rows.T @ f @ s.T, s @ (f.T @ f) @ s.T, graphs[1], degrees[1])
            # Or both would shrink to evade the graphs. The next S takes up the factors.
            f, g = (each / (np.sqrt(np.einsum("ij,ij->j", each, each)) + 1e-30) for each in (f, g))
            history.append(float(misfit + rough_f + rough_g))
            if iteration and abs(history[-2] - history[-1]) <= STILL * abs(history[-1]):
                break
        return f, g, history


def _inverse(gram: Array) -> Array:
    return np.linalg.pinv(gram, hermitian=True)


def _improved(factor: Array, a: Array, b: Array, graph: Any, degrees: Array) -> tuple[Array, float]:
    """One multiplicative update, and the graph's penalty before it."""
    linked, own, gain = graph @ factor, degrees * factor, np.maximum(a, 0)
    up = linked + gain + factor @ np.maximum(-b, 0)
    down = own + (gain - a) + factor @ np.maximum(b, 0) + 1e-12
    # The floor keeps denormal numbers out, which are slow.
    return np.maximum(factor * np.sqrt(up / down), 1e-100), float(np.vdot(factor, own - linked))
