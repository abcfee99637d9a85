"""What a way of segmenting is given, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.features.base import FeatureMap, FeatureSet, Where, positions
from segstudio.image import Box, Image
from segstudio.knowledge import Knowledge
from segstudio.pipeline.histogram import count_codes
from segstudio.pipeline.matching import match_bands
from segstudio.pipeline.recipe import Recipe
from segstudio.progress import Progress
from segstudio.spatial.potts import strongest


@dataclass(frozen=True, eq=False)
class Task:
    """Checked input. In (H, W) uint8 `strokes`, 0 is not drawn."""

    image: Image
    recipe: Recipe
    knowledge: Knowledge | None = None
    strokes: Array | None = None

    @cached_property
    def drawn_classes(self) -> Array:
        """The labels that occur in `strokes`, ascending."""
        return np.flatnonzero([] if self.strokes is None else count_codes(self.strokes)[1:]) + 1

    @property
    def bands(self) -> tuple[int, ...] | None:
        """The chosen bands, from 1: the recipe's, or else those that match the knowledge's."""
        if self.recipe.bands or not self.knowledge:
            return self.recipe.bands
        return match_bands(self.knowledge, self.image)

    @property
    def used(self) -> Image:
        """The image with only the chosen bands."""
        image, bands = self.image, self.bands
        if not bands:
            return image
        if max(bands) > image.bands:
            raise InputError(f"Cannot use band {max(bands)}: {image.name} has {image.bands}.")
        return image.remember(
            "chosen bands", lambda: image.with_bands([n - 1 for n in bands]), bands
        )

    def narrowed(self) -> Task:
        """The same task on an image that has only the chosen bands."""
        if not self.bands:
            return self
        knowledge = self.knowledge and self.knowledge.without_band_choice
        return Task(self.used, self.recipe.changed(bands=None), knowledge, self.strokes)


@dataclass(frozen=True, eq=False)
class Piece:
    """A part of an image in memory. Its rows and columns lie at `places`, from -1 to 1.

    `box` is its position in that image, or None for an image of its own.
    """

    image: Image
    places: tuple[Array, Array]
    box: Box | None = None

    @classmethod
    def of(cls, image: Image, box: Box) -> Piece:
        return cls(image.cropped(box), image.places(box), box)

    @classmethod
    def whole(cls, image: Image) -> Piece:
        return cls(image, image.places(image.box))


@dataclass(frozen=True, eq=False)
class Labeller:
    """A fitted model, for any piece of the same image. A label depends on `halo` pixels around.

    While it works, it holds about `floats` values for each pixel.
    """

    label: Callable[[Piece, Progress], Solution]
    halo: int
    floats: int = 0


@dataclass(frozen=True)
class Choices:
    """What the automatic method decided. `noise` is a standard deviation in the image's units."""

    features: str
    classes: int
    runners_up: list[int] = field(default_factory=list)
    noise: float | None = None
    light: bool = False
    impulses: bool = False
    rings: bool = False
    window: int | None = None

    def __str__(self) -> str:
        kind = self.features.replace("-", " ")
        parts = [f"{self.classes} class{'es' * (self.classes > 1)} by {kind}"]
        if self.runners_up:
            parts[0] += f" (next best: {' or '.join(map(str, self.runners_up))})"
        parts += [f"window {self.window} px"] if self.window else []
        parts += [f"noise {_rounded(self.noise):g}"] if self.noise else []
        repairs = {
            "light evened": self.light,
            "impulses repaired": self.impulses,
            "rings removed": self.rings,
        }
        return ", ".join(parts + [repair for repair, made in repairs.items() if made])


@dataclass(frozen=True)
class Transfer:
    """How an image differs from the source of the knowledge, and how well the knowledge fits it.

    Image ≈ `gain` × source + `offset`, apart from bit depth. `drift` is how far that moves the
    values, in standard deviations of the source. `fit` is the fraction of pixels that fit a
    class, or with knowledge from strokes or masks the estimated mean intersection over union.
    """

    gain: float
    offset: float
    drift: float
    fit: float

    def __str__(self) -> str:
        tone = f"gain {self.gain:.2f}, offset {_rounded(self.offset):+g}"
        return f"drift {self.drift:.2f} ({tone}), fit {self.fit:.0%}"


@dataclass(frozen=True, eq=False)
class Solution:
    """Row i of `centres` and of `soft(where)` belongs to label i + 1.

    `matches` maps a label to the class of the knowledge that it is nearest to. The automatic method
    has no J: its `objective` is how much each smoothing step changed the memberships.
    """

    labels: Array
    soft: Callable[[Where], Array]
    centres: Array
    feature_set: FeatureSet
    features: FeatureMap
    objective: list[float] = field(default_factory=list)
    converged: bool = True
    matches: dict[int, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    choices: Choices | None = None
    transfer: Transfer | None = None
    misfit: Callable[[Progress], Array] | None = None  # in place of the distance from the centres
    elsewhere: Callable[[Progress], Labeller] | None = None

    @classmethod
    def of_beliefs(
        cls,
        beliefs: Array,
        centres: Array,
        feature_set: FeatureSet,
        features: FeatureMap,
        changes: list[float],
        choices: Choices,
    ) -> Solution:
        """From (C, H, W) probabilities."""
        labels, soft = strongest(beliefs), stored(beliefs)
        return cls(labels, soft, centres, feature_set, features, changes, choices=choices)

    def on_piece(self, beliefs: Array, features: FeatureMap) -> Solution:
        """The same classes in another piece of the image."""
        return Solution(
            strongest(beliefs), stored(beliefs), self.centres, self.feature_set, features
        )

    def framed(self, shape: tuple[int, int], box: tuple[slice, slice]) -> Solution:
        """Put this solution into `box` of a larger image. The frame answers as the box's edge."""
        labels, (height, width) = np.zeros(shape, np.uint8), self.labels.shape
        labels[box] = self.labels

        def inside(where: Where) -> Array:
            rows, columns = np.divmod(positions(where, labels.size), shape[1])
            rows, columns = rows - box[0].start, columns - box[1].start
            return rows.clip(0, height - 1) * width + columns.clip(0, width - 1)

        def misfit(progress: Progress) -> Array:
            assert self.misfit
            amounts = np.zeros(shape, np.float32)
            amounts[box] = self.misfit(progress)
            return amounts

        features = FeatureMap(lambda where: self.features.at(inside(where)), self.features.names)
        return replace(
            self,
            labels=labels,
            soft=lambda where: self.soft(inside(where)),
            features=features,
            misfit=misfit if self.misfit else None,
        )


def _rounded(value: float) -> float:
    """To three digits, so that 2893 prints as 2890 and not as 2.89e+03."""
    return float(f"{value:.3g}")


def stored(memberships: Array) -> Callable[[Where], Array]:
    """Serve (C, H, W) memberships that are already in memory."""
    return lambda where: memberships.reshape(len(memberships), -1)[:, where]
