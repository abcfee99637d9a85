"""Showing a picture or a layer of any size: an overview, and detail where the user looks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QObject, QRect, QRectF, QTimer
from PySide6.QtGui import QPainter, QRegion, QTransform

from segstudio.arrays import Array
from segstudio.gui.document import Document
from segstudio.image import Box
from segstudio.pipeline.display import overview_step
from segstudio.progress import Progress

Fetch = Callable[[Box, int, Progress], Array]  # every `step`th pixel of a box of the tall image

REST_MS = 60  # the view rests this long before its detail is fetched
MARGIN = 0.15  # of the view, fetched around it


@dataclass(frozen=True, eq=False)
class Piece:
    """Each value stands for `step` × `step` pixels of the slice."""

    values: Array
    step: int = 1
    top: int = 0
    left: int = 0

    @property
    def rect(self) -> QRect:
        height, width = self.values.shape[:2]
        return QRect(self.left, self.top, width * self.step, height * self.step)


class Canvas(pg.ImageItem):
    """An overview, with a hole for the detail so that a translucent layer is not drawn twice."""

    def __init__(self) -> None:
        super().__init__(axisOrder="row-major", autoDownsample=False)
        self.detail = pg.ImageItem(axisOrder="row-major", autoDownsample=False)
        self.detail.setParentItem(self)
        self._whole: Piece | None = None
        self._hole = QRect()

    def show_pieces(self, whole: Piece | None, detail: Piece | None = None) -> None:
        self._hole = QRect()
        if whole is not self._whole:
            self._whole = whole
            _put(self, whole, 1)
        _put(self.detail, detail, whole.step if whole else 1)
        if whole and detail:
            self._hole = self.detail.transform().mapRect(self.detail.boundingRect()).toRect()
        if scene := self.scene():  # all of it, or a larger picture would leave its edges behind
            scene.update()

    def set_colours(self, table: Array) -> None:
        for item in (self, self.detail):
            item.setLookupTable(table)

    def paint(self, painter: QPainter, *rest: object) -> None:
        painter.save()
        if not self._hole.isNull():
            painter.setClipRegion(QRegion(self.boundingRect().toRect()) - QRegion(self._hole))
        super().paint(painter, *rest)
        painter.restore()


def _put(item: pg.ImageItem, piece: Piece | None, parent_step: int) -> None:
    if piece:
        item.setImage(piece.values, autoLevels=False, levels=None)
        scale, x, y = (value / parent_step for value in (piece.step, piece.left, piece.top))
        item.setTransform(QTransform(scale, 0, 0, scale, x, y))
    else:
        item.clear()


class Surface(QObject):
    """Keeps canvases filled from a `Fetch`, which runs on the painter's thread.

    `view` gives the visible part of the slice, and the screen's pixels per pixel of it.
    """

    def __init__(
        self,
        document: Document,
        canvases: Sequence[Canvas],
        view: Callable[[], tuple[QRectF, float]],
    ) -> None:
        super().__init__(document)
        self._document, self._canvases, self._view = document, canvases, view
        self._key = f"surface {id(self)}"
        self._fetch: Fetch | None = None
        self._whole: Piece | None = None
        self._detail: Piece | None = None
        self._shown: Callable[[], object] = lambda: None
        self.resting = QTimer(self, singleShot=True, interval=REST_MS)
        self.resting.timeout.connect(self._sharpen)

    def set(self, fetch: Fetch | None, shown: Callable[[], object] = lambda: None) -> None:
        """What is on screen stays until its successor is ready, which calls `shown`."""
        self._fetch, self._whole, self._detail, self._shown = fetch, None, None, shown
        if fetch and self._document.project.image:
            self._request(self._wanted())
        else:
            self._document.painter.drop(self._key)
            self._show((None, None))

    def follow_view(self) -> None:
        if self._whole and self._whole.step > 1:
            self.resting.start()

    def _wanted(self) -> tuple[QRect, int] | None:
        """The visible part of the slice and its step, unless the overview is sharp enough."""
        image, (seen, zoom) = self._document.project.image, self._view()
        assert image
        step = max(int(1 / zoom), 1)
        seen = seen & QRectF(0, 0, image.shape[1], image.slice_height)
        sharper = step < overview_step(image) and seen.width() > 0
        return (seen.toAlignedRect(), step) if sharper else None

    def _sharpen(self) -> None:
        if not (self._whole and self._document.project.image):
            return
        held = self._detail
        if not (wanted := self._wanted()):
            self._document.painter.drop(self._key)
            self._show((self._whole, None))
        elif not (held and held.step == wanted[1] and held.rect.contains(wanted[0])):
            self._request(wanted)

    def _request(self, wanted: tuple[QRect, int] | None) -> None:
        image, fetch, held = self._document.project.image, self._fetch, self._whole
        assert image and fetch
        box, coarse = self._document.viewpoint.box, overview_step(image)

        def work(progress: Progress) -> tuple[Piece, Piece | None]:
            whole = held or Piece(fetch(box, coarse, progress), coarse)
            if not wanted:
                return whole, None
            seen, step = wanted
            unit, top = math.lcm(step, coarse), box[0].start
            rows = _around(seen.top(), seen.height(), unit, image.slice_height)
            columns = _around(seen.left(), seen.width(), unit, image.shape[1])
            values = fetch(np.s_[top + rows.start : top + rows.stop, columns], step, progress)
            return whole, Piece(values, step, rows.start, columns.start)

        def done(pieces: tuple[Piece, Piece | None]) -> None:
            self._show(pieces)
            if not held:
                self._shown()
            self.follow_view()  # it may have moved meanwhile

        self._document.painter.submit(self._key, "Drawing", work, done)

    def _show(self, pieces: tuple[Piece | None, Piece | None]) -> None:
        self._whole, self._detail = pieces
        for canvas in self._canvases:
            canvas.show_pieces(*pieces)


def _around(start: int, length: int, unit: int, limit: int) -> slice:
    """A little more than a stretch, from and to a multiple of `unit`."""
    low, high = start - MARGIN * length, start + (1 + MARGIN) * length
    return slice(max(math.floor(low / unit) * unit, 0), min(math.ceil(high / unit) * unit, limit))
