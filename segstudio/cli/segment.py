"""`segstudio segment`."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from segstudio.cli import options, report
from segstudio.errors import InputError
from segstudio.progress import Progress, span

if TYPE_CHECKING:
    from segstudio.image import Image
    from segstudio.pipeline.result import Result


def segment(
    image: list[Path],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    classes: int | None = None,
    names: options.Names = None,
    method: options.MethodName = "auto",
    settings: options.Settings = (),
    features: options.Features = "auto",
    as_bands: options.AsBands = False,
    bands: options.Bands = None,
    stack: options.StackIs = "auto",
    pixel_size: options.PixelSize = None,
    slice_spacing: options.SliceSpacing = None,
    unit: options.Unit = None,
    smoothness: options.Smoothness = None,
    min_region: Annotated[int, options.MIN_REGION] = 0,
    seed: options.Seed = 0,
    strokes: Path | None = None,
    knowledge: Path | None = None,
    exclude: options.Exclude = None,
    truth: Path | None = None,
    void: options.Void = None,
    overlay: options.Export = None,
    memberships: options.Export = None,
    uncertainty: options.Export = None,
    misfit: options.Export = None,
    masks: options.Export = None,
    measurements: options.Export = None,
    json: options.Json = False,
) -> None:
    """Segment one image and write its labels.

    Example: segstudio segment rock.tif --classes 3 -o labels.png

    Args:
        image: A PNG, JPEG, TIFF, BMP, WebP, JPEG 2000 or NumPy file; or several, with --as-bands.
        output: The labels, as .png or .tif with a palette. Classes count from 1; 0 is no data.
        classes: How many classes to find. Without it, the image decides.
        strokes: An image that marks examples with class numbers, and is 0 elsewhere.
        knowledge: A file from `segstudio learn`, whose classes are carried over.
        truth: A mask to score the result against.
        overlay: The classes over the image, as .png, .jpg or .tif.
        memberships: The memberships, as .tif or .npy.
        uncertainty: Where the result is unsure, as .tif, .npy or .png.
        misfit: Where the image fits no class, as .tif, .npy or .png.
        masks: One mask per class: mask.png gives mask-1-NAME.png and so on.
        measurements: Areas, mean values and region sizes, as .csv.
    """
    from segstudio import api
    from segstudio.cli import margins, summary
    from segstudio.image import check_same_size
    from segstudio.io import write
    from segstudio.io.given import as_knowledge, as_truth, class_count
    from segstudio.io.read import cautions, read_image
    from segstudio.scoring import compare_own

    image = options.expanded(image)
    if len(image) > 1 and not as_bands:
        raise InputError(
            f"Cannot segment {len(image)} files as one image. Add --as-bands if they are bands, "
            "or use `segstudio batch` to segment each."
        )
    asked = (output, overlay, memberships, uncertainty, misfit, masks, measurements)
    exports = {kind: path for kind, path in zip(write.WRITERS, asked, strict=True) if path}
    inputs = [*image, strokes, knowledge, exclude, truth]
    options.check_targets(exports.values(), inputs)
    chosen, numbers = options.chosen_method(method, settings), options.band_numbers(bands)
    reading = options.reading(stack, pixel_size, slice_spacing, unit)
    known, titles = as_knowledge(knowledge), options.class_names(names)
    classes = class_count(titles, classes, known, marked=strokes is not None)
    with report.progress_bar() as progress:
        opened = read_image(image, reading, progress=progress)
        _check_sizes(opened, pixel_size, slice_spacing, unit)
        for kind, path in exports.items():
            write.check_output(path, kind, opened)
        if truth:
            mask, name, void = as_truth(truth, void, progress)
            check_same_size(name, mask.shape, opened.name, opened.label_shape)
        result = api.segment(
            opened,
            classes,
            method=chosen,
            features=features,
            bands=numbers,
            strokes=strokes,
            knowledge=known,
            exclude=margins.exclusion(exclude, [opened], reading),
            smoothness=smoothness,
            min_region=min_region,
            seed=seed,
            progress=progress,
        )
        if titles:
            result = replace(result, classes=options.renamed(result.classes, titles))
        scores = compare_own(result.labels, mask, void, result.mask_values) if truth else None
        lost = _export(result, exports, inputs, progress)

    warnings = [*cautions(opened, reading), *result.warnings, *lost]
    for warning in warnings:
        report.warn(warning)
    if json:
        more = {"warnings": warnings} | ({"scores": scores.as_dict()} if scores else {})
        report.print_json(summary.as_json(result) | more)
        return
    summary.print_result(result)
    if scores:
        print()
        report.print_scores(scores)


def _check_sizes(
    image: Image, pixel_size: float | None, slice_spacing: float | None, unit: str | None
) -> None:
    scale = image.about.scale
    if pixel_size and not unit and image.about.place:
        raise InputError(f"Cannot take --pixel-size in µm: {image.name} is a map. Add --unit m.")
    if slice_spacing and not (scale and scale.z):
        raise InputError(
            f"Cannot use --slice-spacing: {image.name} is not a volume with a pixel size. "
            "Give --stack volume or --pixel-size."
        )


def _export(
    result: Result, exports: dict[str, Path], inputs: list[Path | None], progress: Progress
) -> list[str]:
    """Return what the formats lose."""
    from segstudio.io import write

    files = (write.targets(path, kind, result) for kind, path in exports.items())
    options.check_targets(chain.from_iterable(files), inputs)  # masks go by the classes' names
    lost = []
    for done, (kind, path) in enumerate(exports.items()):
        own = span(progress, done / len(exports), (done + 1) / len(exports))
        lost += write.WRITERS[kind](path, result, progress=own)
    return lost
