"""The Draw menu and the toolbar of drawing tools."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMainWindow, QMenu, QSlider, QToolBar

from segstudio.gui.correction import add_dots, shown_dots
from segstudio.gui.document import Document
from segstudio.gui.toolbox import SIZES, Tool, Toolbox
from segstudio.gui.widgets import add, explain, plain_label
from segstudio.pipeline.drawing import with_exclusion, with_strokes
from segstudio.pipeline.edits import with_truth
from segstudio.pipeline.entry import Truth
from segstudio.pipeline.sheet import Sheet

TOOLS = {
    Tool.PAN: ("H", "Drag the view. With any other tool, hold Space."),
    Tool.BRUSH: ("B", "Paint the class that is selected in the list. Keys 1 to 9 choose it."),
    Tool.ERASER: ("E", "Rub out strokes and the exclusion."),
    Tool.LASSO: ("L", "Fill an outline with the selected class. With Shift, erase within it."),
    Tool.EXCLUDE_BOX: ("R", "Leave a box out of the fit and the shares. Shift brings it back."),
    Tool.EXCLUDE_LASSO: ("X", "Leave an area out of the fit and the shares. Shift brings it back."),
}


class DrawingCommands:
    def __init__(self, menu: QMenu, document: Document, toolbox: Toolbox) -> None:
        self._document, self._toolbox = document, toolbox
        self.tools, group = dict[Tool, QAction](), QActionGroup(menu)
        for tool, (key, tip) in TOOLS.items():
            self.tools[tool] = add(menu, tool.value, partial(toolbox.take, tool), key, tip)
            group.addAction(self.tools[tool]).setCheckable(True)
        menu.addSeparator()
        self.classes = menu.addMenu("&Class")
        for number in range(1, 10):
            add(self.classes, f"Class {number}", partial(toolbox.draw_class, number), str(number))
        add(menu, "&Smaller brush", partial(self._grow, -1), "[")
        add(menu, "&Larger brush", partial(self._grow, 1), "]")
        self.protect = add(
            menu, "&Protect strokes", self._protect, "P", "Paint only where nothing is drawn yet."
        )
        self.protect.setCheckable(True)
        menu.addSeparator()
        self.result_as_strokes = add(menu, "Turn result &into strokes", self._result_as_strokes)
        self.clear_strokes = add(menu, "Clear st&rokes", self._clear_strokes)
        self.clear_exclusion = add(menu, "Clear e&xclusion", self._clear_exclusion)
        menu.addSeparator()
        self.strokes_as_truth = add(menu, "Use strokes as &truth", self._strokes_as_truth)
        self.result_as_truth = add(menu, "&Use result as truth", self._result_as_truth)

        self.size, self._size_text = QSlider(Qt.Orientation.Horizontal), plain_label()
        self.size.setRange(0, len(SIZES) - 1)
        self.size.setPageStep(1)
        self.size.setFixedWidth(110)
        self.size.valueChanged.connect(toolbox.resize)
        explain(self.size, "The diameter of the brush and the eraser. Keys: [ and ]")
        self._size_text.setFixedWidth(self._size_text.fontMetrics().horizontalAdvance("  301 px "))
        toolbox.changed.connect(self._display)  # it also changes with the project and the result
        self._display()

    def toolbar(self, window: QMainWindow) -> QToolBar:
        window.addToolBarBreak()
        bar, tools = window.addToolBar("Drawing tools"), list(self.tools.values())
        bar.setObjectName("drawing tools")
        bar.setMovable(False)
        bar.addActions(tools[:4])
        bar.addSeparator()
        for widget in (plain_label(" Size "), self.size, self._size_text):
            bar.addWidget(widget)
        bar.addSeparator()
        bar.addActions(tools[4:])
        return bar

    def _display(self) -> None:
        document, toolbox, project = self._document, self._toolbox, self._document.project
        self.tools[toolbox.tool].setChecked(True)
        with QSignalBlocker(self.size):
            self.size.setValue(SIZES.index(toolbox.size))
        self._size_text.setText(f" {toolbox.size} px")
        for action in (*self.tools.values(), *self.classes.actions()):
            action.setEnabled(project.image is not None)
        self.clear_strokes.setEnabled(bool(project.strokes))
        self.strokes_as_truth.setEnabled(bool(project.strokes))
        self.clear_exclusion.setEnabled(bool(project.exclusion))
        for action in (self.result_as_truth, self.result_as_strokes):
            action.setEnabled(document.result is not None and not document.outdated)

    def _grow(self, steps: int) -> None:
        self._toolbox.resize(SIZES.index(self._toolbox.size) + steps)

    def _protect(self) -> None:
        self._toolbox.protect = self.protect.isChecked()

    def _clear_strokes(self) -> None:
        blank = Sheet(self._document.project.strokes.shape)
        self._document.edit("Clear strokes", partial(with_strokes, strokes=blank))

    def _clear_exclusion(self) -> None:
        blank = Sheet(self._document.project.exclusion.shape)
        self._document.edit("Clear exclusion", partial(with_exclusion, exclusion=blank))

    def _result_as_strokes(self) -> None:
        if dots := shown_dots(self._document):
            add_dots(self._document, "Turn result into strokes", dots)

    def _strokes_as_truth(self) -> None:
        strokes = self._document.project.strokes
        self._document.edit_later(
            "Use as truth", lambda _: Truth.of(strokes.array(), "the strokes", void=0), with_truth
        )

    def _result_as_truth(self) -> None:
        if result := self._document.result:
            self._document.edit_later(
                "Use as truth", lambda _: Truth.of(result.plane, "the result", void=0), with_truth
            )
