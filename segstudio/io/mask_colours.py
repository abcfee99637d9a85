"""From a mask's greys or colours to classes, also where compression has blended them."""

import numpy as np

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.filters import long_runs
from segstudio.parallel import thread_map

MAX_COLOURS = 256
THIN_CLASSES = 8
CONTRAST = 64  # levels of 255; closer values are class numbers
RIPPLE = 6  # levels of 255 by which a flat colour varies in a lossy file
DISTINCT = 24  # levels of 255 by which the colours of a lossy mask must differ
BLEND_REACH = 3  # pixels from a blend to the colours that it is made of


def classes_of(values: Array, lossy: bool, name: object) -> Array:
    """Return (H, W) from (H, W, bands). Greys keep their values, and colours count from 0."""
    grey = values.shape[2] == 1
    if grey and (values.dtype != np.uint8 or np.ptp(values) < CONTRAST):
        return values[..., 0]
    if values.shape[2] not in (1, 3) or values.dtype != np.uint8:
        raise InputError(f"Cannot use {name} as a mask: it must be grey, indexed or 8-bit RGB.")

    codes = _codes_in(values)
    colours = (codes[:, None] if grey else codes[:, None] >> [16, 8, 0] & 255).astype(float)
    few = not lossy and len(codes) <= THIN_CLASSES
    if few or (len(codes) <= MAX_COLOURS and np.ptp(colours) < CONTRAST):
        return values[..., 0] if grey else _indices(values, codes)
    indices = _indices(values, codes)
    solid = _solid_counts(values, indices, len(codes), lossy)
    real = _real_colours(colours, solid, indices.size, lossy)
    if not 0 < len(real) <= MAX_COLOURS:
        raise InputError(
            f"Cannot use {name} as a mask: it has {len(codes)} colours, like a photograph. "
            "A mask has one flat colour per class."
        )
    numbers = codes[real] if grey else np.arange(len(real))
    return _snapped(colours, real, numbers.astype(np.uint8), indices)


def _packed(values: Array) -> Array:
    """One number for each colour."""
    if values.shape[2] == 1:
        return values[..., 0]
    red, green, blue = np.moveaxis(values, 2, 0)
    return (red.astype(np.int32) << 8 | green) << 8 | blue


def _codes_in(values: Array) -> Array:
    """The packed colours that occur, in order."""
    seen = np.zeros(256 ** values.shape[2], bool)

    def mark(rows: slice) -> None:
        flat = _packed(values[rows]).ravel()
        seen[flat[0]] = seen[flat[1:][flat[1:] != flat[:-1]]] = True  # masks have long runs

    thread_map(mark, long_runs(values.shape))
    return np.flatnonzero(seen)


def _indices(values: Array, codes: Array) -> Array:
    """Each pixel's place in `codes`."""
    table = np.zeros(256 ** values.shape[2], np.min_scalar_type(len(codes) - 1))
    table[codes] = np.arange(len(codes))
    blocks = long_runs(values.shape)
    return np.vstack(thread_map(lambda rows: table.take(_packed(values[rows])), blocks))


def _grown(rows: slice, margin: int) -> tuple[slice, slice]:
    """Rows with a margin, and where the rows lie in those."""
    top = max(rows.start - margin, 0)
    return slice(top, rows.stop + margin), slice(rows.start - top, rows.stop - top)


def _largest_nearby(values: Array, reach: int) -> Array:
    """A maximum filter, which shifts make many times quicker than SciPy's."""
    largest = values.copy()
    for lines in (largest, largest.swapaxes(0, 1)) * reach:
        np.maximum(lines[1:], lines[:-1], out=lines[1:])
        np.maximum(lines[:-1], lines[1:], out=lines[:-1])
    return largest


def _solid_counts(values: Array, indices: Array, colours: int, lossy: bool) -> Array:
    """For each colour, its pixels whose eight neighbours look the same."""
    ripple = RIPPLE if lossy else 0

    def count(rows: slice) -> Array:
        outer, inner = _grown(rows, 1)
        solid = np.ones(indices[rows].shape, bool)
        for band in np.moveaxis(values[outer], 2, 0):
            solid &= (_largest_nearby(band, 1) - ~_largest_nearby(~band, 1))[inner] <= ripple
        return np.bincount(indices[rows][solid], minlength=colours).astype(np.int32)

    return sum(thread_map(count, long_runs(values.shape)), np.zeros(colours, np.int64))


def _real_colours(colours: Array, solid: Array, pixels: int, lossy: bool) -> Array:
    """Indices of the colours that are classes, and not blends. A photograph has none."""
    # Blending leaves many colours without a solid patch; a few such are thin classes.
    blended = np.count_nonzero(solid == 0) > max(THIN_CLASSES, int(np.count_nonzero(solid)))
    if not (lossy or blended) or np.ptp(colours) < CONTRAST:
        return np.arange(len(colours))
    real, left, explained = list[int](), solid.copy(), 0
    while left.any() and len(real) <= MAX_COLOURS:
        commonest = int(left.argmax())
        gaps = np.abs(colours - colours[commonest]).max(1)
        if (alike := left[gaps <= RIPPLE].sum()) >= (16 if lossy else 1):
            real.append(commonest)
            explained += alike
        left[gaps <= DISTINCT] = 0
    is_mask = solid.sum() > 0.2 * pixels and explained > 0.75 * solid.sum()
    return np.sort(real) if is_mask else np.arange(0)


def _snapped(colours: Array, real: Array, numbers: Array, indices: Array) -> Array:
    """Give each pixel the number of the nearest real colour that occurs beside it.

    The nearest of all would turn a blend of black and white into a grey class.
    """
    from scipy.spatial.distance import cdist

    gaps = cdist(colours[real], colours).astype(np.float32)
    nearest, pure = gaps.argmin(0).astype(np.uint8), gaps.min(0) <= RIPPLE

    def snap(rows: slice) -> Array:
        outer, inner = _grown(rows, BLEND_REACH)
        own = indices[outer].astype(np.intp)
        classes, is_pure = nearest.take(own), pure.take(own)
        blends = np.flatnonzero(~is_pure)
        snapped, best = classes.ravel()[blends], np.full(len(blends), np.inf, np.float32)
        for index, distances in enumerate(gaps if len(blends) else ()):
            beside = _largest_nearby(is_pure & (classes == index), BLEND_REACH).ravel()[blends]
            distance = distances[own.ravel()[blends]]
            closer = beside & (distance < best)
            snapped[closer], best[closer] = index, distance[closer]
        classes.ravel()[blends] = snapped
        return numbers.take(classes[inner])

    return np.vstack(thread_map(snap, long_runs(indices.shape)))
