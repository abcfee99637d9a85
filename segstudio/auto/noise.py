"""Measuring an image's noise, and repairing impulses."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from segstudio.arrays import Array
from segstudio.filters import blur, blur_all

IMPULSE_RATE = 0.003


def middle(planes: Array, side: int) -> Array:
    """The central window of (..., H, W) planes, at most `side` each way."""
    top, left = (max(length - side, 0) // 2 for length in planes.shape[-2:])
    return planes[..., top : top + side, left : left + side]


def noise_variance(planes: Array) -> float:
    """Summed over (D, H, W) planes. Second differences two apart also see grainy noise."""
    stride = max(1, planes[0].size // 40_000)
    lines = (planes[:, ::stride], planes[:, :, ::stride].transpose(0, 2, 1))
    bends = np.hstack(
        [(x[..., 4:] + x[..., :-4] - 2 * x[..., 2:-2]).reshape(len(x), -1) for x in lines]
    )
    # Flat and saturated areas say nothing of the noise, unless there is nothing else.
    moving = bends.any(0)
    if not moving.any() or moving.mean() < 0.15:
        return 0.0
    return float(((np.median(np.abs(bends[:, moving]), axis=1) / 0.6745) ** 2).sum() / 6)


def is_blank(pixels: Array, expected_spread: float) -> bool:
    """Whether (H, W, bands) pixels are faint noise without regions, which no gain may stretch."""
    grey = middle(np.moveaxis(pixels, 2, 0), 1024).mean(0, float)
    grey = (grey - grey.mean()) / (expected_spread or 1)
    fine = blur(grey, 1.5).var()
    return bool(fine < 0.2**2 and blur(grey, 4).var() <= 0.25 * fine)


def octaves(grey: Array) -> Array:
    """The spread of an (H, W) image, then that within three octaves, finest first. Noise aside."""
    unit = float(grey.std(dtype=float)) or 1.0
    grey = ((grey - grey.mean(dtype=float)) / unit).astype(np.float32)
    noise = noise_variance(grey[None])
    calm = [blur(grey, 1.2 * 2**k) for k in range(4)]
    variances = np.array([plane.var() for plane in (calm[0], *-np.diff(calm, axis=0))], float)
    passed = noise * np.array([0.055, 0.025, 0.0062, 0.0016])  # of white noise, by these filters
    return unit * np.sqrt(np.maximum(variances - passed, 0.05 * passed + 1e-12))


@dataclass(frozen=True, eq=False)
class Impulses:
    """Pixels get stuck at the `ends` (lowest and highest of each plane) that are `strays`.

    Hot and dead pixels lie alone beyond the `limits`, however few they are.
    """

    ends: list[Array]
    strays: list[bool]
    limits: Array

    def within(self, planes: Array) -> Array | None:
        """Return (H, W): the pixels to repair, which those amid a saturated area are not."""
        found = None
        if any(self.strays):
            hits = [(planes == end).any(0) for end in self.ends]
            inside = blur(~(hits[0] | hits[1]), 1.2) > 0.15
            found = inside & np.any(list(compress(hits, self.strays)), axis=0)
        low, high = self.limits
        if (planes.min((1, 2)) < low).any() or (planes.max((1, 2)) > high).any():
            far = ((planes < low[:, None, None]) | (planes > high[:, None, None])).any(0)
            crowded = blur(far, 1.5) > 0.15  # three or more in a row
            lone = far & (blur(crowded, 1) < 0.01)
            found = lone if found is None else found | lone
        return found if found is not None and found.any() else None


def find_impulses(planes: Array, force: bool) -> Impulses:
    ends = [extreme(planes, axis=(1, 2), keepdims=True) for extreme in (np.min, np.max)]
    few = planes.reshape(len(planes), -1)[:, :: 1 + planes[0].size // 20_000]
    low, high = np.quantile(few, [0.005, 0.995], axis=1)
    room = np.where(high > low, 2 * (high - low), np.inf)
    return Impulses(ends, _strays(planes, ends, force), np.array([low - room, high + room]))


def _strays(planes: Array, ends: list[Array], force: bool) -> list[bool]:
    """Clipping also piles values up at the ends, but only impulses are white amid dark areas."""
    window = middle(planes, 512)
    pepper, salt = ((window == end).any(0) for end in ends)
    sound = ~(pepper | salt)
    support = blur(sound, 1.2)
    judged = support > 0.3
    if judged.mean() < 0.3:
        return [False, False]
    around = blur(window.mean(0) * sound, 1.2)[judged] / support[judged]
    dark, bright = np.quantile(around[::5], [0.3, 0.7])
    strays = []
    for stuck, elsewhere in ((pepper, around >= bright), (salt, around <= dark)):
        # Cracks and pores that are clipped come in runs; impulses fall alone.
        alone = stuck & (blur(stuck, 0.8) < 0.32 + stuck.mean())
        strays.append(
            force
            or (alone[judged][elsewhere].mean() > IMPULSE_RATE and alone.sum() > 0.5 * stuck.sum())
        )
    return strays


def repaired(planes: Array, impulses: Array) -> Array:
    """Replace impulses by the mean of their sound neighbours."""
    weight = blur(~impulses, 0.9) + 1e-9
    return np.array(
        [np.where(impulses, blur(plane * ~impulses, 0.9) / weight, plane) for plane in planes]
    )


def denoise(planes: Array, sigma: float) -> Array:
    """Blur, but spare the cracks and specks that stand far out of the noise."""
    smooth = blur_all(planes, sigma)
    few = np.s_[:, :: 1 + planes.shape[1] // 300]
    moved = ((planes[few] - smooth[few]) ** 2).sum(0)
    limit = 16 * np.quantile(moved, 0.9)
    if np.mean(moved > limit) < 5e-5:
        return smooth
    spared = ((planes - smooth) ** 2).sum(0) > limit
    return np.where(
        spared, planes, blur_all(planes * ~spared, sigma) / (blur(~spared, sigma) + 1e-9)
    )
