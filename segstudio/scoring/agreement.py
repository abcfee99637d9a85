"""Agreement with a truth. Every score follows from the confusion matrix."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import scipy

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.parallel import slices
from segstudio.progress import beat

MAX_VALUES = 1024


@dataclass(frozen=True, eq=False)
class Scores:
    """`confusion[i, j]` counts the pixels of `truth_values[i]` that got `label_values[j]`.

    `matches`, `dice` and `iou` go by truth value. A truth class left without a label has no match.
    """

    error: float
    area_error: float
    nmi: float
    rand_index: float
    adjusted_rand: float
    pixels: int
    dice: dict[int, float]
    iou: dict[int, float]
    matches: dict[int, int]
    truth_values: list[int]
    label_values: list[int]
    confusion: Array

    def as_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return asdict(self) | {"confusion": self.confusion.tolist()}


def compare(
    labels: Array, truth: Array, void: int | None = None, class_values: Sequence[int] = ()
) -> Scores:
    """Score integer `labels` after the best one-to-one matching with the classes of `truth`.

    Truth pixels equal to `void` are left out. So is label 0, which means no data, unless the
    other labels are fewer than the truth's classes: such labels are counted from 0.
    `class_values` gives the truth value of each label from 1. If it has all of the truth's values,
    it replaces the matching, so that swapped classes count as errors.
    """
    truth_values, label_values, table = _count_pairs(truth.ravel(), labels.ravel())
    table[truth_values == void] = 0
    has_data = label_values != 0
    if table[:, has_data].any(0).sum() >= table.any(1).sum():
        table[:, ~has_data] = 0
    rows, columns = table.any(1), table.any(0)
    if not rows.any():
        raise InputError(f"Nothing to score: every pixel of the truth has the void value {void}.")
    return _scores(table[rows][:, columns], truth_values[rows], label_values[columns], class_values)


def compare_own(
    labels: Array, truth: Array, void: int | None = None, class_values: Sequence[int] = ()
) -> Scores:
    """`compare` for labels that segstudio made, in which 0 is surely no class."""
    if labels.all():
        return compare(labels, truth, void, class_values)
    return compare(labels[labels > 0], truth[labels > 0], void, class_values)


def _count_pairs(truth: Array, labels: Array) -> tuple[Array, Array, Array]:
    """The possible values of each, and how often each pair occurs."""
    (rows, down), (columns, across) = _codes(truth, "truth"), _codes(labels, "label image")
    table = np.zeros(len(rows) * len(columns), np.int64)
    for part in slices(len(truth), 2**20):
        beat()
        pairs = down[part].astype(np.intp) * len(columns) + across[part]
        table += np.bincount(pairs, minlength=len(table))
    return rows, columns, table.reshape(len(rows), len(columns))


def _codes(values: Array, what: str) -> tuple[Array, Array]:
    if values.min() >= 0 and values.max() < 256:
        return np.arange(int(values.max()) + 1), values.astype(np.uint8, copy=False)
    found = np.unique(values)
    if len(found) > MAX_VALUES:
        raise InputError(f"The {what} has {len(found)} classes; at most {MAX_VALUES} are scored.")
    return found, np.searchsorted(found, values)


def _scores(
    table: Array, truth_values: Array, label_values: Array, class_values: Sequence[int]
) -> Scores:
    total, in_truth, in_labels = int(table.sum()), table.sum(1), table.sum(0)
    if np.isin(truth_values, class_values).all():
        expected = np.array([class_values.index(value) + 1 for value in truth_values.tolist()])
        rows, columns = np.nonzero(expected[:, None] == label_values)
    else:
        rows, columns = scipy.optimize.linear_sum_assignment(table, maximize=True)
    hits, claimed = np.zeros(len(table)), np.zeros(len(table))
    hits[rows], claimed[rows] = table[rows, columns], in_labels[columns]
    unmatched = total - claimed.sum()
    names = truth_values.tolist()
    rand_index, adjusted_rand = _rand(table)
    return Scores(
        error=float(1 - hits.sum() / total),
        area_error=float((np.abs(claimed - in_truth).sum() + unmatched) / (2 * total)),
        nmi=_nmi(table),
        rand_index=rand_index,
        adjusted_rand=adjusted_rand,
        pixels=total,
        dice=dict(zip(names, (2 * hits / (in_truth + claimed)).tolist(), strict=True)),
        iou=dict(zip(names, (hits / (in_truth + claimed - hits)).tolist(), strict=True)),
        matches=dict(zip(truth_values[rows].tolist(), label_values[columns].tolist(), strict=True)),
        truth_values=names,
        label_values=label_values.tolist(),
        confusion=table,
    )


def _nmi(table: Array) -> float:
    """Mutual information over the geometric mean of the two entropies."""
    if 1 in table.shape:
        return float(table.size == 1)
    truth, labels, joint = (
        scipy.special.entr(counts / table.sum()).sum()
        for counts in (table.sum(1), table.sum(0), table)
    )
    return float(np.clip((truth + labels - joint) / np.sqrt(truth * labels), 0, 1))


def _rand(table: Array) -> tuple[float, float]:
    """The plain and the adjusted index. Python's integers hold pair counts of any size."""
    both, truth, labels, every = (
        sum(count * (count - 1) // 2 for count in np.ravel(counts).tolist())
        for counts in (table, table.sum(1), table.sum(0), table.sum())
    )
    if both == truth == labels:
        return 1.0, 1.0
    chance = truth * labels / every
    adjusted = (both - chance) / ((truth + labels) / 2 - chance)
    return 1 - (truth + labels - 2 * both) / every, adjusted
