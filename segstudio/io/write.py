"""Exporting a result. Each writer returns what the user should be told, such as a lost scale."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image as Picture

from segstudio.arrays import Array
from segstudio.image import Box, Image
from segstudio.io.exports import (
    SUFFIXES,
    TIFF,
    check_output,
    exporting,
    losses,
    save_picture,
    suffixes,
)
from segstudio.io.palette import write_classes
from segstudio.io.read import FilePath
from segstudio.io.table import write_table
from segstudio.io.tiff_writing import put_rows, reported, write_floats, write_picture
from segstudio.pipeline.display import overlay, picture
from segstudio.pipeline.measurements import measure
from segstudio.pipeline.result import Amount, Result
from segstudio.progress import Progress, silent, span

__all__ = [
    "SUFFIXES",
    "TIFF",
    "WRITERS",
    "check_output",
    "suffixes",
    "targets",
    "write_labels",
    "write_masks",
    "write_measurements",
    "write_memberships",
    "write_misfit",
    "write_overlay",
    "write_uncertainty",
]

NAME_LENGTH = 40


def write_labels(path: FilePath, result: Result, *, progress: Progress = silent) -> list[str]:
    """Store class numbers with a palette, so that any viewer shows the classes' colours."""
    check_output(path, "labels", result.image)
    write_classes(Path(path), result.plane, result.classes, result.image, progress)
    return losses(path, result.image)


def write_masks(path: FilePath, result: Result, *, progress: Progress = silent) -> list[str]:
    """Save each class as 255 on 0. For `mask.png`, they are `mask-1-Pore.png` and so on."""
    check_output(path, "masks")
    files = targets(path, "masks", result)
    for file in files:
        check_output(file, "masks", result.image)

    def mask(label: int, box: Box) -> Array:
        return (result.plane[box] == label) * np.uint8(255)

    for row, file in enumerate(files):
        own = span(progress, row / len(files), (row + 1) / len(files))
        _write_drawn(file, result.image, partial(mask, row + 1), own)
    return losses(path, result.image)


def targets(path: FilePath, kind: str, result: Result) -> list[Path]:
    """The files that an export writes, besides a map's sidecar."""
    path = Path(path)
    if kind != "masks":
        return [path]
    names = (
        re.sub(r"[\W_]+", "_", style.name)[:NAME_LENGTH].strip("_") for style in result.classes
    )
    return [
        path.with_name(f"{path.stem}-{label}-{name}".removesuffix("-") + path.suffix)
        for label, name in enumerate(names, 1)
    ]


def write_overlay(
    path: FilePath,
    result: Result,
    opacity: float = 0.45,
    outlines: bool = False,
    *,
    bands: Sequence[int] | None = None,
    progress: Progress = silent,
) -> list[str]:
    """Save the image with the classes painted over it. `bands` are those shown, counted from 0."""
    check_output(path, "overlay", result.image)
    picture(result.image, np.s_[0:1, 0:1], 1, bands, span(progress, 0, 0))  # finds the contrast
    draw = partial(overlay, result, opacity, outlines, bands=bands)
    _write_drawn(Path(path), result.image, draw, progress, rgb=True)
    return losses(path, result.image) if result.image.about.place else []


def write_memberships(path: FilePath, result: Result, *, progress: Progress = silent) -> list[str]:
    """Save float32 memberships: one TIFF band per class, or an array with the classes last."""
    return _write_amounts(Path(path), "memberships", result, progress)


def write_uncertainty(path: FilePath, result: Result, *, progress: Progress = silent) -> list[str]:
    """Save where the result is unsure: float32 from 0 to 1, or 0 to 255 in a PNG."""
    return _write_amounts(Path(path), "uncertainty", result, progress)


def write_misfit(path: FilePath, result: Result, *, progress: Progress = silent) -> list[str]:
    """Save where the image fits no class: float32 from 0 to 1, or 0 to 255 in a PNG."""
    return _write_amounts(Path(path), "misfit", result, progress)


def write_measurements(path: FilePath, result: Result, *, progress: Progress = silent) -> list[str]:
    """Save one CSV row per class."""
    check_output(path, "measurements", result.image)
    measured = measure(result, progress)
    write_table(path, measured.columns, measured.rows)
    return []


def _write_drawn(
    path: Path, image: Image, draw: Callable[[Box], Array], progress: Progress, rgb: bool = False
) -> None:
    suffix = path.suffix.lower()
    with exporting(path, image, progress) as file:
        if suffix in TIFF:
            write_picture(file, image, draw, progress, rgb=rgb)
            return
        whole = Picture.new("RGB" if rgb else "L", image.shape[::-1])
        for box in reported(image.tiles(), progress):
            whole.paste(Picture.fromarray(draw(box)), (box[1].start, box[0].start))
        save_picture(file, whole, suffix, progress)


def _write_amounts(path: Path, kind: Amount, result: Result, progress: Progress) -> list[str]:
    image = result.image
    suffix, done = check_output(path, kind, image), 0.0
    names = [style.name for style in result.classes] if kind == "memberships" else [kind]

    def report(share: float, doing: str) -> None:
        nonlocal done
        done = share
        progress(share, doing)

    def amounts(box: Box) -> Array:  # steps within a tile only give the chance to cancel
        return result.amounts(kind, box, lambda *_: progress(done, "Writing"))

    def pieces(gaps: bool) -> Iterator[tuple[Box, Array]]:
        for box in reported(image.tiles(), report):
            yield box, np.where(result.plane[box], amounts(box), np.nan) if gaps else amounts(box)

    def as_bytes(box: Box) -> Array:
        return (amounts(box)[0] * 255 + 0.5).astype(np.uint8)

    if suffix == ".png":
        _write_drawn(path, image, as_bytes, report)
        return losses(path, image)
    with exporting(path, image, progress) as file:
        if suffix in TIFF:
            gaps = image.about.place is not None
            write_floats(file, image, names, pieces(gaps), span(progress, 0, 0))
        else:
            classes = [len(names)] if kind == "memberships" else []
            _write_array(file, (*image.label_shape, *classes), image.shape[1], pieces(gaps=False))
    return losses(path, image)


def _write_array(
    file: BinaryIO, shape: tuple[int, ...], width: int, pieces: Iterable[tuple[Box, Array]]
) -> None:
    """Store (bands, h, w) pieces as a NumPy file with the bands last."""
    header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    start = file.tell()
    for (rows, columns), values in pieces:
        pixel = 4 * len(values)
        corner = start + (rows.start * width + columns.start) * pixel
        put_rows(file, corner, width * pixel, np.moveaxis(values, 0, 2))


WRITERS: dict[str, Callable[..., list[str]]] = {
    "labels": write_labels,
    "overlay": write_overlay,
    "memberships": write_memberships,
    "uncertainty": write_uncertainty,
    "misfit": write_misfit,
    "masks": write_masks,
    "measurements": write_measurements,
}
