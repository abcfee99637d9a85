"""Making a test image by adding noise."""

from pathlib import Path
from typing import Literal

import numpy as np
import tifffile
from pydantic import Field

from segstudio.arrays import Array
from segstudio.atomic import replacing
from segstudio.errors import InputError
from segstudio.image import Image
from segstudio.parallel import slices
from segstudio.progress import Progress, silent
from segstudio.settings import Settings

Kind = Literal["gaussian", "salt-pepper", "speckle"]

TITLES = {"gaussian": "Gaussian", "salt-pepper": "Salt and pepper", "speckle": "Speckle"}
UNITS = {
    "gaussian": "sd, as a share of the full range",
    "salt-pepper": "share of the pixels",
    "speckle": "sd, as a share of each value",
}


class Noise(Settings):
    """One kind and amount of noise. The same seed gives the same image in every interface."""

    kind: Kind = Field("gaussian", title="Noise", description="Added, swapped in or multiplied.")
    level: float = Field(0.1, ge=0, le=1, title="Level", description="0 leaves the image as it is.")
    clip: bool = Field(
        True,
        title="Clip to the range",
        description="Keep the pixel type and its range, as a sensor would.",
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, title="Seed", description="Decides the noise.")

    def __str__(self) -> str:
        return f"{self.kind} {self.level:g}"

    def added_to(self, image: Image, progress: Progress = silent) -> Image:
        """Return a new image, which shares no cached features with `image`."""
        pixels, rng = image.pixels, np.random.default_rng(self.seed)
        if not self.level:
            return Image(pixels, image.valid, image.name, image.about)
        low, high = full_range(image)
        if low == high:
            raise InputError(f"Cannot add noise to {image.name}: it has only one value.")
        out = np.empty(pixels.shape, pixels.dtype if self.clip else np.result_type(pixels, "f4"))
        for rows in slices(len(out), 1 + 2**20 // pixels[0].size):
            progress(rows.start / len(out), "Adding noise")
            values = self._spoiled(pixels[rows].astype(float), low, high, rng)
            values = values.clip(low, high) if self.clip else values
            out[rows] = values if out.dtype.kind == "f" else np.rint(values)
        return Image(out, image.valid, image.name, image.about)

    def _spoiled(self, values: Array, low: float, high: float, rng: np.random.Generator) -> Array:
        if self.kind == "salt-pepper":
            draw = rng.random((*values.shape[:2], 1))
            return np.where(draw < self.level, np.where(draw < self.level / 2, low, high), values)
        size = high - low if self.kind == "gaussian" else values
        return values + self.level * size * rng.standard_normal(values.shape)


def save_image(path: Path, image: Image) -> None:
    """Write the exact values as a TIFF, in which NaN is no data."""
    pixels, shape = image.pixels, image.label_shape
    axes = "ZYX" if image.about.slices > 1 else "YX"
    if image.bands > 1:
        shape, axes = (*shape, image.bands), axes + "S"
    if image.valid is not None:
        pixels = np.where(image.valid[..., None], pixels, np.float32(np.nan))
    with replacing(path) as file:
        tifffile.imwrite(
            file,
            pixels.reshape(shape),
            photometric="rgb" if image.bands == 3 else "minisblack",
            planarconfig="contig" if image.bands > 1 else None,
            metadata={"axes": axes},
        )


def full_range(image: Image) -> tuple[float, float]:
    """0 to 255 for bytes, 0 to 1 for floats within that, and else the extremes of the data."""
    if image.dtype == np.uint8:
        return 0, 255
    values = image.pixels if image.valid is None else image.pixels[image.valid]
    low, high = float(values.min()), float(values.max())
    return (0, 1) if image.dtype.kind == "f" and low >= 0 and high <= 1 else (low, high)
