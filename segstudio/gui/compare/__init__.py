"""Comparing runs, tuning and experiments, in a window of their own."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu, QWidget

from segstudio.gui.compare.log import RunLog
from segstudio.gui.compare.noise_dialog import NoiseDialog
from segstudio.gui.document import Document
from segstudio.gui.widgets import add

if TYPE_CHECKING:
    from segstudio.gui.compare.window import CompareWindow


class Compare(QObject):
    """The menu, and the log of runs. The window is built when it is first asked for."""

    def __init__(self, parent: QWidget, document: Document) -> None:
        super().__init__(parent)
        self._parent, self._document = parent, document
        self.log, self.menu = RunLog(document), QMenu("&Compare", parent)
        self.runs = add(self.menu, "&Runs side by side", partial(self.show, 0), "Ctrl+R")
        self.try_all = add(self.menu, "Try &all methods", self._try_all, "Ctrl+Shift+R")
        self.tune = add(self.menu, "&Tune…", partial(self.show, 1))
        self.experiment = add(self.menu, "&Methods × noise × seeds…", partial(self.show, 2))
        self.menu.addSeparator()
        self.add_noise = add(self.menu, "Add &noise…", lambda: self.noise_dialog.ask())
        document.project_changed.connect(self._enable)
        self._enable()

    @cached_property
    def window(self) -> CompareWindow:
        from segstudio.gui.compare.window import CompareWindow

        return CompareWindow(self._document, self.log)

    @cached_property
    def noise_dialog(self) -> NoiseDialog:
        return NoiseDialog(self._parent, self._document)

    def show(self, tab: int) -> None:
        self.window.present(tab)

    def close(self) -> None:
        if "window" in vars(self):
            self.window.close()

    def _try_all(self) -> None:
        self.show(0)
        self.window.runs.try_all()

    def _enable(self) -> None:
        for action in self.menu.actions():
            action.setEnabled(self._document.project.image is not None)
