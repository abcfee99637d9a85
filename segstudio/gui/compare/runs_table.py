"""A row per run, with a tick that pins it."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QTableWidgetItem

from segstudio.experiment.records import Record
from segstudio.gui.compare.log import RunLog
from segstudio.gui.document import Document
from segstudio.gui.widgets import Table, markup_free

State = Qt.CheckState
SCORED = {"error": ("Error", ".2%"), "nmi": ("NMI", ".3f")}
UNSCORED = {"xie_beni": ("Xie–Beni", ".3f")}


class RunsTable(Table):
    """Space pins the current row, and Enter restores it."""

    chosen = Signal(object)

    def __init__(self, document: Document, log: RunLog) -> None:
        super().__init__(stretched=2)
        self._document, self._log = document, log
        self.rows: list[Record] = []
        self._dressed: list[tuple[Record, bool, bool]] = []  # so that only changed rows are redone
        self.setAccessibleName("Runs")
        self.setWordWrap(False)
        self.itemClicked.connect(self._click)

    def display(self) -> None:
        grew = len(self._log.records) > len(self.rows)
        self.rows = list(self._log.records.values())
        scores = SCORED if any("error" in row.scores for row in self.rows) else UNSCORED
        several = len({row.project.entry.paths for row in self.rows}) > 1
        self.fill(
            ["Pin", "Run", "Settings", *(title for title, _ in scores.values()), "Time"],
            [self._texts(row, scores, several) for row in self.rows],
        )
        current = self._log.find(self._document.project)
        states = [(row, row.number in self._log.pins, row is current) for row in self.rows]
        for index, state in enumerate(states):
            if self._dressed[index : index + 1] != [state]:
                self._dress(index, *state)
        self._dressed = states
        if grew:
            self.scrollToBottom()

    def _dress(self, row: int, record: Record, pinned: bool, current: bool) -> None:
        pin, name, font = self.cell(row, 0), self.cell(row, 1), self.font()
        pin.setCheckState(State.Checked if pinned else State.Unchecked)
        name.setTextAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        font.setBold(current)
        name.setFont(font)
        lines = [record.project.entry.name, record.settings, record.tuned, record.problem]
        tip = markup_free("\n".join(filter(None, [*lines, *record.warnings])))
        for column in range(self.columnCount()):
            self.cell(row, column).setToolTip(tip)

    @staticmethod
    def _texts(record: Record, scores: dict[str, tuple[str, str]], several: bool) -> list[str]:
        remarks = [record.problem and f"Failed: {record.problem}", record.tuned]
        image = f"image {record.project.current + 1}" if several else ""
        about = ", ".join(filter(None, [*remarks, image, record.settings]))
        return [
            "",
            record.title,
            f"{about} ⚠ {record.warnings[0]}" if record.warnings else about,
            *(
                format(record.scores[name], form) if name in record.scores else ""
                for name, (_, form) in scores.items()
            ),
            "" if record.seconds is None else f"{record.seconds:.2f} s",
        ]

    def _click(self, item: QTableWidgetItem) -> None:
        if item.column():
            self.chosen.emit(self.rows[item.row()])
        else:
            self._toggle(item.row())

    def _toggle(self, row: int) -> None:
        number, pins = self.rows[row].number, self._log.pins
        self._log.set_pins([n for n in pins if n != number] if number in pins else [*pins, number])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row = self.currentRow()
        if row >= 0 and event.key() == Qt.Key.Key_Space:
            self._toggle(row)
        elif row >= 0 and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.chosen.emit(self.rows[row])
        else:
            super().keyPressEvent(event)
