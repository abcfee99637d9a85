"""Comparing methods: over noise levels and seeds, and over grids of their settings."""

from collections.abc import Mapping, Sequence

from segstudio.about import Reading
from segstudio.experiment.comparison import Comparison
from segstudio.experiment.conduct import Folder, run_study
from segstudio.experiment.grid import Grid
from segstudio.experiment.noise import Kind, Noise
from segstudio.experiment.study import Entry, Study, with_grids
from segstudio.experiment.subject import Subject, load_settings
from segstudio.experiment.tuning import Tuning, search
from segstudio.image import Image
from segstudio.io.given import Input, Source, as_image, as_knowledge, as_truth, without
from segstudio.io.read import FilePath
from segstudio.knowledge import Knowledge
from segstudio.methods import Method
from segstudio.pipeline.entry import Truth
from segstudio.pipeline.one_piece import check_knowledge
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.solution import Task
from segstudio.progress import Progress, silent, span, watched

__all__ = ["Comparison", "Entry", "Noise", "Tuning", "compare", "rerun", "tune"]

USUAL = ("auto", "fcm", "pcm", "mec")


def compare(
    image: Source,
    truth: Input | None = None,
    *,
    methods: Sequence[str | Method | Entry] = USUAL,
    noise: Sequence[float] = (0,),
    noise_kind: Kind = "gaussian",
    clip: bool = True,
    seeds: int = 5,
    classes: int | None = None,
    features: str = "auto",
    void: int | None = None,
    bands: Sequence[int] | None = None,
    exclude: Input | None = None,
    reading: Reading | None = None,
    source: Source | None = None,
    knowledge: Knowledge | FilePath | None = None,
    tune: Mapping[str, Grid] | None = None,
    tune_by: str | None = None,
    score: str | None = None,
    output: Folder | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Run every method at every level of `noise`, with the seeds from 0 to `seeds` - 1.

    `tune` maps a method's name to its grid, such as {"mec": {"gamma": [0.1, 0.2]}}. `classes` is
    the truth's by default. The folder `output` gets the rows that ended, also after a cancel.
    """
    listed = [methods] if isinstance(methods, str | Method | Entry) else methods
    study = Study(
        entries=with_grids([Entry.of(method) for method in listed], tune or {}),
        features=features,
        classes=classes,
        noise=noise_kind,
        levels=[noise] if isinstance(noise, int | float) else noise,
        clip=clip,
        seeds=seeds,
        tune_by=tune_by,
        score=score,
    )
    step = span(progress, 0, 0)
    target = without(as_image(image, reading, step), exclude, step)
    teacher = None if source is None else as_image(source, reading, step)
    subject = _subject(target, truth, void, teacher, knowledge, bands, step)
    return run_study(study, subject, output, overwrite, scheduler, progress)


def rerun(
    settings: FilePath,
    *,
    output: Folder | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Run a comparison again from the settings.json that it saved."""
    return run_study(*load_settings(settings), output, overwrite, scheduler, progress)


def tune(
    image: Source,
    method: str | Method,
    grid: Grid,
    truth: Input | None = None,
    *,
    by: str | None = None,
    classes: int | None = None,
    features: str = "auto",
    void: int | None = None,
    knowledge: Knowledge | FilePath | None = None,
    progress: Progress = silent,
) -> Tuning:
    """Score every combination of a grid such as {"m": [1.5, 2], "k": [1, 5]} on one image."""
    step = span(progress, 0, 0)
    subject = _subject(as_image(image, None, step), truth, void, None, knowledge, None, step)
    recipe = Entry.of(method).recipe(features, subject.classes if classes is None else classes)
    if subject.knowledge:
        check_knowledge(subject.knowledge, subject.image, features)
    task = Task(subject.image, recipe, subject.knowledge)
    return search(task, grid, subject.truth, by, progress)


def _subject(
    image: Image,
    truth: Input | None,
    void: int | None,
    source: Image | None,
    knowledge: Knowledge | FilePath | None,
    bands: Sequence[int] | None,
    progress: Progress,
) -> Subject:
    """Every method sees the same bands: those given, or else those that the knowledge chose."""
    task = Task(image, Recipe(bands=bands), as_knowledge(knowledge)).narrowed()
    packed = (
        None
        if truth is None
        else watched(lambda: Truth.of(*as_truth(truth, void)), progress, "Reading the truth")
    )
    return Subject(
        task.image,
        packed,
        source and Task(source, Recipe(bands=bands)).used,
        task.knowledge,
    )
