"""The fitted model, and prediction by tiles."""

import dataclasses
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from labelled_scenes import compute_error_rate, draw_strokes
from numpy.testing import assert_array_equal
from scenes import painted, phases

from segstudio import read_image, segment
from segstudio.pipeline.predictor import fit_model
from segstudio.pipeline.recipe import Recipe
from segstudio.pipeline.solution import Task
from segstudio.supervised.prediction import predict
from segstudio.supervised.runtime import WEIGHTS_DIRECTORY

TRUTH = phases(5, shape=(420, 330))
IMAGE, STROKES = read_image(painted(TRUTH, noise=20)), draw_strokes(TRUTH, 90)


@pytest.fixture(scope="module")
def model():
    return fit_model(Task(IMAGE, Recipe(), strokes=STROKES))


def predict_labels(model, **options):
    return predict(model, IMAGE, strokes=STROKES, **options).probabilities.argmax(0) + 1


def test_model_is_frozen(model):
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.conditioning = None


def test_unpickled_model_gives_the_labels_of_segment(model):
    labels = predict_labels(pickle.loads(pickle.dumps(model)))
    assert_array_equal(labels[STROKES == 0], segment(IMAGE, strokes=STROKES).labels[STROKES == 0])


def test_tile_shape_hardly_changes_the_labels(model):
    assert (
        compute_error_rate(predict_labels(model, tile_shape=(128, 200)), predict_labels(model))
        < 0.002
    )


def test_weights_are_under_10_megabytes():
    assert sum(path.stat().st_size for path in WEIGHTS_DIRECTORY.iterdir()) < 10**7


def test_result_does_not_depend_on_the_thread_count(tmp_path):
    script = (
        "import sys, numpy, segstudio.parallel; segstudio.parallel.THREADS = int(sys.argv[1]);"
        "from labelled_scenes import *;"
        "result = segstudio.segment(TARGET, strokes=draw_strokes(TRUTH));"
        "numpy.save(sys.argv[2], result.memberships);"
        "assert 'torch' not in sys.modules"
    )
    directories = os.pathsep.join(map(str, Path(__file__).parents[:2]))
    for count in ("1", "3"):
        command = [sys.executable, "-c", script, count, tmp_path / f"{count}.npy"]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": directories})
    assert_array_equal(np.load(tmp_path / "1.npy"), np.load(tmp_path / "3.npy"))
