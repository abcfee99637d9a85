"""Samples of a source image, for the methods that cluster them along with the target's."""

import numpy as np

from segstudio.arrays import Array
from segstudio.features import FEATURES
from segstudio.image import Image
from segstudio.knowledge import Example, Knowledge
from segstudio.pipeline.align import depth_gain
from segstudio.pipeline.result import Result

KEPT = 3000


def with_samples(knowledge: Knowledge, result: Result) -> Knowledge:
    """Add the features of a few thousand pixels of the `result` that the knowledge is from."""
    where = result.image.sample(KEPT)
    rows = result.solution.features.at(where).T
    rows = rows.astype(np.result_type(rows, np.float32))
    samples = Example.of(rows[:, None], result.plane.ravel()[where, None])
    return knowledge.model_copy(update={"samples": samples})


def source_rows(knowledge: Knowledge, target: Image) -> Array:
    """Return (n, features) in the target's bit depth: the kept samples, or stand-ins for them."""
    if knowledge.samples:
        rows = knowledge.samples.arrays()[0][:, 0].astype(float)
    else:
        rng, shares = np.random.default_rng(0), knowledge.shares
        drawn = rng.choice(len(shares), KEPT, p=shares / shares.sum())
        rows = rng.normal(knowledge.centres[drawn], np.abs(knowledge.spreads[drawn]))
        rows = np.abs(rows) if knowledge.centres.min() >= 0 else rows
    depth = depth_gain(knowledge, target)
    return FEATURES[knowledge.features].exposed(rows, depth, 0, 0)


def stand_in_warning(method: str) -> str:
    return (
        f"The knowledge holds no pixels of its source, so {method.upper()} drew stand-ins from the "
        f"classes' means and spreads. To run it as published, learn with the method {method}."
    )
