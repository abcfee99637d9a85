"""A bar of a round length in a pane's corner."""

import math

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter

from segstudio.about import METRES, Scale, Unit

UNITS: tuple[Unit, ...] = ("km", "m", "mm", "µm", "nm")
LONGEST = 120  # screen pixels


def round_bar(scale: Scale, zoom: float) -> tuple[float, str]:
    """The length on screen and the caption of a bar of 1, 2 or 5 times a power of ten."""
    metres = scale.x * METRES[scale.unit] / zoom  # per screen pixel
    power = 10 ** math.floor(math.log10(LONGEST * metres))
    length = max(n * power for n in (0.5, 1, 2, 5) if n * power <= LONGEST * metres)
    unit = next((unit for unit in UNITS if length >= 0.999 * METRES[unit]), UNITS[-1])
    return length / metres, f"{length / METRES[unit]:.6g} {unit}"


def draw_scale_bar(painter: QPainter, scale: Scale, zoom: float) -> None:
    length, caption = round_bar(scale, zoom)
    metrics = painter.fontMetrics()
    width = max(round(length), metrics.horizontalAdvance(caption))
    plate = QRect(6, 6, width + 12, metrics.height() + 12)  # messages cover the bottom
    bar = QRect((plate.width() - round(length)) // 2, plate.height() - 8, round(length), 3)
    painter.fillRect(plate, QColor(0, 0, 0, 150))
    painter.fillRect(bar.translated(plate.topLeft()), QColor("white"))
    painter.setPen(QColor("white"))
    painter.drawText(plate.adjusted(0, 2, 0, 0), Qt.AlignmentFlag.AlignHCenter, caption)
