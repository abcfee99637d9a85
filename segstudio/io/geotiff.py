"""GeoTIFF's tags: reading a map's place from them, and handing them on."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from html import unescape
from typing import Any
from xml.etree import ElementTree

import numpy as np

from segstudio.about import WGS_84, Ground, Place, Scale

PIXEL_SCALE, TIEPOINTS, MATRIX = 33550, 33922, 34264
KEYS, NUMBERS, TEXTS = 34735, 34736, 34737
RPC = 50844
GDAL_METADATA, GDAL_NODATA = 42112, 42113

MODEL, PIXEL_IS, CITATION = 1024, 1025, 1026
GEOGRAPHIC_CRS, GEOGRAPHIC_CITATION, ANGLE_UNIT = 2048, 2049, 2054
AXIS, INVERSE_FLATTENING = 2057, 2059
PROJECTED_CRS, PROJECTED_CITATION, PROJECTION = 3072, 3073, 3075
LENGTH_UNIT, LENGTH_SIZE = 3076, 3077
PROJECTED, GEOGRAPHIC, POINT, USER_DEFINED = 1, 2, 2, 32767

METRES_BY_CODE = {9001: 1, 9002: 0.3048, 9003: 1200 / 3937, 9036: 1000}
DEGREES_BY_CODE = {9101: math.degrees(1), 9102: 1, 9105: 0.9, 9122: 1}
GROUNDS: dict[int | None, Ground] = {
    **dict.fromkeys((3857, 3785, 900913, 102100, 102113), "web mercator"),
    **dict.fromkeys((3395, 3832), "mercator"),
    **dict.fromkeys((4087, 32662, 32663), "unknown"),  # degrees, stretched to metres
    4326: "degrees",
}
STRETCHING = {7: "Mercator", 17: "Equirectangular", 20: "Miller"}  # by GeoTIFF's projection code
UTM_CODES = (range(32601, 32661), range(32701, 32761), range(25828, 25839), range(26901, 26924))


def place(page: Any) -> Place | None:
    tags = {
        code: _stored(page, page.tags[code])
        for code in (PIXEL_SCALE, TIEPOINTS, MATRIX, KEYS, NUMBERS, TEXTS, RPC)
        if code in page.tags
    }
    if not tags:
        return None
    found = Place(None, tags=tuple(tags.items()))
    with suppress(LookupError, ValueError, TypeError, ArithmeticError):  # then only hand them on
        keys = _keys(tags)
        found = replace(found, transform=_transform(tags, keys.get(PIXEL_IS) == POINT))
        found = _with_crs(found, keys)
    return found


def by_code(transform: tuple[float, ...] | None, epsg: int | None, name: str = "") -> Place:
    """As much as an EPSG code tells without the EPSG's database."""
    known: Ground = "flat" if any(epsg in codes for codes in UTM_CODES) else "unknown"
    crs = f"{name} (EPSG:{epsg})" if name and epsg else name or (f"EPSG:{epsg}" if epsg else "")
    return Place(transform, crs, GROUNDS.get(epsg, known), epsg=epsg)


def ground_named(projection: str) -> Ground:
    """By the words of a projection's name or definition."""
    words = projection.lower().replace("_", " ")
    if re.search("pseudo.mercator|auxiliary sphere|web mercator|popular visual", words):
        return "web mercator"
    if re.search("equirectangular|plate carr|equidistant cyl|miller|mercator.[12]sp", words):
        return "unknown"
    if "mercator" in words and not re.search("transverse|oblique", words):
        return "unknown"
    return "flat"


def settled(found: Place) -> tuple[Place, Scale | None]:
    """A flat map has a pixel size. Others have true areas only where rows follow parallels."""
    if not (found.transform and np.isfinite(found.transform).all()):
        return replace(found, ground="unknown"), None
    a, b, _, d, e, _ = found.transform
    if found.ground == "flat" and a * e != b * d:
        across = math.hypot(a, d)
        down = abs(a * e - b * d) / across if b or d else abs(e)
        return found, Scale(down * found.unit_size, across * found.unit_size, unit="m")
    return replace(found, ground="unknown") if b or d or not a * e else found, None


def nodata(page: Any) -> float | None:
    with suppress(ValueError):
        return float(str(page.tags.valueof(GDAL_NODATA)).replace(",", "."))
    return None


def band_names(page: Any) -> tuple[str, ...]:
    items = ElementTree.fromstring(page.tags[GDAL_METADATA].value).findall("*[@role='description']")
    names = {int(item.attrib["sample"]): unescape(item.text or "") for item in items}
    count = page.samplesperpixel if names else 0
    return tuple(names.get(band) or f"Band {band + 1}" for band in range(count))


def tags_for(found: Place) -> list[tuple[int, str, int, Any, bool]]:
    """The tags that put another image on the same grid, as tifffile takes them."""
    tags = dict(found.tags)
    if found.transform and not tags.keys() & {PIXEL_SCALE, MATRIX}:
        a, b, c, d, e, f = found.transform
        if b or d or e > 0:
            tags[MATRIX] = (a, b, 0, c, d, e, 0, f, *[0] * 7, 1)
        else:
            tags[PIXEL_SCALE], tags[TIEPOINTS] = (a, -e, 0), (0, 0, 0, c, f, 0)
    if KEYS not in tags and found.epsg and found.epsg < USER_DEFINED:
        degrees = found.ground == "degrees"
        model, crs = (GEOGRAPHIC, GEOGRAPHIC_CRS) if degrees else (PROJECTED, PROJECTED_CRS)
        tags[KEYS] = (1, 1, 0, 3, MODEL, 0, 1, model, PIXEL_IS, 0, 1, 1, crs, 0, 1, found.epsg)
    kinds = {KEYS: "H", TEXTS: "s"}
    return [(code, kinds.get(code, "d"), len(value), value, True) for code, value in tags.items()]


def _stored(page: Any, tag: Any) -> Any:
    """Text is taken byte for byte, because keys point into it."""
    if tag.code != TEXTS:
        return tuple(np.ravel(tag.value).tolist())
    page.parent.filehandle.seek(tag.valueoffset)
    return page.parent.filehandle.read(tag.count).rstrip(b"\0")


def _keys(tags: dict[int, Any]) -> dict[int, Any]:
    directory, keys = tags.get(KEYS, ()), {}
    for start in range(4, len(directory) - 3, 4):
        key, where, count, value = directory[start : start + 4]
        if where == TEXTS:
            value = tags[TEXTS][value : value + count].decode(errors="replace").rstrip("|")
        elif where:
            value = tags[where][value]
        keys[key] = value
    return keys


def _transform(tags: dict[int, Any], centred: bool) -> tuple[float, ...] | None:
    if MATRIX in tags:
        a, b, _, c, d, e, _, f = tags[MATRIX][:8]
    elif PIXEL_SCALE in tags and TIEPOINTS in tags:
        (a, down), (column, row, _, x, y) = tags[PIXEL_SCALE][:2], tags[TIEPOINTS][:5]
        b, c, d, e, f = 0, x - column * a, 0, -down, y + row * down
    else:
        return None
    return a, b, c - centred * (a + b) / 2, d, e, f - centred * (d + e) / 2


def _with_crs(found: Place, keys: dict[int, Any]) -> Place:
    degrees = keys.get(MODEL) == GEOGRAPHIC
    code = keys.get(GEOGRAPHIC_CRS if degrees else PROJECTED_CRS)
    epsg = code if code and code != USER_DEFINED else None
    cited = " ".join(keys.get(key, "") for key in (CITATION, PROJECTED_CITATION))
    citation = GEOGRAPHIC_CITATION if degrees else CITATION
    name = keys.get(citation) or keys.get(PROJECTED_CITATION, "")
    name = re.sub(r'^(?:.*?CS\["|\w+ Name = )|["|\n].*', "", name, flags=re.DOTALL)
    flattening = 1 / keys[INVERSE_FLATTENING] if keys.get(INVERSE_FLATTENING) else 0
    ellipsoid = (keys[AXIS], flattening) if AXIS in keys else WGS_84
    found = replace(by_code(found.transform, epsg, name), tags=found.tags, ellipsoid=ellipsoid)
    if degrees:
        size = DEGREES_BY_CODE[keys.get(ANGLE_UNIT, 9102)]
        return replace(found, ground="degrees", unit_size=size)
    if epsg in GROUNDS:
        return replace(found, ellipsoid=WGS_84)
    if not keys.keys() & {LENGTH_UNIT, LENGTH_SIZE}:
        return found
    cited += " " + STRETCHING.get(keys.get(PROJECTION, 0), "")
    size = METRES_BY_CODE.get(keys.get(LENGTH_UNIT, 0)) or keys[LENGTH_SIZE]
    ground = ground_named(cited)
    if ground == "web mercator":
        found = replace(found, ellipsoid=WGS_84)
    return replace(found, ground=ground, unit_size=size)
