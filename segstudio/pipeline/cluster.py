"""Clustering any table."""

import numpy as np
from numpy.typing import ArrayLike

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.methods import Clustering, Method, make_method
from segstudio.methods.base import Problem
from segstudio.methods.fit import Classifier, Fit, fit_warnings
from segstudio.methods.samples import Samples
from segstudio.pipeline.histogram import look_up
from segstudio.pipeline.recipe import Recipe
from segstudio.progress import Progress, silent

NARROWEST, WIDEST = 1e-12, 1e14  # ranges of values whose squares float32 can add up


def cluster(
    samples: ArrayLike,
    classes: int,
    *,
    method: str | Method = "fcm",
    start: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    source: ArrayLike | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Fit:
    """Cluster the rows of an (N, features) table, unscaled.

    Centres keep the order of `start`, or else ascend by their mean. `weights` counts each row
    that often, and `source` holds KT-MEC's source centres or CombKM's source rows.
    """
    if classes is None:
        raise InputError("Cannot cluster: give the number of classes.")
    # A recipe checks the numbers. It refuses one class, which scikit-learn expects to work.
    recipe = Recipe(classes=None if classes == 1 else classes, seed=seed)
    classes = recipe.classes or 1
    method = make_method("fcm" if method == "auto" else method)
    if not isinstance(method, Clustering):
        raise InputError(f"The method '{method.name}' needs an image. Use segment().")
    method.check_source(source is not None)
    columns = _table(samples, "samples").T
    features, count = columns.shape
    first = None if start is None else _table(start, "starting centres", features, classes)
    anchors = None if source is None else _table(source, "source rows", features)
    counts = None if weights is None else _table(weights, "weights", 1, count)[:, 0]
    if counts is not None and not (counts.min() >= 0 and counts.any()):
        raise InputError("Cannot use the weights: none may be negative, and not all may be 0.")

    offset = _typical_row(columns)
    rows = slice(None) if counts is None else counts > 0
    blocks = Samples.of(columns[:, rows], None if counts is None else counts[rows], offset)
    figures = (blocks.variance, first, anchors)
    if not all(np.isfinite(given).all() for given in figures if given is not None):
        raise InputError(
            "Cannot cluster: there are missing, infinite or huge values. Leave them out."
        )
    anchors = None if anchors is None else anchors - offset
    problem = Problem(blocks, anchors, seed=recipe.seed, progress=progress)
    classifier = Classifier.fit(method, problem, classes, first, offset, np.ones(features))

    centres, descent = classifier.centres, classifier.descent
    order = np.argsort(centres.mean(1), kind="stable") if first is None else np.arange(classes)
    if counts is None:  # then the blocks hold every row
        found = np.concatenate(blocks.map(lambda block, _: classifier.block_labels(block)))
    else:
        found = classifier.labels(lambda part: columns[:, part], count)
    numbers = np.argsort(order) + 1
    labels = look_up(found, np.r_[0, numbers].astype(np.uint8))
    warnings = fit_warnings(method, descent, classifier.merged, numbers)
    return Fit(
        centres[order],
        labels,
        descent.objective,
        descent.converged,
        warnings,
        classifier,
        order,
        columns,
    )


def _typical_row(columns: Array) -> Array:
    """Actual values near the middle: subtracting them keeps float32 precise."""
    few = np.sort(columns[:, :: max(columns.shape[1] // 1000, 1)], axis=1).astype(float)
    span = np.ptp(few, axis=1).max() if np.isfinite(few).all() else 0
    if span and not NARROWEST <= span <= WIDEST:
        raise InputError(
            f"Cannot cluster values that span {span:.3g}: the limits are {NARROWEST:g} and "
            f"{WIDEST:g}. Convert them to another unit."
        )
    return np.nan_to_num(few[:, few.shape[1] // 2], posinf=0, neginf=0)


def _table(
    values: ArrayLike, name: str, width: int | None = None, rows: int | None = None
) -> Array:
    try:
        table = np.asarray(values)
    except ValueError:
        raise InputError(f"Cannot use the {name}: their rows differ in length.") from None
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or not table.size or table.dtype.kind not in "buif":
        raise InputError(f"Cannot use the {name}: they must be a table of numbers, one row each.")
    wanted = (rows or len(table), width or table.shape[1])
    if table.shape != wanted:
        raise InputError(f"Cannot use the {name}: their shape is {table.shape}, not {wanted}.")
    return table if table.dtype in (np.float32, np.float64) else table.astype(float)
