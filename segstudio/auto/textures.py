"""Deciding whether, and at which scale, regions differ in texture; and finding them."""

from dataclasses import dataclass, replace

import numpy as np

from segstudio.arrays import Array
from segstudio.auto.noise import middle
from segstudio.auto.patchwork import (
    BORDER_COST,
    Patchwork,
    border_share,
    compacted,
    disagreement,
    overlaid,
    rough_labels,
)
from segstudio.features.gabor_bank import ORIENTATIONS
from segstudio.features.texture import FILTERS, TextureGrid, shrunk_colours
from segstudio.filters import blur, blur_all, pool
from segstudio.parallel import thread_map
from segstudio.progress import Progress, span

CELLS = 56  # along a side, at the coarsest scale
WINDOW_CELLS = 4  # cells across the window in which a texture is told
MOST_CLASSES = 12
CLASS_COST = 5.0  # description length per cell, times the root of the number of classes


@dataclass(frozen=True, eq=False)
class View:
    """Texture features pooled over `factor` × `factor` cells of a grid."""

    grid: TextureGrid
    factor: float
    patchwork: Patchwork

    @property
    def fineness(self) -> float:
        """1 at the coarsest scale. Fine cells are for small regions, which have long borders."""
        return self.patchwork.border_cost / BORDER_COST

    def components(self, sigma: float) -> Array:
        return self.patchwork.slow_components(sigma * self.fineness)

    @property
    def cell(self) -> float:
        """Pixels of the grid's picture per side of a pooled cell."""
        return self.factor * self.grid.cell


@dataclass(frozen=True, eq=False)
class Verdict:
    """What a quick segmentation at one scale saves: on all features, on energies, on directions."""

    view: View
    overall: float
    energy: float
    direction: float
    regions: Array  # the labels, with 0 outside the part that was judged
    resolved: bool  # whether the regions are much larger than the cells

    @property
    def is_caption(self) -> bool:
        """Whether only a small patch at the top or the bottom stands out, as a scale bar does."""
        sizes = np.bincount(self.regions.ravel())[1:]
        odd = ((self.regions > 0) & (self.regions != sizes.argmax() + 1)).sum(1)
        rim = len(odd) // 4
        return bool(
            odd.sum() < 0.12 * sizes.sum() and odd[rim : len(odd) - rim].sum() < 0.2 * odd.sum()
        )


def pooled(planes: Array, factor: float) -> Array:
    return blur_all(np.array([pool(plane, factor) for plane in planes]), 0.5)


def view_of(grid: TextureGrid, cell: float) -> View:
    factor = max(cell / grid.cell, 1)
    planes = pooled(grid.standardised, factor)
    planes -= planes.mean((1, 2), keepdims=True)
    fineness = np.clip(factor * grid.cell / coarsest_cell(grid), 0.35, 1)
    return View(grid, factor, Patchwork(planes, BORDER_COST * float(fineness)))


def coarsest_cell(grid: TextureGrid) -> float:
    return float(max(np.sqrt(grid.grey.size) / CELLS, min(2, min(grid.grey.shape) / 16), 1))


def detail_share(pixels: Array, zoom: int) -> float:
    """The share of the variance that lies in fine detail. Without any there is no texture."""
    grey = np.mean(shrunk_colours(pixels, zoom)[0], axis=0)
    calm = blur(grey / (np.ptp(grey) or 1), 0.8)
    return float((calm - blur(calm, 6)).var() / (calm.var() + 1e-30))


def judge(view: View) -> Verdict:
    """Edges of flat regions raise the energies too, but in no direction more than another."""
    planes = middle(view.patchwork.planes, 80)
    planes = planes - planes.mean((1, 2), keepdims=True)
    whole = replace(view.patchwork, planes=planes)
    energies = replace(whole, planes=planes[: len(FILTERS)])
    scales = planes[: 4 * ORIENTATIONS].reshape(4, ORIENTATIONS, *planes.shape[1:])
    scales = scales - scales.mean(1, keepdims=True)
    directions = replace(whole, planes=scales.reshape(-1, *planes.shape[1:]))
    labels = rough_labels(
        whole.slow_components(2.2 * view.fineness)[:10], 10, np.random.default_rng(0)
    )
    many = whole.refined(whole.merged(whole.refined(labels, 1), 6), 2)
    few = whole.refined(whole.merged(many, 3), 2)
    direction = max(map(directions.gain, (many, few, whole.merged(few, 2))))
    overall = whole.gain(few)
    regions = np.zeros(view.patchwork.planes.shape[1:], np.uint8)
    middle(regions, 80)[:] = few
    resolved = overall > 2 and border_share(few) < 0.06
    return Verdict(view, overall, energies.gain(few), direction, regions, resolved)


def grain_contrast(residual: Array, verdict: Verdict) -> float:
    """How much the regions differ in the autocorrelation of what flat classes leave unexplained.

    Noise has the same grain everywhere, however strong it is in each class. Textures do not.
    """
    rows, columns = (
        (np.arange(2, side - 2) / verdict.view.cell).astype(int).clip(max=cells - 1)
        for side, cells in zip(residual.shape, verdict.regions.shape, strict=True)
    )
    regions = verdict.regions[rows][:, columns].ravel()
    height, width = residual.shape
    residual = residual - blur(residual, 4)

    def products(y: int, x: int) -> Array:
        pairs = residual[2:-2, 2:-2] * residual[2 + y : height - 2 + y, 2 + x : width - 2 + x]
        return np.bincount(regions, pairs.ravel())[1:]

    lags = [(y, x) for y in range(3) for x in range(-2, 3) if (y, x) > (0, 0)]
    correlations = np.array([products(*lag) for lag in lags]) / (products(0, 0) + 1e-30)
    sizes = np.bincount(regions)[1:]
    apart = correlations - np.average(correlations, 1, sizes)[:, None]
    return float(np.average((apart**2).sum(0), weights=sizes))


def best_scale(grid: TextureGrid, progress: Progress) -> Verdict:
    """Halve the cells while the regions are not resolved: they may be small and many."""
    cell, verdicts = coarsest_cell(grid), list[Verdict]()
    while not verdicts or (cell >= max(grid.cell, 2) * 0.7 and not verdicts[-1].resolved):
        progress(len(verdicts) / 4, "Looking for texture")
        verdicts.append(judge(view_of(grid, cell)))
        cell /= 2
    # Finer cells always fit a little better, so they must be clearly better.
    return max(verdicts, key=lambda v: v.direction + v.overall / 4 + 0.8 * np.log2(v.view.cell))


def find_regions(
    view: View, classes: int, seed: int, starts: list[Array], progress: Progress
) -> Array:
    """The cheapest labelling from `starts` and others, some with extra classes that are merged."""
    patchwork = view.patchwork

    def attempts(sigma: float) -> list[Array]:
        components, rng = view.components(sigma), np.random.default_rng(seed)
        plans = ((classes, classes + 1), (2 * classes + 2,) * 2, (3 * classes + 4, 2 * classes + 6))
        return [rough_labels(components[:kept], count, rng) for count, kept in plans]

    def finished(labels: Array) -> tuple[float, Array]:
        if labels.max() > classes:
            labels = patchwork.merged(patchwork.refined(labels, 1), classes + 2)
            labels = patchwork.merged(patchwork.refined(labels, 2), classes)
        labels = compacted(patchwork.refined(labels, 4))
        return patchwork.free_cost(labels) + 10 * (classes - int(labels.max())), labels

    rough = thread_map(attempts, (1.5, 2.2, 3.0), span(progress, 0, 0.2), "Finding textures")
    candidates = [*starts, *(labels for made in rough for labels in made)]
    found = []
    for turn in range(3):
        found += thread_map(
            finished, candidates, span(progress, (turn + 1) / 4, (turn + 2) / 4), "Finding textures"
        )
        found.sort(key=lambda pair: pair[0])
        best = found[0][1]
        # Where two labellings disagree, each may have a part right: overlay them, and merge again.
        rivals = [labels for _, labels in found if disagreement(best, labels) > 0.04][:3]
        candidates = [overlaid(best, labels) for labels in (*rivals, *starts)]
    return best


def rank_counts(view: View, seed: int, progress: Progress) -> list[int]:
    """Numbers of classes, best first, from merging many classes down one by one."""
    if not view.grid.grey.any():
        return [1]
    patchwork, counts = view.patchwork, range(MOST_CLASSES, 0, -1)

    def descend(sigma: float) -> list[float]:
        components = view.components(sigma)[:18]
        labels = patchwork.refined(rough_labels(components, 22, np.random.default_rng(seed)), 1)
        costs = []
        for count in counts:
            labels = patchwork.refined(patchwork.merged(labels, count), 2)
            costs.append(patchwork.free_cost(labels))
        return costs

    costs = np.min(thread_map(descend, (1.5, 2.2), progress, "Counting textures"), axis=0)
    # What the last, surely needless classes save shows what chance gives on a small image.
    chance = max(2 * float(np.median(np.diff(costs[:5]))) - 1.2, 0)
    ranked = np.array(counts)[
        np.argsort(costs + CLASS_COST * np.sqrt(counts) + chance * np.array(counts))
    ]
    return [int(count) for count in ranked if count >= 2]
