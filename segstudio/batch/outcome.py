"""What is kept of one image of a batch."""

import base64
from functools import partial
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from segstudio.auto.noise import octaves
from segstudio.batch.patches import patch_deviation
from segstudio.classes import ClassStyle
from segstudio.features.base import filled
from segstudio.pipeline import doubt
from segstudio.pipeline.align import full_scale
from segstudio.pipeline.entry import Truth
from segstudio.pipeline.measure_areas import class_areas
from segstudio.pipeline.result import Result
from segstudio.pipeline.sampling import window_of, without_gaps
from segstudio.pipeline.snapshot import snapshot
from segstudio.progress import watched

THUMBNAIL = 192
WINDOW_PIXELS = 512**2


class Outcome(BaseModel):
    """Lists have one entry per class. `thumbnail` is a JPEG in Base64.

    A failed image has its reason in `warnings`. `contrast` is a share of the pixel type's range,
    and `sharpness` that of the edges.
    """

    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")

    status: Literal["ok", "failed", "not run"] = "not run"
    warnings: list[str] = []
    labels: str = ""
    classes: list[ClassStyle] = []
    pixels: list[int] = []
    areas: list[float] | None = None
    unit: str = ""
    pixel_size: str = ""
    drift: float | None = None
    fit: float | None = None
    uncertainty: float = 0
    contrast: float = 0
    sharpness: float = 0
    patch_deviation: float = 1
    error: float | None = None
    dice: list[float | None] | None = None
    thumbnail: str = ""

    def __repr__(self) -> str:
        return f"<Outcome: {self.status}, fractions {np.round(self.fractions, 4).tolist()}>"

    @property
    def fractions(self) -> list[float]:
        return [count / sum(self.pixels) for count in self.pixels]

    @property
    def jpeg(self) -> bytes:
        return base64.b64decode(self.thumbnail)


def outcome_of(result: Result, truth: Truth | None, labels: str, notes: list[str]) -> Outcome:
    image, transfer, areas = result.image, result.transfer, class_areas(result)
    window = without_gaps(window_of(result.sampled.task.used, WINDOW_PIXELS))
    contrast, finest, coarser, _ = octaves(filled(window).mean(2, float)).tolist()
    scores = watched(partial(truth.score, result.plane, result.mask_values)) if truth else None
    dice = {scores.matches.get(value): d for value, d in scores.dice.items()} if scores else {}
    return Outcome(
        status="ok",
        warnings=[*result.warnings, *notes],
        labels=labels,
        classes=list(result.classes),
        pixels=result.counts.tolist(),
        areas=areas.values.tolist() if areas else None,
        unit=areas.unit if areas else "",
        pixel_size=str(image.about.scale or ""),
        drift=transfer.drift if transfer else None,
        fit=transfer.fit if transfer else None,
        uncertainty=float(doubt.uncertainty(result.sampled.memberships_at(result.sample)).mean()),
        contrast=contrast / full_scale(image.dtype.name),
        sharpness=finest / coarser,
        patch_deviation=patch_deviation(result.sampled),
        error=scores.error if scores else None,
        dice=[dice.get(row + 1) for row in range(len(result.classes))] if scores else None,
        thumbnail=base64.b64encode(snapshot(result, THUMBNAIL, "JPEG")).decode(),
    )
