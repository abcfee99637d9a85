"""Settings by name, and grids of them."""

import math
from collections.abc import Mapping, Sequence, Sized
from functools import cache
from itertools import product

from segstudio.errors import InputError
from segstudio.methods import Method
from segstudio.pipeline.recipe import Recipe
from segstudio.settings import Parameter

Value = bool | int | float | str | None
Grid = Mapping[str, Sequence[Value]]

MAX_CELLS = 10_000
SHARED = ("classes", "smoothness", "min_region", "features")


def settable(method: Method) -> Mapping[str, Parameter]:
    """The method's own settings, then those that every method has."""
    return _settable(type(method))


@cache
def _settable(method: type[Method]) -> Mapping[str, Parameter]:
    shared = {name: each for name, each in Recipe.parameters().items() if name in SHARED}
    return method.parameters() | shared


def with_values(recipe: Recipe, values: Mapping[str, Value]) -> Recipe:
    """Change settings of the recipe or its method. "auto" is a setting's automatic value."""
    known = settable(recipe.method)
    given = {
        name: None if value == "auto" and name in known and known[name].optional else value
        for name, value in values.items()
    }
    shared = {n: given.pop(n) for n in list(given) if n in SHARED}
    return recipe.changed(method=recipe.method.changed(**given), **shared)


def value_of(recipe: Recipe, name: str) -> Value:
    return getattr(recipe if name in Recipe.model_fields else recipe.method, name)


def cells(recipe: Recipe, grid: Grid) -> list[Recipe]:
    """The recipe with every combination of the grid's values. The last setting varies fastest."""
    name = recipe.method.name
    if not grid:
        raise InputError(f"Cannot tune {name}: the grid is empty. Give a setting and its values.")
    for setting, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Sized):
            raise InputError(f"Cannot tune {name}: give the values of {setting} as a list.")
        if not len(values):
            raise InputError(f"Cannot tune {name}: the grid is empty. Give values for {setting}.")
    if (count := math.prod(map(len, grid.values()))) > MAX_CELLS:
        raise InputError(f"Cannot tune {name} on {count} cells: the limit is {MAX_CELLS}.")
    return [with_values(recipe, dict(zip(grid, c, strict=True))) for c in product(*grid.values())]


def parse_values(text: str) -> list[Value]:
    """Read "1.5, 2, auto", or a range with both its ends such as "0:1:0.25"."""
    found: list[Value] = []
    for word in text.replace(",", " ").split():
        found += _range(word) if ":" in word else [_number_or_word(word)]
    return list(dict.fromkeys(found))


def _number_or_word(word: str) -> Value:
    try:
        number = float(word)
    except ValueError:
        return word
    return int(number) if number.is_integer() else number


def _range(word: str) -> list[Value]:
    try:
        start, stop, step = map(float, word.split(":"))
        count = math.floor((stop - start) / step + 1e-9) + 1
    except ValueError, ArithmeticError:
        raise InputError(f"Cannot read the range {word}: write it as START:STOP:STEP.") from None
    if count > MAX_CELLS:
        raise InputError(f"Cannot use the range {word}: it has over {MAX_CELLS} values.")
    return [_number_or_word(f"{start + index * step:.12g}") for index in range(count)]


def suggested(parameter: Parameter) -> list[Value]:
    """A few values that are worth trying first."""
    if parameter.choices or parameter.kind == "boolean":
        return [*parameter.choices] or [False, True]
    bounds, default = parameter.bounds, parameter.default
    low = max(bounds.get("minimum", bounds.get("exclusiveMinimum", 0)), 0)
    high = bounds.get("maximum", bounds.get("exclusiveMaximum", math.inf) - 1e-9)
    if default and default > low:
        values = [low + (default - low) * times for times in (0.1, 0.25, 0.5, 1, 2, 4)]
    elif parameter.kind == "integer":
        values = [low + step * (10 if high > 10_000 else 1) for step in range(6)]
    else:
        values = [low + step for step in (0, 0.1, 0.2, 0.5, 1, 2)]
        values = [0, 1, 10, 100, 1000, 10_000] if high > 1e10 else values
    form = "{:.0f}" if parameter.kind == "integer" else "{:.3g}"
    return parse_values(" ".join(form.format(value) for value in values if value <= high))


def shown(value: Value) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    return "auto" if value is None else str(value).lower()


def changed_settings(recipe: Recipe) -> dict[str, Value]:
    """The settings that differ from their defaults, but for the number of classes."""
    values = {
        name: value_of(recipe, name)
        for name, parameter in settable(recipe.method).items()
        if name != "classes" and value_of(recipe, name) != parameter.default
    }
    return values | ({} if recipe.features == "auto" else {"features": recipe.features})


def described(values: Mapping[str, Value]) -> str:
    return " ".join(f"{name}={shown(value)}" for name, value in values.items())
