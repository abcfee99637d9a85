"""Large images and stacks: a model from a sample, applied tile by tile."""

import gc
import threading
import time
import weakref

import numpy as np
import pytest
import scipy

import segstudio
from segstudio import parallel
from segstudio.about import About
from segstudio.errors import Cancelled
from segstudio.image import Image
from segstudio.pipeline import probe, sampling, segment
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.solution import Task
from segstudio.progress import beat
from segstudio.streamed import Streamed


def phases(shape, seed=0, size=6):
    field = scipy.ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), size)
    return np.digitize(field, np.quantile(field, [0.3, 0.7])).astype(np.uint8) + 1


def painted(truth, noise=15, seed=1):
    return (60.0 * truth + np.random.default_rng(seed).normal(0, noise, truth.shape)).clip(0, 255)


def woven(shape):
    y, x = np.indices(shape)
    truth = 1 + (x > shape[1] * 0.45 + 0.2 * y).astype(np.uint8)
    grain = np.where(truth == 1, np.sin(x * 1.1), np.sin(y * 0.8))
    return 40 * grain + np.random.default_rng(0).normal(120, 8, shape), truth


def stack(slices, kind="volume"):
    return Image.from_array(np.vstack(slices), about=About(slices=len(slices), stack=kind))


def both_ways(task, side=64):
    return segment.run(task), segment.by_tiles(segment.tiling(task), side=side)


@pytest.fixture
def small_limits(monkeypatch):
    """Make a small image count as large."""
    monkeypatch.setattr("segstudio.pipeline.one_piece.WHOLE_PIXELS", 50_000)
    monkeypatch.setattr(sampling, "SIDE", 256)
    monkeypatch.setattr(sampling, "VALUE_PATCH", 32)
    monkeypatch.setattr(sampling, "CONTEXT_PATCH", 96)
    monkeypatch.setattr(sampling, "MOST_MARKED", 6)


def streamed(pixels, reads=None):
    pixels = np.atleast_3d(pixels)

    def read(box):
        (reads if reads is not None else []).append(pixels[box][..., 0].size)
        return pixels[box], None

    return Streamed(read, pixels.shape, pixels.dtype, "large")


@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"smoothness": 2},
        {"method": "fcm"},
        {"method": "npcm", "smoothness": 1},
        {"min_region": 30},
    ],
)
def test_tiles_and_whole_are_identical_by_value(recipe):
    truth = phases((301, 517))
    pixels = scipy.ndimage.gaussian_filter(painted(truth, 0), 0.8) * np.linspace(0.8, 1.1, 517)
    pixels += np.random.default_rng(0).normal(0, 10, truth.shape)
    pixels[np.random.default_rng(1).random(truth.shape) < 0.02] = 255
    whole, tiled = both_ways(Task(Image.from_array(pixels), Recipe(classes=3, **recipe)))
    np.testing.assert_array_equal(tiled.labels, whole.labels)
    np.testing.assert_allclose(tiled.memberships, whole.memberships, atol=1e-3)
    np.testing.assert_allclose(tiled.uncertainty, whole.uncertainty, atol=5e-3)
    assert np.abs(tiled.misfit - whole.misfit).mean() < 5e-3


@pytest.mark.parametrize(
    "recipe",
    [{}, {"method": "kmeans", "features": "gabor"}, {"method": "fcm", "features": "texture"}],
)
def test_tiles_and_whole_agree_by_texture(recipe):
    pixels, truth = woven((301, 517))
    whole, tiled = both_ways(Task(Image.from_array(pixels), Recipe(classes=2, **recipe)), 128)
    assert np.mean(tiled.labels != whole.labels) < 0.002
    assert segstudio.score(tiled.labels, truth).error < 0.02


def test_tiles_and_whole_agree_with_knowledge(monkeypatch):
    source, truth = phases((160, 160), 1), phases((200, 400), 2)
    knowledge = segstudio.learn(painted(source), labels=source)
    task = Task(Image.from_array(painted(truth) + 30), Recipe(), knowledge)
    whole = segment.run(task)
    monkeypatch.setattr("segstudio.pipeline.one_piece.WHOLE_PIXELS", 50_000)
    tiled = segment.by_tiles(segment.tiling(task), side=128)
    assert np.mean(tiled.labels != whole.labels) < 1e-4
    assert np.abs(tiled.misfit - whole.misfit).mean() < 1e-3


def test_a_large_image_is_never_read_whole(small_limits, monkeypatch):
    monkeypatch.setattr(probe, "PROBE_SIDE", 200)
    truth, reads, previews = phases((1100, 1300), size=10), [], []
    pixels = painted(truth) * np.linspace(0.7, 1.1, 1300)
    pixels[:, :500] = np.nan
    task = Task(streamed(pixels, reads), Recipe(classes=3))
    result = segment.run(task, preview=previews.append)
    assert result.tiled and max(reads) < truth.size
    assert result.choices.light and not result.labels[:, :500].any()
    assert np.mean(result.labels != truth, where=result.labels > 0) < 0.02
    assert np.mean(previews[0] != result.labels[::2, ::2]) < 0.03
    assert result.counts.sum() == 1100 * 800


def test_a_sample_finds_a_thin_swath_of_data(small_limits):
    truth = phases((600, 600))
    y, x = np.indices(truth.shape)
    result = segstudio.segment(np.where(abs(x - y) < 12, painted(truth, 5), np.nan), 3)
    assert np.mean(result.labels != truth, where=result.labels > 0) < 0.03
    with pytest.raises(segstudio.InputError, match="none of its pixels"):
        segstudio.segment(streamed(np.full((300, 300), np.nan)), 3)


@pytest.mark.parametrize("method", ["auto", "fcm"])
def test_strokes_in_one_corner_teach_a_large_image(small_limits, method):
    truth = phases((500, 520))
    named, strokes = np.array([0, 4, 1, 2], np.uint8)[truth], np.zeros_like(truth)
    strokes[420:490:12, 400:500] = named[420:490:12, 400:500]
    result = segstudio.segment(painted(truth, 8), strokes=strokes, method=method)
    assert result.tiled and np.mean(result.labels != named) < 0.02
    assert (result.memberships[strokes > 0].max(1) == 1).all()
    knowledge = segstudio.learn(painted(truth, 8), labels=strokes, method=method)
    assert (
        np.mean(
            segstudio.segment(painted(truth[:150, :150], 8), knowledge=knowledge).labels
            != named[:150, :150]
        )
        < 0.04
    )


@pytest.mark.parametrize("features", ["auto", "gabor"])
def test_a_large_image_by_texture(small_limits, features):
    pixels, truth = woven((520, 700))
    result = segstudio.segment(pixels, 2, features=features)
    assert result.tiled and result.features == features.replace("auto", "texture")
    assert np.mean(result.misfit > 0.5) < 0.1
    assert segstudio.score(result.labels, truth).error < 0.02


def test_tiles_can_be_cancelled(small_limits):
    def progress(done, doing):
        if doing.startswith("Tile"):
            raise Cancelled

    with pytest.raises(Cancelled):
        segstudio.segment(painted(phases((300, 300))), 3, progress=progress)


def test_empty_slices_stay_background_under_one_model():
    truth = np.array([np.ones((80, 90), np.uint8)] * 3 + [phases((80, 90), z) for z in range(4)])
    result = segstudio.segment(stack(painted(truth, 8)), 3)
    assert result.labels.shape == truth.shape and result.memberships.shape == (*truth.shape, 3)
    assert (result.labels[:3] == 1).all() and np.mean(result.labels != truth) < 0.01


def test_a_volume_is_smoothed_across_slices_and_unrelated_slices_are_not():
    def errors(truth):
        images = (stack(painted(truth, 45), kind) for kind in ("volume", "series"))
        return [np.mean(segstudio.segment(image, 3).labels != truth) for image in images]

    volume, series = errors(phases((20, 90, 90), size=5))
    assert volume < 0.85 * series
    volume, series = errors(np.array([phases((90, 90), z, 5) for z in range(6)]))
    assert volume < 1.01 * series


def test_separate_slices_equal_the_slices_alone():
    slices = [painted(phases((70, 80), z)) + 25 * z for z in range(3)]
    result = segstudio.segment(stack(slices, "separate"), 3)
    for index, pixels in enumerate(slices):
        alone = segstudio.segment(pixels, 3)
        np.testing.assert_array_equal(result.labels[index], alone.labels)
        np.testing.assert_array_equal(result.memberships[index], alone.memberships)


def test_one_exclusion_holds_for_every_slice():
    excluded = np.zeros((70, 80), bool)
    excluded[60:] = True
    result = segstudio.segment(stack(painted(phases((3, 70, 80)))), 3, exclude=excluded)
    assert ((result.labels == 0) == excluded).all()


def test_chosen_bands_carry_into_knowledge():
    truth = phases((90, 90))
    flags = 5000.0 * (np.indices(truth.shape)[0] % 30 < 15)
    scene = np.dstack([painted(truth), flags, painted(truth, seed=2)])
    assert np.mean(segstudio.segment(scene, 3, bands=(1, 3)).labels != truth) < 0.02
    for knowledge in (
        segstudio.learn(scene, 3, bands=(1, 3)),
        segstudio.learn(scene, labels=truth, bands=(1, 3)),
    ):
        assert np.mean(segstudio.segment(scene, knowledge=knowledge).labels != truth) < 0.02
        with pytest.raises(segstudio.InputError, match=r"learned on 3 band.*has 4"):
            segstudio.segment(np.dstack([scene, flags]), knowledge=knowledge)
    with pytest.raises(segstudio.InputError, match="band 4"):
        segstudio.segment(scene, 3, bands=(4,))


def test_a_step_without_progress_of_its_own_can_be_cancelled(monkeypatch):
    monkeypatch.setattr("segstudio.progress.BEAT_SECONDS", -1)
    said = []

    def progress(done, doing):
        said.append(doing)
        if said.count("Measuring the noise") == 3:  # it is reported once, and then repeated
            raise Cancelled

    with pytest.raises(Cancelled):
        segstudio.segment(painted(phases((60, 60))), 3, progress=progress)


@pytest.mark.parametrize("features", ["value", "texture"])
def test_a_result_is_freed_without_the_garbage_collector(features):
    """Or memory would grow along a batch."""
    gc.disable()
    try:
        result = segstudio.segment(woven((90, 90))[0], 2, features=features)
        held = weakref.ref(result.solution.features)
        del result
        assert held() is None
    finally:
        gc.enable()


def test_learning_from_several_stacks_sees_all_of_their_slices():
    truth = np.array([np.minimum(phases((70, 80), z), 2 + (z == 0)) for z in range(5)])
    stacks = [stack(painted(truth, 8, seed)) for seed in (0, 1)]
    np.testing.assert_allclose(segstudio.learn(stacks, 3).centres[:, 0], [60, 120, 180], atol=3)


def test_a_cancel_reaches_the_threads_that_help(monkeypatch):
    monkeypatch.setattr(parallel, "THREADS", 2)
    helping, outlasted = threading.Event(), []

    def work(item):
        if threading.current_thread() is threading.main_thread():
            helping.wait(30)
            raise Cancelled
        helping.set()
        for _ in range(3000):
            time.sleep(0.01)
            beat()
        outlasted.append(item)

    with pytest.raises(Cancelled):
        parallel.thread_map(work, range(2))
    assert helping.is_set() and not outlasted


def test_a_drawn_class_that_wins_no_pixel_keeps_its_row_in_every_tile():
    truth = phases((4, 50, 120))
    pixels, strokes = painted(truth, 4), np.zeros_like(truth)
    strokes[0, 20, 30] = 4
    result = segstudio.segment(
        stack(pixels), knowledge=segstudio.learn(pixels[0], 3), strokes=strokes
    )
    assert result.memberships.shape == (4, 50, 120, 4) and result.labels[0, 20, 30] == 4
    assert np.mean(result.labels != truth) < 0.03
