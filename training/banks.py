"""Banks of shapes and textures, from which `scenes` composes images."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import cv2
import numpy as np

from training.shapes import generate_shape
from training.textures import generate_texture

REGION_FRACTION = 0.2  # the leading part of the shape bank holds large regions


def generate_banks(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `count` shapes, (count, 5, H, W), and as many textures, (count, 1, H, W)."""
    seeds = range(seed * 10**6, seed * 10**6 + count)
    is_region = np.arange(count) < count * REGION_FRACTION
    cv2.setNumThreads(1)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as pool:
        shapes = pool.map(generate_shape, seeds, is_region, chunksize=16)
        textures = pool.map(generate_texture, seeds, chunksize=16)
        return np.stack(list(shapes)), np.stack(list(textures))
