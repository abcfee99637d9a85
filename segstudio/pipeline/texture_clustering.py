"""The automatic method on an image whose classes differ in texture."""

import math
from dataclasses import replace

import numpy as np

from segstudio.arrays import Array
from segstudio.auto import textures
from segstudio.auto.borders import Borders, sharpened
from segstudio.auto.patchwork import compacted, one_hot, regions
from segstudio.auto.textures import View
from segstudio.errors import InputError
from segstudio.features import FeatureMap, FeatureSet
from segstudio.features.base import filled
from segstudio.features.texture import Texture, measure_texture
from segstudio.filters import blur_all, enlarge
from segstudio.image import check_size
from segstudio.pipeline.align import align
from segstudio.pipeline.numbering import Source, numbers_for, renumbered
from segstudio.pipeline.solution import Choices, Labeller, Piece, Solution, Task
from segstudio.progress import Progress, silent, span
from segstudio.spatial.potts import strongest

KNOWN_CLASS_COST = 0.45  # lower than for an unknown class, since the source vouches for it


def solve_by_texture(
    task: Task, feature_set: FeatureSet, view: View, progress: Progress
) -> Solution:
    image, recipe, classes = task.image, task.recipe, task.recipe.classes
    features = feature_set.of(image, span(progress, 0, 0.05))
    zoom = feature_set.zoom
    rows, columns = (
        ((np.arange(cells) + 0.5) * view.cell * zoom).astype(int).clip(max=side - 1)
        for side, cells in zip(image.shape, view.patchwork.planes.shape[1:], strict=True)
    )
    where = (rows[:, None] * image.shape[1] + columns).ravel()
    table = features.at(where)

    source, starts, others = None, [], []
    if task.knowledge:
        source = align(task.knowledge, feature_set, image, table, np.ones(len(where)))
        starts = [_nearest_known(table, (len(rows), len(columns)), source)]
        classes = classes or _count_known(view, starts[0])
    elif not classes:
        classes, *others = textures.rank_counts(view, recipe.seed, span(progress, 0.05, 0.3))
    if not view.grid.grey.any() and classes > 1:
        raise InputError(f"Cannot find {classes} classes: the data has only one value.")
    check_size("the automatic method with this many classes", *image.shape, classes)
    labels = textures.find_regions(view, classes, recipe.seed, starts, span(progress, 0.3, 0.6))

    changes: list[float] = []
    fine = sharpened(
        view, labels, int(labels.max()), recipe.smoothing, changes, span(progress, 0.6, 1)
    )
    beliefs = enlarge(fine, view.grid.cell * zoom, image.shape)
    # Deep inside a region, no neighbour leaks into the features.
    inside = blur_all(one_hot(labels, len(beliefs)), 3).reshape(len(beliefs), -1) ** 6
    members = inside.astype(float)
    members /= members.sum(1, keepdims=True)
    centres = members @ table.T
    brightness = members @ image.table[:, where].mean(0, float)
    window = view.cell * zoom * textures.WINDOW_CELLS
    choices = Choices(feature_set.name, len(beliefs), others[:2], window=round(window))
    found = Solution.of_beliefs(beliefs, centres, feature_set, features, changes, choices)
    able = replace(found, elsewhere=lambda _: texture_labeller(found, view, fine, recipe.smoothing))
    return renumbered(able, numbers_for(centres, brightness, source), source)


def texture_labeller(found: Solution, view: View, fine: Array, smoothness: float) -> Labeller:
    """Learn the textures from `found`, whose beliefs on the view's `fine` grid are given."""
    feature_set, classes, factor = found.feature_set, len(fine), view.factor
    coarse = view.patchwork.discriminant(strongest(textures.pooled(fine, factor)), classes)
    borders = Borders.fit(view, strongest(fine), classes)
    zoom = feature_set.zoom
    names = found.features.names

    def label(piece: Piece, progress: Progress) -> Solution:
        image = piece.image
        grid = measure_texture(filled(image), zoom, span(progress, 0, 0.6), view.grid)
        labels = regions(textures.pooled(coarse.evidence(grid.standardised), factor))
        beliefs = enlarge(one_hot(labels, classes), factor, grid.shape)
        beliefs = borders.placed(grid, beliefs, smoothness, [], span(progress, 0.6, 1))
        beliefs = enlarge(beliefs, grid.cell * zoom, image.shape)
        if isinstance(feature_set, Texture):
            return found.on_piece(beliefs, feature_set.on(grid, image.shape))
        # Other features only describe the classes, so they wait until a map asks for them.
        features = FeatureMap(lambda where: feature_set.of(image, silent).at(where), names)
        return found.on_piece(beliefs, features)

    return Labeller(label, 16 * math.ceil(max(feature_set.halo, 6 * view.cell * zoom) / 16))


def _nearest_known(table: Array, shape: tuple[int, int], source: Source) -> Array:
    """Label each cell with its nearest source class."""
    smooth = blur_all(table.reshape(-1, *shape), 1.0).reshape(len(table), -1)
    return compacted(source.gaps(smooth.T).argmin(1)).reshape(shape)


def _count_known(view: View, labels: Array) -> int:
    """How many of the source's classes in `labels` this image really tells apart."""
    patchwork, costs = view.patchwork, {}
    for count in range(int(labels.max()), 0, -1):
        labels = patchwork.refined(patchwork.merged(labels, count), 2)
        costs[count] = patchwork.cost(labels) + KNOWN_CLASS_COST * count
    return min(costs, key=costs.__getitem__)
