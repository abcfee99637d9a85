"""The fitting code against SciPy, scikit-image and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage, stats
from skimage.feature import hessian_matrix, hessian_matrix_eigvals
from sklearn.linear_model import Ridge

from segstudio.filters import blur_all
from segstudio.supervised import classifiers, features, perceptron, sampling, statistics, tone

LAYOUT = features.Layout(backbone_count=5, component_count=2)
SETTINGS = classifiers.Hyperparameters(*np.float32([0.1, 0.1, 0.1, 0, 1, 1, 1]))


def make_samples(seed, count=600):
    rng, labels = np.random.default_rng(seed), np.arange(count) % 3
    rows = (
        rng.normal(size=(count, LAYOUT.column_count))
        + rng.normal(size=(3, LAYOUT.column_count))[labels]
    )
    rows[:, LAYOUT.backbone_count] = 1
    weights = np.eye(3)[labels].T * rng.random(count)
    return (
        rows.astype(np.float32),
        (weights / weights.sum(1, keepdims=True)).astype(np.float32),
        labels,
    )


def fit_classifiers(rows, weights):
    sums = statistics.compute_statistics(np, LAYOUT, rows, weights)
    return classifiers.fit_region_classifiers(np, LAYOUT, sums, SETTINGS)


def test_linear_classifier_equals_ridge_regression():
    rows, weights, labels = make_samples(0)
    fitted = fit_classifiers(rows, weights)
    inputs = np.delete(rows[:, : LAYOUT.detail_start], LAYOUT.backbone_count, 1)
    expected = Ridge(0.1).fit(inputs, np.eye(3)[labels], weights.sum(0) / 3)
    assert_allclose(
        np.hstack([fitted.backbone_weights, fitted.context_weights[1]]), expected.coef_, atol=1e-3
    )
    assert_allclose(fitted.biases[1], expected.intercept_, atol=2e-3)


def test_gaussians_equal_scipys_density():
    rows, weights, _ = make_samples(1)
    values = rows[:, LAYOUT.smoothed_start : LAYOUT.detail_start]
    whitening, offsets, log_determinants = fit_classifiers(rows, weights).gaussians
    whitened = values @ whitening[0].T + offsets[0]
    covariance = np.cov(values.T, aweights=weights[0], bias=True)
    expected = stats.multivariate_normal(weights[0] @ values, covariance).logpdf(values)
    assert_allclose(
        log_determinants[0] - (whitened**2).sum(1) / 2 - np.log(2 * np.pi), expected, rtol=1e-3
    )


@given(st.integers(1, 599))
def test_moments_of_two_sources_add_up(split):
    rows, weights, _ = make_samples(2)
    parts = (
        statistics.compute_moments(np, rows[p], weights[:, p])
        for p in (np.s_[:split], np.s_[split:])
    )
    for added, whole in zip(
        statistics.add_moments(*parts), statistics.compute_moments(np, rows, weights), strict=True
    ):
        assert_allclose(added, whole, atol=1e-4)


@given(st.integers(0, 1000))
def test_importance_sample_keeps_the_sums(seed):
    rng = np.random.default_rng(seed)
    weights = (np.eye(3)[rng.choice(3, 5000, p=[0.9, 0.09, 0.01])].T * [[0.01], [0.1], [1]]).astype(
        np.float32
    )
    indices, sampled = sampling.select_samples(np, weights, 2048)
    assert_allclose(sampled.sum(1), weights.sum(1), rtol=0.1)
    assert ((sampled > 0) == (weights[:, indices] > 0)).all()


def test_filter_bank_equals_scipy_and_scikit_image():
    image = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(80, 80)), 4).astype(
        np.float32
    )
    bank = features.filter_values(np, np.sinh(image)[None], blur_all)[:, 10:-10, 10:-10]
    gradient = 8 * ndimage.gaussian_gradient_magnitude(image, 2.5)
    larger, smaller = hessian_matrix_eigvals(
        hessian_matrix(image, 2.5, mode="reflect", use_gaussian_derivatives=False)
    )
    for actual, expected in ((bank[7], gradient), (bank[8], 16 * (larger - smaller))):
        assert_allclose(actual, expected[10:-10, 10:-10], atol=0.06 * expected.max())


def test_perceptron_learns_a_ring():
    points = np.random.default_rng(0).uniform(-1, 1, (4096, 2)).astype(np.float32)
    expected = np.abs(np.hypot(*points.T) - 0.6) < 0.2
    fitted = perceptron.train_perceptron(np, points, np.float32([~expected, expected]), 900)
    hidden = (points @ fitted.hidden_weights.T + fitted.hidden_biases).clip(0)
    assert (
        np.mean((hidden @ fitted.output_weights.T + fitted.output_biases).argmax(1) != expected)
        < 0.04
    )


@given(st.floats(0.6, 1.6), st.floats(-0.4, 0.4), st.integers(0, 100))
@pytest.mark.parametrize("fractions", [(0.3, 0.3, 0.4), (0.7, 0.2, 0.1)])
def test_tone_is_recovered_whatever_the_fractions(fractions, gain, offset, seed):
    rng, levels, black = np.random.default_rng(seed), np.array([-1.3, -0.1, 1.2]), -2.2
    labels = rng.choice(3, 3000)
    histograms = tone.fit_histograms(np, rng.normal(levels[labels], 0.1), np.eye(3)[labels].T)
    shift = (1 - gain) * black + offset + 0.3
    target = gain * rng.normal(rng.choice(levels, 3000, p=fractions), 0.1) + shift
    fitted = tone.fit_tone(np, histograms, np.full(3, 1 / 3), black, target)
    # Well within half the distance between two levels; `tone_curve` removes the rest.
    assert_allclose(fitted.gain * levels + fitted.shift, gain * levels + shift, atol=0.35)
