"""The choice of a stack's slice."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QHBoxLayout, QSlider, QWidget

from segstudio.gui.document import Document
from segstudio.gui.widgets import explain, plain_label


class SliceSlider(QWidget):
    """Shown for a stack only."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.slider, self.text = QSlider(Qt.Orientation.Horizontal), plain_label()
        self.slider.setAccessibleName("Slice")
        self.slider.valueChanged.connect(document.viewpoint.set_slice)
        explain(self.slider, "The slice that is shown. Keys: comma and full stop")
        self.text.setMinimumWidth(self.fontMetrics().horizontalAdvance("Slice 1000 of 1000"))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.text)
        layout.addWidget(self.slider)
        for signal in (document.project_changed, document.viewpoint.slice_changed):
            signal.connect(self._display)
        self.hide()

    def _display(self) -> None:
        if image := self._document.project.image:
            self.setVisible(image.about.slices > 1)
            with QSignalBlocker(self.slider):
                self.slider.setMaximum(image.about.slices - 1)
                self.slider.setValue(self._document.viewpoint.slice)
            self.text.setText(f"Slice {self._document.viewpoint.slice + 1} of {image.about.slices}")
