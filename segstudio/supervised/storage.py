"""Converts between a `SourceModel` and its record in a knowledge file."""

from functools import lru_cache
from typing import Any

import numpy as np

from segstudio.errors import InputError
from segstudio.knowledge import PackedArray, SupervisedRecord
from segstudio.supervised.autocontext import CONTEXT_MAP_COUNT
from segstudio.supervised.backbone import BACKBONE_NAME, CHANNEL_COUNT
from segstudio.supervised.conditioning import EXPERT_COUNT, SourceSummary
from segstudio.supervised.features import Layout
from segstudio.supervised.normalization import MAX_COMPONENTS, Normalization
from segstudio.supervised.perceptron import Perceptron
from segstudio.supervised.runtime import WEIGHTS_NAME
from segstudio.supervised.source import SourceModel
from segstudio.supervised.statistics import Moments, Prototypes, Statistics
from segstudio.supervised.tone import SLICE_COUNT, Histograms


def pack_source(source: SourceModel) -> SupervisedRecord:
    arrays = {"value_moments": source.statistics.value_moments}
    for name, moments in (("all", source.statistics.moments), ("border", source.border)):
        arrays[f"{name}_first"] = moments.first
        arrays[f"{name}_second"] = moments.second[np.triu_indices(len(moments.second))]
    groups: dict[str, Any] = {
        "prototype": source.prototypes,
        "histogram": source.histograms,
        "perceptron": source.perceptron,
        "second": source.second_perceptron,
    }
    for prefix, group in groups.items():
        if group:
            arrays |= {f"{prefix}_{name}": values for name, values in group._asdict().items()}
    arrays |= {"fractions": source.summary.fractions, "reliability": source.summary.reliability}
    return SupervisedRecord(
        weights=WEIGHTS_NAME,
        backbone=BACKBONE_NAME if source.patch_size else None,
        patch_size=source.patch_size,
        class_ids=tuple(source.class_ids.tolist()),
        source_count=source.source_count,
        density=float(source.summary.density),
        second_trust=source.second_trust,
        noise_variance=source.noise_variance,
        centre=tuple(source.normalization.centre.tolist()),
        mixing=tuple(map(tuple, source.normalization.mixing.tolist())),
        arrays={name: PackedArray.from_array(values) for name, values in arrays.items()},
    )


@lru_cache(maxsize=4)  # a batch applies one record to many images
def unpack_source(record: SupervisedRecord) -> SourceModel:
    arrays = {name: packed.to_array() for name, packed in record.arrays.items()}

    def unpack_moments(name: str) -> Moments:
        first = arrays[f"{name}_first"]
        second = np.empty((first.shape[1],) * 2, np.float32)
        rows, columns = np.triu_indices(len(second))
        second[rows, columns] = second[columns, rows] = arrays[f"{name}_second"]
        return Moments(first, second)

    def unpack_perceptron(prefix: str) -> Perceptron:
        return Perceptron(*(arrays[f"{prefix}_{name}"] for name in Perceptron._fields))

    mixing = np.array(record.mixing)
    return SourceModel(
        class_ids=np.array(record.class_ids),
        source_count=record.source_count,
        normalization=Normalization(np.array(record.centre), mixing, np.zeros(len(mixing))),
        patch_size=record.patch_size,
        second_trust=record.second_trust,
        noise_variance=record.noise_variance,
        second_perceptron=unpack_perceptron("second") if "second_hidden_biases" in arrays else None,
        layout=_get_layout(record),
        statistics=Statistics(unpack_moments("all"), arrays["value_moments"]),
        border=unpack_moments("border"),
        prototypes=Prototypes(*(arrays[f"prototype_{name}"] for name in Prototypes._fields)),
        histograms=Histograms(*(arrays[f"histogram_{name}"] for name in Histograms._fields)),
        perceptron=unpack_perceptron("perceptron"),
        summary=SourceSummary(
            np.float32(record.density), arrays["fractions"], arrays["reliability"]
        ),
    )


def check_record(record: SupervisedRecord, band_count: int, class_count: int) -> None:
    """Raise an `InputError` with the cause if this release cannot apply `record`."""
    for name, available in ((record.weights, WEIGHTS_NAME), (record.backbone, BACKBONE_NAME)):
        if name not in (available, None):
            raise InputError(
                f"it needs the weights {name!r}, which this release lacks. Update segstudio"
            )
    class_ids = list(record.class_ids)
    checks = {
        "class_ids": class_ids == sorted(set(class_ids)) and class_ids[-1] <= class_count,
        "centre": len(record.centre) == band_count,
        "mixing": [len(row) for row in record.mixing]
        == [band_count] * min(band_count, MAX_COMPONENTS),
        "patch_size": (record.patch_size is None) == (record.backbone is None),
    }
    for name, shape in _list_shapes(record).items():
        checks[f"arrays.{name}"] = name in record.arrays and record.arrays[name].shape == shape
    for name, is_valid in checks.items():
        if not is_valid:
            raise InputError(
                f"it is damaged at supervised.{name} (it does not match the other values)"
            )
    try:
        unpack_source(record).classifiers  # noqa: B018 (it factorizes the moments)
    except np.linalg.LinAlgError:
        raise InputError(
            "it is damaged at supervised.arrays (the moments are inconsistent)"
        ) from None


def _get_layout(record: SupervisedRecord) -> Layout:
    return Layout(CHANNEL_COUNT if record.backbone else 1, len(record.mixing))


def _list_shapes(record: SupervisedRecord) -> dict[str, tuple[int, ...]]:
    layout, class_count = _get_layout(record), len(record.class_ids)
    column_count, value_count = layout.column_count, 1 + layout.colour_count
    local_count = column_count - layout.backbone_count
    lengths = {name: packed.shape[-1] for name, packed in record.arrays.items() if packed.shape}
    prototype_shape = class_count, lengths.get("prototype_weights", 0)
    input_count = layout.filter_columns.stop - layout.detail_start + 1

    def list_perceptron_shapes(prefix: str, input_count: int) -> dict[str, tuple[int, ...]]:
        count = lengths.get(f"{prefix}_hidden_biases", 0)
        shapes = (count, input_count), (count,), (class_count, count), (class_count,)
        return dict(zip((f"{prefix}_{name}" for name in Perceptron._fields), shapes, strict=True))

    second = list_perceptron_shapes("second", input_count + CONTEXT_MAP_COUNT * class_count)
    return {
        "value_moments": (2, class_count, value_count, value_count),
        "all_first": (class_count, column_count),
        "all_second": (column_count * (column_count + 1) // 2,),
        "border_first": (class_count, local_count),
        "border_second": (local_count * (local_count + 1) // 2,),
        "prototype_centres": (*prototype_shape, column_count),
        "prototype_weights": prototype_shape,
        "prototype_radii": (2,),
        **{f"histogram_{name}": (class_count, SLICE_COUNT) for name in Histograms._fields},
        **list_perceptron_shapes("perceptron", input_count),
        **(second if "second_hidden_biases" in record.arrays else {}),
        "fractions": (class_count,),
        "reliability": (EXPERT_COUNT, class_count),
    }
