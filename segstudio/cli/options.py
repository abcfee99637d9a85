"""Options that several commands share."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

from segstudio.atomic import check_writable
from segstudio.errors import InputError

if TYPE_CHECKING:
    from segstudio.about import Reading
    from segstudio.classes import ClassStyle
    from segstudio.methods import Method

METHOD = Group("Method", sort_key=1)
READING = Group("Reading the file", sort_key=2)
EXPORTS = Group("Further exports", sort_key=3)

MethodName = Annotated[
    str,
    Parameter(
        help="auto, kmeans, fcm, pcm, pfcm, fcs, npcm, mec, flicm, kwflicm, frfcm or drcc. "
        "With --knowledge, also kt-mec, combkm, stc or tsc.",
        group=METHOD,
    ),
]
Settings = Annotated[
    Sequence[str],
    Parameter(
        name="--set",
        help="A setting of the method as NAME=VALUE, such as m=1.7. May be repeated.",
        show_default=False,
        group=METHOD,
    ),
]
Features = Annotated[
    str,
    Parameter(
        help="auto, value (grey, colour or bands), texture, coarse-texture, "
        "gabor (the KT-MEC paper's) or deep (auto, but it requires the pretrained model).",
        group=METHOD,
    ),
]
Smoothness = Annotated[
    float | None,
    Parameter(help="How strongly neighbouring pixels agree, from 0 to 4.", group=METHOD),
]
MIN_REGION = Parameter(help="Regions of fewer pixels join their neighbours.", group=METHOD)
SEED = Parameter(help="Decides the random starting centres.", group=METHOD)
Seed = Annotated[int, SEED]

Names = Annotated[
    str | None, Parameter(help="The classes' names in their order, such as pore,matrix,inclusion.")
]
Masks = Annotated[list[Path] | None, Parameter(consume_multiple=True)]
Exclude = Annotated[
    Path | None,
    Parameter(
        help="Pixels to leave out: a mask that is 0 elsewhere, or margins such as bottom:60 for a "
        "data bar, or top:8,left:8."
    ),
]
Export = Annotated[Path | None, Parameter(group=EXPORTS)]
Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler, whose workers do the work.")
]
Void = Annotated[int | None, Parameter(help="A value of the truth that marks unlabelled pixels.")]
Json = Annotated[
    bool, Parameter(name="--json", help="Print JSON in place of a table.", show_default=False)
]

AsBands = Annotated[
    bool,
    Parameter(help="The files are the bands of one image.", show_default=False, group=READING),
]
Bands = Annotated[
    str | None,
    Parameter(help="The bands to use, counted from 1, such as 1,2,4 or 2-8,11.", group=READING),
]
StackIs = Annotated[
    Literal["auto", "bands", "volume", "series", "separate"],
    Parameter(
        help="What a file's pages are: bands; slices of a volume, smoothed together; a series "
        "with one model; or separate images.",
        group=READING,
    ),
]
PixelSize = Annotated[
    float | None, Parameter(help="The side of a pixel, in place of the file's.", group=READING)
]
SliceSpacing = Annotated[
    float | None, Parameter(help="The step between the slices of a volume.", group=READING)
]
Unit = Annotated[
    str | None,
    Parameter(
        help="Of the typed sizes: nm, um (the default), mm, cm, m, km, in, ft or angstrom.",
        group=READING,
    ),
]


def class_names(text: str | None) -> list[str]:
    from segstudio.io.read import printable

    names = [] if text is None else [name.strip() for name in text.split(",")]
    if not all(names):
        raise InputError(f"Cannot use --names '{text}': one of the names is empty.")
    return [printable(name) for name in names]


def renamed[Style: ClassStyle](styles: Sequence[Style], names: Sequence[str]) -> tuple[Style, ...]:
    pairs = zip(styles, names, strict=False)
    return *(one.model_copy(update={"name": name}) for one, name in pairs), *styles[len(names) :]


def reading(
    stack: str = "auto",
    pixel_size: float | None = None,
    slice_spacing: float | None = None,
    unit: str | None = None,
) -> Reading:
    from segstudio.about import Reading

    if unit and pixel_size is None and slice_spacing is None:
        raise InputError("Cannot use --unit alone: it is that of --pixel-size or --slice-spacing.")
    return Reading(
        stack=stack, pixel_size=pixel_size, slice_spacing=slice_spacing, unit=unit or "µm"
    )


def band_numbers(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    numbers: list[int] = []
    for part in text.replace(" ", "").split(","):
        found = re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part)
        run = range(int(found[1]), int(found[2] or found[1]) + 1) if found else ()
        if not run or 0 in run:
            raise InputError(f"Cannot use --bands {text}: count from 1, as in 1,2,4 or 2-8,11.")
        numbers += run
    return tuple(numbers)


def chosen_method(method: str | Method, settings: Sequence[str]) -> Method:
    from segstudio.methods import make_method
    from segstudio.settings import split_setting

    values = dict(map(split_setting, settings))
    chosen = make_method(method)
    for name, parameter in chosen.parameters().items():
        if values.get(name) == "auto":  # whatever can be automatic is so by default
            values[name] = parameter.default
    return chosen.changed(**values)


def expanded(given: Sequence[Path]) -> list[Path]:
    """Files as they are given, and the images of folders and patterns. Not every shell does it."""
    if all(path.is_file() for path in given):  # spares importing the batch
        return list(given)
    from segstudio.batch.inputs import find_inputs

    return [file for path in given for file in ([path] if path.is_file() else find_inputs([path]))]


def check_targets(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, an output that has no folder or that another file would lose to."""
    taken = [path for path in inputs if path]
    for output in outputs:
        if not output.parent.is_dir():
            raise InputError(f"Cannot write {output}: the folder {output.parent} does not exist.")
        if output.is_dir():
            raise InputError(f"Cannot write {output}: it is a folder. Name a file.")
        check_writable(output.parent)
        for other in taken:
            if _same_file(output, other):
                raise InputError(f"Cannot write {output}: this command also uses that file.")
        taken.append(output)


def _same_file(one: Path, other: Path) -> bool:
    """Two new names that differ only in case would be one file on Windows and macOS."""
    if one.exists() or other.exists():
        return one.exists() and other.exists() and one.samefile(other)
    return str(one.resolve()).casefold() == str(other.resolve()).casefold()
