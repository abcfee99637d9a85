"""What is written, as other programs read it."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from saving import GREY, TRUTH, save_map, tiff
from scenes import painted

from segstudio import InputError, Reading, image, read_image, segment
from segstudio.atomic import replacing
from segstudio.classes import ClassStyle
from segstudio.errors import Cancelled
from segstudio.io import tiff_writing, write
from segstudio.pipeline.display import overlay

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

EXPORTS = [(kind, suffix) for kind in write.WRITERS for suffix in write.SUFFIXES[kind][:2]]


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    path = tmp_path_factory.mktemp("volume") / "x.tif"
    pages = np.stack([painted(np.roll(TRUTH, shift, 1)) for shift in range(4)])
    notes = {"axes": "ZYX", "unit": "um", "spacing": 2}
    tiff(pages, imagej=True, resolution=(2, 2), metadata=notes)(path)
    return segment(path, 3, method="fcm")


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    return segment(save_map(tmp_path_factory.mktemp("flat") / "x.tif", GREY), 3, method="fcm")


@pytest.mark.parametrize("kind", ["labels", "memberships", "uncertainty", "overlay"])
def test_voxels_come_through(kind, volume, tmp_path):
    assert write.WRITERS[kind](tmp_path / "out.tif", volume) == []
    with Image.open(tmp_path / "out.tif") as out:
        assert (out.tag_v2[282], out.tag_v2[283]) == (2, 2)
        assert {"unit=um", "spacing=2.0", "slices=4"} <= set(out.tag_v2[270].split())
        assert out.n_frames == (12 if kind == "memberships" else 4)
    assert read_image(tmp_path / "out.tif").about.scale == volume.image.about.scale


@pytest.mark.parametrize("kind", ["labels", "memberships"])
@pytest.mark.parametrize("reading", [Reading(), Reading(pixel_size=0.37, unit="Å")])
def test_a_pixel_size_comes_through_or_the_user_is_told(reading, kind, tmp_path):
    tiff(GREY, resolution=(4000, 5000), resolutionunit=3)(tmp_path / "x.tif")
    result = segment(read_image(tmp_path / "x.tif", reading), 3, method="kmeans")
    write.WRITERS[kind](tmp_path / "out.tif", result)
    assert read_image(tmp_path / "out.tif").about.scale == replace(
        result.image.about.scale, typed=False
    )
    if not reading.pixel_size:
        with rasterio.open(tmp_path / "out.tif") as out:
            assert (out.tags()["TIFFTAG_XRESOLUTION"], out.tags()["TIFFTAG_YRESOLUTION"]) == (
                "4000",
                "5000",
            )
    assert write.suffixes(kind, result.image)[0] == ".tif"
    assert "does not keep the pixel size" in write.write_labels(tmp_path / "out.png", result)[0]


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("which", ["flat", "volume"])
def test_pieces_make_the_whole(which, tiled, request, tmp_path, monkeypatch):
    result, out = request.getfixturevalue(which), tmp_path / "out.tif"
    slices = [result.image.slice_box(index) for index in range(result.image.about.slices)]
    picture = np.squeeze([overlay(result, 0.45, True, box) for box in slices])
    soft, doubt = result.memberships, result.uncertainty
    monkeypatch.setattr(image.Image.tiles, "__defaults__", (32,))
    if tiled:
        for name, value in {"TIFF_TILE": 16, "STRIPED_PIXELS": 0, "CLASSIC_BYTES": 0}.items():
            monkeypatch.setattr(tiff_writing, name, value)
    write.write_labels(out, result)
    assert_array_equal(tifffile.imread(out), result.labels)
    write.write_overlay(out, result, outlines=True)
    assert_array_equal(tifffile.imread(out), picture)
    write.write_memberships(out, result)
    with tifffile.TiffFile(out) as file:
        assert file.pages.first.is_tiled == file.is_bigtiff == tiled
        assert_allclose(np.moveaxis(file.asarray(), -3, -1), soft, atol=1e-6)
    for kind, wanted in (("memberships", soft), ("uncertainty", doubt)):
        write.WRITERS[kind](tmp_path / "out.npy", result)
        assert_allclose(np.load(tmp_path / "out.npy"), wanted, atol=1e-6)


def test_formats_that_cannot_hold_an_export_are_refused(volume):
    with pytest.raises(InputError, match=r"cannot hold 4 slices, so use .tif"):
        write.check_output("out.png", "labels", volume.image)
    with pytest.raises(InputError, match=r"use .png or .tif"):
        write.check_output("lossy.jpg", "labels")


def test_one_mask_per_class_under_safe_names(flat, tmp_path):
    styles = tuple(ClassStyle(name=name, colour="#102030") for name in ("../a:b*", "孔 µ", "?"))
    write.write_masks(tmp_path / "m.png", replace(flat, classes=styles))
    files = sorted(tmp_path.iterdir())
    assert [file.name for file in files] == ["m-1-a_b.png", "m-2-孔_µ.png", "m-3.png"]
    for label, file in enumerate(files, 1):
        with Image.open(file) as mask:
            assert_array_equal(mask, (flat.labels == label) * 255)


def test_the_image_itself_is_never_replaced(flat):
    with pytest.raises(InputError, match="the image itself"):
        write.write_labels(flat.image.about.files[0], flat)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(("kind", "suffix"), EXPORTS)
def test_a_cancelled_save_leaves_the_earlier_files(kind, suffix, flat, tmp_path):
    path = tmp_path / f"out{suffix}"
    for file in write.targets(path, kind, flat):
        file.write_text("earlier")
        file.with_name(f"{file.name}.aux.xml").write_text("its legend")
    before = contents(tmp_path)

    def cancel(done, doing):
        raise Cancelled

    with pytest.raises(Cancelled):
        write.WRITERS[kind](path, flat, progress=cancel)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("kind", "suffix"), EXPORTS)
def test_a_disk_that_fills_halfway(kind, suffix, flat, tmp_path):
    resource = pytest.importorskip("resource")
    path, limits = tmp_path / f"out{suffix}", resource.getrlimit(resource.RLIMIT_FSIZE)
    write.WRITERS[kind](path, flat)
    before = contents(tmp_path)
    half = write.targets(path, kind, flat)[0].stat().st_size // 2
    resource.setrlimit(resource.RLIMIT_FSIZE, (half, limits[1]))
    try:
        with pytest.raises(InputError, match="Cannot write"):
            write.WRITERS[kind](path, flat)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


def test_a_file_that_another_program_holds_stays_whole_and_says_so(tmp_path, monkeypatch):
    def locked(draft, target):  # as on Windows
        raise PermissionError(13, "Access is denied", str(draft), None, str(target))

    (path := tmp_path / "table.csv").write_text("earlier")
    monkeypatch.setattr("pathlib.Path.replace", locked)
    with pytest.raises(InputError, match="close it there"), replacing(path) as file:
        file.write(b"later")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
