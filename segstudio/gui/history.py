"""The one undo command."""

from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtGui import QUndoCommand

from segstudio.pipeline.edits import with_image
from segstudio.pipeline.project import Project

if TYPE_CHECKING:
    from segstudio.gui.document import Document


class Edit(QUndoCommand):
    """Holds no pixels. Undoing an edit of another image goes back to that image."""

    def __init__(self, document: Document, text: str, after: Project) -> None:
        super().__init__(text)
        self.document, self.before = document, replace(document.project, image=None)
        self.after = after

    def redo(self) -> None:
        after, self.after = self.after, replace(self.after, image=None)
        self._show(after)

    def undo(self) -> None:
        self._show(self.before)

    def _show(self, project: Project) -> None:
        shown = self.document.project
        if shown.image and not project.image and project.source == shown.source:
            project = with_image(project, shown.image)
        self.document.show(project)
