"""Writing results, strokes and knowledge. The writing runs on the worker."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from segstudio.gui.dialogs import Dialogs
from segstudio.gui.document import Document
from segstudio.gui.saving import Saving
from segstudio.io import strokes as stroke_files
from segstudio.io import write
from segstudio.pipeline.learn import from_result
from segstudio.pipeline.series import named
from segstudio.progress import Progress


class Exports(QObject):
    knowledge_saved = Signal(Path)

    def __init__(self, document: Document, dialogs: Dialogs, saving: Saving) -> None:
        super().__init__(document)
        self._document, self._dialogs, self._saving = document, dialogs, saving

    def strokes(self) -> None:
        project, styles = self._document.project, self._document.styles
        strokes, image = project.strokes, project.image
        assert image
        self.save(
            "strokes",
            write.suffixes("strokes", image),
            lambda path, progress: stroke_files.write_strokes(
                path, strokes.array(), styles, image, progress
            ),
            strokes,
        )

    def knowledge(self) -> None:
        """What the strokes on all images teach, or else the shown result's classes."""
        document = self._document
        project, result, teacher = document.project, document.styled_result(), document.teacher

        def work(path: Path, progress: Progress) -> list[str]:
            if project.strokes:
                teacher.keep(project, result, progress)
            taught = teacher.knowledge(project, None, progress) if project.drawn else None
            named(taught or from_result(result, progress=progress), project).save(path)
            self.knowledge_saved.emit(path)
            alone = len(project.entries) > 1 and not (project.knowledge or project.drawn)
            return [f"Load {path.name} (Ctrl+L) to give the other images these classes."] * alone

        strokes = [entry.strokes for entry in project.entries]
        self.save("knowledge", (".json",), work, project.styles, project.knowledge, *strokes)

    def result(self, kind: str, **options: object) -> None:
        result = self._document.styled_result()

        def work(path: Path, progress: Progress) -> list[str]:
            return write.WRITERS[kind](path, result, progress=progress, **options)

        files = partial(write.targets, kind=kind, result=result)
        self.save(kind, write.suffixes(kind, result.image), work, files=files)

    def save(
        self,
        kind: str,
        suffixes: Sequence[str],
        writer: Callable[[Path, Progress], list[str] | None],
        *holds: object,
        files: Callable[[Path], Sequence[Path]] = lambda path: [path],
    ) -> None:
        """Ask for a name and write the `files` that follow from it. The writer may return notes.

        `holds` are the parts of the project that need no saving once this is written.
        """
        if not (path := self._dialogs.target(kind, suffixes, files=files)):
            return

        def done(notes: list[str] | None) -> None:
            if notes:
                self._document.caution.emit(" ".join(notes))
            self._document.notice.emit(f"Saved {path.name}")
            self._saving.held_elsewhere(*holds)

        work = partial(writer, path)
        self._document.worker.submit(f"write {path}", f"Saving the {kind}", work, done, saves=True)
