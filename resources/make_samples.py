"""Draw the sample images and their truths again.

The textures are scikit-image's brick, grass and gravel (CC0, from CC0Textures). The rest is
synthetic.
"""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data, transform

FOLDER = Path(__file__).parent / "samples"
SHAPE = (320, 384)


def field(rng, grain):
    values = ndimage.gaussian_filter(rng.normal(size=SHAPE), grain)
    return values / values.std()


def cells(rng, count, warp):
    """Regions around random sites, numbered from 0, with bent borders."""
    places = np.indices(SHAPE) + warp * np.array([field(rng, 24), field(rng, 24)])
    sites = rng.random((count, 2, 1, 1)) * np.reshape(SHAPE, (2, 1, 1))
    for _ in range(3):
        nearest = ((places - sites) ** 2).sum(1).argmin(0)
        sites = np.array([places[:, nearest == k].mean(1) for k in range(count)])[..., None, None]
    return nearest


def save(name, image, truth):
    Image.fromarray(image.round().clip(0, 255).astype(np.uint8)).save(FOLDER / f"{name}.png")
    mask = Image.fromarray(truth.astype(np.uint8) + 1)
    mask.putpalette(bytes.fromhex("000000 0072b2 e69f00 009e73 cc79a7"))
    mask.save(FOLDER / f"{name}.truth.png")


def alloy(name, seed, levels, noise):
    rng = np.random.default_rng(seed)
    truth = np.where(field(rng, 5) < -1.55, 0, np.where(field(rng, 9) > 0.5, 2, 1))
    clean = ndimage.gaussian_filter(np.array(levels, float)[truth], 0.5)
    save(name, clean + rng.normal(0, noise, SHAPE), truth)


def fields(seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.arange(36) % 3 + 1)[cells(rng, 36, 2)]
    truth[np.abs(field(rng, 45) - 0.2) < 0.13] = 0
    colours = np.array([[35, 65, 105], [55, 110, 60], [135, 150, 70], [190, 165, 125]])
    save("fields", colours[truth] + rng.normal(0, 16, (*SHAPE, 3)), truth)


def textures(name, seed, noise):
    rng = np.random.default_rng(seed)
    truth = cells(rng, 3, 10)
    brick = transform.rescale(data.brick(), 0.4, anti_aliasing=True, preserve_range=True)
    plates = [np.pad(brick, (0, 200), "reflect"), data.grass(), data.gravel()]
    image = np.zeros(SHAPE)
    for label, plate in enumerate(plates):
        top, left = (
            rng.integers(have - need) for have, need in zip(plate.shape, SHAPE, strict=True)
        )
        piece = plate[top : top + SHAPE[0], left : left + SHAPE[1]].astype(float)
        image[truth == label] = (128 + 38 * (piece - piece.mean()) / piece.std())[truth == label]
    save(name, image + rng.normal(0, noise, SHAPE), truth)


if __name__ == "__main__":
    alloy("alloy", 1, (40, 125, 200), 10)
    alloy("alloy-noisy", 2, (55, 110, 160), 22)
    fields(3)
    textures("textures", 4, 0)
    textures("textures-noisy", 5, 20)
