"""The comparison methods against plain transcriptions of their formulas, and published values."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scenes import columns, painted, stripes, wrong
from scipy import ndimage
from scipy.special import rel_entr
from skimage.morphology import reconstruction
from sklearn.cluster import KMeans as PeerKMeans
from sklearn.cluster import SpectralClustering
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from test_formulas import blobs, fuzzy, mean, sq

from segstudio import InputError, cluster, learn, load_knowledge, score, segment
from segstudio.methods import DRCC, FCM, FCS, FLICM, FRFCM, KWFLICM, PCM, PFCM, STC, TSC, CombKM
from segstudio.methods import local as local_module
from segstudio.methods.base import Descent, Model
from segstudio.methods.local import Grid
from segstudio.methods.nearest import Vote, neighbour_graph
from segstudio.progress import silent

IRIS = load_iris()


def descends(objective):
    return (np.diff(objective) <= 1e-5 * np.abs(objective[:-1]) + 1e-9).all()


def test_pfcm_on_iris():
    fit = cluster(IRIS.data, 3, method=PFCM(tol=1e-6))
    wanted = [[5.0046, 3.4102, 1.4843, 0.2521], [5.9219, 2.7889, 4.3969, 1.4072]]
    assert_allclose(fit.centres, [*wanted, [6.6237, 3.0148, 5.4625, 1.9919]], atol=2e-3)
    assert round(150 * score(fit.labels, IRIS.target).error) == 13
    assert descends(fit.objective)


@pytest.mark.parametrize(
    ("special", "plain"), [(PFCM(b=0), FCM()), (PFCM(a=0), PCM()), (FCS(beta=0), FCM())]
)
def test_special_cases(special, plain):
    rows, start, _ = blobs(1)
    found, wanted = (cluster(rows, 3, method=method, start=start) for method in (special, plain))
    assert_allclose(found.centres, wanted.centres, atol=5e-3)


def test_pfcm_step():
    rows, start, _ = blobs(2)
    centres = cluster(rows, 3, method=FCM(m=1.7), start=start).centres
    d = sq(centres, rows)
    u = fuzzy(d, 1.7)
    eta = 0.8 * (u**1.7 * d).sum(1, keepdims=True) / (u**1.7).sum(1, keepdims=True)
    t = 1 / (1 + (3 * d / eta) ** (1 / 1.5))
    fit = cluster(rows, 3, method=PFCM(m=1.7, k=0.8, a=2, b=3, e=2.5, max_iter=1), start=start)
    pulls = 2 * u**1.7 + 3 * t**2.5
    assert_allclose(fit.centres, mean(pulls, rows), atol=1e-3)
    assert_allclose(fit.objective, (pulls * d + eta * (1 - t) ** 2.5).sum(), rtol=1e-4)


def test_fcs_on_iris():
    fit = cluster(IRIS.data, 3, method=FCS(tol=1e-6))
    assert_allclose(fit.centres[0], [4.9863, 3.4210, 1.4365, 0.2343], atol=1e-3)
    assert (fit.memberships.max(1) == 1).sum() == 16


@pytest.mark.parametrize("beta", [0.3, 1])
def test_fcs_step(beta):
    rows, start, _ = blobs(3)
    centres, middle = cluster(rows, 3, start=start).centres, rows.mean(0, keepdims=True)
    s = sq(centres, middle)
    eta = beta / 4 * np.sort(sq(centres, centres))[:, 1:2] / s.max()
    e = sq(centres, rows) - eta * s
    assert (e <= 0).sum(0).max() == 1
    u = np.where(e.min(0) <= 0, e <= 0, fuzzy(np.abs(e), 2))
    fit = cluster(rows, 3, method=FCS(beta=beta, max_iter=1), start=start)
    assert_allclose(fit.centres, (mean(u**2, rows) - eta * middle) / (1 - eta), atol=2e-3)


def test_combkm_is_kmeans_on_the_pooled_rows():
    (rows, start, _), source = blobs(4), blobs(4)[0] + 0.8
    fit = cluster(rows, 3, method=CombKM(tol=0, max_iter=40), source=source, start=start)
    peer = PeerKMeans(3, init=start, n_init=1, tol=0).fit(np.vstack([rows, source]))
    assert_allclose(fit.centres, peer.cluster_centers_, atol=1e-4)
    assert_array_equal(fit.labels - 1, peer.labels_[: len(rows)])
    assert descends(fit.objective)
    alone = cluster(rows, 3, method=CombKM(weight=0), source=source)
    assert_array_equal(alone.labels, cluster(rows, 3, method="kmeans").labels)


def small_grid(bands):
    rng = np.random.default_rng(bands)
    pixels = rng.choice([1.0, 2, 3], (1, 13, 9)) + rng.normal(0, 0.3, (bands, 13, 9))
    valid = np.float32(rng.random((13, 9)) > 0.1)
    centres = np.tile([[1.1], [1.9], [3.2]], bands)
    grid = Grid(np.float32(pixels - 2), valid, np.full(bands, -2.0))
    return pixels, valid, centres, grid, Descent(Model(centres - 2), [], True)


@pytest.mark.parametrize(("bands", "radius", "m"), [(1, 1, 2), (3, 2, 1.6)])
@pytest.mark.parametrize("kind", [FLICM, KWFLICM])
def test_flicm_and_kwflicm_steps(kind, bands, radius, m, monkeypatch):
    monkeypatch.setattr(local_module, "BAND_VALUES", 1)  # several bands, and so their seams
    pixels, valid, centres, grid, first = small_grid(bands)
    rows, size, kernel = pixels.reshape(bands, -1).T, 2 * radius + 1, kind is KWFLICM
    steps = [step for step in product(range(-radius, radius + 1), repeat=2) if any(step)]
    ratios = [
        ndimage.generic_filter(plane, lambda w: w.var() / w.mean() ** 2, size) for plane in pixels
    ]
    variation = np.pad(np.mean(ratios, axis=0), radius, "symmetric")
    kept = rows[valid.ravel() > 0]
    sigma = sq(kept.mean(0, keepdims=True), kept).std()

    def weight(y, x, dy, dx):
        window = variation[y : y + size, x : x + size]
        powers = {step: np.exp(window.mean() - window[*np.add(step, radius)]) for step in steps}
        z = powers[dy, dx] / sum(powers.values())
        calm = window[radius + dy, radius + dx] < window.mean()
        return ((2 + z if calm else 2 - z) if kernel else 1) / (1 + np.hypot(dy, dx))

    u, objective = fuzzy(sq(centres, rows), m).reshape(3, 13, 9), []
    for _ in range(2):
        d = sq(centres, rows).reshape(u.shape)
        likeness, g = np.exp(-d / sigma) if kernel else 1, np.zeros_like(u)
        d = 1 - likeness if kernel else d
        for y, x, (dy, dx) in product(range(13), range(9), steps):
            if 0 <= y + dy < 13 and 0 <= x + dx < 9 and valid[y + dy, x + dx]:
                there = np.s_[:, y + dy, x + dx]
                g[:, y, x] += weight(y, x, dy, dx) * (1 - u[there]) ** m * d[there]
        u = fuzzy(d + g, m)
        objective.append(((u**m * d + g) * valid).sum())
        centres = mean((u**m * likeness * valid).reshape(3, -1), rows)

    soft, fit = kind(m=m, radius=radius, max_iter=2).settle(grid, first, silent)
    assert_allclose(soft, u, atol=1e-4)
    assert_allclose(fit.model.centres + 2, centres, atol=1e-4)
    assert_allclose(fit.objective, objective, rtol=1e-4)


@pytest.mark.parametrize("element", [0, 1, 2])
def test_frfcm_reconstruction(element):
    plane = np.random.default_rng(element).integers(0, 255, (40, 31)).astype(np.float32)
    size = 2 * element + 1
    opened = reconstruction(ndimage.grey_erosion(plane, size), plane)
    closed = reconstruction(ndimage.grey_dilation(opened, size), opened, "erosion")
    assert_array_equal(FRFCM(element=element).cleaned(plane, silent), closed)


@pytest.mark.parametrize("radius", [0, 1, 3, 7])
def test_frfcm_filters_memberships(radius, monkeypatch):
    monkeypatch.setattr(local_module, "BAND_VALUES", 1)
    pixels, _, centres, grid, first = small_grid(1)
    u = fuzzy(sq(centres, pixels.reshape(-1, 1)), 2).reshape(3, 13, 9)
    medians = np.array([ndimage.median_filter(plane, 2 * radius + 1) for plane in u])
    found = FRFCM(radius=radius).settle(grid, first, silent)[0]
    assert_allclose(found, medians / medians.sum(0), atol=1e-4)


def positive_blobs(seed, count=300):
    rng = np.random.default_rng(seed)
    truth = np.arange(count) % 3
    centres = np.random.default_rng(0).uniform(1, 5, (3, 30))
    return np.abs(centres[truth] + rng.normal(0, 0.7, (count, 30))), truth


def peer_graph(rows, k):
    links = kneighbors_graph(rows, k).toarray()
    return np.maximum(links, links.T)


def test_graph_and_vote_match_scikit_learn():
    (rows, truth), others = positive_blobs(1), positive_blobs(2)[0]
    assert_array_equal(neighbour_graph(rows, 7).toarray(), peer_graph(rows, 7))
    labels = np.random.default_rng(0).permutation(truth)
    shares = KNeighborsClassifier(5).fit(rows, labels).predict_proba(others)
    assert_allclose(Vote(rows, labels, 3)(others).T, shares, atol=0.01)
    (rows, truth), others = positive_blobs(1, 1500), positive_blobs(2)[0]
    labels = (rows[:, 0] > 3).astype(int) + truth
    exact, rough = (Vote(rows, labels, 4, rough)(others).argmax(0) for rough in (False, True))
    assert np.mean(exact == rough) > 0.85
    assert not neighbour_graph(np.ones((9, 2)), 3).diagonal().any()


@pytest.mark.parametrize("method", [DRCC(), STC(), TSC()])
def test_separate_blobs_are_recovered(method):
    rows, truth = positive_blobs(1)
    found = method.partition(rows, positive_blobs(2)[0], 3, 0, silent)
    assert adjusted_rand_score(found.labels, truth) == 1
    assert adjusted_rand_score(found.soft(positive_blobs(3)[0]).argmax(0), truth) == 1


def test_drcc_steps():
    rng = np.random.default_rng(0)
    rows = positive_blobs(1, 60)[0] - 2
    x, start = rows.T, (rng.uniform(0.2, 1, (60, 3)), rng.uniform(0.2, 1, (30, 3)))
    (f, g), (wf, wg), objective = start, (peer_graph(rows, 4), peer_graph(x, 4)), []
    df, dg = np.diag(wf.sum(1)), np.diag(wg.sum(1))

    def plus(matrix):
        return np.maximum(matrix, 0)

    for _ in range(3):
        s = np.linalg.inv(g.T @ g) @ g.T @ x @ f @ np.linalg.inv(f.T @ f)
        rough = np.trace(f.T @ (df - wf) @ f) + np.trace(g.T @ (dg - wg) @ g)
        objective.append(((x - g @ s @ f.T) ** 2).sum() + 5 * rough)
        a, b = x.T @ g @ s, s.T @ g.T @ g @ s
        f = f * np.sqrt(
            (5 * wf @ f + plus(a) + f @ plus(-b)) / (5 * df @ f + plus(-a) + f @ plus(b))
        )
        p, q = x @ f @ s.T, s @ f.T @ f @ s.T
        g = g * np.sqrt(
            (5 * wg @ g + plus(p) + g @ plus(-q)) / (5 * dg @ g + plus(-p) + g @ plus(q))
        )
        f, g = f / np.linalg.norm(f, axis=0), g / np.linalg.norm(g, axis=0)
    found = DRCC(lam=5, k=4, max_iter=3).factorise(rows, *start, silent)
    for ours, wanted in zip(found, (f, g, objective), strict=True):
        assert_allclose(ours, wanted, rtol=1e-6)


def test_stc_step_takes_the_smallest_divergence():
    rng = np.random.default_rng(0)
    joints = [table / table.sum() for table in rng.gamma(1, size=(2, 45, 12))]
    labels, groups = [np.arange(45) % 3, rng.permutation(45) % 3], np.arange(12) % 4

    def approximation(p, own, groups):
        """p(a, h) p(x | a) p(z | h) for every x, z, and every a and h that they might join."""
        blocks = np.eye(3)[own].T @ p @ np.eye(4)[groups]
        ratios = blocks / np.outer(blocks.sum(1), blocks.sum(0))
        return np.einsum("x,z,ah->xzah", p.sum(1), p.sum(0), ratios)

    def divergences(p, own, groups):
        return rel_entr(p[..., None, None], approximation(p, own, groups))

    z, x = np.arange(12), np.arange(45)
    moved = [
        divergences(p, own, groups)[:, z, :, groups].sum(0).argmin(1)
        for p, own in zip(joints, labels, strict=True)
    ]
    pairs = list(zip((1, 0.6), joints, moved, strict=True))
    regrouped = sum(w * divergences(p, a, groups)[x, :, a].sum(0) for w, p, a in pairs).argmin(1)
    loss = sum(
        w * divergences(p, a, regrouped)[x, :, a][:, z, regrouped].sum() for w, p, a in pairs
    )

    run = STC(lam=0.6, max_iter=1).improve(joints, labels, groups, 3, 4)
    assert_array_equal(run.labels, moved)
    assert_array_equal(run.groups, regrouped)
    assert_allclose(run.objective, loss)
    whole = STC().improve(joints, labels, groups, 3, 4).objective
    assert descends(whole) and min(whole) >= 0


def test_stc_without_transfer_ignores_the_source_and_refuses_negatives():
    rows = np.random.default_rng(0).gamma(1, size=(90, 12))
    first, second = (STC(lam=0).partition(rows, rows**p, 3, 0, silent).labels for p in (1, 3))
    assert_array_equal(first, second)
    with pytest.raises(InputError, match="negative"):
        STC().partition(rows - 1, rows, 3, 0, silent)


def test_tsc_climbs_to_a_stationary_point():
    tables = list(np.random.default_rng(0).gamma(1, size=(2, 220, 8)))
    found, objective = TSC(k=9).embed(tables, 3, 0, silent)

    def norm(matrix):
        return matrix / np.sqrt(np.outer(matrix.sum(1), matrix.sum(0)))

    graphs = [norm(peer_graph(table, 9)) for table in tables]
    links = [norm(table - table.min()) for table in tables]
    left, _, right = np.linalg.svd(links[0].T @ found[0] + links[1].T @ found[1], False)
    total = 0
    for f, w, a in zip(found, graphs, links, strict=True):
        assert_allclose(f.T @ f, np.eye(3), atol=1e-8)
        gradient = 2 * w @ f + 3 * a @ left @ right
        assert np.linalg.norm(gradient - f @ gradient.T @ f) < 0.01 * np.linalg.norm(gradient)
        total += np.trace(f.T @ w @ f) + 3 * np.trace(f.T @ a @ left @ right)
    assert_allclose(objective[-1], total, rtol=1e-4)
    assert descends(-np.array(objective))


def test_tsc_without_transfer_is_spectral_clustering():
    rows = np.random.default_rng(0).normal(np.eye(3)[np.arange(300) % 3] * 4, 1)
    peer = SpectralClustering(3, affinity="precomputed", random_state=0).fit(peer_graph(rows, 27))
    labels = TSC(lam=0).partition(rows, rows[::2], 3, 0, silent).labels
    assert adjusted_rand_score(labels, peer.labels_) > 0.97


def test_neighbours_repair_noisy_stripes():
    truth = columns([1, 2, 3], (64, 63))
    image = painted(truth, (60, 128, 200), 25)
    plain = segment(image, 3, method="fcm").labels
    assert 0.09 < wrong(plain, truth) < 0.13
    for kind in (FLICM, KWFLICM, FRFCM):
        assert wrong(segment(image, 3, method=kind()).labels, truth) < 0.02
    for method in (FLICM(radius=0), FRFCM(radius=0, element=0)):
        assert_array_equal(segment(image, 3, method=method).labels, plain)


@pytest.mark.parametrize("method", ["combkm", "stc", "tsc"])
def test_source_samples_travel_in_the_knowledge_file(method, tmp_path):
    truth, path = columns([2, 1, 3], (48, 144)), tmp_path / "k.json"
    source, target = stripes(columns([1, 2, 3], (48, 144))), stripes(truth, 15)
    options = {"features": "gabor"} if method == "combkm" else {}  # the others know to take them
    learn(source, 3, method=method, **options).save(path)
    known = load_knowledge(path)
    assert known.samples.arrays()[0].shape == (3000, 1, 30)
    result = segment(target, method=method, knowledge=known)
    assert score(result.labels, truth).error < 0.06 and "stand-ins" not in str(result.warnings)
    stood_in = segment(target, method=method, knowledge=known.model_copy(update={"samples": None}))
    assert wrong(stood_in.labels, result.labels) < 0.05 and "stand-ins" in stood_in.warnings[0]
