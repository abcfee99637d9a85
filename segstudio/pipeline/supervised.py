"""Segments a task on the supervised path."""

from dataclasses import replace

import numpy as np

from segstudio.image import Image
from segstudio.pipeline.predictor import Predictor, encode_and_fit
from segstudio.pipeline.sampling import join_boxes
from segstudio.pipeline.solution import Labeller, Solution, Task, Transfer
from segstudio.progress import Progress, span
from segstudio.supervised.misfit import score_misfit
from segstudio.supervised.prediction import Prediction, estimate_accuracy
from segstudio.supervised.tiling import get_halo

FIT_SAMPLE_COUNT = 50_000
FLOATS_PER_PIXEL = 105  # halves the tiles of a large image


def solve_image(task: Task, progress: Progress) -> Solution:
    """Segment an image that fits in memory. The task's bands are already chosen."""
    predictor, encoded = encode_and_fit(task, False, span(progress, 0, 0.75))
    prediction = predictor.predict_box(task.image.box, span(progress, 0.75, 1))
    return _describe_solution(predictor, task.image, prediction, encoded.warnings)


def solve_sample(task: Task, progress: Progress) -> tuple[Task, Solution]:
    """Fit to a sample of a large image or a stack. Return the sample's task and solution."""
    predictor, encoded = encode_and_fit(task.narrowed(), True, span(progress, 0, 0.8))
    boxes = encoded.boxes
    parts = [predictor.predict_box(box, span(progress, 0.9, 0.9)) for box in boxes]
    encoded.encoder.tiles = {}
    axes = (1, 0, -1, -1)  # the maps go one under the other, and the samples side by side
    prediction = Prediction(*map(np.concatenate, zip(*parts, strict=True), axes, strict=True))
    strokes = None if task.strokes is None else np.vstack([task.strokes[box] for box in boxes])
    sampled = replace(task, image=join_boxes(task.image, boxes), strokes=strokes)
    solution = _describe_solution(predictor, sampled.used, prediction, encoded.warnings)
    halo = get_halo(predictor.model.encoding.zoom)
    labeller = Labeller(predictor.label_piece, halo, FLOATS_PER_PIXEL)
    return sampled, replace(solution, elsewhere=lambda _: labeller)


def _describe_solution(
    predictor: Predictor, image: Image, prediction: Prediction, warnings: list[str]
) -> Solution:
    """Build the solution, with the transfer's figures if the task has knowledge."""
    solution = replace(predictor.build_solution(image, prediction), warnings=list(warnings))
    knowledge, model = predictor.task.knowledge, predictor.model
    if not knowledge:
        return solution
    indices = image.sample(FIT_SAMPLE_COUNT)
    misfit_fraction = np.mean(score_misfit(model, image, prediction.novelty).ravel()[indices] > 0.5)
    accuracy = estimate_accuracy(model, prediction.sampled_probabilities, prediction.sampled_votes)
    change = model.tone_change
    fit = float(accuracy * (1 - misfit_fraction**3))  # a few unfamiliar pixels say little of errors
    transfer = Transfer(change.gain, change.offset, change.drift, fit)
    present = np.unique(solution.labels.ravel()[indices]).tolist()
    matches = {number: number for number in present if number <= len(knowledge.classes)}
    return replace(solution, transfer=transfer, matches=matches)
