"""The Python interface: it takes paths or arrays, and hands checked input to the pipeline."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from segstudio.about import Reading
from segstudio.arrays import Array
from segstudio.classes import MAX_CLASSES
from segstudio.errors import InputError
from segstudio.image import Image, check_same_size
from segstudio.io.given import Input, Source, as_image, as_knowledge, as_mask, as_truth, without
from segstudio.io.read import FilePath, read_image
from segstudio.knowledge import Knowledge
from segstudio.methods import Method
from segstudio.pipeline.masks import checked_strokes
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.result import Result
from segstudio.pipeline.segment import run
from segstudio.pipeline.solution import Task
from segstudio.pipeline.truths import truth_as_labels, truth_values
from segstudio.progress import Progress, repeated, silent, span
from segstudio.scoring import Scores, compare, compare_own

__all__ = ["learn", "read_image", "score", "segment"]


def segment(
    image: Source,
    classes: int | None = None,
    *,
    method: str | Method = "auto",
    features: str = "auto",
    bands: Sequence[int] | None = None,
    strokes: Input | None = None,
    knowledge: Knowledge | FilePath | None = None,
    exclude: Input | None = None,
    reading: Reading | None = None,
    smoothness: float | None = None,
    min_region: int = 0,
    seed: int = 0,
    progress: Progress = silent,
) -> Result:
    """Segment a file, an (H, W) or (H, W, bands) array, or whatever else `read_image` takes.

    `strokes` marks examples with class numbers, 0 elsewhere. `knowledge` carries classes over from
    other images. Pixels where `exclude` is not 0 count nowhere. `bands` are counted from 1.
    `progress(done, doing)` may raise to cancel.
    """
    recipe = Recipe(
        method=method,
        features=features,
        bands=bands,
        classes=classes,
        smoothness=smoothness,
        min_region=min_region,
        seed=seed,
    )
    knowledge = as_knowledge(knowledge)
    opening = span(progress, 0, 0)
    opened = without(as_image(image, reading, opening), exclude, opening)
    drawn = None
    if strokes is not None:
        mask, name = as_mask(strokes, "the strokes", opening)
        drawn = checked_strokes(mask, name, opened)
        if drawn is None and mask.any():
            raise InputError(f"Cannot use {name}: they mark no pixel that holds data.")
    return run(Task(opened, recipe, knowledge, drawn), progress)


def learn(
    image: Input | Image | Iterable[Input | Image],
    classes: int | None = None,
    *,
    labels: Input | Sequence[Input] | None = None,
    truth: Input | Sequence[Input] | None = None,
    void: int | None = None,
    knowledge: Knowledge | FilePath | None = None,
    method: str | Method = "auto",
    features: str = "auto",
    bands: Sequence[int] | None = None,
    exclude: Input | None = None,
    reading: Reading | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Knowledge:
    """Learn classes from one image or a list, by clustering or from one mask per image.

    In `labels`, 0 is unlabelled and classes keep their numbers. In `truth`, every value but `void`
    is a class, and they are numbered from 1 in ascending order. Masks add to `knowledge`.
    One `exclude` holds for all images.
    """
    from segstudio.pipeline.learn import by_clustering, from_labels  # `segment` starts without

    recipe = Recipe(method=method, features=features, bands=bands, classes=classes, seed=seed)
    images = _listed(image)
    if not images:
        raise InputError("Cannot learn: no image was given.")
    if sum(given is not None for given in (classes, labels, truth)) > 1:
        raise InputError("Learn from labels, from a truth or from a number of classes: give one.")
    base = as_knowledge(knowledge)
    sources = (without(as_image(one, reading), exclude) for one in images)
    if labels is None and truth is None:
        if base:
            raise InputError("Only labels or a truth can be added to knowledge, not a clustering.")
        with repeated(progress) as step:
            return by_clustering(sources, len(images), recipe, step)

    masks = _listed(truth if labels is None else labels)
    if len(masks) != len(images):
        raise InputError(f"Cannot learn: {len(images)} image(s) came with {len(masks)} mask(s).")
    values = None if truth is None else _truth_values(masks, void, span(progress, 0, 0))
    if base and values is not None and np.isin(values, base.mask_values).all():
        values = np.array(base.mask_values)
    elif base and values is not None and len(values) != len(base.classes):
        raise InputError(
            f"Cannot add this truth: it has {len(values)} classes, and the knowledge "
            f"{len(base.classes)}. Give it as labels, numbered as in the knowledge."
        )

    def pairs() -> Iterator[tuple[Image, Array]]:
        for opened, given in zip(sources, masks, strict=True):
            if values is None:
                mask, name = as_mask(given, "the mask")
            else:
                mask, name, left_out = as_truth(given, void)
                mask = truth_as_labels(mask, values, left_out)
            checked = checked_strokes(mask, name, opened)
            if checked is None:
                raise InputError(f"Cannot learn from {name}: it labels no pixel that holds data.")
            yield opened, checked

    with repeated(progress) as step:
        learned = from_labels(pairs(), len(images), recipe, base, step)
    if values is None:
        return learned
    return learned.model_copy(update={"mask_values": tuple(values.tolist())})


def score(labels: Input | Result, truth: Input, void: int | None = None) -> Scores:
    """Compare labels with a truth, leaving out the truth's `void` pixels and those without data."""
    found, name = as_mask(labels.labels if isinstance(labels, Result) else labels, "the labels")
    right, truth_name, void = as_truth(truth, void)
    check_same_size(truth_name, right.shape, name, found.shape)
    if isinstance(labels, Result):
        return compare_own(found, right, void, labels.mask_values)
    return compare(found, right, void)


def _listed(given: Any) -> list[Input]:
    return list(given) if isinstance(given, list | tuple | Iterator) else [given]


def _truth_values(masks: Sequence[Input], void: int | None, progress: Progress) -> Array:
    """The values of all masks together, so that a class missing from one keeps its number."""
    truths = (as_truth(mask, void, progress) for mask in masks)
    values = np.unique(np.concatenate([truth_values(mask, own) for mask, _, own in truths]))
    if len(values) > MAX_CLASSES:
        raise InputError(f"Cannot learn {len(values)} classes: the limit is {MAX_CLASSES}.")
    return values
