"""A series of images and the user's work on it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from segstudio.about import Reading
from segstudio.arrays import Array
from segstudio.classes import ClassStyle, default_style
from segstudio.image import Image
from segstudio.knowledge import Knowledge
from segstudio.methods import Auto
from segstudio.pipeline.entry import Entry, Truth
from segstudio.pipeline.masks import checked_strokes
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.sheet import Sheet
from segstudio.pipeline.solution import Task

NO_ENTRY = Entry()


@dataclass(frozen=True, eq=False)
class Project:
    """`image` holds the pixels of the `current` entry once they are read; no others are kept.

    `styles` holds the names and colours that the user changed, by class number. An exclusion holds
    for every image and slice of its size. At least `listed` classes are offered, drawn or not.
    `numbering` is replaced whenever a class is removed, after which the numbers of an earlier
    result mean other classes.
    """

    entries: tuple[Entry, ...] = ()
    current: int = 0
    image: Image | None = None
    recipe: Recipe = field(default_factory=Recipe)
    reading: Reading = field(default_factory=Reading)
    knowledge: Knowledge | None = None
    styles: Mapping[int, ClassStyle] = field(default_factory=dict)
    exclusions: Mapping[tuple[int, int], Sheet] = field(default_factory=dict)
    learned: bool = False  # a batch made the knowledge, by clustering with this recipe
    output: Path | None = None  # the folder of the window's batch
    listed: int = 0
    numbering: object = None

    @property
    def entry(self) -> Entry:
        return self.entries[self.current] if self.entries else NO_ENTRY

    @property
    def source(self) -> object:
        """What decides the shown image's pixels."""
        return self.entry.paths, self.reading

    @property
    def strokes(self) -> Sheet:
        return self.entry.strokes

    @property
    def truth(self) -> Truth | None:
        return self.entry.truth

    @property
    def exclusion(self) -> Sheet:
        """The one for the shown image, in the size of one slice."""
        shape = _slice_shape(self.image) if self.image else NO_ENTRY.strokes.shape
        return self.exclusions.get(shape) or Sheet(shape)

    @property
    def known(self) -> int:
        """How many classes belong to the knowledge."""
        return len(self.knowledge.classes) if self.knowledge else 0

    @property
    def provisional(self) -> bool:
        """Whether the knowledge gives way to new settings, because no stroke builds on it yet."""
        return self.learned and not self.drawn

    @property
    def drawn(self) -> int:
        """The highest class that is drawn on any image."""
        return max((entry.strokes.highest for entry in self.entries), default=0)

    @property
    def strokes_decide(self) -> bool:
        """Whether the drawn classes take the place of the recipe's number of classes."""
        return bool(self.teachers(None)) and isinstance(self.recipe.method, Auto)

    def teachers(self, index: int | None) -> list[int]:
        """The images that teach this one: those drawn on before it, or else all drawn ones."""
        drawn = [at for at, entry in enumerate(self.entries) if entry.strokes]
        drawn.sort(key=lambda at: self.entries[at].turn)
        return drawn[: drawn.index(index)] if index in drawn else drawn

    def only(self, index: int) -> Project:
        """The same settings for one image, which is not read yet."""
        return replace(self, entries=(self.entries[index],), current=0, image=None, numbering=None)

    def excluded(self, image: Image) -> Array | None:
        """Where an image is excluded, in its own shape."""
        sheet = self.exclusions.get(_slice_shape(image))
        return np.tile(sheet.array().view(bool), (image.about.slices, 1)) if sheet else None

    def task(self, taught: Knowledge | None = None) -> Task:
        """Unpack the sheets, which takes a pass over the image. `taught` comes from a `Teacher`."""
        whole, recipe, knowledge = self.image, self.recipe, taught or self.knowledge
        assert whole

        def excluding() -> Image:
            excluded = self.excluded(whole)
            return whole if excluded is None else whole.excluding(excluded)

        # The same image for every stroke, because it keeps its features.
        image = whole.remember("excluding", excluding, self.exclusion) if self.exclusion else whole
        drawn = checked_strokes(self.strokes.array(), "strokes", image) if self.strokes else None
        if knowledge is not self.knowledge:
            recipe = recipe.changed(classes=None, features="auto")
        elif self.learned or (self.strokes_decide and drawn is not None):
            recipe = recipe.changed(classes=None)
        return Task(image, recipe, knowledge, drawn)

    def inputs(self, indices: Iterable[int]) -> tuple[object, ...]:
        """All that decides the labels of the last of these images when the others teach it."""
        entries = ((self.entries[at].paths, self.entries[at].strokes or None) for at in indices)
        return self.recipe, self.reading, self.knowledge, dict(self.exclusions), *entries

    def same_task(self, other: Project) -> bool:
        """Whether both give the same labels."""
        same = self.image is other.image and self.numbering is other.numbering
        return same and self.own_inputs == other.own_inputs

    @property
    def own_inputs(self) -> tuple[object, ...]:
        return self.inputs([*self.teachers(self.current), self.current] if self.entries else [])

    @property
    def content(self) -> tuple[object, ...]:
        """What a saved file holds, apart from which image is shown."""
        truths = [entry.truth for entry in self.entries]
        return self.inputs(range(len(self.entries))), truths, self.styles, self.listed, self.output

    def style(self, number: int) -> ClassStyle:
        known = self.knowledge.classes if self.knowledge else ()
        given = known[number - 1] if number <= len(known) else default_style(number)
        return self.styles.get(number, ClassStyle(name=given.name, colour=given.colour))


def _slice_shape(image: Image) -> tuple[int, int]:
    return image.slice_height, image.shape[1]
