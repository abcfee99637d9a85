"""The default method on scenes with known answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as Picture
from PIL import ImageDraw
from scenes import columns, painted, phases, stripes, to_bytes, wrong
from scipy import ndimage
from skimage import data

from segstudio import InputError, learn, sample, score, segment
from segstudio.methods import Auto
from segstudio.pipeline.profile import axes, profile

SHAPE = (192, 224)
TRUTH = phases(11, shape=SHAPE, grain=8)
CLEAN = np.array([60.0, 125, 190])[TRUTH - 1]


def gauss(sd, grain=0, shape=SHAPE, seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), grain)
    return sd * noise / noise.std()


def impulses():
    rng = np.random.default_rng(1)
    return np.where(rng.random(SHAPE) < 0.2, rng.choice([0, 255], SHAPE), CLEAN + gauss(10))


SPOILED = {
    "gaussian": (CLEAN + gauss(35), 0.025),
    "speckle": (0.65 * CLEAN * np.random.default_rng(0).gamma(8, 1 / 8, SHAPE), 0.035),
    "impulses": (impulses(), 0.012),
    "grain": (CLEAN + gauss(18, 0.8), 0.025),
    "light": (CLEAN * np.linspace(0.65, 1.2, SHAPE[1]) + gauss(12), 0.005),
    "spreads": (CLEAN + gauss(1) * np.array([4, 28, 10])[TRUTH - 1], 0.012),
}


@pytest.mark.parametrize("kind", SPOILED)
def test_needs_no_settings_under_any_noise(kind):
    image, limit = SPOILED[kind]
    result = segment(to_bytes(image))
    assert wrong(result.labels, TRUTH) < limit
    assert_allclose(result.fractions, [0.3, 0.3, 0.4], atol=0.01)
    choices = result.choices
    assert (choices.features, choices.classes) == ("value", 3)
    assert (choices.light, choices.impulses) == (kind == "light", kind == "impulses")
    assert len(choices.runners_up) == 2 and 3 not in choices.runners_up


def test_one_broad_class_is_not_counted_as_several():
    truth = phases(5, (0.8, 0.2), SHAPE)
    image = np.where(truth == 1, 5 + gauss(1.5), 110 + gauss(30, 4) + gauss(3, seed=1))
    result = segment(to_bytes(image))
    assert result.choices.classes == 2 and wrong(result.labels, truth) < 0.01


def test_reports_the_noise_in_the_images_unit():
    assert segment(100 * (CLEAN + gauss(20)), 3).choices.noise == pytest.approx(2000, rel=0.25)


@pytest.mark.parametrize("seed", range(4))
def test_two_percent_of_pores_stay_two_percent(seed):
    image = painted(phases(seed, (0.02, 0.98), (256, 256)), (70, 160), 30, seed)
    assert 0.018 < segment(image, 2).fractions[0] < 0.022


def test_many_bands_in_different_units():
    rng = np.random.default_rng(0)
    spectra = rng.normal(0, 1, (3, 40))[TRUTH - 1] + rng.normal(0, 3, (*SHAPE, 40))
    assert score(segment(spectra * rng.uniform(1, 1000, 40), 3).labels, TRUTH).error < 0.01


@pytest.mark.parametrize("dark", [0, 40])
def test_a_clean_image_keeps_cracks_and_pores(dark):
    truth = np.full((200, 200), 2, np.uint8)
    truth[50, 20:180] = truth[np.arange(60, 190), np.arange(30, 160)] = truth[
        10:40:9, 10:190:17
    ] = 1
    assert_array_equal(segment(painted(truth, (dark, 180), 5), 2).labels, truth)


def test_mixed_pixels_do_not_become_a_ring():
    truth = columns([1, 3, 1, 3, 2, 2], (120, 180))
    image = ndimage.gaussian_filter(np.array([40.0, 120, 200])[truth - 1], 1.3) + gauss(
        4, 0, truth.shape
    )
    result, kept = (segment(image, 3, method=Auto(rings=rings)) for rings in ("auto", "off"))
    assert not (result.labels[:, :110] == 2).any() and result.choices.rings
    assert (kept.labels[:, :110] == 2).any()


def test_a_thin_layer_with_sharp_edges_is_no_ring():
    truth = columns([1, 3, 2], (120, 180))
    truth[:, 59:61] = 2
    assert_array_equal(segment(painted(truth, noise=4), 3).labels, truth)


def test_choices_can_be_overruled():
    image = to_bytes(SPOILED["light"][0])
    assert wrong(segment(image, 3, method=Auto(light="off")).labels, TRUTH) > 0.02
    assert segment(image, 3, method=Auto(window=40), features="texture").choices.window == 40
    noisy = to_bytes(SPOILED["gaussian"][0])
    borders = [
        np.count_nonzero(np.diff(segment(noisy, 3, smoothness=s).labels)) for s in (0, 0.3, 1, 4)
    ]
    assert borders == sorted(borders, reverse=True)
    regions, _ = ndimage.label(
        segment(noisy, 3, smoothness=0.3, min_region=30).labels == 2, np.ones((3, 3))
    )
    assert np.bincount(regions.ravel()).min() >= 30


@pytest.mark.parametrize(("name", "classes"), [("textures", None), ("textures-noisy", 3)])
def test_finds_and_counts_textures(name, classes):
    result = segment(sample(name).image, classes)
    assert (result.choices.features, result.choices.classes) == ("texture", 3)
    assert score(result.labels, sample(name).truth).error < 0.03
    seen = profile(result)
    assert len(axes(result)) == 38
    assert seen.counts.max(0).sum() > 0.75 * seen.counts.sum()


def test_textures_without_a_direction():
    truth = columns([1, 2, 3], (150, 210))
    grains = [gauss(30, grain, truth.shape) for grain in (0, 1, 2.5)]
    assert score(segment(np.choose(truth - 1, grains), 3).labels, truth).error < 0.04


def test_the_scale_follows_the_regions_and_the_texture():
    small = np.kron(np.random.default_rng(0).integers(1, 4, (16, 16)), np.ones((40, 40), int))
    result = segment(stripes(small, 15), 3)
    assert result.choices.window < 30 and score(result.labels, small).error < 0.06
    large = columns([1, 2, 3], (660, 720))
    result = segment(stripes(large, 15, period=70), 3)
    assert score(result.labels, large).error < 0.08


def test_known_textures_keep_their_numbers_under_noise():
    source, truth = columns([1, 2, 3], (150, 210)), columns([3, 1], (150, 210))
    known = learn(stripes(source), classes=3)
    numbers = segment(stripes(source), knowledge=known).labels[75, [35, 105, 175]]
    result = segment(stripes(truth, 50), knowledge=known)
    assert wrong(result.labels, numbers[truth - 1]) < 0.02
    assert len(result.matches) == 2


def test_objects_in_photographs_are_no_textures():
    assert {segment(image, 3).features for image in (data.coins(), data.camera(), data.page())} == {
        "value"
    }


@pytest.mark.parametrize("method", ["auto", "fcm"])
def test_uncertainty_is_high_where_labels_are_wrong(method):
    result = segment(to_bytes(CLEAN + gauss(25)), 3, method=method)
    errors = result.labels != TRUTH
    assert result.uncertainty.min() >= 0 and result.uncertainty.max() <= 1
    assert result.uncertainty[errors].mean() > 1.5 * result.uncertainty[~errors].mean()


@pytest.mark.parametrize("method", ["auto", "mec"])
def test_a_foreign_patch_fits_no_class(method):
    image, patch = CLEAN + gauss(8), np.s_[40:50, 60:70]
    image[patch] = 235 + gauss(8)[patch]
    misfit = segment(image, 3, method=method).misfit
    assert np.median(misfit[patch]) > 0.9
    misfit[35:55, 55:75] = 0
    assert np.mean(misfit > 0.5) < 0.002


@pytest.mark.parametrize(
    "image",
    [
        np.full((40, 40), 7),
        np.uint8(TRUTH > 1),
        np.repeat([[10, 200]], 40, 1) + gauss(3, 0, (1, 80)),
        np.repeat([[10], [200]], 40, 0),
        np.arange(9).reshape(3, 3),
        np.eye(2),
        np.zeros((1, 1)),
        np.where(np.eye(60), np.arange(60), np.nan),
    ],
    ids=["constant", "two values", "row", "column", "3x3", "2x2", "1x1", "diagonal"],
)
@pytest.mark.parametrize("features", ["auto", "texture", "gabor"])
@pytest.mark.parametrize("classes", [None, 2, 3])
def test_degenerate_images_get_an_answer_or_a_message(image, features, classes):
    values = np.unique(image[np.isfinite(image)])
    try:
        result = segment(image, classes, features=features)
    except InputError:
        assert len(values) < classes
        return
    assert_array_equal(result.labels > 0, np.isfinite(image))
    for numbers in (
        result.memberships,
        result.uncertainty,
        result.misfit,
        result.centres,
        profile(result).counts,
    ):
        assert np.isfinite(numbers).all()
    if len(values) <= 2 and features == "auto":
        assert_array_equal(result.labels, np.searchsorted(values, image) + 1)


@pytest.mark.parametrize(("features", "max_excess_error"), [("value", 0.005), ("auto", 0.03)])
def test_slipping_strokes_on_noisy_phases_are_close_to_clustering(features, max_excess_error):
    truth = phases(4, (0.1, 0.6, 0.3), (200, 240))
    image, named = painted(truth, (60, 110, 160), noise=25), np.array([0, 5, 1, 2], np.uint8)
    strokes = np.zeros_like(truth)
    for number in (1, 2, 3):  # each runs three pixels over its border
        row = (truth == number).sum(1).argmax()
        line = ndimage.binary_opening(truth[row] == number, iterations=8)
        strokes[row, ndimage.binary_dilation(line, iterations=3)] = named[number]
    labels = segment(image, strokes=strokes, features=features).labels
    assert wrong(labels, named[truth]) < wrong(segment(image, 3).labels, truth) + max_excess_error


def test_a_stroke_that_contradicts_the_phases_is_learned():
    truth = np.tile(np.repeat([1, 2, 3], 50), (120, 1))
    strokes = np.zeros_like(truth)
    strokes[20:100, [25, 75, 125]] = 1, 2, 1
    labels = segment(painted(truth), strokes=strokes).labels
    assert wrong(labels, np.array([0, 1, 2, 1])[truth]) < 0.03


@pytest.mark.parametrize("count", [5, 26, 400])
@pytest.mark.parametrize("classes", [3, None])
def test_hot_pixels_take_no_class(count, classes):
    truth, rng = phases(0, shape=(300, 300)), np.random.default_rng(count)
    image = painted(truth).astype(np.uint16) * 15
    image.ravel()[rng.choice(image.size, count)] = rng.choice([65535, 30000], count)
    assert wrong(segment(image, classes).labels, truth) < 0.01


def test_small_particles_far_brighter_than_the_rest_are_a_class():
    truth = phases(0, (0.5, 0.5), (300, 300))
    truth[20::60, 20::60] = truth[21::60, 20::60] = truth[20::60, 21::60] = 3
    truth[21::60, 21::60] = 3
    image = 15.0 * painted(np.minimum(truth, 2)) + 30000 * (truth == 3)
    assert np.array_equal(segment(image, 3).labels == 3, truth == 3)


def above_a_data_bar(pixels, shade):
    bar = Picture.new("L", (pixels.shape[1], 30), shade)
    ImageDraw.Draw(bar).text((4, 8), "15.0 kV   x2500   WD 10.1 mm   BSED", 255 - shade)
    return np.vstack([pixels, bar])


@pytest.mark.parametrize("shade", [0, 70, 255])
def test_a_data_bar_is_no_texture_and_is_pointed_out(shade):
    truth = phases(0, (0.1, 0.7, 0.2), (300, 320), 4)
    image = above_a_data_bar(painted(truth), shade)
    result = segment(image, 3)
    assert result.features == "value"
    assert "About 31 rows at the bottom look like a data bar" in result.warnings[0]
    excluded = np.zeros(image.shape, bool)
    excluded[298:-2, 3:-3] = True  # as a hand would draw it
    assert not segment(image, 3, exclude=excluded).warnings


@pytest.mark.parametrize("margin", ["bar", "frame", "disc"])
def test_textures_within_a_flat_margin_stay_textures(margin):
    pixels = to_bytes(stripes(columns([1, 2, 3, 1], (300, 320)), noise=10))
    y, x = np.ogrid[-1:1:300j, -1:1:320j]
    framed = {
        "bar": above_a_data_bar(pixels, 0),
        "frame": np.pad(pixels, 16),
        "disc": pixels * (np.hypot(y, x) < 1),
    }
    assert segment(framed[margin], 4).features == "texture"


def test_a_new_material_stands_out_although_it_moves_its_class():
    truth = phases(2, (0.1, 0.7, 0.2), (300, 320), 6)
    fibre = abs(np.arange(300) - 150) < 7
    image = painted(truth, (50, 120, 180), 10).astype(float)
    image[fibre] = gauss(10, shape=image[fibre].shape) + 225
    misfit = segment(image, 3).misfit
    assert np.mean(misfit[fibre] > 0.5) > 0.8 and np.mean(misfit[~fibre] > 0.5) < 0.01


@pytest.mark.parametrize("blemish", ["scale bar", "curtains", "uneven focus"])
def test_blemishes_on_flat_phases_are_no_textures(blemish):
    truth = phases(4, (0.1, 0.7, 0.2), (480, 512), 4 if "focus" in blemish else 9)
    image = ndimage.gaussian_filter(60.0 * truth, 1) + gauss(6, shape=truth.shape)
    if blemish == "scale bar":
        image[400:465, 340:500], image[445:452, 360:480] = 0, 255
    elif blemish == "curtains":
        image[240:] += gauss(8, 1.5, (512,))
    else:
        image += np.linspace(0, 1, 512) * (ndimage.gaussian_filter(image, 2.5) - image)
    assert wrong(segment(image, 3).labels[:400], truth[:400]) < 0.05
