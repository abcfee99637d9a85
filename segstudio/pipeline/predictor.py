"""Fits the supervised path's model to a task, and turns its predictions into solutions."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from segstudio.arrays import Array
from segstudio.features import FEATURES
from segstudio.image import Box, Image
from segstudio.methods import Auto
from segstudio.parallel import one_blas_thread
from segstudio.pipeline import automatic, doubt
from segstudio.pipeline.encoding import EncodedImage, encode_image, get_source
from segstudio.pipeline.numbering import renumbered
from segstudio.pipeline.sampling import join_boxes
from segstudio.pipeline.solution import Choices, Piece, Solution, Task
from segstudio.progress import Progress, silent, span
from segstudio.spatial.potts import mean_field, neighbourhood
from segstudio.supervised import fitting
from segstudio.supervised.calibration import add_source
from segstudio.supervised.encoding import TileEncoder
from segstudio.supervised.misfit import score_misfit
from segstudio.supervised.model import Model
from segstudio.supervised.prediction import Prediction, predict

CENTRE_SAMPLE_COUNT = 8000
CONTRADICTION_WINDOW = (
    33  # pixels around a stroke, in which a contradicted clustering is not learned
)
POTTS_WEIGHT, POTTS_STEP_COUNT = 6, 4  # the weight is per unit of smoothness above 1


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted model with the image, the strokes and the smoothness of its task."""

    task: Task
    model: Model
    encoder: TileEncoder
    cache: fitting.CoarseCache

    def predict_box(self, box: Box, progress: Progress) -> Prediction:
        return predict(
            self.model,
            self.encoder,
            box,
            self.task.strokes,
            smoothness=self.task.recipe.smoothing,
            progress=progress,
            cache=self.cache,
        )

    def label_piece(self, piece: Piece, progress: Progress) -> Solution:
        if piece.box:
            return self.build_solution(piece.image, self.predict_box(piece.box, progress))
        return self.build_solution(piece.image, predict(self.model, piece.image, progress=progress))

    def build_solution(self, image: Image, prediction: Prediction) -> Solution:
        """Return the solution of `image`, which is what `prediction` covers."""
        knowledge, class_ids = self.task.knowledge, self.model.class_ids
        probabilities = _smooth(prediction.probabilities, self.task.recipe.smoothing, image.valid)
        feature_set = FEATURES["value"]
        features, indices = feature_set.of(image, silent), image.sample(CENTRE_SAMPLE_COUNT)
        weights = probabilities.reshape(len(class_ids), -1)[:, indices].astype(float) ** 4 + 1e-100
        centres = weights @ features.at(indices).T / (weights.sum(1, keepdims=True) + 1e-300)
        choices = Choices("taught examples" if knowledge else "strokes", len(class_ids))
        solution = Solution.of_beliefs(probabilities, centres, feature_set, features, [], choices)
        model, novelty = self.model, prediction.novelty
        solution = replace(solution, misfit=lambda _: score_misfit(model, image, novelty))
        return renumbered(solution, class_ids, None, len(knowledge.classes) if knowledge else 0)


def fit_model(task: Task, progress: Progress = silent, is_sampled: bool = False) -> Model:
    """Fit a model to the task's chosen bands, or if `is_sampled` to a sample of a large image."""
    with one_blas_thread():
        return encode_and_fit(task.narrowed(), is_sampled, progress)[0].model


def encode_and_fit(
    task: Task, is_sampled: bool, progress: Progress
) -> tuple[Predictor, EncodedImage]:
    """The task's bands are already chosen."""
    encoded = encode_image(task, get_source(task), task.strokes, is_sampled, span(progress, 0, 0.7))
    return fit_predictor(task, encoded, span(progress, 0.7, 1)), encoded


def fit_predictor(task: Task, encoded: EncodedImage, progress: Progress) -> Predictor:
    tiles, preparation, source = encoded.tiles, encoded.preparation, encoded.source
    if task.knowledge and not source:
        labels = _apply_centres(task, encoded.boxes, span(progress, 0, 0))
        source = add_source(tiles, labels, preparation, None) if labels.any() else None
    cache: fitting.CoarseCache = {}
    model = fitting.fit_model(tiles, preparation, source, task.strokes, progress, cache)
    return Predictor(task, model, encoded.encoder, cache)


def _smooth(probabilities: Array, smoothness: float, valid: Array | None) -> Array:
    if smoothness <= 1:
        return probabilities
    log_probabilities, weight = np.log(probabilities + 0.02), POTTS_WEIGHT * (smoothness - 1)
    sigma = neighbourhood(smoothness)
    return mean_field(log_probabilities, sigma, weight, POTTS_STEP_COUNT, probabilities, valid)


def _apply_centres(task: Task, boxes: list[Box], progress: Progress) -> Array:
    """Label `boxes` by knowledge from clustering, except where it misfits or strokes disagree."""
    strokes, method = task.strokes, task.recipe.method
    assert strokes is not None and isinstance(method, Auto)
    if len({strokes[box].shape for box in boxes}) > 1:  # the tiles of an image in memory
        boxes = [task.image.box]
    sample = Task(
        join_boxes(task.image, boxes), task.recipe.changed(features="auto"), task.knowledge
    )
    solution = automatic.solve(sample, method, progress)
    typical = solution.labels * (doubt.misfit(solution, solution.labels, silent) < 0.5)
    labels = np.zeros(task.image.shape, np.uint8)
    for box, part in zip(boxes, np.split(typical, len(boxes)), strict=True):
        is_contradicted = (strokes[box] > 0) & (strokes[box] != part)
        labels[box] = part * ~scipy.ndimage.maximum_filter(is_contradicted, CONTRADICTION_WINDOW)
    return labels
