"""The table of runs, beside the pinned ones."""

import time
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal, Slot
from PySide6.QtWidgets import QGridLayout, QPushButton, QSplitter, QVBoxLayout, QWidget

from segstudio.errors import InputError
from segstudio.experiment.figures import SUFFIXES, picture_figure, save_figure
from segstudio.experiment.records import Backdrop, Record, restored
from segstudio.gui.compare.log import MOST_PINS, RunLog, comparable, shows_texture
from segstudio.gui.compare.runs_table import RunsTable
from segstudio.gui.compare.views import Views
from segstudio.gui.dialogs import Dialogs
from segstudio.gui.document import Document
from segstudio.gui.widgets import LazyPanel, explain, plain_label
from segstudio.methods import METHODS
from segstudio.pipeline.project import Project
from segstudio.pipeline.segment import run
from segstudio.progress import Progress, span
from segstudio.workers import run_all

# Without a truth to rank them by, the grid shows one method of each kind.
VARIED = ("auto", "kt-mec", "fcm", "npcm", "mec", "kwflicm", "frfcm")


class RunsTab(LazyPanel):
    said = Signal(str)
    _tried = Signal(object)

    def __init__(self, document: Document, log: RunLog, dialogs: Dialogs) -> None:
        super().__init__()
        self._document, self._log, self._dialogs = document, log, dialogs
        self._round: list[int] = []
        self.table, self.views = RunsTable(document, log), Views(log)
        self.all, self.clear = QPushButton("Try &all methods"), QPushButton("Clear &unpinned")
        self.export = QPushButton("&Export figure…")
        explain(self.all, "Run every method with its defaults, and pin the six best.")
        left, splitter = QWidget(), QSplitter(childrenCollapsible=False)
        grid = QGridLayout(left)
        grid.setContentsMargins(0, 0, 0, 0)
        hint = plain_label(f"Tick up to {MOST_PINS} runs to pin them. Click a run to restore it.")
        grid.addWidget(hint, 0, 0, 1, 3)
        grid.addWidget(self.table, 1, 0, 1, 3)
        for column, button in enumerate((self.all, self.clear, self.export)):
            grid.addWidget(button, 2, column)
        splitter.addWidget(left)
        splitter.addWidget(self.views)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([self.fontMetrics().horizontalAdvance("n") * 58, 600])
        QVBoxLayout(self).addWidget(splitter)

        self.all.clicked.connect(self.try_all)
        self.clear.clicked.connect(log.remove_unpinned)
        self.export.clicked.connect(self._export)
        self.table.chosen.connect(self._restore)
        self._tried.connect(self._add, Qt.ConnectionType.QueuedConnection)
        for signal in (log.changed, document.project_changed):
            signal.connect(self.expire)
        if not log.pins:
            log.set_pins(list(log.records))
        self.expire()

    def refresh(self) -> None:
        self.table.display()
        self.all.setEnabled(self._document.project.image is not None)
        self.export.setEnabled(bool(self._log.pins))

    def _restore(self, record: Record) -> None:
        before = self._document.project
        self._document.edit(f"Restore run {record.number}", partial(restored, record=record))
        back = f"The main window shows run {record.number} again; Ctrl+Z goes back. "
        self.said.emit(
            ("" if self._document.project is before else back) + " ".join(record.warnings)
        )

    def try_all(self) -> None:
        document, project = self._document, self._document.project
        if not (image := project.image):
            return
        recipe = comparable(document)
        taught = project.knowledge or project.teachers(project.current)
        textured = shows_texture(document) and not taught
        names = [name for name, method in METHODS.items() if taught or not method.source]

        shown = document.result and len(document.result.classes)

        def project_for(name: str) -> Project:
            if name == recipe.method.name:
                own = project.recipe if shown == recipe.classes else recipe  # to keep its row
            else:
                own = recipe.changed(method=name)
            gabor = textured and name != "auto"
            return replace(project, recipe=own.changed(features="gabor") if gabor else own)

        def attempt(varied: Project, progress: Progress) -> Record:
            try:
                task = varied.task(document.teacher.knowledge(varied, varied.current, progress))
                started = time.perf_counter()
                result = run(task, span(progress, 0, 0.95))
                return Record.of(varied, result, time.perf_counter() - started, progress)
            except InputError as error:
                backdrop = Backdrop.of(image, progress)
                return Record(replace(varied, image=None), backdrop, problem=str(error))

        def work(progress: Progress) -> None:
            Backdrop.of(image, span(progress, 0, 0))  # once, before the threads ask for it
            for _, record in run_all(attempt, [*map(project_for, names)], progress, "Method"):
                self._tried.emit(record)

        self._round = []
        skipped = ", ".join(name for name in METHODS if name not in names)
        done = f"Load knowledge to try {skipped} too." if skipped else ""
        self._log.worker.submit("all", "Trying all methods", work, lambda _: self.said.emit(done))

    @Slot(object)
    def _add(self, record: Record) -> None:
        if not self._log.worker.has("all"):
            return
        self._round.append(self._log.add(record).number)
        tried = [self._log.records[n] for n in self._round if n in self._log.records]

        def rank(record: Record) -> float:
            name = record.project.recipe.method.name
            return record.scores.get("error", (*VARIED, name).index(name))

        best = sorted((each for each in tried if each.labels), key=rank)[:MOST_PINS]
        self._log.set_pins([each.number for each in best])

    def _export(self) -> None:
        panels, opacity = self.views.shown, self.views.opacity.value() / 100
        if not panels or not (path := self._dialogs.target("comparison", SUFFIXES)):
            return

        def write(progress: Progress) -> None:
            save_figure(path, picture_figure([(p.title, p.blended(opacity)) for p in panels]))

        self.said.emit(f"Saving {path}…")
        self._log.scribe.submit(
            f"write {path}", "Writing", write, lambda _: self.said.emit(f"Saved {path}"), saves=True
        )
