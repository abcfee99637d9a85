"""Each method and kernel against a plain transcription of its formula, or published values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import softmax, xlogy
from sklearn import cluster as sklearn_cluster
from sklearn.datasets import load_iris
from sklearn.mixture import GaussianMixture

from segstudio import InputError, cluster, parallel
from segstudio.methods import FCM, KTMEC, MEC, NPCM, PCM, KMeans, kernels
from segstudio.methods.mixture import Mixture
from segstudio.methods.samples import Samples, scaled_block, sq_distances
from segstudio.scoring import validity

IRIS = load_iris().data
seeds = st.integers(0, 10_000)


def blobs(seed, count=700, features=4, classes=3):
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, 3, (classes, features))
    rows = centres[rng.integers(classes, size=count)] + rng.normal(size=(count, features))
    return rows, centres + rng.normal(0, 0.5, centres.shape), rng.integers(1, 5, count)


def sq(centres, rows):
    return cdist(centres, rows, "sqeuclidean")


def mean(pulls, rows):
    return pulls @ rows / pulls.sum(1, keepdims=True)


def fuzzy(d, m):
    return d ** (-1 / (m - 1)) / (d ** (-1 / (m - 1))).sum(0)


@given(seeds, st.integers(1, 2500), st.integers(1, 17), st.integers(1, 6))
def test_kernels(seed, count, features, classes):
    rows, centres, weights = blobs(seed, count, features, classes)
    block = scaled_block(rows.T * 2 + 1e6, np.full(features, 1e6), np.full(features, 2.0))
    assert_allclose(block, rows.T, atol=1e-6)
    d = sq(centres, rows)
    assert_allclose(sq_distances(block, centres), d, rtol=1e-4, atol=1e-5)
    nearest, lowest = kernels.cheapest(np.float32(d))
    assert_array_equal(nearest, d.argmin(0))
    assert_allclose(lowest, d.min(0), rtol=1e-6)

    rules = {kernels.NEAREST: 1.0 * (d == d.min(0)), kernels.INVERSE_SQUARE: fuzzy(d, 2) ** 2}
    scratch = np.empty((classes + 2, kernels.SCRATCH_WIDTH), np.float32)
    for rule, pulls in rules.items():
        costs, (fused, stepwise) = (pulls * d).sum(0), np.zeros((2, classes, features + 1))
        objectives = [
            kernels.fused_sweep(
                block, np.float32(weights), np.float32(centres), rule, scratch, fused
            ),
            kernels.add_pulls(
                block, np.float32(weights), np.float32(pulls), np.float32(costs), stepwise
            ),
        ]
        assert_allclose(objectives, costs @ weights, rtol=1e-4)
        for sums in (fused, stepwise):
            assert_allclose(
                sums, pulls * weights @ np.c_[rows, np.ones(count)], rtol=1e-3, atol=1e-2
            )


def test_fcm_finds_the_published_iris_centres():
    fit = cluster(IRIS, 3, method=FCM(tol=1e-6))
    published = [
        [5.0040, 3.4141, 1.4828, 0.2535],
        [5.8889, 2.7611, 4.3640, 1.3973],
        [6.7750, 3.0524, 5.6468, 2.0535],
    ]
    assert_allclose(fit.centres, published, atol=1e-3)
    assert fit.objective[-1] == pytest.approx(60.5057, abs=1e-3)
    assert np.bincount(fit.labels).tolist() == [0, 50, 60, 40]
    indices = validity(IRIS, fit.centres, fit.memberships)
    assert_allclose(list(vars(indices).values()), [0.7834, 0.3955, 0.1369], atol=2e-4)


def test_pcm_merges_two_iris_classes():
    fit = cluster(IRIS, 3, method=PCM(tol=1e-6))
    assert_allclose(fit.centres[1:], [[6.17, 2.88, 4.76, 1.61]] * 2, atol=0.01)


def test_a_fit_names_the_centres_that_merged():
    assert not cluster(IRIS, 3, method="fcm").warnings
    assert "classes 2 and 3 merged" in cluster(IRIS, 3, method="pcm").warnings[0]


@pytest.mark.parametrize(
    ("rows", "classes", "words"),
    [
        (np.eye(4) * 1e-20, 2, "another unit"),
        (np.eye(4) * 1e17, 2, "another unit"),
        ([[1, 2], [3]], 2, "differ in length"),
        (np.eye(4), None, "number of classes"),
    ],
)
def test_tables_that_cannot_be_clustered_are_refused(rows, classes, words):
    with pytest.raises(InputError, match=words):
        cluster(rows, classes)


@given(seeds, st.integers(1, 2500), st.integers(1, 12))
def test_smallest_keys_carry_their_tags(seed, width, height):
    rng, count = np.random.default_rng(seed), height // 2 + 1
    keys = rng.permuted(np.indices((height, width), np.int32)[0] * 256, axis=0)
    assert_array_equal(kernels.smallest(keys, count), np.sort(keys, 0)[:count])
    tagged = kernels.smallest(keys, count, np.arange(height, dtype=np.uint8))
    assert_array_equal(tagged % 256, keys.argsort(0)[:count])


def test_kmeans_equals_scikit_learn():
    rows, start, weights = blobs(1, 5000)
    peer = sklearn_cluster.KMeans(3, init=start, n_init=1, tol=0).fit(rows, sample_weight=weights)
    fit = cluster(rows, 3, method=KMeans(tol=1e-7), start=start, weights=weights)
    assert_allclose(fit.centres, peer.cluster_centers_, atol=1e-4)
    assert_array_equal(fit.labels, peer.labels_ + 1)


def test_mixture_equals_scikit_learn():
    rng = np.random.default_rng(0)
    rows, start = np.r_[rng.normal(0, 1, 3000), rng.normal(4, 1, 200)][:, None], [[0.0], [3.0]]
    peer = GaussianMixture(2, covariance_type="tied", means_init=start, tol=1e-9).fit(rows)
    assert_allclose(cluster(rows, 2, method=Mixture(), start=start).centres, peer.means_, atol=5e-3)


@given(seeds, st.sampled_from([1.3, 2.0, 3.0]))
def test_fcm_step(seed, m):
    rows, start, weights = blobs(seed)
    fit = cluster(rows, 3, method=FCM(m=m, max_iter=1), start=start, weights=weights)
    pulls = fuzzy(sq(start, rows), m) ** m * weights
    assert_allclose(fit.centres, mean(pulls, rows), atol=1e-4)
    assert fit.objective == pytest.approx([(pulls * sq(start, rows)).sum()], rel=1e-5)
    assert_allclose(fit.memberships.T, fuzzy(sq(fit.centres, rows), m), atol=1e-4)


@given(seeds)
def test_pcm_step(seed):
    (rows, start, _), m = blobs(seed), 1.8
    d = sq(cluster(rows, 3, method=FCM(m=m), start=start).centres, rows)
    eta = 1.5 * np.average(d, 1, fuzzy(d, m) ** m)[:, None]
    t = 1 / (1 + (d / eta) ** (1 / (m - 1)))
    fit = cluster(rows, 3, method=PCM(m=m, k=1.5, max_iter=1), start=start)
    assert_allclose(fit.centres, mean(t**m, rows), atol=1e-3)
    assert fit.objective == pytest.approx([(t**m * d + eta * (1 - t) ** m).sum()], rel=1e-4)


@given(seeds, st.sampled_from([0.0, 80.0]))
def test_mec_and_kt_mec_step(seed, lam):
    (rows, start, weights), gamma, eta = blobs(seed), 3.0, 900.0
    source = np.random.default_rng(seed + 1).normal(0, 3, (5, 4))
    d, gaps = sq(start, rows), sq(start, source)
    u, p = softmax(-d / gamma, 0), softmax(-lam * gaps / eta, 1)
    centres = (u * weights @ rows + lam * p @ source) / ((u @ weights)[:, None] + lam)
    objective = ((u * d + gamma * xlogy(u, u)) @ weights).sum()
    method = MEC(gamma=gamma, max_iter=1)
    if lam:
        objective += (lam * p * gaps + eta * xlogy(p, p)).sum()
        method = KTMEC(gamma=gamma, lam=lam, eta=eta, max_iter=1)
    fit = cluster(rows, 3, method=method, start=start, weights=weights, source=source)
    assert_allclose(fit.centres, centres, atol=1e-4)
    assert fit.objective == pytest.approx([objective], rel=1e-4)


def test_printed_npcm_step():
    (rows, start, _), m, k, alpha = blobs(3), 1.7, 0.3, 0.05
    v = cluster(rows, 3, method=FCM(m=m), start=start).centres
    d, between = sq(v, rows), sq(v, v)[..., None]
    eta = k * np.average(np.abs(d[:, None] - between).sum(1), 1, fuzzy(d, m) ** m)[:, None]
    z = d[:, None] - alpha * between
    h, sigma = np.abs(z).sum(1), z / np.sqrt(1e-6 * rows.var(0).sum() ** 2 + z**2)
    u = 1 / (1 + (h / eta) ** (1 / (m - 1)))
    centres = []
    for i in range(3):
        others = [j for j in range(3) if j != i]
        top = sigma[i, i, :, None] * rows
        top += sum(sigma[i, j, :, None] * (rows - alpha * v[j]) for j in others)
        bottom = sigma[i, i] + sum(sigma[i, j] * (1 - alpha) for j in others)
        centres.append(u[i] ** m @ top / (u[i] ** m @ bottom))
    method = NPCM(m=m, k=k, alpha=alpha, update="printed", max_iter=1)
    fit = cluster(rows, 3, method=method, start=start)
    assert_allclose(fit.centres, centres, rtol=2e-3, atol=2e-3)
    assert fit.objective == pytest.approx([(u**m * h + eta * (1 - u) ** m).sum()], rel=1e-4)


@pytest.mark.parametrize("method", [KMeans, FCM, PCM, MEC, KTMEC, NPCM])
@given(seed=seeds, features=st.integers(1, 3))
def test_objective_never_rises(method, seed, features):
    rows, source, _ = blobs(seed, features=features, classes=4)
    fit = cluster(rows, 3, method=method(max_iter=25, tol=0), start=rows[:3], source=source)
    assert fit.iterations == 25
    assert np.diff(fit.objective).max() <= 2e-6 * np.abs(fit.objective).max()


@given(seeds)
def test_limits_of_mec(seed):
    rows, source, _ = blobs(seed)
    untied = cluster(rows, 3, method=KTMEC(lam=0), source=source)
    assert_array_equal(untied.centres, cluster(rows, 3, method=MEC()).centres)
    hard = cluster(rows, 3, method=MEC(gamma=0))
    assert_allclose(hard.centres, cluster(rows, 3, method="kmeans").centres, atol=1e-4)


def test_default_npcm_never_collapses_and_beats_fcm():
    rng, errors = np.random.default_rng(2027), {"npcm": [], "fcm": []}
    for _ in range(200):
        classes = int(rng.integers(2, 5))
        means = 25 + np.cumsum(rng.uniform(35, 210 / classes, classes)) - 20
        sizes = (200 + 20_000 * rng.dirichlet([2] * classes)).astype(int)
        draws = map(rng.normal, means, rng.uniform(5, 17, classes), sizes, strict=True)
        counts = np.array([np.bincount(d.clip(0, 255).astype(int), minlength=256) for d in draws])
        for method, found in errors.items():
            fit = cluster(np.arange(256), classes, method=method, weights=counts.sum(0))
            table = counts @ np.eye(classes)[fit.labels - 1]
            found.append(1 - table[linear_sum_assignment(-table)].sum() / table.sum())
            if method == "npcm":
                assert np.diff(fit.centres[:, 0]).min() > 10
                assert fit.centres.min() >= 0 and fit.centres.max() <= 255
                assert table.sum(0).all()
    assert np.mean(errors["npcm"]) < 0.85 * np.mean(errors["fcm"])


def test_threads_do_not_change_a_fit(monkeypatch):
    rows, _, _ = blobs(0, 300_000)
    fits = []
    for threads in (1, 4):
        monkeypatch.setattr(parallel, "THREADS", threads)
        fits.append(cluster(rows, 3, method="fcm"))
    assert_array_equal(fits[0].centres, fits[1].centres)


def test_rounding_does_not_act_as_another_seed():
    """Features differ in their last bits between processors."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 5))  # without structure, so that the start decides
    rounded = rows * (1 + 1e-7 * rng.normal(size=rows.shape))
    one, other = (cluster(table, 6, method="kmeans").labels for table in (rows, rounded))
    assert np.mean(one == other) > 0.99


def test_many_separate_blobs_get_distinct_centres():
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 10, (25, 8))
    fit = cluster(np.repeat(centres, 80, 0) + rng.normal(0, 0.5, (2000, 8)), 25)
    assert cdist(centres, fit.centres).min(1).max() < 0.5


def test_variance_of_weighted_samples():
    rows, _, weights = blobs(0)
    wanted = np.repeat(rows, weights, 0).var(0).sum()
    assert Samples.of(rows.T, weights).variance == pytest.approx(wanted, rel=1e-5)
