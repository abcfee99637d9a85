"""What a clustering method is, and the one loop that fits them all."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.methods import kernels
from segstudio.methods.kernels import TINY
from segstudio.methods.samples import Samples, sq_distances, swept
from segstudio.progress import Progress, silent
from segstudio.settings import Settings

Rule = int | Callable[[Array, "Model"], tuple[Array, Array]]  # a fused kernel's, or `pulls`


@dataclass(frozen=True, eq=False)
class Model:
    """The state of a fit: (C, features) centres, and numbers that only its method reads."""

    centres: Array
    terms: dict[str, Array] = field(default_factory=dict)

    @property
    def between(self) -> Array:
        """(C, C) squared distances between the centres."""
        return ((self.centres[:, None] - self.centres) ** 2).sum(2).astype(np.float32)

    def moved(self, centres: Array) -> Model:
        return replace(self, centres=centres)


@dataclass(frozen=True, eq=False)
class Problem:
    """What a method is fitted to. `source` holds rows of the knowledge: centres or samples."""

    samples: Samples
    source: Array | None = None
    named_start: bool = False  # the starting centres stand for named classes: try no others
    seed: int = 0
    progress: Progress = silent


@dataclass(frozen=True, eq=False)
class Descent:
    """A fitted model, and the objective J before each iteration."""

    model: Model
    objective: list[float]
    converged: bool


class Method(Settings):
    """The settings of one way to segment. The first line of a subclass's docstring is its help."""

    name: ClassVar[str]
    title: ClassVar[str]
    source: ClassVar[Literal["", "centres", "samples"]] = ""  # what it needs of a source image

    @classmethod
    def summary(cls) -> str:
        return (cls.__doc__ or "").partition("\n")[0]

    def without_source(self) -> Method:
        """The method that stands in where there is no source, such as on the source itself."""
        return self

    def features_needed(self, classes: int) -> int:
        """The fewest features per pixel that it can work on."""
        return 1

    def check_features(self, count: int, classes: int) -> None:
        if count < (needed := self.features_needed(classes)):
            raise InputError(
                f"{self.name.upper()} needs at least {needed} features per pixel, and these are "
                f"{count}. Choose the features 'gabor', also when learning knowledge for it."
            )

    def check_source(self, given: bool) -> None:
        if self.source and not given:
            raise InputError(
                f"{self.name.upper()} needs knowledge from a source image. Load a knowledge file, "
                f"or use {self.without_source().name.upper()}."
            )


MaxIter = Annotated[
    int,
    Field(ge=1, le=100_000, title="Iterations", description="Stop after this many at the latest."),
]


class Iterative(Method):
    """A method that repeats a step until its centres stand still."""

    max_iter: MaxIter = 300
    tol: float = Field(
        1e-4,
        ge=0,
        le=1,
        title="Tolerance",
        description="Stop when no centre moves by this share of the data's spread.",
    )


class Clustering(Iterative):
    """A method that alternates between memberships and centres.

    `sq` is always a (C, n) block of squared distances, which a method may overwrite.
    """

    def memberships(self, sq: Array, model: Model) -> Array:
        """Return (C, n) memberships, each from 0 to 1."""
        raise NotImplementedError

    def pulls(self, sq: Array, model: Model) -> tuple[Array, Array]:
        """Return how strongly each sample pulls each centre, (C, n), and its term of J, (n,)."""
        raise NotImplementedError

    @property
    def rule(self) -> Rule:
        """`pulls`, or the rule of the fused kernel that equals it."""
        return self.pulls

    def costs(self, sq: Array, model: Model) -> Array:
        """Return (C, n) costs whose minimum is the label. Memberships may round to a tie."""
        return sq

    def begin(self, problem: Problem, centres: Array) -> Model:
        """Make the first model from starting centres."""
        return Model(centres)

    def step(self, samples: Samples, model: Model) -> tuple[Model, float]:
        """Return the next model, and J of this one."""
        sums, masses, objective = sweep(samples, model, self.rule)
        return model.moved(means(sums, masses, model.centres)), objective

    def descend(self, problem: Problem, centres: Array) -> Descent:
        """Fit from starting centres until they stop moving."""
        model, history = self.begin(problem, centres), []
        still = self.tol**2 * problem.samples.variance if self.tol else 0
        for iteration in range(self.max_iter):
            report_iteration(problem.progress, iteration, self.max_iter)
            before = model.centres
            model, objective = self.step(problem.samples, model)
            history.append(objective)
            if ((model.centres - before) ** 2).sum(1).max() < still:
                return Descent(model, history, converged=True)
        return Descent(model, history, converged=False)


def report_iteration(progress: Progress, iteration: int, limit: int) -> None:
    """Most fits end long before their limit."""
    progress(max(iteration / limit, 1 - 0.95**iteration), "Fitting")


def sweep(samples: Samples, model: Model, rule: Rule) -> tuple[Array, Array, float]:
    """One pass over all samples: Σ w·pull·x (C, features), Σ w·pull (C, 1), and J."""
    centres = model.centres.astype(np.float32, order="C")

    def visit(block: Array, weights: Array) -> tuple[Array, float]:
        if isinstance(rule, int):
            return swept(block, weights, centres, rule)
        sums = np.zeros((len(centres), len(block) + 1))
        pulls, costs = rule(sq_distances(block, centres), model)
        return sums, kernels.add_pulls(block, weights, pulls, costs, sums)

    parts = samples.map(visit)
    total = sum((sums for sums, _ in parts[1:]), parts[0][0])
    return total[:, :-1], total[:, -1:], sum(objective for _, objective in parts)


def means(sums: Array, masses: Array, before: Array) -> Array:
    """Weighted means. A centre that nothing pulls stays where it was."""
    return np.divide(sums, masses, out=before.astype(float), where=np.abs(masses) > TINY)
