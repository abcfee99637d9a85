"""The work on one image of a batch. A job pickles, so it runs here or on a cluster alike."""

import hashlib
import logging
import math
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.metadata import version
from itertools import count
from pathlib import Path

from segstudio.arrays import Array
from segstudio.batch.folder import HIDDEN, Record, load, save, stamp
from segstudio.batch.outcome import Outcome, outcome_of
from segstudio.errors import Cancelled, InputError
from segstudio.image import Box, Image, check_same_size
from segstudio.io import write
from segstudio.io.masks import read_mask
from segstudio.io.project_images import opened
from segstudio.io.read import cautions
from segstudio.knowledge import Knowledge
from segstudio.pipeline.one_piece import WHOLE_PIXELS
from segstudio.pipeline.project import Project
from segstudio.pipeline.segment import run, tiling
from segstudio.pipeline.solution import Task
from segstudio.pipeline.tiling import Tiling
from segstudio.progress import Progress, repeated, span
from segstudio.workers import ClusterError, Room, run_all

RELEASE = version("segstudio")
PIXELS_AT_ONCE = 9_000_000  # under 3 GiB, however many cores there are

_room = Room(PIXELS_AT_ONCE)
_fitting = threading.Lock()
_fitted: dict[str, Tiling] = {}  # in a cluster's worker: the model of the large image at hand


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii((RELEASE, *parts)).encode()).hexdigest()


def settings_digest(project: Project) -> str:
    sheets = sorted(
        (shape, sorted(s.tiles.items())) for shape, s in project.exclusions.items() if s
    )
    return digest(project.recipe.model_dump(), project.reading.model_dump(), sheets)


@dataclass(frozen=True, eq=False)
class Job:
    """`project` holds this one image. `settings` is a digest of the recipe and the knowledge."""

    project: Project
    knowledge: Knowledge | None
    settings: str
    folder: Path
    stem: str
    also: tuple[str, ...]
    must_exclude: bool

    @cached_property
    def key(self) -> str:
        entry, truth = self.project.entry, self.project.truth
        drawn = sorted(entry.strokes.tiles.items()), truth and (truth.packed, truth.void)
        return digest(self.settings, [stamp(path) for path in entry.paths], drawn)

    @property
    def record_path(self) -> Path:
        return self.folder / HIDDEN / "images" / f"{self.stem}.json"

    def finished(self) -> Outcome | None:
        """The outcome of an earlier run, if nothing has changed since."""
        record = load(Record, self.record_path)
        if not record or record.key != self.key or not set(self.also) <= set(record.also):
            return None
        whole = all(stamp(self.folder / name) == kept for name, kept in record.outputs.items())
        return record.outcome if whole else None

    def outdated(self) -> Outcome | None:
        """The outcome of an earlier run that had another file, other strokes or other settings."""
        record = load(Record, self.record_path)
        if not record or record.key == self.key:
            return None
        warnings = [*record.outcome.warnings, "It was made with earlier strokes or settings."]
        return record.outcome.model_copy(update={"warnings": warnings})

    def task(self) -> Task:
        project = opened(self.project, 0)
        for shape in project.exclusions if self.must_exclude else ():
            check_same_size("the exclusion", shape, project.entry.name, project.exclusion.shape)
        return project.task(self.knowledge)

    def cautions(self, image: Image) -> list[str]:
        notes = cautions(image, self.project.reading)
        sizes = [shape for shape, sheet in self.project.exclusions.items() if sheet]
        if sizes and image.label_shape[-2:] not in sizes:
            notes.append("Nothing was excluded, since the exclusion is of another size.")
        return notes


def attempt(
    job: Job, progress: Progress, most_pixels: float = math.inf, scheduler: str | None = None
) -> Outcome:
    """Segment an image and write its outputs. One above `most_pixels` is left as not run."""
    try:
        with repeated(progress) as step:
            step(0, "Reading")
            return _carried_out(job, step, most_pixels, scheduler)
    except Cancelled, ClusterError:
        raise
    except Exception as error:  # one image must not stop the rest
        return failure(job, error)


def _carried_out(
    job: Job, progress: Progress, most_pixels: float, scheduler: str | None
) -> Outcome:
    key, task = job.key, job.task()  # in this order, so that a file that changes now is done again
    pixels = math.prod(task.image.shape)
    if pixels > most_pixels:
        return Outcome()
    spread = partial(run_all, partial(_label_tiles, job), doing="Tile", scheduler=scheduler)
    with _room.taken(min(pixels, WHOLE_PIXELS), progress):
        result = run(task, span(progress, 0, 0.8), spread=spread if scheduler else None)
    styles = tuple(map(job.project.style, range(1, len(result.classes) + 1)))
    result = replace(result, classes=styles)
    _keep_edited(job)
    paths, notes = list[Path](), job.cautions(task.image)
    for kind in ("labels", *job.also):
        path = job.folder / f"{job.stem}-{kind}{write.suffixes(kind, task.image)[0]}"
        notes += write.WRITERS[kind](path, result, progress=span(progress, 0.8, 0.95))
        paths += write.targets(path, kind, result)
    outcome = outcome_of(result, job.project.truth, paths[0].name, notes)
    outputs = {path.name: mark for path in paths if (mark := stamp(path))}
    save(Record(key=key, outcome=outcome, also=job.also, outputs=outputs), job.record_path)
    return outcome


def failure(job: Job, error: Exception) -> Outcome:
    reason = str(error)
    if isinstance(error, MemoryError):
        reason = "There is not enough memory for this image."
    elif not isinstance(error, InputError):
        logging.getLogger(__name__).debug("%s failed", job.stem, exc_info=error)
        reason = f"It failed unexpectedly: {error!r}"
    return Outcome(status="failed", warnings=[reason])


def _keep_edited(job: Job) -> None:
    """Labels that somebody changed, and that still open, are moved out of the way."""
    if not (record := load(Record, job.record_path)):
        return
    path = job.folder / Path(record.outcome.labels).name
    if stamp(path) not in (None, record.outputs.get(path.name)):
        names = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
        with suppress(InputError):
            read_mask(path)
            path.rename(next(free for free in names if not free.exists()))
    job.record_path.unlink()


def _label_tiles(job: Job, boxes: list[Box], progress: Progress) -> list[Array]:
    """Each worker fits the same model for itself, once, which is cheaper than sending it."""
    with _fitting:
        if (name := job.key + job.stem) not in _fitted:
            _fitted.clear()
            _fitted[name] = tiling(job.task())
        model = _fitted[name]
    return model.labels(boxes, progress)
