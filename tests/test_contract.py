"""What every method must do. A new entry in METHODS is tested here by itself."""

from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scenes import painted, phases, wrong

from segstudio import InputError, learn, segment
from segstudio.errors import Cancelled
from segstudio.image import Image
from segstudio.methods import METHODS, Clustering
from segstudio.methods.coclustering import CoClustering
from segstudio.methods.local import Local
from segstudio.pipeline import segment as pipeline
from segstudio.pipeline.display import outlined
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.solution import Task

TRUTH = phases(0)
GREYS = np.array([[50], [120], [190]])
COLOURS = np.array([[90, 30, 30], [70, 220, 70], [170, 170, 230]])

pytestmark = pytest.mark.parametrize("method", METHODS)


def levels(method):
    """Methods that cluster the features too need several."""
    return GREYS if METHODS[method]().features_needed(3) == 1 else COLOURS


def scene(method, noise=8):
    image = painted(TRUTH, levels(method), noise)
    image.flags.writeable = False
    return image


def is_local(method):
    return issubclass(METHODS[method], Local)


def missed(method, labels, truth=TRUTH):
    """Methods that look at neighbours may give a border to another class, as published."""
    inside = outlined(TRUTH) == 0 if is_local(method) else TRUTH > 0
    return wrong(labels[inside], truth[inside])


def quick(method):
    kind = METHODS[method]
    return kind(sample=400) if issubclass(kind, CoClustering) else kind()


def run(image, method, classes=3, **options):
    knowledge = learn(image, classes, method=method) if METHODS[method].source else None
    return segment(image, classes, method=quick(method), knowledge=knowledge, **options)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_finds_classes_numbered_dark_to_bright(method, seed):
    result = run(scene(method), method, seed=seed)
    assert missed(method, result.labels) < 0.002
    assert_allclose(result.centres, levels(method), atol=4 if is_local(method) else 2)
    assert_allclose(result.fractions, [0.3, 0.3, 0.4], atol=0.05 if is_local(method) else 0.005)
    assert not result.warnings


def test_memberships_agree_with_labels(method):
    result = run(scene(method), method)
    assert result.memberships.shape == (*TRUTH.shape, 3)
    assert result.memberships.min() >= 0 and result.memberships.max() <= 1
    assert_array_equal(result.memberships.argmax(2) + 1, result.labels)


@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.int64,
        lambda x: x * 1e-11,
        lambda x: x / 10 + 1e6,
        lambda x: np.int16(x) * 10 - 1300,
    ],
)
def test_histogram_and_pixels_agree_in_any_unit(method, convert):
    if method in ("kwflicm", "stc") and abs(convert(np.zeros(1))) > 0:
        pytest.skip("its formulas take ratios of values, so they depend on where 0 is")
    noisy = scene(method, 18)
    allowed = 0 if issubclass(METHODS[method], Clustering) else 0.002
    assert wrong(run(convert(noisy), method).labels, run(noisy, method).labels) <= allowed


def test_colour_and_many_bands(method):
    for bands in (3, 12):
        colours = np.random.default_rng(bands).uniform(-15, 15, (3, bands))
        colours += np.tile(levels(method), 12)[:, :bands]
        assert missed(method, run(painted(TRUTH, colours), method).labels) < 0.002


def test_no_data_is_left_out(method):
    framed = np.pad(scene(method).astype(float), [(9, 9), (9, 9), (0, 0)], constant_values=np.nan)
    result, plain = run(framed, method), run(scene(method), method)
    assert wrong(result.labels, np.pad(plain.labels, 9)) < 0.0005
    assert_allclose(result.centres, plain.centres, atol=0.2)
    assert not result.memberships[0].any()


def test_pixels_exactly_on_the_centres(method):
    result = run(scene(method, 0), method)
    assert missed(method, result.labels) <= 0.001 * is_local(method)
    assert np.isfinite(result.memberships).all()


def test_a_constant_image_is_one_class_unless_more_are_asked_for(method):
    image = np.full((30, 30), 7.0)
    knowledge = learn(image, method=method) if METHODS[method].source else None
    assert segment(image, method=quick(method), knowledge=knowledge).fractions.tolist() == [1]


def test_more_classes_than_values(method):
    bands = np.arange(METHODS[method]().features_needed(5), dtype=np.uint8) + 1
    with pytest.raises(InputError, match="only 2 distinct values"):
        run(np.uint8(TRUTH > 1)[..., None] * bands, method, 5)
    with pytest.raises(InputError, match="only one value"):
        run(np.ones((9, 9, 1)) * bands, method, 2)


def test_smoothing_repairs_noise(method):
    noisy = scene(method, 20 if levels(method) is GREYS else 28)
    rough, smooth = (run(noisy, method, smoothness=s).labels for s in (0, 1))
    assert missed(method, smooth) < max(
        0.5 * missed(method, rough), 0.005 * is_local(method), 0.001
    )


def test_strokes_name_the_classes(method):
    renamed = np.array([0, 3, 1, 2], np.uint8)[TRUTH]
    strokes = renamed * (np.arange(TRUTH.shape[0]) % 40 == 5)[:, None]
    labels = segment(scene(method), method=quick(method).without_source(), strokes=strokes).labels
    assert missed(method, labels, renamed) < 0.003


def test_tiles_agree_with_the_whole(method):
    image = Image.from_array(scene(method, 18))
    knowledge = learn(image, 3, method=method) if METHODS[method].source else None
    task = Task(image, Recipe(method=quick(method), classes=3), knowledge)
    whole, tiled = pipeline.run(task), pipeline.by_tiles(pipeline.tiling(task), side=80)
    assert wrong(tiled.labels, whole.labels) <= 0.001 * is_local(method)


def test_says_what_it_lacks_before_it_runs(method):
    kind = METHODS[method]
    if kind.source:
        with pytest.raises(InputError, match="needs knowledge"):
            segment(scene(method), 3, method=method)
    grey, few = painted(TRUTH), levels(method) is COLOURS
    knowledge = learn(grey, 3, method="kmeans") if kind.source else None
    with pytest.raises(InputError, match="'gabor'") if few else nullcontext():
        segment(grey, 3, method=method, features="value", knowledge=knowledge)


def test_progress_can_cancel(method):
    seen = []

    def progress(done, doing):
        seen.append(done)
        if len(seen) == 4:
            raise Cancelled

    with pytest.raises(Cancelled):
        run(scene(method), method, progress=progress)
    assert len(seen) == 4 and min(seen) >= 0 and max(seen) <= 1


def test_settings_are_described_and_bounded(method):
    for name, parameter in METHODS[method].parameters().items():
        assert parameter.description
        if parameter.kind in ("number", "integer"):
            for bad in (-1e30, 1e30, "many", float("nan")):
                with pytest.raises(InputError, match=f"^{name} must be .*(at most|below)"):
                    METHODS[method](**{name: bad})
