"""The images of the series, side by side."""

from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QAbstractListModel, QModelIndex, QPoint, QRect, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QIcon, QImage, QPainter, QPixmap, QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QListView, QMenu, QToolButton, QVBoxLayout, QWidget

from segstudio.about import Reading
from segstudio.batch import Outcome, Review
from segstudio.errors import InputError
from segstudio.gui.batch import Batch
from segstudio.gui.document import Document
from segstudio.gui.widgets import Index, markup_free, plain_label
from segstudio.io.project_images import read_entry
from segstudio.pipeline.display import thumbnail
from segstudio.pipeline.entry import Entry
from segstudio.progress import Progress

Role = Qt.ItemDataRole
Paths = tuple[Path, ...]

ICON = QSize(80, 52)
LISTED = 30  # skipped files that are named


class _Strip(QAbstractListModel):
    """Reads a thumbnail only when the view asks for it."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.entries: tuple[Entry, ...] = ()
        self.cell = QSize()
        self.icons: dict[Paths, QIcon] = {}
        self.overlays: dict[Path, Outcome] = {}  # a batch's pictures, until they are in sight
        self.notes: dict[Paths, str] = {}
        self.flagged: dict[Path, list[str]] = {}
        self._wanted: dict[Paths, Entry] = {}
        blank = QPixmap(ICON)
        blank.fill(QColor(128, 128, 128, 60))
        self._blank = QIcon(blank)
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._read_next)
        document.worker.changed.connect(self._soon.start)

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.entries)

    def data(self, index: Index, role: int = Role.DisplayRole) -> object:
        entry = self.entries[index.row()]
        note = self.notes.get(entry.paths) or ", ".join(self.flagged.get(entry.paths[0], ()))
        if role == Role.DisplayRole:
            return "⚠ " * bool(note) + "✎ " * bool(entry.strokes) + entry.name
        if role == Role.SizeHintRole:
            return self.cell
        if role == Role.ToolTipRole:
            return markup_free(f"{entry.paths[0]}\n{note}".strip())
        if role != Role.DecorationRole:
            return None
        if outcome := self.overlays.pop(entry.paths[0], None):
            self.icons[entry.paths] = _icon(QImage.fromData(outcome.jpeg))
        if entry.paths not in self.icons:
            self._wanted[entry.paths] = self._wanted.pop(entry.paths, entry)
            self._soon.start()
        return self.icons.get(entry.paths) or self._blank

    def forget(self) -> None:
        for held in (self.icons, self.overlays, self.notes, self.flagged, self._wanted):
            held.clear()

    def refresh(self) -> None:
        if self.entries:
            self.dataChanged.emit(self.index(0), self.index(len(self.entries) - 1))

    def _read_next(self) -> None:
        """The latest wish first, and only while the shown image needs no work."""
        document = self._document
        if self._wanted and not (document.worker.busy or document.browser.busy):
            paths, entry = self._wanted.popitem()

            def done(made: tuple[QImage | None, str]) -> None:
                picture, self.notes[paths] = made
                self.icons.setdefault(paths, _icon(picture) if picture else self._blank)
                self._wanted.pop(paths, None)
                self.refresh()
                self._soon.start()

            work = partial(_thumbnail, entry, document.project.reading)
            document.browser.submit("thumbnail", "Reading", work, done)


def _icon(picture: QImage) -> QIcon:
    """On a clear ground of one shape, so that the names line up."""
    pixmap = QPixmap(ICON * 2)
    pixmap.fill(Qt.GlobalColor.transparent)
    place = QRect(QPoint(), picture.size().scaled(ICON * 2, Qt.AspectRatioMode.KeepAspectRatio))
    place.moveCenter(pixmap.rect().center())
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(place, picture)
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


def _thumbnail(entry: Entry, reading: Reading, progress: Progress) -> tuple[QImage | None, str]:
    try:
        image = read_entry(entry, reading, progress)
        values = np.atleast_3d(thumbnail(image, 2 * ICON.width(), progress))
    except InputError as error:
        return None, str(error)
    rgb = np.ascontiguousarray(np.broadcast_to(values, (*values.shape[:2], 3)))
    size = rgb.shape[1], len(rgb), 3 * rgb.shape[1]
    return QImage(rgb.data, *size, QImage.Format.Format_RGB888).copy(), ""


class Filmstrip(QWidget):
    def __init__(self, document: Document, batch: Batch) -> None:
        super().__init__()
        self._document = document
        self.strip, self.view = _Strip(document), QListView()
        self.view.setModel(self.strip)
        self.view.setAccessibleName("Images of the series")
        self.view.setViewMode(QListView.ViewMode.IconMode)
        self.view.setMovement(QListView.Movement.Static)
        self.view.setWrapping(False)
        self.view.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.view.setUniformItemSizes(True)
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.view.setIconSize(ICON)
        cell = self.strip.cell = ICON + QSize(16, self.fontMetrics().height() + 8)
        self.view.setGridSize(cell)
        self.view.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.setFixedHeight(
            cell.height() + self.view.horizontalScrollBar().sizeHint().height() + 4
        )
        self.view.selectionModel().currentChanged.connect(self._chosen)
        self.place, self.skipped = plain_label(), QToolButton()
        self._skipped = QMenu(self.skipped)
        self.skipped.setMenu(self._skipped)
        self.skipped.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.skipped.hide()
        side = QVBoxLayout()
        side.addWidget(self.place)
        side.addWidget(self.skipped)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 0, 4, 0)
        layout.addLayout(side)
        layout.addWidget(self.view, 1)
        self._following = False
        self.hide()
        document.project_changed.connect(self._display)
        document.began.connect(self.strip.forget)
        batch.reviewed.connect(self._show_review)

    def _show_review(self, review: Review) -> None:
        strip = self.strip
        for path, outcome, flags in zip(review.paths, review.outcomes, review.flags, strict=True):
            strip.flagged[path] = outcome.warnings if outcome.status == "failed" else flags
            if outcome.thumbnail:
                strip.overlays[path] = outcome
        strip.refresh()

    def show_skipped(self, paths: list[Path]) -> None:
        self.skipped.setVisible(bool(paths))
        self._display()
        self.skipped.setText(f"{len(paths)} skipped  ")
        self._skipped.clear()
        for path in paths[:LISTED]:
            why = "a folder" if path.is_dir() else "not an input image"
            self._skipped.addAction(f"{path.name}: {why}".replace("&", "&&"))
        if len(paths) > LISTED:
            self._skipped.addAction(f"and {len(paths) - LISTED} more")

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.view.scrollTo(self.view.currentIndex())

    def _chosen(self, index: QModelIndex) -> None:
        if not self._following and index.isValid():
            self._document.go_to(index.row())

    def _display(self) -> None:
        project, strip = self._document.project, self.strip
        self._following = True
        if len(project.entries) == len(strip.entries):
            strip.entries = project.entries
            strip.refresh()
        else:
            strip.beginResetModel()
            strip.entries = project.entries
            strip.endResetModel()
        if self.view.currentIndex().row() != project.current:
            self.view.setCurrentIndex(strip.index(project.current))
            self.view.scrollTo(self.view.currentIndex(), QListView.ScrollHint.PositionAtCenter)
        self._following = False
        self.setVisible(len(project.entries) > 1 or not self.skipped.isHidden())
        self.place.setText(f"{project.current + 1} of {len(project.entries)}")
