"""A result that another process can receive. Its maps stay behind, and are made again on demand."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from segstudio.arrays import Array
from segstudio.features.base import FeatureMap, Where
from segstudio.image import Box
from segstudio.pipeline.result import Amount, Result
from segstudio.pipeline.segment import run
from segstudio.pipeline.solution import Task
from segstudio.progress import Progress


@dataclass(frozen=True, eq=False)
class _Rerun:
    task: Task

    def __reduce__(self) -> tuple[Any, ...]:
        return _Rerun, (self.task,)

    @cached_property
    def result(self) -> Result:
        return run(self.task)

    @property
    def sampled(self) -> Result:
        return self.result.sampled

    def amounts(self, kind: Amount, box: Box, progress: Progress) -> Array:
        return self.result.amounts(kind, box, progress)

    def soft(self, where: Where) -> Array:
        return self.result.solution.soft(where)

    def features(self, where: Where) -> Array:
        return self.result.solution.features.at(where)


def portable(result: Result) -> tuple[Any, ...]:
    """The fields of an equal result, without the functions that do not pickle."""
    rerun = _Rerun(result.task)
    features = FeatureMap(rerun.features, result.solution.features.names)
    solution = replace(
        result.solution, soft=rerun.soft, features=features, misfit=None, elsewhere=None
    )
    return result.plane, result.classes, result.task, solution, rerun
