"""A batch's fractions along the series, and its images by doubt. A click opens an image."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTableView

from segstudio.batch import Review
from segstudio.classes import ClassStyle
from segstudio.gui.widgets import AS_NUMBER, GREY, Index, Plot, explain, markup_free

Role = Qt.ItemDataRole

ALARM = "#e61e5a"
TIPS = {
    "Doubt": "<p>How far the image stands out from the series. Above 4, have a look at it.</p>",
    "Error": "<p>The share of pixels that differ from the image's truth.</p>",
}
DOTS = 60  # a longer series is drawn as lines alone


def remarks(review: Review, index: int) -> str:
    outcome = review.outcomes[index]
    if outcome.status == "ok":
        return ", ".join(review.flags[index]) or " ".join(outcome.warnings)
    unnamed = (
        text.replace(f"Cannot read {review.paths[index]}: ", "") for text in outcome.warnings
    )
    return ": ".join([outcome.status, *unnamed])


def _round_step(count: int) -> int:
    """The least of 1, 2, 5, 10, 20 and so on that needs at most five ticks."""
    steps = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
    return next(step for step in steps if 5 * step >= count)


class FractionsPlot(Plot):
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._count = 0
        self.marker = pg.InfiniteLine(pen=pg.mkPen(GREY, style=Qt.PenStyle.DashLine))
        self.flagged = pg.ScatterPlotItem(symbol="t", size=10, brush=ALARM, pen=None)
        self.addItem(self.flagged)
        self.addItem(self.marker)
        self._styles: list[ClassStyle] = []
        self._curves: list[Any] = []
        self.setLabel("left", "Share (%)")
        self.setLabel("bottom", "Image number")
        explain(self, "Each class along the series. Triangles mark flagged and failed images.")
        self.scene().sigMouseClicked.connect(self._clicked)

    def display(self, review: Review) -> None:
        self._count = count = len(review.paths)
        numbers, percents = np.arange(count) + 1, 100 * review.fractions
        known = np.isfinite(percents).all(1)
        if review.classes != self._styles:
            self._styles = review.classes
            self._make_curves()
        for column, curve in enumerate(self._curves):
            symbol = "o" if count <= DOTS else None
            curve.setData(
                numbers[known], percents[known, column], symbol=symbol, antialias=count < 500
            )
        top = 1.1 * percents[known].max() if review.classes else 100
        odd = [at + 1 for at in range(count) if review.flags[at]] + [at + 1 for at in review.failed]
        self.flagged.setData(odd, [top] * len(odd))
        self.getAxis("bottom").setTickSpacing(levels=[(_round_step(count), 0)])
        self.setRange(xRange=(0.5, count + 0.5), yRange=(0, 1.06 * top), padding=0.02)

    def _make_curves(self) -> None:
        for curve in self._curves:
            self.removeItem(curve)
        self._curves = [
            self.plot(pen=style.colour, symbolSize=4, symbolPen=None, symbolBrush=style.colour)
            for style in self._styles
        ]

    def _clicked(self, click: Any) -> None:
        number = round(self.getViewBox().mapSceneToView(click.scenePos()).x())
        if self._count:
            self.chosen.emit(min(max(number, 1), self._count) - 1)


class _Rows(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.review = Review([], [])
        self.order: list[int] = []
        self.columns: list[str] = []

    def display(self, review: Review) -> None:
        self.beginResetModel()
        waiting = [outcome.status == "not run" for outcome in review.outcomes]
        odd = {*review.failed, *(at for at, flags in enumerate(review.flags) if flags)}
        self.review = review
        self.order = sorted(review.by_doubt, key=lambda at: (waiting[at], at not in odd))
        scored = any(outcome.error is not None for outcome in review.outcomes)
        self.columns = ["Image", "Doubt", *["Error"] * scored, "Flags"]
        self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.order)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, _: Qt.Orientation, role: int = Role.DisplayRole) -> object:
        column = self.columns[section] if section < len(self.columns) else ""
        return {Role.DisplayRole: column, Role.ToolTipRole: TIPS.get(column)}.get(Role(role))

    def data(self, index: Index, role: int = Role.DisplayRole) -> object:
        review, at, column = self.review, self.order[index.row()], self.columns[index.column()]
        outcome = review.outcomes[at]
        if role == Role.DisplayRole:
            return {
                "Image": review.names[at],
                "Doubt": f"{review.doubt[at]:.1f}" if outcome.status == "ok" else "–",
                "Error": "–" if outcome.error is None else f"{outcome.error:.2%}",
                "Flags": remarks(review, at),
            }[column]
        if role == Role.TextAlignmentRole and column in ("Doubt", "Error"):
            return AS_NUMBER
        return markup_free(self._details(at)) if role == Role.ToolTipRole else None

    def _details(self, at: int) -> str:
        outcome = self.review.outcomes[at]
        lines = [self.review.names[at], ", ".join(self.review.flags[at]), *outcome.warnings]
        classes = zip(outcome.classes, outcome.fractions, strict=True)
        for row, (style, fraction) in enumerate(classes):
            dice = outcome.dice[row] if outcome.dice else None
            lines.append(f"{style.name}: {fraction:.2%}" + (f", Dice {dice:.3f}" if dice else ""))
        if outcome.drift is not None and outcome.fit is not None:
            lines.append(f"drift {outcome.drift:.2f}, fit {outcome.fit:.0%}")
        return "\n".join(filter(None, lines))


class DoubtTable(QTableView):
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.rows, self._following = _Rows(self), False
        self.setModel(self.rows)
        self.setAccessibleName("Images by doubt")
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setResizeContentsPrecision(0)  # only the rows in sight
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.selectionModel().selectionChanged.connect(self._selected)

    def display(self, review: Review) -> None:
        scrolled = self.verticalScrollBar().value()
        before = self.rows.columns, self.rows.review.names
        self.rows.display(review)
        # Measuring asks for every cell, which is slow while a run competes for the interpreter.
        running = any(outcome.status == "not run" for outcome in review.outcomes)
        if not running or before != (self.rows.columns, review.names):
            for column in range(len(self.rows.columns) - 1):
                self.resizeColumnToContents(column)
        self.setColumnWidth(0, min(self.columnWidth(0), self.width() * 2 // 5))
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        self.verticalScrollBar().setValue(scrolled)

    def mark(self, index: int | None) -> None:
        """Select an image's row, and leave the view where it is."""
        self._following, flags = True, QItemSelectionModel.SelectionFlag
        self.setAutoScroll(False)
        row = QModelIndex() if index is None else self.rows.index(self.rows.order.index(index), 0)
        self.selectionModel().setCurrentIndex(row, flags.ClearAndSelect | flags.Rows)
        self.setAutoScroll(True)
        self._following = False

    def _selected(self) -> None:
        if not self._following and (rows := self.selectionModel().selectedRows()):
            self.chosen.emit(self.rows.order[rows[0].row()])
