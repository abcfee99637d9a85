"""Knowledge files of the supervised path."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest
from labelled_scenes import SOURCE, SOURCE_TRUTH, TARGET, TRUTH, compute_error_rate
from numpy.testing import assert_array_equal
from scenes import columns, painted

from segstudio import InputError, learn, load_knowledge, segment

VERSION_1 = Path(__file__).parents[1] / "saved" / "knowledge-1-taught.json"


@pytest.fixture(scope="module")
def knowledge():
    return learn(SOURCE, labels=SOURCE_TRUTH)


def test_file_gives_the_same_result(knowledge, tmp_path):
    knowledge.save(path := tmp_path / "knowledge.json")
    assert load_knowledge(path) == knowledge
    assert_array_equal(
        segment(TARGET, knowledge=path).labels, segment(TARGET, knowledge=knowledge).labels
    )


def test_kt_mec_starts_from_its_centres(knowledge):
    labels = segment(TARGET, knowledge=knowledge, method="kt-mec").labels
    assert compute_error_rate(labels, TRUTH) < 0.01


def test_size_does_not_depend_on_the_source():
    sizes = []
    for side in (48, 300):
        strokes = np.zeros((side, side), np.uint8)
        strokes[side // 2, [side // 6, side // 2, side * 5 // 6]] = 1, 2, 3
        known = learn(painted(columns([1, 2, 3], (side, side))), labels=strokes)
        sizes.append(len(known.model_dump_json()))
    assert abs(sizes[1] - sizes[0]) < 500
    assert sizes[1] < 1_000_000


def test_size_stops_growing_with_the_sources():
    image, labels = SOURCE[:64, :64], SOURCE_TRUTH[:64, :64]
    sizes = [
        len(learn([image] * count, labels=[labels] * count).model_dump_json()) for count in (3, 5)
    ]
    assert abs(sizes[1] - sizes[0]) < 500


def test_large_source_keeps_its_rare_class():
    truth = np.tile(SOURCE_TRUTH.clip(max=2), (17, 14))
    truth[1500:1530, 1700:1730] = 3
    image, crop = painted(truth), np.s_[1440:1600, 1640:1800]
    labels = segment(image[crop], knowledge=learn(image, labels=truth)).labels
    assert compute_error_rate(labels, truth[crop]) < 0.01


def test_version_1_is_relearned_without_its_pixels(tmp_path):
    load_knowledge(VERSION_1).save(path := tmp_path / "knowledge.json")
    old, new = (json.loads(file.read_text()) for file in (VERSION_1, path))
    assert (new["version"], new["classes"], new["sources"]) == (2, old["classes"], old["sources"])
    assert new["supervised"]["class_ids"] == [1, 2, 3]
    assert "examples" not in new


def test_damaged_version_1_is_refused(tmp_path):
    content = json.loads(VERSION_1.read_text())
    content["examples"][0]["pixels"] = content["examples"][0]["pixels"][:400]
    (path := tmp_path / "knowledge.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="cut short"):
        load_knowledge(path)


def scale_array(record, name, factor):
    packed = record["arrays"][name]
    values = np.frombuffer(base64.b64decode(packed["data"]), "<f4") * np.float32(factor)
    packed["data"] = base64.b64encode(values.tobytes()).decode()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda record: record.update(weights="segmenter-9"), "segmenter-9.*Update segstudio"),
        (lambda record: record.update(class_ids=[1, 2, 9]), "supervised.class_ids"),
        (lambda record: record.update(centre=[1, 2]), "supervised.centre"),
        (lambda record: record["arrays"].pop("fractions"), "supervised.arrays.fractions"),
        (lambda record: record["arrays"]["all_first"].update(data="AAAA"), "all_first"),
        (lambda record: scale_array(record, "fractions", np.nan), "not finite"),
    ],
)
def test_damaged_record_is_refused(knowledge, damage, message, tmp_path):
    content = json.loads(knowledge.model_dump_json())
    damage(content["supervised"])
    (path := tmp_path / "knowledge.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        load_knowledge(path)
