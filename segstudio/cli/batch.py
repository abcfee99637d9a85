"""`segstudio batch`."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from segstudio.cli import options, report
from segstudio.errors import InputError

if TYPE_CHECKING:
    from segstudio.batch import Review

LISTED = 10


def batch(
    inputs: list[Path],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    classes: int | None = None,
    names: options.Names = None,
    knowledge: Path | None = None,
    method: Annotated[str | None, Parameter(group=options.METHOD)] = None,
    settings: options.Settings = (),
    features: Annotated[str | None, Parameter(group=options.METHOD)] = None,
    as_bands: Annotated[bool, Parameter(group=options.READING, show_default=False)] = False,
    bands: options.Bands = None,
    stack: options.StackIs = "auto",
    pixel_size: options.PixelSize = None,
    slice_spacing: options.SliceSpacing = None,
    unit: options.Unit = None,
    smoothness: options.Smoothness = None,
    min_region: Annotated[int | None, options.MIN_REGION] = None,
    seed: Annotated[int | None, options.SEED] = None,
    exclude: options.Exclude = None,
    strokes: options.Masks = None,
    truth: options.Masks = None,
    void: options.Void = None,
    also: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Segment many images into a folder. Run it again to finish what is left.

    Example: segstudio batch scans --knowledge rock.json -o results

    Args:
        inputs: Images, folders and patterns. A project brings its settings, and alone its images.
        output: The folder for the labels, fractions.csv, report.html and the settings.
        classes: How many classes to learn, once, from a sample of the images.
        knowledge: A file from `segstudio learn`, whose classes are carried over.
        method: As for `segstudio segment`; auto by default.
        features: As for `segstudio segment`; auto by default.
        as_bands: The files of each folder are the bands of one image.
        strokes: Stroke images, named after their images. They teach the rest.
        truth: Masks to score against, named after their images.
        also: Further exports: overlay, memberships, uncertainty, misfit, masks or measurements.
    """
    from segstudio.batch.api import project_among, run_batch
    from segstudio.batch.inputs import stray_files
    from segstudio.cli import margins

    chosen = None
    if method or settings:
        chosen = options.chosen_method(method or project_among(inputs).recipe.method, settings)
    reading = options.reading(stack, pixel_size, slice_spacing, unit)
    strays = [path.name for path in stray_files(inputs)]  # before outputs may join them
    given: dict[str, Any] = {
        "method": chosen,
        "features": features,
        "bands": options.band_numbers(bands),
        "smoothness": smoothness,
        "min_region": min_region,
        "seed": seed,
    }
    with report.progress_bar() as progress:
        review = run_batch(
            inputs,
            output,
            classes,
            names=options.class_names(names),
            knowledge=knowledge,
            exclude=margins.exclusion(exclude, _image_files(inputs), reading),
            strokes=strokes,
            truth=truth,
            void=void,
            reading=reading,
            as_bands=as_bands,
            also=" ".join(also or ()).replace(",", " ").split(),
            scheduler=scheduler,
            progress=progress,
            **{name: value for name, value in given.items() if value is not None},
        )
    if strays:
        report.warn(f"Skipped, as they are not named as images: {_some(strays)}.")
    _print_warnings(review)
    if json:
        _print_json(review)
    else:
        _print_summary(review)
    if failed := review.failed:
        raise InputError(
            f"{len(failed)} of {len(review.paths)} images failed; {review.files['fractions']} has "
            f"the reasons. The first, {review.names[failed[0]]}: "
            f"{review.outcomes[failed[0]].warnings[0]}"
        )


def _image_files(inputs: list[Path]) -> Iterator[Path]:
    from segstudio.batch.api import project_among
    from segstudio.batch.inputs import find_inputs

    yield from find_inputs(inputs)
    yield from (entry.paths[0] for entry in project_among(inputs).entries)


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def _print_warnings(review: Review) -> None:
    """Each warning once, with the images that it is about."""
    about = defaultdict(list)
    for name, outcome in zip(review.names, review.outcomes, strict=True):
        for warning in outcome.warnings if outcome.status == "ok" else ():
            about[warning].append(name)
    for warning, names in list(about.items())[:LISTED]:
        report.warn(f"{_some(names)}: {warning}")
    if len(about) > LISTED:
        report.warn(f"{review.files['fractions']} has {len(about) - LISTED} more warnings.")


def _print_summary(review: Review) -> None:
    from segstudio.batch.tables import summary

    earlier = len(review.paths) - review.redone
    print(f"{review} ({earlier} from an earlier run)\n" if earlier else f"{review}\n")
    rows = [
        [number, name, *("" if math.isnan(share) else f"{share:.2%}" for share in shares)]
        for number, name, _, *shares in summary(review)
    ]
    if rows:
        report.print_table(["Label", "Name", "Mean", "SD", "Lowest", "Highest"], rows)
    if flagged := [at for at in review.by_doubt if review.flags[at]][:LISTED]:
        print()
        rows = [[review.names[at], ", ".join(review.flags[at])] for at in flagged]
        report.print_table(["Look at", "Because"], rows)
    print(f"\nThe report is {review.files['report']}")


def _print_json(review: Review) -> None:
    images = [
        {
            "file": review.names[at],
            "fractions": outcome.fractions,
            "flags": review.flags[at],
            **report.finite({"doubt": float(review.doubt[at])}),
            **outcome.model_dump(exclude={"thumbnail", "classes"}),
        }
        for at, outcome in enumerate(review.outcomes)
    ]
    classes = [style.model_dump() for style in review.classes]
    files = {name: str(path) for name, path in review.files.items()}
    report.print_json({"classes": classes, "images": images, "files": files})
