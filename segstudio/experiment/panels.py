"""The pictures in which pinned runs are compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segstudio.arrays import Array
from segstudio.classes import colour_table, default_style
from segstudio.experiment.records import Record, matched, truth_labels

MARK = np.zeros((256, 4), np.uint8)
MARK[1] = 255, 40, 130, 255  # on grey, and unlike any class's colour


@dataclass(frozen=True, eq=False)
class Panel:
    """A `layer` of indices into `colours`, over a picture. `name` is the short title."""

    name: str
    caption: str
    picture: Array
    layer: Array
    colours: Array

    @property
    def title(self) -> str:
        return f"{self.name}\n{self.caption}"

    def blended(self, opacity: float) -> Array:
        """Return (h, w, 3) bytes."""
        paint = self.colours[self.layer]
        cover = paint[..., 3:] * np.float32(opacity / 255)
        mixed = np.atleast_3d(self.picture) * (1 - cover) + paint[..., :3] * cover
        return (mixed + 0.5).astype(np.uint8)


def panels_of(records: Sequence[Record]) -> tuple[list[Panel], Panel | None]:
    """The runs in matched colours, and the truth of the first that has one."""
    scored = next((record for record in records if record.project.truth), None)
    planes, truth = matched(
        [record.labels.mask for record in records if record.labels],
        truth_labels(scored) if scored else None,
    )
    styles = records[0].styles
    colours = colour_table([*styles, *map(default_style, range(len(styles) + 1, 256))])
    several = len({record.project.entry.paths for record in records}) > 1
    panels = []
    for record, plane in zip(records, planes, strict=True):
        name = f"{record.title} {record.changes}".strip()
        parts = [f"error {record.scores['error']:.2%}"] if "error" in record.scores else []
        parts += [record.tuned, record.project.entry.name if several else ""]
        caption = ", ".join(filter(None, parts))
        panels.append(Panel(name, caption, record.backdrop.picture, plane, colours))
    if scored is None or truth is None:
        return panels, None
    return panels, Panel("Truth", "", scored.backdrop.picture, truth, colours)


def disagreement(one: Panel, other: Panel) -> Panel:
    """Mark where both have a class, and not the same."""
    both = (one.layer > 0) & (other.layer > 0)
    differs = both & (one.layer != other.layer)
    caption = f"{differs.sum() / (both.sum() or 1):.2%} of the pixels differ (pink)"
    name = f"{one.name} against {other.name}"
    return Panel(name, caption, one.picture, differs.view(np.uint8), MARK)


def mistakes(run: Panel, truth: Panel) -> Panel:
    caption = run.caption.replace("%", "% (pink)", 1)
    return Panel(run.name, caption, run.picture, disagreement(run, truth).layer, MARK)


def swiped(left: Panel, right: Panel, column: int) -> Panel:
    def joined(one: Array, other: Array) -> Array:
        fits = one is not other and one.shape == other.shape
        return np.hstack([one[:, :column], other[:, column:]]) if fits else one

    picture, layer = joined(left.picture, right.picture), joined(left.layer, right.layer)
    return Panel(f"Left: {left.name}     Right: {right.name}", "", picture, layer, left.colours)
