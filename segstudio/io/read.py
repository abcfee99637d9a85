"""Opening any supported file, or an array, as an image."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from segstudio.about import METRES, About, Reading, Scale
from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.image import Box, Image, check_same_size
from segstudio.io.arrays import image_of_array, open_array
from segstudio.io.pictures import open_picture
from segstudio.io.raster import Raster, check_extent
from segstudio.io.scene import Piece, Scene, united
from segstudio.io.sidecars import with_sidecars
from segstudio.io.stored import explained
from segstudio.progress import Progress, beat, silent, watched
from segstudio.streamed import Streamed

FilePath = str | os.PathLike[str]

TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
JPEG_2000_MARKS = (b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
HELD_PIXELS = 2**23  # larger images stay in their files
HELD_BYTES = 2**28


def read_image(
    source: FilePath | Sequence[FilePath] | Array,
    reading: Reading | None = None,
    *,
    progress: Progress = silent,
) -> Image:
    """Open a file, several on one grid as the bands of one image, or an array.

    An array is (H, W) or (H, W, bands). If `reading` makes it a stack, its slices come first.
    """
    reading = reading or Reading()
    paths: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not paths:
        raise InputError("Cannot open an image: no file was given.")
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        image = image_of_array(source, reading.stack)
        image.about = replace(image.about, scale=_scale(image.about, reading))
        return image
    files = [Path(path) for path in paths]
    return watched(partial(_opened, files, reading), progress, f"Reading {_name(files)}")


def printable(name: str) -> str:
    """A file's name may hold bytes that are no text, which JSON and Qt refuse."""
    return name.encode(errors="replace").decode()


def _name(files: list[Path]) -> str:
    return printable(files[0].name) + (f" + {len(files) - 1} more" if files[1:] else "")


def _opened(files: list[Path], reading: Reading) -> Image:
    name, scenes = _name(files), list[Scene]()
    for path in files:
        beat()
        with explained(path):
            scenes.append(Scene(open_raster(path), reading.stack, str(path)))
        _check_grid(path.name, scenes[-1], files[0].name, scenes[0])
    about = replace(_about(files, scenes), files=tuple(str(path.absolute()) for path in files))
    about = replace(about, scale=_scale(about, reading))
    (height, width), bands = scenes[0].shape, sum(scene.bands for scene in scenes)
    check_extent(name, height // about.slices, width, about.slices, bands)
    read, dtype = _Together(scenes), np.result_type(*(scene.dtype for scene in scenes))
    if height * width > HELD_PIXELS or height * width * bands * dtype.itemsize > HELD_BYTES:
        for scene in scenes:
            scene.expect(sum(one.row_bytes for one in scenes))
        return Streamed(read, (height, width, bands), dtype, name, about)
    values, valid = read(np.s_[0:height, 0:width])
    return Image.from_array(values, name, valid, about)


def describe(image: Image) -> str:
    """One line for people: size, type, bands, slices, scale, CRS and nodata value."""
    return image.about.description(image.shape, image.bands, image.dtype)


def cautions(image: Image, reading: Reading) -> list[str]:
    """What was guessed or left out in reading an image."""
    about, notes = image.about, []
    if about.guessed:
        notes.append(
            f"The file does not say what its pages are, and they were taken as {about.taken_as}. "
            "--stack changes that."
        )
    if about.skipped:
        notes.append(f"{about.skipped} image(s) of another size in the file were left out.")
    if about.place and about.place.ground == "unknown" and not about.scale:
        notes.append("The map's units are not known, so areas need --pixel-size.")
    if about.place and about.place.crs and reading.pixel_size and reading.unit == "µm":
        notes.append("The pixel size was taken in µm, though this is a map. --unit changes that.")
    if reading.slice_spacing and not (about.scale and about.scale.z):
        notes.append("The slice spacing was not used: this is not a volume with a pixel size.")
    return notes


def open_raster(path: Path) -> Raster:
    """Go by a file's content, whatever its name."""
    if path.is_dir():
        raise InputError(f"Cannot read {path}: it is a folder, and not an image.")
    with path.open("rb") as file:
        mark = file.read(8)
    if not mark:
        raise InputError(f"Cannot read {path}: the file is empty.")
    if path.suffix.lower() == ".segproj":
        raise InputError(f"Cannot read {path}: it is a project. Run it with `segstudio batch`.")
    if mark.startswith(b"\x93NUMPY"):
        return open_array(path)
    if mark.startswith(JPEG_2000_MARKS):
        from segstudio.io.jpeg2000 import open_jpeg2000

        return with_sidecars(open_jpeg2000(path), path)
    if mark.startswith(TIFF_MARKS):
        from segstudio.io.tiff import open_tiff

        return with_sidecars(open_tiff(path), path)
    return with_sidecars(open_picture(path), path)


@dataclass(frozen=True)
class _Together:
    scenes: list[Scene]

    def __call__(self, box: Box) -> Piece:
        pieces = [scene(box) for scene in self.scenes]
        masks = [valid for _, valid in pieces if valid is not None]
        values = united([values for values, _ in pieces], 2)
        return values, np.logical_and.reduce(masks) if masks else None


def _check_grid(name: str, scene: Scene, first_name: str, first: Scene) -> None:
    own = scene.label_shape
    check_same_size(name, own, first_name, first.label_shape)
    here, there = scene.about.place, first.about.place
    if scene is first or not (here and there and here.transform and there.transform):
        return
    if here.epsg != there.epsg if here.epsg and there.epsg else _named_apart(here.crs, there.crs):
        fault = f"its CRS is {here.crs}, but that of {first_name} is {there.crs}"
    else:
        corners = np.array([[0, own[-1], 0], [0, 0, own[-2]], [1, 1, 1]])
        gaps = np.subtract(here.transform, there.transform).reshape(2, 3) @ corners
        pixels = np.abs(gaps).max() / (np.hypot(there.transform[0], there.transform[3]) or 1)
        if pixels < 0.05:
            return
        fault = f"it lies up to {pixels:.4g} pixel(s) off the grid of {first_name}"
    raise InputError(f"Cannot use {name} as a band: {fault}. Resample it to the same grid.")


def _named_apart(one: str, other: str) -> bool:
    """Names tell only where neither has a code: writers spell one CRS in several ways."""
    return bool(one and other) and one != other and "EPSG" not in one + other


def _about(files: list[Path], scenes: list[Scene]) -> About:
    """Several files lend their names to their bands."""
    if len(scenes) == 1:
        return scenes[0].about
    names = tuple(
        printable(path.stem if scene.bands == 1 else f"{path.stem}: {band}")
        for path, scene in zip(files, scenes, strict=True)
        for band in scene.about.names(scene.bands)
    )
    told = next((one.about for one in scenes if one.about.place or one.about.scale), About())
    return replace(scenes[0].about, band_names=names, scale=told.scale, place=told.place)


def _scale(about: About, reading: Reading) -> Scale | None:
    """What was typed replaces what the file says. Only a volume has a depth."""
    scale = about.scale
    if size := reading.pixel_size:
        z = scale and scale.z and scale.z * (METRES[scale.unit] / METRES[reading.unit])
        scale = Scale(size, size, z or None, reading.unit, typed=True)
    if scale and reading.slice_spacing and about.is_volume:
        z = reading.slice_spacing * (METRES[reading.unit] / METRES[scale.unit])
        scale = replace(scale, z=z, typed=True, by_resolution=False)
    return scale and replace(scale, z=scale.z if about.is_volume else None)
