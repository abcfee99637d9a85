"""What the file says of the image, and how to take it."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QSizePolicy,
    QSlider,
    QWidget,
)

from segstudio.about import METRES
from segstudio.errors import InputError
from segstudio.gui.document import Document
from segstudio.gui.widgets import explain, narrow_combo, plain_label
from segstudio.image import Image
from segstudio.io.project_images import read_entry
from segstudio.io.read import describe
from segstudio.pipeline.display import CLIPPED, data_share, default_bands
from segstudio.pipeline.edits import with_reading, with_recipe
from segstudio.pipeline.project import Project
from segstudio.pipeline.solution import Task

PAGES = {
    "bands": "Bands of one image",
    "volume": "Slices of a volume",
    "series": "A series, one model",
    "separate": "Separate images",
}
CHANNELS = ("Show as red", "as green", "as blue")
CONTRASTS = (0, 0.0002, CLIPPED, 0.01, 0.02, 0.05, 0.1, 0.2)
BAND_ROWS = 8


class ImagePanel(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._image: Image | None = None
        self.facts, self.guess = plain_label(wrap=True), plain_label(wrap=True)
        self.facts.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.pixel_size, self.spacing = self._length("pixel_size"), self._length("slice_spacing")
        explain(
            self.pixel_size, "The side of a pixel, for all images. Empty leaves it to each file."
        )
        explain(self.spacing, "From one slice to the next. Empty leaves it to each file.")
        self.unit = QComboBox()
        self.unit.setAccessibleName("Unit")
        self.unit.addItems(list(METRES))
        self.unit.textActivated.connect(self._set_unit)
        size = QHBoxLayout()
        size.addWidget(self.pixel_size, 1)
        size.addWidget(self.unit)
        self.pages = narrow_combo(PAGES)
        self.pages.activated.connect(lambda: self._read(stack=self.pages.currentData()))
        explain(
            self.pages, "A volume's slices are smoothed together; a series only shares its classes."
        )
        self.contrast = QSlider(Qt.Orientation.Horizontal)
        self.contrast.setMaximum(len(CONTRASTS) - 1)
        self.contrast.setPageStep(1)
        self.contrast.setValue(CONTRASTS.index(CLIPPED))
        self.contrast.valueChanged.connect(
            lambda at: document.viewpoint.set_contrast(CONTRASTS[at])
        )
        explain(
            self.contrast, "On screen only, from the full range of values. It changes no label."
        )
        self.channels = [narrow_combo({}) for _ in CHANNELS]
        self.used = QListWidget()
        self.used.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.used.itemChanged.connect(self._use_bands)
        explain(self.used, "The bands that decide the classes. Leave out a quality band.")

        rows = self._rows = QFormLayout(self)
        rows.setContentsMargins(6, 4, 6, 4)
        rows.setVerticalSpacing(4)
        rows.addRow(self.facts)
        rows.addRow("Pixel size", size)
        rows.addRow("Slice spacing", self.spacing)
        rows.addRow("Pages are", self.pages)
        rows.addRow(self.guess)
        rows.addRow("Contrast", self.contrast)
        for title, channel in zip(CHANNELS, self.channels, strict=True):
            rows.addRow(title, channel)
            channel.activated.connect(partial(self._show_bands, channel))
            explain(channel, "The band in this colour; one alone is grey. It changes no label.")
        rows.addRow("Segment by", self.used)
        document.project_changed.connect(self._display)

    def _length(self, name: str) -> QLineEdit:
        line = QLineEdit()
        line.setAccessibleName(name.replace("_", " "))

        def finish() -> None:
            if line.isModified():
                line.setModified(False)
                text = line.text().strip().replace(",", ".")
                self._read(**{name: text or None}, unit=self.unit.currentText())

        line.editingFinished.connect(finish)
        return line

    def _set_unit(self, unit: str) -> None:
        reading = self._document.project.reading
        if reading.pixel_size or reading.slice_spacing:
            self._read(unit=unit)

    def _read(self, **changes: object) -> None:
        document, project = self._document, self._document.project
        try:
            reading = project.reading.changed(**changes)
        except InputError as error:
            document.problem.emit(str(error))
            self._display()
            return
        if reading != project.reading:
            document.edit_later(
                "Change how files are read",
                partial(read_entry, project.entry, reading),
                lambda project, image: with_reading(project, reading, image),
            )

    def _show_bands(self, changed: QComboBox, _: int) -> None:
        red, green, blue = (channel.currentData() for channel in self.channels)
        if changed is not self.channels[0] and changed.currentData() is None:
            green = blue = None
        if green is None and blue is None:
            self._document.viewpoint.set_bands((red,))
        else:
            self._document.viewpoint.set_bands(
                tuple(red if at is None else at for at in (red, green, blue))
            )
        self._display()

    def _use_bands(self) -> None:
        states = [self.used.item(row).checkState() for row in range(self.used.count())]
        bands = tuple(at for at, state in enumerate(states, 1) if state == Qt.CheckState.Checked)

        def change(project: Project) -> Project:
            if not bands:
                raise InputError("At least one band must be used.")
            return with_recipe(project, bands=None if len(bands) == len(states) else bands)

        self._document.edit("Choose bands", change)

    def _display(self) -> None:
        project = self._document.project
        image, reading = project.image, project.reading
        self.setEnabled(image is not None)
        if image is not self._image:
            self._show_image(image)
        if not image:
            return
        for line, value in (
            (self.pixel_size, reading.pixel_size),
            (self.spacing, reading.slice_spacing),
        ):
            if not line.isModified():
                line.setText(f"{value:.10g}" if value else "")
        if reading.pixel_size or reading.slice_spacing:
            self.unit.setCurrentText(reading.unit)
        about = image.about
        self.pages.setCurrentIndex(
            self.pages.findData("bands" if about.slices == 1 else about.stack)
        )
        shown = self._document.viewpoint.bands or default_bands(image)
        for channel, band in zip(self.channels, (*shown, None, None), strict=False):
            channel.setCurrentIndex(max(channel.findData(band), 0))
        chosen = Task(image, project.recipe, project.knowledge).bands
        self.used.setEnabled(
            bool(project.recipe.bands or project.provisional or not project.knowledge)
        )
        with QSignalBlocker(self.used):
            for row in range(image.bands):
                used = not chosen or row + 1 in chosen
                self.used.item(row).setCheckState(
                    Qt.CheckState.Checked if used else Qt.CheckState.Unchecked
                )

    def _show_image(self, image: Image | None) -> None:
        self._image, painter = image, self._document.painter
        self.facts.setText(_facts(image) if image else self._document.project.entry.name)
        if not image:
            painter.drop("facts")
            return
        painter.submit("facts", "Reading", partial(data_share, image), self._show_share)
        about, names = image.about, image.about.names(image.bands)
        self.pixel_size.setPlaceholderText(
            "From the file" if about.scale and not about.scale.typed else "Type it in"
        )
        usual = "m" if about.place else self._document.project.reading.unit
        self.unit.setCurrentText(about.scale.unit if about.scale else usual)
        self.guess.setText("The file does not say, so this is a guess.")
        for index, channel in enumerate(self.channels):
            channel.clear()
            if index:
                channel.addItem("None (grey)", None)
            for band, name in enumerate(names):
                channel.addItem(_numbered(band, name), band)
            self._rows.setRowVisible(channel, image.bands > 1)
        with QSignalBlocker(self.used):
            self.used.clear()
            for band, name in enumerate(names):
                self.used.addItem(QListWidgetItem(_numbered(band, name)))
                self.used.item(band).setCheckState(Qt.CheckState.Checked)
        self.used.setFixedHeight(self.used.sizeHintForRow(0) * min(image.bands, BAND_ROWS) + 6)
        for widget, shown in (
            (self.spacing, about.is_volume),
            (self.pages, about.pages > 1),
            (self.guess, about.guessed),
            (self.used, image.bands > 1),
        ):
            self._rows.setRowVisible(widget, shown)

    def _show_share(self, share: float) -> None:
        if self._image and share < 1:
            facts, amount = _facts(self._image), f"in {1 - share:.1%} of the pixels"
            named = facts.rpartition("\n")[2].startswith("no data")
            self.facts.setText(f"{facts}, {amount}" if named else f"{facts}\nno data {amount}")


def _facts(image: Image) -> str:
    size, kind, *rest = describe(image).split(" · ")
    if rest and rest[0].endswith("bands"):
        kind += f", {rest.pop(0)}"
    if skipped := image.about.skipped:
        rest.insert(0, f"{skipped} image(s) of another size left out")
    return "\n".join([f"{size}, {kind}", *rest])


def _numbered(band: int, name: str) -> str:
    return name if name == f"Band {band + 1}" else f"{band + 1}: {name}"
