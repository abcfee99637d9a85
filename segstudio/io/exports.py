"""Which formats can hold an export, what they lose, and putting the file in its place."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

from segstudio.atomic import replacing, settle
from segstudio.classes import ClassStyle
from segstudio.errors import InputError
from segstudio.image import MAX_PIXELS, Image
from segstudio.io.read import FilePath
from segstudio.io.sidecars import aux_content, aux_path
from segstudio.progress import Progress, span, watched

TIFF = (".tif", ".tiff")
JPEG = (".jpg", ".jpeg")
PICTURES = (".png", *JPEG)
SUFFIXES = {
    "labels": (".png", *TIFF),
    "masks": (".png", *TIFF),
    "strokes": (".png", *TIFF),
    "overlay": (*PICTURES, *TIFF),
    "memberships": (*TIFF, ".npy"),
    "uncertainty": (*TIFF, ".npy", ".png"),
    "misfit": (*TIFF, ".npy", ".png"),
    "measurements": (".csv",),
}
JPEG_SIDE = 65500


def suffixes(kind: str, image: Image) -> tuple[str, ...]:
    """The formats that can hold this export of this image, the best first."""
    able = [suffix for suffix in SUFFIXES[kind] if not _obstacle(suffix, image)]
    if kind != "overlay" and (image.about.scale or image.about.place):
        able.sort(key=lambda suffix: suffix not in TIFF)
    return tuple(able)


def check_output(path: FilePath, kind: str, image: Image | None = None) -> str:
    """Refuse a file that cannot hold this export, or is the image itself; return the suffix."""
    suffix = Path(path).suffix.lower()
    able = suffixes(kind, image) if image else SUFFIXES[kind]
    if suffix not in able:
        cause = _obstacle(suffix, image) if image and suffix in SUFFIXES[kind] else ""
        raise InputError(f"Cannot write {kind} to {path}: {cause}use {' or '.join(able)}.")
    for source in image.about.files if image else ():
        with suppress(OSError):
            if Path(path).samefile(source):
                raise InputError(
                    f"Cannot write {path}: it is the image itself. Choose another name."
                )
    return suffix


def losses(path: FilePath, image: Image) -> list[str]:
    """What to tell the user if this file cannot keep the image's position or scale."""
    lost = "georeferencing" if image.about.place else "pixel size" if image.about.scale else ""
    if not lost or Path(path).suffix.lower() in TIFF:
        return []
    return [f"{Path(path).name} does not keep the {lost}. Write a .tif to keep it."]


def _obstacle(suffix: str, image: Image) -> str:
    height, width = image.shape
    if suffix in PICTURES and image.about.slices > 1:
        return f"it cannot hold {image.about.slices} slices, so "
    too_long = suffix in JPEG and max(height, width) > JPEG_SIDE
    if too_long or (suffix in PICTURES and height * width > MAX_PIXELS):
        return f"it cannot hold {width} x {height} pixels, so "
    return ""


@contextmanager
def exporting(
    path: Path, image: Image, progress: Progress, classes: Sequence[ClassStyle] = ()
) -> Iterator[BinaryIO]:
    """`replacing`, with a map's sidecar. An earlier file's sidecars go: they would mislead QGIS."""
    place = image.about.place if path.suffix.lower() in TIFF else None
    content = place and aux_content(place, classes)
    with ExitStack() as drafts:
        if content:
            sidecar = drafts.enter_context(replacing(aux_path(path)))
            sidecar.write(content)
            settle(sidecar)  # before either file is replaced
        with replacing(path) as file:
            yield file
            file.flush()  # the disk may take seconds over a large file
            watched(partial(os.fsync, file.fileno()), span(progress, 1, 1), "Writing")
    for ending in (".ovr", ".msk") if content else (".ovr", ".msk", ".aux.xml"):
        with suppress(OSError):
            path.with_name(path.name + ending).unlink()


def save_picture(
    file: BinaryIO, picture: Any, suffix: str, progress: Progress, **options: Any
) -> None:
    """Pillow tells no progress, but each of its writes is a chance to cancel."""

    def write(data: bytes) -> None:
        progress(1, "Writing")
        file.write(data)

    if suffix in JPEG:
        picture.save(SimpleNamespace(write=write), "JPEG", quality=95)
    else:
        picture.save(SimpleNamespace(write=write), "PNG", compress_level=1, **options)
