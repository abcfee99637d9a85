"""Decoding PNG, JPEG and the other everyday formats."""

import importlib
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image, ImageOps

from segstudio.about import About
from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.image import check_size
from segstudio.io.pages import TRANSPOSED, TURNS, Held, Page, Turned
from segstudio.io.raster import Raster
from segstudio.io.tiff_notes import scale_of_dpi
from segstudio.parallel import slices

PLUGINS = {"PNG": "Png", "JPEG": "Jpeg", "BMP": "Bmp", "GIF": "Gif", "PPM": "Ppm", "WEBP": "WebP"}
PIXELS_PER_BYTE = {"PNG": 8 * 1032, "JPEG": 8 * 256}  # the most that each can pack
ORIENTATION = 274
BLOCK = 2**18  # pixels

_lifting = threading.Lock()

logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # libpng's remarks


def open_picture(path: Path, formats: Sequence[str] = tuple(PLUGINS)) -> Raster:
    """Decode by content, upright, at full bit depth."""
    with path.open("rb") as file:
        picture = _identified(file, path, formats)
        check_size(str(path), picture.height, picture.width, len(picture.getbands()))
        most = PIXELS_PER_BYTE.get(picture.format, np.inf) * path.stat().st_size
        if picture.height * picture.width > most:
            raise EOFError
        if picture.format != "MPO" and getattr(picture, "n_frames", 1) > 1:
            raise InputError(
                f"Cannot read {path}: it is an animation. Save one frame, or a multi-page TIFF."
            )
        deep = picture.format == "PNG" and ";16" in str(picture.tile[0].args)
        turn = picture.getexif().get(ORIENTATION, 1)
        if picture.format == "WEBP":  # Pillow's decoder would hold up other threads
            raster = _upright(imagecodecs.webp_decode(path.read_bytes()), turn)
        elif deep and picture.mode != "I;16":  # Pillow drops the low byte of 16-bit colour
            raster = _upright(imagecodecs.png_decode(path.read_bytes()), turn)
        else:
            if picture.format == "PNG" and _ends_blank(picture):
                imagecodecs.png_decode(path.read_bytes())  # raises where Pillow makes up rows
            ImageOps.exif_transpose(picture, in_place=True)
            raster = _decoded(picture)
    dpi = [float(value) for value in picture.info.get("dpi", (0, 0))]
    across, down = dpi[::-1] if turn in TURNS and turn >= TRANSPOSED else dpi
    lossy = picture.format in ("JPEG", "MPO", "WEBP")
    return replace(raster, about=About(scale=scale_of_dpi(across, down)), lossy=lossy)


def _identified(file: Any, path: Path, formats: Sequence[str]) -> Any:
    """Unlike `Image.open`, this tells a damaged file from one of an unknown format."""
    start = file.read(16)
    file.seek(0)
    for name in formats:
        importlib.import_module(f"PIL.{PLUGINS.get(name, name.title())}ImagePlugin")
        factory, accepts = Image.OPEN[name]
        if accepts and accepts(start):
            with _without_size_limit():
                return factory(file, "")
    raise InputError(
        f"Cannot read {path}: it is not a PNG, JPEG, TIFF, BMP, WebP, JPEG 2000 or NumPy file."
    )


@contextmanager
def _without_size_limit() -> Iterator[None]:
    """Pillow's limit is lower than ours. It is the whole process's, so it is put back at once."""
    with _lifting:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _ends_blank(picture: Any) -> bool:
    last = picture.height - 1
    return not any(np.any(picture.getpixel((x, last))) for x in (0, picture.width - 1))


def _upright(values: Array, turn: int) -> Raster:
    page: Page = Held(values)
    samples = page.shape[2]
    page = Turned(page, turn) if turn in TURNS else page
    return Raster([page], alpha=samples if samples in (2, 4) else 0)


def _decoded(picture: Any) -> Raster:
    mode, clear = picture.mode, picture.has_transparency_data
    if mode == "P":
        palette = np.zeros((256, 3), np.uint8)
        colours = np.reshape(picture.getpalette("RGB") or [], (-1, 3))
        palette[: len(colours)] = colours
        mask = (
            _copied(picture, lambda part: part.convert("RGBA").getchannel("A")) if clear else None
        )
        return Raster([_copied(picture)], mask=mask, palette=palette)
    if mode in ("L", "RGB") and clear:
        mode += "A"
    elif mode in ("CMYK", "YCbCr", "LAB"):
        mode = "RGB"
    return Raster(
        [_copied(picture, lambda part: part if part.mode == mode else part.convert(mode))],
        alpha=len(mode) if mode in ("LA", "RGBA") else 0,
        nodata=(picture.info.get("transparency"),) if mode == "I;16" else (),
    )


def _copied(picture: Any, convert: Callable[[Any], Any] = lambda part: part) -> Page:
    """A few rows at a time: all at once would take twice the memory and hold up other threads."""

    def part(rows: slice) -> Array:
        return np.asarray(convert(picture.crop((0, rows.start, picture.width, rows.stop))))

    first = part(slice(0, 1))
    kind = np.uint8 if first.dtype == bool else first.dtype
    values = np.empty((picture.height, *first.shape[1:]), kind)
    for rows in slices(picture.height, max(BLOCK // picture.width, 1)):
        values[rows] = part(rows)
    return Held(values)
