"""The scores of a grid search, as a table of coloured cells."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QHeaderView, QTableView

from segstudio.experiment.grid import shown
from segstudio.experiment.measures import MEASURES
from segstudio.experiment.panels import MARK
from segstudio.experiment.tuning import Tuning
from segstudio.gui.widgets import Index
from segstudio.pipeline.recipe import Recipe

Role = Qt.ItemDataRole


class Cells(QAbstractTableModel):
    """The grid's last setting runs across. Only the cells in view are turned into text."""

    def __init__(self, tuning: Tuning) -> None:
        super().__init__()
        self.tuning = tuning
        self.applied: Recipe | None = None
        self._scores = np.atleast_2d(tuning.scores)
        # Colours go by rank, so that one bad cell does not make all others look alike.
        as_shown = np.char.mod("%.4g", self._scores).astype(float)
        merits = -as_shown * MEASURES[tuning.measure].loss(1)
        ladder = np.unique(merits[~np.isnan(merits)])
        self._ranks = (np.searchsorted(ladder, merits) + 1) / len(ladder)
        self._colours = pg.colormap.get("viridis")

    def rowCount(self, parent: Index | None = None) -> int:
        return self._scores.shape[0]

    def columnCount(self, parent: Index | None = None) -> int:
        return self._scores.shape[1]

    def cell(self, index: Index) -> int:
        return index.row() * self.columnCount() + index.column()

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role != Role.DisplayRole:
            return None
        *down, across = self.tuning.grid.items()
        if orientation == Qt.Orientation.Horizontal:
            return f"{across[0]}\n{shown(across[1][section])}"
        return "".join(f"{name} = {shown(values[section])}" for name, values in down)

    def data(self, index: Index, role: int = 0) -> Any:
        cell = self.cell(index)
        score, rank = self._scores.flat[cell], float(self._ranks.flat[cell])
        best, applied = cell == self.tuning.best_cell, self.tuning.recipes[cell] == self.applied
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if np.isnan(score):
            return "failed" if role == Role.DisplayRole else None
        if role == Role.DisplayRole:
            return "★ " * best + f"{score:.4g}" + "\napplied" * applied
        if role == Role.BackgroundRole:
            return self._colours.mapToQColor(rank)
        if role == Role.ForegroundRole:
            return QColor("black" if rank > 0.55 else "white")
        if role == Role.FontRole:
            font = QFont()
            font.setBold(best or applied)
            return font
        return None


class HeatMap(QTableView):
    def __init__(self) -> None:
        super().__init__()
        self.cells: Cells | None = None
        self.setAccessibleName("Scores of the grid")
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setTabKeyNavigation(False)
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
            header.setResizeContentsPrecision(0)
        self.horizontalHeader().setMinimumSectionSize(
            self.fontMetrics().horizontalAdvance("★ 0.00000")
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        """The style's own focus mark is lost on these colours."""
        super().paintEvent(event)
        if self.hasFocus():
            with QPainter(self.viewport()) as painter:
                painter.setPen(QPen(QColor(*MARK[1].tolist()), 3))
                painter.drawRect(self.visualRect(self.currentIndex()).adjusted(1, 1, -2, -2))

    def display(self, tuning: Tuning, applied: Recipe) -> None:
        if not self.cells or self.cells.tuning is not tuning:
            cells = Cells(tuning)
            self.setModel(cells)
            self.cells = cells
            self.setCurrentIndex(cells.index(*divmod(tuning.best_cell, cells.columnCount())))
        self.cells.applied = applied
        self.viewport().update()
