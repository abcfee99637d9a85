"""Figures for a report. They stay legible in greyscale."""

import math
import os
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from segstudio.arrays import Array
from segstudio.atomic import replacing
from segstudio.classes import OKABE_ITO
from segstudio.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg", ".pdf")
COLOURS = (*OKABE_ITO[:6], "#777777")  # yellow fades on white
MARKERS = "osD^vPX*<>hp"
DASHES = ("-", "--", "-.", ":")


@dataclass(frozen=True, eq=False)
class Curve:
    name: str
    means: Array
    sds: Array


def score_figure(
    curves: Sequence[Curve],
    cases: Sequence[float] | Sequence[str],
    axes_titles: tuple[str, str],
    caption: str,
) -> Figure:
    """Scores against numbers as lines, or against named cases as points side by side."""
    from matplotlib.figure import Figure

    caption = textwrap.fill(caption, 135)
    if len(cases) == 1 and not isinstance(cases[0], str):  # one number makes no axis
        cases = [f"{cases[0]:g}"]
    named = isinstance(cases[0], str)
    legend = 0.085 * max(len(curve.name) for curve in curves)
    width = max(8.5, 2 + legend + (0.09 * len(curves) * len(cases) if named else 5))
    figure = Figure((width, 4.6 + 0.14 * caption.count("\n")), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(cases), dtype=float) if named else np.array(cases, float)
    spacing = 0.75 if len(cases) > 1 else 0.2
    room = spacing if named else 0.03 * np.ptp(places)  # so that bars do not hide each other
    for index, curve in enumerate(curves):
        axes.errorbar(
            places + room * ((index + 0.5) / len(curves) - 0.5),
            np.where(np.isfinite(curve.means), curve.means, np.nan),
            np.nan_to_num(curve.sds),
            label=_plain(curve.name),
            color=COLOURS[index % len(COLOURS)],
            marker=MARKERS[index % len(MARKERS)],
            markersize=5,
            markerfacecolor="white" if index % 2 else None,
            linestyle="none" if named else DASHES[index % len(DASHES)],
            linewidth=1.2,
            capsize=0 if named else 2,
        )
    if named or len(cases) <= 11:
        axes.set_xticks(places, [_plain(c) if isinstance(c, str) else f"{c:g}" for c in cases])
    if named:
        for place in places[1::2]:
            axes.axvspan(place - 0.5, place + 0.5, color="0.95", zorder=0)
        axes.tick_params(axis="x", length=0)
        axes.set_xlim(-0.5, len(cases) - 0.5)
    axes.set(xlabel=_plain(axes_titles[0]), ylabel=_plain(axes_titles[1]))
    axes.grid(axis="y", color="0.88")
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, handlelength=3)
    figure.supxlabel(_plain(caption), fontsize=8, x=0.01, ha="left")
    return figure


def picture_figure(panels: Sequence[tuple[str, Array]]) -> Figure:
    """Titled 8-bit grey or colour pictures in rows."""
    from matplotlib.figure import Figure

    rows = math.ceil(len(panels) / 4)
    columns, (height, width) = math.ceil(len(panels) / rows), panels[0][1].shape[:2]
    tall = 3 * float(np.clip(height / width, 0.2, 2)) + 0.55
    figure = Figure((3 * columns, tall * rows), layout="constrained")
    for index, (title, picture) in enumerate(panels):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.imshow(picture, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
        lines = [textwrap.fill(line, 42) for line in title.splitlines()]
        axes.set_title(_plain("\n".join(lines)), fontsize=9)
        axes.set_axis_off()
    return figure


def save_figure(path: str | os.PathLike[str], figure: Figure) -> None:
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        raise InputError(f"Cannot write a figure to {path}: use {' or '.join(SUFFIXES)}.")
    with replacing(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # file names may be in any script
        figure.savefig(file, format=suffix[1:], dpi=200)


def _plain(text: str) -> str:
    """Matplotlib reads text between dollars as a formula."""
    return text.replace("$", r"\$")
