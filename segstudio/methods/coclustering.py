"""Methods that cluster a sample of the pixels together with the features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from segstudio.arrays import Array
from segstudio.methods.base import Method
from segstudio.progress import Progress

Neighbours = Annotated[
    int,
    Field(ge=1, le=200, title="Neighbours k", description="How many nearest samples are linked."),
]


@dataclass(frozen=True, eq=False)
class Partition:
    """The sample's `labels` count from 0. `soft` maps (n, features) rows to (C, n) memberships."""

    labels: Array
    soft: Callable[[Array], Array]
    objective: list[float]
    converged: bool


class CoClustering(Method):
    """A method that has no centres. Its rows are scaled, but keep the features' own 0."""

    sample: int = Field(
        3000,
        ge=100,
        le=20_000,
        title="Sample size",
        description="How many pixels are clustered. The rest follow them.",
    )

    def features_needed(self, classes: int) -> int:
        return 2

    def partition(
        self, rows: Array, source: Array | None, classes: int, seed: int, progress: Progress
    ) -> Partition:
        """Cluster (n, features) rows, with the help of the `source`'s if the method needs one."""
        raise NotImplementedError
