"""Summing labelled samples up as knowledge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segstudio.arrays import Array
from segstudio.classes import ClassStyle, default_style
from segstudio.errors import InputError
from segstudio.features import FeatureSet
from segstudio.features.base import moments
from segstudio.image import Image
from segstudio.knowledge import Knowledge, KnownClass, SupervisedRecord
from segstudio.pipeline.matching import get_band_names, get_pixel_size
from segstudio.pipeline.solution import Task
from segstudio.progress import silent

CLASS_SAMPLES = 20_000


@dataclass(frozen=True, eq=False)
class Drawn:
    """(features, n) samples of one image, with their labels and the pixels that each stands for."""

    columns: Array
    labels: Array
    weights: Array


def draw(image: Image, feature_set: FeatureSet, labels: Array, sources: int) -> Drawn:
    """Sample each class apart, so that a rare one is not missed."""
    flat = labels.ravel()
    rng = np.random.default_rng(0)
    chosen = []
    weights = []
    for number in range(1, int(flat.max()) + 1):
        members = np.flatnonzero(flat == number)
        count = min(max(CLASS_SAMPLES // sources, 100), len(members))
        chosen.append(rng.choice(members, count, replace=False))
        weights.append(np.full(count, len(members) / max(count, 1)))
    where = np.concatenate(chosen)
    return Drawn(feature_set.of(image, silent).at(where), flat[where], np.concatenate(weights))


def _stand_ins(knowledge: Knowledge, weight: float) -> Drawn:
    """Two samples per class with its mean, spread and share."""
    rows = np.vstack([knowledge.centres + sign * knowledge.spreads for sign in (-1, 1)])
    numbers = np.tile(np.arange(len(knowledge.classes)) + 1, 2)
    weights = np.tile(knowledge.shares, 2) * weight / 2
    return Drawn(rows.T[:, weights > 0], numbers[weights > 0], weights[weights > 0])


def summarised(
    drawn: Sequence[Drawn],
    feature_set: FeatureSet,
    task: Task,
    sources: Sequence[str],
    styles: Sequence[ClassStyle],
    *,
    centres: Array | None = None,
    supervised: SupervisedRecord | None = None,
    base: Knowledge | None = None,
) -> Knowledge:
    image = task.used
    if base:
        check_alike(f"{base.bands} band(s) of {base.pixel_type}", "the knowledge", image)
        each = sum(float(part.weights.sum()) for part in drawn) / len(drawn)
        drawn = [*drawn, _stand_ins(base, each * len(base.sources))]
        sources = [*base.sources, *sources]
    columns = np.hstack([part.columns for part in drawn])
    labels = np.concatenate([part.labels for part in drawn])
    weights = np.concatenate([part.weights for part in drawn])
    classes = []
    for number, style in enumerate(styles, 1):
        own = labels == number
        kept = own if own.any() else ~own
        mean, spread = moments(columns[:, kept], weights[kept])
        classes.append(
            KnownClass(
                name=style.name,
                colour=style.colour,
                share=min(weights[own].sum() / weights.sum(), 1),
                centre=tuple(mean if centres is None else centres[number - 1]),
                spread=tuple(spread),
            )
        )
    return Knowledge(
        sources=tuple(sources),
        bands=image.bands,
        chosen_bands=task.bands,
        source_bands=task.image.bands if task.bands else None,
        band_names=base.band_names if base else get_band_names(task.image, task.bands),
        pixel_size=base.pixel_size if base else get_pixel_size(task.image),
        pixel_type=image.pixels.dtype.name,
        pixel_spread=float(image.table[:, image.sample(20_000)].std(dtype=float)),
        features=feature_set.name,
        scaling=feature_set.scaling(columns, weights),
        classes=tuple(classes),
        mask_values=base.mask_values if base else (),
        deep=bool(supervised and supervised.backbone),
        supervised=supervised,
    )


def list_styles(base: Knowledge | None, class_count: int) -> list[ClassStyle]:
    """Return the styles of the classes of `base`, and default ones up to `class_count`."""
    styles = (
        [ClassStyle(name=known.name, colour=known.colour) for known in base.classes] if base else []
    )
    return styles + [default_style(number) for number in range(len(styles) + 1, class_count + 1)]


def kind_of(image: Image) -> str:
    return f"{image.bands} band(s) of {image.dtype.name}"


def check_alike(kind: str, name: str, image: Image) -> None:
    if kind != kind_of(image):
        raise InputError(
            f"Cannot learn from {name} and {image.name} together: one has {kind}, "
            f"the other {kind_of(image)}."
        )
