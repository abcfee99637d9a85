"""Making knowledge from clustering, from labels or from a result."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.features import FEATURES
from segstudio.image import Image
from segstudio.knowledge import Example, Knowledge, SupervisedRecord
from segstudio.methods import Auto
from segstudio.parallel import one_blas_thread
from segstudio.pipeline.encoding import get_source
from segstudio.pipeline.label_learning import learn_labels
from segstudio.pipeline.matching import (
    COLOUR_BANDS,
    has_opaque_alpha,
)
from segstudio.pipeline.one_piece import check_knowledge, fitted, is_tiled, on_sample
from segstudio.pipeline.plan import features_for
from segstudio.pipeline.probe import choose_features
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.result import Result
from segstudio.pipeline.sampling import CONTEXT_PATCH, montage, share_of
from segstudio.pipeline.solution import Task
from segstudio.pipeline.sources import with_samples
from segstudio.pipeline.summary import check_alike, draw, kind_of, list_styles, summarised
from segstudio.progress import Progress, repeated, silent, span
from segstudio.supervised.source import SourceModel
from segstudio.supervised.storage import pack_source

MONTAGE_PIXELS = 8_000_000


def from_result(
    result: Result, sources: Sequence[str] = (), progress: Progress = silent
) -> Knowledge:
    """Keep a result's classes. Strokes are added to the knowledge that they corrected."""
    task, sampled = result.task, result.sampled
    base, has_strokes = task.knowledge, task.strokes is not None
    if base and not has_strokes and base.supervised and len(base.classes) == len(result.classes):
        renamed = zip(base.classes, result.classes, strict=True)
        classes = tuple(known.model_copy(update=dict(style)) for known, style in renamed)
        return base.model_copy(update={"classes": classes})
    base = base if has_strokes else None  # the result's own classes say more
    progress(0, "Learning")
    image, name, record = sampled.task.used, base.features if base else sampled.features, None
    is_learned = isinstance(task.recipe.method, Auto) and task.recipe.features != "value"
    if has_strokes and (is_learned or (base and base.supervised)):
        with one_blas_thread(), repeated(progress) as step:
            source = learn_labels(task, result.plane, get_source(task), result.tiled, step)[0]
            name = name if base else _choose_feature_set(task, span(step, 1, 1))
        record = _pack_if_complete(source, base)
    return summarised(
        [draw(image, FEATURES[name], sampled.plane, 1)],
        FEATURES[name],
        sampled.task,
        sources or [image.name],
        result.classes,
        centres=None if has_strokes else result.centres,
        supervised=record,
        base=base,
    )


def by_clustering(
    images: Iterable[Image], count: int, recipe: Recipe, progress: Progress = silent
) -> Knowledge:
    """Cluster `count` images as one. They are read in turn, and large ones give a sample."""
    pieces: list[Image] = []
    for index, image in enumerate(images):
        progress(0.2 * index / count, "Reading")
        if pieces:
            check_alike(kind_of(pieces[0]), pieces[0].name, image)
        pieces.append(image if count == 1 else share_of(image, MONTAGE_PIXELS // count))
    task, method = Task(montage(pieces), recipe), recipe.method
    if method.source and recipe.features == "auto":
        recipe = recipe.changed(features=features_for(recipe, task.used.bands, None).name)
    task = replace(task, recipe=recipe.changed(method=method.without_source()))
    result = fitted(task, span(progress, 0.2, 1))
    learned = from_result(result, [piece.name for piece in pieces])
    return with_samples(learned, result) if method.source == "samples" else learned


def from_labels(
    pairs: Iterable[tuple[Image, Array]],
    count: int,
    recipe: Recipe,
    base: Knowledge | None = None,
    progress: Progress = silent,
) -> Knowledge:
    """Learn from `count` images with checked labels, in which 0 is unlabelled; add to `base`."""
    is_learned = recipe.features in ("auto", "deep") or bool(base and base.supervised)
    recipe = recipe.changed(method="auto")
    knowledge, source, notes = base, None, dict[str, None]()
    samples, names, first, has_masks_only = [], [], None, not base
    for index, (whole, labels) in enumerate(pairs):
        step = span(progress, index / count, (index + 1) / count)
        task = Task(whole, recipe, knowledge, labels)
        if not (knowledge or recipe.bands) and has_opaque_alpha(whole):
            task = replace(task, recipe=recipe.changed(bands=COLOUR_BANDS))
        if knowledge:
            check_knowledge(knowledge, task.used, recipe.features if base else "auto")
        name = knowledge.features if knowledge else _choose_feature_set(task, span(step, 0, 0.1))
        if first:
            check_alike(kind_of(first.used), first.image.name, task.used)
        if is_learned:
            with one_blas_thread():
                source, learned_labels, new_notes = learn_labels(
                    replace(task, strokes=None),
                    labels,
                    source or get_source(task),
                    is_tiled(task),
                    span(step, 0.1, 0.9),
                )
            notes |= dict.fromkeys(new_notes)
            has_masks_only &= learned_labels is labels
            labels = learned_labels
        task = replace(task, strokes=labels)
        if is_tiled(task):
            task = on_sample(task, name, CONTEXT_PATCH * FEATURES[name].zoom, span(step, 0.9, 1))
        if task.strokes is None:
            raise InputError(f"Cannot learn from {whole.name}: no pixel with data is labelled.")
        first, image = first or task, task.used
        valid_labels = task.strokes if image.valid is None else task.strokes * image.valid
        samples.append(draw(image, FEATURES[name], valid_labels, count))
        names.append(image.name)
        styles = list_styles(base, max(int(part.labels.max()) for part in samples))
        # The next image is matched to the bands and the pixel size of this knowledge.
        knowledge = summarised(
            samples,
            FEATURES[name],
            first,
            names,
            styles,
            supervised=_pack_if_complete(source, base),
            base=base,
        )
    for note in notes:
        warnings.warn(note, stacklevel=3)
    assert knowledge
    if is_learned and has_masks_only:
        return knowledge.model_copy(update={"mask_values": tuple(range(1, len(styles) + 1))})
    return knowledge


def relearn_examples(
    knowledge: Knowledge, examples: Sequence[Example], progress: Progress
) -> Knowledge:
    """Replace the labelled `examples` of format version 1 by what is learned from them."""
    source = None
    with one_blas_thread(), repeated(progress) as step:
        for index, example in enumerate(examples):
            pixels, labels = example.arrays()
            task = Task(Image(pixels), Recipe())
            is_sampled = is_tiled(replace(task, strokes=labels))
            part = span(step, index / len(examples), (index + 1) / len(examples))
            source = learn_labels(task, labels, source, is_sampled, part)[0]
    assert source
    record = pack_source(source)
    return knowledge.model_copy(update={"supervised": record, "deep": bool(record.backbone)})


def _choose_feature_set(task: Task, progress: Progress) -> str:
    """Name the features of the class centres, which the published methods start from."""
    name = task.recipe.features
    return name if name in FEATURES else choose_features(task.used, progress)


def _pack_if_complete(
    source: SourceModel | None, base: Knowledge | None
) -> SupervisedRecord | None:
    """Return None if `source` lacks a class that `base` knows only by its centre."""
    known = np.flatnonzero(base.shares if base else []) + 1
    return pack_source(source) if source and np.isin(known, source.class_ids).all() else None
