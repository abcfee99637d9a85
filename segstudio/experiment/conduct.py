"""Running a study: methods × noise levels × seeds."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from segstudio.errors import InputError
from segstudio.experiment.comparison import Comparison, make_folder
from segstudio.experiment.measures import MEASURES, choose_measure
from segstudio.experiment.noise import TITLES, UNITS, Noise, full_range
from segstudio.experiment.study import Entry, Study
from segstudio.experiment.subject import Subject, save_settings
from segstudio.experiment.trial import Run, Trial, failed, perform
from segstudio.knowledge import Knowledge
from segstudio.methods import Auto
from segstudio.pipeline.learn import by_clustering
from segstudio.pipeline.one_piece import check_knowledge
from segstudio.pipeline.plan import features_for
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.solution import Task
from segstudio.progress import Progress, silent, span, watched

Folder = str | os.PathLike[str]

MAX_PIXELS = 50_000_000


def outline(study: Study, subject: Subject) -> Comparison:
    """Return the comparison without rows, or refuse what cannot run. It segments nothing."""
    measure, image = choose_measure(study.tune_by, subject.truth is not None), subject.image
    for each in filter(None, (image, subject.source)):
        if math.prod(each.shape) > MAX_PIXELS:
            raise InputError(
                f"Cannot compare on {each.name}: each run holds a noisy copy in memory, so the "
                f"limit is {MAX_PIXELS // 10**6} megapixels. Crop it."
            )
    for entry in study.entries:
        recipe = _recipe(entry, study, subject)
        if entry.uses_source and not subject.source_name:
            raise InputError(
                f"{entry.label(measure)} needs a source: give a source image or knowledge."
            )
        knowledge = subject.knowledge if entry.uses_source else None
        if knowledge:
            check_knowledge(knowledge, image, recipe.features)
        if not isinstance(recipe.method, Auto):
            features_for(recipe, image.bands, knowledge)
    if subject.source and subject.source.bands != image.bands:
        raise InputError(
            f"Cannot use {subject.source.name} as the source: it has {subject.source.bands} "
            f"band(s), and {image.name} has {image.bands}."
        )
    first = choose_measure(study.score, bool(subject.truth))
    shown = [name for name in MEASURES if MEASURES[name].needs_truth == bool(subject.truth)]
    return Comparison(
        methods=[entry.label(measure) for entry in study.entries],
        cases=[f"{level:g}" for level in sorted(study.levels)],
        seeds=study.seeds,
        measures=[first, *(name for name in shown if name not in (first, "error"))],
        axis=f"{TITLES[study.noise]} noise ({UNITS[study.noise]})",
        notes=_notes(study, subject),
        positions=sorted(study.levels),
        write_settings=partial(save_settings, study=study, subject=subject),
    )


def _notes(study: Study, subject: Subject) -> list[str]:
    notes = [f"Image: {subject.image.name}."]
    if any(study.levels):
        low, high = full_range(subject.image)
        clipped = "clipped" if study.clip else "not clipped"
        notes.append(f"The full range is {low:.6g} to {high:.6g}; noisy values are {clipped}.")
    if study.uses_source:
        notes.append(subject.leak or f"Transfer methods learned from {subject.source_name}.")
    return [" ".join(notes)]


def _recipe(entry: Entry, study: Study, subject: Subject) -> Recipe:
    features, known = study.features, subject.knowledge
    if entry.method == "auto":
        features = "auto"  # choosing them is part of the method; auto:features=NAME overrules it
    elif features == "auto" and known and known.features != "value":
        features = known.features  # or methods without transfer would see other features
    return entry.recipe(features, subject.classes if study.classes is None else study.classes)


def conduct(
    study: Study,
    subject: Subject,
    comparison: Comparison,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> None:
    """Fill the `comparison` from `outline`, which another thread may watch meanwhile."""
    measure, kinds = choose_measure(study.tune_by, bool(subject.truth)), []
    for entry, label in zip(study.entries, comparison.methods, strict=True):
        recipe, row = _recipe(entry, study, subject), Run(label, "", 0, Noise())
        knowledge = None
        if entry.uses_source:
            warnings = (subject.leak,) if subject.leak else ()
            row = replace(row, source=subject.source_name, warnings=warnings)
            knowledge = _knowledge_for(recipe, subject, span(progress, 0, 0))
        kinds.append(Trial(row, Task(subject.image, recipe, knowledge), subject.truth, entry.grid))

    def trial(kind: Trial, level: float, seed: int) -> Trial:
        noise = Noise(kind=study.noise, level=level, clip=study.clip, seed=seed)
        row = replace(kind.row, case=f"{level:g}", seed=seed, noise=noise)
        task = replace(kind.task, recipe=kind.task.recipe.changed(seed=seed))
        return replace(kind, row=row, task=task, measure=measure)

    # Seed by seed, so that what a cancelled study leaves covers every method and level.
    trials = [
        trial(kind, level, seed)
        for seed in range(study.seeds)
        for level in sorted(study.levels)
        for kind in kinds
    ]
    comparison.fill(perform, trials, progress, scheduler, failed)


def _knowledge_for(recipe: Recipe, subject: Subject, progress: Progress) -> Knowledge | None:
    """Each method learns from the source in its own way."""
    if subject.source:
        return by_clustering([subject.source], 1, recipe, progress)
    return subject.knowledge


@contextmanager
def saving(comparison: Comparison, output: Folder | None, overwrite: bool) -> Iterator[None]:
    """Check the folder first, and write the rows that ended however the work does."""
    if output is not None:
        make_folder(output, overwrite)
    try:
        yield
    finally:
        if output is not None and comparison.runs:
            comparison.save(output)


def run_study(
    study: Study,
    subject: Subject,
    output: Folder | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Comparison:
    comparison = watched(partial(outline, study, subject), span(progress, 0, 0), "Checking")
    with saving(comparison, output, overwrite):
        conduct(study, subject, comparison, progress, scheduler)
    return comparison
