"""The main window, which only puts the parts together."""

from pathlib import Path
from typing import cast

from PySide6.QtCore import QByteArray, QSettings, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QGridLayout,
    QMainWindow,
    QPushButton,
    QStackedWidget,
    QTabBar,
    QWidget,
)

from segstudio.gui.banner import Banner
from segstudio.gui.batch import Batch
from segstudio.gui.batch_panel import BatchPanel
from segstudio.gui.classes_panel import ClassesPanel
from segstudio.gui.commands import Commands
from segstudio.gui.compare import Compare
from segstudio.gui.comparison import Comparison
from segstudio.gui.dialogs import Dialogs
from segstudio.gui.docks import BOTTOM, LEFT, RIGHT, Docks, scrolling
from segstudio.gui.document import Document
from segstudio.gui.exports import Exports
from segstudio.gui.files import Files
from segstudio.gui.filmstrip import Filmstrip
from segstudio.gui.image_panel import ImagePanel
from segstudio.gui.knowledge_panel import KnowledgePanel
from segstudio.gui.measurements_panel import MeasurementsPanel
from segstudio.gui.plots import Plots
from segstudio.gui.recovery import Recovery
from segstudio.gui.saving import Saving
from segstudio.gui.scores_panel import ScoresPanel
from segstudio.gui.settings_panel import SettingsPanel
from segstudio.gui.status import StatusBar
from segstudio.gui.themes import underline_checked
from segstudio.gui.toolbox import Toolbox
from segstudio.gui.viewer import Viewer
from segstudio.gui.welcome import Welcome


class Window(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.document = document = Document(self)
        self.dialogs = Dialogs(self, document)
        self.saving = Saving(document, self.dialogs)
        self.files = Files(document, self.dialogs, self.saving)
        self.exports = Exports(document, self.dialogs, self.saving)
        self.recovery = Recovery(self, document, self.saving)
        self.toolbox, self.comparison = Toolbox(document), Comparison(document)
        self.viewer = Viewer(document, self.toolbox, self.comparison)
        self.banner = Banner(document, self.files)
        self.exports.knowledge_saved.connect(self.banner.knowledge_saved)
        self.batch = Batch(document)
        self.saving.objections.append(self._batch_goes_on)
        self.filmstrip = Filmstrip(document, self.batch)
        self.files.listed.connect(self.filmstrip.show_skipped)
        self._make_panels()
        self.files.project_opened.connect(self.batch.recall)
        self.batch.recalled.connect(lambda: self.docks.reveal("Batch"))
        self.commands = Commands(self)
        self.compare = Compare(self, document)
        self.menuBar().insertMenu(self.commands.help_menu.menuAction(), self.compare.menu)
        self.status = StatusBar(document, self.commands.cancel)
        self.setStatusBar(self.status)
        for pane in self.viewer.panes:
            pane.hovered.connect(self.status.show_pixel)
        self._make_centre()
        underline_checked(self)
        for button in self.findChildren(QPushButton):
            button.setAutoDefault(True)  # Enter presses it, as in a dialog

        self.setWindowTitle("segstudio")
        self.setAcceptDrops(True)
        screen = self.screen().availableSize()
        self.resize((screen * 0.85).expandedTo(screen.boundedTo(QSize(1280, 720))))
        self.placed = self.restoreGeometry(
            cast(QByteArray, QSettings().value("geometry", QByteArray()))
        )
        self._shown = document.project
        document.project_changed.connect(self._show_project)
        self.saving.changed.connect(self._show_title)

    def _make_panels(self) -> None:
        document = self.document
        self.settings, self.classes = SettingsPanel(document), ClassesPanel(document, self.toolbox)
        self.knowledge = KnowledgePanel(document, self.comparison)
        self.scores, self.plots = ScoresPanel(document), Plots(document)
        self.image = ImagePanel(document)
        self.measurements = MeasurementsPanel(document, self.exports)
        self.batch_panel = BatchPanel(document, self.batch, self.dialogs)
        facts = {"Image": scrolling(self.image), "Scores": self.scores, "Knowledge": self.knowledge}
        self.docks = Docks(
            self,
            [
                (LEFT, {"Settings": scrolling(self.settings), "Batch": self.batch_panel}),
                (RIGHT, {"Classes": self.classes}),
                (RIGHT, facts),
                (BOTTOM, {"Histogram": self.plots, "Measurements": self.measurements}),
            ],
        )

    def _make_centre(self) -> None:
        commands = self.commands
        self.welcome = Welcome(commands.open, commands.open_folder, commands.samples)
        self._pages, centre = QStackedWidget(), QWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.viewer)
        layout = QGridLayout(centre)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self._pages, 0, 0)
        layout.addWidget(self.banner, 0, 0, Qt.AlignmentFlag.AlignBottom)
        layout.addWidget(self.filmstrip, 1, 0)
        layout.setRowStretch(0, 1)
        self.setCentralWidget(centre)

    def _batch_goes_on(self) -> bool:
        question = "A batch is running. Stop it? Its finished images are kept."
        if self.batch.running and self.dialogs.confirm("Stop the batch", question):
            self.batch.cancel()
        return self.batch.running

    def _show_title(self) -> None:
        project, file = self.document.project, self.saving.file
        names = [project.entry.name] if project.entries else []
        names += [file.name] if file else []
        self.setWindowTitle(" – ".join([*names, "segstudio"]) + " *" * self.saving.unsaved)

    def _show_project(self) -> None:
        before, project = self._shown, self.document.project
        self._shown = project
        if project.entries and not self.docks.started:
            self._pages.removeWidget(self.welcome)  # or its size would stay the window's least
            self.docks.start()
            self.viewer.result.view.setFocus()
        same_image = project.image is not None and project.image is before.image
        if same_image and project.knowledge and project.knowledge is not before.knowledge:
            self.docks.raise_if_shown("Knowledge")
        elif same_image and project.truth and project.truth is not before.truth:
            self.docks.reveal("Scores")

    def focusNextPrevChild(self, forward: bool) -> bool:
        """Qt parks the tab bars of hidden panels off screen, where Tab would stop at them."""
        moved = super().focusNextPrevChild(forward)
        for _ in self.docks.named:  # there are fewer bars than panels
            if isinstance(bar := self.focusWidget(), QTabBar) and bar.visibleRegion().isEmpty():
                moved = super().focusNextPrevChild(forward)
        return moved

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        urls = event.mimeData().urls()
        self.files.open(*(Path(url.toLocalFile()) for url in urls if url.isLocalFile()))

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.isVisible():
            if not self.saving.may_leave(after_saving=self.close):
                event.ignore()
                return
            QSettings().setValue("geometry", self.saveGeometry())
            self.docks.remember()
        self.hide()
        self.compare.close()
        self.document.close()
        self.recovery.close()
        event.accept()
