"""Edits to a project's series, settings and knowledge. Each returns the next project."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from segstudio.about import Reading
from segstudio.classes import ClassStyle
from segstudio.errors import InputError
from segstudio.image import Image, check_same_size
from segstudio.knowledge import Knowledge
from segstudio.pipeline.entry import Entry, Truth
from segstudio.pipeline.one_piece import check_knowledge
from segstudio.pipeline.project import Project
from segstudio.pipeline.sheet import Sheet


def with_entry(project: Project, index: int, **changes: Any) -> Project:
    entries = list(project.entries)
    entries[index] = replace(entries[index], **changes)
    return replace(project, entries=tuple(entries))


def with_series(project: Project, images: Sequence[Sequence[Path]]) -> Project:
    """A new project, to which the settings, the knowledge and the exclusion carry over."""
    project = replace(project, knowledge=None) if project.learned else project
    keeps_classes = project.knowledge is not None
    return Project(
        tuple(Entry(tuple(paths)) for paths in images),
        recipe=project.recipe if keeps_classes else project.recipe.changed(bands=None),
        knowledge=project.knowledge,
        styles=project.styles if keeps_classes else {},
        exclusions={project.exclusion.shape: project.exclusion} if project.exclusion else {},
        listed=project.listed if keeps_classes else 0,
    )


def with_more_images(project: Project, paths: Sequence[Path]) -> Project:
    held = {entry.paths for entry in project.entries}
    more = tuple(Entry((path,)) for path in paths if (path,) not in held)
    return replace(project, entries=project.entries + more) if more else project


def without_image(project: Project) -> Project:
    """Take the shown image out of the series."""
    entries = project.entries[: project.current] + project.entries[project.current + 1 :]
    return showing(replace(project, entries=entries), min(project.current, len(entries) - 1))


def showing(project: Project, index: int) -> Project:
    return replace(project, current=index, image=None)


def with_image(project: Project, image: Image) -> Project:
    """Give the current entry its pixels. They must fit what was drawn on it."""
    if project.strokes.shape != image.shape:
        if project.strokes:
            check_same_size(
                image.name, image.shape, "the layer of its strokes", project.strokes.shape
            )
        if truth := project.truth:
            check_same_size(image.name, image.shape, f"its truth {truth.name}", truth.shape)
        project = with_entry(project, project.current, strokes=Sheet(image.shape))
    return replace(project, image=image)


def with_reading(project: Project, reading: Reading, image: Image) -> Project:
    """Take the files in another way, which made `image` of the shown one."""
    if image.shape != project.strokes.shape:
        if used := [entry for entry in project.entries if entry.strokes or entry.truth]:
            raise InputError(
                f"Cannot switch between bands and slices: the strokes or truth of {used[0].name} "
                "would no longer fit. Remove them first."
            )
        blank = tuple(Entry(entry.paths) for entry in project.entries)
        project = replace(
            unlearned(project), entries=blank, recipe=project.recipe.changed(bands=None)
        )
    return with_image(replace(project, reading=reading), image)


def unlearned(project: Project) -> Project:
    return replace(project, knowledge=None, learned=False) if project.provisional else project


def with_recipe(project: Project, **changes: object) -> Project:
    project = unlearned(project)
    listed = 0 if "classes" in changes and not project.drawn else project.listed
    return replace(project, recipe=project.recipe.changed(**changes), listed=listed)


def with_truth(project: Project, truth: Truth | None, index: int | None = None) -> Project:
    """Give the shown image, or another, a truth. One that is not read yet is checked later."""
    index = project.current if index is None else index
    entry = project.entries[index]
    if truth and all(entry.strokes.shape):
        check_same_size(truth.name, truth.shape, entry.name, entry.strokes.shape)
    return with_entry(project, index, truth=truth)


def with_knowledge(project: Project, knowledge: Knowledge | None) -> Project:
    """Knowledge brings its own classes and features. Strokes that outlast it keep their names."""
    drawn, first, recipe = project.drawn, 1, project.recipe
    if knowledge:
        check_knowledge(knowledge, project.image)
        first, recipe = len(knowledge.classes) + 1, recipe.changed(classes=None, features="auto")
    styles = {number: project.style(number) for number in range(first, drawn + 1)}
    return replace(
        project, knowledge=knowledge, learned=False, recipe=recipe, styles=styles, listed=drawn
    )


def with_style(project: Project, number: int, **changes: str) -> Project:
    style = ClassStyle(**{**dict(project.style(number)), **changes})
    return replace(project, styles={**project.styles, number: style})
