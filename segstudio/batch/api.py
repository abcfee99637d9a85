"""A batch from paths and settings, for Python and the command line."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from segstudio.about import Reading
from segstudio.batch.inputs import find_inputs, find_scenes, pair_masks
from segstudio.batch.review import Review
from segstudio.batch.run import run_project
from segstudio.errors import InputError
from segstudio.io.given import Input, as_knowledge, as_mask, as_truth, class_count
from segstudio.io.project import SUFFIX, load_project
from segstudio.io.project_images import opened, read_entry
from segstudio.io.read import FilePath
from segstudio.knowledge import Knowledge
from segstudio.pipeline.edits import unlearned, with_entry, with_knowledge, with_style
from segstudio.pipeline.entry import Entry, Truth
from segstudio.pipeline.masks import checked_strokes
from segstudio.pipeline.project import Project
from segstudio.pipeline.series import Teacher
from segstudio.pipeline.sheet import Sheet
from segstudio.progress import Progress, beat, silent, span, watched

Paths = FilePath | Iterable[FilePath]

CLASS_MAKING = ("classes", "features", "bands")  # a change in these calls for learning again


def run_batch(
    inputs: Paths,
    output: FilePath,
    classes: int | None = None,
    *,
    names: Sequence[str] = (),
    knowledge: Knowledge | FilePath | None = None,
    exclude: Input | None = None,
    strokes: Paths | None = None,
    truth: Paths | None = None,
    void: int | None = None,
    reading: Reading | None = None,
    as_bands: bool = False,
    also: Sequence[str] = (),
    scheduler: str | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Review:
    """Segment files, folders and patterns into the folder `output`; `settings` are `segment`'s.

    A project among the inputs brings its settings and all that it was taught. Alone, it brings
    its images too. With `as_bands`, the files of each folder are the bands of one image.
    """
    given = _paths(inputs)
    project = project_among(given)
    if knowledge is not None:
        project = replace(with_knowledge(project, as_knowledge(knowledge)), styles={})
    project = _with_settings(project, settings | ({} if classes is None else {"classes": classes}))
    project = _with_names(project, names, marked=bool(strokes or project.drawn))
    project = replace(project, reading=_over(project.reading, reading or Reading()))
    if exclude is not None:
        project = _with_exclusion(project, exclude, progress)

    drawn, truths = (find_inputs(paths) if paths else [] for paths in map(_paths, (strokes, truth)))
    if sources := [path for path in given if path.suffix.lower() != SUFFIX]:
        masks = [*drawn, *truths, *_paths(exclude if _is_path(exclude) else None)]
        images = _images(sources, {path.resolve() for path in masks}, as_bands)
        project = _for_other_images(project, images, span(progress, 0, 0.05))
    marking = partial(_with_masks, project, drawn, truths, void)
    project = watched(marking, progress, "Reading the masks")
    return run_project(
        project,
        Path(output),
        progress,
        also=[also] if isinstance(also, str) else also,
        scheduler=scheduler,
        all_excluded=exclude is not None,
    )


def project_among(inputs: Sequence[Path]) -> Project:
    """The one project among the inputs, or else an empty one."""
    projects = [path for path in inputs if path.suffix.lower() == SUFFIX]
    if len(projects) > 1:
        raise InputError(f"Cannot run {len(projects)} projects as one batch. Give one.")
    return load_project(projects[0]) if projects else Project()


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def _paths(given: Any) -> list[Path]:
    listed = [] if given is None else [given] if _is_path(given) else list(given)
    if not all(map(_is_path, listed)):
        raise InputError("A batch takes files, folders and patterns. For an array, use `segment`.")
    return [Path(path) for path in listed]


def _with_settings(project: Project, settings: dict[str, Any]) -> Project:
    recipe = project.recipe.changed(**settings)
    if any(getattr(recipe, name) != getattr(project.recipe, name) for name in CLASS_MAKING):
        project = unlearned(project)
    return replace(project, recipe=recipe)


def _with_names(project: Project, names: Sequence[str], marked: bool) -> Project:
    count = class_count(names, project.recipe.classes, project.knowledge, marked)
    for number, name in enumerate(names, 1):
        project = with_style(project, number, name=name)
    return replace(project, recipe=project.recipe.changed(classes=count))


def _over(saved: Reading, given: Reading) -> Reading:
    """What is not given stays as saved. The sizes go together, since they share a unit."""
    sizes = given if given.pixel_size or given.slice_spacing else saved
    return sizes.changed(stack=saved.stack if given.stack == "auto" else given.stack)


def _with_exclusion(project: Project, exclude: Input, progress: Progress) -> Project:
    mask, name = as_mask(exclude, "the exclusion", progress)
    if mask.ndim != 2:
        raise InputError(f"Cannot use {name} for a batch: it must be one flat mask.")
    sheet = Sheet.of(mask != 0)
    return replace(project, exclusions={sheet.shape: sheet})


def _images(sources: list[Path], masks: set[Path], as_bands: bool) -> tuple[Entry, ...]:
    found = find_scenes(sources) if as_bands else [(path,) for path in find_inputs(sources)]
    kept = (tuple(path for path in paths if path.resolve() not in masks) for paths in found)
    if not (entries := tuple(Entry(paths) for paths in kept if paths)):
        raise InputError("Cannot run a batch: all of its images were also given as masks.")
    return entries


def _for_other_images(project: Project, entries: tuple[Entry, ...], progress: Progress) -> Project:
    """The project's strokes become knowledge."""
    taught, recipe = Teacher(read_entry).knowledge(project, None, progress), project.recipe
    if taught is not project.knowledge:
        project = replace(project, learned=False)
        recipe = recipe.changed(classes=None, features="auto")
    return replace(project, entries=entries, current=0, knowledge=taught, recipe=recipe)


def _with_masks(
    project: Project, drawn: list[Path], truths: list[Path], void: int | None
) -> Project:
    for index, path in _paired(project, drawn, "strokes"):
        beat()
        image = opened(project, index).task().image
        if (marks := checked_strokes(*as_mask(path, "the strokes"), image)) is not None:
            project = with_entry(project, index, strokes=Sheet.of(marks))
    for index, path in _paired(project, truths, "truth"):
        beat()
        right = Truth.of(*as_truth(path, void))
        sheet = project.entries[index].strokes or Sheet(right.shape)
        project = with_entry(project, index, truth=right, strokes=sheet)
    return project


def _paired(project: Project, masks: list[Path], role: str) -> list[tuple[int, Path]]:
    """An image of several files goes by the name of its folder."""
    firsts = ((entry.paths[0], len(entry.paths)) for entry in project.entries)
    images = [first if count == 1 else first.parent for first, count in firsts]
    pairs = pair_masks(images, masks, role) if images and masks else {}
    return [(index, pairs[image]) for index, image in enumerate(images) if image in pairs]
