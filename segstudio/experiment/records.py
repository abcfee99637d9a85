"""What the window keeps of a run: settings, scores, and a deflated overview of its labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from segstudio.arrays import Array
from segstudio.classes import ClassStyle
from segstudio.errors import InputError
from segstudio.experiment.grid import changed_settings, described
from segstudio.experiment.measures import figures_of
from segstudio.image import Box, Image
from segstudio.pipeline import display
from segstudio.pipeline.entry import Truth
from segstudio.pipeline.project import Project
from segstudio.pipeline.result import Result
from segstudio.pipeline.truths import truth_as_labels, truth_values
from segstudio.progress import Progress
from segstudio.scoring import compare_own


@dataclass(frozen=True, eq=False)
class Backdrop:
    """Every `step`th pixel of an image's middle slice. The runs on one image share it."""

    picture: Array
    box: Box
    step: int
    whole: bool

    @classmethod
    def of(cls, image: Image, progress: Progress) -> Backdrop:
        def make() -> Backdrop:
            box, step = image.slice_box(image.about.slices // 2), display.overview_step(image)
            picture = display.picture(image, box, step, None, progress)[0]
            return cls(picture, box, step, whole=step == image.about.slices == 1)

        return image.remember("backdrop", make)

    @property
    def shape(self) -> tuple[int, int]:
        return self.picture.shape[0], self.picture.shape[1]

    def cut(self, plane: Array) -> Array:
        return plane[display.every(self.box, self.step)]


@dataclass(frozen=True, eq=False)
class Record:
    """`project` holds no pixels. A run that failed has a `problem` and no `labels`."""

    project: Project
    backdrop: Backdrop
    labels: Truth | None = None
    styles: tuple[ClassStyle, ...] = ()
    scores: dict[str, float] = field(default_factory=dict)
    seconds: float | None = None
    warnings: tuple[str, ...] = ()
    problem: str = ""
    tuned: str = ""
    number: int = 0

    @classmethod
    def of(cls, project: Project, result: Result, seconds: float, progress: Progress) -> Record:
        assert project.image
        backdrop, truth = Backdrop.of(project.image, progress), project.truth
        scores = figures_of(truth.score(result.plane)) if truth else {}
        if not truth and not project.strokes:  # it would slow down every stroke
            scores = {"xie_beni": result.validity.xie_beni}
        return cls(
            replace(project, image=None),
            backdrop,
            Truth.of(backdrop.cut(result.plane), ""),
            tuple(map(project.style, range(1, len(result.classes) + 1))),
            scores,
            seconds,
            tuple(result.warnings),
        )

    @property
    def changes(self) -> str:
        """The settings that are not the defaults."""
        recipe = self.project.recipe
        return described(changed_settings(recipe) | ({"seed": recipe.seed} if recipe.seed else {}))

    @cached_property
    def settings(self) -> str:
        """The changes, the number of classes and what else went into the run."""
        project = self.project
        classes = described({"classes": len(self.styles) or project.recipe.classes})
        inputs = {
            "strokes": project.teachers(None),
            "knowledge": project.known,
            "exclusion": any(project.exclusions.values()),
        }
        used = [name for name, given in inputs.items() if given]
        return ", ".join([f"{self.changes} {classes}".strip(), *used])

    @property
    def title(self) -> str:
        return f"{self.number}. {self.project.recipe.method.name}"

    def same_run(self, project: Project) -> bool:
        mine = self.project
        return mine.numbering is project.numbering and mine.own_inputs == project.own_inputs

    def rescored(self, truth: Truth | None) -> Record:
        """Against another truth. The overview of a large image gives no exact score, so none."""
        entries = list(self.project.entries)
        entries[self.project.current] = replace(self.project.entry, truth=truth)
        scores = {name: value for name, value in self.scores.items() if name == "xie_beni"}
        if truth and self.labels and self.backdrop.whole and truth.shape == self.labels.shape:
            scores |= figures_of(truth.score(self.labels.mask))
        return replace(self, project=replace(self.project, entries=tuple(entries)), scores=scores)


def restored(project: Project, record: Record) -> Project:
    """Go back to a run's image, settings, knowledge and strokes. Truths and new images stay."""
    then, paths = record.project, [entry.paths for entry in project.entries]
    if then.entry.paths not in paths:
        raise InputError(f"Cannot restore this run: {then.entry.name} has left the project.")
    drawn = {entry.paths: entry for entry in then.entries}
    entries = [replace(drawn.get(now.paths, now), truth=now.truth) for now in project.entries]
    current = paths.index(then.entry.paths)
    same_image = current == project.current and then.reading == project.reading
    same_classes = then.knowledge is project.knowledge and then.numbering is project.numbering
    back = replace(
        then,
        entries=tuple(entries),
        current=current,
        image=project.image if same_image else None,
        styles=project.styles if same_classes else then.styles,
    )
    return project if same_image and back.same_task(project) else back


def matched(planes: Sequence[Array], truth: Array | None) -> tuple[list[Array], Array | None]:
    """Renumber labels so that the same class has the same number in all, and in the truth.

    The numbers are those of the first plane. In all, 0 is no data.
    """
    if truth is not None:
        truth = _renumbered(truth, planes[0])
    reference = planes[0] if truth is None else truth
    return [_renumbered(plane, reference) for plane in planes], truth


def _renumbered(plane: Array, reference: Array) -> Array:
    numbers, both = np.zeros(256, np.uint8), (plane > 0) & (reference > 0)
    if both.any():
        for number, label in compare_own(plane[both], reference[both]).matches.items():
            numbers[label] = number
    spare = [n for n in np.flatnonzero(np.bincount(plane.ravel())) if n and not numbers[n]]
    numbers[spare] = np.minimum(int(reference.max()) + 1 + np.arange(len(spare)), 255)
    return numbers[plane]


def truth_labels(record: Record) -> Array | None:
    """The overview of the record's truth, numbered from 1 with 0 where it is void."""
    if not (truth := record.project.truth):
        return None
    values = record.backdrop.cut(truth.mask)
    return truth_as_labels(values, truth_values(values, truth.void), truth.void)
