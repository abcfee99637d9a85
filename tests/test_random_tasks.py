"""Odd mixes of images, teachers and settings give a whole result or a clear refusal.

Set SEGSTUDIO_TASKS to try more than the usual number.
"""

import os

import numpy as np

import segstudio
from segstudio.methods import METHODS
from segstudio.pipeline import one_piece, sampling
from segstudio.pipeline.learn import from_result


def scene(rng, shape, bands, kind):
    truth = np.broadcast_to(np.arange(shape[-1]) * rng.choice([2, 3]) // shape[-1] + 1, shape)
    noise = rng.normal(0, rng.choice([0, 3, 3, 30]), (*shape, bands))
    pixels = (truth[..., None] * rng.choice([0, 1, 40, 40]) + noise + 50).clip(0, 255).astype(kind)
    if kind == "f4" and rng.random() < 0.5:
        pixels[rng.random(shape) < rng.choice([0.05, 0.6])] = np.nan
        pixels[0] = np.nan
    return pixels


def scribbles(rng, shape):
    strokes = np.zeros(shape, np.uint8)
    for _ in range(rng.integers(1, 6)):
        corner = rng.integers(shape)
        label = rng.integers(1, 6)
        stop = corner + rng.integers(1, 9, len(shape))
        strokes[*map(slice, corner, stop, strict=True)] = label
    return strokes


def segmented(rng):
    shape = (*rng.choice([2, 5], rng.integers(2)), *rng.choice([2, 5, 17, 50, 70, 130], 2))
    stack = str(rng.choice(["volume", "series", "separate"])) if len(shape) == 3 else "auto"
    given = (shape, rng.choice([1, 1, 3, 9]), rng.choice(["u1", "f4", "i2", "u2"]))
    common = {
        "reading": segstudio.Reading(stack=stack),
        "features": str(rng.choice(["auto"] * 5 + ["value", "texture", "gabor", "coarse-texture"])),
    }
    teacher = rng.choice([None, None, {"classes": 3}, {"labels": scribbles(rng, shape)}])
    return segstudio.segment(
        scene(rng, *given),
        rng.choice([None, None, 2, 3]),
        method=str(rng.choice(["auto"] * len(METHODS) + list(METHODS))),
        knowledge=teacher and segstudio.learn(scene(rng, *given), **teacher, **common),
        strokes=scribbles(rng, shape) if rng.random() < 0.5 else None,
        smoothness=rng.choice([None, 0, 2]),
        min_region=int(rng.choice([0, 5])),
        **common,
    )


def test_any_task_gives_a_whole_result_or_a_refusal(monkeypatch):
    tasks, refused = int(os.environ.get("SEGSTUDIO_TASKS", 40)), 0
    for seed in range(tasks):
        rng = np.random.default_rng(seed)
        monkeypatch.setattr(one_piece, "WHOLE_PIXELS", rng.choice([2**23, 1000]))
        monkeypatch.setattr(sampling, "SIDE", rng.choice([1280, 100]))
        try:
            result = segmented(rng)
        except segstudio.InputError:
            refused += 1
            continue
        assert result.memberships.shape == (*result.labels.shape, len(result.classes))
        assert result.labels.max() <= len(result.classes) and np.isclose(result.fractions.sum(), 1)
        for values in (result.memberships, result.misfit, result.uncertainty, result.centres):
            assert np.isfinite(values).all(), seed
        assert len(from_result(result).classes) >= np.count_nonzero(result.counts)
    assert refused < 0.6 * tasks
