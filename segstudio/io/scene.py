"""From a file's stored values to an image's: colours, and which pixels hold data."""

from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from segstudio.arrays import Array
from segstudio.image import Box
from segstudio.io.raster import Raster, check_extent
from segstudio.io.stacking import arranged
from segstudio.parallel import slices

PROBE = 64
Piece = tuple[Array, Array | None]  # (h, w, bands) values, and the pixels that hold data


class Scene:
    """One file as a tall image that is read in boxes. With `indices`, a palette is not applied."""

    def __init__(self, raster: Raster, stack: str, name: str, indices: bool = False) -> None:
        self._grid, about = arranged(raster, stack, name)
        first, self._raster = self._grid[0][0], replace(raster, pages=())
        self._height, width = first.shape[:2]
        self.shape = self._height * about.slices, width
        samples = sum(page.shape[2] for page in self._grid[0])
        check_extent(name, self._height, width, about.slices, samples)
        self.row_bytes = width * samples * first.dtype.itemsize
        self.expect(self.row_bytes)

        self._palette = None if indices else raster.palette
        if self._palette is not None and _is_grey(self._palette):
            self._palette = self._palette[:, :1]
        self._alpha = raster.alpha == samples and not (raster.doubtful and self._last_is_data())
        self._nodata = self._markers(samples - self._alpha)
        vars(self).pop("_probe", None)  # or it would travel to a cluster
        self._bands = slice(None)
        corner = self(np.s_[0:1, 0:1])[0]  # also shows at once whether anything can be decoded
        if corner.shape[2] == 3 and self._all_grey():
            self._bands = slice(1)
        self.bands, self.dtype = corner[..., self._bands].shape[2], corner.dtype
        names = about.band_names[: len(about.band_names) - self._alpha]
        self.about = replace(
            about,
            band_names=names if len(names) == self.bands else (),
            nodata=next((value for value in raster.nodata if value is not None), None),
        )

    @property
    def label_shape(self) -> tuple[int, ...]:
        page = self._height, self.shape[1]
        return page if self.about.slices == 1 else (self.about.slices, *page)

    def expect(self, row_bytes: int) -> None:
        for row in self._grid:
            for page in row:
                page.expect(row_bytes)

    def __call__(self, box: Box) -> Piece:
        raster, values, valid = self._raster, self._stored(box), []
        if raster.mask and len(self._grid) == 1:
            valid.append(raster.mask.read(box)[..., 0] > 0)
        if self._alpha:
            valid.append(values[..., -1] > 0)
            values = values[..., :-1]
        if self._nodata:
            valid.append(~self._missing(values))
        if values.dtype == bool:
            values = values.astype(np.uint8)
        if self._palette is not None:
            values = self._palette.take(values, 0).reshape(*values.shape[:2], -1)
        elif raster.white is not None:
            values = raster.white - values
        elif raster.cmyk and values.shape[2] == 4:
            top = np.iinfo(values.dtype).max
            light = (top - values[..., :3]) * (1 - values[..., 3:] / np.float32(top))
            values = (light + 0.5).astype(values.dtype)
        return values[..., self._bands], np.logical_and.reduce(valid) if valid else None

    def _stored(self, box: Box) -> Array:
        (rows, columns), parts = box, []
        for index in range(rows.start // self._height, -(-rows.stop // self._height)):
            top = index * self._height
            own = slice(max(rows.start - top, 0), min(rows.stop - top, self._height))
            parts.append(united([page.read((own, columns)) for page in self._grid[index]], 2))
        return united(parts, 0)

    @cached_property
    def _probe(self) -> Array:
        """(n, samples) stored values from sixteen places."""
        rows, columns = (
            [slice(start, min(start + PROBE, side)) for start in np.arange(1, 8, 2) * side // 8]
            for side in self.shape
        )
        parts = [self._stored(box) for box in product(rows, columns)]
        return np.concatenate([part.reshape(-1, part.shape[2]) for part in parts])

    def _last_is_data(self) -> bool:
        """Opacity is mostly none or full. Near infrared, which often goes by that name, is not."""
        last = self._probe[:, -1]
        return np.isin(last[last != 0], (1, 255, 65535), invert=True).sum() > (last != 0).sum() / 2

    def _markers(self, bands: int) -> list[tuple[int, float, bool]]:
        """Each band with its nodata value, and whether that band alone marks a pixel as missing.

        It does not where the value may be a real one: black in a photograph, or a flag of 0.
        """
        given, markers = self._raster.nodata, []
        for band, value in enumerate(given * bands if len(given) == 1 else given[:bands]):
            if value is None or np.isnan(value):
                continue
            alone = bands == 1 or self._grid[0][0].dtype.itemsize > 1
            if value == 0 and bands > 1 and alone:
                others = np.setdiff1d(self._probe[:, band], [0])
                alone = len(others) > 16 and np.abs(others.astype(float)).min() > 16
            markers.append((band, value, alone))
        return markers

    def _missing(self, values: Array) -> Array:
        some, every = np.zeros(values.shape[:2], bool), np.ones(values.shape[:2], bool)
        for band, value, alone in self._nodata:
            hit = at(values[..., band], value)
            every &= hit
            if alone:
                some |= hit
        return some | every

    def _all_grey(self) -> bool:
        """Whether a grey picture was saved as colour. The first tile settles most pictures."""
        boxes = product(slices(self.shape[0], 512), slices(self.shape[1], 512))
        return all(_is_grey(self(box)[0]) for box in boxes)


def _is_grey(colours: Array) -> bool:
    return all(np.array_equal(colours[..., 0], colours[..., band]) for band in (1, 2))


def at(values: Array, nodata: float) -> Array:
    """Where values equal a nodata value, which a file states as text."""
    if values.dtype.kind == "f" and abs(nodata) > 3.4e38:  # often written with few digits
        return values * np.float64(np.sign(nodata)) > 3.4e38
    whole = values.dtype.kind in "iu" and nodata % 1 == 0
    return values == (int(nodata) if whole else nodata)


def united(parts: list[Array], axis: int) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)
