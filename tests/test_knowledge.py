import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scenes import columns, painted, phases, stripes, wrong

from segstudio import InputError, learn, load_knowledge, sample, score, segment
from segstudio.methods import KTMEC, MEC
from segstudio.pipeline import truths

SOURCE_TRUTH, TRUTH = phases(1), phases(2, (0.15, 0.5, 0.35))
SOURCE, TARGET = painted(SOURCE_TRUTH), painted(TRUTH, seed=1)
SAVED = Path(__file__).parent / "saved"

transfer = pytest.mark.parametrize("method", ["kt-mec", "auto"])


@pytest.fixture(scope="module")
def knowledge():
    return learn(SOURCE, classes=3)


def test_file_is_readable_and_comes_back_whole(knowledge, tmp_path):
    knowledge.save(tmp_path / "k.json")
    assert load_knowledge(tmp_path / "k.json") == knowledge
    classes = json.loads((tmp_path / "k.json").read_text())["classes"]
    assert_allclose([one["centre"][0] for one in classes], [50, 120, 190], atol=1)
    assert_allclose([one["spread"][0] for one in classes], 8, atol=0.5)
    assert_allclose([one["share"] for one in classes], [0.3, 0.3, 0.4], atol=0.01)


@transfer
@pytest.mark.parametrize("path", sorted(SAVED.glob("knowledge-*.json")), ids=lambda path: path.stem)
def test_every_saved_format_still_works(path, method):
    target = sample("alloy-noisy")
    result = segment(target.image, knowledge=path, method=method, smoothness=1)
    assert [style.name for style in result.classes] == ["Pore", "Matrix", "Inclusion"]
    scores = score(result.labels, target.truth)
    assert scores.error < 0.04
    assert scores.matches == {1: 1, 2: 2, 3: 3}


@transfer
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x,
        lambda x: x + np.uint8(30),
        lambda x: np.uint16(x) * 257,
        lambda x: x / 400 + 0.1,
    ],
)
def test_follows_brightness_and_bit_depth(knowledge, method, change):
    assert wrong(segment(change(TARGET), knowledge=knowledge, method=method).labels, TRUTH) < 0.002


@transfer
@pytest.mark.parametrize("classes", [None, 2])
@pytest.mark.parametrize("kept", [(1, 2), (1, 3), (2, 3)])
def test_an_absent_class_keeps_its_number(knowledge, method, kept, classes):
    truth = np.array(kept, np.uint8)[phases(3, (0.4, 0.6)) - 1]
    result = segment(painted(truth), classes, knowledge=knowledge, method=method)
    assert wrong(result.labels, truth) < 0.002
    assert len(result.fractions) == 3
    assert result.matches == {number: number for number in kept}


@transfer
def test_a_class_that_the_source_lacks_gets_the_next_number(method):
    two = learn(painted(phases(3, (0.5, 0.5)), (120, 190)), classes=2)
    result = segment(TARGET, 3, knowledge=two, method=method)
    assert wrong(result.labels, np.array([0, 3, 1, 2])[TRUTH]) < 0.02


def test_textures_transfer_to_a_noisy_target_with_fewer_classes():
    source, truth = columns([1, 2, 3]), columns([3, 1, 3])
    known = learn(stripes(source), labels=source, features="gabor")
    assert (
        wrong(segment(stripes(truth, 40), 2, knowledge=known, method="kt-mec").labels, truth) < 0.04
    )


def test_kt_mec_without_transfer_is_mec():
    known, noisy = learn(TARGET, classes=3, method="mec"), painted(TRUTH, noise=15)
    untied = segment(noisy, 3, method=KTMEC(lam=0), knowledge=known)
    assert_array_equal(untied.labels, segment(noisy, 3, method=MEC()).labels)


def test_strength_means_the_same_at_every_size(knowledge):
    method, moved = KTMEC(strength=1, adapt=False), TARGET + np.uint8(10)
    small, large = (
        segment(np.tile(moved, (n, n)), knowledge=knowledge, method=method) for n in (1, 5)
    )
    assert_allclose(small.centres, large.centres, atol=0.01)
    assert (np.abs(small.centres - knowledge.centres - 5) < 2.5).all()


def test_learns_from_labels_truths_and_several_images():
    assert_allclose(
        learn(SOURCE, labels=4 - SOURCE_TRUTH, features="value").centres[:, 0],
        [190, 120, 50],
        atol=1,
    )
    dark, bright = columns([1, 2]), columns([2, 3], (60, 80))
    images = [painted(dark), painted(bright)]
    masks = [(dark - 1) * 100, (bright - 1) * 100]
    for known in (learn(images, truth=masks), learn(images, classes=3)):
        assert wrong(segment(TARGET, knowledge=known).labels, TRUTH) < 0.01


def test_a_number_that_was_never_labelled_is_never_given():
    numbers = np.array([0, 1, 2, 4], np.uint8)
    known = learn(SOURCE, labels=numbers[SOURCE_TRUTH])
    assert wrong(segment(TARGET, knowledge=known).labels, numbers[TRUTH]) < 0.003


def test_mismatches_are_refused(knowledge):
    with pytest.raises(InputError, match=r"1 band.*has 4"):
        segment(np.dstack([TARGET] * 4), knowledge=knowledge)
    with pytest.raises(InputError, match="learned on 'value'"):
        segment(TARGET, knowledge=knowledge, features="gabor")
    with pytest.raises(InputError, match="needs knowledge"):
        segment(TARGET, 3, method="kt-mec")
    with pytest.raises(InputError, match="as truth"):
        learn(SOURCE, labels=np.uint8(SOURCE_TRUTH > 1) * 255)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:200], "not valid JSON at line"),
        (lambda text: "[]", "not a segstudio knowledge file"),
        (lambda text: text.replace('"version": 2', '"version": 99'), "Update segstudio"),
        (lambda text: text.replace('"centre": [', '"centre": [1,', 1), "differ in length"),
        (lambda text: text.replace('"#0072b2"', '"blue"'), "classes.0.colour"),
    ],
)
def test_damaged_files(knowledge, tmp_path, spoil, message):
    knowledge.save(path := tmp_path / "k.json")
    path.write_text(spoil(path.read_text()))
    with pytest.raises(InputError, match=message):
        load_knowledge(path)


def test_a_failed_save_leaves_the_earlier_file(knowledge, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "k.json").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        knowledge.save(path)
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "values", [np.uint8([0, 7, 255]), np.int16([-9, 0, 300]), np.int64([-5, 3, 9]), [0, 1, 10**9]]
)
@pytest.mark.parametrize("void", [None, 0, -1])
def test_a_truth_of_any_type_is_numbered_in_ascending_order(values, void):
    truth = np.random.default_rng(0).choice(values, (9, 11))
    classes = [value for value in values if value != void]
    assert truths.truth_values(truth, void).tolist() == classes
    wanted = sum(number * (truth == value) for number, value in enumerate(classes, 1))
    assert (truths.truth_as_labels(truth, np.array(classes), void) == wanted).all()
