"""Matches an image's bands and pixel size to those of the knowledge's source."""

import numpy as np

from segstudio.about import METRES
from segstudio.errors import InputError
from segstudio.image import Image
from segstudio.knowledge import Knowledge

COLOUR_BANDS = (1, 2, 3)
ZOOM_TOLERANCE = 1.03  # the features tolerate this ratio of pixel sizes better than resampling
ZOOM_RANGE = (1 / 16, 8)


def match_bands(knowledge: Knowledge, image: Image) -> tuple[int, ...] | None:
    """Return the bands of `image`, from 1, that correspond to the knowledge's; None for all.

    Names decide where both have them, and positions otherwise.
    """
    expected, names = knowledge.band_names, image.about.band_names
    if (
        expected
        and all(names.count(name) == 1 for name in expected)
        and len(set(expected)) == len(expected)
    ):
        bands = tuple(names.index(name) + 1 for name in expected)
        return None if bands == tuple(range(1, image.bands + 1)) else bands
    if (
        knowledge.bands == len(COLOUR_BANDS)
        and not knowledge.chosen_bands
        and has_opaque_alpha(image)
    ):
        return COLOUR_BANDS
    chosen = knowledge.chosen_bands if knowledge.source_bands == image.bands else None
    selected = [names[band - 1] for band in chosen] if names and chosen else names
    for name, other in zip(expected, selected, strict=False):
        if name != other and (name in names or other in expected):
            raise InputError(
                f"Cannot use this knowledge on {image.name}: it was learned on the bands "
                f"{', '.join(expected)}, and the image has {', '.join(names)}. Choose the "
                "corresponding bands, in the knowledge's order, with `bands`."
            )
    return chosen


def has_opaque_alpha(image: Image) -> bool:
    """Whether `image` is an RGBA array whose alpha is at its maximum."""
    if image.bands != len(COLOUR_BANDS) + 1 or image.about.files or image.dtype.kind == "i":
        return False
    opaque = 256**image.dtype.itemsize - 1 if image.dtype.kind == "u" else 1
    return image.remember("opaque", lambda: bool((image.pixels[..., -1] == opaque).all()))


def get_band_names(image: Image, bands: tuple[int, ...] | None) -> tuple[str, ...]:
    """Return the names of `bands`, counted from 1, or () if `image` names none."""
    names = image.about.band_names
    return tuple(names[band - 1] for band in bands) if names and bands else names


def get_pixel_size(image: Image) -> tuple[float, float] | None:
    """Return a pixel's height and width in metres."""
    scale = image.about.scale
    return (scale.y * METRES[scale.unit], scale.x * METRES[scale.unit]) if scale else None


def compute_zoom(knowledge: Knowledge | None, image: Image) -> tuple[float, float]:
    """Return the factors, for y and x, that bring `image` to the source's pixel size."""
    size = get_pixel_size(image)
    if not (size and knowledge and knowledge.supervised and knowledge.pixel_size):
        return 1.0, 1.0
    ratios = np.divide(size, knowledge.pixel_size)
    if ratios.min() < ZOOM_RANGE[0] or ratios.max() > ZOOM_RANGE[1]:
        raise InputError(
            f"Cannot use this knowledge on {image.name}: its pixels ({image.about.scale}) are "
            f"{ratios[1]:.3g} times the size of the source's, and the limits are "
            f"1/{1 / ZOOM_RANGE[0]:g} and {ZOOM_RANGE[1]}. Correct pixel_size, or learn at this "
            "magnification."
        )
    if np.abs(np.log(ratios)).max() < np.log(ZOOM_TOLERANCE):
        return 1.0, 1.0
    return float(ratios[0]), float(ratios[1])
