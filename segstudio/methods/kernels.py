"""The passes over a block that all methods share.

A block is (features, n) float32, so that each inner loop runs along memory and vectorises. Work
goes chunk by chunk, which keeps it in the cache. Unsigned indices spare numba its
check for negative ones.
"""

from typing import Any

import numpy as np

from segstudio.arrays import Array
from segstudio.parallel import kernel, kernel_part

CHUNK = 1024
SCRATCH_WIDTH = CHUNK + 16  # rows a power of two apart would evict each other
TINY = 1e-30  # floor of a squared distance that is divided by
NEAREST, INVERSE_SQUARE = 0, 1  # the rules of k-means, and of FCM with m = 2


@kernel
def rescale(columns: Array, offset: Array, factor: Array, out: Array) -> None:
    """Fill `out` with (columns - offset) × factor, computed in float64."""
    features, count = columns.shape
    for start in range(0, count, 128):
        lo, hi = np.uint64(start), np.uint64(min(start + 128, count))
        for f in range(features):
            shift, gain = offset[f], factor[f]
            for k in range(lo, hi):
                out[f, k] = (columns[f, k] - shift) * gain


@kernel_part
def _distances(block: Array, lo: Any, size: Any, centres: Array, out: Array, at: Any) -> None:
    """Measure the `size` samples from `lo` on, into the columns of `out` from `at` on."""
    features = len(block)
    sixes, threes = features - features % 6, features - features % 3
    for i in range(len(centres)):
        for k in range(size):
            out[i, at + k] = 0
    # The more features a loop takes at once, the fewer times `out` is read and written.
    for f in range(0, sixes, 6):
        _add_squares(block, lo, size, centres, out, at, f, 6)
    for f in range(sixes, threes, 3):
        _add_squares(block, lo, size, centres, out, at, f, 3)
    for f in range(threes, features):
        _add_squares(block, lo, size, centres, out, at, f, 1)


@kernel_part
def _add_squares(
    block: Array, lo: Any, size: Any, centres: Array, out: Array, at: Any, first: int, count: int
) -> None:
    for i in range(len(centres)):
        for k in range(size):
            total = out[i, at + k]
            for f in range(count):
                total += (block[first + f, lo + k] - centres[i, first + f]) ** 2
            out[i, at + k] = total


@kernel_part
def _accumulate(
    block: Array,
    weights: Array,
    lo: Any,
    size: Any,
    pulls: Array,
    costs: Array,
    at: Any,
    sums: Array,
) -> float:
    features, objective = len(block), 0.0
    whole = features - features % 3
    for k in range(size):
        objective += weights[lo + k] * costs[at + k]
    for i in range(len(pulls)):
        mass = np.float32(0)
        for k in range(size):
            pulls[i, at + k] *= weights[lo + k]
            mass += pulls[i, at + k]
        sums[i, features] += mass
    for f in range(0, whole, 3):
        for i in range(0, len(pulls), 2):  # two classes share each load; an odd last one repeats
            j = min(i + 1, len(pulls) - 1)
            a = b = c = d = e = g = np.float32(0)
            for k in range(size):
                x, y, z = block[f, lo + k], block[f + 1, lo + k], block[f + 2, lo + k]
                one, other = pulls[i, at + k], pulls[j, at + k]
                a, b, c = a + one * x, b + one * y, c + one * z
                d, e, g = d + other * x, e + other * y, g + other * z
            sums[i, f] += a
            sums[i, f + 1] += b
            sums[i, f + 2] += c
            if j > i:
                sums[j, f] += d
                sums[j, f + 1] += e
                sums[j, f + 2] += g
    for f in range(whole, features):
        for i in range(len(pulls)):
            a = np.float32(0)
            for k in range(size):
                a += pulls[i, at + k] * block[f, lo + k]
            sums[i, f] += a
    return objective


@kernel_part
def _cheapest(costs: Array, size: Any, rows: Array, lowest: Array) -> None:
    for k in range(size):
        rows[k], lowest[k] = 0, costs[0, k]
    for i in range(1, len(costs)):
        for k in range(size):
            rows[k] = np.int32(i) if costs[i, k] < lowest[k] else rows[k]
            lowest[k] = min(costs[i, k], lowest[k])


@kernel
def sq_distances(block: Array, centres: Array, out: Array) -> None:
    """Fill (C, n) `out` with the squared distances to (C, features) `centres`."""
    for start in range(0, block.shape[1], CHUNK):
        lo, size = np.uint64(start), np.uint64(min(CHUNK, block.shape[1] - start))
        _distances(block, lo, size, centres, out, lo)


@kernel
def add_pulls(block: Array, weights: Array, pulls: Array, costs: Array, sums: Array) -> float:
    """Add each class's Σ w·pull·x, then Σ w·pull, to (C, features + 1) `sums`; return Σ w·cost.

    `pulls` (C, n) is multiplied by the weights in place.
    """
    objective = 0.0
    for start in range(0, block.shape[1], CHUNK):
        lo, size = np.uint64(start), np.uint64(min(CHUNK, block.shape[1] - start))
        objective += _accumulate(block, weights, lo, size, pulls, costs, lo, sums)
    return objective


@kernel
def fused_sweep(
    block: Array, weights: Array, centres: Array, rule: int, scratch: Array, sums: Array
) -> float:
    """`sq_distances`, a rule and `add_pulls` in one pass over memory.

    `scratch` is (C + 2, SCRATCH_WIDTH) float32.
    """
    costs, rows, pulls = scratch[0], scratch[1].view(np.int32), scratch[2:]
    objective, first, one = 0.0, np.uint64(0), np.float32(1)
    for start in range(0, block.shape[1], CHUNK):
        lo, size = np.uint64(start), np.uint64(min(CHUNK, block.shape[1] - start))
        _distances(block, lo, size, centres, pulls, first)
        if rule == NEAREST:
            _cheapest(pulls, size, rows, costs)
            for i in range(len(centres)):
                for k in range(size):
                    pulls[i, k] = one if rows[k] == np.int32(i) else np.float32(0)
        else:
            for k in range(size):
                costs[k] = 0
            for i in range(len(centres)):
                for k in range(size):
                    pulls[i, k] = one / (pulls[i, k] + np.float32(TINY))
                    costs[k] += pulls[i, k]
            for k in range(size):
                costs[k] = one / costs[k]
            for i in range(len(centres)):
                for k in range(size):
                    pulls[i, k] = (pulls[i, k] * costs[k]) ** 2
        objective += _accumulate(block, weights, lo, size, pulls, costs, first, sums)
    return objective


@kernel
def cheapest(costs: Array) -> tuple[Array, Array]:
    """Return the row and the value of each column's minimum; the first row wins a tie."""
    count = costs.shape[1]
    rows, lowest = np.empty(count, np.int32), np.empty(count, np.float32)
    _cheapest(costs, np.uint64(count), rows, lowest)
    return rows, lowest


@kernel
def smallest(keys: Array, count: int, tags: Array | None = None) -> Array:
    """Return (count, n): the smallest of each column of int32 `keys`, in order.

    Floats of at least 0 sort as their bits do. A row's uint8 tag replaces its keys' last byte, and
    so travels with them. Sorting by minima and maxima alone has no branches, and vectorises.
    """
    best = np.full((count, keys.shape[1]), 2**31 - 1, np.int32)
    rest = np.empty(CHUNK, np.int32)
    for start in range(0, keys.shape[1], CHUNK):
        lo, size = np.uint64(start), np.uint64(min(CHUNK, keys.shape[1] - start))
        for row in range(len(keys)):
            for k in range(size):
                key = keys[row, lo + k]
                rest[k] = key if tags is None else key & ~255 | tags[row]
            for place in range(min(row + 1, count)):
                for k in range(size):
                    held, new = best[place, lo + k], rest[k]
                    best[place, lo + k], rest[k] = min(held, new), max(held, new)
    return best
