"""Knowledge that was learned by clustering gives a target the class numbers of its source."""

from functools import cache

import numpy as np
import pytest
from PIL import Image
from scenes import columns, painted, phases, stripes, to_bytes

from segstudio import learn, run_batch, segment

GREY_LEVELS = (50, 120, 200)
COLOUR_LEVELS = ((140, 50, 40), (60, 150, 70), (100, 120, 180))
SHAPE = (96, 96)
CONVERSIONS = {
    "8_bit": lambda image: image,
    "10_bit": lambda image: np.uint16(image) * 4,
    "12_bit": lambda image: np.uint16(image) * 16,
    "14_bit": lambda image: np.uint16(image) * 64,
    "16_bit": lambda image: np.uint16(image) * 257,
    "float": lambda image: np.float32(image / 255),
}

each_method = pytest.mark.parametrize("method", ["auto", "kt-mec"])


def make_labels(classes=(1, 2, 3), seed=1):
    fractions = [1 / len(classes)] * len(classes)
    return np.uint8(classes)[phases(seed, fractions, SHAPE) - 1]


def make_discs(disc_count, seed=0, size=192, shading=0):
    """Return uint16 discs of unequal brightness (label 2) on a dark background (label 1)."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((size, size))
    image = 200 + shading * x / size
    labels = np.ones((size, size), np.uint8)
    for cell in rng.permutation((size // 24) ** 2)[:disc_count]:
        row, column = np.array(divmod(cell, size // 24)) * 24 + 12
        disc = np.hypot(y - row, x - column) <= 6
        image[disc], labels[disc] = rng.uniform(550, 900), 2
    return np.uint16(rng.normal(image, 20)), labels


def make_frame_mask(shape, width):
    return np.pad(np.zeros(np.subtract(shape, 2 * width), bool), width, constant_values=True)


@cache
def learn_phases(levels=GREY_LEVELS, depth="8_bit"):
    return learn(CONVERSIONS[depth](painted(make_labels(seed=0), levels)), 3, features="value")


def compute_worst_class_error(labels, expected):
    """Return the highest error rate of a class; 0 in `expected` is ignored."""
    numbers = np.unique(expected[expected > 0])
    return max(np.mean(labels[expected == number] != number) for number in numbers)


@each_method
@pytest.mark.parametrize(
    ("classes", "levels", "gain", "offset"),
    [
        ((1, 3), GREY_LEVELS, 0.6, 0),
        ((1, 2), GREY_LEVELS, 1.2, 0),
        ((2, 3), GREY_LEVELS, 1, -20),
        ((1,), GREY_LEVELS, 0.8, 0),
        ((2,), GREY_LEVELS, 1, 15),
        ((2, 3), COLOUR_LEVELS, 0.7, 30),
    ],
)
def test_classes_keep_their_numbers_when_others_are_absent(method, classes, levels, gain, offset):
    expected = make_labels(classes)
    target = to_bytes(gain * painted(expected, levels, seed=1).astype(float) + offset)
    labels = segment(target, knowledge=learn_phases(levels), method=method).labels
    assert compute_worst_class_error(labels, expected) < 0.01


@pytest.mark.parametrize("noise_std", [2, 25])
def test_change_of_noise_is_not_taken_for_gain(noise_std):
    expected = make_labels((1, 2))
    result = segment(painted(expected, GREY_LEVELS, noise_std), knowledge=learn_phases())
    assert compute_worst_class_error(result.labels, expected) < 0.03


def test_requesting_all_known_classes_does_not_split_a_present_one():
    expected = make_labels((1, 3))
    result = segment(painted(expected, GREY_LEVELS), 3, knowledge=learn_phases())
    assert compute_worst_class_error(result.labels, expected) < 0.01


@pytest.mark.parametrize(
    ("source_depth", "target_depth"),
    [
        ("8_bit", "10_bit"),
        ("8_bit", "12_bit"),
        ("12_bit", "8_bit"),
        ("16_bit", "12_bit"),
        ("12_bit", "float"),
        ("float", "14_bit"),
    ],
)
def test_knowledge_applies_across_bit_depths(source_depth, target_depth):
    expected = make_labels((1, 2))
    target = CONVERSIONS[target_depth](painted(expected, GREY_LEVELS, seed=1))
    labels = segment(target, knowledge=learn_phases(depth=source_depth)).labels
    assert compute_worst_class_error(labels, expected) < 0.01


@each_method
@pytest.mark.parametrize(
    ("disc_count", "gain", "offset"), [(0, 1, 0), (1, 1, 0), (3, 0.6, 0), (8, 1, 100)]
)
@pytest.mark.parametrize("background", ["dark", "bright"])
def test_knowledge_of_dense_field_applies_to_sparse_field(
    method, background, disc_count, gain, offset
):
    source, _ = make_discs(50)
    target, expected = make_discs(disc_count, seed=1)
    if background == "bright":
        source, target, expected = 1200 - source, 1200 - target, 3 - expected
    knowledge = learn(source, 2, features="value")
    result = segment(np.uint16(float(gain) * target + offset), knowledge=knowledge, method=method)
    assert compute_worst_class_error(result.labels, expected) < 0.02


def test_object_between_the_samples_is_found():
    target, expected = make_discs(0, size=1024)
    target[500:503, 500:503], expected[500:503, 500:503] = 700, 2
    knowledge = learn(make_discs(50)[0], 2, features="value")
    labels = segment(target, knowledge=knowledge).labels
    assert compute_worst_class_error(labels, expected) < 0.02


@each_method
@pytest.mark.parametrize(
    ("mask", "value"),
    [
        (make_frame_mask(SHAPE, 2), 65535),
        (make_frame_mask(SHAPE, 16), 65535),
        (make_frame_mask(SHAPE, 16), 0),
        (np.hypot(*np.indices(SHAPE) - 48) > 44, 4095),
        (~make_frame_mask(SHAPE, 44), 65535),
        (~make_frame_mask(SHAPE, 47), 65535),
    ],
    ids=["thin_frame", "white_frame", "black_frame", "aperture", "speck", "small_speck"],
)
def test_constant_region_does_not_change_other_pixels(method, mask, value):
    expected = make_labels()
    target = np.uint16(12) * painted(expected, GREY_LEVELS, seed=1)
    target[mask] = value
    labels = segment(target, knowledge=learn_phases(depth="12_bit"), method=method).labels
    assert compute_worst_class_error(labels, expected * ~mask) < 0.01


@each_method
@pytest.mark.parametrize(
    "convert",
    [lambda image: image + np.uint8(25), CONVERSIONS["float"], lambda image: image // 2],
    ids=["offset", "float", "gain"],
)
def test_constant_class_of_the_source_remains_a_class(method, convert):
    source_labels, expected = make_labels(seed=0), make_labels()
    source = painted(source_labels) * (source_labels > 1)
    target = convert(painted(expected, seed=1) * (expected > 1))
    labels = segment(target, knowledge=learn(source, 3, features="value"), method=method).labels
    assert compute_worst_class_error(labels, expected) < 0.01


def test_frame_around_a_constant_class_does_not_change_other_pixels():
    source_labels, expected = make_labels(seed=0), np.pad(make_labels(), 4, constant_values=1)
    knowledge = learn(painted(source_labels) * (source_labels > 1), 3, features="value")
    target = np.pad(painted(expected, seed=1) * (expected > 1), 16, constant_values=255)
    labels = segment(target, knowledge=knowledge).labels
    assert compute_worst_class_error(labels, np.pad(expected, 16)) < 0.01


@pytest.mark.parametrize(("method", "value"), [("auto", 255), ("auto", 0), ("kt-mec", 255)])
def test_frame_does_not_change_texture_labels(method, value):
    knowledge = learn(stripes(columns([1, 2]), 5), 2, features="texture")
    target = stripes(columns([2, 1]), 5, seed=1)
    expected = segment(target, knowledge=knowledge, method=method).labels
    framed = np.pad(target, 12, constant_values=value)
    labels = segment(framed, knowledge=knowledge, method=method).labels
    np.testing.assert_array_equal(labels, np.pad(expected, 12, "edge"))


@pytest.mark.parametrize(
    ("disc_counts", "shading"),
    [
        ((0, 12, 12, 12), 0),
        ((12, 0, 12), 0),
        ((0, 12, 0, 0, 0, 0), 0),
        ((0, 12, 0, 12), 40),
    ],
    ids=["first", "middle", "majority", "shaded"],
)
def test_blank_images_of_a_batch_are_background(tmp_path, disc_counts, shading):
    scenes = [make_discs(count, seed, 120, shading) for seed, count in enumerate(disc_counts)]
    for index, (image, _) in enumerate(scenes):
        Image.fromarray(image).save(tmp_path / f"well{index}.png")
    review = run_batch(tmp_path, tmp_path / "output", 2)
    expected = [np.mean(labels == 2) for _, labels in scenes]
    np.testing.assert_allclose(review.fractions[:, 1], expected, atol=0.005)


@pytest.mark.parametrize(("disc_count", "gain"), [(0, 1), (1, 1), (30, 0.6)])
def test_dim_and_empty_fields_apply_across_bit_depths(disc_count, gain):
    knowledge = learn(to_bytes(make_discs(50)[0] / 8 - 20), 2, features="value")
    target, expected = make_discs(disc_count, seed=1, shading=20)
    target = np.uint16((16 * gain * (target / 8 - 20)).clip(0))
    assert compute_worst_class_error(segment(target, knowledge=knowledge).labels, expected) < 0.03
