"""“Add noise…”, which puts a noisy copy of the image into the project."""

from pathlib import Path

from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QSpinBox,
    QWidget,
)

from segstudio.experiment.noise import TITLES, UNITS, Noise, save_image
from segstudio.gui.dialogs import Dialogs
from segstudio.gui.document import Document
from segstudio.gui.widgets import explain, narrow_combo, plain_label
from segstudio.pipeline import edits
from segstudio.pipeline.project import Project
from segstudio.progress import Progress

Button = QDialogButtonBox.StandardButton


class NoiseFields:
    """The kind of noise, the unit of its level, and whether it is clipped."""

    def __init__(self) -> None:
        self.kind, self.unit = narrow_combo(TITLES, 14), plain_label(UNITS["gaussian"])
        self.clip = QCheckBox("Clip to the range")
        self.clip.setChecked(True)
        explain(self.clip, "The range is 0 to 255 for 8 bits, and else that of the image.")
        self.kind.currentIndexChanged.connect(
            lambda: self.unit.setText(UNITS[self.kind.currentData()])
        )


class NoiseDialog(QDialog):
    def __init__(self, parent: QWidget, document: Document) -> None:
        super().__init__(parent)
        self.setWindowTitle("Add noise")
        self._document, self._dialogs = document, Dialogs(parent, document)
        self.fields, self.seed = NoiseFields(), QSpinBox(maximum=10**6)
        self.level = QDoubleSpinBox(
            decimals=3, minimum=0.001, maximum=1, singleStep=0.01, value=0.1
        )
        buttons = QDialogButtonBox(Button.Save | Button.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow(
            plain_label("A noisy copy is saved, and joins the project with the same truth.")
        )
        form.addRow("&Noise", self.fields.kind)
        form.addRow("&Level", self.level)
        form.addRow("", self.fields.unit)
        form.addRow("See&d", self.seed)
        form.addRow("", self.fields.clip)
        form.addRow(buttons)
        self.accepted.connect(self._save)

    def ask(self) -> None:
        self.open()
        self.level.setFocus()
        self.level.selectAll()

    def _save(self) -> None:
        document, fields = self._document, self.fields
        image, entry = document.project.image, document.project.entry
        noise = Noise(
            kind=fields.kind.currentData(),
            level=self.level.value(),
            clip=fields.clip.isChecked(),
            seed=self.seed.value(),
        )
        offer = Path(self._dialogs.start) / f"{entry.paths[0].stem} + {noise}.tif"
        if not image or not (path := self._dialogs.target("noisy copy", [".tif"], offer)):
            return

        def write(progress: Progress) -> None:
            save_image(path, noise.added_to(image, progress))

        def change(project: Project, _: None) -> Project:
            project = edits.with_more_images(project, [path.absolute()])
            last = len(project.entries) - 1
            return edits.showing(edits.with_entry(project, last, truth=entry.truth), last)

        document.edit_later("Add noise", write, change)
