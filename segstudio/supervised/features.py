"""The feature maps of one image, and their values at sampled pixels."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

type Tensor = Any  # an array of the namespace `xp`

ALIGNMENT = 32  # the network's coarsest stride; image sides are padded to a multiple of it
CONTEXT_CHANNELS = 64
DETAIL_CHANNELS = 8
STRUCTURE_CHANNELS = 6
COLOUR_COMPONENTS = 3  # the leading components, which the encoder and the backbone receive
SMOOTHING_SIGMAS = (1.0, 2.5, 6.0)
BACKBONE_SCALE = 1 / 8
CONTRAST_RANGE = (0.35, 3.0)  # limits the amplification of noise in an empty field

# Rows: brightness and two opponent colours. The rows are orthogonal, with squared length 1/3.
OPPONENT_BASIS = (
    (1 / 3, 1 / 3, 1 / 3),
    (6**-0.5, -(6**-0.5), 0.0),
    (18**-0.5, 18**-0.5, -2 * 18**-0.5),
)


class Features(NamedTuple):
    """Label-independent maps of an (H, W) image with D components.

    Full-resolution maps have the shape (channels, 4, H/2, W/2): axis 1 is the position in a 2 × 2
    block, in reading order.
    """

    backbone: Tensor  # (channels, rows, columns) patch features that cover the image
    backbone_transform: Tensor  # (2, 2): scale and offset from pixel to patch coordinates; y, x
    context: Tensor  # (CONTEXT_CHANNELS + D, H/2, W/2): learned channels, then smoothed values
    detail: Tensor  # (channels, 4, H/2, W/2): `filter_values`, then DETAIL_CHANNELS learned ones
    pooled: Tensor  # (CONTEXT_CHANNELS, H/4, W/4): the learned channels of `context`
    standardized: Tensor  # (min(D, 3), H/4, W/4): values standardized by the image's own moments
    fine_guide: Tensor  # (channels, H/2, W/2)
    coarse_guide: Tensor  # (channels, H/8, W/8)


class Layout(NamedTuple):
    """Columns of a sample row: backbone features, the constant 1, context, detail."""

    backbone_count: int
    component_count: int

    @classmethod
    def from_features(cls, features: Features) -> Self:
        return cls(features.backbone.shape[-3], features.context.shape[-3] - CONTEXT_CHANNELS)

    @property
    def context_start(self) -> int:
        return self.backbone_count + 1

    @property
    def smoothed_start(self) -> int:
        return self.context_start + CONTEXT_CHANNELS

    @property
    def detail_start(self) -> int:
        return self.smoothed_start + self.component_count

    @property
    def filter_columns(self) -> slice:
        """The columns of `filter_values`."""
        count = 3 * self.component_count + STRUCTURE_CHANNELS
        return slice(self.detail_start, self.detail_start + count)

    @property
    def column_count(self) -> int:
        return self.filter_columns.stop + DETAIL_CHANNELS

    @property
    def colour_count(self) -> int:
        return min(self.component_count, COLOUR_COMPONENTS)


class Exposure(NamedTuple):
    """Moments of an image's components after its tone was aligned with the source's."""

    mean: Tensor  # (D,)
    std: Tensor  # scalar, of all components together
    residual: Tensor  # scalar; see `tone.Tone`


def measure_exposure(xp: Any, samples: Tensor, residual: Tensor) -> Exposure:
    """Measure (D, n) aligned `samples`, clipped so that saturated specks have no influence."""
    clipped = xp.clip(samples[:COLOUR_COMPONENTS], -6, 6)
    mean = clipped.mean(1)
    std = xp.sqrt(((clipped - mean[:, None]) ** 2).mean(1).sum() + 1e-8)
    return Exposure(mean, std, residual)


def standardize_components(xp: Any, components: Tensor, exposure: Exposure) -> Tensor:
    """Return the colour components of (D, H, W) `components`, scaled by their own moments."""
    centred = components[:COLOUR_COMPONENTS] - exposure.mean[:, None, None]
    return xp.asinh(centred / xp.clip(exposure.std, *CONTRAST_RANGE))


def describe_exposure(xp: Any, exposure: Exposure) -> Tensor:
    """Return two numbers in -1..1 that tell the network how far to trust the aligned values."""
    return xp.tanh(xp.stack([3 * exposure.residual, xp.log(exposure.std)]))


def filter_values(xp: Any, components: Tensor, blur: Callable[[Tensor, float], Tensor]) -> Tensor:
    """Apply a fixed filter bank to (D, H, W) `components`.

    Returns 3 D + STRUCTURE_CHANNELS maps: the compressed components and two differences of
    Gaussians; then, of brightness alone, a wider difference, the energy of the finest detail, and
    at two scales the gradient magnitude and the difference of the Hessian's eigenvalues.
    """
    values = xp.asinh(components)
    narrow, middle = (blur(values, sigma) for sigma in SMOOTHING_SIGMAS[:2])
    residuals = 2 * (narrow - values)
    channels = [values, residuals, 2 * (middle - narrow)]
    channels.append(2 * (blur(values[:1], SMOOTHING_SIGMAS[2]) - middle[:1]))
    channels.append(blur(xp.abs(residuals[:1]), SMOOTHING_SIGMAS[1]))
    for smoothed, gain in ((narrow[:1], 2), (middle[:1], 4)):
        padded = xp.concat([smoothed[:, :1], smoothed, smoothed[:, -1:]], axis=1)
        padded = gain * xp.concat([padded[..., :1], padded, padded[..., -1:]], axis=2)
        up, down, left, right = (
            padded[:, :-2],
            padded[:, 2:],
            padded[:, 1:-1, :-2],
            padded[:, 1:-1, 2:],
        )
        vertical = down - up
        dy, dx = vertical[..., 1:-1], right - left
        stretch = (up + down)[..., 1:-1] - (left + right)
        shear = (vertical[..., 2:] - vertical[..., :-2]) / 2
        channels += [xp.sqrt(dy * dy + dx * dx), gain * xp.sqrt(stretch * stretch + shear * shear)]
    return xp.concat(channels)


def gather_rows(xp: Any, features: Features, flat_indices: Tensor) -> Tensor:
    """Return (n, `Layout.column_count`) features at the full-resolution `flat_indices`."""
    height, width = features.context.shape[1:]
    y, x = flat_indices // (2 * width), flat_indices % (2 * width)
    block_indices = y // 2 * width + x // 2
    detail_indices = (y % 2 * 2 + x % 2) * (height * width) + block_indices
    context = _gather_pixels(xp, features.context, block_indices)
    detail = _gather_pixels(xp, features.detail, detail_indices)
    pairs = zip((y, x), features.backbone_transform, strict=True)
    coordinates = ((pixels + 0.5) * scale + offset for pixels, (scale, offset) in pairs)
    backbone = _interpolate_pixels(xp, features.backbone, *coordinates)
    return xp.concat([backbone, xp.ones_like(context[:, :1]), context, detail], axis=1)


def _gather_pixels(xp: Any, channels: Tensor, flat_indices: Tensor) -> Tensor:
    return xp.take(channels.reshape(len(channels), -1), flat_indices, axis=1).T


def _interpolate_pixels(xp: Any, channels: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """Sample bilinearly at coordinates that count from the corner of the first pixel."""
    height, width = channels.shape[1:]
    table = xp.ascontiguousarray(channels.reshape(len(channels), -1).T)
    y, x = xp.clip(y - 0.5, 0, height - 1), xp.clip(x - 0.5, 0, width - 1)
    top, left = xp.astype(y, xp.int64), xp.astype(x, xp.int64)
    bottom, right = xp.clip(top + 1, 0, height - 1), xp.clip(left + 1, 0, width - 1)
    dy, dx = (xp.astype(offset, table.dtype)[:, None] for offset in (y - top, x - left))
    upper, lower = (
        xp.take(table, row * width + left, axis=0) * (1 - dx)
        + xp.take(table, row * width + right, axis=0) * dx
        for row in (top, bottom)
    )
    return upper + (lower - upper) * dy
