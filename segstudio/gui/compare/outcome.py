"""The rows of an experiment as they come: a summary, a plot, and every run."""

from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QAbstractTableModel, Qt, QTimer
from PySide6.QtWidgets import (
    QHBoxLayout,
    QPushButton,
    QSplitter,
    QTableView,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from segstudio.experiment.comparison import Comparison
from segstudio.experiment.figures import COLOURS, Curve
from segstudio.experiment.measures import MEASURES
from segstudio.experiment.tables import Table as Texts
from segstudio.gui.compare.measure_choice import MeasureChoice
from segstudio.gui.widgets import GAP, Index, Plot, Table, markup_free, plain_label
from segstudio.gui.worker import Worker

MOST_REMARKS = 5  # more would crowd out the plot
SYMBOLS = ("o", "s", "d", "t1", "t", "+", "x", "star", "t3", "t2", "h", "p")


@dataclass(frozen=True)
class Digest:
    """What is shown of a comparison. It grows with the runs, so it is made off the GUI thread."""

    measure: str
    remarks: list[str]
    table: Texts
    curves: list[Curve]
    sheet: tuple[list[str], list[list[object]]] | None

    @classmethod
    def of(cls, comparison: Comparison, measure: str, running: bool, listed: bool) -> Digest:
        remarks = comparison.notes if running else comparison.remarks
        return cls(
            measure,
            [comparison.spread, *remarks],
            comparison.table(measure),
            comparison.curves(measure),
            comparison.sheet() if listed else None,
        )


class Rows(QAbstractTableModel):
    """Thousands of rows, of which only those in view are turned into text."""

    def __init__(self) -> None:
        super().__init__()
        self.columns: list[str] = []
        self.rows: list[list[object]] = []

    def fill(self, columns: list[str], rows: list[list[object]]) -> None:
        self.layoutAboutToBeChanged.emit()
        self.columns, self.rows = columns, rows
        self.layoutChanged.emit()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        across = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return self.columns[section] if across and section < len(self.columns) else None

    def data(self, index: Index, role: int = 0) -> Any:
        if role != Qt.ItemDataRole.DisplayRole or index.row() >= len(self.rows):
            return None
        value = self.rows[index.row()][index.column()]
        if isinstance(value, float):
            return f"{value:.4f}" if abs(value) < 10 else f"{value:.3g}"
        return "" if value is None else str(value)


class Outcome(QWidget):
    def __init__(self, worker: Worker, scribe: Worker) -> None:
        super().__init__()
        self._worker, self._scribe = worker, scribe
        self._asked: object = None
        self._curves: dict[str, tuple[Any, Any]] = {}  # each one's line and bars
        self.comparison: Comparison | None = None
        self.measure, self.export = MeasureChoice(), QPushButton("&Export…")
        self.export.setEnabled(False)
        self.caption = plain_label("Choose methods, noise levels and seeds, and press Run.", True)
        self.summary, self.plot = Table(text=0), Plot()
        self.rows, self._runs = Rows(), QTableView()
        self._runs.setModel(self.rows)
        self._runs.horizontalHeader().setResizeContentsPrecision(10)
        self._runs.verticalHeader().hide()
        self._runs.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self._legend = pg.LegendItem(size=(1, 1), colCount=4)  # with a size, it stays in its cell
        self.plot.getPlotItem().layout.addItem(self._legend, 4, 1)
        self._overview = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._overview.addWidget(self.plot)
        self._overview.addWidget(self.summary)
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(self._overview, "Summar&y")
        self.tabs.addTab(self._runs, "E&very run")
        top, layout = QHBoxLayout(), QVBoxLayout(self)
        top.addWidget(self.caption, 1)
        top.addWidget(self.measure)
        top.addWidget(self.export)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(top)
        layout.addWidget(self.tabs, 1)
        self.measure.hide()
        self.plot.getPlotItem().hide()  # its axes mean nothing yet
        self._ticks = QTimer(self, interval=500)
        self._ticks.timeout.connect(self._tick)
        worker.changed.connect(self._display)
        self.measure.activated.connect(self._display)
        self.tabs.currentChanged.connect(self._display)

    def watch(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.measure.offer_only(comparison.measures)
        self.measure.show()
        self.plot.getPlotItem().show()
        height = self._overview.height()
        table = (len(comparison.methods) + 2) * self.summary.verticalHeader().defaultSectionSize()
        self._overview.setSizes([max(height - table, height // 2), min(table, height // 2)])
        self._ticks.start()

    def _tick(self) -> None:
        if not self._scribe.has("digest"):  # or a slow one would never end
            self._display()

    def _display(self) -> None:
        if not (comparison := self.comparison):
            return
        running, listed = self._worker.has("study"), self.tabs.currentWidget() is self._runs
        if not running:
            self._ticks.stop()
        self.export.setEnabled(bool(comparison.runs) and not running)
        wanted = comparison, self.measure.currentData(), running, listed
        if (state := (*wanted, len(comparison.runs))) != self._asked:
            self._asked = state
            take = partial(self._take, comparison)
            self._scribe.submit("digest", "Summing up", lambda _: Digest.of(*wanted), take)

    def _take(self, comparison: Comparison, digest: Digest) -> None:
        shown, rest = digest.remarks[:MOST_REMARKS], digest.remarks[MOST_REMARKS:]
        self.caption.setText(
            " ".join(shown) + (f" Point here for {len(rest)} more." if rest else "")
        )
        self.caption.setToolTip(markup_free("\n".join(rest)) if rest else "")
        if digest.sheet:
            self._list(*digest.sheet)
            return
        self.summary.fill(digest.table.header, digest.table.rows)
        self.summary.horizontalHeader().setMinimumSectionSize(
            self.fontMetrics().horizontalAdvance("0.0000 ± 0.0000 nn")
        )
        self._draw(comparison, digest.measure, digest.curves)

    def _list(self, columns: list[str], rows: list[list[object]]) -> None:
        refit = columns != self.rows.columns or not self.rows.rows
        self.rows.fill(columns, rows)
        if refit and rows:
            self._runs.resizeColumnsToContents()
            for column, name in enumerate(columns):
                self._runs.setColumnWidth(column, self._runs.columnWidth(column) + 3 * GAP)
                self._runs.setColumnHidden(column, name == "case")  # the level says the same

    def _draw(self, comparison: Comparison, measure: str, curves: list[Curve]) -> None:
        plot, levels = self.plot, np.array(comparison.positions, float)
        if [curve.name for curve in curves] != list(self._curves):
            self._make_curves([curve.name for curve in curves])
        for curve, (line, bars) in zip(curves, self._curves.values(), strict=True):
            known = np.isfinite(curve.means)
            x, y, sds = levels[known], curve.means[known], np.nan_to_num(curve.sds[known])
            line.setData(x, y)
            bars.setData(x=x, y=y, height=2 * sds)
        plot.setLabels(left=MEASURES[measure].label, bottom=comparison.axis)
        ticks = list(zip(levels, comparison.cases, strict=True))
        plot.getAxis("bottom").setTicks([ticks[:: 1 + len(ticks) // 12]])
        plot.setXRange(levels[0], levels[-1], padding=0.04)

    def _make_curves(self, names: list[str]) -> None:
        self.plot.clear()
        self._legend.clear()
        self._legend.setLabelTextColor(self.palette().text().color())
        self._curves = {}
        for name, colour, symbol in zip(names, cycle(COLOURS), cycle(SYMBOLS)):
            marks = {"symbol": symbol, "symbolBrush": colour, "symbolPen": None}
            line = self.plot.plot(pen=pg.mkPen(colour, width=2), **marks)
            self._curves[name] = line, pg.ErrorBarItem(pen=colour)
            self.plot.addItem(self._curves[name][1])
            self._legend.addItem(line, name.partition(" (")[0] + " (tuned)" * (" (" in name))
