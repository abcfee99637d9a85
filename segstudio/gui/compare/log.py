"""The runs of a project, and which of them are pinned."""

from dataclasses import replace
from functools import partial
from itertools import count

from PySide6.QtCore import QObject, Signal

from segstudio.classes import MAX_CLASSES
from segstudio.experiment.records import Record
from segstudio.gui.document import Document
from segstudio.gui.worker import Worker
from segstudio.pipeline.project import Project
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.result import Result

MOST_PINS = 6
MOST_RUNS = 500
MOST_BYTES = 100_000_000


def shows_texture(document: Document) -> bool:
    """Whether the automatic method chose texture, which published methods must be told to use."""
    result = document.result
    return bool(result and result.recipe.features == "auto" and "texture" in result.features)


def comparable(document: Document) -> Recipe:
    """The recipe with a number of classes, if nothing gives one: the truth's, or the result's."""
    project, scores, result = document.project, document.scores, document.result
    if project.recipe.classes or project.knowledge or project.teachers(None) or not result:
        return project.recipe
    count = len(scores.truth_values) if scores else len(result.classes)
    return project.recipe.changed(classes=min(max(count, 2), MAX_CLASSES))


class RunLog(QObject):
    """The `worker` does the long work of comparing, and the `scribe` what must not wait for it."""

    changed = Signal()
    pins_changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self._numbers, self._jobs = document, count(1), count()
        self.records: dict[int, Record] = {}
        self.pins: list[int] = []
        self._tuned: tuple[Project, str] | None = None
        self.worker, self.scribe = Worker(self), Worker(self)
        document.threads += [self.worker, self.scribe]
        document.ran.connect(self._note)
        document.began.connect(self._begin)
        document.project_changed.connect(self._follow_truth)

    @property
    def pinned(self) -> list[Record]:
        return [self.records[number] for number in self.pins]

    def find(self, project: Project) -> Record | None:
        return next((each for each in self.records.values() if each.same_run(project)), None)

    def add(self, record: Record) -> Record:
        """A run that is there already keeps its row."""
        earlier = self.find(record.project)
        if earlier and earlier.seconds is not None:  # a repeat finds the features ready
            record = replace(record, seconds=earlier.seconds)
        number, tuned = (earlier.number, earlier.tuned) if earlier else (next(self._numbers), "")
        if self._tuned and record.same_run(self._tuned[0]):
            tuned = self._tuned[1]
        record = self.records[number] = replace(record, number=number, tuned=tuned)
        if number in self.pins and not record.labels:
            self.set_pins([pin for pin in self.pins if pin != number])
        self._trim()
        self.changed.emit()
        self._follow_truth()
        return record

    def mark_tuned(self, project: Project, words: str) -> None:
        """Label the run of this project, whether it has ended or is yet to."""
        self._tuned = replace(project, image=None), words
        if record := self.find(project):
            self.add(record)
            self.pins_changed.emit()

    def set_pins(self, numbers: list[int]) -> None:
        """Only runs of the size of the last one can be shown together."""
        records = [self.records[n] for n in numbers if n in self.records and self.records[n].labels]
        alike = [each for each in records if each.backdrop.shape == records[-1].backdrop.shape]
        self.pins = [record.number for record in alike[-MOST_PINS:]]
        self.pins_changed.emit()
        self.changed.emit()

    def remove_unpinned(self) -> None:
        self.records = {
            record.number: record for record in self.records.values() if record.number in self.pins
        }
        self.changed.emit()

    def _begin(self) -> None:
        self.scribe.cancel(saves_too=False)
        self.worker.drop("all")
        self.records, self._numbers, self._tuned = {}, count(1), None
        self.set_pins([])

    def _note(self, project: Project, result: Result, seconds: float) -> None:
        work = partial(Record.of, project, result, seconds)
        self.scribe.submit(f"note {next(self._jobs)}", "Noting the run", work, self.add)

    def _trim(self) -> None:
        """The oldest runs that are not pinned make room."""

        def size() -> int:
            records = self.records.values()
            pictures = sum(each.picture.nbytes for each in {r.backdrop for r in records})
            return pictures + sum(len(r.labels.packed) for r in records if r.labels)

        for number in [number for number in self.records if number not in self.pins][:-1]:
            if len(self.records) <= MOST_RUNS and size() <= MOST_BYTES:
                break
            del self.records[number]

    def _follow_truth(self) -> None:
        entry = self._document.project.entry
        stale = [
            record
            for record in self.records.values()
            if record.project.entry.paths == entry.paths and record.project.truth is not entry.truth
        ]

        def done(rescored: list[Record]) -> None:
            self.records |= {each.number: each for each in rescored if each.number in self.records}
            self.changed.emit()
            self.pins_changed.emit()

        if stale:
            self.scribe.submit(
                "truth", "Scoring", lambda _: [each.rescored(entry.truth) for each in stale], done
            )
        else:
            self.scribe.drop("truth")
