"""A truncated TIFF is refused on every reading route, although tifffile pads missing tiles."""

import os
from contextlib import suppress

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from segstudio import InputError, read_image

VOLUME = np.random.default_rng(0).integers(1, 256, (4, 32, 48), np.uint8)
COLOUR = np.moveaxis(VOLUME[:3], 0, 2)
BANDS = np.random.default_rng(1).integers(1, 256, (20, 20, 16), np.uint8)

# Each layout is the pixels and the keywords of `tifffile.imwrite`.
LAYOUTS = {
    "plain_strips": (VOLUME[0], {"rowsperstrip": 5}),
    "compressed_strips": (VOLUME[0], {"rowsperstrip": 5, "compression": "lzw"}),
    "plain_tiles": (VOLUME[0], {"tile": (16, 16)}),
    "compressed_tiles": (VOLUME[0], {"tile": (16, 16), "compression": "zlib"}),
    "tiled_pages": (VOLUME, {"tile": (16, 16)}),
    "volumetric_strips": (VOLUME, {"volumetric": True, "compression": "packbits"}),
    "volumetric_tiles": (VOLUME, {"volumetric": True, "tile": (2, 16, 16)}),
    "volumetric_bigtiff": (VOLUME, {"volumetric": True, "tile": (2, 16, 16), "bigtiff": True}),
    "rows_as_tiled_pages": (BANDS, {"tile": (16, 32)}),
    "rows_as_compressed_pages": (BANDS, {"compression": "lzw"}),
    "ycbcr_strips": (COLOUR, {"photometric": "ycbcr", "subsampling": (1, 1), "compression": "lzw"}),
    "cielab_tiles": (COLOUR, {"photometric": "cielab", "tile": (16, 16)}),
    "jpeg_tiles": (COLOUR, {"photometric": "rgb", "tile": (16, 16), "compression": "jpeg"}),
}


@pytest.fixture(params=LAYOUTS)
def tiff_path(request, tmp_path):
    pixels, options = LAYOUTS[request.param]
    path = tmp_path / "image.tif"
    tifffile.imwrite(path, pixels, **{"photometric": "minisblack", **options})
    return path


def test_missing_last_data_byte_is_refused(tiff_path):
    with tifffile.TiffFile(tiff_path) as tiff:
        data_end = max(page.dataoffsets[-1] + page.databytecounts[-1] for page in tiff.pages)
    os.truncate(tiff_path, data_end - 1)
    with pytest.raises(InputError, match=r"image\.tif.*cut short"):
        read_image(tiff_path)


@pytest.mark.parametrize("bigtiff", [False, True])
def test_truncated_ifd_is_refused(bigtiff, tmp_path):
    path = tmp_path / "image.tif"
    tifffile.imwrite(path, VOLUME, photometric="minisblack", compression="lzw", bigtiff=bigtiff)
    with tifffile.TiffFile(path) as tiff:
        ifd_start, data_start = tiff.pages[1].offset, tiff.pages[1].dataoffsets[0]
    for file_size in range(data_start, ifd_start, -2):
        os.truncate(path, file_size)
        with pytest.raises(InputError, match="cut short"):
            read_image(path)


def test_truncation_never_changes_pixels(tiff_path):
    expected = read_image(tiff_path).pixels
    for file_size in np.linspace(tiff_path.stat().st_size - 1, 8, 30, dtype=int):
        os.truncate(tiff_path, file_size)
        with suppress(InputError):
            assert_array_equal(read_image(tiff_path).pixels, expected, f"{file_size=}")
