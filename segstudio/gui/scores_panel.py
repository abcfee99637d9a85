"""Scores against the truth, or validity indices without one."""

from dataclasses import replace

import numpy as np
from PySide6.QtWidgets import QCheckBox, QTabWidget, QVBoxLayout

from segstudio.gui.document import Document
from segstudio.gui.widgets import LazyPanel, Table, explain, plain_label
from segstudio.pipeline.edits import with_truth
from segstudio.pipeline.entry import Truth
from segstudio.scoring import Scores, Validity


class ScoresPanel(LazyPanel):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.headline = plain_label(wrap=True)
        self.overall, self.per_class, self.confusion = Table(0), Table(0), Table()
        explain(self.confusion, "Pixels of each truth class (rows) that got each label (columns).")
        self._tabs = QTabWidget(documentMode=True)
        self._tabs.addTab(self.overall, "Overall")
        self._tabs.addTab(self.per_class, "By class")
        self._tabs.addTab(self.confusion, "Confusion")
        self.void = QCheckBox("0 in the truth is unlabelled")
        self.void.clicked.connect(self._set_void)
        layout = QVBoxLayout(self)
        for widget in (self.headline, self._tabs, self.void):
            layout.addWidget(widget)
        document.scores_changed.connect(self.expire)

    def _set_void(self) -> None:
        document, truth = self._document, self._document.project.truth
        if truth and truth.void:  # it has pixels without data, which must stay unlabelled too
            document.edit_later("Change the truth", lambda _: _without_zero(truth), with_truth)
        elif truth:
            changed = replace(truth, void=0 if self.void.isChecked() else None)
            document.edit("Change the truth", lambda project: with_truth(project, changed))

    def refresh(self) -> None:
        document = self._document
        scores, result, truth = document.scores, document.result, document.project.truth
        self.void.setVisible(truth is not None)
        no_zero = bool(truth and truth.void and scores and 0 not in scores.truth_values)
        self.void.setChecked(no_zero or bool(truth and truth.void == 0))
        self.void.setEnabled(not no_zero)
        self._tabs.tabBar().setVisible(scores is not None)
        font = self.font()
        font.setBold(scores is not None)
        self.headline.setFont(font)
        document.worker.drop("validity")
        if scores:
            self._show_scores(scores)
            return
        self._tabs.setCurrentIndex(0)
        self.headline.setText("Load a truth to see the error. These say how crisp the classes are.")
        if result:
            document.worker.submit(
                "validity", "Scoring", lambda _: result.validity, self._show_validity
            )
        else:
            self.overall.fill([], [])

    def _show_validity(self, validity: Validity) -> None:
        rows = [
            ["Partition coefficient ↑", f"{validity.partition_coefficient:.3f}"],
            ["Partition entropy ↓", f"{validity.partition_entropy:.3f}"],
            ["Xie–Beni ↓", f"{validity.xie_beni:.3f}"],
        ]
        self.overall.fill(["Index", "Value"], rows)

    def _show_scores(self, scores: Scores) -> None:
        self.headline.setText(f"Misclassified: {scores.error:.2%} of pixels")
        overall = [
            ["Area error", f"{scores.area_error:.2%}"],
            ["NMI", f"{scores.nmi:.4f}"],
            ["Rand index", f"{scores.rand_index:.4f}"],
            ["Adjusted Rand", f"{scores.adjusted_rand:.4f}"],
        ]
        self.overall.fill(["Score", "Value"], overall)
        pixels = dict(zip(scores.truth_values, scores.confusion.sum(1).tolist(), strict=True))
        by_class = [
            [
                str(value),
                f"{pixels[value]:,}",
                str(scores.matches.get(value, "none")),
                f"{dice:.3f}",
                f"{scores.iou[value]:.3f}",
            ]
            for value, dice in scores.dice.items()
        ]
        self.per_class.fill(["Truth", "Pixels", "Class", "Dice", "IoU"], by_class)
        counts = zip(scores.truth_values, scores.confusion.tolist(), strict=True)
        self.confusion.fill(
            ["Truth", *(f"as {value}" for value in scores.label_values)],
            [[str(value), *map(str, row)] for value, row in counts],
        )


def _without_zero(truth: Truth) -> Truth:
    return Truth.of(np.where(truth.mask, truth.mask, truth.void or 0), truth.name, truth.void)
