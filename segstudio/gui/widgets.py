"""Small widgets that several panels use."""

import html
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import pyqtgraph as pg
from PySide6.QtCore import (
    QEvent,
    QModelIndex,
    QPersistentModelIndex,
    QSignalBlocker,
    QSize,
    Qt,
    QTimer,
)
from PySide6.QtGui import QAction, QColor, QIcon, QKeySequence, QPixmap, QShowEvent
from PySide6.QtWidgets import (
    QApplication,
    QComboBox,
    QHeaderView,
    QLabel,
    QMenu,
    QSpinBox,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

Index = QModelIndex | QPersistentModelIndex

GREY = "#888888"  # shows in both themes
GAP = 6  # pixels between the texts of neighbouring columns, besides the style's own
AS_NUMBER = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def add(
    menu: QMenu, text: str, run: Callable[[], object], keys: str = "", tip: str = ""
) -> QAction:
    action = menu.addAction(text)
    action.setShortcuts([QKeySequence(key) for key in keys.split()])
    action.setIconText(text.replace("&", ""))  # a toolbar would drop the ellipsis
    if tip:
        action.setToolTip(f"<p>{tip} Key: {keys}</p>")
    action.triggered.connect(lambda: run())
    return action


def plain_label(text: str = "", wrap: bool = False) -> QLabel:
    """A label that never reads a file or class name as markup."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(wrap)
    return label


@cache
def swatch(colour: str) -> QIcon:
    pixmap = QPixmap(32, 32)
    pixmap.fill(QColor(colour))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)  # not tinted in a selected row
    return icon


def markup_free(text: str) -> str:
    """A tooltip that shows a file or class name as it is."""
    return "<p>" + html.escape(text).replace("\n", "<br>") + "</p>"


def narrow_combo(titles: Mapping[str, str], letters: int = 10) -> QComboBox:
    """A list of titles by key, whose longest title does not widen the panel."""
    combo = QComboBox()
    combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo.setMinimumContentsLength(letters)
    for key, title in titles.items():
        combo.addItem(title, key)
    combo.view().setMinimumWidth(combo.view().sizeHintForColumn(0) + 30)
    return combo


def explain(widget: QWidget, text: str) -> None:
    """Set a tooltip that wraps."""
    widget.setToolTip(f"<p>{text}</p>")


def show_value(spin: QSpinBox, value: int) -> None:
    """Without a signal, and without wiping a number that is half typed."""
    if spin.value() != value:
        with QSignalBlocker(spin):
            spin.setValue(value)


class Links(QLabel):
    """Markup whose links follow the theme and take the keyboard. It holds no user's text."""

    def __init__(self, markup: str = "") -> None:
        super().__init__(markup, wordWrap=True, textFormat=Qt.TextFormat.RichText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextBrowserInteraction)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:  # links keep the colour they were set in
            markup = self.text()
            self.clear()
            self.setText(markup)


class LazyPanel(QWidget):
    """Does its work only while it is shown."""

    _expired = False

    def refresh(self) -> None:
        raise NotImplementedError

    def expire(self) -> None:
        self._expired = not self.isVisible()
        if not self._expired:
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        if self._expired:
            self.expire()


class Plot(pg.PlotWidget):
    """A plot that stays put and follows the theme."""

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setMinimumHeight(70)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.getPlotItem().setContentsMargins(2, 8, 10, 2)
        for side in ("left", "bottom"):
            self.getAxis(side).setStyle(maxTickLevel=0)
            self.getAxis(side).enableAutoSIPrefix(False)
        self._follow_theme()

    def sizeHint(self) -> QSize:
        return QSize(240, 120)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and vars(self).get("plotItem"):
            self._follow_theme()

    def _follow_theme(self) -> None:
        palette = QApplication.palette()
        self.setBackground(palette.base().color())
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(GREY)
            self.getAxis(side).setTextPen(palette.text().color())


class Table(QTableWidget):
    """Rows of text. One column may take the spare width, and at most one can be edited.

    Columns are aligned as numbers, but for `text`, which is by default the stretched one.
    """

    def __init__(
        self, stretched: int | None = None, editable: int | None = None, text: int | None = None
    ) -> None:
        super().__init__()
        self._text = stretched if text is None else text
        self._stretched, self._editable = stretched, editable
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setMinimumSectionSize(28)
        self._fitting = QTimer(self, singleShot=True, interval=0)
        self._fitting.timeout.connect(self._fit)
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)

    def fill(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        self.setColumnCount(len(header))
        self.setHorizontalHeaderLabels(header)
        self.setRowCount(len(rows))
        for row, texts in enumerate(rows):
            for column, text in enumerate(texts):
                if not self.item(row, column):
                    self.setItem(row, column, self._new_item(column))
                if self.cell(row, column).text() != text:  # or an open editor would be reset
                    self.cell(row, column).setText(text)
        self._fitting.start()  # once, after the caller has added its icons

    def _fit(self) -> None:
        """Qt's own fitting would measure all columns again for each cell that changes."""
        for column in range(self.columnCount()):
            stretched, modes = column == self._stretched, QHeaderView.ResizeMode
            mode = modes.Stretch if stretched else modes.Interactive
            self.horizontalHeader().setSectionResizeMode(column, mode)
            if not stretched:
                self.resizeColumnToContents(column)
                self.setColumnWidth(column, self.columnWidth(column) + GAP)

    def _new_item(self, column: int) -> QTableWidgetItem:
        item = QTableWidgetItem()
        item.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable)
        if column == self._editable:
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        if column != self._text:
            item.setTextAlignment(AS_NUMBER)
        return item

    def cell(self, row: int, column: int) -> QTableWidgetItem:
        item = self.item(row, column)
        assert item
        return item
