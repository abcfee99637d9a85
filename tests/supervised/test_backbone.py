"""The pretrained backbone, and learning without it."""

import shutil

import huggingface_hub
import numpy as np
import pytest
from labelled_scenes import SOURCE, SOURCE_TRUTH, TARGET, TRUTH, compute_error_rate, draw_strokes
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from segstudio import InputError, learn, segment
from segstudio.cli import main
from segstudio.supervised import backbone

# Dinov2Model of transformers 5 on `make_test_image`: channels 0 to 3 of the first and last patch,
# after projecting out the checkpoint's `position_basis`.
EXPECTED_PATCHES = [[0.6422, 0.3837, 0.7352, -3.7128], [0.6672, 0.4416, -0.4572, -3.9493]]


@pytest.fixture
def graph():
    return backbone.load_backbone() or pytest.skip("the pretrained model cannot be downloaded")


@pytest.fixture
def disconnect(monkeypatch):
    """Return a function that empties the model cache and makes downloads fail."""
    attempts = []

    def refuse_download(*_, **__):
        attempts.append(1)
        raise ConnectionError

    def apply():
        monkeypatch.delenv("SEGSTUDIO_MODEL", raising=False)
        monkeypatch.setattr(backbone, "_graphs", {})
        monkeypatch.setattr(backbone, "_failure_times", [])
        monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
        monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", refuse_download)
        return attempts

    return apply


def make_test_image():
    return np.sin(np.arange(3 * 42 * 70, dtype=np.float32) ** 1.1 / 50).reshape(1, 3, 42, 70)


def test_features_equal_those_of_transformers(graph):
    (patches,) = graph.run(make_test_image())
    assert_allclose(patches[0, :4, [0, -1], [0, -1]], EXPECTED_PATCHES, atol=5e-3)


def test_deep_features_equal_the_default(graph):
    strokes = draw_strokes(TRUTH)
    expected = segment(TARGET, strokes=strokes)
    assert_array_equal(segment(TARGET, strokes=strokes, features="deep").labels, expected.labels)
    known = learn(SOURCE, labels=SOURCE_TRUTH, features="deep")
    assert known.deep
    assert not segment(TARGET, knowledge=known, features="deep").warnings


def test_model_is_read_from_the_environment_variable(graph, disconnect, monkeypatch, tmp_path):
    shutil.copy(backbone._find_weights(backbone.os.environ.get("SEGSTUDIO_MODEL"), False), tmp_path)
    attempts = disconnect()
    monkeypatch.setenv("SEGSTUDIO_MODEL", str(tmp_path))
    assert not segment(TARGET, strokes=draw_strokes(TRUTH)).warnings
    assert not attempts


@pytest.mark.parametrize("content", [None, b"not weights"])
def test_bad_model_directory_is_refused(content, monkeypatch, tmp_path):
    if content:
        (tmp_path / "model.safetensors").write_bytes(content)
    monkeypatch.setenv("SEGSTUDIO_MODEL", str(tmp_path))
    with pytest.raises(InputError, match=r"Cannot load .*model\.safetensors"):
        segment(TARGET, strokes=draw_strokes(TRUTH))


def test_strokes_work_offline_and_say_so(disconnect):
    attempts = disconnect()
    for _ in range(2):
        result = segment(TARGET, strokes=draw_strokes(TRUTH))
    assert compute_error_rate(result.labels, TRUTH) < 0.01
    assert "SEGSTUDIO_MODEL" in result.warnings[0]
    assert len(attempts) == 1


def test_knowledge_is_learned_offline_and_says_so(disconnect):
    disconnect()
    with pytest.warns(UserWarning, match="only the shipped weights"):
        known = learn(SOURCE, labels=SOURCE_TRUTH)
    result = segment(TARGET, knowledge=known)
    assert compute_error_rate(result.labels, TRUTH) < 0.01
    assert "learned without the pretrained model" in result.warnings[0]


def test_learn_command_warns_offline(disconnect, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(SOURCE).save("image.png")
    Image.fromarray(SOURCE_TRUTH).save("mask.png")
    disconnect()
    assert main(["learn", "image.png", "--truth", "mask.png", "-o", "knowledge.json"]) == 0
    assert "segstudio: warning: The pretrained model is not" in capsys.readouterr().err


def test_knowledge_with_the_backbone_applies_offline(graph, disconnect):
    known = learn(SOURCE, labels=SOURCE_TRUTH)
    disconnect()
    result = segment(TARGET, knowledge=known)
    assert compute_error_rate(result.labels, TRUTH) < 0.01
    assert "SEGSTUDIO_MODEL" in result.warnings[0]


def test_deep_features_are_refused_offline(disconnect):
    disconnect()
    with pytest.raises(InputError, match="features='deep' needs the pretrained model"):
        segment(TARGET, strokes=draw_strokes(TRUTH), features="deep")
