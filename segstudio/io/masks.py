"""Opening a file as a label image."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from segstudio.arrays import Array
from segstudio.filters import long_runs
from segstudio.image import check_size
from segstudio.io.mask_colours import classes_of
from segstudio.io.read import FilePath, open_raster
from segstudio.io.scene import Scene, at
from segstudio.io.stored import explained
from segstudio.parallel import thread_map


def read_mask(path: FilePath) -> Array:
    """Return (H, W) integers, or (slices, H, W) for a stack.

    Indices and greys keep their values; colours count from 0.
    """
    return read_masked(path).data


def read_masked(path: FilePath) -> np.ma.MaskedArray:
    """`read_mask`, masked at the nodata value of a one-band file."""
    with explained(Path(path)):
        raster = open_raster(Path(path))
        one_page = all(axis == "S" for axis, _ in raster.axes) and not raster.about.guessed
        coloured = one_page and raster.pages[0].shape[2] <= 4
        plain = replace(raster, nodata=(), mask=None)
        scene = Scene(plain, "auto" if coloured else "series", str(path), indices=True)
    values = _values(scene, str(path))
    indexed = raster.palette is not None
    classes = values[..., 0] if indexed else classes_of(values, raster.lossy, path)
    classes = classes.reshape(scene.label_shape)
    nodata = raster.nodata[0] if raster.nodata and scene.bands == 1 else None
    return np.ma.masked_array(classes, np.ma.nomask if nodata is None else at(classes, nodata))


def _values(scene: Scene, name: str) -> Array:
    """Clear colours are black."""
    if scene.bands > 1 or scene.dtype.itemsize > 1:
        check_size(name, *scene.shape, scene.bands)
    values = np.empty((*scene.shape, scene.bands), scene.dtype.newbyteorder("="))

    def fill(rows: slice) -> None:
        part, valid = scene((rows, slice(0, scene.shape[1])))
        values[rows] = part if valid is None or scene.bands == 1 else part * valid[..., None]

    thread_map(fill, long_runs(scene.shape))
    return values
