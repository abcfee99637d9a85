"""Turning images and results into 8-bit pictures. Nothing here changes a label."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from segstudio.arrays import Array
from segstudio.classes import colour_table
from segstudio.image import Box, Image
from segstudio.parallel import slices, thread_map
from segstudio.pipeline.result import Result
from segstudio.progress import Progress, silent
from segstudio.streamed import Streamed

ROWS = 128
OVERVIEW = 1536  # the side of a square with as many pixels as a pane shows at once
CLIPPED = 0.002  # the share of pixels that turn black, and that turn white
SAMPLE = 100_000  # pixels that decide the contrast
PIECES = 48  # of an image that stays in its file
# Band names for red, green and blue; the numbers are those of Sentinel-2 and Landsat 8.
TRUE_COLOUR = (("red", "green", "blue"), ("b04", "b03", "b02"), ("b4", "b3", "b2"))


def default_bands(image: Image) -> tuple[int, ...]:
    """One band for grey, or those for red, green and blue, counted from 0."""
    names = [name.lower() for name in image.about.band_names]
    for colours in TRUE_COLOUR:
        if set(colours) <= set(names):
            return tuple(map(names.index, colours))
    spread = np.linspace(0, image.bands - 1, 5).round().astype(int)[3:0:-1].tolist()
    return {1: (0,), 2: (0, 1, 0), 3: (0, 1, 2), 4: (0, 1, 2)}.get(image.bands, tuple(spread))


def picture(
    image: Image,
    box: Box,
    step: int = 1,
    bands: Sequence[int] | None = None,
    progress: Progress = silent,
    clipped: float = CLIPPED,
) -> tuple[Array, Array | None]:
    """Every `step`th pixel of a box as (h, w) grey or (h, w, 3) colour, and which hold data.

    The contrast is that of the whole image or stack, so that boxes and slices match.
    """
    bands = tuple(bands or default_bands(image))
    limits = image.remember(
        "limits", lambda: _band_limits(image, bands, clipped, progress), (bands, clipped)
    )
    piece = _shrunk(image, box, step, progress)
    out = np.empty((*piece.shape, len(bands)), np.uint8)
    exact = np.float32 if piece.dtype.itemsize <= 2 else np.float64

    def fill(rows: slice) -> None:
        for channel, (band, (low, high)) in enumerate(zip(bands, limits, strict=True)):
            values = np.subtract(piece.pixels[rows, :, band], low, dtype=exact)
            values *= 255 / (high - low) if low < high else 0
            values += 0.5
            out[rows, :, channel] = values.clip(0, 255, out=values)

    thread_map(fill, slices(len(out), ROWS))
    if piece.valid is not None:
        out *= piece.valid[..., None]
    return out[..., 0] if len(bands) == 1 else out, piece.valid


def _band_limits(
    image: Image, bands: Sequence[int], clipped: float, progress: Progress
) -> list[tuple[float, float]]:
    sample = image.remember("contrast", lambda: _sample(image, progress))[:, bands].astype(float)
    if image.bands == len(bands) == 3:  # one stretch for all keeps a photograph's colours
        return [_limits(sample.ravel(), clipped)] * 3
    return [_limits(values, clipped) for values in sample.T]


def _limits(values: Array, clipped: float) -> tuple[float, float]:
    """The values that turn black and white.

    A data bar or lettering has one value far from all others, and must not flatten those.
    """
    least, most = values.min(), values.max()
    low, high = np.quantile(values, [clipped, 1 - clipped])
    inner = values[(values > least) & (values < most)]
    if clipped and len(inner) > len(values) / 2 and (spread := np.ptp(inner)):
        first, last = np.quantile(inner, [clipped, 1 - clipped])
        low = first - spread / 10 if low < inner.min() - spread / 2 else low
        high = last + spread / 10 if high > inner.max() + spread / 2 else high
    return (low, high) if low < high else (least, most)


def _shrunk(image: Image, box: Box, step: int, progress: Progress) -> Image:
    if not isinstance(image, Streamed):
        return image.picked(every(box, step))
    if step == overview_step(image):  # kept, for a change of the bands shown
        return image.remember("overview", lambda: image.shrunk(box, step, progress), (box, step))
    return image.shrunk(box, step, progress)


def every(box: Box, step: int) -> Box:
    """The index of every `step`th row and column of a box."""
    return np.s_[box[0].start : box[0].stop : step, box[1].start : box[1].stop : step]


def scattered(image: Image, side: int, progress: Progress) -> Iterator[Box]:
    """A few boxes from all over the image, always the same."""
    rows, columns = slices(image.slice_height, side), slices(image.shape[1], side)
    grid = image.about.slices, len(rows), len(columns)
    for done, at in enumerate(np.random.default_rng(0).permutation(math.prod(grid))[:PIECES]):
        progress(done / PIECES, "Reading")
        page, row, column = map(int, np.unravel_index(at, grid))
        top = page * image.slice_height
        yield slice(top + rows[row].start, top + rows[row].stop), columns[column]


def _sample(image: Image, progress: Progress) -> Array:
    """(n, bands) values of pixels with data, from all over the image."""

    def values(piece: Image) -> Array:
        return piece.table[:, piece.sample(SAMPLE)].T

    if isinstance(image, Streamed):
        found = [values(image.cropped(box)) for box in scattered(image, 64, progress)]
        if sum(len(part) > 0 for part in found) >= len(found) / 4:
            return np.vstack(found)
    step = max(math.isqrt(math.prod(image.shape) // (10 * SAMPLE)), 1)
    sample = values(_shrunk(image, image.box, step, progress))
    return sample if len(sample) else np.zeros((1, image.bands))


def overview_step(image: Image) -> int:
    """How many pixels of a slice make one of its overview, along each side."""
    sides = image.slice_height, image.shape[1]
    return math.ceil(max(math.sqrt(math.prod(sides)), max(sides) / 4) / OVERVIEW)


def data_share(image: Image, progress: Progress = silent) -> float:
    """The share of pixels that hold data. A file that stays on disk is judged by an overview."""
    if isinstance(image, Streamed):
        image = _shrunk(image, image.slice_box(0), overview_step(image), progress)
    return image.valid_count / math.prod(image.shape)


def thumbnail(image: Image, side: int, progress: Progress = silent) -> Array:
    """The middle slice, at most `side` pixels across."""
    step = math.ceil(max(image.slice_height, image.shape[1]) / side)
    return picture(image, image.slice_box(image.about.slices // 2), step, None, progress)[0]


def outlined(labels: Array) -> Array:
    """Keep the labels of the pixels on a class's border, and make the rest 0."""
    border = np.zeros(labels.shape, bool)
    for edges, plane in ((border, labels), (border.T, labels.T)):
        differs = plane[1:] != plane[:-1]
        edges[1:] |= differs
        edges[:-1] |= differs
    return labels * border


def overlay(
    result: Result,
    opacity: float,
    outlines: bool,
    box: Box | None = None,
    step: int = 1,
    bands: Sequence[int] | None = None,
) -> Array:
    """Return (h, w, 3): the class colours over every `step`th pixel of a box of one slice."""
    image = result.image
    box = box or image.box
    labels = result.plane[every(box, step)]
    if outlines:
        outer, inner = image.grown(box, 1)  # so that they join those of the boxes beside it
        joins = step == 1 and box[0].stop <= outer[0].stop
        labels = outlined(result.plane[outer])[inner] if joins else outlined(labels)
    under = np.broadcast_to(np.atleast_3d(picture(image, box, step, bands)[0]), (*labels.shape, 3))
    blends = _blends(
        colour_table(result.classes)[: len(result.classes) + 1], 1 if outlines else opacity
    )
    out = np.empty(under.shape, np.uint8)

    def fill(rows: slice) -> None:
        starts = labels[rows].astype(np.intp) * 256
        for channel, blend in enumerate(blends):
            out[rows, :, channel] = blend.take(starts + under[rows, :, channel])

    thread_map(fill, slices(len(out), ROWS))
    return out


def _blends(colours: Array, opacity: float) -> Array:
    """(3, classes, 256): for red, green and blue, each RGBA colour over each level."""
    cover = colours[:, 3:] * (opacity / 255)
    return (np.arange(256) * (1 - cover) + colours.T[:3, :, None] * cover + 0.5).astype(np.uint8)
