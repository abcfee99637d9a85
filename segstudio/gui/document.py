"""The project, its history and its result. Widgets talk to this, and not to each other."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal, Slot
from PySide6.QtGui import QUndoStack

from segstudio.classes import ClassStyle
from segstudio.errors import InputError
from segstudio.gui.history import Edit
from segstudio.gui.viewpoint import Viewpoint
from segstudio.gui.worker import Worker
from segstudio.io.project_images import read_entry
from segstudio.knowledge import Knowledge
from segstudio.pipeline.edits import showing, with_image
from segstudio.pipeline.preview import Preview
from segstudio.pipeline.project import Project
from segstudio.pipeline.result import Result
from segstudio.pipeline.series import Teacher
from segstudio.progress import Progress
from segstudio.scoring import Scores

UNDO_STEPS = 1000


class Document(QObject):
    """The `worker` segments and writes. Work that must not wait for it has other threads.

    The `clerk` makes strokes and saves the project, the `painter` fetches what the panes show, and
    the `browser` reads thumbnails.
    """

    project_changed = Signal()
    result_changed = Signal()
    scores_changed = Signal()
    restyled = Signal()  # the result's names or colours changed
    problem = Signal(str)  # empty when the last one no longer holds
    caution = Signal(str)  # done, but with something to know
    notice = Signal(str)
    ran = Signal(object, object, float)  # a project, its result, and the seconds that it took
    _glimpsed = Signal(object, object)  # from the worker: a project and its preview
    previewed = Signal()
    compiling = Signal()
    began = Signal()  # another project
    settling = Signal()  # edits that are on their way must be made now

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.project = Project()
        self.result: Result | None = None
        self.preview: Preview | None = None  # while a large image is segmented
        self._glimpsed.connect(self._set_preview)
        self.scores: Scores | None = None
        self.history = QUndoStack(self, undoLimit=UNDO_STEPS)
        self.live = True
        self.viewpoint = Viewpoint(self)
        self.inputs: set[Path] = set()  # besides the images, files that no export may replace
        self.teacher = Teacher(read_entry)
        self.threads = [Worker(self) for _ in range(4)]
        self.worker, self.clerk, self.painter, self.browser = self.threads
        for thread in self.threads:
            thread.failed.connect(lambda key, message: self.problem.emit(message))
        self._result_of = self._running = self.project

    @property
    def outdated(self) -> bool:
        """Whether the settings have changed since the result was made, or there is none yet."""
        return not (self.result and self.project.same_task(self._result_of))

    @property
    def reading(self) -> bool:
        return self.worker.has("read")

    @property
    def waiting(self) -> bool:
        """Whether the result is outdated, and no run is on its way to mend that."""
        coming = self.worker.has("segment") and self.project.same_task(self._running)
        return bool(self.project.entries) and self.outdated and not (coming or self.reading)

    @property
    def same_knowledge(self) -> bool:
        return self.project.knowledge is self._result_of.knowledge

    @property
    def knowledge(self) -> Knowledge | None:
        """What is loaded, with whatever other images' strokes taught the shown result."""
        taught = self.result.task.knowledge if self.result and self.same_numbers else None
        return taught or self.project.knowledge

    @property
    def same_numbers(self) -> bool:
        """Whether the result's labels still mean the classes of the list."""
        return self.project.numbering is self._result_of.numbering and self.same_knowledge

    @property
    def found(self) -> int:
        """How many classes the preview or else the result has."""
        if self.preview and self.preview.classes:
            return self.preview.classes
        return len(self.result.classes) if self.result and self.same_numbers else 0

    @property
    def styles(self) -> tuple[ClassStyle, ...]:
        """Names and colours of all classes on offer: found, known, drawn or added."""
        project = self.project
        count = max(self.found, project.known, project.listed) or project.recipe.classes or 2
        return tuple(map(project.style, range(1, count + 1)))

    @property
    def result_styles(self) -> tuple[ClassStyle, ...]:
        """Names and colours of the result's classes, with the user's changes."""
        project = self.project if self.same_numbers else self._result_of
        count = len(self.result.classes) if self.result else 0
        return tuple(map(project.style, range(1, count + 1)))

    def styled_result(self) -> Result:
        assert self.result
        return replace(self.result, classes=self.result_styles)

    def edit(self, text: str, change: Callable[[Project], Project]) -> None:
        """Apply an undoable change. One that is refused leaves everything as it was."""
        self.settling.emit()
        try:
            after = change(self.project)
        except InputError as error:
            self.problem.emit(str(error))
            self.project_changed.emit()  # controls go back to the values that hold
        else:
            self.push(text, after)

    def push(self, text: str, after: Project) -> None:
        if after is not self.project:
            self.history.push(Edit(self, text, after))

    def step(self, steps: int) -> None:
        """Undo (-1) or redo (1)."""
        self.settling.emit()
        if self.worker.has("edit"):  # it is the latest step, and not in the history yet
            self.worker.drop("edit")
        else:
            self.history.setIndex(self.history.index() + steps)

    def edit_later[Made](
        self,
        text: str,
        work: Callable[[Progress], Made],
        change: Callable[[Project, Made], Project],
    ) -> None:
        """Apply an undoable change that first needs work on the current image."""
        before = self.project

        def done(made: Made) -> None:
            if self.project.source == before.source and self.project.numbering is before.numbering:
                self.edit(text, lambda project: change(project, made))

        self.submit_first(text, text, work, done)

    def edit_aside(self, text: str, change: Callable[[Project, Progress], Project]) -> None:
        """Apply an undoable change that takes too long for the GUI thread.

        It starts again if the user edits meanwhile, and is dropped if the classes change numbers.
        """
        self.settling.emit()
        before = self.project

        def done(after: Project) -> None:
            self.settling.emit()
            if self.project is before:
                self.push(text, after)
            elif self.project.numbering is before.numbering:
                self.edit_aside(text, change)

        self.submit_first("edit", text, partial(change, before), done)

    def submit_first[Made](
        self, key: str, title: str, work: Callable[[Progress], Made], done: Callable[[Made], None]
    ) -> None:
        """Go before a run that is under way, which starts again if it is still wanted."""
        interrupted = self.worker.has("segment")
        self.worker.submit(key, title, work, done)
        if interrupted:
            self.run()

    def set_live(self, live: bool) -> None:
        """Whether every edit starts a run."""
        self.live = live
        if live and self.waiting:
            self.run()

    def begin(self, project: Project) -> None:
        """Start a new history."""
        self.history.clear()
        self.worker.drop("edit")
        self.viewpoint.start_over(keep_bands=project.knowledge is not None)
        self.began.emit()
        self.show(project)

    def go_to(self, index: int) -> None:
        """Show another image of the series."""
        self.settling.emit()
        project, result = self.project, self.result
        if index == project.current or not 0 <= index < len(project.entries):
            return
        if project.strokes and result and not self.outdated:
            work = partial(self.teacher.keep, project, result)
            self.worker.submit("lesson", "Learning", work, lambda _: None)
        self.show(showing(project, index))

    def close(self) -> None:
        for thread in self.threads:
            thread.close()

    def show(self, project: Project) -> None:
        before, styles = self.project, self.result_styles
        self.project = project
        self.viewpoint.look_at(project.image)
        self.problem.emit("")
        if self.preview and not project.same_task(before):
            self._set_preview(None, None)
        if not project.image:  # first, so that all can see that it is being read
            self.run()
        if project.image is not before.image:
            self._result_of = Project()
            self._set_result(None)
        elif project.truth is not before.truth:
            self._score()
        self.project_changed.emit()
        if self.result_styles != styles:
            self.restyled.emit()
        at_once = self.live or project.image is not before.image or not self.outdated
        if project.image and at_once and not project.same_task(before):
            self.run()

    def run(self) -> None:
        project = self._running = self.project
        self.worker.drop("read")
        if not project.image or not self.outdated:
            self.worker.drop("segment")
            if project.entries and not project.image:
                self._read()
            return

        def work(progress: Progress) -> tuple[Result, float]:
            started = time.perf_counter()
            result = self.teacher.segment(project, progress, partial(self._glimpsed.emit, project))
            _ = result.counts  # a pass over the labels, which the GUI thread must not make
            return result, time.perf_counter() - started

        def done(answer: tuple[Result, float]) -> None:
            self._result_of = project
            self._set_result(answer[0])
            self.notice.emit(f"Segmented in {answer[1]:.2f} s")
            self.ran.emit(project, *answer)

        self.worker.submit("segment", "Segmenting", work, done)

    def _read(self) -> None:
        entry, reading = self.project.entry, self.project.reading
        self.worker.submit(
            "read",
            f"Reading {entry.name}",
            partial(read_entry, entry, reading),
            lambda image: self.show(with_image(self.project, image)),
        )

    @Slot(object, object)
    def _set_preview(self, project: Project | None, preview: Preview | None) -> None:
        if not project or (project is self._running and project.same_task(self.project)):
            self.preview = preview
            self.previewed.emit()

    def _set_result(self, result: Result | None) -> None:
        self.result, self.preview, self.scores = result, None, None
        self.result_changed.emit()
        self._score()

    def _score(self) -> None:
        result, truth = self.result, self.project.truth
        self.scores = None
        if result and truth:
            self.worker.submit(
                "score",
                "Scoring",
                lambda _: truth.score(result.plane, result.mask_values),
                self._set_scores,
            )
        else:
            self.worker.drop("score")
            self.scores_changed.emit()

    def _set_scores(self, scores: Scores) -> None:
        self.scores = scores
        self.scores_changed.emit()
