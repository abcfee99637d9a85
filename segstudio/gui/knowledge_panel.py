"""What the loaded knowledge holds, and what it does for this image."""

from PySide6.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from segstudio.gui.comparison import Comparison
from segstudio.gui.document import Document
from segstudio.gui.widgets import Table, explain, plain_label, swatch

SOURCES = 3  # named; the rest are counted
TRANSFER = (
    "Drift: how far this image's values lie from the source's, in its standard deviations. "
    "Fit: how well the known classes suit this image. Images with a low fit need a look."
)
EMPTY = (
    "No knowledge is loaded.\n\nWhen an image is segmented well, save its knowledge (Ctrl+K). "
    "Load that (Ctrl+L) to give other images the same classes."
)


class KnowledgePanel(QWidget):
    def __init__(self, document: Document, comparison: Comparison) -> None:
        super().__init__()
        self._document, self._comparison = document, comparison
        self.sources, self.transfer, self.verdict = (plain_label(wrap=True) for _ in range(3))
        self.table = Table(stretched=0)
        self.table.setSelectionMode(Table.SelectionMode.NoSelection)
        self.compare = QCheckBox("Compare without transfer")
        self.compare.toggled.connect(comparison.want)
        explain(self.table, "Each class's share of the source, and of this image.")
        explain(self.transfer, TRANSFER)
        explain(self.compare, "Show what this image gets with neither knowledge nor strokes.")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 4, 6, 4)
        layout.addWidget(self.sources)
        layout.addWidget(self.table, 1)
        for widget in (self.transfer, self.compare, self.verdict):
            layout.addWidget(widget)
        layout.addStretch()
        for signal in (document.project_changed, document.result_changed):
            signal.connect(self._display)
        for signal in (document.scores_changed, comparison.changed):
            signal.connect(self._show_verdict)
        self._display()

    def _display(self) -> None:
        document, knowledge = self._document, self._document.knowledge
        result = document.result if document.same_numbers else None
        transfer = result.transfer if result and knowledge else None
        self.table.setVisible(knowledge is not None)
        self.compare.setVisible(knowledge is not None)
        self.transfer.setVisible(transfer is not None)
        self.transfer.setText(f"This image: {transfer}" if transfer else "")
        self._show_verdict()
        if not knowledge:
            self.sources.setText(EMPTY)
            return
        more = len(knowledge.sources) - SOURCES
        named = ", ".join(knowledge.sources[:SOURCES]) + f" and {more} more" * (more > 0)
        self.sources.setText(f"Learned from {named}")
        styles = document.styles[: len(knowledge.classes)]
        rows = [
            [style.name, f"{share:.1%}", f"{result.fractions[row]:.1%}" if result else "–"]
            for row, (style, share) in enumerate(zip(styles, knowledge.shares, strict=True))
        ]
        self.table.fill(["Class", "Source", "Here"], rows)
        for row, style in enumerate(styles):
            self.table.cell(row, 0).setIcon(swatch(style.colour))

    def _show_verdict(self) -> None:
        baseline, scores = self._comparison.baseline, self._document.scores
        self.verdict.setVisible(baseline is not None)
        if baseline and scores and baseline.error is not None:
            self.verdict.setText(f"Error: {scores.error:.2%} with, {baseline.error:.2%} without")
        elif baseline:
            self.verdict.setText(f"They differ in {baseline.differing:.1%} of pixels")
