"""What is timed, and the files for it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage

import segstudio
from segstudio.methods import METHODS

SERIES = 16  # images of a batch and slices of a stack, each a quarter of the side across


@dataclass(frozen=True)
class Case:
    """`settings` are `segment`'s. Knowledge comes from a "mask" or from "clusters"."""

    kind: str = "segment"
    settings: dict = field(default_factory=lambda: {"classes": 3})
    file: str = "grey.png"
    knowledge: str = ""
    strokes: bool = False
    peer: str = ""


def _method(name):
    peer = {"auto": "denoised_otsu", "kmeans": "k_means", "fcm": "fuzzy_c_means", "npcm": "otsu"}
    taught = "clusters" if METHODS[name].source else ""
    return Case(settings={"classes": 3, "method": name}, knowledge=taught, peer=peer.get(name, ""))


FILES = ("colour.jpg", "colour.webp", "grey.bmp", "grey.jp2", "grey.npy", "bands.tif", "stack.tif")
CASES = {
    **{f"method {name}": _method(name) for name in METHODS},
    "auto, classes chosen": Case(settings={}),
    **{
        f"features {name}": Case(
            settings={"classes": 3, "features": name, "method": method}, file="woven.png", peer=peer
        )
        for name, method, peer in (
            ("texture", "auto", "bank_and_k_means"),
            ("coarse-texture", "auto", ""),
            ("gabor", "fcm", ""),
        )
    },
    **{f"file {name}": Case(file=name) for name in FILES},
    "strokes": Case(settings={}, strokes=True, peer="forest"),
    "a further stroke": Case("stroke", {}, strokes=True),
    "knowledge from a mask": Case(settings={}, knowledge="mask", peer="forest"),
    "batch with knowledge": Case("batch", {}, "series", "mask", peer="forest"),
    "compare 3 methods": Case("compare"),
    "save a project": Case("save", {}, strokes=True),
}
COMPARED = ("auto", "fcm", "npcm")


def layout(rng, side):
    fields = ndimage.gaussian_filter(rng.normal(size=(3, 509, 509)), (0, 9, 9), mode="wrap")
    return np.pad(fields.argmax(0).astype(np.uint8) + 1, (0, side), "wrap")[:side, :side].copy()


def noisy(rng, clean):
    return (clean + 20 * rng.standard_normal(clean.shape, np.float32)).clip(0, 255).astype(np.uint8)


def write_inputs(folder: Path, side: int, seed: int) -> None:
    """Three noisy phases in every kind of file, with strokes, a truth and knowledge.

    `side` is a multiple of 256.
    """
    rng = np.random.default_rng([seed, side])
    truth = layout(rng, side)
    grey, strokes = noisy(rng, 65 * truth), np.zeros_like(truth)
    for row in (side // 5, side // 2):
        strokes[row : row + 3, :1000] = truth[row : row + 3, :1000]
    tints = np.array([[0] * 4, [60, 110, 70, 190], [150, 130, 90, 120], [90, 150, 200, 40]], "u1")
    bands, x = noisy(rng, tints[truth]), np.arange(side, dtype=np.float32)
    regions = layout(rng, 256).repeat(side // 256, 0).repeat(side // 256, 1)
    waves = np.choose(regions - 1, [np.sin(x)[None], np.sin(x)[:, None], np.sin(x / 2)[None]])
    pictures = {"grey.png": grey, "grey.bmp": grey, "grey.jp2": grey, "truth.png": truth}
    pictures |= {"strokes.png": strokes, "woven.png": noisy(rng, 128 + 40 * waves)}
    pictures |= dict.fromkeys(("colour.jpg", "colour.webp"), bands[..., :3])
    parts = grey.reshape(4, side // 4, 4, side // 4).swapaxes(1, 2).reshape(SERIES, side // 4, -1)
    pictures |= {f"series/{index}.png": part for index, part in enumerate(parts)}
    (folder / "series").mkdir(parents=True)
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(folder / name, compress_level=1, method=0)
    np.save(folder / "grey.npy", grey)
    options = {"photometric": "minisblack", "planarconfig": "contig", "compression": "zstd"}
    tifffile.imwrite(folder / "bands.tif", bands * np.uint16(40), tile=(256, 256), **options)
    tifffile.imwrite(folder / "stack.tif", parts, imagej=True, metadata={"axes": "ZYX"})

    source_truth = layout(rng, 512)
    source = noisy(rng, 65 * source_truth)
    np.savez(folder / "source.npz", source=source, truth=source_truth)
    segstudio.learn(source, labels=source_truth).save(folder / "mask.json")
    segstudio.learn(source, 3, method="stc").save(folder / "clusters.json")
