"""Finding, reading and relinking the images of a project."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from segstudio.about import Reading
from segstudio.errors import InputError
from segstudio.image import Image, check_same_size
from segstudio.io.read import read_image
from segstudio.pipeline.edits import showing, with_image
from segstudio.pipeline.entry import Entry
from segstudio.pipeline.project import Project
from segstudio.progress import Progress, silent

SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".jp2", ".j2k"),
    *(".gif", ".pgm", ".ppm", ".npy"),
)


def natural(path: Path) -> tuple[list[str | int], str]:
    """A sort key by which s2 comes before s10."""
    parts = re.split(r"([0-9]+)", path.as_posix().casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], str(path)


def find_images(given: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """Return the images among files and in folders, in natural order, and what was skipped."""
    images, skipped = set[Path](), set[Path]()
    for path in map(Path.absolute, given):
        if not path.is_dir():
            images.add(path)
            continue
        try:
            inside = list(path.iterdir())
        except OSError as error:
            raise InputError(f"Cannot read the folder {path}: {error.strerror}.") from error
        for file in inside:
            is_image = file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
            (images if is_image and not file.is_dir() else skipped).add(file)
    return sorted(images, key=natural), sorted(skipped, key=natural)


def read_entry(entry: Entry, reading: Reading, progress: Progress = silent) -> Image:
    if entry.missing:
        raise InputError(
            f"{entry.missing[0]} is missing. If it was moved, choose File › Locate missing images "
            "in the window."
        )
    return read_image(entry.paths, reading, progress=progress)


def opened(project: Project, index: int) -> Project:
    """The project with this image read."""
    return with_image(showing(project, index), read_entry(project.entries[index], project.reading))


def first_missing(project: Project) -> Path | None:
    """The shown image's missing file, or else the first of the series."""
    entries = (project.entry, *project.entries)
    return next((path for entry in entries for path in entry.missing), None)


def new_places(
    project: Project, old: Path, new: Path, progress: Progress = silent
) -> dict[Path, Path]:
    """Given that `old` is now `new`, find the other missing files. A wrong size is refused."""
    missing = [path for entry in project.entries for path in entry.missing]
    names, places = Counter(path.name for path in missing), {old: new}
    for path in missing:
        guesses = [new.parent / path.name] if names[path.name] == 1 else []
        if path.anchor == old.anchor:  # first, where it lies if all moved together
            together = new.parent / os.path.relpath(path, old.parent)
            guesses.insert(0, Path(os.path.normpath(together)))
        if found := next(filter(Path.is_file, guesses), None):
            places.setdefault(path, found)
    moved = relinked(project, places).entries
    for done, (before, entry) in enumerate(zip(project.entries, moved, strict=True)):
        if entry.paths != before.paths and all(entry.strokes.shape) and not entry.missing:
            progress(done / len(moved), f"Checking {entry.name}")
            shape = read_entry(entry, project.reading).shape
            wanted = f"the project's {before.name}"
            check_same_size(str(entry.paths[0]), shape, wanted, entry.strokes.shape)
    return places


def relinked(project: Project, places: dict[Path, Path]) -> Project:
    entries = tuple(
        replace(entry, paths=tuple(places.get(path, path) for path in entry.paths))
        for entry in project.entries
    )
    return replace(project, entries=entries)
