"""Running a project's images into a folder."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from segstudio.batch.folder import Folder, Record
from segstudio.batch.job import Job, attempt, digest, failure, settings_digest
from segstudio.batch.learning import with_learned
from segstudio.batch.outcome import Outcome
from segstudio.batch.report import write_report
from segstudio.batch.review import Review
from segstudio.batch.tables import write_fractions, write_summary
from segstudio.classes import MAX_CLASSES
from segstudio.errors import InputError
from segstudio.io.project import SUFFIX, save_project
from segstudio.io.project_images import read_entry
from segstudio.io.write import WRITERS
from segstudio.knowledge import Knowledge
from segstudio.pipeline.one_piece import WHOLE_PIXELS, check_knowledge
from segstudio.pipeline.project import Project
from segstudio.pipeline.series import Teacher, named
from segstudio.progress import Progress, silent, span
from segstudio.workers import check_cluster, run_all

HUGE_PIXELS = 50_000_000
FEW = 4  # images; they would leave workers idle, so their tiles are shared out
TABLES: dict[str, Callable[..., None]] = {
    "fractions.csv": write_fractions,
    "summary.csv": write_summary,
    "report.html": write_report,
}


def run_project(
    project: Project,
    output: Path,
    progress: Progress = silent,
    *,
    also: Sequence[str] = (),
    scheduler: str | None = None,
    teacher: Teacher | None = None,
    all_excluded: bool = False,
    only: Collection[int] | None = None,
    finished: Callable[[int, Outcome], object] = lambda *_: None,
) -> Review:
    """Segment what the folder does not hold yet. The tables are written even after a cancel.

    `also` names further exports, and `finished` hears of every image, done now or earlier. With
    `all_excluded`, an image fails if the exclusion is of another size. With `only`, the other
    images keep the results that they have, even outdated ones.
    """
    _check(project, also, scheduler)
    folder, teacher = Folder(output), teacher or Teacher(read_entry)
    if len(project.entries) > 1 and not (project.knowledge or project.drawn):
        project = with_learned(project, folder, span(progress, 0, 0.05))
    common = teacher.knowledge(project, None, span(progress, 0, 0.05))
    exports = tuple(kind for kind in WRITERS if kind in also and kind != "labels")
    jobs = _jobs(project, folder, teacher, exports, all_excluded)
    saving = partial(save_project, project=replace(project, output=folder.path))
    files = {"settings": folder.write(f"settings{SUFFIX}", saving)}
    if common:
        files["knowledge"] = folder.write("knowledge.json", named(common, project).save)

    outcomes = [Outcome()] * len(jobs)

    def keep(index: int, outcome: Outcome) -> None:
        outcomes[index] = outcome
        job = jobs[index]
        if outcome.status == "failed":
            folder.ledger.failures[job.stem] = Record(key=job.key, outcome=outcome)
        elif outcome.status == "ok":
            folder.ledger.failures.pop(job.stem, None)
        if outcome.status != "not run":
            finished(index, outcome)

    def left() -> list[int]:
        wanted = range(len(jobs)) if only is None else sorted(only)
        return [index for index in wanted if outcomes[index].status == "not run"]

    for index, job in enumerate(jobs):
        progress(0.05, "Looking for earlier results")
        spared = only is not None and index not in only
        if spared:
            job = replace(job, also=())
        keep(index, job.finished() or (_earlier(job, folder) if spared else Outcome()))
    todo = left()
    try:
        # Huge images wait, and then go one at a time with their tiles side by side.
        small = partial(attempt, most_pixels=WHOLE_PIXELS if len(todo) < FEW else HUGE_PIXELS)
        step, waiting = span(progress, 0.05, 1), [jobs[index] for index in todo]
        with closing(run_all(small, waiting, step, "Image", scheduler, failure)) as ended:
            for at, outcome in ended:
                keep(todo[at], outcome)
        for done, index in enumerate(left(), len(todo) - len(left())):
            step = span(span(progress, 0.05, 1), done / len(todo), (done + 1) / len(todo))
            keep(index, attempt(jobs[index], step, math.inf, scheduler))
    finally:
        paths = [entry.paths[0] for entry in project.entries]
        review = Review(paths, outcomes, common, len(todo), files, project.recipe)
        for name, writer in TABLES.items():
            files[Path(name).stem] = folder.write(name, partial(writer, review=review))
    return review


def earlier_review(
    project: Project, output: Path, progress: Progress = silent, teacher: Teacher | None = None
) -> tuple[Review, bool] | None:
    """What the folder holds on these images, if anything, and whether some of it is outdated.

    Nothing is written.
    """
    folder, teacher = Folder(output, read_only=True), teacher or Teacher(read_entry)
    paths = [entry.paths[0] for entry in project.entries]
    if not any(folder.source(path) in folder.ledger.stems for path in paths):
        return None
    common = teacher.knowledge(project, None, span(progress, 0, 0.5))
    outcomes, outdated = [], False
    for done, job in enumerate(_jobs(project, folder, teacher, (), False)):
        progress(0.5 + done / len(paths) / 2, "Looking for earlier results")
        current = job.finished()
        outcomes.append(current or _earlier(job, folder))
        outdated |= not current and outcomes[-1].status == "ok"
    files = {path.stem: folder.place_of(path.name) for path in map(Path, TABLES)}
    files = {name: path for name, path in files.items() if path.exists()}
    return Review(paths, outcomes, common, 0, files, project.recipe), outdated


def _earlier(job: Job, folder: Folder) -> Outcome:
    """What stands for an image that is not finished, and not run now."""
    failed = folder.ledger.failures.get(job.stem)
    return failed.outcome if failed and failed.key == job.key else job.outdated() or Outcome()


def _check(project: Project, also: Sequence[str], scheduler: str | None) -> None:
    if not project.entries:
        raise InputError("Cannot run a batch: there are no images.")
    if unknown := [kind for kind in also if kind not in WRITERS]:
        raise InputError(f"There is no export '{unknown[0]}'. Choose from: {', '.join(WRITERS)}.")
    if project.knowledge:
        check_knowledge(project.knowledge, None, project.recipe.features)
    if scheduler:
        check_cluster(scheduler)


def _jobs(
    project: Project, folder: Folder, teacher: Teacher, also: tuple[str, ...], all_excluded: bool
) -> list[Job]:
    styles = [project.style(number) for number in range(1, MAX_CLASSES + 1)]
    stems, jobs = folder.stems([entry.paths[0] for entry in project.entries]), []
    settings, common = settings_digest(project), teacher.knowledge(project)

    def decided_by(knowledge: Knowledge | None) -> str:
        return digest(settings, styles, knowledge and knowledge.model_dump_json())

    shared = decided_by(common)
    for index, (entry, stem) in enumerate(zip(project.entries, stems, strict=True)):
        knowledge = teacher.knowledge(project, index) if entry.strokes else common
        own = shared if knowledge is common else decided_by(knowledge)
        jobs.append(Job(project.only(index), knowledge, own, folder.path, stem, also, all_excluded))
    return jobs
