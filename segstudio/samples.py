"""The images that ship with segstudio."""

from dataclasses import dataclass
from pathlib import Path

from segstudio.errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel holds the resources inside the package, and a checkout beside it.
RESOURCES = (_PACKAGE if (_PACKAGE / "resources").is_dir() else _PACKAGE.parent) / "resources"


@dataclass(frozen=True)
class Sample:
    name: str
    title: str
    classes: int

    @property
    def image(self) -> Path:
        return RESOURCES / "samples" / f"{self.name}.png"

    @property
    def truth(self) -> Path:
        return RESOURCES / "samples" / f"{self.name}.truth.png"


SAMPLES = (
    Sample("alloy", "Alloy with pores (a clean source)", 3),
    Sample("alloy-noisy", "The same alloy, dim and noisy (a target)", 3),
    Sample("fields", "Fields and water, in colour", 4),
    Sample("textures", "Three textures (a clean source)", 3),
    Sample("textures-noisy", "The same textures with noise (a target)", 3),
)


def sample(name: str) -> Sample:
    """Find a shipped sample. Its `image` and `truth` are paths."""
    for found in SAMPLES:
        if found.name == name:
            return found
    names = ", ".join(found.name for found in SAMPLES)
    raise InputError(f"There is no sample '{name}'. Choose from: {names}.")
