"""JPEG 2000 at its own bit depth, with any number of bands, and its place if it is a map."""

import io
import re
import struct
from contextlib import suppress
from pathlib import Path

import imagecodecs
import tifffile

from segstudio.about import About, Place
from segstudio.image import check_size
from segstudio.io import geotiff
from segstudio.io.pages import Held
from segstudio.io.raster import Raster
from segstudio.parallel import THREADS

CODESTREAM = b"\xff\x4f\xff\x51"
GEOJP2 = b"uuid" + bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03")


def open_jpeg2000(path: Path) -> Raster:
    data = path.read_bytes()
    start = 0 if data.startswith(CODESTREAM) else data.index(b"jp2c" + CODESTREAM) + 4
    right, bottom, left, top, bands = struct.unpack_from(">4I16xH", data, start + 8)
    check_size(str(path), bottom - top, right - left, bands)
    header = data[:start]
    page = Held(imagecodecs.jpeg2k_decode(data, numthreads=THREADS))
    alpha = bands if bands in (2, 4) and b"cdef" in header else 0
    return Raster([page], about=About(place=_place(header)), alpha=alpha, doubtful=True)


def _place(header: bytes) -> Place | None:
    if GEOJP2 in header:
        with tifffile.TiffFile(io.BytesIO(header.partition(GEOJP2)[2])) as tiff:
            return geotiff.place(tiff.pages.first)
    with suppress(IndexError, ValueError):  # GML, as Sentinel-2 has it, gives a pixel's centre
        epsg = int(re.findall(rb'srsName="[^"]*EPSG:[\d.]*:(\d+)"', header)[0])
        pairs = re.findall(rb"<gml:(?:pos|offsetVector)\b[^>]*>([^<]+)<", header)
        (x, y), (a, d), (b, e) = (map(float, pair.split()) for pair in pairs)
        if a and e:  # and not northing first
            return geotiff.by_code((a, b, x - (a + b) / 2, d, e, y - (d + e) / 2), epsg)
    return None
