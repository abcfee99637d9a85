"""Finding the image in a TIFF, and what its tags say of it."""

import logging
import math
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from segstudio.about import About
from segstudio.errors import InputError
from segstudio.image import check_size
from segstudio.io import geotiff, tiff_notes
from segstudio.io.pages import TRANSPOSED, TURNS, Held, Page, Shape, Turned, consecutive
from segstudio.io.pictures import ORIENTATION, open_picture
from segstudio.io.raster import Axes, Raster, check_extent
from segstudio.io.stored import StoredFile
from segstudio.io.tiff_pages import check_segment_extents, is_plain, pages_of

JPEG = 7

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # our one message is enough


def open_tiff(path: Path) -> Raster:
    file = StoredFile(path)
    with tifffile.TiffFile(path) as tiff:
        _check_complete(tiff, file)
        if not (tiff.series[0].is_multifile or (tiff.is_ome and None in list(tiff.series[0]))):
            return _raster(tiff, file)
    with tifffile.TiffFile(path, is_ome=False, is_mmstack=False) as tiff:  # its own part of a set
        return _raster(tiff, file)


def _check_complete(tiff: Any, file: StoredFile) -> None:
    """tifffile gives the pages that are left of a stack that was cut short."""
    first = tiff.pages.first
    check_extent(file.path, first.imagelength, first.imagewidth)
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    (following,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    if following > file.size - 8:
        raise EOFError
    _check_ifd_extents(tiff, file)
    # A very large ImageJ stack has a single header, and all further pages follow the first.
    if tiff.is_imagej and first.is_final and len(tiff.pages) == 1:
        left = (file.size - first.dataoffsets[0]) // first.nbytes
        if 1 < left < tiff.imagej_metadata.get("images", 1):
            raise EOFError


def _check_ifd_extents(tiff: Any, file: StoredFile) -> None:
    """Raise EOFError for a truncated IFD, whose last bytes tifffile takes as the next offset."""
    layout, handle, offset = tiff.tiff, tiff.filehandle, tiff.pages.first.offset
    for _ in range(len(tiff.pages)):
        handle.seek(offset)
        (tag_count,) = struct.unpack(layout.tagnoformat, handle.read(layout.tagnosize))
        tags_end = offset + layout.tagnosize + tag_count * layout.tagsize
        if tags_end + layout.offsetsize > file.size:
            raise EOFError(f"the IFD at byte {offset} ends beyond the file size, {file.size}")
        handle.seek(tags_end)
        (offset,) = struct.unpack(layout.offsetformat, handle.read(layout.offsetsize))
        if not 0 < offset < file.size:
            break


def _raster(tiff: Any, file: StoredFile) -> Raster:
    candidates = [one for one in tiff.series if not one.keyframe.is_mask]
    candidates = [one for one in candidates if not one.keyframe.is_reduced] or candidates
    main, key = candidates[0], candidates[0].keyframe
    alike = [one for one in candidates if (one.keyframe.shape, one.dtype) == (key.shape, key.dtype)]
    if key.dtype.kind not in "buif":
        raise InputError(f"Cannot use {file.path}: it holds {key.dtype}, and not real numbers.")
    nodata = geotiff.nodata(key)
    about = About(
        band_names=tiff_notes.band_names(tiff, key),
        scale=tiff_notes.scale(tiff, key),
        place=geotiff.place(key),
        guessed=_is_rgb_by_default(tiff, main),
        skipped=len(candidates) - len(alike),
    )
    if key.photometric in (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB) and key.compression != JPEG:
        check_segment_extents(key, file)
        return replace(open_picture(file.path, ["TIFF"]), about=about)

    if len(alike) == 1 and _has_rows_as_pages(main):
        return _as_array(main, file, about)
    axes = _axes(alike)
    check_extent(file.path, key.imagelength, key.imagewidth, _count(axes) // key.shaped[0])
    holds = nodata is not None and (key.dtype.kind == "f" or nodata == key.nodata)
    pages = [page for one in alike for page in _pages(one, file, nodata if holds else 0)]
    if len(pages) != _count(axes):
        raise EOFError
    mask = _mask(tiff, file, pages[0])
    turn = key.tags.valueof(ORIENTATION)
    if turn in TURNS and not about.place:  # map software ignores the tag
        pages, mask = [Turned(page, turn) for page in pages], mask and Turned(mask, turn)
        if about.scale and turn >= TRANSPOSED:
            about = replace(about, scale=replace(about.scale, x=about.scale.y, y=about.scale.x))
    raster = Raster(pages, axes, about, mask=mask, nodata=(nodata,), lossy=key.compression == JPEG)
    return _coloured(raster, key, measured=main.kind in ("imagej", "ome", "lsm", "stk"))


def _is_rgb_by_default(tiff: Any, series: Any) -> bool:
    """Left to itself, tifffile saves a stack of three or four slices as the planes of a colour."""
    rgb = series.axes == "SYX" and series.keyframe.photometric == PHOTOMETRIC.RGB
    return rgb and series.kind == "shaped" and "axes" not in tiff.shaped_metadata[0]


def _has_rows_as_pages(series: Any) -> bool:
    """Left to itself, tifffile saves an (H, W, bands) array as H pages, each a few pixels wide."""
    if series.kind != "shaped" or series.axes not in ("QYX", "QQYX"):
        return False
    *_, height, width, last = series.shape
    return last < min(height, width) and last <= max(16, min(height, width) // 4)


def _as_array(series: Any, file: StoredFile, about: About) -> Raster:
    shape, count = series.shape[-3:], math.prod(series.shape[:-3])
    check_extent(file.path, shape[0], shape[1], count, shape[2])
    pages = _unbroken(series, file, shape) or _held(series, file, shape)
    if count > 1:
        return Raster(pages, (("Q", count),), about)
    return Raster(pages, (), about, loose_samples=True)


def _axes(alike: list[Any]) -> Axes:
    """Pages that were appended one by one come as several series."""
    key = alike[0].keyframe
    own = sum(size > 1 for size in key.shape)  # trailing axes that lie within a page
    found = [
        [axis for axis in zip(one.axes, one.shape, strict=True) if axis[1] > 1][: -own or None]
        for one in alike
    ]
    if all(axes == found[0] for axes in found):
        outer = [("T" if alike[0].kind == "ome" else "Q", len(alike)), *found[0]]
    else:
        outer = [("Q", sum(_count(tuple(axes)) for axes in found))]
    axes = (*outer, ("S", key.shaped[0]), ("Z", key.imagedepth))
    return tuple(axis for axis in axes if axis[1] > 1)


def _count(axes: Axes) -> int:
    return math.prod(size for _, size in axes)


def _pages(series: Any, file: StoredFile, fill: Any) -> list[Page]:
    shape = series.keyframe.shaped[2:]
    if pages := _unbroken(series, file, shape):
        return pages
    if series.keyframe.imagedepth > 1:
        return _held(series, file, shape)
    return [page for frame in series for page in pages_of(frame, file, fill)]


def _unbroken(series: Any, file: StoredFile, shape: Shape) -> list[Page]:
    """Plain pages that follow one another, which may have one header for all; or else none."""
    if not is_plain(series.keyframe) or series.dataoffset is None:
        return []
    dtype = series.keyframe.dtype.newbyteorder(series.parent.byteorder)
    return consecutive(file, series.dataoffset, series.size // math.prod(shape), shape, dtype)


def _held(series: Any, file: StoredFile, shape: Shape) -> list[Page]:
    check_size(str(file.path), series.size // math.prod(shape[1:]), *shape[1:])
    for frame in series:
        check_segment_extents(frame, file)
    return [Held(values) for values in series.asarray().reshape(-1, *shape)]


def _mask(tiff: Any, file: StoredFile, first: Page) -> Page | None:
    """GDAL's mask of the pixels with data, in the file or beside it."""
    beside = file.path.with_name(f"{file.path.name}.msk")
    masks = [one for one in tiff.series if one.keyframe.is_mask and not one.keyframe.is_reduced]
    if not (masks or beside.is_file()):
        return None
    mask = (pages_of(masks[0].keyframe, file, 0) if masks else open_tiff(beside).pages)[0]
    return mask if mask.shape[:2] == first.shape[:2] else None


def _coloured(raster: Raster, key: Any, measured: bool) -> Raster:
    """Apply the tags that tifffile leaves alone. A microscope's palette is only for show."""
    if key.extrasamples[-1:] in ((1,), (2,)):
        raster = replace(raster, alpha=key.samplesperpixel, doubtful=True)
    if key.photometric == PHOTOMETRIC.PALETTE and key.colormap is not None and not measured:
        colours = key.colormap.T >> 8 if key.colormap.max() > 255 else key.colormap.T
        return replace(raster, palette=colours.astype(np.uint8))
    if key.photometric == PHOTOMETRIC.MINISWHITE:
        return replace(raster, white=2**key.bitspersample - 1 if key.dtype.kind in "bu" else 0)
    return replace(raster, cmyk=key.photometric == PHOTOMETRIC.SEPARATED and key.dtype.kind == "u")
