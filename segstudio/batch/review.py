"""Ranking the images of a series by how much they deserve a look."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path

import numpy as np

from segstudio.arrays import Array
from segstudio.batch.outcome import Outcome
from segstudio.classes import ClassStyle
from segstudio.knowledge import Knowledge
from segstudio.pipeline.one_piece import POOR_FIT
from segstudio.pipeline.recipe import Recipe

STANDS_OUT = 4  # robust standard deviations from the series
STRONG_DRIFT = 1.0
PRESENT = 0.001


@dataclass(frozen=True, eq=False)
class Review:
    """One outcome for each of `paths`. `redone` counts those that this run worked on.

    `knowledge` is what the images without strokes got, and `files` holds the run's own files.
    """

    paths: Sequence[Path]
    outcomes: Sequence[Outcome]
    knowledge: Knowledge | None = None
    redone: int = 0
    files: dict[str, Path] = field(default_factory=dict)
    recipe: Recipe = field(default_factory=Recipe)

    def __repr__(self) -> str:
        return f"<Review: {self}>"

    def __str__(self) -> str:
        done, flagged = len(self._done), sum(bool(self.flags[at]) for at in self._done)
        failed = f", {len(self.failed)} failed" if self.failed else ""
        return f"{done} of {len(self.paths)} images done, {flagged} flagged{failed}"

    @cached_property
    def names(self) -> list[str]:
        """The paths without the folder that they share."""
        levels = zip(*(path.parent.parts for path in self.paths), strict=False)
        shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, levels)))
        return [Path(*path.parts[shared:]).as_posix() for path in self.paths]

    @property
    def failed(self) -> list[int]:
        return [at for at, outcome in enumerate(self.outcomes) if outcome.status == "failed"]

    @cached_property
    def _done(self) -> list[int]:
        return [at for at, outcome in enumerate(self.outcomes) if outcome.status == "ok"]

    @cached_property
    def classes(self) -> list[ClassStyle]:
        return max((outcome.classes for outcome in self.outcomes), key=len, default=[])

    @cached_property
    def fractions(self) -> Array:
        """(images, classes), NaN for an image without a result."""
        table = np.full((len(self.outcomes), len(self.classes)), np.nan)
        for at in self._done:
            own = self.outcomes[at].fractions
            table[at] = own + [0] * (len(self.classes) - len(own))
        return table

    @cached_property
    def doubt(self) -> Array:
        """How far each image stands out, in robust standard deviations. Infinite if it failed."""
        doubt = np.zeros(len(self.outcomes))
        doubt[self._done] = np.sqrt(sum(sign**2 for sign in self._signs.values()))
        doubt[self.failed] = math.inf
        return doubt

    @property
    def by_doubt(self) -> list[int]:
        """The indices of the images, the most doubtful first."""
        return np.argsort(-self.doubt, kind="stable").tolist()

    @cached_property
    def flags(self) -> list[list[str]]:
        """For each image, in a few words each, what is unusual."""
        flags: list[list[str]] = [[] for _ in self.outcomes]
        for row, at in enumerate(self._done):
            outcome = self.outcomes[at]
            flags[at] = [flag for flag, sign in self._signs.items() if sign[row] >= STANDS_OUT]
            if outcome.fit is not None and outcome.fit < POOR_FIT and "poor fit" not in flags[at]:
                flags[at].append("poor fit")
            if outcome.drift and outcome.drift > STRONG_DRIFT:
                flags[at].append("strong drift")
            for number, style in enumerate(outcome.classes):
                if outcome.fractions[number] <= min(PRESENT, self._usual[number] / 10):
                    flags[at].append(f"no {style.name}")
        return flags

    @cached_property
    def _usual(self) -> Array:
        return np.median(self.fractions[self._done], axis=0)

    @cached_property
    def _signs(self) -> dict[str, Array]:
        """How strongly each finished image shows each sign of trouble."""
        if not (done := [self.outcomes[at] for at in self._done]):
            return {}
        misfit = np.array([1 - (1 if one.fit is None else one.fit) for one in done])
        contrast = np.log([one.contrast + 1e-30 for one in done])
        sharpness = np.log([one.sharpness + 1e-3 for one in done])
        apart = np.linalg.norm(np.sqrt(self.fractions[self._done]) - np.sqrt(self._usual), axis=1)
        return {
            "poor fit": np.maximum(_excess(misfit, 0.06), 3 * misfit),
            "faint": _excess(-contrast, 0.2),
            "blurred": _excess(-sharpness, 0.04),
            "other detail": _excess(sharpness, 0.08),
            "unsure": _excess(np.log([one.uncertainty + 0.01 for one in done]), 0.2),
            "unusual fractions": _excess(apart, 0.12),
            "odd patch": _excess(np.log([one.patch_deviation for one in done]), 0.2),
        }


def _excess(values: Array, least_spread: float) -> Array:
    """Robust standard deviations above the median. The floor keeps a uniform series calm."""
    above = values - np.median(values)
    return (above / math.hypot(1.48 * float(np.median(np.abs(above))), least_spread)).clip(0, 30)
