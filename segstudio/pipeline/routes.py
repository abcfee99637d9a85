"""Choosing the way in which an image in memory is segmented."""

from dataclasses import replace

import numpy as np

from segstudio.errors import InputError
from segstudio.features import FEATURES
from segstudio.image import Image
from segstudio.methods import Auto
from segstudio.pipeline import automatic
from segstudio.pipeline.numbering import renumbered
from segstudio.pipeline.sampling import describe_sample
from segstudio.pipeline.solution import Solution, Task
from segstudio.pipeline.summary import draw, list_styles, summarised
from segstudio.pipeline.value_clustering import solve_by_value
from segstudio.progress import Progress


def is_supervised(task: Task) -> bool:
    """Whether the network labels the image: it needs masks or strokes of two classes."""
    knowledge, strokes = task.knowledge, task.strokes
    if not isinstance(task.recipe.method, Auto):
        return False
    if knowledge and knowledge.supervised:
        return True
    if strokes is None or task.recipe.features == "value":
        return False
    return bool(knowledge or len(task.drawn_classes) > 1)


def solve_within_data(task: Task, progress: Progress) -> Solution:
    """Cut off a frame of no-data first, so that it changes nothing."""
    image = task.image
    if image.valid is None or (image.valid.any(0).all() and image.valid.any(1).all()):
        return solve(task, progress)
    rows, columns = (np.flatnonzero(image.valid.any(axis)) for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]

    def crop_image() -> Image:
        cropped = image.cropped(box)
        cropped.about = describe_sample(image)
        return cropped

    inner = image.remember("within data", crop_image)
    strokes = None if task.strokes is None else np.ascontiguousarray(task.strokes[box])
    return solve(replace(task, image=inner, strokes=strokes), progress).framed(image.shape, box)


def solve(task: Task, progress: Progress) -> Solution:
    """A route is imported when it is taken: a short command spends most of its time on imports."""
    method = task.recipe.method
    if is_supervised(task):
        from segstudio.pipeline import supervised

        return supervised.solve_image(task, progress)
    if task.recipe.features == "deep" and not (
        isinstance(method, Auto) and task.strokes is not None
    ):
        raise InputError(
            "features='deep' needs the automatic method, and strokes or a mask to learn from."
        )
    if not isinstance(method, Auto):
        from segstudio.pipeline import published

        return published.solve(task, method, progress)
    if task.strokes is None:
        return automatic.solve(task, method, progress)
    if len(task.drawn_classes) == 1 and not task.knowledge:
        return _name_cluster(task, method, int(task.drawn_classes[0]), progress)
    return _start_from_strokes(task, method, progress)


def _name_cluster(task: Task, method: Auto, class_id: int, progress: Progress) -> Solution:
    """Cluster, and give the only drawn `class_id` to the cluster under the strokes."""
    assert task.strokes is not None
    solution = solve_by_value(task, method, progress)
    count = len(solution.centres)
    under_strokes = int(np.bincount(solution.labels[task.strokes > 0]).argmax())
    others = [number for number in range(1, count + 1) if number != class_id][: count - 1]
    numbers = np.insert(others, under_strokes - 1, class_id).astype(int)
    warning = "Only one class is drawn, so the others come from clustering. Draw a second class."
    return replace(renumbered(solution, numbers, None), warnings=[warning])


def _start_from_strokes(task: Task, method: Auto, progress: Progress) -> Solution:
    """With features="value", the strokes give the centres that the mixture starts from."""
    assert task.strokes is not None
    base, feature_set = task.knowledge, FEATURES["value"]
    styles = list_styles(base, int(task.strokes.max()))
    samples = draw(task.image, feature_set, task.strokes, 1)
    knowledge = summarised([samples], feature_set, task, [task.image.name], styles, base=base)
    started = Task(task.image, task.recipe.changed(classes=None), knowledge)
    solution = solve_by_value(started, method, progress)
    return solution if base else replace(solution, transfer=None, matches={})
