"""Counting and looking up 8- and 16-bit values, which spares a method most of its work."""

import numpy as np

from segstudio.arrays import Array
from segstudio.parallel import kernel, slices, thread_map

PART = 2**21


@kernel
def _count(codes: Array, counts: Array) -> None:
    for k in range(len(codes)):
        counts[k & 3, codes[k]] += 1  # four tables, so that equal neighbours do not wait in turn


@kernel
def _look_up(codes: Array, table: Array, out: Array) -> None:
    for k in range(len(codes)):
        out[k] = table[codes[k]]


def count_codes(codes: Array) -> Array:
    """How often each value of a uint8 or uint16 array occurs."""
    flat = codes.ravel()

    def count(part: slice) -> Array:
        counts = np.zeros((4, 256**codes.itemsize), np.int32)
        _count(flat[part], counts)
        return counts.sum(0)

    return np.sum(thread_map(count, slices(len(flat), PART)), axis=0)


def look_up(codes: Array, table: Array) -> Array:
    """Return `table[codes]` without NumPy's index array."""
    flat, out = codes.ravel(), np.empty(codes.size, table.dtype)
    thread_map(lambda part: _look_up(flat[part], table, out[part]), slices(len(flat), PART))
    return out.reshape(codes.shape)


def as_codes(values: Array) -> tuple[Array, Array] | None:
    """Return integers as uint8 or uint16 codes and the value of each code, if they fit."""
    if values.dtype.kind not in "iu":
        return None
    if values.itemsize <= 2:
        unsigned = f"u{values.itemsize}"
        codes = np.arange(256**values.itemsize, dtype=unsigned)
        return values.view(unsigned), codes.view(values.dtype)
    lowest = values.min()
    if int(values.max()) - int(lowest) >= 2**16:
        return None
    return (values - lowest).astype(np.uint16), np.arange(2**16, dtype=values.dtype) + lowest
