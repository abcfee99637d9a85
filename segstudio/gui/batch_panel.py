"""The controls of a batch, above its review."""

import os
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import (
    QGridLayout,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QProgressBar,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from segstudio.batch import Review
from segstudio.gui.batch import Batch
from segstudio.gui.dialogs import Dialogs
from segstudio.gui.document import Document
from segstudio.gui.file_commands import EXPORTS
from segstudio.gui.review import DoubtTable, FractionsPlot
from segstudio.gui.widgets import Links, add, explain, markup_free, plain_label

INTRO = (
    "Segments every image with these classes and strokes, and writes the labels, a table of "
    "fractions and a report. The most doubtful images are then listed here."
)
LINKS = (
    'Open the <a href="fractions">table</a>, <a href="summary">means</a>, '
    '<a href="report">report</a> or <a href="folder">folder</a>.'
)


class BatchPanel(QWidget):
    def __init__(self, document: Document, batch: Batch, dialogs: Dialogs) -> None:
        super().__init__()
        self._document, self._batch, self._dialogs = document, batch, dialogs
        self._shown: Review | None = None
        self.folder, self.choose = QLineEdit(), QToolButton()
        self.folder.setAccessibleName("Output folder")
        self.folder.editingFinished.connect(self._folder_typed)
        self.choose.setText("…")
        self.choose.setAccessibleName("Choose the output folder")
        self.choose.clicked.connect(lambda: self._set_folder(dialogs.folder("Output folder")))
        self.scheduler, self._cluster = QLineEdit(), plain_label("Scheduler")
        self.scheduler.setPlaceholderText("tcp://host:8786")
        self.scheduler.setText(str(QSettings().value("scheduler", "")))
        self.scheduler.textChanged.connect(self._set_scheduler)
        explain(self.scheduler, "A Dask scheduler, whose workers must see the same files.")
        self.run, self.more = QPushButton(), QPushButton("More")
        self.alone = QPushButton("Rerun only this image")
        self.alone.clicked.connect(lambda: batch.run([document.project.current]))
        explain(self.alone, "Write the shown image again. The others keep their results.")
        self.links = Links(LINKS)
        self.links.linkActivated.connect(self._browse)
        self.run.clicked.connect(lambda: batch.cancel() if batch.running else batch.run())
        self.more.setMenu(self._more_menu())
        self.bar = QProgressBar(maximum=1000, textVisible=False)
        self.summary = plain_label(wrap=True)
        self.bar.setFixedHeight(8)
        self.plot, self.table = FractionsPlot(), DoubtTable()
        self._arrange()
        for view in (self.plot, self.table):
            view.chosen.connect(self._open)
        batch.changed.connect(self._display)
        batch.progressed.connect(self._show_progress)
        self._set_scheduler()

    def _more_menu(self) -> QMenu:
        menu, batch = QMenu(self), self._batch
        self.also = menu.addMenu("&Also write")
        for kind, text in list(EXPORTS.items())[1:]:
            switch = partial(batch.also.symmetric_difference_update, [kind])
            add(self.also, text.removesuffix("…"), switch).setCheckable(True)
        self.on_cluster = add(menu, "Run on a &cluster", self._set_scheduler)
        self.on_cluster.setCheckable(True)
        return menu

    def _arrange(self) -> None:
        places = QGridLayout()
        places.addWidget(plain_label("Write to"), 0, 0)
        places.addWidget(self.folder, 0, 1)
        places.addWidget(self.choose, 0, 2)
        places.addWidget(self._cluster, 1, 0)
        places.addWidget(self.scheduler, 1, 1, 1, 2)
        buttons = QHBoxLayout()
        buttons.addWidget(self.run, 1)
        buttons.addWidget(self.more)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 4, 6, 4)
        layout.addLayout(places)
        layout.addLayout(buttons)
        for widget in (self.alone, self.bar, self.summary, self.links):
            layout.addWidget(widget)
        layout.addWidget(self.plot, 200)
        layout.addWidget(self.table, 300)
        layout.addStretch(1)

    def _set_scheduler(self) -> None:
        wanted, address = self.on_cluster.isChecked(), self.scheduler.text().strip()
        for widget in (self._cluster, self.scheduler):
            widget.setVisible(wanted)
        self._batch.scheduler = address if wanted else None
        QSettings().setValue("scheduler", address)

    def _folder_typed(self) -> None:
        if self.folder.isModified():
            self.folder.setModified(False)
            text, beside = self.folder.text().strip(), self._batch.folder.parent
            self._set_folder(beside / Path(os.path.expanduser(text)) if text else None)  # noqa: PTH111

    def _set_folder(self, folder: Path | None) -> None:
        if folder:
            self._batch.write_to(folder)
        self._display()

    def _browse(self, kind: str) -> None:
        if not (review := self._batch.review):
            return
        path = review.files.get(kind, self._batch.folder)
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(path)):
            self._document.caution.emit(f"No program here opens {path}.")

    def _open(self, row: int) -> None:
        if (index := self._batch.index_in_project(row)) is not None:
            self._document.go_to(index)

    def _show_progress(self, done: float, doing: str) -> None:
        self.bar.setValue(round(1000 * done))
        self.summary.setText(doing)

    def _display(self) -> None:
        batch, review, project = self._batch, self._batch.review, self._document.project
        if not project.entries:
            return
        if not self.folder.isModified():
            self.folder.setText(str(batch.folder))
            self.folder.setToolTip(markup_free(str(batch.folder)))
        for widget in (self.folder, self.choose, self.scheduler, self.also):
            widget.setEnabled(not batch.running)
        self.alone.setVisible(batch.outdated and not batch.running and len(project.entries) > 1)
        self.links.setVisible(bool(review and review.files))
        self.bar.setVisible(batch.running)
        self.run.setText("Cancel" if batch.running else self._offer())
        if not batch.running:
            changed = " Strokes or settings have changed since." * batch.outdated
            self.summary.setText(f"{review}.{changed}" if review else INTRO)
        self._show_review(review)

    def _offer(self) -> str:
        batch, count = self._batch, len(self._document.project.entries)
        if not batch.review:
            return f"Run all {count} images" if count > 1 else "Run"
        if batch.outdated:
            return "Rerun all with the changes"
        return "Run again" if batch.up_to_date else "Run the rest"

    def _show_review(self, review: Review | None) -> None:
        for view in (self.plot, self.table):
            view.setVisible(review is not None)
            if review and review is not self._shown:
                view.display(review)
        self._shown = review
        if review:
            path = self._document.project.entry.paths[0]
            row = review.paths.index(path) if path in review.paths else None
            self.table.mark(row)
            self.plot.marker.setValue(-1 if row is None else row + 1)
