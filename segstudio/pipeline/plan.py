"""Where a published method starts, given strokes, knowledge or only a number of classes."""

from dataclasses import dataclass, replace

import numpy as np

from segstudio.arrays import Array
from segstudio.features import FEATURES, FeatureMap, FeatureSet
from segstudio.knowledge import Knowledge
from segstudio.methods import KTMEC, Auto
from segstudio.methods.base import Problem
from segstudio.methods.samples import Samples
from segstudio.methods.starts import choose_start
from segstudio.pipeline.align import align, unaligned
from segstudio.pipeline.automatic import count_classes
from segstudio.pipeline.numbering import Source
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.solution import Task
from segstudio.pipeline.sources import source_rows
from segstudio.pipeline.value_clustering import align_values
from segstudio.progress import Progress


@dataclass(frozen=True, eq=False)
class Plan:
    """All centres are unscaled. `numbers` are the labels of the fitted centres, if known ahead."""

    problem: Problem
    offset: Array
    scale: Array
    classes: int
    start: Array | None = None
    numbers: Array | None = None
    source: Source | None = None


def features_for(recipe: Recipe, bands: int, knowledge: Knowledge | None) -> FeatureSet:
    """The features that a published method will see; refuse those that it cannot use.

    Left to itself it takes the pixels' values, or Gabor magnitudes if these are too few.
    """
    method, classes = recipe.method, recipe.classes or 2
    name = knowledge.features if knowledge else recipe.features
    if name in ("auto", "deep"):
        name = "value" if bands >= method.features_needed(classes) else "gabor"
    method.check_features(FEATURES[name].count(bands), classes)
    return FEATURES[name]


def make_plan(
    task: Task,
    feature_set: FeatureSet,
    features: FeatureMap,
    columns: Array,
    weights: Array,
    progress: Progress,
) -> Plan:
    """Plan a fit to (features, n) samples of the image."""
    if task.knowledge:
        return _from_knowledge(task, feature_set, columns, weights)
    scaling = feature_set.scaling(columns, weights)
    classes = task.recipe.classes
    offset, scale = np.array(scaling.offset), np.array(scaling.scale)
    problem = Problem(Samples.of(columns, weights, offset, scale), seed=task.recipe.seed)
    if task.strokes is None:
        classes = classes or count_classes(task, feature_set.name, progress)
        return Plan(problem, offset, scale, classes)
    drawn = np.flatnonzero(task.strokes)
    marks = task.strokes.ravel()[drawn]
    named = np.unique(marks)
    start = np.array([features.at(drawn[marks == mark]).mean(1, float) for mark in named])
    unnamed = np.setdiff1d(np.arange(1, max(classes or 0, 2, int(named[-1])) + 1), named)
    numbers = np.concatenate([named, unnamed[: max((classes or 2) - len(named), 0)]])
    return Plan(problem, offset, scale, len(numbers), start, numbers)


def _from_knowledge(task: Task, feature_set: FeatureSet, columns: Array, weights: Array) -> Plan:
    knowledge = task.knowledge
    classes = task.recipe.classes
    method = task.recipe.method
    assert knowledge
    adapts = not isinstance(method, KTMEC) or (method.adapt and method.transfers)
    source = unaligned(knowledge)
    if adapts and feature_set.name == "value":
        source, _, artefact_values = align_values(task.image, knowledge, Auto(), 0)
        for value in artefact_values:
            is_data = (columns != value[:, None]).any(0)
            columns, weights = columns[:, is_data], weights[is_data]
    elif adapts:
        source = align(knowledge, feature_set, task.image, columns, weights)
    offset = np.array(feature_set.scaling(columns, weights).offset)
    scale = source.scale
    pools = method.source == "samples"  # as published: only the class numbers follow the source
    rows = source_rows(knowledge, task.image) if pools else source.centres[source.taught]
    anchors, present = (rows - offset) / scale, source.present
    problem = Problem(Samples.of(columns, weights, offset, scale), anchors, seed=task.recipe.seed)
    plan = Plan(problem, offset, scale, classes or len(present), source=source)
    if pools or not adapts:
        return plan
    start, same = source.centres[present], plan.classes == len(present)
    if not same:
        start = choose_start(problem, plan.classes) * scale + offset
        paired, partners = source.pair(start)
        start[paired] = source.centres[partners]
    # A source's textures may be merged or split. By value, a lower J would lose a rare class.
    if isinstance(method, KTMEC) and classes and feature_set.name != "value":
        better = method.better_start(problem, (start - offset) / scale)
        if better is not None:
            return replace(plan, start=better * scale + offset)
    return replace(plan, start=start, numbers=present + 1 if same else None)
