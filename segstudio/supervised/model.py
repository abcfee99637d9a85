"""A fitted model of one image or stack."""

from dataclasses import dataclass

from segstudio.arrays import Array
from segstudio.supervised.encoding import Encoding
from segstudio.supervised.evidence import AdaptedClassifiers, SourceClassifiers
from segstudio.supervised.perceptron import Perceptron
from segstudio.supervised.sampling import Anchors
from segstudio.supervised.tone import Histograms


@dataclass(frozen=True)
class ToneChange:
    """image ≈ `gain` × source + `offset`, apart from bit depth.

    `drift` is how far that moves the values, in standard deviations of the source.
    """

    gain: float = 1
    offset: float = 0
    drift: float = 0


@dataclass(frozen=True, eq=False)
class Model:
    """All that `predict` needs. It holds only arrays and numbers, so it pickles.

    Row i of every per-class array belongs to the label `class_ids[i]`.
    """

    class_ids: Array
    encoding: Encoding
    source: SourceClassifiers
    adapted: AdaptedClassifiers
    anchors: Anchors
    conditioning: Array  # (classes, CONDITIONING_COUNT)
    value_weight: float  # of the Gaussian classifier, on top of what the network gives it
    second_perceptron: Perceptron | None  # see `autocontext`
    second_weight: float
    histograms: Histograms  # the source's
    tone_change: ToneChange
