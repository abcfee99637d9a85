"""scikit-learn, Jupyter and read-only installs."""

import ast
import io
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from PIL import Image as Picture
from scenes import painted, phases
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info

import segstudio
from segstudio import Reading
from segstudio.estimator import Clusterer
from segstudio.methods import FCM
from segstudio.parallel import one_blas_thread


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("method", ["kmeans", "fcm", "npcm", "mec"])
def test_the_estimator_passes_scikit_learns_checks(method):
    check_estimator(Clusterer(method=method))


def test_the_estimator_equals_cluster_and_can_be_tuned():
    rows, species = load_iris(return_X_y=True)
    fit, fitted = (
        segstudio.cluster(rows, 3, method=FCM(m=1.5)),
        Clusterer(settings={"m": 1.5}).fit(rows),
    )
    np.testing.assert_array_equal(fitted.predict(rows), fit.labels - 1)
    np.testing.assert_allclose(fitted.memberships(rows), fit.memberships)
    everything = [(np.arange(150), np.arange(150))]
    grid = {"method": [FCM(m=2), "kmeans"], "n_clusters": [2, 3]}
    search = GridSearchCV(Clusterer(), grid, scoring="adjusted_rand_score", cv=everything).fit(
        rows, species
    )
    assert search.best_params_["n_clusters"] == 3
    assert adjusted_rand_score(species, search.predict(rows)) > 0.7


def test_a_result_shows_as_a_picture():
    result = segstudio.segment(segstudio.sample("alloy").image, 3)
    picture = Picture.open(io.BytesIO(result._repr_png_()))
    assert picture.size == result.labels.shape[::-1] and picture.mode == "RGB"


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    """A function without a file has no place for a cache either. Compiling is announced."""
    code = """
from segstudio.parallel import kernel, on_compiling
on_compiling(lambda: print("compiling"))
print(kernel(lambda x: x + 1)(41))
"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert said.stdout.split() == ["compiling", "42"]


def test_blas_is_limited_for_any_thread_and_given_back():
    def threads():
        return [one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"]

    def within():
        with one_blas_thread():
            return threads()

    within()
    before = threads()
    with ThreadPoolExecutor(1) as other:
        assert set(other.submit(within).result()) == set(within()) == {1}
    assert threads() == before


def test_every_public_name_is_found_where_type_checkers_look():
    imports = ast.walk(ast.parse(Path(segstudio.__file__).read_text()))
    homes = {a.name: i.module for i in imports if isinstance(i, ast.ImportFrom) for a in i.names}
    for name in segstudio.__all__:
        assert getattr(segstudio, name) is getattr(import_module(homes[name]), name)


@pytest.mark.parametrize("way", ["auto", "fcm", "texture", "knowledge", "stack"])
def test_a_result_survives_pickling(way):
    truth = phases(0, shape=(64, 80))
    image = painted(truth)
    if way == "knowledge":
        result = segstudio.segment(image, knowledge=segstudio.learn(image, labels=truth))
    elif way == "stack":
        result = segstudio.segment(np.stack([image] * 2), 3, reading=Reading(stack="volume"))
    else:
        result = segstudio.segment(image, 3, **{"features" if way == "texture" else "method": way})
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))
    for name in ("labels", "fractions", "centres", "memberships", "uncertainty", "misfit"):
        np.testing.assert_array_equal(getattr(copy, name), getattr(result, name))
    for name in ("classes", "choices", "transfer", "warnings", "validity"):
        assert getattr(copy, name) == getattr(result, name)
    assert copy._repr_png_() == result._repr_png_()
