"""Learns a `SourceModel` from one image's mask or strokes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from segstudio.arrays import Array
from segstudio.pipeline.encoding import EncodedImage, encode_image
from segstudio.pipeline.predictor import fit_predictor
from segstudio.pipeline.solution import Task
from segstudio.progress import Progress, span
from segstudio.spatial.potts import strongest
from segstudio.supervised.calibration import add_source
from segstudio.supervised.labelled_pixels import LabelledPixels
from segstudio.supervised.source import SourceModel


class LearnedLabels(NamedTuple):
    source: SourceModel
    labels: Array  # the given array itself, unless it held strokes
    warnings: list[str]


def learn_labels(
    task: Task, labels: Array, base: SourceModel | None, is_sampled: bool, progress: Progress
) -> LearnedLabels:
    """Add the `labels` of the task's image to `base`, after completing them if they are strokes."""
    task = task.narrowed()
    encoded = encode_image(task, base, labels, is_sampled, span(progress, 0, 0.6))
    is_mask = LabelledPixels([labels[box] for box in encoded.boxes]).is_mask
    drawn = replace(task, strokes=labels)
    if not is_mask and (task.knowledge or base or len(drawn.drawn_classes) > 1):
        labels = _complete_strokes(drawn, encoded, span(progress, 0.6, 0.9))
    progress(0.9, "Learning the classes")
    source = add_source(encoded.tiles, labels, encoded.preparation, encoded.source)
    return LearnedLabels(source, labels, encoded.warnings)


def _complete_strokes(task: Task, encoded: EncodedImage, progress: Progress) -> Array:
    """Return the predicted labels within the encoded boxes, in the image's shape."""
    assert task.strokes is not None
    predictor = fit_predictor(task, encoded, span(progress, 0, 0.5))
    class_ids = np.r_[0, predictor.model.class_ids].astype(np.uint8)
    labels = np.zeros(task.image.shape, np.uint8)
    for box in encoded.boxes:
        prediction = predictor.predict_box(box, span(progress, 0.7, 0.7))
        predicted = class_ids[strongest(prediction.probabilities)]
        labels[box] = np.where(task.strokes[box] > 0, task.strokes[box], predicted)
    return labels
