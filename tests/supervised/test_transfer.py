"""Knowledge from masks and strokes, applied to other images."""

import numpy as np
import pytest
from labelled_scenes import (
    SHAPE,
    SOURCE,
    SOURCE_TRUTH,
    TARGET,
    TRUTH,
    compute_error_rate,
    draw_strokes,
    make_discs,
)
from scenes import columns, painted, phases, stripes, to_bytes
from skimage import data

from segstudio import Reading, learn, score, segment
from segstudio.pipeline.learn import from_result

COLOURS = np.array([[110, 70, 60], [90, 130, 90], [130, 140, 190]])


@pytest.fixture(scope="module")
def knowledge():
    return learn(SOURCE, labels=SOURCE_TRUTH)


def add_noise(image, std):
    return image + np.random.default_rng(5).normal(0, std, image.shape)


def fill_region(image, region, value):
    filled = image.copy()
    filled[region] = value
    return filled


CHANGES = {
    "none": (lambda x: x, 0.005),
    "offset": (lambda x: x + np.uint8(30), 0.005),
    "16_bits": (lambda x: np.uint16(x) * 257, 0.005),
    "12_bits": (lambda x: np.uint16(x) * 16, 0.005),
    "float": (lambda x: x / 255, 0.005),
    "other_unit": (lambda x: x / 1e9, 0.005),
    "gamma_and_noise": (lambda x: to_bytes(add_noise(180 * (x / 255) ** 1.25 + 20, 14)), 0.035),
}


@pytest.mark.parametrize("change", CHANGES)
def test_knowledge_adapts_to_each_image(knowledge, change):
    apply_change, max_error = CHANGES[change]
    result = segment(apply_change(TARGET), knowledge=knowledge)
    assert compute_error_rate(result.labels, TRUTH) < max_error
    assert result.transfer.fit > 0.8


@pytest.mark.parametrize("teaching", [{"labels": SOURCE_TRUTH}, {"classes": 3}])
def test_drift_is_reported(teaching):
    known = learn(SOURCE, **teaching)
    same, moved = (segment(x, knowledge=known).transfer for x in (TARGET, TARGET + np.uint8(30)))
    assert same.drift < 0.05
    assert moved.drift == pytest.approx(30 / SOURCE.std(), rel=0.2)
    assert (moved.gain, moved.offset) == pytest.approx((1, 30), rel=0.15)


@pytest.mark.parametrize("teaching", [{"labels": SOURCE_TRUTH}, {"classes": 3}])
def test_unrelated_image_gets_a_warning(teaching):
    result = segment(data.gravel()[:200, :200], knowledge=learn(SOURCE, **teaching))
    assert any("fits only" in warning for warning in result.warnings)


def test_fit_ranks_images_by_their_error(knowledge):
    results = [segment(painted(TRUTH, noise=std), knowledge=knowledge) for std in (10, 35, 70)]
    errors = [compute_error_rate(result.labels, TRUTH) for result in results]
    fits = [result.transfer.fit for result in results]
    assert errors == sorted(errors)
    assert fits == sorted(fits, reverse=True)


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1, 20), (0.65, 0)])
@pytest.mark.parametrize("kept", [(1, 2), (1, 3), (2, 3), (1, 1)])
def test_absent_classes_stay_absent(knowledge, kept, gain, offset):
    expected = np.array(kept, np.uint8)[phases(3, (0.4, 0.6), SHAPE) - 1]
    image = to_bytes(painted(expected, noise=10) * float(gain) + offset)
    result = segment(image, knowledge=knowledge)
    assert compute_error_rate(result.labels, expected) < 0.01
    assert len(result.fractions) == 3


@pytest.mark.parametrize("noise", [12, 45])
def test_absent_colour_stays_absent(noise):
    known = learn(painted(SOURCE_TRUTH, COLOURS, noise), labels=SOURCE_TRUTH)
    for kept in ([1, 2], [1, 3], [2, 3]):
        expected = np.array(kept, np.uint8)[phases(3, (0.4, 0.6), SHAPE) - 1]
        labels = segment(painted(expected, COLOURS, noise), knowledge=known).labels
        assert np.isin(labels, kept).mean() > 0.99
        assert compute_error_rate(labels, expected) < 0.1


@pytest.mark.parametrize("class_id", [1, 2, 3])
def test_crop_of_one_class_gets_only_that_class(knowledge, class_id):
    crop = painted(np.full((48, 48), class_id), noise=10)
    assert np.mean(segment(crop, knowledge=knowledge).labels == class_id) > 0.99


@pytest.mark.parametrize("disc_count", [0, 1, 5])
def test_knowledge_of_a_dense_field_applies_to_a_sparse_one(disc_count):
    source, labels = make_discs(45)
    target, expected = make_discs(disc_count, seed=1)
    result = segment(target, knowledge=learn(source, labels=labels))
    assert np.count_nonzero(result.labels != expected) <= 0.1 * np.count_nonzero(expected == 2)


def test_faint_glow_is_background():
    source, labels = make_discs(45)
    rows, columns_ = np.ogrid[-112:112, -112:112]
    glow = make_discs(0)[0] + np.uint16(60 * np.exp(-(rows**2 + columns_**2) / 5000))
    assert np.mean(segment(glow, knowledge=learn(source, labels=labels)).labels == 1) > 0.99


@pytest.mark.parametrize("in_source", [False, True])
def test_saturated_speck_does_not_change_other_pixels(in_source):
    speck, images = np.s_[40:48, 12:20], [np.uint16(SOURCE) * 4, np.uint16(TARGET) * 4]
    images[not in_source][speck] = 65535
    known = learn(images[0], labels=fill_region(SOURCE_TRUTH, speck, 0))
    labels = segment(images[1], knowledge=known).labels
    assert compute_error_rate(fill_region(labels, speck, 0), fill_region(TRUTH, speck, 0)) < 0.01


def test_dim_target_is_not_squeezed_into_the_background():
    source_truth, expected = phases(1, (0.85, 0.15), SHAPE), phases(2, (0.7, 0.3), SHAPE)
    known = learn(painted(source_truth, (20, 200), 6), labels=source_truth)
    labels = segment(painted(expected, (12, 30), 1), knowledge=known).labels
    assert compute_error_rate(labels, expected) < 0.02


def test_class_that_lacks_one_of_its_modes_does_not_move_the_tone():
    modes, levels = phases(4, (0.25,) * 4, SHAPE), (10, 90, 140, 190)
    known = learn(painted(modes, levels, 8), labels=np.uint8([0, 1, 1, 2, 3])[modes])
    result = segment(painted(TRUTH + 1, levels, 8), knowledge=known)
    assert result.transfer.drift < 0.05
    assert compute_error_rate(result.labels, TRUTH) < 0.02


@pytest.mark.parametrize("fractions", [(0.7, 0.2, 0.1), (0.1, 0.8, 0.1)])
def test_class_that_takes_over_a_noisy_image_keeps_its_number(fractions):
    known = learn(painted(SOURCE_TRUTH, noise=30), labels=SOURCE_TRUTH)
    expected = phases(5, fractions, SHAPE)
    labels = segment(painted(expected, noise=30, seed=7), knowledge=known).labels
    assert compute_error_rate(labels, expected) < 0.04


def test_colours_under_another_illuminant():
    colours = np.array([[150, 70, 60], [80, 140, 70], [90, 100, 170]])
    known = learn(painted(SOURCE_TRUTH, colours, 12), labels=draw_strokes(SOURCE_TRUTH))
    target = painted(TRUTH, colours * [1.15, 0.9, 0.75] + 10, 12)
    assert compute_error_rate(segment(target, knowledge=known).labels, TRUTH) < 0.02


def test_textures_from_strokes_transfer():
    truth, expected = columns([2, 3, 1], (150, 210)), columns([1, 2], (150, 210))
    known = from_result(segment(stripes(truth, 25), strokes=draw_strokes(truth, 90)))
    labels = segment(stripes(expected, 25, 1), knowledge=known).labels
    assert compute_error_rate(labels, expected) < 0.02


def test_many_bands_and_classes_transfer():
    rng, truth = np.random.default_rng(0), np.arange(1, 17, dtype=np.uint8).reshape(4, 4)
    truth, spectra = truth.repeat(24, 0).repeat(24, 1), rng.integers(500, 4000, (17, 200))
    source, target = (np.uint16(rng.normal(spectra[labels], 100)) for labels in (truth, truth.T))
    labels = segment(target, knowledge=learn(source, labels=truth)).labels
    assert compute_error_rate(labels, truth.T) < 0.02


def test_new_material_fits_no_class(knowledge):
    patch, is_far = np.s_[40:90, 60:120], fill_region(np.ones(SHAPE, bool), np.s_[34:96, 54:126], 0)
    result = segment(
        fill_region(TARGET, patch, painted(np.ones((50, 60), int), [243], 5)), knowledge=knowledge
    )
    assert np.median(result.misfit[patch]) > 0.9
    assert np.mean(result.misfit[is_far] > 0.5) < 0.02
    assert compute_error_rate(result.labels[is_far], TRUTH[is_far]) < 0.01


def test_rare_class_fits():
    truth = fill_region(SOURCE_TRUTH.clip(max=2), np.s_[60:70, 60:70], 3)
    known = learn(painted(truth, (50, 120, 240), 10), labels=truth)
    result = segment(painted(truth, (50, 120, 240), 10, seed=3), knowledge=known)
    assert np.mean(result.labels[truth == 3] == 3) > 0.9
    assert np.median(result.misfit[truth == 3]) < 0.2


def test_frame_of_a_series_gets_the_labels_of_a_single_image(knowledge):
    series = segment(
        np.stack([TARGET, TARGET]), knowledge=knowledge, reading=Reading(stack="series")
    )
    assert compute_error_rate(series.labels[0], segment(TARGET, knowledge=knowledge).labels) < 0.002


def test_swapped_classes_score_as_errors():
    result = segment(TARGET, knowledge=learn(SOURCE, truth=80 * SOURCE_TRUTH))
    assert score(result, 80 * TRUTH).error < 0.01
    assert score(result, 80 * (4 - TRUTH)).error == pytest.approx(np.mean(TRUTH != 2), abs=0.01)
    assert score(result, 4 - TRUTH).error < 0.01  # other values: the classes are matched


FOUR_CLASSES = fill_region(TRUTH, np.s_[40:90, 60:120], 4)
FOUR_LEVELS = painted(FOUR_CLASSES, (50, 120, 190, 243), 10)


@pytest.mark.parametrize("teaching", [{"labels": SOURCE_TRUTH}, {"classes": 3}])
def test_strokes_add_a_class_to_knowledge(teaching):
    strokes = draw_strokes(FOUR_CLASSES, 19) * (FOUR_CLASSES == 4)
    corrected = segment(FOUR_LEVELS, knowledge=learn(SOURCE, **teaching), strokes=strokes)
    assert compute_error_rate(corrected.labels, FOUR_CLASSES) < 0.02
    labels = segment(FOUR_LEVELS[::-1], knowledge=from_result(corrected)).labels
    assert compute_error_rate(labels, FOUR_CLASSES[::-1]) < 0.02


def test_source_is_added_without_the_earlier_image(knowledge, tmp_path):
    knowledge.save(path := tmp_path / "knowledge.json")
    truth = np.uint8([0, 1, 4])[phases(3, (0.5, 0.5), SHAPE)]
    grown = learn(painted(truth, (50, 120, 190, 243), 10), labels=truth, knowledge=path)
    assert (len(grown.sources), len(grown.classes)) == (2, 4)
    assert compute_error_rate(segment(FOUR_LEVELS, knowledge=grown).labels, FOUR_CLASSES) < 0.02
    assert compute_error_rate(segment(TARGET, knowledge=grown).labels, TRUTH) < 0.01


def test_truth_that_lacks_a_class_is_added_by_its_values():
    known, truth = learn(SOURCE, truth=80 * SOURCE_TRUTH), 1 + phases(3, (0.5, 0.5), SHAPE)
    grown = learn(painted(truth, noise=10), truth=80 * truth, knowledge=known)
    assert compute_error_rate(segment(TARGET, knowledge=grown).labels, TRUTH) < 0.01
