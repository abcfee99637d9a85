"""Fitting each family of published methods, so that all label pixels in the same way."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import scipy

from segstudio.arrays import Array
from segstudio.features import FeatureMap
from segstudio.features.base import Where, filled
from segstudio.image import Image, check_size
from segstudio.methods import Clustering
from segstudio.methods.base import Descent
from segstudio.methods.coclustering import CoClustering, Partition
from segstudio.methods.fit import Classifier
from segstudio.methods.local import Grid, Local
from segstudio.methods.nearest import Vote
from segstudio.methods.samples import scaled_block
from segstudio.methods.starts import check_distinct
from segstudio.parallel import slices, thread_map
from segstudio.pipeline.histogram import as_codes, look_up
from segstudio.pipeline.plan import Plan
from segstudio.pipeline.solution import stored
from segstudio.progress import Progress, span
from segstudio.spatial.potts import strongest

EXACT_VOTES = 2**19  # pixels
LABELLED_AT_ONCE = 16 * 2001  # not a power of two: see `block_slices`


class Labelled(NamedTuple):
    labels: Array  # (H, W), from 1
    soft: Callable[[Where], Array]

    @classmethod
    def of(cls, memberships: Array) -> Labelled:
        """From (C, H, W) memberships."""
        return cls(strongest(memberships), stored(memberships))


@dataclass(frozen=True, eq=False)
class Fitted:
    """`apply` labels any image like the fitted one, and looks `halo` pixels around each."""

    centres: Array
    fit: Descent | Partition
    apply: Callable[[Image, FeatureMap, Progress], Labelled]
    halo: int = 0
    merged: list[tuple[int, int]] = field(default_factory=list)
    own: Labelled | None = None  # of the fitted image, if the fit has labelled that already

    @classmethod
    def of(
        cls, classifier: Classifier, apply: Callable[[Image, FeatureMap, Progress], Labelled]
    ) -> Fitted:
        return cls(classifier.centres, classifier.descent, apply, merged=classifier.merged)


def coded(features: FeatureMap) -> tuple[Array, Array] | None:
    """One integer feature as codes and their levels, whose histogram stands for the pixels."""
    return as_codes(features.at(slice(None))[0]) if len(features.names) == 1 else None


def _classifier(method: Clustering, plan: Plan, progress: Progress) -> Classifier:
    problem = replace(plan.problem, progress=progress)
    return Classifier.fit(method, problem, plan.classes, plan.start, plan.offset, plan.scale)


def by_centres(method: Clustering, plan: Plan, progress: Progress) -> Fitted:
    classifier = _classifier(method, plan, progress)

    def apply(image: Image, features: FeatureMap, progress: Progress) -> Labelled:
        if found := coded(features):
            codes, levels = found
            labels = look_up(codes, classifier.labels(lambda part: levels[None, part], len(levels)))
        else:
            labels = classifier.labels(features.at, image.table.shape[1], progress)
        return Labelled(
            labels.reshape(image.shape), lambda where: classifier.memberships(features.at(where))
        )

    return Fitted.of(classifier, apply)


def cleaned(method: Local, image: Image, features: FeatureMap, progress: Progress) -> FeatureMap:
    """The features as the method is to see them, with data mirrored into the gaps."""
    check_size(f"{image.name} with these features", *image.shape, len(features.names))
    planes = features.at(slice(None)).reshape(-1, *image.shape)
    whole = np.moveaxis(filled(Image(np.moveaxis(planes, 0, 2), image.valid)), 2, 0)
    table = np.array([method.cleaned(plane, progress).ravel() for plane in whole])
    return FeatureMap.of(table, features.names)


def with_neighbours(
    method: Local, plan: Plan, image: Image, features: FeatureMap, progress: Progress
) -> Fitted:
    """`features` are the `cleaned` ones."""

    def grid(image: Image, features: FeatureMap) -> Grid:
        check_size(f"{method.title} on {image.name}", *image.shape, method.planes(plan.classes))
        block = scaled_block(features.at(slice(None)), plan.offset, plan.scale)
        valid = np.ones(image.shape, bool) if image.valid is None else image.valid
        return Grid(block.reshape(-1, *image.shape), valid.astype("f4"), -plan.offset / plan.scale)

    first = _classifier(method.first_stage, plan, span(progress, 0, 0.2))
    soft, fit = method.settle(grid(image, features), first.descent, span(progress, 0.2, 1))

    def apply(piece: Image, features: FeatureMap, progress: Progress) -> Labelled:
        own = grid(piece, cleaned(method, piece, features, span(progress, 0, 0.2)))
        soft = method.settle(own, fit, span(progress, 0.2, 1), frozen=True)[0]
        return Labelled.of(soft)

    fitted = Fitted.of(replace(first, descent=fit), apply)
    return replace(fitted, halo=method.halo, own=Labelled.of(soft))


def on_sample(
    method: CoClustering, plan: Plan, image: Image, features: FeatureMap, progress: Progress
) -> Fitted:
    seed, classes, source = plan.problem.seed, plan.classes, plan.problem.source
    rows = np.ascontiguousarray(features.at(image.sample(method.sample, seed)).T / plan.scale)
    check_distinct(classes, len(np.unique(rows, axis=0)))
    if source is not None:
        source = source[:: math.ceil(len(source) / method.sample)] + plan.offset / plan.scale
        check_distinct(classes, len(source))
    found = method.partition(rows, source, classes, seed, progress)
    vote = found.soft
    if isinstance(vote, Vote) and image.valid_count > EXACT_VOTES:
        vote = replace(vote, rough=True)
    members = [rows[found.labels == k] for k in range(classes)]
    centres = np.array([(own if len(own) else rows).mean(0) for own in members])
    order = np.arange(classes)
    if plan.start is not None:  # the start is of no use to these methods, but names the classes
        gaps = scipy.spatial.distance.cdist(plan.start / plan.scale, centres)
        named = scipy.optimize.linear_sum_assignment(gaps)[1]
        order = np.r_[named, np.setdiff1d(order, named)]

    def apply(image: Image, features: FeatureMap, progress: Progress) -> Labelled:
        soft = np.empty((classes, image.table.shape[1]), np.float32)
        zeros = np.zeros_like(plan.scale)

        def fill(part: slice) -> None:
            soft[:, part] = vote(scaled_block(features.at(part), zeros, plan.scale).T)[order]

        check_size(f"{method.title} on {image.name}", *image.shape, classes)
        thread_map(fill, slices(soft.shape[1], LABELLED_AT_ONCE), progress, "Labelling")
        return Labelled.of(soft.reshape(classes, *image.shape))

    return Fitted(centres[order] * plan.scale, found, apply)
