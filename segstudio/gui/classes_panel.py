"""The list of classes. Its selected row is the class that the brush paints."""

from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QColorDialog,
    QFormLayout,
    QHBoxLayout,
    QMenu,
    QSizePolicy,
    QTableWidgetItem,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from segstudio.classes import MAX_CLASSES
from segstudio.gui.correction import shown_dots
from segstudio.gui.document import Document
from segstudio.gui.knowledge_panel import TRANSFER
from segstudio.gui.settings_panel import recipe_spin
from segstudio.gui.toolbox import Toolbox
from segstudio.gui.widgets import Table, add, explain, plain_label, show_value, swatch
from segstudio.methods import Auto
from segstudio.pipeline.drawing import with_strokes, without_class
from segstudio.pipeline.edits import unlearned, with_style
from segstudio.pipeline.project import Project
from segstudio.progress import Progress

COLOUR, NAME, MATCH = 0, 1, 3
KNOWN = "This class belongs to the knowledge, whose classes keep their numbers in every image."
DOTS = " Classes that were found, not drawn, first become dots of strokes."


class ClassesPanel(QWidget):
    def __init__(self, document: Document, toolbox: Toolbox) -> None:
        super().__init__()
        self._document, self._toolbox = document, toolbox
        self.table = Table(stretched=NAME, editable=NAME)
        self.table.setEditTriggers(
            Table.EditTrigger.DoubleClicked | Table.EditTrigger.EditKeyPressed
        )
        self.table.itemChanged.connect(self._rename)
        self.table.cellDoubleClicked.connect(self._double_clicked)
        self.table.itemSelectionChanged.connect(lambda: toolbox.select(self.table.currentRow() + 1))
        explain(self.table, "The brush paints the selected class. Double-click a name to edit it.")

        buttons = QHBoxLayout()
        buttons.setSpacing(2)
        self.add, self.colour, self.merge, self.delete = (
            _button(text, buttons) for text in ("Add", "Colour…", "Merge", "Delete")
        )
        explain(self.add, "Add a class, and take the brush to paint it.")
        explain(self.colour, "Change the selected class's colour.")
        self.add.clicked.connect(lambda: toolbox.draw_class(len(document.styles) + 1))
        self.colour.clicked.connect(self._recolour)
        self.delete.clicked.connect(lambda: self._remove("Delete class", 0))
        self.targets = QMenu(self.merge)
        self.targets.aboutToShow.connect(self._list_targets)
        self.merge.setMenu(self.targets)
        self.merge.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)

        self.count = recipe_spin(document, "classes", 1, MAX_CLASSES, "Automatic")
        self.transfer = plain_label()
        explain(self.transfer, TRANSFER)
        top = QFormLayout()
        top.addRow("How many", self.count)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 4, 6, 4)
        layout.addLayout(top)
        layout.addWidget(self.table)
        layout.addWidget(self.transfer)
        layout.addLayout(buttons)
        document.result_changed.connect(self._display)
        document.previewed.connect(self._display)
        document.project_changed.connect(self._display)
        toolbox.changed.connect(self._show_selection)

    def _display(self) -> None:
        document, styles = self._document, self._document.styles
        result = document.result if document.same_numbers else None
        shown = document.preview or result
        shares = dict(enumerate(shown.fractions, 1)) if shown else {}
        form = "≈ {:.1%}" if document.preview else "{:.2%}"
        header = ["#", "Name", "Share"]
        rows = [
            [str(number), style.name, form.format(shares[number]) if number in shares else "–"]
            for number, style in enumerate(styles, 1)
        ]
        known = len(document.knowledge.classes) if document.knowledge else 0
        transfer = result.transfer if result and known else None
        self.transfer.setVisible(transfer is not None)
        self.transfer.setText(
            f"Drift {transfer.drift:.2f}, fit {transfer.fit:.0%}" if transfer else ""
        )
        if result and result.matches and not isinstance(result.recipe.method, Auto):
            header.append("Match")
            for number, row in enumerate(rows, 1):
                unmatched = "absent" if number <= known else "new"
                row.append(str(result.matches.get(number, unmatched)))
        with QSignalBlocker(self.table):
            self.table.fill(header, rows)
            if heading := self.table.horizontalHeaderItem(MATCH):
                heading.setToolTip("The class of the knowledge that each class matched")
            for index, style in enumerate(styles):
                self.table.cell(index, COLOUR).setIcon(swatch(style.colour))
        self._show_count()
        self._show_selection()

    def _show_count(self) -> None:
        project = self._document.project
        unset = "As known" if project.knowledge and not project.learned else "Automatic"
        drawn = project.strokes_decide
        if self.count.specialValueText() != (text := "As drawn" if drawn else unset):
            self.count.setSpecialValueText(text)
        show_value(self.count, 1 if drawn else project.recipe.classes or 1)
        self.count.setEnabled(not drawn)

    def _show_selection(self) -> None:
        number, table = self._toolbox.number, self.table
        if [index.row() for index in table.selectionModel().selectedRows()] != [number - 1]:
            with QSignalBlocker(table):
                table.setCurrentCell(number - 1, NAME)
        document = self._document
        known = number <= document.project.known and not document.project.provisional
        real = bool(document.result or document.preview or document.project.listed)
        for button, tip in (
            (self.merge, "Make the selected class part of another."),
            (self.delete, "Remove the selected class. Its pixels go to the others."),
        ):
            button.setEnabled(real and not known and len(document.styles) > 1)
            explain(button, KNOWN if known else tip + DOTS * (not self._document.project.drawn))

    def _rename(self, item: QTableWidgetItem) -> None:
        number = item.row() + 1
        name = item.text().strip() or self._document.project.style(number).name
        self._document.edit("Rename class", lambda project: with_style(project, number, name=name))

    def _double_clicked(self, row: int, column: int) -> None:
        if column == COLOUR:
            self._recolour()

    def _recolour(self) -> None:
        document, number = self._document, self._toolbox.number
        colour = QColorDialog.getColor(QColor(document.project.style(number).colour), self)
        if colour.isValid():
            document.edit(
                "Recolour class", lambda project: with_style(project, number, colour=colour.name())
            )

    def _list_targets(self) -> None:
        self.targets.clear()
        for number, style in enumerate(self._document.styles, 1):
            if number != self._toolbox.number:
                text = f"Into {style.name}".replace("&", "&&")
                action = add(self.targets, text, partial(self._remove, "Merge classes", number))
                action.setIcon(swatch(style.colour))

    def _remove(self, text: str, into: int) -> None:
        document, number, count = self._document, self._toolbox.number, len(self._document.styles)
        result = document.result if document.same_numbers else None
        found = document.preview or (result and result.counts[number - 1 : number].any())
        dots, image = shown_dots(document), document.project.image

        def change(project: Project, progress: Progress) -> Project:
            # Clustering would only find the class again, so strokes take its place.
            if found and dots and project.image is image and not project.drawn:
                project = with_strokes(unlearned(project), dots(progress))
            return without_class(project, number, count, into, progress)

        document.edit_aside(text, change)


def _button(text: str, row: QHBoxLayout) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    row.addWidget(button)
    return button
