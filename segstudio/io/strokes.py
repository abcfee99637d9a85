"""Strokes as palette images, in which 0 is not drawn."""

from collections.abc import Sequence
from pathlib import Path

from segstudio.arrays import Array
from segstudio.classes import ClassStyle
from segstudio.errors import InputError
from segstudio.image import Image
from segstudio.io import exports
from segstudio.io.given import as_mask
from segstudio.io.palette import write_classes
from segstudio.pipeline.masks import checked_strokes
from segstudio.progress import Progress, silent

SUFFIXES = exports.SUFFIXES["strokes"]


def read_strokes(path: Path, image: Image, progress: Progress = silent) -> Array:
    strokes = checked_strokes(*as_mask(path, "the strokes", progress), image)
    if strokes is None:
        raise InputError(f"Cannot use {path.name} as strokes: it is 0 wherever there is data.")
    return strokes


def write_strokes(
    path: Path,
    strokes: Array,
    styles: Sequence[ClassStyle],
    image: Image | None = None,
    progress: Progress = silent,
) -> None:
    """With their `image`, strokes get its slices, pixel size and place."""
    image = image or Image(strokes[..., None])
    exports.check_output(path, "strokes", image)
    write_classes(path, strokes, styles, image, progress)
