"""Whole-image measurements that tell the network which evidence to trust.

`votes` are (EXPERT_COUNT, classes, n): positive where a classifier prefers the class.
"""

from typing import Any, NamedTuple

from segstudio.supervised.features import Exposure, Tensor, describe_exposure
from segstudio.supervised.tone import Tone

EXPERT_COUNT = 7
CONDITIONING_COUNT = 15 + 4 * EXPERT_COUNT
AGREEMENT_COUNT = 5 + EXPERT_COUNT
EXPECTED_IOU_COLUMN = 2  # of `measure_agreement`


class SourceSummary(NamedTuple):
    density: Tensor  # scalar; see `sampling.estimate_density`
    fractions: Tensor  # (classes,), of the labelled pixels
    reliability: Tensor  # (EXPERT_COUNT, classes): intersection over union on the labelled pixels


def measure_reliability(xp: Any, votes: Tensor, masks: Tensor) -> Tensor:
    """Score each classifier against one-hot (classes, n) `masks`, on their labelled pixels."""
    return _compute_iou(xp.astype(votes > 0, xp.float32) * masks.sum(0), masks)


def build_conditioning(
    xp: Any,
    votes: Tensor,
    novelty: Tensor,
    source: SourceSummary,
    tone: Tone,
    exposure: Exposure,
    flags: Tensor,
) -> Tensor:
    """Return (classes, CONDITIONING_COUNT) inputs of the refiners.

    `novelty` is (2, classes, n): log relative distances to the nearest prototype. `flags` is (3,):
    whether there is a backbone, the log of its patch size over 16, and whether the source is the
    target itself.
    """
    decisions = xp.astype(votes > 0, xp.float32)
    consensus = decisions.mean(0) ** 2
    ones = xp.ones_like(source.fractions)
    source_fractions = _compress_fractions(xp, source.fractions)
    columns = [
        flags[:, None] * ones,
        describe_exposure(xp, exposure)[:, None] * ones,
        xp.tanh(xp.abs(xp.stack([xp.log(tone.gain), tone.shift])))[:, None] * ones,
        xp.tanh(xp.sqrt((exposure.mean**2).sum())) * ones[None],
        source.density * xp.stack([ones, source_fractions]),
        (1 - flags[2]) * (_compress_fractions(xp, tone.fractions) - source_fractions)[None],
        novelty.mean(2),
        (novelty * consensus).sum(2) / (consensus.sum(1) + 1),
        -xp.log(1.02 - source.reliability) / 2,
        _compress_fractions(xp, decisions.mean(2)),
        _compute_iou(decisions, xp.astype(consensus > 0.25, xp.float32)),
        _compute_iou(decisions, decisions[1]),
    ]
    return xp.concat(columns).T


def measure_agreement(xp: Any, probabilities: Tensor, votes: Tensor) -> Tensor:
    """Return (classes, AGREEMENT_COUNT) statistics of a result, to estimate its error from."""
    masks = xp.astype(probabilities == xp.amax(probabilities, axis=0), xp.float32)
    expected_iou = _compute_iou(probabilities, masks)
    doubt = (probabilities * (1 - probabilities)).sum(1) / (probabilities.sum(1) + 1)
    fractions = _compress_fractions(xp, xp.stack([masks.mean(1), probabilities.mean(1)]))
    columns = [
        fractions,
        xp.stack([expected_iou, -xp.log(1.005 - expected_iou) / 3, 3 * doubt]),
        _compute_iou(xp.astype(votes > 0, xp.float32), masks),
    ]
    return xp.concat(columns).T


def _compute_iou(predicted: Tensor, expected: Tensor) -> Tensor:
    intersection = (predicted * expected).sum(-1)
    return intersection / (predicted.sum(-1) + expected.sum(-1) - intersection + 0.5)


def _compress_fractions(xp: Any, fractions: Tensor) -> Tensor:
    return xp.log(fractions + 1e-3) / 3 + 1
