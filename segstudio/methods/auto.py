"""The settings of the default method. Each overrules one of its choices."""

from typing import Literal

from pydantic import Field

from segstudio.methods.base import Method

Switch = Literal["auto", "on", "off"]


def decided(switch: Switch) -> bool | None:
    return None if switch == "auto" else switch == "on"


class Auto(Method):
    """Looks at the image, and chooses the features, the scale and the smoothing."""

    name = "auto"
    title = "Automatic"

    light: Switch = Field(
        "auto",
        title="Even out light",
        description="Correct brightness that varies across the image.",
    )
    impulses: Switch = Field(
        "auto", title="Repair impulses", description="Ignore stray black and white pixels."
    )
    rings: Switch = Field(
        "auto",
        title="Remove rings",
        description="Give mixed pixels between a dark and a bright class to one of the two, "
        "and not to a class in between.",
    )
    window: float | None = Field(
        None,
        ge=4,
        le=2000,
        title="Texture window",
        description="The width in pixels over which texture is compared. Smaller finds smaller "
        "regions, and larger tells more alike textures apart.",
    )
