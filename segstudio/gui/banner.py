"""The banner for problems, offers and warnings."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFrame, QHBoxLayout, QToolButton

from segstudio.errors import InputError
from segstudio.gui.correction import Correction
from segstudio.gui.document import Document
from segstudio.gui.files import Files
from segstudio.gui.widgets import explain, plain_label
from segstudio.pipeline.edits import with_knowledge
from segstudio.pipeline.one_piece import check_knowledge
from segstudio.pipeline.project import Project

KEEP = (
    "Your strokes now decide the classes, so draw each one that you want. "
    "Did you mean only to correct the earlier result?"
)


class Banner(QFrame):
    """Says one thing at a time, with a button for the way on, and blocks nothing.

    It floats over the panes, so that the image does not jump under the brush.
    """

    def __init__(self, document: Document, files: Files) -> None:
        super().__init__()
        self._document, self._files = document, files
        self._problem = self._caution = ""
        self._offering = False
        self._saved: Path | None = None  # the knowledge that was last saved
        self._suggested: Path | None = None  # the same, once other images are open
        self.correction, self.text = Correction(document), plain_label(wrap=True)
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(8, 4, 4, 4)
        self._row.addWidget(self.text, 1)
        forget = partial(document.edit, "Remove knowledge", partial(with_knowledge, knowledge=None))
        self.locate = self._button("&Locate…", files.relink)
        self.forget = self._button("&Remove the knowledge", forget)
        self.keep = self._button("&Keep the earlier classes", self.correction.accept)
        self.apply = self._button("&Use the knowledge", self._apply)
        self.dismiss = self._button("Dis&miss", self._dismiss)
        explain(self.keep, "Dots of strokes hold each class, and your strokes correct them.")
        document.problem.connect(lambda problem: self._say(problem, ""))
        document.caution.connect(lambda caution: self._say("", caution))
        document.result_changed.connect(self._display)
        document.began.connect(self._suggest)
        self.correction.changed.connect(self._follow_offer)
        self.hide()

    def knowledge_saved(self, path: Path) -> None:
        self._saved = path

    def _button(self, text: str, run: Callable[[], object]) -> QToolButton:
        button = QToolButton()
        button.setText(text)
        button.clicked.connect(lambda: run())
        self._row.addWidget(button)
        return button

    def _suggest(self) -> None:
        self._suggested = self._saved

    def _apply(self) -> None:
        if self._suggested:
            self._files.load_knowledge(self._suggested)
        self._dismiss()

    def _dismiss(self) -> None:
        if self.keep.isVisible():
            self.correction.decline()
        if self.apply.isVisible():
            self._saved = self._suggested = None
        self._problem = self._caution = ""
        self.hide()

    def _follow_offer(self) -> None:
        if self.correction.offered != self._offering:
            self._display()

    def _say(self, problem: str, caution: str) -> None:
        self._problem, self._caution = problem, caution
        self._display()

    def _message(self) -> tuple[str, QToolButton | None]:
        """The most pressing thing to say, and its button."""
        document, project = self._document, self._document.project
        if self._problem and not project.image and project.entry.missing:
            return self._problem, self.locate
        if self._problem:
            return self._problem, None if _knowledge_fits(project) else self.forget
        if self._caution:
            return self._caution, None
        if self._offering:
            return KEEP, self.keep
        if self._suggested and not (project.knowledge or project.drawn):
            return f"Give this image the classes of {self._suggested.name}?", self.apply
        result = None if document.outdated else document.result
        return " ".join(result.warnings) if result else "", None

    def _display(self) -> None:
        self._offering = self.correction.offered
        text, way_on = self._message()
        for button in (self.locate, self.forget, self.keep, self.apply):
            button.setVisible(button is way_on)
        colour = "#fbdcd5" if self._problem else "#fdf0c4"
        style = f"Banner {{ background: {colour}; }} QLabel {{ color: #202020; }}"
        if style != self.styleSheet():  # setting it is slow
            self.setStyleSheet(style)
        self.text.setText(text)
        self.setVisible(bool(text))


def _knowledge_fits(project: Project) -> bool:
    try:
        if project.knowledge:
            check_knowledge(project.knowledge, project.image)
    except InputError:
        return False
    return True
