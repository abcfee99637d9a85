"""Procedural textures: random fields, lamellae, weaves and the dead leaves model."""

import cv2
import numpy as np
from scipy import ndimage

from training.shapes import (
    GRID,
    SIZE,
    draw_voronoi,
    generate_shape,
    sample_anisotropy,
    sample_field,
    sample_log_uniform,
    standardize,
    warp,
)


def generate_texture(seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    wavelength, kind = sample_log_uniform(rng, 3, 40), rng.random()
    if kind < 0.22:
        texture = sample_field(rng, wavelength * 3, sample_anisotropy(rng), rng.uniform(0.5, 2.2))
    elif kind < 0.32:  # lamellar colonies
        cells = draw_voronoi(rng, sample_log_uniform(rng, 25, 120))
        angles = rng.uniform(0, 7, cells.max() + 1)[cells]
        phase = (GRID[0] * np.cos(angles) + GRID[1] * np.sin(angles)) / min(wavelength, 16)
        texture = np.sin(2 * np.pi * phase + rng.uniform(0.3, 2) * sample_field(rng, 40, 1, 3))
    elif kind < 0.45:
        texture = sample_field(rng, wavelength, sample_anisotropy(rng))
    elif kind < 0.62:  # weaves and lattices
        period = int(wavelength) + 2
        tile = ndimage.gaussian_filter(
            rng.normal(size=(period, rng.integers(1, 2 * period))),
            rng.uniform(0.4, period / 5 + 0.4),
            mode="wrap",
        )
        tiled = np.tile(tile, (SIZE // tile.shape[0] + 1, SIZE // tile.shape[1] + 1))[:SIZE, :SIZE]
        texture = warp(rng, standardize(tiled), rng.uniform(0, 3), 100)
    else:  # dead leaves model
        texture = np.zeros((SIZE, SIZE), np.float32)
        for _ in range(rng.integers(1, 4)):
            signed, _, depth, values, _ = generate_shape(rng.integers(2**31), False).astype(
                np.float32
            )
            foreground = rng.normal() + rng.uniform(0, 1) * values + rng.normal() * depth
            texture = np.where(signed > 0, foreground, texture)
        if rng.random() < 0.6:
            half = cv2.resize(texture, (SIZE // 2, SIZE // 2), interpolation=cv2.INTER_AREA)
            texture = np.tile(half, (2, 2))
    texture = standardize(texture)
    nonlinearity = rng.random()
    if nonlinearity < 0.12:
        texture = np.abs(texture) ** rng.uniform(0.4, 1.5)
    elif nonlinearity < 0.27:
        texture = np.tanh(3 * (texture - rng.uniform(0, 1.8)))
    elif nonlinearity < 0.39:
        texture = texture * np.exp(0.6 * sample_field(rng, wavelength * 8, 1, 3))
    elif nonlinearity < 0.51:
        texture = np.gradient(cv2.GaussianBlur(texture, (0, 0), 0.8), axis=0)
    detail = rng.uniform(0, 0.6) * sample_field(rng, 60, 1, rng.uniform(0.5, 2))
    return standardize(standardize(texture) + detail).clip(-5, 5).astype(np.float16)[None]
