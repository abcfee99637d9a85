"""Segmenting an image whose classes differ in grey level, colour or bands."""

from dataclasses import dataclass

import numpy as np

from segstudio.arrays import Array
from segstudio.auto import levels, noise, rings
from segstudio.auto.gaussians import FROM_NOISE, FROM_STRUCTURE, Freedom, Gaussians
from segstudio.auto.levels import Levels, Survey
from segstudio.auto.noise import Impulses
from segstudio.auto.planes import Planes
from segstudio.auto.rings import Triple
from segstudio.filters import blur_all
from segstudio.parallel import slices, thread_map
from segstudio.progress import Progress, span
from segstudio.spatial.potts import first_beliefs, mean_field, neighbourhood, softmax


@dataclass(frozen=True, eq=False)
class Mended:
    """(D, H, W) planes whose `impulses` are repaired. Rows and columns lie at `places`."""

    values: Array
    valid: Array | None
    impulses: Array | None
    places: tuple[Array, Array]

    @classmethod
    def of(
        cls, values: Array, valid: Array | None, stuck: Impulses | None, places: tuple[Array, Array]
    ) -> Mended:
        hits = stuck.within(values) if stuck else None
        return cls(values if hits is None else noise.repaired(values, hits), valid, hits, places)

    def middle(self, side: int) -> Mended:
        """The central window, at most `side` each way."""
        valid, impulses = (
            None if mask is None else noise.middle(mask, side)
            for mask in (self.valid, self.impulses)
        )
        rows, columns = (noise.middle(along[None], side)[0] for along in self.places)
        return Mended(noise.middle(self.values, side), valid, impulses, (rows, columns))


@dataclass(frozen=True, eq=False)
class Prepared:
    """An image, and a survey of it after a blur of `sigma`."""

    mended: Mended
    stuck: Impulses | None
    noise: float  # variance, summed over the planes
    sigma: float
    survey: Survey


@dataclass(frozen=True, eq=False)
class Model:
    """All that labelling needs. `triples` are the rings to remove; None lets the edges decide."""

    classes: Gaussians
    light: Array | None
    black: Array
    sigma: float
    smoothness: float
    triples: list[Triple] | None

    @property
    def halo(self) -> int:
        return round(20 + 25 * neighbourhood(self.smoothness))


@dataclass(frozen=True, eq=False)
class Labelling:
    """(C, H, W) beliefs, how much each smoothing step changed them, and the evened planes."""

    beliefs: Array
    changes: list[float]
    values: Array
    triples: list[Triple]


def prepare(
    planes: Planes, places: tuple[Array, Array], candidates: Array, impulses: bool | None, seed: int
) -> Prepared:
    """Blur as much as it takes for the classes to stand apart in the histogram."""
    stuck = None if impulses is False else noise.find_impulses(planes.values, force=bool(impulses))
    mended = Mended.of(planes.values, planes.valid, stuck, places)
    values = mended.values
    sample = blur_all(values, 1.5).reshape(len(values), -1)[:, candidates]
    signal = float(sample.var(1, dtype=float).sum()) + 1e-12
    variance = noise.noise_variance(values)
    sigma = min(1.5 * np.sqrt(variance / signal), 2.0, min(values.shape[1:]) / 8)
    floor = 0.1 * planes.step**2 + 1e-4 * signal / len(values)
    survey = levels.survey(values, places, sigma, candidates, planes.black, floor, seed)
    return Prepared(mended, stuck, variance, sigma, survey)


def model_of(image: Prepared, fit: Levels, smoothness: float, no_rings: bool | None) -> Model:
    survey = image.survey
    raw = image.mended.values.reshape(len(survey.columns), -1)[:, survey.where]
    classes = _raw_classes(image, fit, levels.as_fitted(raw, survey, fit))
    triples = None if no_rings is None else rings.betweens(classes) if no_rings else []
    return Model(classes, fit.light, survey.black, image.sigma, smoothness, triples)


def _raw_classes(image: Prepared, fit: Levels, raw: Array) -> Gaussians:
    """The classes as single pixels show them, from the survey's (D, n) values before the blur."""
    where, impulses = image.survey.where, image.mended.impulses
    weights = image.survey.weights * (1 if impulses is None else ~impulses.ravel()[where])
    freedom = FROM_STRUCTURE

    def estimate(members: Array, freedom: Freedom) -> Gaussians:
        return Gaussians.fit(raw, members * weights, image.survey.floor, freedom, fit.classes.means)

    classes = estimate(fit.members, freedom)
    # Spreads that come from noise can be trusted more; those from structure have long tails.
    within = (np.linalg.inv(classes.whiten) ** 2).sum() * np.median(classes.own_sizes)
    if image.noise > 0.55 * within:
        classes = estimate(fit.members, freedom := FROM_NOISE)
    if image.sigma > 0.5:  # the blur lent thin things their neighbours, whom raw values tell apart
        hints = np.log(fit.members + 1e-4)
        for _ in range(3):
            members = softmax(classes.log_density(raw, with_shares=False) + hints)
            classes = estimate(members, freedom)
    return classes


def label(image: Mended, model: Model, progress: Progress) -> Labelling:
    """Weigh each pixel's own, unblurred value against its neighbours' classes.

    Evidence grows as noise falls, so a clean crack outvotes any number of neighbours.
    """
    values, shape = image.values, image.values.shape[1:]
    classes, smoothness = model.classes, model.smoothness
    if model.light is not None:
        terms = levels.light_terms(image.places[0][:, None], image.places[1])
        values = levels.evened(values, levels.gains(model.light, terms), model.black)
    table = values.reshape(len(values), -1)
    evidence = np.empty((len(classes.means), *shape), np.float32)

    def weigh(part: slice) -> None:
        evidence.reshape(len(evidence), -1)[:, part] = classes.log_density(table[:, part], False)

    thread_map(weigh, slices(table.shape[1], 2**16), span(progress, 0, 0.1), "Labelling")
    if not smoothness:
        return Labelling(softmax(evidence), [], values, [])
    if image.impulses is not None:
        evidence *= ~image.impulses

    # Against faint evidence a strong prior would round every corner off.
    agreement = float(np.clip(3 + 2 * classes.separation, 5.5, 9))
    sigma, weight = neighbourhood(smoothness), agreement * smoothness
    first = first_beliefs(
        evidence, min(model.sigma, 1.5) * min(smoothness, 1), 1 + 6 * model.sigma**2
    )
    changes: list[float] = []
    beliefs = mean_field(
        evidence, sigma, weight, 6, first, image.valid, changes, span(progress, 0.1, 0.7)
    )
    triples = model.triples
    if triples is None:  # the repair of an impulse is smooth, whatever the edge was
        triples = rings.likely_rings(classes, values, beliefs, 768, image.impulses)
    if triples:
        rings.rule_out_rings(evidence, beliefs, triples)
        beliefs = mean_field(
            evidence, sigma, weight, 3, beliefs, image.valid, changes, span(progress, 0.7, 1)
        )
    return Labelling(beliefs, changes, values, triples)
