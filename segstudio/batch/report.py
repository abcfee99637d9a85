"""One HTML page on a batch, with no script and nothing outside it."""

import base64
import math
from collections.abc import Iterable
from html import escape
from pathlib import Path

import numpy as np

from segstudio.atomic import replacing
from segstudio.batch.review import Review
from segstudio.batch.tables import summary

WIDTH, HEIGHT, MARGIN = 960, 240, 44
AXIS = "Image number. A triangle leads to an image that is flagged or failed."
STYLE = """
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
body { max-width: 1500px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse } td, th { padding: .15em 1.2em .15em 0; text-align: left }
svg { display: block; width: 100%; max-width: 1100px; margin-top: 1em; font-size: 12px }
svg text { fill: currentColor }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(210px, 1fr)); gap: 1em }
article { border: 1px solid #8886; border-radius: 6px; padding: .6em; overflow-wrap: anywhere }
article:target { outline: 3px solid #0072b2 } h3 { margin: .3em 0; font-size: 1em }
img { display: block; margin: auto; max-width: 100% } p { margin: .3em 0 }
i { display: inline-block; width: .8em; height: .8em; margin-right: .4em }
b { background: #fdf0c4; color: #202020; border-radius: 4px; padding: 0 .3em; font-weight: 500 }
"""


def write_report(path: Path, review: Review) -> None:
    classes = _table(
        ("Class", "Mean", "Standard deviation", "Lowest", "Highest"),
        ([_class(review, row[0] - 1), *map(_percent, row[3:])] for row in summary(review)),
    )
    taught = f"Learned from {', '.join(review.knowledge.sources)}. " if review.knowledge else ""
    page = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>segstudio batch report</title><style>{STYLE}</style>
<h1>Batch report</h1><p>{review}.</p>
<p>{escape(taught)}Method: {escape(review.recipe.method.title)}.</p>
<h2>Fractions</h2>{classes}{_plot(review)}
<h2>Images, the most doubtful first</h2>
<p>Fit is the share of an image that the classes explain. Drift is how far its values have moved
from those that were learned, in standard deviations.</p>
<main>{"".join(_card(review, at) for at in review.by_doubt)}</main></html>
"""
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:.2%}"


def _class(review: Review, row: int) -> str:
    style = review.classes[row]
    return f'<i style="background:{style.colour}"></i>{escape(style.name)}'


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [[f"<th>{cell}" for cell in header], *([f"<td>{cell}" for cell in row] for row in rows)]
    return f"<table>{''.join('<tr>' + ''.join(line) for line in lines if line)}</table>"


def _card(review: Review, at: int) -> str:
    outcome = review.outcomes[at]
    jpeg = base64.b64encode(outcome.jpeg).decode()  # anew, since a record may hold any text
    picture = f'<img alt="" src="data:image/jpeg;base64,{jpeg}">' if jpeg else ""
    flags = review.flags[at] if outcome.status == "ok" else [outcome.status]
    rows = [[_class(review, row), _percent(share)] for row, share in enumerate(outcome.fractions)]
    for name, value, form in (
        ("Fit", outcome.fit, ".0%"),
        ("Drift", outcome.drift, ".2f"),
        ("Error", outcome.error, ".2%"),
    ):
        if value is not None:
            rows.append([name, format(value, form)])
    return (
        f'<article id="i{at + 1}">{picture}<h3>{at + 1}. {escape(review.names[at])}</h3>'
        f"<p>{' '.join(f'<b>{escape(flag)}</b>' for flag in flags)}</p>{_table((), rows)}"
        f"<p>{escape(' '.join(outcome.warnings))}</p></article>\n"
    )


def _plot(review: Review) -> str:
    """Fractions along the series. A flagged image has a mark, which leads to it."""
    if len(review.paths) < 2 or not review.classes:
        return ""
    top, count = math.ceil(5 * np.nanmax(review.fractions)) / 5, len(review.paths)
    xs, floor = np.linspace(MARGIN + 8, WIDTH - 16, count), HEIGHT - MARGIN
    parts = []
    for share in np.linspace(0, top, 3):
        y = floor - share / top * (floor - 24)
        parts.append(f'<path d="M{MARGIN} {y}H{WIDTH}" stroke="#8886"/>')
        parts.append(f'<text x="{MARGIN - 6}" y="{y + 4}" text-anchor="end">{share:.0%}</text>')
    step = next(n * 10**k for k in range(9) for n in (1, 2, 5) if count <= 12 * n * 10**k)
    for number in sorted({1, *range(step, count + 1, step)}):
        x = xs[number - 1]
        parts.append(f'<text x="{x:.1f}" y="{floor + 18}" text-anchor="middle">{number}</text>')
    parts.append(f'<text x="{WIDTH / 2}" y="{HEIGHT - 6}" text-anchor="middle">{AXIS}</text>')
    for style, column in zip(review.classes, review.fractions.T, strict=True):
        ys = floor - column / top * (floor - 24)
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in np.c_[xs, ys][~np.isnan(ys)])
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{style.colour}" stroke-width="2"/>'
        )
    for at, flags in enumerate(review.flags):
        if said := ["failed"] if review.outcomes[at].status == "failed" else flags:
            tip = escape(f"{review.names[at]}: {', '.join(said)}")
            mark = f'<path d="M{xs[at] - 5:.1f} 4h10l-5 10z" fill="#d55e00"/>'
            parts.append(f'<a href="#i{at + 1}"><title>{tip}</title>{mark}</a>')
    label = 'role="img" aria-label="Fractions along the series"'
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" {label}>{"".join(parts)}</svg>'
