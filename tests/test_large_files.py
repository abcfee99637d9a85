"""Files that are read a box at a time. The limits are lowered, so that small files count."""

import os
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal
from PIL import Image as Picture
from saving import tiff

from segstudio import InputError, filters, read_image
from segstudio.errors import Cancelled
from segstudio.io import pictures, read, stored, tiff_pages
from segstudio.io.masks import read_mask
from segstudio.progress import beat, watched
from segstudio.streamed import Streamed

PIXELS = np.random.default_rng(0).integers(0, 999, (150, 203, 4), np.uint16)
PLANES, REAL = np.moveaxis(PIXELS, 2, 0), np.float32(PIXELS / 7)
CONTIG = {"planarconfig": "contig"}
ONE_STRIP = CONTIG | {"rowsperstrip": 150, "compression": "zlib"}
LAYOUTS = {
    "plain.tif": (tiff(PIXELS, byteorder=">", rowsperstrip=7, **CONTIG), PIXELS),
    "planes.tif": (tiff(PLANES, planarconfig="separate"), PIXELS),
    "tiles.tif": (tiff(PIXELS, tile=(32, 48), compression="zstd", **CONTIG), PIXELS),
    "plain tiles.tif": (tiff(PLANES, tile=(16, 16), planarconfig="separate"), PIXELS),
    "strips.tif": (
        tiff(PLANES, rowsperstrip=7, compression="lzw", planarconfig="separate"),
        PIXELS,
    ),
    "one strip.tif": (tiff(PIXELS, predictor=True, byteorder=">", **ONE_STRIP), PIXELS),
    "one float strip.tif": (tiff(REAL, predictor=True, byteorder=">", **ONE_STRIP), REAL),
    "one lzw strip.tif": (tiff(PIXELS, **ONE_STRIP | {"compression": "lzw"}), PIXELS),
    "turned.tif": (tiff(np.rot90(PIXELS), extratags=[(274, "H", 1, 6)], **ONE_STRIP), PIXELS),
    "stack.tif": (
        tiff(PLANES, imagej=True, compression="zlib", metadata={"axes": "ZYX"}),
        PLANES.reshape(600, 203, 1),
    ),
    "array.npy": (lambda path: np.save(path, REAL), REAL),
}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(read, "HELD_PIXELS", 1000)
    monkeypatch.setattr(tiff_pages, "CHUNK", 20_000)
    monkeypatch.setattr(tiff_pages, "SLOW_BYTES", 200_000)


def opened(name, folder):
    LAYOUTS[name][0](folder / name)
    return read_image(folder / name)


@pytest.mark.parametrize("cache", [30_000, 2**27])
@pytest.mark.parametrize("name", LAYOUTS)
def test_any_box_from_two_threads_and_after_pickling(name, cache, tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "CACHE_BYTES", cache)
    image, wanted = opened(name, tmp_path), LAYOUTS[name][1]
    assert isinstance(image, Streamed)
    assert len(pickle.dumps(image)) < 20_000
    rng = np.random.default_rng(1)
    boxes = [
        tuple(slice(*sorted(rng.choice(side + 1, 2, replace=False))) for side in image.shape)
        for _ in range(12)
    ]
    with ThreadPoolExecutor(2) as threads:
        for one in (image, pickle.loads(pickle.dumps(image))):
            for box, piece in zip(boxes, threads.map(one.cropped, boxes), strict=True):
                assert_array_equal(piece.pixels, wanted[box])
    assert_array_equal(image.pixels, wanted)
    assert not any(file.path.endswith(name) for file in psutil.Process().open_files())


@pytest.mark.parametrize(
    ("name", "cache"),
    [("tiles.tif", 2**27), ("strips.tif", 2**27), ("strips.tif", 9), ("one lzw strip.tif", 9)],
)
def test_nothing_is_decoded_twice(name, cache, tmp_path, monkeypatch):
    decoded, decode = [], tiff_pages.Segments._segment

    def counted(page, handle, *corner):
        decoded.append((id(page), corner))
        return decode(page, handle, *corner)

    monkeypatch.setattr(tiff_pages.Segments, "_segment", counted)
    monkeypatch.setattr(stored, "CACHE_BYTES", cache)
    image = opened(name, tmp_path)
    for box in image.tiles(40):
        image.cropped(image.grown(box, 9)[0])
    assert len(decoded) == len(set(decoded)) > 0


@pytest.mark.parametrize(
    "layout", [{"tile": (64, 64)}, {"rowsperstrip": 2000}, {"rowsperstrip": 1}]
)
def test_memory_is_that_of_the_cache(layout, tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "CACHE_BYTES", 2**19)
    tiff(np.zeros((2000, 1000)), compression="zlib", **layout)(tmp_path / "x.tif")
    tracemalloc.start()
    image = read_image(tmp_path / "x.tif")
    for box in image.tiles(200):
        image.cropped(box)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6  # of 16 MB


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_file_that_changes_or_is_cut_short_says_so(name, tmp_path):
    image, path = opened(name, tmp_path), tmp_path / name
    os.truncate(path, path.stat().st_size * 9 // 10)
    with pytest.raises(InputError, match=f"{name}.*has changed"):
        image.cropped(image.tiles(9)[0])
    with pytest.raises(InputError, match=f"{name}.*cut short"):
        read_image(path)
    path.unlink()
    with pytest.raises(InputError, match=name):
        image.cropped(image.tiles(9)[0])


def test_damage_in_a_late_tile_gets_one_message(tmp_path):
    LAYOUTS["tiles.tif"][0](path := tmp_path / "x.tif")
    path.write_bytes(path.read_bytes()[:-9000] + bytes(9000))
    image = read_image(path)
    with pytest.raises(InputError, match=r"x.tif: the file is damaged"):
        image.cropped(image.box)


def test_a_large_grey_picture_is_grey_only_if_all_of_it_is(tmp_path):
    picture = np.zeros((600, 600, 3), np.uint8)
    tiff(picture, photometric="rgb")(tmp_path / "x.tif")
    assert read_image(tmp_path / "x.tif").bands == 1
    picture[-1, -1, 0] = 9
    tiff(picture, photometric="rgb")(tmp_path / "x.tif")
    assert read_image(tmp_path / "x.tif").bands == 3


def test_what_was_decoded_goes_with_its_image(tmp_path):
    tiff(np.zeros((500, 500)), compression="zlib")(tmp_path / "x.tif")
    tracemalloc.start()
    for _ in range(20):
        assert not read_image(tmp_path / "x.tif").pixels.any()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 8e6  # of 40 MB; a thread may not yet have let go of the last image


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".gif", ".webp", ".bmp"])
def test_pillows_own_size_limit_neither_holds_nor_changes(suffix, tmp_path, monkeypatch):
    Picture.fromarray(np.uint8(PLANES[0])).save(path := tmp_path / f"x{suffix}")
    wanted = np.asarray(Picture.open(path).convert("RGB"))[..., 0]
    monkeypatch.setattr(Picture, "MAX_IMAGE_PIXELS", 2000)
    monkeypatch.setattr(pictures, "BLOCK", 1500)
    assert_array_equal(read_image(path).pixels[..., 0], wanted)
    assert Picture.MAX_IMAGE_PIXELS == 2000


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_blended_mask_reads_the_same_in_blocks(suffix, tmp_path, monkeypatch):
    greys = Picture.fromarray(np.uint8([0, 128, 255])[PLANES[0, :6, :8] % 3])
    smooth = greys.resize((800, 600), Picture.NEAREST).resize((203, 150), Picture.BOX)
    smooth.save(path := tmp_path / f"x{suffix}", quality=95)
    whole = read_mask(path)
    monkeypatch.setattr(filters, "LONG_RUN", 1000)
    assert_array_equal(read_mask(path), whole)
    assert len(np.unique(whole)) == 3


def test_a_cancel_does_not_wait_for_a_decoder_and_ends_its_thread():
    cancelled, ended = threading.Event(), threading.Event()

    def decode():
        try:
            cancelled.wait()
            while True:
                beat()
        finally:
            ended.set()

    def cancel(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        watched(decode, cancel)
    cancelled.set()
    assert ended.wait(30)
