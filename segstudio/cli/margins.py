"""`--exclude bottom:60`, which spares drawing a mask for a data bar."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from segstudio.about import Reading
from segstudio.arrays import Array
from segstudio.errors import InputError
from segstudio.image import Image
from segstudio.io.given import as_image

MARGIN = r"(top|bottom|left|right):(\d{1,7})"


def exclusion(
    given: Path | None, images: Iterable[Path | Image], reading: Reading
) -> Path | Array | None:
    """A mask's path as it is, or margins as a mask for the first readable image."""
    if given is None or not re.fullmatch(rf"{MARGIN}(,{MARGIN})*", str(given)):
        return given
    mask = np.zeros(_size(images, reading), bool)
    edges = {"top": mask, "bottom": mask[::-1], "left": mask.T, "right": mask.T[::-1]}
    for side, pixels in re.findall(MARGIN, str(given)):
        edges[side][: int(pixels)] = True
    return mask


def _size(images: Iterable[Path | Image], reading: Reading) -> tuple[int, ...]:
    refusals = []
    for image in images:
        try:
            return as_image(image, reading).label_shape[-2:]
        except InputError as error:
            refusals.append(error)
    raise refusals[0] if refusals else InputError("Cannot exclude a margin: there is no image.")
