"""The panels around the panes: which are shown, where, and how that is remembered."""

from collections.abc import Sequence
from typing import cast

from PySide6.QtCore import QByteArray, QEvent, QObject, QSettings, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QComboBox,
    QDockWidget,
    QFrame,
    QMainWindow,
    QScrollArea,
    QSlider,
    QWidget,
)

Area = Qt.DockWidgetArea
LEFT, RIGHT, BOTTOM = Area.LeftDockWidgetArea, Area.RightDockWidgetArea, Area.BottomDockWidgetArea

LAYOUT = 1  # a remembered layout of another number is ignored
WHEELED = (QComboBox, QAbstractSpinBox, QSlider)
BASIC = ("Classes", "Image")
RESEARCH = ("Settings", "Scores", "Knowledge", "Histogram")


class _Scrolling(QScrollArea):
    def __init__(self, content: QWidget) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWidget(content)
        self._content = content
        for control in content.findChildren(QWidget):
            if isinstance(control, WHEELED):
                control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
                control.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The wheel scrolls the panel, and changes no setting that passes under the pointer."""
        if event.type() == QEvent.Type.Wheel and isinstance(watched, WHEELED):
            event.ignore()
            return True
        return super().eventFilter(watched, event)

    def minimumSizeHint(self) -> QSize:
        bar = self.verticalScrollBar().sizeHint().width()
        return QSize(self._content.minimumSizeHint().width() + bar, 60)


def scrolling(content: QWidget) -> QScrollArea:
    """Let a tall panel fit a low screen, and keep its width."""
    return _Scrolling(content)


class Docks(QObject):
    """All panels stay hidden until the first image is open."""

    def __init__(
        self, window: QMainWindow, groups: Sequence[tuple[Area, dict[str, QWidget]]]
    ) -> None:
        """The panels of a group share one place as tabs."""
        super().__init__(window)
        self._window, self._stored, self.started = window, QSettings(), False
        self.named: dict[str, QDockWidget] = {}
        self._groups = [(area, list(panels)) for area, panels in groups]
        self.research = QAction("&Research", self, checkable=True, enabled=False)
        self.research.setShortcut("F9")
        self.research.setToolTip(
            "<p>Show the methods and their settings, the scores and the histogram. Key: F9</p>"
        )
        self.research.triggered.connect(self._show_research)
        for _, panels in groups:
            for title, content in panels.items():
                dock = self.named[title] = QDockWidget(title, window)
                dock.setObjectName(title)
                dock.setWidget(content)
                dock.toggleViewAction().setEnabled(False)
                dock.toggleViewAction().toggled.connect(self._follow)
        window.setCorner(Qt.Corner.BottomLeftCorner, LEFT)
        window.setCorner(Qt.Corner.BottomRightCorner, RIGHT)
        self._place()

    def _place(self) -> None:
        for area, titles in self._groups:
            for title in titles:
                dock = self.named[title]
                dock.setFloating(False)
                self._window.addDockWidget(area, dock)
                if title != titles[0]:
                    self._window.tabifyDockWidget(self.named[titles[0]], dock)
                dock.hide()

    def start(self) -> None:
        """Show the panels as they were left, or else those that a beginner needs."""
        self.started = True
        for action in (self.research, *(dock.toggleViewAction() for dock in self.named.values())):
            action.setEnabled(True)
        state = cast(QByteArray, self._stored.value("layout", QByteArray()))
        if not self._window.restoreState(state, LAYOUT):
            self.reset()
        self._follow()

    def reset(self) -> None:
        self._place()
        if self.started:
            self.reveal(*BASIC)
            heights = [self._window.height() * share // 9 for share in (4, 5)]
            self._window.resizeDocks(
                [self.named[t] for t in BASIC], heights, Qt.Orientation.Vertical
            )

    def remember(self) -> None:
        if self.started:
            self._stored.setValue("layout", self._window.saveState(LAYOUT))

    def reveal(self, *titles: str) -> None:
        """Show panels and raise them. A side that was empty gets a fitting size."""
        window = self._window
        letters = 34 if window.width() < 1500 else 42
        for dock in (self.named[title] for title in titles):
            area = window.dockWidgetArea(dock)
            taken = any(
                window.dockWidgetArea(d) == area and not d.isHidden() for d in self.named.values()
            )
            dock.show()
            dock.raise_()
            if not taken and area == BOTTOM:
                height = window.height() // (3 if dock is self.named["Measurements"] else 4)
                window.resizeDocks([dock], [height], Qt.Orientation.Vertical)
            elif not taken:
                width = window.fontMetrics().horizontalAdvance("n") * letters
                window.resizeDocks([dock], [width], Qt.Orientation.Horizontal)

    def raise_if_shown(self, title: str) -> None:
        if not self.named[title].isHidden():
            self.named[title].raise_()

    def _show_research(self, shown: bool) -> None:
        if shown:
            self.reveal(*reversed(RESEARCH))
        else:
            for title in RESEARCH:
                self.named[title].hide()

    def _follow(self) -> None:
        self.research.setChecked(not self.named[RESEARCH[0]].isHidden())
