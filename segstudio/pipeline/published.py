"""Segmenting with a published method."""

import math
from dataclasses import replace

import numpy as np

from segstudio.arrays import Array
from segstudio.features import FeatureMap, FeatureSet
from segstudio.image import Image, check_size
from segstudio.methods import Clustering, Method
from segstudio.methods.coclustering import CoClustering
from segstudio.methods.fit import fit_warnings
from segstudio.methods.local import Local
from segstudio.pipeline import fitting
from segstudio.pipeline.constant_regions import solve_inside_frame
from segstudio.pipeline.fitting import Fitted, Labelled
from segstudio.pipeline.histogram import count_codes
from segstudio.pipeline.numbering import numbers_for, renumbered
from segstudio.pipeline.plan import Plan, features_for, make_plan
from segstudio.pipeline.solution import Labeller, Piece, Solution, Task, stored
from segstudio.pipeline.sources import stand_in_warning
from segstudio.progress import Progress, span
from segstudio.spatial import mean_field
from segstudio.spatial.potts import first_beliefs, strongest

FIT_PIXELS = 2**18  # more hardly moves a centre
FIT_VALUES = 2**23


def solve(task: Task, method: Method, progress: Progress) -> Solution:
    """Fit on the histogram or on a sample of the pixels, then label them all."""
    return solve_inside_frame(task, lambda inner_task: _solve(inner_task, method, progress))


def _solve(task: Task, method: Method, progress: Progress) -> Solution:
    image, recipe = task.image, task.recipe
    method.check_source(task.knowledge is not None)
    feature_set = features_for(recipe, image.bands, task.knowledge)
    features = feature_set.of(image, span(progress, 0, 0.3))
    plan, fitted = _fit(task, feature_set, features, span(progress, 0.3, 0.7))

    def finished(own: Labelled, image: Image, features: FeatureMap, progress: Progress) -> Solution:
        found = Solution(*own, fitted.centres, feature_set, features)
        return _smoothed(found, image, recipe.smoothing, progress) if recipe.smoothing else found

    def label(piece: Piece, progress: Progress) -> Solution:
        features = feature_set.like(piece.image, image, span(progress, 0, 0.5))
        own = fitted.apply(piece.image, features, span(progress, 0.5, 0.8))
        return finished(own, piece.image, features, span(progress, 0.8, 1))

    own = fitted.own or fitted.apply(image, features, span(progress, 0.7, 0.85))
    numbers = plan.numbers
    if numbers is None:
        by_value = feature_set.name == "value"
        brightness = fitted.centres.mean(1) if by_value else _brightness(own, image)
        numbers = numbers_for(fitted.centres, brightness, plan.source)
    smoothing_halo = 16 * math.ceil(1 + recipe.smoothing) if recipe.smoothing else 0
    halo = feature_set.halo + smoothing_halo + 16 * math.ceil(fitted.halo / 16)
    found = replace(
        finished(own, image, features, span(progress, 0.85, 1)),
        objective=fitted.fit.objective,
        converged=fitted.fit.converged,
        warnings=_warnings(task, fitted, numbers),
        elsewhere=lambda _: Labeller(label, halo),
    )
    return renumbered(found, numbers, plan.source)


def _fit(
    task: Task, feature_set: FeatureSet, features: FeatureMap, progress: Progress
) -> tuple[Plan, Fitted]:
    image, method, rest = task.image, task.recipe.method, span(progress, 0.25, 1)
    if isinstance(method, Local):
        features = fitting.cleaned(method, image, features, span(progress, 0, 0))
    progress(0, "Choosing starting centres")
    columns, weights = _weighted_samples(image, features)
    plan = make_plan(task, feature_set, features, columns, weights, span(progress, 0, 0.25))
    if isinstance(method, Local):
        return plan, fitting.with_neighbours(method, plan, image, features, rest)
    if isinstance(method, CoClustering):
        method.check_features(len(features.names), plan.classes)
        return plan, fitting.on_sample(method, plan, image, features, rest)
    assert isinstance(method, Clustering)
    return plan, fitting.by_centres(method, plan, rest)


def _weighted_samples(image: Image, features: FeatureMap) -> tuple[Array, Array]:
    if coded := fitting.coded(features):
        codes, levels = coded
        counts = count_codes(codes if image.valid is None else codes[image.valid.ravel()])
        return levels[None, counts > 0], counts[counts > 0]
    columns = features.at(image.sample(min(FIT_PIXELS, FIT_VALUES // len(features.names))))
    return columns, np.full(columns.shape[1], image.valid_count / columns.shape[1])


def _brightness(own: Labelled, image: Image) -> Array:
    """The mean value of each class."""
    where = image.sample(20_000)
    soft = own.soft(where) + 1e-20
    return (soft * image.table[:, where].mean(0, float)).sum(1) / soft.sum(1)


def _warnings(task: Task, fitted: Fitted, numbers: Array) -> list[str]:
    method = task.recipe.method
    found = fit_warnings(method, fitted.fit, fitted.merged, numbers)
    if method.source == "samples" and task.knowledge and not task.knowledge.samples:
        found.append(stand_in_warning(method.name))
    return found


def _smoothed(solution: Solution, image: Image, smoothness: float, progress: Progress) -> Solution:
    """Let neighbours outvote a pixel. No membership is so low that they cannot."""
    check_size("smoothing with this many classes", *image.shape, len(solution.centres))
    evidence = solution.soft(slice(None)).reshape(-1, *image.shape)
    evidence /= evidence.sum(0) + 1e-30
    np.log(evidence + 0.02, out=evidence)
    sigma, weight = 0.7 + 0.8 * smoothness, 9 * np.sqrt(smoothness)
    beliefs = mean_field(
        evidence, sigma, weight, 6, first_beliefs(evidence, 0, 1), image.valid, None, progress
    )
    return replace(solution, labels=strongest(beliefs), soft=stored(beliefs))
