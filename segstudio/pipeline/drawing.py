"""Edits to a project's strokes, exclusion and list of classes.

`count` is how many classes the user sees, which includes those that only a result holds.
"""

import math
from dataclasses import replace

import numpy as np

from segstudio.arrays import Array
from segstudio.classes import MAX_CLASSES, ClassStyle, default_style
from segstudio.errors import InputError
from segstudio.parallel import slices
from segstudio.pipeline.display import outlined
from segstudio.pipeline.edits import unlearned, with_entry
from segstudio.pipeline.project import Project
from segstudio.pipeline.sheet import Sheet
from segstudio.progress import Progress, silent, span

DOTS = 900  # over the whole image
BAND = 2**20  # pixels between two chances to cancel
FEWEST = 200  # pixels that a rare class is given


def with_strokes(project: Project, strokes: Sheet, count: int = 0) -> Project:
    """The listed classes stay, although the next result may hold only the drawn ones."""
    if strokes is project.strokes:
        return project
    last = max(entry.turn for entry in project.entries)
    turn = project.entry.turn or last + 1
    project = with_entry(project, project.current, strokes=strokes, turn=turn)
    return replace(project, listed=max(project.listed, count, strokes.highest))


def with_exclusion(project: Project, exclusion: Sheet) -> Project:
    if exclusion.tiles == project.exclusion.tiles:
        return project
    sheets = {**project.exclusions, exclusion.shape: exclusion}
    sheets = {shape: sheet for shape, sheet in sheets.items() if sheet}
    return replace(unlearned(project), exclusions=sheets)


def with_new_class(project: Project, count: int) -> Project:
    if count >= MAX_CLASSES:
        raise InputError(f"Cannot add a class: {MAX_CLASSES} is the limit.")
    used = {project.style(number).colour for number in range(1, count + 1)}
    colours = (default_style(number).colour for number in (count + 1, *range(1, count + 1)))
    colour = next(colour for colour in colours if colour not in used)
    style = ClassStyle(name=default_style(count + 1).name, colour=colour)
    return replace(project, listed=count + 1, styles={**project.styles, count + 1: style})


def without_class(
    project: Project, number: int, count: int, into: int = 0, progress: Progress = silent
) -> Project:
    """Give a class's strokes to the class `into`, or erase them. Later classes move up by one."""
    project = unlearned(project)
    if number <= project.known:
        raise InputError(
            f"Cannot remove {project.style(number).name}: it belongs to the knowledge, whose "
            "classes keep their numbers in every image."
        )
    table = np.arange(256, dtype=np.uint8)
    table[number] = into
    table[table > number] -= 1
    styles = {old: style for old, style in project.styles.items() if old < number}
    for old in range(number + 1, count + 1):
        style = project.style(old)
        name = default_style(old - 1).name if style.name == default_style(old).name else style.name
        styles[old - 1] = ClassStyle(name=name, colour=style.colour)
    entries = (
        replace(entry, strokes=entry.strokes.mapped(table, progress)) for entry in project.entries
    )
    return replace(
        project,
        entries=tuple(entries),
        styles=styles,
        listed=count - 1,
        recipe=project.recipe.changed(classes=None) if project.drawn else project.recipe,
        numbering=object(),
    )


def dotted(labels: Array, progress: Progress = silent) -> Sheet:
    """Strokes that teach (H, W) labels: a grid of dots inside each class, clear of its borders.

    Dots leave the image visible and the borders free to move, which a filled interior would not.
    """
    step = max(round(math.sqrt(labels.size / DOTS)), 4)
    rows, columns = ((np.arange(side) + step // 2) % step < step // 4 for side in labels.shape)
    dots, inside = np.empty((2, *labels.shape), labels.dtype)
    counts = np.zeros(256, int)
    for band in slices(len(labels), max(BAND // labels.shape[1], 1)):
        progress(band.start / len(labels) / 2, "Placing dots")
        top = max(band.start - 1, 0)
        borders = outlined(labels[top : band.stop + 1])[band.start - top : band.stop - top]
        inside[band] = labels[band] - borders
        dots[band] = inside[band] * (rows[band, None] & columns)
        counts += np.bincount(dots[band][dots[band] > 0], minlength=256)
    for number in np.flatnonzero(counts[1 : int(labels.max()) + 1] < FEWEST) + 1:
        progress(0.5, "Placing dots")
        members = np.flatnonzero(inside == number)
        if len(members) < FEWEST:  # a thin class is all border
            members = np.flatnonzero(labels == number)
        dots.ravel()[members[:: len(members) // FEWEST + 1]] = number
    return Sheet.of(dots, span(progress, 0.5, 1))
