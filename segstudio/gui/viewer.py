"""The image, result and truth panes, and the choice of what they show."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QSlider,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from segstudio.gui.comparison import Comparison
from segstudio.gui.document import Document
from segstudio.gui.gestures import Gestures
from segstudio.gui.ink import Ink
from segstudio.gui.overlays import Look, Overlays
from segstudio.gui.pane import Pane
from segstudio.gui.pane_grid import PaneGrid
from segstudio.gui.slice_slider import SliceSlider
from segstudio.gui.toolbox import Toolbox
from segstudio.gui.widgets import explain, narrow_combo, plain_label

OVER_GREY, OVER_COLOUR = 45, 70  # percent; colours from below would falsify those of the classes


class Viewer(QWidget):
    def __init__(self, document: Document, toolbox: Toolbox, comparison: Comparison) -> None:
        super().__init__()
        self._document, self._comparison = document, comparison
        self.image, self.result, self.baseline, self.truth = self.panes = (
            Pane("Image"),
            Pane("Result"),
            Pane("Without transfer"),
            Pane("Truth"),
        )
        self.grid = PaneGrid(self.panes)
        self.grid.setMinimumSize(200, 90)
        self.overlays = Overlays(document, comparison, self.grid)
        self.inks = [Ink(pane, document, toolbox) for pane in self.panes]
        for pane in self.panes:
            Gestures(pane, toolbox)

        self.mode = narrow_combo({}, 13)
        self.mode.setMinimumWidth(90)
        self.mode.currentIndexChanged.connect(self._set_look)
        self.opacity = QSlider(Qt.Orientation.Horizontal)
        self.opacity.setRange(0, 100)
        self.opacity.setValue(OVER_GREY)
        self.opacity.setMaximumWidth(140)
        self.opacity.setMinimumWidth(40)
        self.opacity.setAccessibleName("Opacity")
        self.opacity.valueChanged.connect(self._set_look)
        self._usual_opacity = OVER_GREY
        self.outlines = QCheckBox("Outlines")
        self.outlines.toggled.connect(self._set_look)
        explain(self.mode, "What the result pane shows. In a map, bright means high.")
        self.show_overlay = self._toggle("&Overlay", self._set_look)
        self.show_overlay.setShortcut("O")
        self.show_strokes = self._toggle("&Strokes", self._show_strokes)
        self.show_strokes.setShortcut("S")
        self.show_uncertainty = QAction("&Uncertainty", self, checkable=True)
        self.show_uncertainty.setShortcut("U")
        self.show_uncertainty.setToolTip("<p>Bright shows where to draw next. Key: U</p>")
        self.show_uncertainty.triggered.connect(self._switch_uncertainty)
        self.show_image = self._toggle("&Image", self._choose_panes)
        self.show_truth = self._toggle("&Truth", self._choose_panes)

        bar = QHBoxLayout()
        for widget in (self.mode, plain_label("Opacity"), self.opacity, self.outlines):
            bar.addWidget(widget)
        bar.addStretch()
        for action in (self.show_image, self.show_truth):
            button = QToolButton()
            button.setDefaultAction(action)
            action.setToolTip("Show or hide this pane")
            bar.addWidget(button)
        self._truth_button = button
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 0)
        layout.addLayout(bar)
        layout.addWidget(self.grid, 1)
        self.slices = SliceSlider(document)
        layout.addWidget(self.slices)
        for signal in (document.project_changed, document.result_changed, comparison.changed):
            signal.connect(self._show_project)
        document.painter.progressed.connect(self._name_image)
        document.painter.changed.connect(self._name_image)
        for signal in (document.worker.changed, document.previewed):
            signal.connect(self._name_result)
        document.scores_changed.connect(self._name_truth)
        self._show_strokes()

    def _toggle(self, text: str, changed: Callable[[], None]) -> QAction:
        action = QAction(text, self, checkable=True, checked=True)
        action.toggled.connect(changed)
        return action

    def _show_strokes(self) -> None:
        for pane, ink in zip(self.panes, self.inks, strict=True):
            ink.show_strokes(self.show_strokes.isChecked() and pane in (self.image, self.result))

    def _switch_uncertainty(self, shown: bool) -> None:
        self.mode.setCurrentIndex(self.mode.findData("uncertainty" if shown else "classes"))

    def _show_project(self) -> None:
        project = self._document.project
        self._name_image()
        self._list_modes()
        if project.image:
            self.grid.set_shape(project.exclusion.shape)
            self._suit_opacity(OVER_GREY if project.image.bands == 1 else OVER_COLOUR)
        self._choose_panes()
        self._name_result()

    def _suit_opacity(self, usual: int) -> None:
        """Unless the user has set it."""
        if self.opacity.value() == self._usual_opacity:
            self._usual_opacity = usual
            self.opacity.setValue(usual)

    def _name_image(self, done: float = 0, doing: str = "") -> None:
        """The overview of a large file takes a while."""
        project = self._document.project
        reading = doing == "Reading" and self._document.painter.busy and done > 0
        title = project.entry.name + f", reading {done:.0%}" * reading if project.entries else ""
        self.image.title.setText(title)

    def _name_truth(self) -> None:
        scores = self._document.scores
        self.truth.title.setText(f"Truth: {scores.error:.2%} error" if scores else "Truth")

    def _choose_panes(self) -> None:
        has_truth = self._document.project.truth is not None
        self.show_truth.setEnabled(has_truth)
        self._truth_button.setVisible(has_truth)
        panes = [self.image] * self.show_image.isChecked() + [self.result]
        if self._comparison.shown:  # first, so that the two share a row in any arrangement
            panes = [self.result, self.baseline, *panes[:-1]]
        self.grid.show_only(panes + [self.truth] * (has_truth and self.show_truth.isChecked()))

    def _list_modes(self) -> None:
        chosen = self.mode.currentData()
        with QSignalBlocker(self.mode):
            self.mode.clear()
            self.mode.addItem("Classes", "classes")
            self.mode.addItem("Uncertainty", "uncertainty")
            self.mode.addItem("Fits no class", "misfit")
            if self._document.project.truth:
                self.mode.addItem("Errors", "errors")
            for row, style in enumerate(self._document.result_styles):
                self.mode.addItem(f"Membership: {style.name}", row)
            self.mode.setCurrentIndex(max(self.mode.findData(chosen), 0))
        if self.mode.currentData() != chosen:
            self._set_look()

    def _name_result(self) -> None:
        document, mode = self._document, self.mode.currentData()
        title = "Result" if mode == "classes" else self.mode.currentText()
        title += ", dark 0 to bright 1" if mode not in ("classes", "errors") else ""
        if document.preview:
            title = "Preview; F5 finishes it" if document.waiting else "Preview, still segmenting"
        elif document.result and document.waiting:
            title = "Result of earlier settings or strokes"
        self.result.title.setText(title)

    def _set_look(self) -> None:
        mode, opacity = self.mode.currentData(), self.opacity.value() / 100
        self.show_uncertainty.setChecked(mode == "uncertainty")
        shown = self.show_overlay.isChecked()
        self.overlays.set_look(Look(mode, self.outlines.isChecked(), opacity, shown))
        self._name_result()
