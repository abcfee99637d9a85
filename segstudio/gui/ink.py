"""Strokes, the exclusion, the gesture under way and the size cursor, drawn over a pane."""

import math
from functools import lru_cache
from itertools import product

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import (
    QBrush,
    QColor,
    QImage,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QPolygonF,
    QTransform,
)
from PySide6.QtWidgets import QVBoxLayout, QWidget

from segstudio.gui.document import Document
from segstudio.gui.pane import Pane
from segstudio.gui.scale_bar import draw_scale_bar
from segstudio.gui.toolbox import Gesture, Tool, Toolbox
from segstudio.pipeline.shapes import Point, snapped
from segstudio.pipeline.sheet import COARSE, SIDE, Sheet, Tile

Mode = QPainter.CompositionMode
MANY_TILES = 64
WHITE, BLACK = QColor("white"), QColor("black")


class Ink(QWidget):
    """Keeps what it draws at the screen's size, so a mouse move costs the same on any image."""

    def __init__(self, pane: Pane, document: Document, toolbox: Toolbox) -> None:
        super().__init__()
        self._pane, self._document, self._toolbox = pane, document, toolbox
        self.shows_strokes = True
        self._drawn = QPixmap()
        self._drawn_of: object = None
        self._trail, self._trail_length = QPixmap(), 0
        self._cursor = QRect()
        self._held: QPixmap | None = None  # finished gestures that are not yet in a sheet
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        layout = QVBoxLayout(pane.view.viewport())
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self)
        toolbox.changed.connect(self._start_over)
        toolbox.finishing.connect(self._hold)
        toolbox.moved.connect(self._follow_pointer)
        pane.box.sigTransformChanged.connect(self._follow_view)

    def show_strokes(self, shown: bool) -> None:
        self.shows_strokes = shown
        self.update()

    def _hold(self) -> None:
        if self._toolbox.gesture and self.isVisible():
            self._held = self._held or self._blank()
            with QPainter(self._held) as painter:
                self._preview(painter, self._toolbox.gesture)

    def _follow_view(self) -> None:
        self._held = None
        self._start_over()

    def _start_over(self) -> None:
        self._held = self._held if self._toolbox.pending else None
        self._trail_length = 0
        self.update()

    def _follow_pointer(self) -> None:
        gesture, before = self._toolbox.gesture, self._cursor
        self._cursor = self._cursor_box().toAlignedRect().adjusted(-3, -3, 3, 3)
        if gesture and not gesture.tool.round:
            self.update()
        else:
            self.update(before.united(self._cursor))

    def _cursor_box(self) -> QRectF:
        toolbox, size = self._toolbox, self._toolbox.size
        if not toolbox.pointer or toolbox.active is Tool.PAN:
            return QRectF()
        if not toolbox.active.round:  # a small ring, for those who move the tool by keys
            spot = self._pane.to_screen().map(QPointF(*toolbox.pointer))
            return QRectF(spot.x() - 2, spot.y() - 2, 5, 5)
        x, y = snapped(toolbox.pointer, size)
        return self._pane.to_screen().mapRect(QRectF(x - size / 2, y - size / 2, size, size))

    def paintEvent(self, event: QPaintEvent) -> None:
        project, transform = self._document.project, self._pane.to_screen()
        colours = [style.colour for style in self._document.styles]
        strokes = project.strokes if self.shows_strokes and project.image else None
        state = (
            strokes,
            project.exclusion or None,
            colours,
            transform,
            self.size(),
            self._document.viewpoint.slice,
        )
        if state != self._drawn_of:
            self._drawn, self._drawn_of = self._render(strokes, project.exclusion, colours), state
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._drawn)
            if self._held:
                painter.drawPixmap(0, 0, self._held)
            if project.image and project.image.about.scale:
                draw_scale_bar(painter, project.image.about.scale, transform.m11())
            if self._pane.tabbed_to:
                painter.setPen(QPen(self.palette().highlight(), 5))
                painter.drawRect(self.rect())
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if gesture := self._toolbox.gesture:
                self._preview(painter, gesture)
            if not (box := self._cursor_box()).isNull():
                painter.setBrush(Qt.BrushStyle.NoBrush)
                for colour, width in ((BLACK, 3), (WHITE, 1)):
                    painter.setPen(QPen(colour, width))
                    painter.drawEllipse(box)
                self._cursor = box.toAlignedRect().adjusted(-3, -3, 3, 3)

    def _blank(self) -> QPixmap:
        pixmap = QPixmap(self.size() * self.devicePixelRatioF())
        pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        pixmap.fill(Qt.GlobalColor.transparent)
        return pixmap

    def _render(self, strokes: Sheet | None, exclusion: Sheet, colours: list[str]) -> QPixmap:
        drawn = self._blank()
        if strokes:
            ink = self._sheet(strokes, colours, self._document.viewpoint.box[0].start)
            rim = ink.copy()  # sets a stroke off from a result of the same colour
            with QPainter(rim) as painter:
                painter.setCompositionMode(Mode.CompositionMode_SourceIn)
                painter.fillRect(self.rect(), QColor(0, 0, 0, 170))
            with QPainter(drawn) as painter:
                for x, y in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                    painter.drawPixmap(x, y, rim)
                painter.drawPixmap(0, 0, ink)
        if exclusion:
            veil = self._sheet(exclusion, ["#a0202020"])
            with QPainter(veil) as painter:
                painter.setCompositionMode(Mode.CompositionMode_SourceAtop)
                painter.fillRect(self.rect(), QBrush(WHITE, Qt.BrushStyle.BDiagPattern))
            with QPainter(drawn) as painter:
                painter.drawPixmap(0, 0, veil)
        return drawn

    def _sheet(self, sheet: Sheet, colours: list[str], slice_top: int = 0) -> QPixmap:
        pixmap, transform = self._blank(), self._pane.to_screen()
        table = (0, *(QColor(colour).rgba() for colour in colours))
        height, width = self._document.project.exclusion.shape
        seen = transform.inverted()[0].mapRect(QRectF(self.rect())) & QRectF(0, 0, width, height)
        rows = range(
            int(seen.top() + slice_top) // SIDE * SIDE, math.ceil(seen.bottom()) + slice_top, SIDE
        )
        columns = range(int(seen.left()) // SIDE * SIDE, math.ceil(seen.right()), SIDE)
        corners, zoom = sheet.tiles.keys() & product(rows, columns), transform.m11()
        # From afar, the coarse copies are quicker, and no thin stroke falls between screen pixels.
        step = COARSE if zoom < (0.3 if len(corners) > MANY_TILES else 0.15) else 1
        with QPainter(pixmap) as painter:
            painter.setTransform(transform)
            painter.setClipRect(QRect(0, 0, width, height))
            for top, left in corners:
                picture = _picture(sheet.tiles[top, left], table, step)
                painter.drawImage(
                    QRect(QPoint(left, top - slice_top), picture.size() * step), picture
                )
        return pixmap

    def _preview(self, painter: QPainter, gesture: Gesture) -> None:
        transform, paints = self._pane.to_screen(), gesture.tool.paints and not gesture.removes
        colour = QColor(self._document.project.style(gesture.number).colour if paints else WHITE)
        if gesture.tool.round:
            self._extend_trail(gesture, colour, transform)
            painter.setOpacity(1 if paints else 0.6)
            painter.drawPixmap(0, 0, self._trail)
            painter.setOpacity(1)
            return
        outline = transform.map(_polygon(gesture.outline))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(QPen(colour, 0))
        colour.setAlpha(90)
        painter.setBrush(colour)
        painter.drawPolygon(outline, Qt.FillRule.WindingFill)

    def _extend_trail(self, gesture: Gesture, colour: QColor, transform: QTransform) -> None:
        """Draw only the new points, so that a long stroke is as quick as a short one."""
        if not self._trail_length:
            self._trail = self._blank()
        fresh = gesture.points[max(self._trail_length - 1, 0) :]
        self._trail_length = len(gesture.points)
        line = transform.map(_polygon([snapped(point, gesture.size) for point in fresh]))
        pen = QPen(colour, max(gesture.size * transform.m11(), 1))
        pen.setCapStyle(Qt.PenCapStyle.RoundCap)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        with QPainter(self._trail) as painter:
            painter.setPen(pen)
            painter.drawPoints(line)
            painter.drawPolyline(line)


def _polygon(points: list[Point]) -> QPolygonF:
    return QPolygonF([QPointF(*point) for point in points])


@lru_cache(maxsize=2048)
def _picture(tile: Tile, table: tuple[int, ...], step: int) -> QImage:
    values = tile.array() if step == 1 else tile.coarse
    height, width = values.shape
    picture = QImage(values.data, width, height, width, QImage.Format.Format_Indexed8).copy()
    picture.setColorTable(list(table))
    return picture
