"""`segstudio compare`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from segstudio.cli import options, report
from segstudio.errors import InputError
from segstudio.progress import Progress

if TYPE_CHECKING:
    from segstudio.experiment import Comparison

Words = Annotated[Sequence[str], Parameter(consume_multiple=True, show_default=False)]
Repeated = Annotated[Sequence[str], Parameter(show_default=False)]
Output = Annotated[
    Path | None,
    Parameter(alias="-o", help="A folder for the CSV, the tables and the figure."),
]
Overwrite = Annotated[bool, Parameter(help="Replace the results that the folder holds.")]


def compare(
    image: Path,
    /,
    *,
    truth: Path | None = None,
    output: Output = None,
    methods: Annotated[Words, Parameter(alias="--method")] = (),
    noise: Words = (),
    noise_kind: Literal["gaussian", "salt-pepper", "speckle"] | None = None,
    no_clip: bool = False,
    seeds: int | None = None,
    classes: int | None = None,
    features: str = "auto",
    void: options.Void = None,
    bands: options.Bands = None,
    stack: options.StackIs = "auto",
    exclude: options.Exclude = None,
    source: Path | None = None,
    knowledge: Path | None = None,
    settings: Annotated[Repeated, Parameter(name="--set")] = (),
    tune: Repeated = (),
    tune_by: str | None = None,
    score: str | None = None,
    overwrite: Overwrite = False,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Compare methods over noise levels and seeds.

    Example: segstudio compare a.png --truth t.png --methods fcm mec --noise 0 0.1 -o results

    Args:
        image: An image, or an earlier comparison's folder or settings.json to run it again.
        truth: A mask to score against. Without it, only validity indices are given.
        methods: Names, with settings if wanted: fcm fcm:m=3 auto+source. Default: auto fcm pcm mec.
        noise: Levels from 0 to 1, or a range such as 0:0.2:0.05. Default: 0.
        noise_kind: Default: gaussian, whose level is the sd as a share of the full range.
        no_clip: Let noisy values leave the image's range.
        seeds: Runs per method and level. Default: 5.
        classes: How many classes to find. Default: as many as the truth has.
        features: For the published methods: value, gabor or texture. auto is value.
        source: An image from which the transfer methods learn.
        knowledge: A file from `segstudio learn`, in place of a source.
        settings: [METHOD.]NAME=VALUE, for all methods that have the setting. May be repeated.
        tune: [METHOD.]NAME=VALUES, such as mec.gamma=0:1:0.05 or m=1.5,2. May be repeated.
        tune_by: The score to tune on, such as nmi or xie_beni. Default: accuracy.
        score: The score of the printed table and the figure. Default: accuracy.
    """
    from segstudio import experiment
    from segstudio.cli import margins
    from segstudio.experiment.grid import parse_values
    from segstudio.experiment.study import parse_entries

    # A comma parts methods, unless a setting follows it.
    names = re.sub(r",(?!\w+=)", " ", " ".join(methods)).split() or experiment.USUAL
    entries = parse_entries(names, settings, tune)
    chosen: dict[str, Any] = {
        "truth": truth,
        "methods": entries if methods or settings or tune else None,
        "noise": parse_values(" ".join(noise)) if noise else None,
        "noise_kind": noise_kind,
        "clip": False if no_clip else None,
        "seeds": seeds,
        "classes": classes,
        "features": None if features == "auto" else features,
        "void": void,
        "bands": options.band_numbers(bands),
        "reading": None if stack == "auto" else options.reading(stack),
        "exclude": margins.exclusion(exclude, [image], options.reading(stack)),
        "source": source,
        "knowledge": knowledge,
        "tune_by": tune_by,
        "score": score,
    }
    given = {name: value for name, value in chosen.items() if value is not None}
    again = image.suffix.lower() == ".json" or (image / "settings.json").is_file()
    if again and given:
        raise InputError(f"{image} holds all settings. Edit it, or leave out the other options.")
    with progress_towards(output) as progress:
        work = experiment.rerun if again else experiment.compare
        comparison = work(
            image,
            **given,
            output=output,
            overwrite=overwrite,
            scheduler=scheduler,
            progress=progress,
        )
    print_comparison(comparison, comparison.measures[:1], json)


@contextmanager
def progress_towards(output: Path | None) -> Iterator[Progress]:
    """A progress bar, and after Ctrl+C a word on what was kept."""
    try:
        with report.progress_bar() as progress:
            yield progress
    except KeyboardInterrupt:
        if output:
            report.warn(f"Any runs that had ended are in {output}.")
        raise


def print_comparison(comparison: Comparison, measures: Sequence[str], json: bool) -> None:
    """Print the summary. Failed runs make the command fail, after all else is done."""
    if json:
        rows = [
            asdict(run) | {"noise": dict(run.noise), "scores": report.finite(run.scores)}
            for run in comparison.runs
        ]
        report.print_json({"notes": comparison.remarks, "runs": rows})
    else:
        tables = [comparison.table(name).text() for name in measures]
        print(*tables, *comparison.remarks, sep="\n")
    if failed := comparison.failed:
        raise InputError(
            f"{len(failed)} of {len(comparison.runs)} runs failed. "
            f"The first, of {failed[0].method}: {failed[0].problem}"
        )
