"""The File menu."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from segstudio.gui.dialogs import IMAGES, KNOWLEDGE, OPENABLE
from segstudio.gui.widgets import add
from segstudio.samples import SAMPLES

if TYPE_CHECKING:
    from segstudio.gui.window import Window

EXPORTS = {
    "labels": "&Labels…",
    "overlay": "&Overlay picture…",
    "memberships": "&Memberships…",
    "uncertainty": "&Uncertainty map…",
    "misfit": "“&Fits no class” map…",
    "masks": "One mask per &class…",
    "measurements": "M&easurements table…",
}


class FileCommands:
    def __init__(self, window: Window) -> None:
        self._window, self._files, self._document = window, window.files, window.document
        menu = window.menuBar().addMenu("&File")
        for part in (self._opening, self._project, self._teaching, self._exporting):
            part(menu)
            menu.addSeparator()
        add(menu, "&Quit", window.close, "Ctrl+Q")

    def _ask(self, title: str, kinds: str, then: Callable[[Path], object]) -> Callable[[], object]:
        return lambda: (path := self._window.dialogs.file(title, kinds)) and then(path)

    def _ask_several(
        self, title: str, kinds: str, then: Callable[..., object]
    ) -> Callable[[], object]:
        return lambda: (paths := self._window.dialogs.files(title, kinds)) and then(*paths)

    def _ask_folder(self, title: str, then: Callable[[Path], object]) -> Callable[[], object]:
        return lambda: (path := self._window.dialogs.folder(title)) and then(path)

    def _opening(self, menu: QMenu) -> None:
        files = self._files
        ask = self._ask_several("Open images or a project", OPENABLE, files.open)
        self.open = add(menu, "&Open…", ask, "Ctrl+O")
        ask = self._ask_folder("Open a folder of images", files.open)
        self.open_folder = add(menu, "Open &folder…", ask, "Ctrl+Shift+O")
        ask = self._ask_several("Choose the bands of one scene", IMAGES, files.open_bands)
        self.open_bands = add(menu, "Open one file per &band…", ask)
        self.recent = menu.addMenu("Open &recent")
        self.recent.aboutToShow.connect(self._list_recent)
        self.samples = menu.addMenu("Try a &sample")
        for sample in SAMPLES:
            add(self.samples, sample.title, partial(files.open_sample, sample))

    def _project(self, menu: QMenu) -> None:
        saving = self._window.saving
        self.save = add(menu, "Sa&ve project", saving.save, "Ctrl+S")
        self.save_as = add(menu, "Save project &as…", saving.save_as, "Ctrl+Shift+S")
        self.relink = add(menu, "Locate &missing images…", self._files.relink)

    def _teaching(self, menu: QMenu) -> None:
        files, exports = self._files, self._window.exports
        ask = self._ask("Load truth", IMAGES, files.load_truth)
        self.load_truth = add(menu, "Load &truth…", ask, "Ctrl+T")
        ask = self._ask("Import strokes", IMAGES, files.import_strokes)
        self.import_strokes = add(menu, "&Import strokes…", ask, "Ctrl+I")
        self.export_strokes = add(menu, "E&xport strokes…", exports.strokes, "Ctrl+Shift+E")
        menu.addSeparator()
        ask = self._ask("Load knowledge", KNOWLEDGE, files.load_knowledge)
        self.load_knowledge = add(menu, "&Load knowledge…", ask, "Ctrl+L")
        self.save_knowledge = add(menu, "Save &knowledge…", exports.knowledge, "Ctrl+K")

    def _exporting(self, menu: QMenu) -> None:
        self.export, self.exports = menu.addMenu("&Export"), dict[str, QAction]()
        for kind, text in EXPORTS.items():
            self.exports[kind] = add(self.export, text, partial(self._export, kind))
        self.exports["labels"].setShortcut("Ctrl+E")

    def _export(self, kind: str) -> None:
        look, options = self._window.viewer.overlays.look, {}
        if kind == "overlay":
            options = {
                "opacity": look.opacity,
                "outlines": look.outlines,
                "bands": self._document.viewpoint.bands,
            }
        self._window.exports.result(kind, **options)

    def _enable(self) -> None:
        project = self._document.project
        for action in (self.save_knowledge, self.export.menuAction(), *self.export.actions()):
            action.setEnabled(not self._document.outdated)
        for action in (self.save, self.save_as, self.relink):
            action.setEnabled(bool(project.entries))
        for action in (self.load_truth, self.import_strokes):
            action.setEnabled(project.image is not None)
        self.export_strokes.setEnabled(bool(project.image and project.strokes))

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self._files.recent:
            add(self.recent, str(path).replace("&", "&&"), partial(self._files.open, path))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)
