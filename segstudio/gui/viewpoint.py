"""How the image is looked at. None of it changes a label, is saved or can be undone."""

import numpy as np
from PySide6.QtCore import QObject, Signal

from segstudio.image import Box, Image
from segstudio.pipeline.display import CLIPPED


class Viewpoint(QObject):
    slice_changed = Signal()
    picture_changed = Signal()  # the bands shown, or the contrast

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._image: Image | None = None
        self.slice = 0
        self.bands: tuple[int, ...] | None = None  # those shown, from 0
        self.clipped = CLIPPED

    @property
    def box(self) -> Box:
        """The shown slice, within the tall image."""
        return self._image.slice_box(self.slice) if self._image else np.s_[0:0, 0:0]

    def look_at(self, image: Image | None) -> None:
        """The slice and the bands stay, as far as the image has them."""
        self._image = image
        if image:
            self.slice = min(self.slice, image.about.slices - 1)
            if self.bands and max(self.bands) >= image.bands:
                self.bands = None

    def start_over(self, keep_bands: bool) -> None:
        self.slice = 0
        if not keep_bands:
            self.bands = None

    def set_bands(self, bands: tuple[int, ...]) -> None:
        self.bands = bands
        self.picture_changed.emit()

    def set_contrast(self, clipped: float) -> None:
        self.clipped = clipped
        self.picture_changed.emit()

    def set_slice(self, index: int) -> None:
        if self._image and index != self.slice and 0 <= index < self._image.about.slices:
            self.slice = index
            self.slice_changed.emit()
