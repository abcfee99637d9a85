"""Finding the classes' values, and the light that falls on them, from denoised samples."""

from dataclasses import dataclass, replace

import numpy as np

from segstudio.arrays import Array
from segstudio.auto.gaussians import SEARCHING, Gaussians
from segstudio.auto.noise import denoise
from segstudio.filters import blur_all, row_bands
from segstudio.methods.base import Problem
from segstudio.methods.kmeans import KMeans, nearest_takes_all
from segstudio.methods.samples import Samples, sq_distances
from segstudio.methods.starts import choose_start, spread_out
from segstudio.parallel import thread_map
from segstudio.progress import Progress
from segstudio.spatial.potts import softmax

CANDIDATES, THINNING = 48_000, 6
STARTS = 6
# Log-likelihood per sample that a fit must gain to be preferred:
OVER_KMEANS = 0.12  # k-means cuts a continuum of values where people would
OVER_EVEN_LIGHT = 0.15  # per plane
PER_CLASS = 0.04
NO_VALLEY = 1.0  # slices of one broad class fit better than it does, but are no classes


@dataclass(frozen=True, eq=False)
class Survey:
    """Denoised (D, n) samples from inside regions, where no pixel is a mix of two classes.

    `everywhere` also has the borders. `black` is the value of no light; `floor` a least variance.
    """

    columns: Array
    nearby: Array  # the values two pixels further on
    weights: Array
    where: Array
    light_terms: Array
    everywhere: Samples
    black: Array
    floor: float


@dataclass(frozen=True, eq=False)
class Levels:
    """A fit to a survey. `light` weighs the `light_terms`; None is even light."""

    classes: Gaussians
    members: Array
    score: float
    light: Array | None = None


def light_terms(y: Array, x: Array) -> list[Array]:
    """The terms of a quadratic surface, each with a mean of 0 over places from -1 to 1."""
    return [y, x, y * y - 1 / 3, x * x - 1 / 3, y * x]


def gains(light: Array, terms: list[Array] | Array) -> Array:
    surface = sum(
        np.float32(w) * term.astype(np.float32) for w, term in zip(light, terms, strict=True)
    )
    return np.maximum(1 + surface, np.float32(0.2))


def inside_regions(denoised: Array, sigma: float, where: Array) -> Array:
    """Which flat positions of (D, H, W) planes, blurred by `sigma`, are not on an edge."""
    slope = np.zeros((1, *denoised.shape[1:]), np.float32)

    def measure(rows: slice) -> None:
        top, end = max(rows.start, 1), min(rows.stop, slope.shape[1] - 1)
        for plane in denoised:
            slope[0, top:end] += (plane[top + 1 : end + 1] - plane[top - 1 : end - 1]) ** 2
            slope[0, rows, 1:-1] += (plane[rows, 2:] - plane[rows, :-2]) ** 2

    thread_map(measure, row_bands(slope))
    # Flatter than their surroundings: a fixed limit would leave out a rough class altogether.
    flat = slope.ravel()[where] <= 0.7 * blur_all(slope, 2 + sigma).ravel()[where] + 1e-9
    return flat | (flat.sum() < 100)


def survey(
    values: Array,
    places: tuple[Array, Array],
    sigma: float,
    candidates: Array,
    black: Array,
    floor: float,
    seed: int,
) -> Survey:
    """Choose among flat `candidates` positions of (D, H, W) planes, blurred by `sigma`."""
    denoised = denoise(values, sigma)
    shape = denoised.shape[1:]
    table = denoised.reshape(len(denoised), -1)
    weights = np.ones(len(candidates), np.float32)
    if len(candidates) > CANDIDATES // THINNING:  # thin out all but the rare, outlying values
        drawn = table[:, candidates]
        oddness = ((drawn - np.median(drawn, axis=1)[:, None]) ** 2).sum(0)
        share = CANDIDATES / THINNING / len(candidates)
        odd = oddness > np.quantile(oddness, 0.99)
        kept = odd | (np.random.default_rng(seed).random(len(candidates)) < share)
        candidates = candidates[kept]
        weights = np.where(odd, share, 1)[kept].astype(np.float32)
    flat = inside_regions(denoised, sigma, candidates)
    where = candidates[flat]
    terms = np.array(
        light_terms(places[0][where // shape[1]], places[1][where % shape[1]]), np.float32
    )
    # k-means splits a large class in two unless it is narrow, so it gets a little more blur.
    calm = denoise(values, 0.85) if 0.2 < sigma < 0.85 else denoised
    everywhere = Samples.of(calm.reshape(len(calm), -1)[:, candidates], weights)
    columns = np.ascontiguousarray(table[:, where])
    nearby = np.ascontiguousarray(table[:, np.minimum(where + 2, table.shape[1] - 1)])
    return Survey(columns, nearby, weights[flat], where, terms, everywhere, black, floor)


def settle(data: Survey, means: Array, steps: int, members: Array | None = None) -> Levels:
    """Run EM from `means`. Given `members` to start from, it fits uneven light as well."""
    lit, columns, light, stretch = members is not None, data.columns, None, 0.0
    if members is None:
        members = nearest_takes_all(sq_distances(columns, means))[0]
    score = -np.inf
    for _ in range(steps):
        classes = Gaussians.fit(columns, members * data.weights, data.floor, SEARCHING, means)
        density = classes.log_density(columns, with_shares=True)
        # Scored by its best class alone, a sample gains nothing from cutting one bump in two.
        before = score
        score = float(np.average(density.max(0), weights=data.weights)) + stretch
        members, means, fitted = softmax(density), classes.means, light
        if abs(score - before) < 3e-4:
            break
        if lit:
            light = _fit_light(data, classes, members)
            gain = gains(light, data.light_terms)
            columns = evened(data.columns, gain, data.black)
            stretch = -len(columns) * float(np.average(np.log(gain), weights=data.weights))
    return Levels(classes, members, score, fitted)


def evened(values: Array, gain: Array, black: Array) -> Array:
    """Undo uneven light on (D, ...) values."""
    zero = black.astype(np.float32).reshape(-1, *[1] * gain.ndim)
    return values + (values - zero) * (1 / gain - 1)


def _fit_light(data: Survey, classes: Gaussians, members: Array) -> Array:
    """Least squares for the gain that brings each sample's class mean to its value."""
    expected = classes.means.T @ members
    lever = classes.whiten @ (expected - data.black[:, None])
    residual = classes.whiten @ (data.columns - expected)
    weighted = data.light_terms * (data.weights * (1 / classes.sizes @ members))
    normal = (weighted * (lever**2).sum(0)) @ data.light_terms.T
    normal += (1e-6 * np.trace(normal) + 1e-12) * np.eye(len(normal))
    return np.linalg.solve(normal, weighted @ (lever * residual).sum(0))


def with_light(data: Survey, even: Levels, uneven: bool | None, *others: Levels) -> Levels:
    """Add uneven light to a fit, if asked to or if the samples call for it."""
    if uneven is False:
        return even
    fits = [settle(data, fit.classes.means, 15, fit.members) for fit in (even, *others)]
    best = max(fits, key=lambda fit: fit.score)
    best = replace(best, score=best.score - OVER_EVEN_LIGHT * len(data.columns))
    return best if uneven or best.score > even.score else even


def find_levels(
    data: Survey, classes: int, uneven: bool | None, seed: int, progress: Progress
) -> Levels:
    """Take k-means, unless a mixture with rare or unequal classes fits clearly better."""
    problem = Problem(data.everywhere, seed=seed)
    start = choose_start(problem, classes)
    plain = settle(data, KMeans(tol=1e-3).descend(problem, start).model.centres, 1)
    rng, fits = np.random.default_rng(seed), []
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(data.columns, bias=True)))
    for attempt in range(STARTS if classes > 1 else 1):
        progress(attempt / STARTS, "Finding the classes")
        # Every other start sees all directions alike, so that a faint hue counts.
        view = axes / np.sqrt(variances + data.floor) if attempt % 2 else np.eye(len(axes))
        rows = Samples.of(
            (view.T @ data.columns).astype(np.float32), data.weights if attempt < 4 else None
        )
        seeds = spread_out(rows, classes, rng)
        if attempt < 3:
            seeds = KMeans(max_iter=4).descend(Problem(rows), seeds).model.centres
        fits.append(settle(data, seeds @ np.linalg.inv(view), 20))
    fits.sort(key=lambda fit: -fit.score)
    even = fits[0] if fits[0].score > plain.score + OVER_KMEANS else plain
    return with_light(data, even, uneven, fits[len(fits) // 2])


def as_fitted(columns: Array, data: Survey, fit: Levels) -> Array:
    """Values at the survey's places, with the fit's uneven light undone."""
    if fit.light is None:
        return columns
    return evened(columns, gains(fit.light, data.light_terms), data.black)


def merit(data: Survey, fit: Levels) -> float:
    """Compares numbers of classes. Two halves of one noisy class are shuffled in the image."""
    nearby = as_fitted(data.nearby, data, fit)
    changes = fit.classes.log_density(nearby, with_shares=True).argmax(0) != fit.members.argmax(0)
    shuffled = float(np.average(changes, weights=data.weights))
    return (
        fit.score - PER_CLASS * len(fit.classes.means) - shuffled - NO_VALLEY * _unparted(data, fit)
    )


def _unparted(data: Survey, fit: Levels) -> int:
    """How many pairs of neighbouring classes have no dip in density between them."""
    columns = as_fitted(data.columns, data, fit)
    white = fit.classes.whiten @ columns
    means = fit.classes.means @ fit.classes.whiten.T
    gaps = ((means[:, None] - means) ** 2).sum(2) + np.diag(np.full(len(means), np.inf))
    count = 0
    for a, b in {(min(pair), max(pair)) for pair in enumerate(gaps.argmin(1).tolist())}:
        along = (means[b] - means[a]) @ (white - means[a][:, None]) / (gaps[a, b] + 1e-12)
        weights = data.weights * (fit.members[a] + fit.members[b])
        density = np.histogram(along, 5, (-0.125, 1.125), weights=weights)[0]
        count += bool(a != b and density[1:-1].min() > 0.85 * density[[0, -1]].min())
    return count
