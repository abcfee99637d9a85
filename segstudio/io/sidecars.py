"""The small files beside a map: world files, .prj, and GDAL's .aux.xml."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from segstudio.about import WGS_84, Place
from segstudio.classes import ClassStyle, colour_table
from segstudio.io import geotiff
from segstudio.io.raster import Raster

UNREADABLE = (OSError, ValueError, LookupError, ElementTree.ParseError)


def aux_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.aux.xml")


def with_sidecars(raster: Raster, path: Path) -> Raster:
    """Add what the file itself does not say."""
    about, aux = raster.about, Element("PAMDataset")
    with suppress(*UNREADABLE):
        aux = ElementTree.parse(aux_path(path)).getroot()
    own = about.place or Place(None)
    transform = own.transform or (None if own.tags else _aux_transform(aux) or _world_file(path))
    if transform:
        own = replace(own, transform=transform)
        wkt = aux.findtext("SRS") or ("" if own.crs else _text(path, ".prj"))
        if wkt:  # GDAL too lets .aux.xml overrule the file
            own = replace(_by_wkt(transform, wkt), tags=own.tags)
    if transform or own.tags:
        place, scale = geotiff.settled(own)
        # A resolution on a map is for printing it.
        kept = None if about.scale and about.scale.by_resolution else about.scale
        about = replace(about, place=place, scale=scale or kept)
    with suppress(*UNREADABLE):
        bands = {int(band.attrib["band"]): band for band in aux.findall("PAMRasterBand")}
        listed = [bands.get(number + 1, Element("")) for number in range(min(max(bands), 1024))]
        if all(names := [band.findtext("Description", "") for band in listed]):
            about = replace(about, band_names=tuple(names))
        if any(values := [band.findtext("NoDataValue") for band in listed]):
            raster = replace(raster, nodata=tuple(float(v) if v else None for v in values))
    return replace(raster, about=about)


def aux_content(place: Place, classes: Sequence[ClassStyle] = ()) -> bytes | None:
    """What a GeoTIFF cannot hold: a CRS that came as text, and a legend of just these classes."""
    root = Element("PAMDataset")
    if place.wkt:
        SubElement(root, "SRS").text = place.wkt
    if classes:
        band = SubElement(root, "PAMRasterBand", band="1")
        names, colours = SubElement(band, "CategoryNames"), SubElement(band, "ColorTable")
        titles = ["No data", *(style.name for style in classes)]
        for title, colour in zip(titles, colour_table(classes), strict=False):
            SubElement(names, "Category").text = xml_text(title)
            SubElement(colours, "Entry", {f"c{n}": str(part) for n, part in enumerate(colour, 1)})
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8") if len(root) else None


def xml_text(text: str) -> str:
    """XML has no way to write these characters."""
    return re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)


def _text(path: Path, *suffixes: str) -> str:
    for suffix in (*suffixes, *map(str.upper, suffixes)):
        with (
            suppress(OSError),
            path.with_suffix(suffix).open(encoding="utf-8-sig", errors="replace") as file,
        ):
            return file.read(2**16).strip()
    return ""


def _aux_transform(aux: Element) -> tuple[float, ...] | None:
    with suppress(ValueError):
        c, a, b, f, d, e = map(float, aux.findtext("GeoTransform", "").split(","))
        return a, b, c, d, e, f
    return None


def _world_file(path: Path) -> tuple[float, ...] | None:
    """It gives the centre of the first pixel."""
    kind = path.suffix.lower() or ".x"
    text = _text(path, f"{kind[:2]}{kind[-1]}w", f"{kind}w", ".wld")
    with suppress(ValueError):
        a, d, b, e, x, y = map(float, text.replace(",", ".").split())
        return a, b, x - (a + b) / 2, d, e, y - (d + e) / 2
    return None


def _by_wkt(transform: tuple[float, ...], wkt: str) -> Place:
    """A CRS's own unit and code come last in its text, before any heights."""
    flat = re.split(r",\s*VERT", wkt)[0]
    name = re.search(r'\["([^"]*)"', flat)
    code = re.search(r'(?:"EPSG",\s*"?(\d+)"?\]\]|^EPSG:(\d+))\s*$', flat)
    epsg = int(code[1] or code[2]) if code else None
    found = replace(geotiff.by_code(transform, epsg, name[1] if name else ""), wkt=wkt)
    with suppress(IndexError, ValueError):
        size = float(re.findall(r'UNIT\["[^"]*",\s*([-+.\deE]+)', flat)[-1])
        if "PROJ" in flat and epsg not in geotiff.GROUNDS:
            return replace(found, ground=geotiff.ground_named(flat), unit_size=size)
        if flat.startswith(("GEOG", "GEOD")):
            shapes = re.findall(r'OID\["[^"]*",\s*([\d.]+),\s*([\d.]+)', flat)
            axis, inverse = map(float, shapes[0])
            ellipsoid = (axis, 1 / inverse if inverse else 0) if axis else WGS_84
            degrees = round(math.degrees(size), 10)
            return replace(found, ground="degrees", unit_size=degrees, ellipsoid=ellipsoid)
    return found
