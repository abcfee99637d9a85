"""`segstudio learn`."""

import warnings
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from segstudio.cli import options, report


def learn(
    images: list[Path],
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    classes: int | None = None,
    names: options.Names = None,
    labels: Annotated[options.Masks, Parameter(alias="--strokes")] = None,
    truth: options.Masks = None,
    void: options.Void = None,
    knowledge: Path | None = None,
    exclude: options.Exclude = None,
    method: options.MethodName = "auto",
    settings: options.Settings = (),
    features: options.Features = "auto",
    as_bands: options.AsBands = False,
    bands: options.Bands = None,
    stack: options.StackIs = "auto",
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Learn classes from images and save them as knowledge.

    Example: segstudio learn clean.png --classes 3 -o rock.json

    Args:
        images: The source images: files, folders or patterns.
        output: The knowledge file to write.
        classes: Find this many classes by clustering.
        labels: One label image per source. Classes keep their numbers; 0 is unlabelled.
        truth: One full mask per source, such as 0/255. Every value is a class.
        knowledge: Earlier knowledge to add the masks to.
    """
    from segstudio import api
    from segstudio.cli import margins
    from segstudio.io.given import class_count
    from segstudio.io.read import read_image

    listed = all(path.is_file() for path in (*images, *(labels or []), *(truth or [])))
    images = options.expanded(images)
    labels, truth = (masks and options.expanded(masks) for masks in (labels, truth))
    options.check_targets([output], [*images, *(labels or []), *(truth or []), exclude])
    if not (listed or as_bands):
        if labels:
            images, labels = _paired(images, labels, "strokes")
        elif truth:
            images, truth = _paired(images, truth, "truth")
    reading, titles = options.reading(stack), options.class_names(names)
    classes = class_count(titles, classes, None, marked=bool(labels or truth))
    with report.progress_bar() as progress, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        learned = api.learn(
            read_image(images, reading, progress=progress) if as_bands else images,
            classes,
            labels=labels,
            truth=truth,
            void=void,
            knowledge=knowledge,
            method=options.chosen_method(method, settings),
            features=features,
            bands=options.band_numbers(bands),
            exclude=margins.exclusion(exclude, images, reading),
            reading=reading,
            seed=seed,
            progress=progress,
        )
    learned = learned.model_copy(update={"classes": options.renamed(learned.classes, titles)})
    learned.save(output)
    for warning in caught:
        report.warn(str(warning.message))
    if json:
        report.print_json(learned.model_dump(exclude={"samples", "supervised"}))
    else:
        rows = [[n, one.name, f"{one.share:.2%}"] for n, one in enumerate(learned.classes, 1)]
        report.print_table(["Label", "Name", "Share"], rows)
        print(f"\nUse it with `segstudio segment` or `segstudio batch`: --knowledge {output}")


def _paired(images: list[Path], masks: list[Path], role: str) -> tuple[list[Path], list[Path]]:
    """Pair by name, as a batch does. Images without a mask drop out."""
    from segstudio.batch.inputs import pair_masks

    are_masks = {mask.resolve() for mask in masks}
    sources = [image for image in images if image.resolve() not in are_masks]
    pairs = pair_masks(sources or images, masks, role)
    return list(pairs), list(pairs.values())
