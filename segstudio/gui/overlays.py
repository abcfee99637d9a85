"""Keeping the panes' pictures and layers up to date with the document."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from PySide6.QtCore import QObject

from segstudio.gui import layers
from segstudio.gui.comparison import Comparison
from segstudio.gui.document import Document
from segstudio.gui.layers import Labels, Layer, Map
from segstudio.gui.pane import Pane
from segstudio.gui.pane_grid import PaneGrid
from segstudio.gui.surface import Surface
from segstudio.parallel import THREADS
from segstudio.pipeline.result import Amount


@dataclass(frozen=True)
class Look:
    """`mode` is "classes", "errors", a map's kind, or the row of a class's memberships."""

    mode: Literal["classes", "errors"] | Amount | int = "classes"
    outlines: bool = False
    opacity: float = 0.45
    shown: bool = True


class Overlays(QObject):
    def __init__(self, document: Document, comparison: Comparison, grid: PaneGrid) -> None:
        super().__init__(document)
        self._document, self._comparison, self._grid = document, comparison, grid
        _, self._result, self._baseline, self._truth = grid.panes
        self.look = Look()
        self._picture = Surface(document, [pane.picture for pane in grid.panes], grid.view)
        self._surfaces = {
            pane: Surface(document, [pane.layer], grid.view) for pane in grid.panes[1:]
        }
        self.surfaces = [self._picture, *self._surfaces.values()]
        self._layers: dict[Pane, Layer] = {}
        self._pictured: object = None
        self._map: Map | None = None
        for surface in self.surfaces:
            grid.moved.connect(surface.follow_view)
        grid.moved.connect(self._fill_map)
        for signal in (
            document.project_changed,
            document.viewpoint.picture_changed,
            document.worker.changed,
        ):
            signal.connect(self._show_picture)
        document.viewpoint.slice_changed.connect(self._show_all)
        document.restyled.connect(self._paint)
        document.result_changed.connect(self._show_result)
        document.previewed.connect(self._show_result)
        document.scores_changed.connect(self._show_truth)
        comparison.changed.connect(self._show_baseline)

    def set_look(self, look: Look) -> None:
        before, self.look = self.look, look
        if look.outlines != before.outlines:
            self._show_all()
        elif look.mode != before.mode:
            self._show_result()
        else:
            self._paint()

    def _show_all(self) -> None:
        for show in (self._show_picture, self._show_result, self._show_truth, self._show_baseline):
            show()

    def _show_picture(self) -> None:
        """The last picture stays while the next is read, so that a series does not flicker."""
        document, image = self._document, self._document.project.image
        wanted = (
            image,
            document.viewpoint.bands,
            document.viewpoint.clipped,
            document.viewpoint.slice,
        )
        if wanted != self._pictured and (image or not document.reading):
            self._pictured = wanted
            photo = (
                layers.photo(image, document.viewpoint.bands, document.viewpoint.clipped)
                if image
                else None
            )
            self._picture.set(photo)

    def _show_result(self) -> None:
        document, mode = self._document, self.look.mode
        result, truth, scores = document.result, document.project.truth, document.scores
        if isinstance(mode, int) and mode >= len(document.result_styles):
            mode = "classes"  # the new result lacks that class, and the list is about to follow
        self._map = None
        document.worker.drop("map")
        if document.preview:
            self._show_labels(self._result, document.preview.enlarged)
        elif not result or mode == "classes":
            self._show_labels(self._result, result.plane.__getitem__ if result else None)
        elif mode != "errors":
            self._map = Map(result, mode, document.viewpoint.box)
            if result.tiled:
                self._show(self._result, None)
            self._fill_map()
        else:
            errors = layers.errors(result, truth, scores) if truth and scores else None
            self._show(self._result, errors)

    def _fill_map(self) -> None:
        """A few tiles at a time, so that a run never waits for a whole map."""
        shown, worker, seen = self._map, self._document.worker, self._grid.view()[0]
        if not shown or worker.has("map"):
            return

        def done(_: None) -> None:
            self._show(self._result, shown.layer)
            self._fill_map()

        if boxes := shown.unknown(seen.top(), seen.left(), seen.bottom(), seen.right()):
            boxes = boxes[:THREADS] if shown.result.tiled else boxes
            worker.submit("map", "Mapping", partial(shown.fill, boxes), done)

    def _show_truth(self) -> None:
        truth, scores = self._document.project.truth, self._document.scores
        self._show_labels(self._truth, layers.matched(truth, scores) if truth and scores else None)
        if self.look.mode == "errors":
            self._show_result()

    def _show_baseline(self) -> None:
        baseline = self._comparison.baseline
        self._show_labels(self._baseline, baseline.labels.__getitem__ if baseline else None)

    def _show_labels(self, pane: Pane, labels: Labels | None) -> None:
        self._show(pane, layers.classes(labels, self.look.outlines) if labels else None)

    def _show(self, pane: Pane, layer: Layer | None) -> None:
        def shown() -> None:
            assert layer
            self._layers[pane] = layer
            self._paint()

        if not layer:
            self._layers.pop(pane, None)
        self._surfaces[pane].set(layer.fetch if layer else None, shown)

    def _paint(self) -> None:
        document, look = self._document, self.look
        styles = document.styles if document.preview else document.result_styles
        for pane, layer in self._layers.items():
            solid = layer.table is not None or look.outlines
            pane.layer.set_colours(layer.colours(styles))
            pane.layer.setOpacity((1 if solid else look.opacity) * look.shown)
