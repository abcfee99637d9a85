"""What the commands print."""

import json
import math
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from segstudio.progress import Progress, silent

if TYPE_CHECKING:
    from segstudio.scoring import Scores

QUIET_SECONDS = 0.7


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on the terminal, which appears once the work has turned out to be long."""
    if not sys.stderr.isatty():
        yield silent
        return
    started, bars = time.monotonic(), list[Any]()

    def report(done: float, doing: str) -> None:
        if not bars and time.monotonic() - started > QUIET_SECONDS:
            bars.append(_started_bar())
        for bar in bars:
            bar.update(bar.task_ids[0], completed=done, description=doing)

    try:
        yield report
    finally:
        for bar in bars:
            bar.stop()


def _started_bar() -> Any:
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),  # it may hold a file's name
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
    )
    bar.add_task("", total=1)
    bar.start()
    return bar


def announce_compiling() -> None:
    """Say once why a first run is slow, also in a log."""
    from segstudio.parallel import COMPILING, on_compiling

    on_compiling(cache(lambda: print(f"segstudio: {COMPILING}.", file=sys.stderr, flush=True)))


def warn(text: str) -> None:
    print(f"segstudio: warning: {text}", file=sys.stderr)


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def finite(values: dict[str, float]) -> dict[str, float | None]:
    """JSON has no infinity."""
    return {name: value if math.isfinite(value) else None for name, value in values.items()}


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Columns keep their width: wrapping or cutting them to the terminal would garble numbers."""
    from rich.cells import cell_len

    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip_longest(*lines, fillvalue="")]
    for line in lines:
        cells = zip(line, widths, strict=False)
        print("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in cells).rstrip())


def print_scores(scores: Scores) -> None:
    print(f"Error {scores.error:.2%} of {scores.pixels} pixels, area error {scores.area_error:.2%}")
    print(
        f"NMI {scores.nmi:.4f}, Rand index {scores.rand_index:.4f}, "
        f"adjusted Rand {scores.adjusted_rand:.4f}\n"
    )
    print_table(
        ["Truth", "Label", "Dice", "IoU", *(f"as {value}" for value in scores.label_values)],
        [
            [value, scores.matches.get(value, "-"), f"{dice:.4f}", f"{scores.iou[value]:.4f}", *row]
            for (value, dice), row in zip(scores.dice.items(), scores.confusion, strict=True)
        ],
    )
