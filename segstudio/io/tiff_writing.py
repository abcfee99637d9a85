"""Writing a TIFF on an image's grid, a piece at a time, with its pixel size and place."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from itertools import groupby, product
from typing import Any, BinaryIO

import numpy as np

from segstudio.about import METRES, About
from segstudio.arrays import Array
from segstudio.image import Box, Image
from segstudio.io import geotiff
from segstudio.io.sidecars import xml_text
from segstudio.parallel import THREADS, slices
from segstudio.progress import Progress

TIFF_TILE = 512
STRIPED_PIXELS = 2**24  # ImageJ opens no tiles, so pages up to this size have strips
CLASSIC_BYTES = 2**32 - 2**28


def write_picture(
    file: BinaryIO,
    image: Image,
    draw: Callable[[Box], Array],
    progress: Progress,
    colours: Array | None = None,
    rgb: bool = False,
    nodata: str | None = None,
) -> None:
    """Compress the bytes that `draw` gives for each box: grey, RGB, or indices of `colours`."""
    import tifffile

    options = _options(image, 1, 3 if rgb else 1, nodata)
    boxes = reported(image.tiles(TIFF_TILE), progress)
    pieces = ((box, np.ascontiguousarray(draw(box))) for box in boxes)
    tifffile.imwrite(
        file,
        (values for _, values in pieces) if options["tile"] else _pages(pieces, image),
        shape=(*image.label_shape, 3) if rgb else image.label_shape,
        dtype=np.uint8,
        photometric="rgb" if rgb else "minisblack" if colours is None else "palette",
        colormap=None if colours is None else colours.T.astype(np.uint16) * 257,
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=THREADS,
        buffersize=2**22,
        **options,
    )


def write_floats(
    file: BinaryIO,
    image: Image,
    names: Sequence[str],
    pieces: Iterable[tuple[Box, Array]],
    progress: Progress,
) -> None:
    """Store (bands, h, w) pieces that start on the grid of tiles. On a map, NaN is no data.

    A TIFF wants one whole band after the other, so the file is laid out first and then filled.
    `progress` is that of laying it out, for which tifffile writes every tile.
    """
    import tifffile

    bands, (height, width) = len(names), image.label_shape[-2:]
    flat = image.about.slices == 1
    options = _options(image, 1 if flat else bands, 4 * bands, "nan" if image.about.place else None)
    items = "".join(
        f'<Item name="DESCRIPTION" sample="{band}" role="description">{text}</Item>'
        for band, text in enumerate(escape(escape(xml_text(name))) for name in names)
    )  # GDAL escapes twice
    if flat:
        notes = f"<GDALMetadata>{items}</GDALMetadata>".encode()
        options["extratags"].append((geotiff.GDAL_METADATA, "s", 0, notes, True))
    blank, tiles = np.zeros((TIFF_TILE, TIFF_TILE), np.float32), image.tiles(TIFF_TILE) * bands
    tifffile.imwrite(
        file,
        (blank for _ in reported(tiles, progress)) if options["tile"] else None,
        shape=(*image.label_shape[:-2], *([bands] if bands > 1 else []), height, width),
        dtype=np.float32,
        photometric="minisblack",
        planarconfig="separate" if flat and bands > 1 else None,
        **options,
    )
    file.seek(0)
    with tifffile.TiffFile(file) as tiff:
        pages = [page.dataoffsets for page in tiff.pages]
    offsets = np.reshape(pages, (image.about.slices, bands, -1))
    for (rows, columns), values in pieces:
        index, top = divmod(rows.start, height)
        for own, band in zip(offsets[index], values, strict=True):
            if options["tile"]:
                _put_tiles(file, own.reshape(-1, -(-width // TIFF_TILE)), top, columns.start, band)
            else:
                put_rows(file, own[0] + (top * width + columns.start) * 4, width * 4, band)


def put_rows(file: BinaryIO, start: int, step: int, values: Array) -> None:
    """Write float32 rows that lie `step` bytes apart."""
    values = np.ascontiguousarray(values, np.float32)
    for index, part in enumerate([values] if values[0].nbytes == step else values):
        file.seek(start + index * step)
        file.write(part.data)


def reported(boxes: Sequence[Box], progress: Progress) -> Iterator[Box]:
    for done, box in enumerate(boxes):
        progress(done / len(boxes), "Writing")
        yield box


def _pages(pieces: Iterable[tuple[Box, Array]], image: Image) -> Iterator[Array]:
    height = image.slice_height
    for _, own in groupby(pieces, lambda piece: piece[0][0].start // height):
        rows = groupby(own, lambda piece: piece[0][0].start)
        yield np.vstack([np.hstack([values for _, values in row]) for _, row in rows])


def _put_tiles(file: BinaryIO, offsets: Array, top: int, left: int, values: Array) -> None:
    for rows, columns in product(*(slices(side, TIFF_TILE) for side in values.shape)):
        start = offsets[(top + rows.start) // TIFF_TILE, (left + columns.start) // TIFF_TILE]
        put_rows(file, start, TIFF_TILE * 4, values[rows, columns])


def _options(image: Image, channels: int, pixel_bytes: int, nodata: str | None) -> dict[str, Any]:
    about, sides = image.about, image.label_shape[-2:]
    tiled = sides[0] * sides[1] > STRIPED_PIXELS or (about.place and min(sides) > TIFF_TILE)
    height, width = (side + -side % TIFF_TILE if tiled else side for side in sides)
    tags = geotiff.tags_for(about.place) if about.place else []
    if nodata:
        tags.append((geotiff.GDAL_NODATA, "s", 0, nodata, True))
    return {
        "tile": (TIFF_TILE, TIFF_TILE) if tiled else None,
        "bigtiff": about.slices * height * width * pixel_bytes > CLASSIC_BYTES,
        "metadata": None,
        "extratags": tags,
        **_calibration(about, channels),
    }


def _calibration(about: About, channels: int) -> dict[str, Any]:
    """ImageJ's note, which most software reads, names the unit and tells slices from frames."""
    from tifffile import imagej_description

    scale, notes = about.scale, dict[str, Any]()
    options: dict[str, Any] = {}
    if scale and scale.by_resolution:
        per_cm = METRES["cm"] / METRES[scale.unit]
        options = {
            "resolution": (per_cm / scale.x, per_cm / scale.y),
            "resolutionunit": "centimeter",
        }
    elif scale and (scale.typed or not about.place):
        options = {"resolution": (1 / scale.x, 1 / scale.y), "resolutionunit": "none"}
        notes["unit"] = {"µm": "um", "Å": "\\u00C5", "in": "inch"}.get(scale.unit, scale.unit)
        if scale.z:
            notes["spacing"] = scale.z
    if notes or about.slices > 1:
        axes = "ZCYX" if about.is_volume else "TCYX"
        shape = (about.slices, channels, 2, 2)
        options["description"] = imagej_description(shape, axes=axes, **notes)
    return options
