"""Checking a study against the project before it runs."""

from dataclasses import dataclass

from segstudio.errors import InputError
from segstudio.experiment.comparison import Comparison
from segstudio.experiment.conduct import outline
from segstudio.experiment.study import Study
from segstudio.experiment.subject import Subject
from segstudio.image import Image
from segstudio.pipeline.project import Project
from segstudio.pipeline.solution import Task


@dataclass(frozen=True, eq=False)
class Ready:
    """A study that can run, its comparison without rows, and a sentence on what it will do."""

    study: Study
    subject: Subject
    comparison: Comparison
    words: str
    leaks: bool

    @classmethod
    def of(cls, study: Study, project: Project, source: Image | None) -> Ready:
        if not project.image:
            raise InputError("Open an image first.")
        task, truth = project.task().narrowed(), project.truth
        teacher = source and Task(source, project.recipe).used
        subject = Subject(task.image, truth, teacher, None if source else task.knowledge)
        comparison = outline(study, subject)
        words = (
            f"{len(study.entries)} × {len(study.levels)} × {study.seeds} = {study.size} runs, "
            f"{study.classes or subject.classes or 'automatic'} classes, "
        )
        words += f"scored on {truth.name}." if truth else "no truth to score on."
        if study.uses_source:
            words += " " + (subject.leak or f"Source: {subject.source_name}.")
        elif source:
            words += f" No ticked method uses the source, {source.name}."
        return cls(study, subject, comparison, words, study.uses_source and bool(subject.leak))
