"""Weighted samples in blocks: pixels, histogram bins or the rows of a table."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segstudio.arrays import Array
from segstudio.methods import kernels
from segstudio.parallel import slices, thread_map

SKETCH_SIZE = 4096


def block_slices(count: int, features: int) -> list[slice]:
    """Blocks that outweigh the cost of a call, of about one size so that threads end together.

    A row is an odd number of cache lines: rows a power of two apart would evict each other.
    """
    most = max(2000, min(66_000, 1_100_000 // features))
    lines = math.ceil(count / math.ceil((count or 1) / most) / 16)
    return slices(count, 16 * (lines | 1))


def aligned(rows: int, columns: int) -> Array:
    """An empty float32 array that starts on a cache line, where the kernels run faster."""
    room = np.empty(rows * columns + 16, np.float32)
    start = -room.__array_interface__["data"][0] % 64 // 4
    return room[start : start + rows * columns].reshape(rows, columns)


def scaled_block(columns: Array, offset: Array, scale: Array) -> Array:
    """Return (columns - offset) / scale as float32, without losing a signal on a large offset."""
    block = aligned(*columns.shape)
    kernels.rescale(columns, offset, 1 / scale, block)
    return block


def sq_distances(block: Array, centres: Array) -> Array:
    """Return (C, n) squared distances from (C, features) centres to a block."""
    out = aligned(len(centres), block.shape[1])
    kernels.sq_distances(block, centres.astype(np.float32, order="C"), out)
    return out


def swept(block: Array, weights: Array, centres: Array, rule: int) -> tuple[Array, float]:
    """The sums and the objective of `kernels.fused_sweep`, for float32 centres."""
    sums = np.zeros((len(centres), len(block) + 1))
    scratch = aligned(len(centres) + 2, kernels.SCRATCH_WIDTH)
    return sums, kernels.fused_sweep(block, weights, centres, rule, scratch, sums)


@dataclass(frozen=True, eq=False)
class Samples:
    """Pairs of a (features, n) block and its (n,) weights, all float32."""

    blocks: list[tuple[Array, Array]]

    @classmethod
    def of(
        cls,
        columns: Array,
        weights: Array | None = None,
        offset: Array | float = 0.0,
        scale: Array | float = 1.0,
    ) -> Samples:
        """Cut (features, N) `columns` into blocks of (x - offset) / scale."""
        features, count = columns.shape
        offsets, scales = np.zeros(features) + offset, np.zeros(features) + scale
        parts = block_slices(count, features)
        ones = np.ones(parts[0].stop, np.float32)
        room = aligned(count, features)  # one large array gets huge pages, and so few page faults

        def cut(part: slice) -> tuple[Array, Array]:
            block = room[part].reshape(features, -1)
            kernels.rescale(columns[:, part], offsets, 1 / scales, block)
            return block, ones[: block.shape[1]] if weights is None else weights[part].astype("f4")

        return cls(thread_map(cut, parts))

    @property
    def features(self) -> int:
        return len(self.blocks[0][0])

    @cached_property
    def total_weight(self) -> float:
        return sum(float(weights.sum(dtype=float)) for _, weights in self.blocks)

    @cached_property
    def variance(self) -> float:
        """Mean squared distance from the mean."""
        near = self.blocks[0][0].T[:1].copy()  # measuring from a sample keeps the sums small

        def visit(block: Array, weights: Array) -> Array:
            sums, squares = swept(block, weights, near, kernels.NEAREST)
            return np.r_[sums[0, :-1], squares]

        total = self.sum(visit) / self.total_weight
        return float(np.maximum(total[-1] - ((total[:-1] - near) ** 2).sum(), 0))

    def map[Answer](self, work: Callable[[Array, Array], Answer]) -> list[Answer]:
        """Call `work(block, weights)` for every block, on all cores."""
        return thread_map(lambda pair: work(*pair), self.blocks)

    def sum(self, work: Callable[[Array, Array], Array]) -> Array:
        return np.sum(self.map(work), axis=0)

    def joined(self) -> tuple[Array, Array]:
        """All samples as one block, and their weights."""
        blocks, weights = zip(*self.blocks, strict=True)
        return np.hstack(blocks), np.concatenate(weights)

    def sketch(self, seed: int, at_least: int) -> Samples:
        """A few thousand distinct samples that stand for all: `at_least` of them if there are.

        With one feature it depends on the distribution only, so pixels and their histogram agree.
        """
        block, weights = self.joined()
        if self.features == 1:
            block, weights = _distinct(block, weights)
        if len(weights) <= SKETCH_SIZE:
            return Samples([_distinct(block, weights)])
        ladder = np.cumsum(weights, dtype=float)
        rungs = np.arange(SKETCH_SIZE) + np.random.default_rng(seed).random(SKETCH_SIZE)
        drawn = np.searchsorted(ladder, rungs * (ladder[-1] / SKETCH_SIZE))
        few = _distinct(block[:, drawn], np.full(SKETCH_SIZE, ladder[-1] / SKETCH_SIZE))
        return Samples([few if len(few[1]) >= at_least else _distinct(block, weights)])


def _distinct(block: Array, weights: Array) -> tuple[Array, Array]:
    """Merge equal samples and add up their weights. One feature is sorted; more keep their order.

    An order by their bytes would let a rounding error shuffle them, and so change the start.
    """
    rows = np.ascontiguousarray(block.T) + np.float32(0)  # -0.0 becomes 0.0
    keys = rows[:, 0] if len(block) == 1 else rows.view(f"V{rows[0].nbytes}")[:, 0]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    order = slice(None) if len(block) == 1 else np.argsort(firsts)
    merged = np.ascontiguousarray(rows[firsts[order]].T)
    return merged, np.bincount(places, weights)[order].astype(np.float32)
