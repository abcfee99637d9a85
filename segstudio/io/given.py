"""What callers give as a path or as an array: images, masks, knowledge and names."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from segstudio.about import Reading
from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.image import Image, check_same_size
from segstudio.io.knowledge_file import load_knowledge
from segstudio.io.masks import read_masked
from segstudio.io.read import FilePath, printable, read_image
from segstudio.knowledge import Knowledge
from segstudio.pipeline.masks import whole_numbers
from segstudio.progress import Progress, silent, watched

Input = FilePath | Array
Source = Input | Image | Sequence[FilePath]


def as_image(image: Source, reading: Reading | None = None, progress: Progress = silent) -> Image:
    return image if isinstance(image, Image) else read_image(image, reading, progress=progress)


def as_knowledge(given: Knowledge | FilePath | None) -> Knowledge | None:
    if given is None or isinstance(given, Knowledge):
        return given
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"Cannot use a {type(given).__name__} as knowledge. Give what `learn` returns, or the "
            "path of its file."
        )
    if Path(given).suffix.lower() == ".segproj":
        raise InputError(
            f"Cannot use {given} as knowledge: it is a project. Give it to `segstudio batch`, "
            "before the images."
        )
    return load_knowledge(given)


def class_count(
    names: Sequence[str], classes: int | None, knowledge: Knowledge | None, marked: bool
) -> int | None:
    """Check that each class gets a name. Without a teacher, the names say how many to find."""
    count = classes or (len(knowledge.classes) if knowledge else None)
    if names and count not in (None, len(names)):
        raise InputError(f"Cannot give {len(names)} name(s) to {count} classes. Name each one.")
    return len(names) if names and not (count or marked) else classes


def as_mask(mask: Input, role: str, progress: Progress = silent) -> tuple[Array, str]:
    """Return integers, 0 where the mask has no data, and what to call them in a message."""
    name = _name(mask, role)
    return watched(lambda: _with_gaps(mask, name, np.any)[0], progress, f"Reading {name}"), name


def as_truth(
    truth: Input, void: int | None = None, progress: Progress = silent
) -> tuple[Array, str, int | None]:
    """Return integers, their name and their void value, which pixels without data get too."""
    name = _name(truth, "the truth")

    def read() -> tuple[Array, str, int | None]:
        values, gaps = _with_gaps(truth, name, lambda rest: np.any(rest != rest[:1]))
        if gaps is None:
            return values, name, void
        filler = int(values.max()) + 1 if void is None else void
        values = values.astype(np.promote_types(values.dtype, np.min_scalar_type(filler)))
        values[gaps] = filler
        return values, name, filler

    return watched(read, progress, f"Reading {name}")


def without(image: Image, exclusion: Input | None, progress: Progress = silent) -> Image:
    """The image without data where the exclusion is not 0. A flat one holds for every slice."""
    if exclusion is None:
        return image
    mask, name = as_mask(exclusion, "the exclusion", progress)
    covered = image.label_shape[-2:] if mask.ndim == 2 else image.label_shape
    check_same_size(name, mask.shape, image.name, covered)
    return image.excluding(np.broadcast_to(mask != 0, image.label_shape).reshape(image.shape))


def _name(mask: Input, role: str) -> str:
    return printable(Path(mask).name) if isinstance(mask, str | os.PathLike) else role


def _with_gaps(
    mask: Input, name: str, says_enough: Callable[[Array], object]
) -> tuple[Array, Array | None]:
    """Gaps are NaN, masked, or at a file's nodata value if the other pixels say enough.

    GIS tools also declare one side of a two-valued mask as nodata, to show it as clear.
    """
    read = read_masked(mask) if isinstance(mask, str | os.PathLike) else mask
    values = np.ma.getdata(read)
    gaps: Any = np.ma.getmask(read)
    if read is not mask and gaps.any() and not says_enough(values[~gaps]):
        gaps = np.ma.nomask
    if values.dtype.kind == "f":
        gaps = gaps | np.isnan(values)
    if not gaps.any():
        return whole_numbers(values, name), None
    return whole_numbers(np.where(gaps, 0, values), name), gaps
