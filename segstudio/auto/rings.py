"""Mixed pixels between a dark and a bright class look like a third. They are not."""

from itertools import combinations

import numpy as np

from segstudio.arrays import Array
from segstudio.auto import noise
from segstudio.auto.gaussians import Gaussians
from segstudio.filters import blur
from segstudio.spatial.potts import strongest

Triple = tuple[int, int, int]

SHARP = 0.85  # edges that make this share of their step in one pixel have no mixed pixels
REACH, SQUEEZE = 2.0, 0.24  # together: layers under about 2.5 pixels wide


def betweens(classes: Gaussians) -> list[Triple]:
    """Triples (a, middle, b) in which a mix of a and b looks like the middle class."""
    means, found = classes.means @ classes.whiten.T, []
    for a, b in combinations(range(len(means)), 2):
        line = means[b] - means[a]
        length = float(line @ line) + 1e-12
        for middle, mean in enumerate(means - means[a]):
            along = mean @ line / length
            if 0.1 < along < 0.9 and ((along * line - mean) ** 2).sum() < 0.04 * length:
                found.append((a, middle, b))
    return found


def likely_rings(
    classes: Gaussians, planes: Array, beliefs: Array, side: int, ignored: Array | None = None
) -> list[Triple]:
    """The `betweens` whose edges are soft, in a central window of the (D, H, W) planes."""
    if not (triples := betweens(classes)):
        return []
    labels = strongest(noise.middle(beliefs, side))
    if ignored is not None:
        labels *= ~noise.middle(ignored, side)
    return _with_soft_edges(triples, noise.middle(planes, side), labels, classes)


def _with_soft_edges(
    triples: list[Triple], planes: Array, labels: Array, classes: Gaussians
) -> list[Triple]:
    """Keep the triples whose edges are blurred, judged by the step from pixel to pixel."""
    count, metric = len(classes.means), classes.whiten.T @ classes.whiten
    made, borders = np.zeros((2, count))
    for values, numbers in ((planes, labels), (planes.transpose(0, 2, 1), labels.T)):
        rows, columns = np.nonzero(
            (numbers[1:] != numbers[:-1]) & (numbers[1:] > 0) & (numbers[:-1] > 0)
        )
        here, there = numbers[rows, columns] - 1, numbers[rows + 1, columns] - 1
        step = classes.means[there] - classes.means[here]
        jump = (values[:, rows + 1, columns] - values[:, rows, columns]).T
        shares = (step @ metric * jump).sum(1) / ((step @ metric * step).sum(1) + 1e-12)
        for side in (here, there):
            made += np.bincount(side, shares, count)
            borders += np.bincount(side, minlength=count)
    if made.sum() >= SHARP * borders.sum():
        return []
    masked = (classes.own_sizes < 0.03) & (made >= SHARP * borders)  # flat, and cut out sharply
    return [
        (a, middle, b) for a, middle, b in triples if masked[middle] or not masked[[a, b]].any()
    ]


def rule_out_rings(evidence: Array, beliefs: Array, triples: list[Triple]) -> None:
    """Take a middle class out of the running where it is squeezed between its two neighbours."""
    near = {k: blur(beliefs[k], REACH) for k in {k for a, _, b in triples for k in (a, b)}}
    for a, middle, b in triples:
        ring = np.nonzero(near[a] * near[b] > SQUEEZE**2)
        better = np.maximum(evidence[a][ring], evidence[b][ring])
        evidence[middle][ring] = np.minimum(evidence[middle][ring], better - 8)
        beliefs[middle][ring] = 0
