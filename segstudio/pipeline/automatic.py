"""Segmenting with the automatic method: by value or by texture, as the image calls for."""

from segstudio.auto import textures
from segstudio.auto.textures import View
from segstudio.features import FEATURES
from segstudio.features.texture import texture_grid
from segstudio.image import Image
from segstudio.methods import Auto
from segstudio.pipeline.constant_regions import solve_inside_frame
from segstudio.pipeline.probe import choose_features, verdict_on
from segstudio.pipeline.solution import Solution, Task
from segstudio.pipeline.texture_clustering import solve_by_texture
from segstudio.pipeline.value_clustering import ranked_fits, solve_by_value
from segstudio.progress import Progress, span


def solve(task: Task, method: Auto, progress: Progress) -> Solution:
    """Segment with the features of the task's knowledge or recipe, or with those that suit it."""
    return solve_inside_frame(task, lambda inner_task: _solve(inner_task, method, progress))


def _solve(task: Task, method: Auto, progress: Progress) -> Solution:
    name = task.knowledge.features if task.knowledge else task.recipe.features
    if name == "auto":
        name = choose_features(task.image, span(progress, 0, 0.3))
    if name == "value":
        return solve_by_value(task, method, span(progress, 0.3, 1))
    seen = view(task.image, name, method.window, span(progress, 0.3, 0.4))
    return solve_by_texture(task, FEATURES[name], seen, span(progress, 0.4, 1))


def count_classes(task: Task, features: str, progress: Progress) -> int:
    """The number of classes that the automatic method would choose."""
    if features == "value":
        return len(ranked_fits(task, Auto(), progress)[0].classes.means)
    seen = view(task.image, features, None, span(progress, 0, 0.5))
    return textures.rank_counts(seen, task.recipe.seed, span(progress, 0.5, 1))[0]


def view(image: Image, features: str, window: float | None, progress: Progress) -> View:
    """The image's texture at the scale of `window`, or at the one that suits it."""
    zoom = FEATURES[features].zoom
    if window:
        grid = texture_grid(image, zoom, progress)
        cell = min(window / zoom / textures.WINDOW_CELLS, min(grid.grey.shape) / 8)
        return textures.view_of(grid, cell)
    return verdict_on(image, zoom, progress).view
