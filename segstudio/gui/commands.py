"""The menus and the toolbar."""

from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QFont, QKeySequence
from PySide6.QtWidgets import QMenu, QMessageBox, QToolButton

from segstudio.gui.dialogs import IMAGES
from segstudio.gui.drawing_commands import DrawingCommands
from segstudio.gui.file_commands import FileCommands
from segstudio.gui.themes import theme_menu
from segstudio.gui.welcome import MOTTO
from segstudio.gui.widgets import add, plain_label
from segstudio.pipeline.edits import with_knowledge, with_truth, without_image

if TYPE_CHECKING:
    from segstudio.gui.window import Window

HINT = "To correct a class, select it and use the Brush."


class Commands(FileCommands):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._viewer, self._toolbox = window.viewer, window.toolbox
        document, toolbox = window.document, window.toolbox
        self._edit_menu(window.menuBar().addMenu("&Edit"))
        self.drawing = DrawingCommands(window.menuBar().addMenu("&Draw"), document, toolbox)
        self.series_menu = window.menuBar().addMenu("&Series")
        self._series_menu(self.series_menu)
        self.view_menu = window.menuBar().addMenu("&View")
        self._view_menu(self.view_menu)
        self.help_menu = window.menuBar().addMenu("&Help")
        add(self.help_menu, "&About segstudio", self._about)
        self._toolbar()
        for signal in (document.project_changed, document.worker.changed, toolbox.changed):
            signal.connect(self._enable)
        self._enable()

    def _edit_menu(self, menu: QMenu) -> None:
        document = self._document
        self.undo = document.history.createUndoAction(menu, "&Undo")
        self.redo = document.history.createRedoAction(menu, "&Redo")
        steps = {self.undo: self._toolbox.take_back, self.redo: partial(document.step, 1)}
        for action, step in steps.items():
            action.triggered.disconnect()
            action.triggered.connect(lambda _=False, step=step: step())
        self.undo.setShortcut("Ctrl+Z")
        self.redo.setShortcuts([QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")])
        menu.addActions([self.undo, self.redo])
        menu.addSeparator()
        self.run = add(menu, "Ru&n", document.run, "F5", "Bring the result up to date.")
        self.live = add(
            menu,
            "&Live update",
            lambda: document.set_live(self.live.isChecked()),
            "F6",
            "Segment again after every stroke and change. Turn it off to draw in peace.",
        )
        self.live.setCheckable(True)
        self.live.setChecked(document.live)
        self.cancel = add(menu, "&Cancel", self._cancel, "Esc")
        menu.addSeparator()
        self.remove_truth = add(
            menu,
            "Remove &truth",
            partial(document.edit, "Remove truth", partial(with_truth, truth=None)),
        )
        self.remove_knowledge = add(
            menu,
            "Remove &knowledge",
            partial(document.edit, "Remove knowledge", partial(with_knowledge, knowledge=None)),
        )

    def _series_menu(self, menu: QMenu) -> None:
        document, files = self._document, self._files

        def step(images: int, slices: int) -> None:
            document.go_to(document.project.current + images)
            document.viewpoint.set_slice(document.viewpoint.slice + slices)

        self.batch = add(
            menu,
            "&Batch…",
            self._show_batch,
            "Ctrl+B",
            "Segment all images into a folder, and review the doubtful ones.",
        )
        self.export.addSeparator()
        add(self.export, "&All images of the series…", self._show_batch)
        menu.addSeparator()
        self.steps = [
            add(menu, "&Next image", partial(step, 1, 0), "PgDown"),
            add(menu, "&Previous image", partial(step, -1, 0), "PgUp"),
        ]
        self.slice_steps = [
            add(menu, "Next &slice", partial(step, 0, 1), "."),
            add(menu, "Previous s&lice", partial(step, 0, -1), ","),
        ]
        menu.addSeparator()
        ask = self._ask_several("Add images", IMAGES, files.add_images)
        self.add_images = add(menu, "&Add images…", ask)
        remove = partial(document.edit, "Remove image", without_image)
        self.remove_image = add(menu, "&Remove this image", remove)
        ask = self._ask_folder("Choose the folder of the truths", files.load_truths)
        self.load_truths = add(menu, "Load &truths from a folder…", ask)

    def _view_menu(self, menu: QMenu) -> None:
        viewer = self._viewer
        add(menu, "&Fit image", viewer.grid.fit, "Ctrl+0")
        add(menu, "&Zoom in", partial(viewer.grid.zoom, 1.5), "Ctrl++ Ctrl+=")
        add(menu, "Zoom o&ut", partial(viewer.grid.zoom, 1 / 1.5), "Ctrl+-")
        menu.addSeparator()
        menu.addActions([viewer.show_overlay, viewer.show_strokes, viewer.show_uncertainty])
        menu.addActions([viewer.show_image, viewer.show_truth])
        menu.addSeparator()
        docks = self._window.docks
        self.measure = add(
            menu,
            "&Measure",
            partial(docks.reveal, "Measurements"),
            "Ctrl+M",
            "Show each class's area, mean value and regions.",
        )
        menu.addAction(docks.research)
        menu.addActions([dock.toggleViewAction() for dock in docks.named.values()])
        add(menu, "Reset &layout", docks.reset)
        theme_menu(menu.addMenu("T&heme"))

    def _toolbar(self) -> None:
        bar = self._window.addToolBar("Toolbar")
        bar.setObjectName("toolbar")
        bar.setMovable(False)
        groups = (
            (self.open, self.open_folder, self.save),
            (self.save_knowledge, self.load_knowledge),
            (self.measure, self.batch, self.export.menuAction()),
            (self._window.docks.research,),
        )
        for group in groups:
            bar.addActions(group)
            bar.addSeparator()
        for button in bar.findChildren(QToolButton):
            button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.tools_bar = self.drawing.toolbar(self._window)
        switches = (self.drawing.protect, self.live, self.run)
        self._slots = [self._slot(action) for action in switches]
        for action in switches:
            action.toggled.connect(self._show_switches)
        self.hint = plain_label(HINT)
        self.hint.setMinimumWidth(1)  # on a narrow screen it is cut off, and pushes nothing out
        self.hint.setIndent(16)
        italic = QFont()
        italic.setItalic(True)
        self.hint.setFont(italic)
        self.tools_bar.addWidget(self.hint)

    def _slot(self, action: QAction) -> QAction:
        """Put a button on the toolbar that can be hidden without its menu entry."""
        button = QToolButton(autoRaise=True)
        button.setDefaultAction(action)
        return self.tools_bar.addWidget(button)

    def _show_switches(self) -> None:
        """They are on the toolbar only while they matter, which spares a beginner all three."""
        document, paused = self._document, not self.live.isChecked()
        wanted = (self.drawing.protect.isChecked(), paused, paused or document.waiting)
        for slot, shown in zip(self._slots, wanted, strict=True):
            slot.setVisible(shown)
        self.hint.setText("" if any(wanted) or document.project.drawn else HINT)

    def _enable(self) -> None:
        document, project = self._document, self._document.project
        super()._enable()
        slices = project.image.about.slices if project.image else 1
        for actions, count in ((self.steps, len(project.entries)), (self.slice_steps, slices)):
            for action in actions:
                action.setEnabled(count > 1)
        self.remove_image.setEnabled(len(project.entries) > 1)
        for action in (self.add_images, self.load_truths, self.measure, self.batch):
            action.setEnabled(bool(project.entries))
        self.remove_truth.setEnabled(project.truth is not None)
        self.remove_knowledge.setEnabled(project.knowledge is not None)
        self.tools_bar.setVisible(bool(project.entries))
        self.undo.setEnabled(document.history.canUndo() or bool(self._toolbox.pending))
        self.run.setEnabled(document.waiting)
        self._show_switches()
        self.cancel.setEnabled(document.worker.busy or self._toolbox.gesture is not None)

    def _show_batch(self) -> None:
        self._window.docks.reveal("Batch")
        self._window.batch_panel.run.setFocus()

    def _cancel(self) -> None:
        if self._toolbox.gesture:
            self._toolbox.cancel()
            return
        self._document.notice.emit("Cancelled. F5 runs again.")
        self._document.worker.cancel()

    def _about(self) -> None:
        text = f"segstudio {version('segstudio')}\n\n{MOTTO}."
        QMessageBox.about(self._window, "About segstudio", text)
