"""The tables of a batch."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from segstudio.batch.review import Review
from segstudio.io.table import write_table

COLUMNS = (
    *("file", "status", "class", "name", "pixels", "fraction", "area", "unit", "pixel_size"),
    *("drift", "fit", "doubt", "flags", "warnings", "labels"),
)
OF_THE_IMAGE = {"unit", "pixel_size", "drift", "fit", "labels", "error"}
SUMMARY = ("class", "name", "images", "mean", "sd", "min", "max")


def write_fractions(path: Path, review: Review) -> None:
    """One row per image and class. An image without a result has one row."""
    scored = any(outcome.error is not None for outcome in review.outcomes)
    columns = (*COLUMNS, "error", "dice") if scored else COLUMNS
    write_table(path, columns, ([row.get(name) for name in columns] for row in _rows(review)))


def _rows(review: Review) -> Iterator[dict[str, object]]:
    for at, outcome in enumerate(review.outcomes):
        image: dict[str, object] = {
            "file": review.names[at],
            "status": outcome.status,
            "warnings": " ".join(outcome.warnings),
        }
        if outcome.status != "ok":
            yield image
        for row, style in enumerate(outcome.classes):
            yield image | {
                "class": row + 1,
                "name": style.name,
                "pixels": outcome.pixels[row],
                "fraction": outcome.fractions[row],
                "area": outcome.areas and outcome.areas[row],
                "dice": outcome.dice and outcome.dice[row],
                "doubt": round(float(review.doubt[at]), 2),
                "flags": ", ".join(review.flags[at]),
                **outcome.model_dump(include=OF_THE_IMAGE),
            }


def summary(review: Review) -> list[tuple[int, str, int, float, float, float, float]]:
    """Per class, the `SUMMARY` of its fractions over the finished images."""
    rows: list[tuple[int, str, int, float, float, float, float]] = []
    for number, style in enumerate(review.classes, 1):
        column = review.fractions[:, number - 1]
        own = column[~np.isnan(column)]
        spread = float(own.std(ddof=1)) if len(own) > 1 else np.nan
        rows.append((number, style.name, len(own), own.mean(), spread, own.min(), own.max()))
    return rows


def write_summary(path: Path, review: Review) -> None:
    write_table(path, SUMMARY, summary(review))
