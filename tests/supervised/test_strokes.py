"""Segmenting an image from its own strokes."""

import numpy as np
import pytest
from labelled_scenes import SHAPE, TARGET, TRUTH, compute_error_rate, draw_strokes
from numpy.testing import assert_array_equal
from scenes import columns, painted, phases, stripes
from scipy import ndimage

from segstudio import InputError, read_image, segment

COLOURS = np.array([[150, 70, 60], [80, 140, 70], [90, 100, 170]])
BANDS = columns([2, 3, 1], (150, 210))
SCENES = {
    "phases": (TARGET, TRUTH, 0.01),
    "heavy_noise": (painted(TRUTH, noise=35), TRUTH, 0.05),
    "uneven_illumination": (TARGET * np.linspace(0.75, 1.25, SHAPE[1]), TRUTH, 0.03),
    "large_offset": (TARGET + 1e7, TRUTH, 0.01),
    "tiny_unit": (TARGET * 1e-12, TRUTH, 0.01),
    "signed": (TARGET.astype(np.int16) * 8 - 1000, TRUTH, 0.01),
    "two_bands": (painted(TRUTH, COLOURS[:, :2], 15), TRUTH, 0.01),
    "colour": (painted(TRUTH, COLOURS, 15), TRUTH, 0.01),
    "bands_of_unequal_range": (painted(TRUTH, COLOURS, 15) * [1, 1e3, 1e-2], TRUTH, 0.01),
    "forty_bands": (
        painted(TRUTH, np.random.default_rng(0).uniform(90, 130, (3, 40)), 25),
        TRUTH,
        0.01,
    ),
    "class_with_two_modes": (TARGET, np.uint8([0, 5, 2, 5])[TRUTH], 0.03),
    "textures": (stripes(BANDS, 25), BANDS, 0.02),
}


@pytest.mark.parametrize("scene", SCENES)
def test_error_is_below_limit(scene):
    image, expected, max_error = SCENES[scene]
    labels = segment(image, strokes=draw_strokes(expected)).labels
    assert compute_error_rate(labels, expected) < max_error


def test_drawn_pixels_keep_their_class():
    strokes = draw_strokes(np.uint8([0, 5, 2, 1])[TRUTH])
    strokes[0, 0] = 2 if TRUTH[0, 0] != 2 else 5
    result = segment(TARGET, strokes=strokes)
    assert_array_equal(result.labels[strokes > 0], strokes[strokes > 0])
    assert result.memberships.shape[2] == 5
    assert not result.uncertainty[strokes > 0].any()


def test_stroke_over_a_border_does_not_move_it():
    strokes = draw_strokes(TRUTH)
    strokes[ndimage.binary_dilation(strokes == 3, np.ones((1, 9)))] = 3
    labels = segment(TARGET, strokes=strokes).labels
    assert compute_error_rate(labels[strokes == 0], TRUTH[strokes == 0]) < 0.01


def test_one_pixel_per_class_is_enough():
    dots = np.zeros_like(TRUTH)
    for class_id in (1, 2, 3):
        dots.flat[ndimage.distance_transform_edt(class_id == TRUTH).argmax()] = class_id
    assert compute_error_rate(segment(TARGET, strokes=dots).labels, TRUTH) < 0.03


def test_strokes_on_large_pores_find_small_pores():
    expected = columns([1, 2], SHAPE)
    expected[20:60, 20:70] = expected[100:140, 120:170] = 3
    strokes = draw_strokes(expected, 20)
    rows, columns_ = np.ogrid[: SHAPE[0], : SHAPE[1]]
    is_small_pore = (np.hypot(rows % 24 - 12, columns_ % 24 - 12) < 2.5) & (expected < 3)
    expected[is_small_pore], strokes[ndimage.maximum_filter(is_small_pore, 5)] = 3, 0
    image = ndimage.gaussian_filter(painted(expected, (110, 170, 15), 10), 0.7)
    is_centre = is_small_pore & (rows % 24 == 12) & (columns_ % 24 == 12)
    assert np.mean(segment(image, strokes=strokes).labels[is_centre] == 3) > 0.8


def test_one_drawn_class_names_a_cluster():
    result = segment(TARGET, strokes=2 * (draw_strokes(TRUTH) == 1))
    assert "one class" in result.warnings[0]
    assert np.mean(result.labels[TRUTH == 1] == 2) > 0.98
    assert len(result.classes) == 3


def test_pixels_without_data_get_no_class():
    image = TARGET.astype(float)
    image[:, :50] = image[60:90, 100:130] = np.nan
    labels = segment(image, strokes=draw_strokes(TRUTH)).labels
    assert compute_error_rate(labels, TRUTH * ~np.isnan(image)) < 0.01
    assert not labels[np.isnan(image)].any()
    with pytest.raises(InputError, match="no pixel that holds data"):
        segment(image, strokes=TRUTH * np.isnan(image))


@pytest.mark.parametrize("strokes", [None, draw_strokes(TRUTH)], ids=["clustering", "strokes"])
def test_excluded_bar_changes_nothing(strokes):
    padding = (0, 30), (0, 0)
    image, bar = (
        np.pad(TARGET, padding, constant_values=255),
        np.pad(0 * TRUTH, padding, constant_values=1),
    )
    result = segment(
        image, 3, strokes=None if strokes is None else np.pad(strokes, padding), exclude=bar
    )
    assert_array_equal(result.labels, np.pad(segment(TARGET, 3, strokes=strokes).labels, padding))


@pytest.mark.parametrize("shape", [(1, 2), (2, 1), (1, 300), (5, 7), (33, 31), (700, 3)])
def test_any_shape_is_segmented(shape):
    expected = 1 + (np.arange(np.prod(shape)).reshape(shape) >= np.prod(shape) // 2).astype(
        np.uint8
    )
    strokes = np.zeros_like(expected)
    strokes.flat[[0, -1]] = 1, 2
    labels = segment(painted(expected, (50, 200), 2), strokes=strokes).labels
    assert compute_error_rate(labels, expected) < 0.1


def test_sixty_four_classes():
    expected = np.arange(1, 65, dtype=np.uint8).reshape(8, 8).repeat(20, 0).repeat(20, 1)
    colours = 30 + 60 * np.indices((4, 4, 4)).reshape(3, -1).T
    labels = segment(painted(expected, colours, 5), strokes=draw_strokes(expected, 20)).labels
    assert compute_error_rate(labels, expected) < 0.03


def test_value_features_classify_by_value_alone():
    result = segment(TARGET, strokes=draw_strokes(4 - TRUTH), features="value")
    assert compute_error_rate(result.labels, 4 - TRUTH) < 0.01
    assert result.transfer is None


def test_further_stroke_gives_the_result_of_a_fresh_run():
    image, strokes = read_image(TARGET), draw_strokes(TRUTH, 19)
    segment(image, strokes=draw_strokes(TRUTH))
    assert_array_equal(
        segment(image, strokes=strokes).memberships, segment(TARGET, strokes=strokes).memberships
    )


def test_smoothness_reduces_the_border_length():
    truth = phases(3, shape=SHAPE, grain=4)
    image, strokes = painted(truth, noise=45), draw_strokes(truth)
    results = (segment(image, strokes=strokes, smoothness=value) for value in (0, 1, 4))
    lengths = [np.count_nonzero(np.diff(result.labels)) for result in results]
    assert lengths[0] > lengths[1] > lengths[2]
