"""What a comparison is to run. With its inputs, it decides the table fully."""

import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

from pydantic import Field

from segstudio.errors import InputError
from segstudio.experiment.grid import Value, cells, described, parse_values, settable, with_values
from segstudio.experiment.measures import tuned_on
from segstudio.experiment.noise import Kind
from segstudio.methods import Method, make_method
from segstudio.pipeline.recipe import Recipe
from segstudio.settings import Settings, split_setting

MAX_RUNS, MAX_LEVELS = 100_000, 200
WITH_SOURCE = "+source"


class Entry(Settings):
    """A method with `settings`, tuned on a `grid` if there is one.

    With `transfer`, a method that needs no source gets the knowledge too.
    """

    method: str
    settings: dict[str, Value] = Field(default_factory=dict)
    grid: dict[str, list[Value]] = Field(default_factory=dict)
    transfer: bool = False

    @classmethod
    def of(cls, given: str | Method | Entry) -> Entry:
        """From a method, or from text such as "fcm", "fcm:m=3:tol=0" or "auto+source"."""
        if isinstance(given, Entry):
            return given
        if isinstance(given, Method):
            return cls(method=given.name, settings=given.model_dump(exclude_defaults=True))
        name, *pairs = re.split("[:,]", given.strip())
        settings = dict(map(split_setting, pairs))
        method = name.removesuffix(WITH_SOURCE)
        return cls(method=make_method(method).name, settings=settings, transfer=method != name)

    @property
    def uses_source(self) -> bool:
        return self.transfer or bool(make_method(self.method).source)

    def recipe(self, features: str = "auto", classes: int | None = None) -> Recipe:
        shared = Recipe(method=self.method, features=features, classes=classes)
        return with_values(shared, self.settings)

    def label(self, measure: str) -> str:
        method = self.method + WITH_SOURCE if self.transfer else self.method
        name = f"{method} {described(self.settings)}".strip()
        return f"{name} ({', '.join(self.grid)} {tuned_on(measure)})" if self.grid else name


class Study(Settings):
    """Every entry runs on every level of noise with the seeds from 0 on."""

    entries: tuple[Entry, ...]
    features: str = "auto"
    classes: int | None = None
    noise: Kind = "gaussian"
    levels: tuple[float, ...] = (0.0,)
    clip: bool = True
    seeds: int = Field(5, ge=1, le=1000, title="Seeds", description="Runs per method and level.")
    tune_by: str | None = None
    score: str | None = None  # the one to show first

    def __init__(self, **values: Any) -> None:
        for level in values.get("levels", ()):
            if not (isinstance(level, Real) and 0 <= float(level) <= 1):
                raise InputError(
                    f"Cannot use the noise level '{level}': levels are numbers from 0 to 1, such "
                    "as 0.05 for 5%."
                )
        super().__init__(**values)
        if not self.entries or not self.levels:
            raise InputError("Nothing to compare: give a method and a noise level, which may be 0.")
        if len(self.levels) > MAX_LEVELS:
            raise InputError(
                f"Cannot use {len(self.levels)} noise levels: the limit is {MAX_LEVELS}."
            )
        for entry in self.entries:
            recipe = entry.recipe(self.features, self.classes)
            if entry.grid:
                cells(recipe, entry.grid)
        names = [entry.label("accuracy") for entry in self.entries]
        for listed in (names, [f"the noise level {level:g}" for level in self.levels]):
            if twice := [name for name in listed if listed.count(name) > 1]:
                raise InputError(f"Cannot compare {twice[0]} with itself. List it once.")
        if self.size > MAX_RUNS:
            raise InputError(f"Cannot make {self.size} runs: the limit is {MAX_RUNS}.")

    @property
    def uses_source(self) -> bool:
        return any(entry.uses_source for entry in self.entries)

    @property
    def size(self) -> int:
        return len(self.entries) * len(self.levels) * self.seeds


def parse_entries(
    names: Sequence[str], settings: Sequence[str], grids: Sequence[str]
) -> list[Entry]:
    """Read methods, and [METHOD.]NAME=VALUE texts for their settings and their grids."""
    entries = _assigned([Entry.of(name) for name in names], settings, "settings", str)
    return _assigned(entries, grids, "grid", parse_values)


def _assigned(
    entries: list[Entry], texts: Sequence[str], field: str, read: Callable[[str], object]
) -> list[Entry]:
    for text in texts:
        target, value = split_setting(text)
        method, _, name = target.rpartition(".")
        if method:
            meant = [entry.method == make_method(method).name for entry in entries]
        else:
            meant = [name in settable(make_method(entry.method)) for entry in entries]
        if not any(meant):
            lack = f"is {method}" if method else f"has a setting '{name}'"
            raise InputError(f"Cannot use {text}: none of the methods that are compared {lack}.")
        entries = [
            entry.changed(**{field: getattr(entry, field) | {name: read(value)}}) if hit else entry
            for entry, hit in zip(entries, meant, strict=True)
        ]
    return entries


def with_grids(entries: list[Entry], grids: Mapping[str, Mapping[str, Any]]) -> list[Entry]:
    """Give the entries of each named method its grid."""
    for name, grid in grids.items():
        if all(entry.method != name for entry in entries):
            raise InputError(f"Cannot tune {name}: it is not among the methods that are compared.")
        cells(Recipe(method=name), grid)
    return [
        entry.changed(grid={key: list(axis) for key, axis in grids[entry.method].items()})
        if entry.method in grids
        else entry
        for entry in entries
    ]
