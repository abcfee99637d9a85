"""`segstudio score`."""

from pathlib import Path

from segstudio.cli import options, report


def score(
    labels: Path, truth: Path, /, *, void: options.Void = None, json: options.Json = False
) -> None:
    """Compare labels with a truth mask, after the best matching of their classes.

    Example: segstudio score labels.png truth.png --void 0

    Args:
        labels: A label image, such as `segstudio segment` writes.
        truth: A mask of indices, greys or colours. 0 is a class unless --void says otherwise.
    """
    from segstudio import api

    scores = api.score(labels, truth, void)
    if json:
        report.print_json(scores.as_dict())
    else:
        report.print_scores(scores)
