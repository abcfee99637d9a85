import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from segstudio import InputError, score


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(1, 6))
def test_scores_equal_scikit_learn(seed, classes, found):
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=400) * 300
    labels = (
        np.where(rng.random(400) < 0.3, rng.integers(found, size=400), truth // 300 % found) + 1
    )
    scores = score(labels, truth)
    nmi = metrics.normalized_mutual_info_score(truth, labels, average_method="geometric")
    assert scores.nmi == pytest.approx(nmi, abs=1e-9)
    assert scores.rand_index == pytest.approx(metrics.rand_score(truth, labels))
    assert scores.adjusted_rand == pytest.approx(metrics.adjusted_rand_score(truth, labels))
    assert (scores.confusion == metrics.cluster.contingency_matrix(truth, labels)).all()
    hits = 0
    for value, label in scores.matches.items():
        pair = truth == value, labels == label
        assert scores.dice[value] == pytest.approx(metrics.f1_score(*pair))
        assert scores.iou[value] == pytest.approx(metrics.jaccard_score(*pair))
        hits += np.sum(pair[0] & pair[1])
    assert scores.error == pytest.approx(1 - hits / 400)
    assert scores.area_error <= scores.error + 1e-12


def test_errors_by_hand():
    assert score([1, 1, 0, 0], [0, 0, 1, 1]).error == 0
    assert score([0, 1, 1, 1], [0, 0, 1, 1]).error == 0.25
    shuffled = score([1, 2, 1, 2], [0, 0, 1, 1])
    assert (shuffled.error, shuffled.area_error) == (0.5, 0)
    assert score([1, 1, 2, 3], [5, 5, 6, 6]).area_error == 0.25


def test_void_and_no_data_are_left_out():
    assert score([1, 1, 2, 2], [0, 1, 2, 2], void=0).error == 0
    scores = score([0, 1, 2, 2], [1, 1, 2, 2])
    assert (scores.error, scores.pixels) == (0, 3)


def test_bad_masks():
    with pytest.raises(InputError, match=r"100 x 120.*120 x 100"):
        score(np.ones((100, 120), int), np.ones((120, 100), int))
    with pytest.raises(InputError, match="whole class number"):
        score([1, 2], [0.5, 1])
    with pytest.raises(InputError, match="Nothing to score"):
        score([1, 2], [0, 0], void=0)
