"""What a pane draws over the image: a byte per pixel and a colour table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from segstudio.arrays import Array
from segstudio.classes import ClassStyle, colour_table
from segstudio.gui.surface import Fetch
from segstudio.image import Box, Image
from segstudio.pipeline.baseline import UNMATCHED
from segstudio.pipeline.display import every, outlined, picture
from segstudio.pipeline.entry import Truth
from segstudio.pipeline.result import Amount, Result
from segstudio.progress import Progress, span
from segstudio.scoring import Scores

Labels = Callable[[Box], Array]  # by an index of rows and columns, which may have steps

WRONG = (230, 30, 90, 255)
RAMP = [(0, 0, 4), (87, 16, 110), (188, 55, 84), (249, 142, 9), (252, 255, 164)]


@dataclass(frozen=True, eq=False)
class Layer:
    """Without a `table` of its own, the values are class numbers."""

    fetch: Fetch
    table: Array | None = None

    def colours(self, styles: Sequence[ClassStyle]) -> Array:
        if self.table is not None:
            return self.table
        table = colour_table(styles)
        table[UNMATCHED] = 255
        return table


def photo(image: Image, bands: Sequence[int] | None, clipped: float) -> Fetch:
    """The image itself, transparent where it has no data."""

    def fetch(box: Box, step: int, progress: Progress) -> Array:
        values, valid = picture(image, box, step, bands, progress, clipped)
        if valid is None:
            return values
        rgba = np.empty((*valid.shape, 4), np.uint8)
        rgba[..., :3], rgba[..., 3] = np.atleast_3d(values), valid * np.uint8(255)
        return rgba

    return fetch


def classes(labels: Labels, outlines: bool) -> Layer:
    def fetch(box: Box, step: int, _: Progress) -> Array:
        values = np.ascontiguousarray(labels(every(box, step)))
        return outlined(values) if outlines else values

    return Layer(fetch)


def matched(truth: Truth, scores: Scores) -> Labels:
    """The truth in the numbers of the classes that it was matched with; 0 where it is void."""
    values = np.array(scores.truth_values)
    numbers = np.array([scores.matches.get(value) or UNMATCHED for value in values], np.uint8)

    def labels(index: Box) -> Array:
        mask = truth.mask[index]
        places = np.searchsorted(values, mask).clip(max=len(values) - 1)
        return numbers[places] * (values[places] == mask)

    return labels


def errors(result: Result, truth: Truth, scores: Scores) -> Layer:
    def fetch(box: Box, step: int, _: Progress) -> Array:
        right, found = matched(truth, scores)(every(box, step)), result.plane[every(box, step)]
        return ((right != found) & (right > 0) & (found > 0)).view(np.uint8)

    table = np.zeros((256, 4), np.uint8)
    table[1] = WRONG
    return Layer(fetch, table)


def _ramp() -> Array:
    """Dark to bright from 1 to 255. 0 is clear."""
    table = np.full((256, 4), 255, np.uint8)
    for channel, stops in enumerate(zip(*RAMP, strict=True)):
        table[:, channel] = np.interp(np.arange(256), np.linspace(1, 255, len(RAMP)), stops)
    table[0] = 0
    return table


class Map:
    """One slice's uncertainty, misfit or memberships of a class, from 0 (dark) to 1 (bright).

    On a large image each tile has to be segmented again, so only those in view are filled in.
    """

    def __init__(self, result: Result, what: Amount | int, whole: Box) -> None:
        self.result, self._top = result, whole[0].start
        self._kind: Amount = "memberships" if isinstance(what, int) else what
        self._row = what if isinstance(what, int) else 0
        self._plane = np.zeros(result.plane[whole].shape, np.uint8)
        self._unknown = [b for b in result.image.tiles() if self._top <= b[0].start < whole[0].stop]

    @property
    def layer(self) -> Layer:
        """Not kept: the cycle would hold the result in memory."""
        return Layer(self._fetch, _ramp())

    def _fetch(self, box: Box, step: int, _: Progress) -> Array:
        return self._plane[every(self._own(box), step)].copy()

    def _own(self, box: Box) -> Box:
        return np.s_[box[0].start - self._top : box[0].stop - self._top, box[1]]

    def unknown(self, top: float, left: float, bottom: float, right: float) -> list[Box]:
        """The tiles to fill in for a view of the slice."""

        def in_view(box: Box) -> bool:
            rows, columns = self._own(box)
            down = rows.start < bottom and rows.stop > top
            return down and columns.start < right and columns.stop > left

        return [box for box in list(self._unknown) if in_view(box) or not self.result.tiled]

    def fill(self, boxes: list[Box], progress: Progress) -> None:
        for done, box in enumerate(boxes):
            step = span(progress, done / len(boxes), (done + 1) / len(boxes))
            step(0, "Mapping")
            values = self.result.amounts(self._kind, box, step)[self._row]
            self._plane[self._own(box)] = (values * 254 + 1.5) * (self.result.plane[box] > 0)
            self._unknown.remove(box)
