"""Mean-field inference under a Potts prior with a Gaussian neighbourhood."""

import numpy as np

from segstudio.arrays import Array
from segstudio.filters import blur_rows, row_bands
from segstudio.parallel import kernel, kernel_part, thread_map
from segstudio.progress import Progress, silent

RUN = 512  # pixels that stay in the nearest cache


@kernel_part
def _exp(x: np.float32) -> np.float32:
    """For x up to 0, as a Taylor series squared five times: numba's own does not vectorise.

    Within 1e-6, and never so small that it is a slow, denormal number.
    """
    x = max(x, np.float32(-40)) * np.float32(1 / 32)
    y = np.float32(1)
    for order in range(6, 0, -1):
        y = np.float32(1) + y * x * np.float32(1 / order)
    for _ in range(5):
        y *= y
    return y


@kernel
def _softmax(scores: Array, first: int, end: int) -> None:
    """Of the columns `first` to `end` of (C, n) scores."""
    top, total = np.empty(RUN, np.float32), np.empty(RUN, np.float32)
    for start in range(first, end, RUN):
        length = min(RUN, end - start)
        for x in range(length):
            top[x], total[x] = -np.inf, 0
        for row in range(len(scores)):
            for x in range(length):
                top[x] = max(top[x], scores[row, np.uint64(start + x)])
        for row in range(len(scores)):
            for x in range(length):
                share = _exp(scores[row, np.uint64(start + x)] - top[x])
                scores[row, np.uint64(start + x)] = share
                total[x] += share
        for row in range(len(scores)):
            for x in range(length):
                scores[row, np.uint64(start + x)] /= total[x]


def softmax(scores: Array) -> Array:
    """Return float32 probabilities from (C, ...) scores, which are used up."""
    scores = np.ascontiguousarray(scores, np.float32)
    _softmax(scores.reshape(len(scores), -1), 0, scores[0].size)
    return scores


def _softmax_rows(planes: Array, rows: slice) -> None:
    width = planes.shape[2]
    _softmax(planes.reshape(len(planes), -1), rows.start * width, rows.stop * width)


def bounded(scores: Array, reach: float) -> Array:
    """(C, ...) scores of which the best is 0, and none is more than `reach` behind."""
    return np.maximum(scores - scores.max(0), -reach)


def strongest(planes: Array) -> Array:
    """Return uint8 labels from 1: the largest of (C, ...) planes. Faster than `argmax`."""
    labels, best = np.ones(planes.shape[1:], np.uint8), planes[0].copy()
    for number, plane in enumerate(planes[1:], 2):
        np.maximum(labels, (plane > best) * np.uint8(number), out=labels)
        np.maximum(best, plane, out=best)
    return labels


def neighbourhood(smoothness: float) -> float:
    """The prior's sigma in pixels, for labels that follow single pixels."""
    return 1.1 * smoothness**0.75


def first_beliefs(evidence: Array, sigma: float, gain: float) -> Array:
    """A start for `mean_field` from blurred evidence, which noise does not trap."""
    beliefs = np.empty_like(evidence)

    def fill(rows: slice) -> None:
        blur_rows(evidence, sigma, rows, beliefs)
        beliefs[:, rows] *= np.float32(gain)
        _softmax_rows(beliefs, rows)

    thread_map(fill, row_bands(evidence))
    return beliefs


def mean_field(
    evidence: Array,
    sigma: float,
    weight: float,
    steps: int,
    beliefs: Array,
    valid: Array | None = None,
    changes: list[float] | None = None,
    progress: Progress = silent,
) -> Array:
    """Return (C, H, W) probabilities from log-likelihoods and first `beliefs`, which are used up.

    A class gains `weight` times its share of the neighbourhood. Pixels without data do not vote.
    The mean change of each step is added to `changes`.
    """
    bands, updated = row_bands(evidence), np.empty_like(beliefs)

    def update(rows: slice) -> None:
        blur_rows(beliefs, sigma, rows, updated)
        scores = updated[:, rows]
        scores *= np.float32(weight)
        scores += evidence[:, rows]
        _softmax_rows(updated, rows)
        if valid is not None:
            scores *= valid[rows]

    few = np.s_[:, :: 1 + evidence.shape[1] // 40]
    for step in range(steps):
        progress(step / steps, "Smoothing")
        thread_map(update, bands)
        beliefs, updated = updated, beliefs
        if changes is not None:
            changes.append(float(np.abs(beliefs[few] - updated[few]).mean() * len(evidence) / 2))
    return beliefs
