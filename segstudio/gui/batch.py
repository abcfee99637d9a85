"""Running the series into a folder, on a thread of its own."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal, Slot

from segstudio.batch import Outcome, Review, earlier_review, run_project
from segstudio.batch.folder import Folder
from segstudio.batch.learning import with_learned
from segstudio.errors import InputError
from segstudio.gui.document import Document
from segstudio.gui.worker import Worker
from segstudio.parallel import COMPILING
from segstudio.pipeline.project import Project
from segstudio.progress import Progress

REFRESH_MS = 300
SETTLING = 0.05  # the share of a run that precedes its first image


class Batch(QObject):
    """`review` holds the outcomes so far, and belongs to the project as it was at the start."""

    changed = Signal()
    progressed = Signal(float, str)
    reviewed = Signal(object)  # a new `review`
    recalled = Signal()  # the review of an earlier day was found
    _heard = Signal(object, int, object)

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self.worker = document, Worker(self)
        document.threads.append(self.worker)
        self.review: Review | None = None
        self.also: set[str] = set()
        self.scheduler: str | None = None  # empty if a cluster is wanted, but not named yet
        self._ran = Project()
        self._stale = False  # a recalled review was outdated from the start
        self._complete, self._done = False, 0.0
        self._outcomes: list[Outcome] = []
        self._timed_from: tuple[float, float] | None = None
        self._soon = QTimer(self, singleShot=True, interval=REFRESH_MS)
        self._soon.timeout.connect(self._review_so_far)
        self._heard.connect(self._hear)
        self.worker.progressed.connect(self._time)
        self.worker.changed.connect(self.changed)
        self.worker.failed.connect(lambda _, message: document.problem.emit(message))
        document.project_changed.connect(self.changed)
        document.compiling.connect(self._tell_compiling)
        document.began.connect(self._forget)

    @property
    def running(self) -> bool:
        return self.worker.has("learn") or self.worker.has("batch")

    @property
    def outdated(self) -> bool:
        """Whether the project has changed since the run began."""
        changed = self._stale or self._document.project.content != self._ran.content
        return bool(self.review) and changed

    @property
    def up_to_date(self) -> bool:
        return self._complete and not self.outdated

    @property
    def folder(self) -> Path:
        project = self._document.project
        return project.output or project.entries[0].paths[0].parent / "results"

    def write_to(self, folder: Path) -> None:
        self._document.edit("Change the output folder", partial(replace, output=folder))

    def index_in_project(self, row: int) -> int | None:
        """Images may have been added or removed since the run."""
        paths, entries = self._ran.entries[row].paths, self._document.project.entries
        return next((at for at, entry in enumerate(entries) if entry.paths == paths), None)

    def recall(self) -> None:
        """Show what the output folder holds from an earlier run, if anything."""
        project, folder = replace(self._document.project, image=None), self.folder

        def work(progress: Progress) -> tuple[Review, bool] | None:
            with suppress(InputError):  # a missing image is reported when it is shown or run
                return earlier_review(project, folder, progress, self._document.teacher)
            return None

        def done(found: tuple[Review, bool] | None) -> None:
            if found:
                review, self._stale = found
                self._ran = project
                self._complete = all(outcome.status != "not run" for outcome in review.outcomes)
                self._set_review(review)
                self.recalled.emit()

        self.worker.submit("recall", "Looking for earlier results", work, done)

    def run(self, only: Collection[int] | None = None) -> None:
        document = self._document
        document.settling.emit()
        if self.scheduler == "":
            document.problem.emit("Cannot run on a cluster: type in its scheduler's address.")
            return
        document.problem.emit("")
        self.worker.drop("recall")
        project, folder = replace(document.project, image=None), self.folder
        if len(project.entries) > 1 and not (project.knowledge or project.drawn):
            self._learn(project, only)
            return
        self._ran, self._timed_from = project, None
        self._complete = self._stale = False
        self._outcomes = outcomes = [Outcome()] * len(project.entries)
        self._review_so_far()
        also, scheduler = sorted(self.also), self.scheduler

        def work(progress: Progress) -> Review:
            return run_project(
                project,
                folder,
                progress,
                also=also,
                scheduler=scheduler,
                teacher=document.teacher,
                only=only,
                finished=partial(self._heard.emit, outcomes),
            )

        def done(review: Review) -> None:
            self._soon.stop()
            self._complete = only is None
            self._set_review(review)
            document.notice.emit(f"Batch: {review}")

        self.worker.submit("batch", "Starting the batch", work, done)

    def _learn(self, project: Project, only: Collection[int] | None) -> None:
        """The project takes the classes, so that the window shows the labels that are written."""
        document, folder, given = self._document, self.folder, project
        if project.styles and document.result and not project.recipe.classes:
            named = max(len(document.styles), 2)  # names need their classes
            given = replace(project, recipe=project.recipe.changed(classes=named))

        def done(learned: Project) -> None:
            if document.project.content != project.content:
                self.run(only)
            elif learned.knowledge:
                changes = partial(replace, knowledge=learned.knowledge, learned=True)
                document.edit("Learn classes for the series", changes)
                self.run(only)
            else:
                document.problem.emit("Cannot run the batch: none of the images can be read.")

        self._timed_from = None
        self.worker.submit(
            "learn",
            "Learning",
            lambda progress: with_learned(given, Folder(folder), progress),
            done,
        )

    def cancel(self) -> None:
        """Finished images stay, and the next run goes on from there."""
        self.worker.cancel()

    def _forget(self) -> None:
        self.review, self._complete, self._outcomes = None, False, []
        self._soon.stop()
        self.cancel()

    @Slot(object, int, object)
    def _hear(self, outcomes: list[Outcome], index: int, outcome: Outcome) -> None:
        if outcomes is self._outcomes:
            outcomes[index] = outcome
            if not self._soon.isActive():
                self._soon.start()

    def _review_so_far(self) -> None:
        paths = [entry.paths[0] for entry in self._ran.entries]
        self._set_review(Review(paths, list(self._outcomes)))

    def _set_review(self, review: Review) -> None:
        self.review = review
        self.reviewed.emit(review)
        self.changed.emit()

    def _tell_compiling(self) -> None:
        if self.running:
            self.progressed.emit(self._done, f"{COMPILING}…")

    def _time(self, done: float, doing: str) -> None:
        now, self._done = time.monotonic(), done
        if done > SETTLING and self.worker.has("batch"):
            since, before = self._timed_from = self._timed_from or (now, done)
            if now - since > 1 and done > before:
                doing += f", {time_left((now - since) * (1 - done) / (done - before))}"
        if self.running:
            self.progressed.emit(done, doing)


def time_left(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s left"
    return f"{seconds / 60:.0f} min left" if seconds < 5400 else f"{seconds / 3600:.1f} h left"
