"""What `segstudio segment` says of a result."""

from dataclasses import asdict
from typing import Any

from segstudio.cli import report
from segstudio.io.read import describe
from segstudio.pipeline.measure_areas import class_areas
from segstudio.pipeline.result import Result

LISTED_BANDS = 16


def print_result(result: Result) -> None:
    areas = class_areas(result)
    _print_image(result)
    if result.choices:
        print(f"Chose {result.choices}\n")
    if result.transfer:
        print(f"Knowledge: {result.transfer}\n")
    header = ["Label", "Name", "Pixels", "Share"]
    rows = [
        [row + 1, style.name, result.counts[row], f"{result.fractions[row]:.2%}"]
        for row, style in enumerate(result.classes)
    ]
    if areas:
        header.append(f"{areas.quantity.title()} ({areas.unit})")
        for cells, area in zip(rows, areas.values, strict=True):
            cells.append(f"{area:.0f}" if area >= 1e5 else f"{area:.6g}")
    report.print_table(header, rows)


def _print_image(result: Result) -> None:
    image = result.image
    print(f"{image.name}: {describe(image)}")
    if names := image.about.band_names:
        listed = [f"{number} {name}" for number, name in enumerate(names[:LISTED_BANDS], 1)]
        print(f"Bands: {', '.join(listed)}{', …' if names[LISTED_BANDS:] else ''}")
    if left_out := result.plane.size - result.counts.sum():
        print(f"Without data or excluded: {left_out / result.plane.size:.2%} of the pixels")
    print()


def as_json(result: Result) -> dict[str, Any]:
    image, areas = result.image, class_areas(result)
    about = image.about
    classes = [
        {
            "label": row + 1,
            **style.model_dump(),
            "pixels": int(result.counts[row]),
            "fraction": float(result.fractions[row]),
            "area": areas and float(areas.values[row]),
            "centre": result.centres[row].tolist(),
            "source_class": result.matches.get(row + 1),
        }
        for row, style in enumerate(result.classes)
    ]
    return {
        "image": image.name,
        "description": describe(image),
        "bands": about.names(image.bands),
        "slices": about.slices,
        "stack": about.stack if about.slices > 1 else "bands" if about.pages > 1 else None,
        "stack_guessed": about.guessed,
        "pixel_size": about.scale and {key: getattr(about.scale, key) for key in (*"xyz", "unit")},
        "crs": about.place and about.place.crs,
        "area_unit": areas and areas.unit,
        "recipe": result.recipe.model_dump(),
        "features": result.features,
        "choices": result.choices and asdict(result.choices),
        "transfer": result.transfer and asdict(result.transfer),
        "classes": classes,
        "iterations": len(result.objective),
        "converged": result.solution.converged,
        "validity": report.finite(asdict(result.validity)),
    }
