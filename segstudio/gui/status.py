"""The status bar: the pixel under the pointer, progress and Cancel."""

import numpy as np
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSizePolicy, QStatusBar

from segstudio.gui.activity import Activity
from segstudio.gui.document import Document
from segstudio.gui.widgets import plain_label
from segstudio.image import Box, Image
from segstudio.io.read import describe
from segstudio.streamed import Streamed


class StatusBar(QStatusBar):
    def __init__(self, document: Document, cancel: QAction) -> None:
        super().__init__()
        self._document = document
        self.pixel = plain_label()
        self.pixel.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.activity = Activity(document.worker, cancel, document.compiling)
        self.setContentsMargins(4, 0, 4, 0)
        self.addWidget(self.pixel, 1)
        self.addPermanentWidget(self.activity)
        document.notice.connect(self.activity.set_notice)
        document.began.connect(lambda: self.activity.set_notice(""))
        document.project_changed.connect(lambda: self.show_pixel(-1, -1))

    def show_pixel(self, row: int, column: int) -> None:
        """Describe a pixel of the shown slice. One that is still in its file is read first."""
        document, image = self._document, self._document.project.image
        document.painter.drop("pixel")
        if not image or not (0 <= row < image.slice_height and 0 <= column < image.shape[1]):
            self.pixel.setText(describe(image) if image else "")
            return
        tall = row + document.viewpoint.box[0].start
        box, place = np.s_[tall : tall + 1, column : column + 1], f"x {column}, y {row}"

        def show(pixel: Image) -> None:
            parts = [place, "no data"]
            if pixel.valid is None:
                values = ", ".join(f"{value:.6g}" for value in pixel.pixels[0, 0, :6].tolist())
                parts[1:] = f"value {values}{', …' * (image.bands > 6)}", self._class_at(box)
            self.pixel.setText("   ·   ".join(filter(None, parts)))

        if isinstance(image, Streamed):
            document.painter.submit("pixel", "Reading", lambda _: image.cropped(box), show)
        else:
            show(image.cropped(box))

    def _class_at(self, box: Box) -> str:
        if not (result := self._document.result):
            return ""
        if not (label := result.plane[box].item()):
            return "excluded"
        name = self._document.result_styles[label - 1].name
        if result.tiled:  # its tile would have to be segmented again
            return name
        return f"{name}, membership {result.amounts('memberships', box)[label - 1].item():.2f}"
