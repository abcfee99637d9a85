"""The histogram and the convergence plot."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QComboBox, QGridLayout, QHBoxLayout

from segstudio.gui.document import Document
from segstudio.gui.widgets import GREY, LazyPanel, Plot, explain, plain_label
from segstudio.pipeline.profile import Profile, axes, profile


class Plots(LazyPanel):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.profile: Profile | None = None
        self.histogram, self.convergence = Plot(), Plot()
        self.histogram.getAxis("left").setTicks([[(0, "0"), (0.5, "0.5"), (1, "1")]])
        explain(self.histogram, "Bars: pixels by class. Curves: membership. Dashes: class centres.")
        self.axis, self._logarithmic = QComboBox(), QCheckBox("Log counts")
        self.axis.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.axis.setMinimumWidth(80)
        self.axis.activated.connect(self._measure)
        self._logarithmic.toggled.connect(self._draw_histogram)
        self._iterations = plain_label(wrap=True)
        self._iterations.setMinimumWidth(60)
        top = QHBoxLayout()
        for widget in (self.axis, self._logarithmic):
            top.addWidget(widget)
        top.addStretch()
        layout = self._grid = QGridLayout(self)
        layout.setContentsMargins(6, 2, 6, 4)
        layout.addLayout(top, 0, 0)
        layout.addWidget(self._iterations, 0, 1)
        layout.addWidget(self.histogram, 1, 0)
        layout.addWidget(self.convergence, 1, 1)
        layout.setColumnStretch(0, 2)
        layout.setColumnStretch(1, 1)
        document.result_changed.connect(self.expire)
        document.restyled.connect(self._draw_histogram)

    def refresh(self) -> None:
        result, chosen = self._document.result, self.axis.currentText()
        self.profile = None
        self.axis.clear()
        self.convergence.clear()
        self._iterations.clear()
        if not result:
            self._document.worker.drop("profile")
            self.histogram.clear()
            return
        self.axis.addItems(axes(result))
        self.axis.setCurrentText(chosen)
        self._measure()
        steps = len(result.objective)
        self.convergence.setVisible(steps > 0)
        self._grid.setColumnStretch(1, steps > 0)
        if not steps:
            return
        what = "Change per smoothing step" if result.choices else "Objective per iteration"
        self._iterations.setText(f"{what} ({steps})")
        marks = {"symbol": "o", "symbolSize": 4, "symbolBrush": GREY} if steps < 30 else {}
        self.convergence.plot(
            np.arange(steps) + 1, result.objective, pen=GREY, antialias=True, **marks
        )
        low, high = min(result.objective), max(result.objective)
        room = 0.06 * (high - low) or 0.1 * abs(high) or 1  # also around a flat line
        self.convergence.setYRange(low - room, high + room, padding=0)
        ticks = sorted({1, (steps + 1) // 2, steps})
        self.convergence.getAxis("bottom").setTicks([[(tick, str(tick)) for tick in ticks]])

    def _measure(self) -> None:
        if result := self._document.result:
            axis = self.axis.currentText()
            self._document.worker.submit(
                "profile", "Counting", lambda _: profile(result, axis), self._set_profile
            )

    def _set_profile(self, measured: Profile) -> None:
        self.profile = measured
        self._draw_histogram()

    def _draw_histogram(self) -> None:
        if not (shown := self.profile):
            return
        self.histogram.clear()
        totals = shown.counts.sum(0)
        heights = np.log1p(totals) if self._logarithmic.isChecked() else totals
        bars = shown.counts / np.maximum(totals, 1e-9) * heights / heights.max()
        middles, floors = (shown.edges[1:] + shown.edges[:-1]) / 2, bars.cumsum(0) - bars
        for row, style in enumerate(self._document.result_styles):
            if row >= len(bars) or not bars[row].any():
                continue
            fill, seen = QColor(style.colour), totals > 0
            fill.setAlpha(140)
            extent = {"x0": shown.edges[:-1], "x1": shown.edges[1:], "y0": floors[row]}
            self.histogram.addItem(
                pg.BarGraphItem(**extent, height=bars[row], brush=fill, pen=pg.mkPen(None))
            )
            pen = pg.mkPen(style.colour, width=2)
            self.histogram.plot(
                middles[seen], shown.memberships[row, seen], pen=pen, antialias=True
            )
            dashes = pg.mkPen(QColor(style.colour).darker(130), style=Qt.PenStyle.DashLine, width=2)
            self.histogram.addItem(pg.InfiniteLine(shown.centres[row], pen=dashes))
        self.histogram.setRange(xRange=shown.edges[[0, -1]], yRange=(0, 1.03), padding=0.01)
