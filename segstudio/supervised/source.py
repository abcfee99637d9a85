"""What is learned from labelled images. It holds no pixels, and further images can be added."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from segstudio.arrays import Array
from segstudio.supervised import classifiers
from segstudio.supervised.autocontext import fix_noise_input
from segstudio.supervised.conditioning import SourceSummary
from segstudio.supervised.evidence import SourceClassifiers
from segstudio.supervised.features import Layout
from segstudio.supervised.normalization import Normalization
from segstudio.supervised.perceptron import Perceptron
from segstudio.supervised.runtime import get_hyperparameters
from segstudio.supervised.statistics import Moments, Prototypes, Statistics
from segstudio.supervised.tone import Histograms

# Indices in `SourceSummary.reliability`.
LINEAR_EXPERT, JOINT_EXPERT, GAUSSIAN_EXPERT, PERCEPTRON_EXPERT = range(4)
BACKBONE_NEIGHBOUR_EXPERT = 5


@dataclass(frozen=True, eq=False)
class SourceModel:
    """Row i of every per-class array belongs to the label `class_ids[i]`."""

    class_ids: Array  # ascending
    source_count: int
    normalization: Normalization
    patch_size: float | None  # in pixels; None without the backbone
    layout: Layout
    statistics: Statistics
    border: Moments  # at class borders, without the backbone's columns
    prototypes: Prototypes
    histograms: Histograms
    perceptron: Perceptron  # with a noise input; see `autocontext`
    second_perceptron: Perceptron | None  # from the latest mask that showed all classes
    second_trust: float  # 0..1, from how much more closely than the network it followed that mask
    summary: SourceSummary
    noise_variance: float  # of brightness
    # The perceptron's rows and weights. They are never saved; `merging` replaces them when absent.
    training_set: tuple[Array, Array] | None = field(default=None, repr=False)

    @cached_property
    def classifiers(self) -> SourceClassifiers:
        settings = get_hyperparameters(self.summary.density)
        regions = classifiers.fit_region_classifiers(np, self.layout, self.statistics, settings)
        neighbours = classifiers.build_neighbour_classifier(self.layout, self.prototypes)
        return SourceClassifiers(regions, fix_noise_input(self.perceptron, 0), neighbours)


def remove_backbone(source: SourceModel) -> SourceModel:
    """Return the model that the same labels give without the backbone: one column of zeros."""
    start = source.layout.backbone_count - 1

    def clear_columns(values: Array) -> Array:
        return values[..., start:] * (np.arange(values.shape[-1] - start) > 0)

    first, second = source.statistics.moments
    moments = Moments(clear_columns(first), clear_columns(clear_columns(second).T))
    centres, weights, radii = source.prototypes
    reliability = source.summary.reliability.copy()
    reliability[JOINT_EXPERT], reliability[BACKBONE_NEIGHBOUR_EXPERT] = (
        reliability[LINEAR_EXPERT],
        0,
    )
    return replace(
        source,
        patch_size=None,
        layout=source.layout._replace(backbone_count=1),
        statistics=source.statistics._replace(moments=moments),
        prototypes=Prototypes(clear_columns(centres), weights, radii),
        summary=source.summary._replace(reliability=reliability),
    )
