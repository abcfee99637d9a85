"""Opening images, projects and what goes with them. The reading runs on the worker."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import cast

from PySide6.QtCore import QObject, QSettings, Signal

from segstudio.about import Reading
from segstudio.batch.folder import Stamp, stamp, without_outputs
from segstudio.batch.inputs import find_inputs, pair_masks
from segstudio.errors import InputError
from segstudio.gui.dialogs import IMAGES, Dialogs
from segstudio.gui.document import Document
from segstudio.gui.saving import Saving
from segstudio.image import Image
from segstudio.io import project_images as images
from segstudio.io.given import as_truth
from segstudio.io.knowledge_file import load_knowledge
from segstudio.io.project import SUFFIX, load_project
from segstudio.io.read import read_image
from segstudio.io.strokes import read_strokes
from segstudio.knowledge import Knowledge
from segstudio.pipeline import edits
from segstudio.pipeline.drawing import with_strokes
from segstudio.pipeline.entry import Entry, Truth
from segstudio.pipeline.project import Project
from segstudio.pipeline.sheet import Sheet
from segstudio.progress import Progress, span
from segstudio.samples import Sample

Series = tuple[list[tuple[Path, ...]], Image | None, list[Path]]  # files, first image, skipped

RECENT = 8


class Files(QObject):
    listed = Signal(list)  # the files that were skipped
    project_opened = Signal()

    def __init__(self, document: Document, dialogs: Dialogs, saving: Saving) -> None:
        super().__init__(document)
        self._document, self._dialogs, self._saving = document, dialogs, saving
        self._stored = QSettings()
        saving.saved.connect(self._remember)

    @property
    def recent(self) -> list[Path]:
        return [Path(name) for name in cast(list[str], self._stored.value("recent", [], list))]

    def _remember(self, path: Path) -> None:
        path = path.absolute()
        recent = dict.fromkeys([path, *self.recent])
        self._stored.setValue("recent", [str(name) for name in recent][:RECENT])
        self._dialogs.start_at(path if path.is_dir() else path.parent)

    def open(self, *paths: Path) -> None:
        """Open a project, or images and folders as one series. Knowledge files are loaded."""
        knowledge = [path for path in paths if path.suffix.lower() == ".json"]
        projects = [path for path in paths if path.suffix.lower() == SUFFIX]
        if projects:
            path = projects[0]
            show = partial(self._show, path)
            self._open(lambda _: (stamp(path), load_project(path)), show, project=True)
        elif rest := [path for path in paths if path not in knowledge]:
            self._open(partial(_series, rest), partial(self._show_series, rest[0]))
        if knowledge:
            self.load_knowledge(knowledge[0])

    def open_bands(self, *paths: Path) -> None:
        """Open one scene from one file per band."""
        entry = Entry(tuple(images.find_images(paths)[0]))
        self._open(
            lambda progress: ([entry.paths], images.read_entry(entry, Reading(), progress), []),
            partial(self._show_series, None),
        )

    def open_sample(self, sample: Sample) -> None:
        def done(read: tuple[Series, Truth]) -> None:
            project = self._project_of(read[0])
            if not project.knowledge:
                project = edits.with_recipe(project, classes=sample.classes)
            self._saving.begin(edits.with_truth(project, read[1]))

        self._open(
            lambda step: (_series([sample.image], step), read_truth(sample.truth, step)), done
        )

    def _open[Read](
        self, work: Callable[[Progress], Read], done: Callable[[Read], None], project: bool = False
    ) -> None:
        """Ask about unsaved work last: more may be drawn meanwhile, and a bad file risks none."""

        def show(read: Read) -> None:
            if self._saving.may_leave(after_saving=partial(show, read)):
                self.listed.emit([])
                done(read)

        document = self._document
        for thread in document.threads:
            thread.drop("open")
        # A project is read on the thread that saves, so that neither overtakes the other.
        (document.clerk.submit if project else document.submit_first)("open", "Opening", work, show)

    def _show(self, path: Path, read: tuple[Stamp | None, Project]) -> None:
        """A batch's own settings are not saved over, because its next run writes them again."""
        path, project = path.absolute(), read[1]
        of_batch = path.stem.startswith("settings") and path.resolve().parent == project.output
        self._remember(path)
        self._saving.stamps.add(read[0])
        self._saving.begin(project, None if of_batch else path)
        self.project_opened.emit()

    def _project_of(self, series: Series) -> Project:
        project = edits.with_series(self._document.project, series[0])
        return edits.with_image(project, series[1]) if series[1] else project

    def _show_series(self, path: Path | None, series: Series) -> None:
        if path and (path.is_dir() or len(series[0]) == 1):
            self._remember(path)
        else:
            self._dialogs.start_at(series[0][0][0].parent)
        self._saving.begin(self._project_of(series))
        self.listed.emit(series[2])

    def add_images(self, *paths: Path) -> None:
        found = images.find_images(paths)[0]
        self._document.edit("Add images", lambda project: edits.with_more_images(project, found))

    def relink(self) -> None:
        document = self._document
        if not (old := images.first_missing(document.project)):
            document.notice.emit("No image is missing.")
        elif new := self._dialogs.file(f"Where is {old.name} now?", IMAGES):
            document.edit_later(
                "Locate images",
                partial(images.new_places, document.project, old, new),
                images.relinked,
            )

    def load_truth(self, path: Path) -> None:
        def change(project: Project, truth: Truth) -> Project:
            self._document.inputs.add(path)
            self._saving.held_elsewhere(truth.packed)
            return edits.with_truth(project, truth)

        self._document.edit_later("Load truth", partial(read_truth, path), change)

    def load_truths(self, folder: Path) -> None:
        """Give each image of the series the mask in `folder` that is named after it."""
        before = self._document.project

        def work(progress: Progress) -> dict[tuple[Path, ...], tuple[Path, Truth]]:
            own, read = {entry.paths[0]: entry.paths for entry in before.entries}, {}
            masks = [path for path in find_inputs([folder]) if path not in own]
            pairs = pair_masks(list(own), masks, "truth")
            for done, (image, mask) in enumerate(pairs.items()):
                step = span(progress, done / len(pairs), (done + 1) / len(pairs))
                step(0, f"Reading {mask.name}")
                read[own[image]] = mask, read_truth(mask, step)
            return read

        def change(project: Project, read: dict[tuple[Path, ...], tuple[Path, Truth]]) -> Project:
            for index, entry in enumerate(project.entries):
                if entry.paths in read:
                    project = edits.with_truth(project, read[entry.paths][1], index)
            self._document.inputs.update(path for path, _ in read.values())
            self._saving.held_elsewhere(*(truth.packed for _, truth in read.values()))
            self._document.notice.emit(f"{len(read)} of {len(project.entries)} images have a truth")
            return project

        self._document.submit_first(
            "truths",
            "Reading the truths",
            work,
            lambda read: self._document.edit("Load truths", partial(change, read=read)),
        )

    def load_knowledge(self, path: Path) -> None:
        def done(read: Knowledge) -> None:
            self._saving.held_elsewhere(read)
            self._document.edit("Load knowledge", partial(edits.with_knowledge, knowledge=read))

        self._document.submit_first(
            "knowledge",
            "Reading the knowledge",
            lambda progress: load_knowledge(path, progress=progress),
            done,
        )

    def import_strokes(self, path: Path) -> None:
        image = self._document.project.image
        assert image

        def change(project: Project, strokes: Sheet) -> Project:
            self._saving.held_elsewhere(strokes)
            return with_strokes(project, strokes)

        self._document.edit_later("Import strokes", partial(_read_sheet, path, image), change)


def _series(paths: Sequence[Path], progress: Progress) -> Series:
    """A lone image is read at once, so that a bad one replaces nothing."""
    found, skipped = images.find_images(paths)
    if inputs := without_outputs(found):  # outputs alone are opened to be looked at
        found, skipped = inputs, skipped + sorted(set(found) - set(inputs))
    if not found:
        raise InputError(f"Cannot open {paths[0]}: there is no image in this folder.")
    first = read_image(found[0], progress=progress) if len(found) == 1 else None
    return [(path,) for path in found], first, skipped


def _read_sheet(path: Path, image: Image, progress: Progress) -> Sheet:
    return Sheet.of(read_strokes(path, image, span(progress, 0, 0.5)), span(progress, 0.5, 1))


def read_truth(path: Path, progress: Progress) -> Truth:
    return Truth.of(*as_truth(path, None, progress))
