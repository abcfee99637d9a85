"""Strokes on some images of a project teach the others.

Each drawn image adds to the knowledge of those that were drawn on before it. That makes every
image's knowledge a function of the project alone: an erased stroke is forgotten, and an image that
the user was content with does not change when a later one is corrected.
"""

from collections import deque
from collections.abc import Callable

from segstudio.about import Reading
from segstudio.arrays import Array
from segstudio.image import Image
from segstudio.knowledge import Knowledge
from segstudio.pipeline.edits import showing, with_image
from segstudio.pipeline.entry import Entry
from segstudio.pipeline.learn import from_result
from segstudio.pipeline.preview import Preview
from segstudio.pipeline.project import Project
from segstudio.pipeline.result import Result
from segstudio.pipeline.segment import run
from segstudio.progress import Progress, silent, span

REMEMBERED = 64  # lessons


class Teacher:
    """Remembers its lessons, so that only the images whose strokes changed are read again."""

    def __init__(self, read: Callable[[Entry, Reading], Image]) -> None:
        self._read = read
        self._lessons: deque[tuple[object, Knowledge]] = deque(maxlen=REMEMBERED)

    def knowledge(
        self, project: Project, index: int | None = None, progress: Progress = silent
    ) -> Knowledge | None:
        """What image `index` is segmented with; without one, all that the project knows."""
        teachers, knowledge = project.teachers(index), project.knowledge
        for done, at in enumerate(teachers):
            inputs = project.inputs(teachers[: done + 1])
            lesson = self._recalled(inputs)
            if not lesson:
                step = span(progress, done / len(teachers), (done + 1) / len(teachers))
                lesson = self._learn(project, at, knowledge, step)
                self._lessons.append((inputs, lesson))
            knowledge = lesson
        return knowledge

    def segment(
        self, project: Project, progress: Progress, previewed: Callable[[Preview], object]
    ) -> Result:
        """The shown image's result. A large image is `previewed` on the way."""
        task = project.task(self.knowledge(project, project.current, progress))
        preview = None

        def glimpse(labels: Array) -> None:
            nonlocal preview
            preview = preview.refined(labels) if preview else Preview.of(labels, task.image)
            previewed(preview)

        return run(task, progress, glimpse)

    def keep(self, project: Project, result: Result, progress: Progress = silent) -> None:
        """Learn from the shown image's result, which saves segmenting it again later."""
        if not self._recalled(project.own_inputs):
            self._lessons.append((project.own_inputs, from_result(result, progress=progress)))

    def _recalled(self, inputs: object) -> Knowledge | None:
        return next((lesson for key, lesson in list(self._lessons) if key == inputs), None)

    def _learn(
        self, project: Project, index: int, known: Knowledge | None, progress: Progress
    ) -> Knowledge:
        def learning(done: float, doing: str) -> None:
            progress(done, f"Learning from {project.entries[index].name}")

        learning(0, "")
        if index != project.current or not project.image:
            image = self._read(project.entries[index], project.reading)
            project = with_image(showing(project, index), image)
        result = run(project.task(known), span(learning, 0, 0.9))
        return from_result(result, progress=span(learning, 0.9, 1))


def named(knowledge: Knowledge, project: Project) -> Knowledge:
    """The knowledge with the names and colours that the user gave."""
    classes = tuple(
        known.model_copy(update=dict(project.style(number)))
        for number, known in enumerate(knowledge.classes, 1)
    )
    return knowledge.model_copy(update={"classes": classes})
