"""The tool in the user's hand, and the edit that a finished gesture makes."""

import math
from dataclasses import dataclass, field, replace
from enum import Enum

from PySide6.QtCore import QObject, Signal

from segstudio.gui.document import Document
from segstudio.pipeline import drawing, shapes
from segstudio.pipeline.project import Project
from segstudio.pipeline.shapes import Point

SIZES = (1, 2, 3, 5, 7, 9, 13, 17, 25, 35, 51, 75, 101, 151, 201, 301)


class Tool(Enum):
    PAN = "Pan"
    BRUSH = "Brush"
    ERASER = "Eraser"
    LASSO = "Lasso fill"
    EXCLUDE_BOX = "Exclude box"
    EXCLUDE_LASSO = "Exclude lasso"

    @property
    def round(self) -> bool:
        return self in (Tool.BRUSH, Tool.ERASER)

    @property
    def paints(self) -> bool:
        return self in (Tool.BRUSH, Tool.LASSO)


@dataclass
class Gesture:
    """A drag under way, in the coordinates of a slice. One that `removes` takes ink away."""

    tool: Tool
    number: int
    size: int
    removes: bool
    protect: bool
    top: int  # of the slice, within the tall image
    points: list[Point] = field(default_factory=list)

    @property
    def outline(self) -> list[Point]:
        if self.tool is Tool.EXCLUDE_BOX:
            return shapes.box_corners(self.points[0], self.points[-1])
        return self.points


class Toolbox(QObject):
    changed = Signal()
    moved = Signal()  # the pointer, and with it any gesture
    finishing = Signal()  # the gesture is about to join the pending ones

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._canvas: object = None  # what a gesture under way refers to
        self._shape = (0, 0)
        self.tool, self.number, self.size = Tool.PAN, 1, 5
        self.protect = self.panning = False
        self.gesture: Gesture | None = None
        self.pending: list[Gesture] = []  # finished, and being turned into pixels
        self.pointer: Point | None = None
        document.settling.connect(self._apply_now)
        document.viewpoint.slice_changed.connect(self.cancel)
        document.project_changed.connect(self._follow)
        document.result_changed.connect(self._follow)

    @property
    def active(self) -> Tool:
        """The tool that a drag would use, which is Pan while Space is held."""
        return Tool.PAN if self.panning else self.tool

    def take(self, tool: Tool) -> None:
        self.tool = tool
        self.changed.emit()

    def select(self, number: int) -> None:
        self.number = number
        self.changed.emit()

    def draw_class(self, number: int) -> None:
        """Get ready to paint a class. The number after the last adds one."""
        document = self._document
        if number == (count := len(document.styles)) + 1:
            document.edit("Add class", lambda project: drawing.with_new_class(project, count))
        if number > len(document.styles):
            document.notice.emit(f"There is no class {number}.")
            return
        self.tool = self.tool if self.tool.paints else Tool.BRUSH
        self.select(number)

    def resize(self, step: int) -> None:
        """Take the size at this place in `SIZES`."""
        self.size = SIZES[min(max(step, 0), len(SIZES) - 1)]
        self.changed.emit()

    def hold_pan(self, held: bool) -> None:
        if held != self.panning:
            self.panning = held
            self.changed.emit()

    def begin(self, point: Point, removes: bool) -> None:
        if not self._document.project.image:
            return
        removes, top = removes or self.tool is Tool.ERASER, self._document.viewpoint.box[0].start
        self.gesture = Gesture(self.tool, self.number, self.size, removes, self.protect, top)
        self.changed.emit()
        self.move(point)

    def move(self, point: Point | None) -> None:
        self.pointer = point
        if self.gesture and point:
            self.gesture.points.append(point)
        self.moved.emit()

    def cancel(self) -> None:
        self.gesture = None
        self.changed.emit()

    def finish(self) -> None:
        gesture = self.gesture
        if gesture and (gesture.tool.round or len(set(gesture.points)) > 1):
            self.finishing.emit()
            self.pending.append(gesture)
            self._apply_next()
        self.cancel()

    def _apply_next(self) -> None:
        """A lasso around a large image takes too long for the GUI thread."""
        document, before = self._document, self._document.project
        if not self.pending or document.clerk.has("stroke"):
            return
        gesture, count = self.pending[0], len(document.styles)

        def done(after: Project) -> None:
            if document.project is before:
                self._push(after)
            self._apply_next()

        document.clerk.submit("stroke", "Drawing", lambda _: _applied(before, gesture, count), done)

    def take_back(self) -> None:
        """Undo the last step, which may be a gesture that is still pending."""
        if not self.pending:
            self._document.step(-1)
            return
        self.pending.pop()
        if not self.pending:
            self._document.clerk.drop("stroke")
        self.changed.emit()

    def _apply_now(self) -> None:
        document = self._document
        document.clerk.drop("stroke")
        while self.pending:
            self._push(_applied(document.project, self.pending[0], len(document.styles)))

    def _push(self, after: Project) -> None:
        self._document.push(self.pending.pop(0).tool.value, after)
        self.changed.emit()

    def _follow(self) -> None:
        project = self._document.project
        if (canvas := (project.image, project.numbering)) != self._canvas:
            self._canvas, self.gesture = canvas, None
        if project.image and project.exclusion.shape != self._shape:
            self._shape = project.exclusion.shape
            wanted = max(math.sqrt(math.prod(self._shape)) / 100, 3)
            self.size = min(SIZES, key=lambda size: abs(size - wanted))
        self.select(min(self.number, len(self._document.styles)))


def _applied(project: Project, gesture: Gesture, count: int) -> Project:
    """The patch is cut to one slice, so that no stroke spills into the next."""
    shape, tool = project.exclusion.shape, gesture.tool
    if tool.round:
        patch = shapes.brushed(gesture.points, gesture.size, shape)
    else:
        patch = shapes.enclosed(gesture.outline, shape)
    if not tool.paints:
        exclusion = project.exclusion.painted(patch, int(not gesture.removes))
        project = drawing.with_exclusion(project, exclusion)
    if tool.paints or tool is Tool.ERASER:
        value = gesture.number * (not gesture.removes)
        placed = replace(patch, top=patch.top + gesture.top)
        strokes = project.strokes.painted(placed, value, gesture.protect and not gesture.removes)
        project = drawing.with_strokes(project, strokes, count)
    return project
