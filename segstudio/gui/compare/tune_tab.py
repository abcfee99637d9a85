"""A grid search over one or two settings, as a heat map whose cells can be applied."""

from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QLineEdit, QPushButton

from segstudio.errors import InputError
from segstudio.experiment.grid import (
    Grid,
    cells,
    described,
    parse_values,
    settable,
    shown,
    suggested,
)
from segstudio.experiment.measures import MEASURES, tuned_on
from segstudio.experiment.tuning import Tuning, search
from segstudio.gui.compare.heat_map import HeatMap
from segstudio.gui.compare.log import RunLog, comparable
from segstudio.gui.compare.measure_choice import MeasureChoice
from segstudio.gui.document import Document
from segstudio.gui.widgets import Index, LazyPanel, explain, narrow_combo, plain_label
from segstudio.methods import METHODS
from segstudio.pipeline.project import Project
from segstudio.pipeline.recipe import Recipe
from segstudio.progress import Progress

LAST = ("max_iter", "tol", "sample")  # seldom worth tuning


class TuneTab(LazyPanel):
    said = Signal(str)

    def __init__(self, document: Document, log: RunLog) -> None:
        super().__init__()
        self._document, self._log, self._followed = document, log, ""
        self.tuning: Tuning | None = None
        self._tuned_for = Project()
        self.method = narrow_combo({name: kind.title for name, kind in METHODS.items()}, 20)
        self.axes = [(narrow_combo({}, 20), QLineEdit()) for _ in range(2)]
        self.measure, self.start = MeasureChoice(), QPushButton("&Search")
        self.size_note, self.caption = plain_label(wrap=True), plain_label(wrap=True)
        self.map, layout = HeatMap(), QGridLayout(self)
        rows = [("Method", self.method), ("Columns", self.axes[0][0]), ("Rows", self.axes[1][0])]
        for row, (title, combo) in enumerate([*rows, ("Score", self.measure)]):
            combo.setAccessibleName(title)
            layout.addWidget(plain_label(title), row, 0)
            layout.addWidget(combo, row, 1)
        for index, (setting, values) in enumerate(self.axes):
            explain(values, "Values such as 1.5, 2, auto, or a range such as 0:1:0.1.")
            layout.addWidget(values, index + 1, 2, 1, 2)
            setting.activated.connect(lambda _, index=index: self._suggest(index))
            values.textChanged.connect(self._count)
            values.returnPressed.connect(self.start.click)
        layout.addWidget(self.start, 3, 2)
        layout.addWidget(self.size_note, 3, 3)
        layout.addWidget(self.caption, 4, 0, 1, 4)
        layout.addWidget(self.map, 5, 0, 1, 4)
        layout.setColumnStretch(3, 1)
        self.method.activated.connect(self._list_settings)
        self.start.clicked.connect(self._search)
        self.map.clicked.connect(self._apply)
        self.map.activated.connect(self._apply)
        document.project_changed.connect(self.expire)
        self.expire()

    def refresh(self) -> None:
        project = self._document.project
        self.measure.offer(project.truth is not None)
        if project.recipe.method.name != self._followed:
            self._followed = project.recipe.method.name
            if self.method.currentData() != self._followed or not self.axes[0][0].count():
                self.method.setCurrentIndex(self.method.findData(self._followed))
                self._list_settings()
        self._count()
        self._display()

    @property
    def _recipe(self) -> Recipe:
        recipe, name = comparable(self._document), self.method.currentData()
        return recipe if recipe.method.name == name else recipe.changed(method=name)

    def _list_settings(self) -> None:
        parameters = sorted(settable(self._recipe.method).values(), key=lambda p: p.name in LAST)
        own = [p for p in parameters if p.name not in (*LAST, "classes", "min_region")]
        for index, (setting, _) in enumerate(self.axes):
            setting.clear()
            setting.addItems(["Nothing"] * index)
            for parameter in parameters:
                setting.addItem(parameter.title, parameter.name)
            setting.setCurrentIndex(setting.findData(own[index].name) if index < len(own) else 0)
            self._suggest(index)

    def _suggest(self, index: int) -> None:
        setting, values = self.axes[index]
        parameter = settable(self._recipe.method).get(setting.currentData())
        values.setText(", ".join(map(shown, suggested(parameter))) if parameter else "")
        values.setEnabled(parameter is not None)
        self._count()

    def _grid(self) -> Grid:
        """Rows come first."""
        axes = [(combo.currentData(), line.text()) for combo, line in self.axes[::-1]]
        if axes[0][0] == axes[1][0]:
            raise InputError("Choose two different settings.")
        return {name: parse_values(text) for name, text in axes if name}

    def _count(self) -> None:
        recipe, scribe = self._recipe, self._log.scribe
        try:
            if not self._document.project.image:
                raise InputError("Open an image first.")
            recipe.method.check_source(self._has_source)
            grid = self._grid()
        except InputError as error:
            scribe.drop("count")
            self._show_count(str(error))
            return

        def count(_: Progress) -> int | str:
            try:
                return len(cells(recipe, grid))
            except InputError as error:
                return str(error)

        scribe.submit("count", "Checking", count, self._show_count)

    def _show_count(self, runs: int | str) -> None:
        """The number of runs, or why there can be none."""
        ready = isinstance(runs, int)
        self.size_note.setText(f"{runs} runs" if ready else str(runs))
        self.start.setEnabled(ready)

    @property
    def _has_source(self) -> bool:
        project = self._document.project
        return bool(project.knowledge or project.teachers(project.current))

    def _search(self) -> None:
        document, grid, measure = self._document, self._grid(), self.measure.currentData()
        project = replace(document.project, recipe=self._recipe)

        def work(progress: Progress) -> Tuning:
            task = project.task(document.teacher.knowledge(project, project.current, progress))
            return search(task, grid, project.truth, measure, progress)

        def done(tuning: Tuning) -> None:
            self.tuning, self._tuned_for = tuning, replace(project, image=None)
            self._display()
            if self.isVisible() and not isinstance(self.focusWidget(), QLineEdit):
                self.map.setFocus()  # on the best cell, which Enter applies

        self._log.worker.submit("tune", "Tuning", work, done)

    def _display(self) -> None:
        if not (tuning := self.tuning):
            self.caption.setText("Search scores every combination. A click then applies one.")
            return
        measure = MEASURES[tuning.measure]
        self.caption.setText(
            f"{measure.title} of {tuning.best.method.name} on {self._tuned_for.entry.name}, "
            f"{tuned_on(tuning.measure)}. Yellow is better, and ★ is best: "
            f"{described(tuning.values(tuning.best_cell))}. A click or Enter applies a cell."
        )
        self.map.display(tuning, self._document.project.recipe)

    def _apply(self, index: Index) -> None:
        assert self.tuning and self.map.cells
        tuning, cell = self.tuning, self.map.cells.cell(index)

        def change(project: Project) -> Project:
            recipe = tuning.recipes[cell]
            return project if project.recipe == recipe else replace(project, recipe=recipe)

        self._document.edit("Apply tuned settings", change)
        if self._document.project.entry.paths == self._tuned_for.entry.paths:
            self._log.mark_tuned(self._document.project, tuned_on(tuning.measure))
        self.said.emit(f"Applied {described(tuning.values(cell))} in the main window.")
