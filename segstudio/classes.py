"""Names and colours of classes."""

import colorsys
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from segstudio.arrays import Array

MAX_CLASSES = 64
OKABE_ITO = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999")


class ClassStyle(BaseModel):
    """What the user calls a class, and the colour that it is shown in."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    colour: str = Field(pattern="^#[0-9a-fA-F]{6}$")


def default_style(number: int) -> ClassStyle:
    """Colour-blind-safe colours first, then hues spread by the golden ratio."""
    if number <= len(OKABE_ITO):
        colour = OKABE_ITO[number - 1]
    else:
        rgb = colorsys.hsv_to_rgb(number * 0.618 % 1, 0.75, (0.95, 0.6)[number % 2])
        colour = "#" + bytes(int(255 * part) for part in rgb).hex()
    return ClassStyle(name=f"Class {number}", colour=colour)


def colour_table(styles: Sequence[ClassStyle]) -> Array:
    """Return (256, 4) RGBA by label. Label 0 is transparent."""
    table = np.zeros((256, 4), np.uint8)
    for number, style in enumerate(styles, 1):
        table[number] = (*bytes.fromhex(style.colour[1:]), 255)
    return table
