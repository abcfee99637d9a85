"""Judging whether an image's regions differ in value or in texture."""

from itertools import compress

from segstudio.auto import textures
from segstudio.auto.patchwork import border_share
from segstudio.auto.textures import Verdict
from segstudio.features import FEATURES
from segstudio.features.texture import texture_grid
from segstudio.image import Image
from segstudio.methods import Auto
from segstudio.parallel import thread_map
from segstudio.pipeline.margins import without_margins
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.sampling import window_of, without_gaps
from segstudio.pipeline.solution import Task
from segstudio.pipeline.value_clustering import labelled, model_of, ranked_fits
from segstudio.progress import Progress, silent, span

PROBE_SIDE = 768
SMALLEST_TEXTURED = 48  # pixels a side
DETAIL = 0.1  # share of the variance in fine detail, below which an image has no texture


def choose_features(image: Image, progress: Progress) -> str:
    """The name of the features in which this image's regions differ."""
    return image.remember("chosen features", lambda: _choose_features(image, progress))


def settle_features(image: Image, name: str) -> None:
    """Make `name` the choice for the sample of a large image, which was judged itself."""
    image.remember("chosen features", lambda: name)


def _choose_features(image: Image, progress: Progress) -> str:
    names = "texture", "coarse-texture"
    shown = thread_map(
        lambda name: _is_textured(image, FEATURES[name].zoom),
        names,
        progress,
        "Looking for texture",
    )
    return next(compress(names, shown), "value")


def _is_textured(image: Image, zoom: int) -> bool:
    smallest = SMALLEST_TEXTURED if zoom == 1 else 160 * zoom
    if min(image.label_shape[-2:]) < smallest:
        return False
    window = without_gaps(without_margins(window_of(image, (PROBE_SIDE * zoom) ** 2)))
    if min(window.shape) < smallest:
        return False
    if (detail := textures.detail_share(window.pixels, zoom)) < DETAIL:
        return False
    verdict = verdict_on(window, zoom, silent)
    # Shrunk, a field of objects looks like a texture too, so the bar is higher there.
    likely = verdict.direction > (0.2 if zoom == 1 else 1.5)
    # So do scattered clouds, in contrast alone. Many bands tell more than contrast does.
    by_contrast = verdict.energy + min(verdict.direction, 0) > 1.2 and image.bands <= 3
    likely |= zoom == 1 and by_contrast and detail > 0.25
    return bool(likely and not verdict.is_caption and _beyond_flat_classes(verdict))


def _beyond_flat_classes(verdict: Verdict) -> bool:
    """Whether the regions still differ once flat classes, and so their edges, are taken away."""
    grey = verdict.view.grid.grey
    picture = Task(Image(grey[..., None]), Recipe())
    fit = ranked_fits(picture, Auto(), silent, most=4)[0]
    flat = labelled(picture, Auto(), model_of(picture, Auto(), fit), silent)
    if verdict.direction > 3 and border_share(flat.labels) > 0.1:  # stripes, however clean
        return True
    values = flat.features.at(slice(None)).reshape(grey.shape)
    residual = values - flat.centres[flat.labels - 1, 0]
    unexplained = residual.var() / grey.var()
    if unexplained > 0.85 and verdict.energy > 3:  # the regions differ in contrast alone
        return True
    # Artefacts lie on top of classes that explain most: uneven focus, or faint curtains and rings.
    if (verdict.direction <= 0.2 and unexplained < 0.4) or (
        verdict.overall < 1.5 and unexplained < 0.25
    ):
        return False
    # Small regions follow the image's edges, so they must differ more.
    needed = 0.012 if verdict.view.fineness > 0.9 else 0.1
    return bool(unexplained > 0.06 and textures.grain_contrast(residual, verdict) > needed)


def verdict_on(image: Image, zoom: int, progress: Progress) -> Verdict:
    grid = texture_grid(image, zoom, span(progress, 0, 0.7))
    return image.remember(
        ("scale", zoom), lambda: textures.best_scale(grid, span(progress, 0.7, 1))
    )
