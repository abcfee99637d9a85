"""From an image's bands to the components that the network sees."""

from typing import NamedTuple

import numpy as np

from segstudio.arrays import Array
from segstudio.parallel import slices
from segstudio.supervised.features import OPPONENT_BASIS

MAX_COMPONENTS = 16
MAX_BAND_RATIO = 3.0  # a band with a smaller standard deviation is amplified to this ratio
MIN_COMPONENT_STD, MAX_COMPONENT_GAIN = 0.25, 10.0  # the same, for principal components


class Normalization(NamedTuple):
    """components = `mixing` @ (bands - `centre`) + `bias`. Component 0 is brightness."""

    centre: Array  # (bands,) float64
    mixing: Array  # (components, bands) float64
    bias: Array  # (components,) float64
    curve: tuple[Array, Array] | None = None  # levels of brightness, and what is added at each

    @property
    def black(self) -> Array:
        """The components of a pixel whose bands are all zero."""
        return self.bias - self.mixing @ self.centre

    def apply(self, pixels: Array) -> Array:
        """Return (components, ...) float32 for (..., bands) `pixels`."""
        rows = pixels.reshape(-1, pixels.shape[-1])
        components = np.empty((len(self.mixing), len(rows)), np.float32)
        for part in slices(len(rows), 2**18 // rows.shape[1] + 1):
            mixed = np.dot(self.mixing, (rows[part] - self.centre).T) + self.bias[:, None]
            if self.curve:
                mixed[0] += np.interp(mixed[0], *self.curve)
            components[:, part] = mixed.clip(-1e6, 1e6)
        return components.reshape(-1, *pixels.shape[:-1])

    def compensate(self, gain: float, offset: float) -> Normalization:
        """Return the normalization of `gain` × image, plus `offset` in units of brightness."""
        bias = self.bias - offset / gain * (np.arange(len(self.bias)) == 0)
        return Normalization(gain * self.centre, self.mixing / gain, bias)


def fit_normalization(samples: Array) -> Normalization:
    """Fit to (n, bands) `samples`, so that the components have mean 0 and total variance 1.

    Up to three bands become brightness and opponent colours. More become brightness and the
    principal components of the rest.
    """
    samples = samples.astype(float)
    low, high = np.quantile(samples, [0.01, 0.99], axis=0)
    margin = np.where(high > low, 4 * (high - low), np.inf)
    samples = samples.clip(low - margin, high + margin)
    centre, stds = samples.mean(0), samples.std(0)
    band_count = len(centre)
    if not stds.any():
        stds = np.full(band_count, max(np.abs(centre).max() / 100, 1e-30))
    floors = np.where(stds > 0, stds * MAX_BAND_RATIO, np.inf)
    scales = np.minimum(stds.max(), floors)
    scaled = (samples - centre) / scales
    if band_count <= 3:
        bases = [[1.0]], [[0.5, 0.5], [0.5, -0.5]], OPPONENT_BASIS
        basis = np.array(bases[band_count - 1])
    else:
        residuals = scaled - scaled.mean(1, keepdims=True)
        axes = np.linalg.eigh(residuals.T @ residuals)[1].T[::-1]
        axes = axes[: min(band_count, MAX_COMPONENTS) - 1]
        axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(1)])[:, None]
        basis = np.vstack([np.full(band_count, 1 / band_count), axes / np.sqrt(band_count)])
    component_stds = (scaled @ basis.T).std(0)
    total = np.linalg.norm(component_stds[:3]) or 1.0
    gains = (MIN_COMPONENT_STD * total / (component_stds + 1e-30)).clip(1, MAX_COMPONENT_GAIN)
    gains[:3] = 1
    return Normalization(centre, gains[:, None] * basis / (total * scales), np.zeros(len(basis)))
