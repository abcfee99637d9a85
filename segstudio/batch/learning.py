"""Learning once for a batch without knowledge, so that a class number means the same throughout."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import compress

import numpy as np
from pydantic import BaseModel, ConfigDict

from segstudio.arrays import Array
from segstudio.auto.noise import is_blank
from segstudio.batch.folder import Folder, load, save
from segstudio.batch.job import settings_digest
from segstudio.errors import InputError
from segstudio.features.base import filled
from segstudio.filters import blur_all
from segstudio.image import Image
from segstudio.io.project_images import opened
from segstudio.knowledge import Knowledge
from segstudio.pipeline.constant_regions import find_constant_regions
from segstudio.pipeline.learn import by_clustering
from segstudio.pipeline.one_piece import fitted, is_tiled, on_sample
from segstudio.pipeline.probe import choose_features
from segstudio.pipeline.project import Project
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.sampling import CONTEXT_PATCH, window_of
from segstudio.pipeline.solution import Task
from segstudio.progress import Progress, span

SOURCES = 5
TRIAL_PIXELS = 400**2
MAX_BLANK_READS = 4  # per source
MIN_RELATIVE_CONTRAST = 0.2


class _Learned(BaseModel):
    model_config = ConfigDict(defer_build=True)

    settings: str
    sources: list[str]
    knowledge: Knowledge


def with_learned(project: Project, folder: Folder, progress: Progress) -> Project:
    """What an earlier run learned stands while its settings and one of its sources do."""
    path, settings = folder.hidden / "learned.json", settings_digest(project)
    inputs = [folder.source(entry.paths[0]) for entry in project.entries]
    kept = load(_Learned, path)
    if not kept or kept.settings != settings or set(inputs).isdisjoint(kept.sources):
        sources = dict(_read_sources(project, span(progress, 0, 0.2)))
        if not sources:  # every image will say what is wrong with it
            return project
        knowledge = _best(list(sources.values()), project.recipe, span(progress, 0.2, 1))
        kept = _Learned(
            settings=settings, sources=[inputs[at] for at in sources], knowledge=knowledge
        )
        save(kept, path)
    return replace(project, knowledge=kept.knowledge, learned=True)


def _read_sources(project: Project, progress: Progress) -> Iterator[tuple[int, Image]]:
    """Yield one image and its index from each of `SOURCES` equal parts of the series.

    It is the readable image nearest to the middle of the part, or the next if that one is blank.
    """
    for done, indices in enumerate(np.array_split(np.arange(len(project.entries)), SOURCES)):
        step = span(progress, done / SOURCES, (done + 1) / SOURCES)
        blanks = []
        for index in sorted(indices.tolist(), key=lambda index: abs(index - indices.mean())):
            step(0, "Reading a sample of the images")
            with suppress(InputError):
                task = opened(project, index).task()
                if is_tiled(task):
                    task = on_sample(task, choose_features(task.used, step), CONTEXT_PATCH, step)
                if not _is_noise(task.used):
                    yield index, task.image
                    break
                blanks.append((index, task.image))
            if len(blanks) == MAX_BLANK_READS:
                yield blanks[0]
                break
        else:
            yield from blanks[:1]


def _is_noise(image: Image) -> bool:
    """Whether `image` is constant or white noise."""
    std = float(image.table[:, image.sample(20_000)].std(dtype=float))
    return is_blank(filled(image), 2 * std)


def _measure_contrast(image: Image) -> float:
    """Return the standard deviation after smoothing, without frames and saturated areas."""
    window = window_of(image, TRIAL_PIXELS)
    for region in find_constant_regions(window):
        window = window.excluding(region.mask)
    return float(np.sqrt(_calm(filled(window)).var((1, 2)).sum()))


def _drop_empty_fields(images: list[Image]) -> list[Image]:
    """Remove images whose clusters would be noise or shading, unless no other remains."""
    images = [image for image in images if not _is_noise(image)] or images
    contrasts = np.array([_measure_contrast(image) for image in images])
    # With three or more, the highest is ignored: it may be due to debris.
    reference = np.sort(contrasts)[-2 if len(images) > 2 else -1]
    return list(compress(images, contrasts >= MIN_RELATIVE_CONTRAST * reference))


def _best(images: list[Image], recipe: Recipe, progress: Progress) -> Knowledge:
    """Cluster the images together and each alone, and keep what explains them all best.

    Together, a drift in brightness passes for further classes. Alone, an image may lack one.
    """
    kind = Counter((image.bands, image.dtype) for image in images).most_common(1)[0][0]
    images = [image for image in images if (image.bands, image.dtype) == kind]
    images = _drop_empty_fields(images)
    groups = [[image] for image in images] + [images] * (len(images) > 1)
    candidates, refusal = [], None

    def step(done: float) -> Progress:
        return lambda *_: progress(done, "Learning the classes")

    for index, group in enumerate(groups):
        own = step(index / len(groups) / 2)
        try:
            candidates.append(by_clustering(group, len(group), recipe, own))
        except InputError as error:
            refusal = error
    if not candidates:
        raise refusal or InputError
    usual = Counter((c.features, len(c.classes)) for c in candidates)
    wanted = max(usual, key=lambda choice: (usual[choice], choice[1]))
    candidates = [c for c in candidates if (c.features, len(c.classes)) == wanted]
    if wanted[0] != "value" or len(candidates) == 1:  # texture hardly drifts
        return candidates[-1]
    windows = [window_of(image, TRIAL_PIXELS) for image in images]
    recipe = recipe.changed(classes=None)
    costs = [
        sum(
            _unexplained(Task(window, recipe, candidate), step(0.5 + at / len(candidates) / 2))
            for window in windows
        )
        for at, candidate in enumerate(candidates)
    ]
    return candidates[int(np.argmin(costs))]


def _calm(pixels: Array) -> Array:
    return blur_all(np.moveaxis(pixels - pixels.mean((0, 1), float), 2, 0), 1)


def _unexplained(task: Task, progress: Progress) -> float:
    """The log of the share of the variance that the classes leave, and a price for drift."""
    result, image = fitted(task, progress), task.used
    calm = image.remember("calm", lambda: _calm(filled(image)))
    labels, values = result.plane[result.plane > 0], calm[:, result.plane > 0]
    within = sum(
        values[:, labels == number].var(1).sum() * np.mean(labels == number)
        for number in np.unique(labels)
    )
    drift = result.transfer.drift if result.transfer else 0
    return float(np.log(within / (values.var(1).sum() + 1e-30) + 1e-4) + 0.05 * min(drift, 3))
