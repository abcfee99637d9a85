"""Setting up and running methods × noise levels × seeds."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QGridLayout,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from segstudio.errors import InputError
from segstudio.experiment import USUAL
from segstudio.experiment.comparison import OUTPUTS
from segstudio.experiment.conduct import conduct
from segstudio.experiment.grid import parse_values
from segstudio.experiment.study import WITH_SOURCE, Study, parse_entries
from segstudio.features import CHOICES
from segstudio.gui.compare.log import RunLog, shows_texture
from segstudio.gui.compare.noise_dialog import NoiseFields
from segstudio.gui.compare.outcome import Outcome
from segstudio.gui.compare.ready import Ready
from segstudio.gui.dialogs import IMAGES, Dialogs
from segstudio.gui.docks import scrolling
from segstudio.gui.document import Document
from segstudio.gui.widgets import LazyPanel, add, explain, narrow_combo, plain_label
from segstudio.image import Image
from segstudio.io.read import read_image
from segstudio.methods import METHODS
from segstudio.progress import Progress
from segstudio.samples import SAMPLES


class ExperimentTab(LazyPanel):
    said = Signal(str)

    def __init__(self, document: Document, log: RunLog, dialogs: Dialogs) -> None:
        super().__init__()
        self._document, self._log, self._dialogs = document, log, dialogs
        self._source: Image | None = None
        self._followed = "auto"
        self._wanted = False  # Run was pressed while the form was being checked
        self._ready: Ready | None = None
        self.methods = {n: QCheckBox(n) for n in (*METHODS, f"auto{WITH_SOURCE}")}
        self.features = narrow_combo({k: title for k, title in CHOICES.items() if k != "deep"})
        self.noise, self.levels = NoiseFields(), QLineEdit("0, 0.05, 0.1, 0.15, 0.2")
        self.seeds = QSpinBox(minimum=1, maximum=1000, value=10)
        self.settings = QLineEdit(placeholderText="such as fcm.m=1.5 smoothness=1")
        self.grids = QLineEdit(placeholderText="such as mec.gamma=0:1:0.1")
        self.source, sources = QPushButton("C&hoose"), QMenu(self)
        self.source.setMenu(sources)
        self.open_source = add(sources, "&Image file…", self._choose_source)
        self.no_source = add(sources, "&No image", partial(self._set_source, None))
        sources.addSeparator()
        for sample in SAMPLES:
            add(sources, sample.title, partial(self._read_source, sample.image))
        self.plan, self.start = plain_label(wrap=True), QPushButton("Ru&n")
        self.outcome = Outcome(log.worker, log.scribe)
        self._lay_out()

        for box in (*self.methods.values(), self.noise.clip):
            box.toggled.connect(self.expire)
        for line in (self.levels, self.settings, self.grids):
            line.textChanged.connect(self.expire)
        for combo in (self.features, self.noise.kind):
            combo.currentIndexChanged.connect(self.expire)
        self.seeds.valueChanged.connect(self.expire)
        document.result_changed.connect(self.expire)
        document.project_changed.connect(self.expire)
        log.worker.changed.connect(self._enable_start)
        self.start.clicked.connect(self._run)
        self.outcome.export.clicked.connect(self._export)
        self.expire()

    def _lay_out(self) -> None:
        panel, boxes = QWidget(), QGridLayout()
        boxes.setVerticalSpacing(2)
        for index, (name, box) in enumerate(self.methods.items()):
            kind = METHODS.get(name)
            box.setChecked(name in USUAL)
            explain(box, kind.summary() if kind else "The automatic method, with the source.")
            boxes.addWidget(box, *divmod(index, 4), 1, 1 if kind else 2)
        explain(self.levels, "From 0 to 1, or a range such as 0:0.2:0.05.")
        explain(self.settings, "[METHOD.]NAME=VALUE, with spaces between several.")
        explain(self.grids, "[METHOD.]NAME=VALUES. Each run takes the best of them.")
        explain(self.source, "What transfer methods learn from, in place of loaded knowledge.")
        form = QFormLayout(panel)
        form.addRow(boxes)
        form.addRow("&Features", self.features)
        form.addRow("N&oise", self.noise.kind)
        form.addRow("&Levels", self.levels)
        form.addRow("", self.noise.unit)
        form.addRow("", self.noise.clip)
        form.addRow("&Seeds", self.seeds)
        form.addRow("Sett&ings", self.settings)
        form.addRow("T&une", self.grids)
        form.addRow("Source", self.source)
        left, layout, area = QVBoxLayout(), QHBoxLayout(self), scrolling(panel)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for widget in (area, self.plan, self.start):
            widget.setFixedWidth(panel.sizeHint().width() + 20)
            left.addWidget(widget, widget is area)
        layout.addLayout(left)
        layout.addWidget(self.outcome, 1)

    def _study(self) -> Callable[[], Study]:
        """Read the form now, and leave checking it, which takes long for large grids, for later."""
        names = [name for name, box in self.methods.items() if box.isChecked()]
        settings, grids = self.settings.text().split(), self.grids.text().split()
        levels = self.levels.text()
        plain = {
            "features": self.features.currentData(),
            "classes": self._document.project.recipe.classes,
            "noise": self.noise.kind.currentData(),
            "clip": self.noise.clip.isChecked(),
            "seeds": self.seeds.value(),
        }
        return lambda: Study(
            entries=parse_entries(names, settings, grids), levels=parse_values(levels), **plain
        )

    def refresh(self) -> None:
        """Check the settings against the image, and say what a run would do."""
        project, source = self._document.project, self._source
        own = "gabor" if shows_texture(self._document) else project.recipe.features
        if self._document.result and own != self._followed:
            self._followed = own
            self.features.setCurrentIndex(max(self.features.findData(own), 0))
        self.no_source.setEnabled(source is not None)
        self._ready, study = None, self._study()

        def check(progress: Progress) -> Ready | str:
            try:
                return Ready.of(study(), project, source)
            except InputError as error:
                return str(error)

        self._log.scribe.submit("outline", "Checking", check, self._show_plan)

    def _show_plan(self, checked: Ready | str) -> None:
        if isinstance(checked, Ready):
            self._ready = checked
            self._say_plan(checked.words, checked.leaks)
            self.start.setText(f"Ru&n all {checked.study.size}")
        else:
            self._say_plan(checked, alarming=True)
            self.start.setText("Ru&n")
        self._enable_start()
        if self._wanted:
            self._wanted = False
            self.start.click()

    def _enable_start(self) -> None:
        """A second press would throw away the rows of a study that is under way."""
        possible = self._ready is not None or self._log.scribe.has("outline")
        self.start.setEnabled(possible and not self._log.worker.has("study"))

    def _say_plan(self, text: str, alarming: bool) -> None:
        self.plan.setText(text)
        self.plan.setStyleSheet("padding: 4px;" + "background: #fdf0c4; color: #202020;" * alarming)

    def _choose_source(self) -> None:
        if path := self._dialogs.file("Choose the source image", IMAGES):
            self._read_source(path)

    def _read_source(self, path: Path) -> None:
        def read(progress: Progress) -> Image:
            return read_image(path, progress=progress)

        self._document.inputs.add(path)
        self._log.scribe.submit("source", "Reading", read, self._set_source)

    def _set_source(self, image: Image | None) -> None:
        self._source = image
        self.expire()

    def _run(self) -> None:
        if not (ready := self._ready):
            self._wanted = self._log.scribe.has("outline")
            return
        self.said.emit("")
        self.outcome.watch(ready.comparison)
        work = partial(conduct, ready.study, ready.subject, ready.comparison)
        self._log.worker.submit("study", "Starting", work, lambda _: None)
        self.refresh()  # the next run gets rows of its own

    def _export(self) -> None:
        comparison, dialogs = self.outcome.comparison, self._dialogs
        if not comparison or not (folder := dialogs.folder("Choose a folder for the results")):
            return
        taken = any((folder / name).exists() for name in OUTPUTS)
        question = "That folder holds results. Replace them?"
        if taken and not dialogs.confirm("Replace results", question):
            return
        self.said.emit(f"Saving in {folder}…")
        measure = self.outcome.measure.currentData()
        done = f'Saved the runs, tables and figure. To run again: segstudio compare "{folder}"'
        self._log.scribe.submit(
            f"write {folder}",
            "Writing",
            lambda _: comparison.save(folder, measure),
            lambda _: self.said.emit(done),
            saves=True,
        )
