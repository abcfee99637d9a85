"""The automatic method on an image whose classes differ in value."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segstudio.arrays import Array
from segstudio.auto import levels, rings, values
from segstudio.auto.levels import Levels
from segstudio.auto.planes import Planes, as_planes
from segstudio.auto.values import Labelling, Mended, Model, Prepared
from segstudio.features import FEATURES, FeatureMap
from segstudio.features.base import filled
from segstudio.image import Image, check_size
from segstudio.knowledge import Knowledge
from segstudio.methods.auto import Auto, decided
from segstudio.methods.starts import check_distinct
from segstudio.pipeline.align import align, depth_gain
from segstudio.pipeline.constant_regions import ConstantRegion, find_constant_regions
from segstudio.pipeline.histogram import count_codes
from segstudio.pipeline.numbering import Source, numbers_for, renumbered
from segstudio.pipeline.solution import Choices, Labeller, Piece, Solution, Task
from segstudio.progress import Progress, silent, span

MOST_CLASSES = 8
CONSTANT_STD = 0.02  # in standard deviations of the source


def prepared(image: Image, method: Auto, seed: int) -> tuple[Planes, Prepared]:
    def prepare() -> tuple[Planes, Prepared]:
        planes, candidates = as_planes(image), image.sample(levels.CANDIDATES)
        return planes, values.prepare(
            planes, image.places(image.box), candidates, decided(method.impulses), seed
        )

    return image.remember("prepared", prepare, variant=(method.impulses, seed))


class ValueAlignment(NamedTuple):
    """Knowledge aligned with an image. `masked_image` excludes its `artefact_values`, if any."""

    source: Source
    masked_image: Image | None  # never the image itself, whose cache holds this
    artefact_values: list[Array]


def align_values(image: Image, knowledge: Knowledge, method: Auto, seed: int) -> ValueAlignment:
    """Align `knowledge` with `image`, excluding constant regions whose value fits no class.

    A frame or a saturated area would otherwise attract a class, and distort the noise estimate.
    """

    def align_without(regions: list[ConstantRegion]) -> ValueAlignment:
        fit_image = image
        if regions:
            fit_image = image.excluding(np.logical_or.reduce([region.mask for region in regions]))
        planes, ready = prepared(fit_image, method, seed)
        denoised = planes.restore(ready.survey.columns.T).T
        source = align(knowledge, FEATURES["value"], fit_image, denoised, ready.survey.weights)
        masked_image = fit_image if regions else None
        return ValueAlignment(source, masked_image, [region.value for region in regions])

    def compute_alignment() -> ValueAlignment:
        regions = find_constant_regions(image)
        excluded = _drop_constant_class(regions, knowledge, image)
        alignment = align_without(excluded)
        artefacts = [region for region in regions if not alignment.source.is_typical(region.value)]
        return alignment if artefacts == excluded else align_without(artefacts)

    return image.remember("aligned", compute_alignment, variant=(knowledge, method.impulses, seed))


def _drop_constant_class(
    regions: list[ConstantRegion], knowledge: Knowledge, image: Image
) -> list[ConstantRegion]:
    """If the source has a constant class, return `regions` without the one nearest to it."""
    stds = np.where(knowledge.shares > 0, knowledge.spreads.max(1), np.inf)
    if not regions or stds.min() >= CONSTANT_STD * knowledge.scaling.scale[0]:
        return regions
    centre = depth_gain(knowledge, image) * knowledge.centres[stds.argmin()]
    nearest = min(regions, key=lambda region: np.abs(region.value - centre).sum())
    return [region for region in regions if region is not nearest]


def ranked_fits(
    task: Task, method: Auto, progress: Progress, most: int = MOST_CLASSES
) -> list[Levels]:
    """One fit for the number of classes that was asked for, or one for each number, best first."""
    classes, seed = task.recipe.classes, task.recipe.seed
    survey = prepared(task.image, method, seed)[1].survey
    light = decided(method.light)
    distinct = distinct_pixels(task.image, classes or most)
    if classes:
        check_distinct(classes, distinct)
        return [levels.find_levels(survey, classes, light, seed, progress)]
    merits: dict[Levels, float] = {}
    for count in range(min(2, distinct), min(distinct, most) + 1):
        step = span(progress, (count - 1) / most, count / most)
        fit = levels.find_levels(survey, count, light, seed, step)
        merits[fit] = levels.merit(survey, fit)
        if count >= len(max(merits, key=merits.__getitem__).classes.means) + 2:
            break
    return sorted(merits, key=merits.__getitem__, reverse=True)


def distinct_pixels(image: Image, enough: int) -> int:
    """How many different pixels there are, counted only as far as is `enough`."""
    for limit in (2000, 4_000_000):
        found = np.unique(image.table[:, image.sample(limit)], axis=1).shape[1]
        if found >= enough:
            break
    return int(found)


def solve_by_value(task: Task, method: Auto, progress: Progress) -> Solution:
    """Fit Gaussian classes to the image's values, starting from the task's knowledge if any."""
    progress(0, "Measuring the noise")
    fit_task, source = task, None
    if task.knowledge:
        source, masked_image, _ = align_values(task.image, task.knowledge, method, task.recipe.seed)
        fit_task = replace(task, image=masked_image or task.image)
    class_count = task.recipe.classes
    if source and class_count in (None, len(source.present), np.count_nonzero(source.taught)):
        return _solve_from_source(task, fit_task, method, source, span(progress, 0.4, 1))
    fit, *others = ranked_fits(fit_task, method, span(progress, 0.1, 0.4))
    model = model_of(fit_task, method, fit)
    runners_up = [len(other.classes.means) for other in others[:2]]
    step = span(progress, 0.4, 1)
    solution = labelled(task, method, model, step, "value", runners_up, fit_task.image)
    numbers = numbers_for(solution.centres, solution.centres.mean(1), source)
    return renumbered(solution, numbers, source)


def _solve_from_source(
    task: Task, fit_task: Task, method: Auto, source: Source, progress: Progress
) -> Solution:
    """Refit the source's present classes to the image of `fit_task`, and label that of `task`."""
    planes, ready = prepared(fit_task.image, method, task.recipe.seed)
    means = planes.project(source.centres)
    even = levels.settle(ready.survey, means[source.present], 2)
    model = model_of(fit_task, method, levels.with_light(ready.survey, even, decided(method.light)))

    # The samples can miss a rare class, so an absent one stays in the model at its aligned centre.
    # One that lies between two others would only collect their mixed pixels.
    indices = source.present
    if task.recipe.classes != len(indices):
        absent = np.setdiff1d(np.flatnonzero(source.taught), indices)
        triples = rings.betweens(model.classes.add_classes(means[absent]))
        count = len(indices)
        mixed = {middle - count for a, middle, b in triples if max(a, b) < count <= middle}
        absent = np.delete(absent, sorted(mixed))
        model = replace(model, classes=model.classes.add_classes(means[absent]))
        indices = np.r_[indices, absent]

    solution = labelled(task, method, model, progress, fit_image=fit_task.image)
    solution = renumbered(solution, indices + 1, source)
    counts = count_codes(solution.labels.ravel())
    matches = {number: match for number, match in solution.matches.items() if counts[number]}
    assert solution.choices
    return replace(
        solution, matches=matches, choices=replace(solution.choices, classes=len(matches))
    )


def model_of(task: Task, method: Auto, fit: Levels) -> Model:
    ready = prepared(task.image, method, task.recipe.seed)[1]
    return values.model_of(ready, fit, task.recipe.smoothing, decided(method.rings))


def labelled(
    task: Task,
    method: Auto,
    model: Model,
    progress: Progress,
    by: str = "value",
    runners_up: Sequence[int] = (),
    fit_image: Image | None = None,
) -> Solution:
    """Label the task's image with a `model` that was fitted to it, or to its part `fit_image`.

    `by` names the features for the user.
    """
    image = task.image
    fit_image = fit_image or image
    feature_set = FEATURES["value"]
    count = len(model.classes.means)
    check_size("the automatic method with this many classes", *image.shape, count)
    planes, ready = prepared(fit_image, method, task.recipe.seed)

    def preprocess(piece: Piece) -> Mended:
        channels = planes.of(filled(piece.image))
        mended = Mended.of(channels, piece.image.valid, ready.stuck, piece.places)
        if fit_image is not image:  # an artefact's likelihood must not outweigh its neighbours'
            low = np.minimum(planes.values.min((1, 2)), model.classes.means.min(0))
            high = np.maximum(planes.values.max((1, 2)), model.classes.means.max(0))
            mended.values.clip(low[:, None, None], high[:, None, None], out=mended.values)
        return mended

    mended = ready.mended if fit_image is image else preprocess(Piece.whole(image))
    done = values.label(mended, model, progress)
    centres = planes.restore(model.classes.means)
    unit = np.linalg.norm(np.linalg.pinv(planes.mix)) / np.sqrt(len(planes.values))
    choices = Choices(
        features=by,
        classes=count,
        runners_up=list(runners_up),
        noise=float(np.sqrt(ready.noise / image.bands) * unit),
        light=model.light is not None,
        impulses=ready.mended.impulses is not None,
        rings=bool(done.triples),
    )
    settled = replace(model, triples=done.triples)

    def solution(image: Image, done: Labelling) -> Solution:
        features = feature_set.of(image, silent)
        if choices.light or choices.impulses:
            table = done.values.reshape(len(done.values), -1)
            features = FeatureMap(lambda where: planes.restore(table[:, where].T).T, features.names)
        beliefs, changes = done.beliefs, done.changes
        return Solution.of_beliefs(beliefs, centres, feature_set, features, changes, choices)

    def label(piece: Piece, progress: Progress) -> Solution:
        return solution(piece.image, values.label(preprocess(piece), settled, progress))

    return replace(solution(image, done), elsewhere=lambda _: Labeller(label, model.halo))
