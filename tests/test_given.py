"""Images and masks as callers give them: arrays, and files with a nodata value."""

import os
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from saving import BANDS, GREY, TRUTH, save_map, saved

import segstudio
from segstudio import InputError, Reading
from segstudio.errors import Cancelled
from segstudio.io import read
from segstudio.methods import FCM

VOLUME = np.stack([GREY] * 5)
EDGE = np.broadcast_to(np.arange(60)[:, None] < 20, TRUTH.shape)


def test_an_array_is_a_stack_as_its_file_is(tmp_path):
    reading = Reading(stack="volume", pixel_size=0.5, slice_spacing=2)
    np.save(tmp_path / "v.npy", VOLUME)
    result = segstudio.segment(VOLUME, 3, reading=reading)
    assert_array_equal(
        result.labels, segstudio.segment(tmp_path / "v.npy", 3, reading=reading).labels
    )
    assert sum(one.area for one in segstudio.measure(result).classes) == VOLUME.size / 2


@pytest.mark.parametrize("shape", [(40, 9, 5), (3, 9, 5, 2), (1, 4, 4)])
def test_slices_come_first_whatever_their_number(shape):
    array = np.ma.masked_equal(np.arange(np.prod(shape)).reshape(shape), 7)
    image = segstudio.read_image(array, Reading(stack="series"))
    assert image.label_shape[-2:] == shape[1:3] and image.about.slices == shape[0]
    assert image.valid_count == np.prod(shape[:3]) - 1


@pytest.mark.parametrize("shape", [(3, 60, 90), (100, 64, 64), (2, 8, 8, 3)])
def test_pages_first_are_never_taken_for_rows(shape):
    with pytest.raises(InputError, match="stack='volume'"):
        segstudio.segment(np.zeros(shape), 2)


@pytest.mark.parametrize(
    ("shape", "stack"), [((30, 30, 200), "auto"), ((86, 83, 204), "auto"), ((3, 60, 90), "bands")]
)
def test_many_bands_stay_bands(shape, stack):
    assert segstudio.read_image(np.zeros(shape), Reading(stack=stack)).bands == shape[2]


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("u1", 255), ("i2", -9999), ("f4", np.nan), ("f4", -3.402823e38)]
)
def test_the_nodata_of_a_mask_is_no_class(tmp_path, dtype, nodata):
    def mask(name, values):
        stored = np.where(EDGE, nodata, values.astype(dtype))
        return save_map(tmp_path / name, stored, nodata=nodata)

    truth = mask("truth.tif", TRUTH - 1)
    assert len(segstudio.learn(GREY, truth=truth).classes) == 3
    scores = segstudio.score(TRUTH, truth)
    assert (scores.error, scores.pixels, scores.truth_values) == (0, 40 * 90, [0, 1, 2])
    assert segstudio.score(TRUTH, truth, void=0).truth_values == [1, 2]
    run = segstudio.compare(GREY, truth, methods="kmeans", seeds=1).runs[0]
    assert "classes=3" in run.parameters
    result = segstudio.segment(
        GREY, strokes=mask("strokes.tif", TRUTH), exclude=mask("cloud.tif", TRUTH == 1)
    )
    assert_array_equal(result.labels == 0, (TRUTH == 1) & ~EDGE)


@pytest.mark.parametrize("nodata", [0, 255])
def test_a_two_valued_mask_keeps_the_side_that_is_shown_clear(tmp_path, nodata):
    path = save_map(tmp_path / "m.tif", EDGE * np.uint8(255), nodata=nodata)
    assert segstudio.score(TRUTH, path).truth_values == [0, 255]
    assert_array_equal(segstudio.segment(GREY, 3, exclude=path).labels == 0, EDGE)


def test_results_masked_arrays_and_spellings_are_taken():
    result = segstudio.segment(GREY, 2, method=FCM, exclude=TRUTH == 3)
    assert segstudio.score(result, TRUTH).truth_values == [1, 2]
    assert segstudio.score(TRUTH, np.ma.masked_equal(TRUTH, 1)).truth_values == [2, 3]
    assert segstudio.segment(GREY, 2, method="K-Means").recipe.method.name == "kmeans"
    with pytest.raises(InputError, match="Result as knowledge"):
        segstudio.segment(GREY, knowledge=result)
    with pytest.raises(InputError, match="as a list"):
        segstudio.tune(GREY, "fcm", {"m": 2}, TRUTH)


def test_a_comparison_takes_bands_and_an_exclusion():
    flags = np.random.default_rng(0).integers(0, 9999, GREY.shape)
    spoiled = np.dstack([GREY + 9999 * EDGE, flags])
    found = segstudio.compare(spoiled, TRUTH, methods="kmeans", seeds=1, bands=[1], exclude=EDGE)
    assert found.runs[0].scores["error"] < 0.05
    noisy = segstudio.compare(spoiled[..., 0], methods="kmeans", seeds=1, noise=0.1, exclude=EDGE)
    assert f"{GREY[20:].min()} to {GREY[20:].max()};" in noisy.notes[0]


def test_reading_is_cancelled_while_a_decoder_is_busy(tmp_path, monkeypatch):
    free, decode, heard = threading.Event(), read.open_raster, []
    monkeypatch.setattr(read, "open_raster", lambda path: free.wait(30) and decode(path))
    saved(GREY)(tmp_path / "a.png")

    def cancel(done, doing):
        heard.append(doing)
        raise Cancelled

    with pytest.raises(Cancelled):
        segstudio.segment(tmp_path / "a.png", progress=cancel)
    free.set()
    assert heard == ["Reading a.png"]


def test_a_name_that_is_no_text_is_learned_from_and_batched(tmp_path):
    try:
        saved(GREY)(tmp_path / os.fsdecode(b"caf\xe9.png"))
    except OSError, UnicodeError:
        pytest.skip("this file system takes only text")
    saved(GREY)(tmp_path / "b.png")
    review = segstudio.run_batch(tmp_path, tmp_path / "out", 3)
    assert not review.failed and segstudio.load_knowledge(review.files["knowledge"])


def test_several_paths_are_bands(tmp_path):
    paths = [save_map(tmp_path / f"{n}.tif", BANDS[..., n]) for n in range(2)]
    assert segstudio.segment(paths, 3).image.bands == 2
