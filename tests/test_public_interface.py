"""Names that the user docs have published. They are literals, so that a rename fails here."""

import csv
import inspect
import json
import re
from operator import attrgetter

import numpy as np
import pytest

import segstudio
from segstudio import methods
from segstudio.cli import main
from segstudio.estimator import Clusterer

# Each function has its positional parameter count and its space-separated keywords.
FUNCTIONS = {
    "segment": (
        2,
        "classes method features bands strokes knowledge exclude reading smoothness min_region "
        "seed progress",
    ),
    "learn": (
        2,
        "classes labels truth void knowledge method features bands exclude reading seed progress",
    ),
    "score": (3, "labels truth void"),
    "read_image": (2, "source reading progress"),
    "measure": (2, "result progress"),
    "cluster": (2, "classes method start weights source seed progress"),
    "run_batch": (
        2,
        "classes names knowledge exclude strokes truth void reading as_bands also scheduler "
        "progress method features bands smoothness min_region seed",
    ),
    "compare": (
        2,
        "truth methods noise noise_kind seeds source knowledge features bands exclude reading "
        "tune tune_by score scheduler output overwrite",
    ),
    "rerun": (1, ""),
    "tune": (4, "by"),
    "sample": (1, ""),
    "load_knowledge": (1, ""),
    "write_labels": (2, "progress"),
    "write_masks": (2, "progress"),
    "write_overlay": (2, "progress"),
    "write_memberships": (2, "progress"),
    "write_uncertainty": (2, "progress"),
    "write_misfit": (2, "progress"),
    "write_measurements": (2, "progress"),
    "features.gabor": (1, ""),
    "Reading": (0, "stack pixel_size slice_spacing unit"),
}

# The keys are those of the `instances` fixture.
ATTRIBUTES = {
    "result": "labels memberships uncertainty misfit classes centres counts fractions choices "
    "warnings validity transfer matches",
    "class": "name colour",
    "transfer": "gain offset drift fit",
    "validity": "partition_coefficient partition_entropy xie_beni",
    "scores": "error area_error nmi rand_index adjusted_rand dice iou confusion",
    "fit": "centres labels memberships iterations objective converged warnings",
    "image": "pixels valid about.scale about.place about.band_names",
    "measurements": "classes columns rows unit",
    "class_measurements": "area regions region_sizes",
    "knowledge": "save",
    "sample": "image truth",
    "clusterer": "cluster_centers_ labels_ n_iter_ memberships predict",
    "review": "fractions failed names flags by_doubt outcomes",
    "comparison": "runs table summary save",
    "table": "markdown",
    "run": "scores",
    "summary": "mean",
    "tuning": "best.classes scores",
}

COMMAND_FLAGS = {
    "segment": "-o --classes --names --method --set --features --bands --as-bands --stack "
    "--pixel-size --slice-spacing --unit --strokes --knowledge --exclude --truth --overlay "
    "--misfit --measurements --json",
    "learn": "-o --classes --names --labels --truth --knowledge --method --features --exclude",
    "batch": "-o --classes --names --knowledge --truth --strokes --exclude --as-bands --also "
    "--scheduler --method --set --features --bands --stack --pixel-size --slice-spacing --unit",
    "score": "--json",
    "compare": "-o --truth --methods --noise --noise-kind --no-clip --seeds --source --knowledge "
    "--features --bands --stack --exclude --set --tune --tune-by --score --scheduler --overwrite",
    "paper kt-mec": "-o --quick --scheduler",
    "paper npcm": "-o --quick --scheduler",
}

METHOD_SETTINGS = {
    "auto": "window light impulses rings",
    "kmeans": "tol max_iter",
    "fcm": "tol max_iter m",
    "pcm": "tol max_iter m k",
    "pfcm": "tol max_iter m e a b k",
    "fcs": "tol max_iter m beta",
    "npcm": "tol max_iter m k alpha update",
    "mec": "tol max_iter gamma",
    "kt-mec": "tol max_iter gamma strength lam eta adapt",
    "combkm": "tol max_iter weight",
    "flicm": "tol max_iter m radius",
    "kwflicm": "tol max_iter m radius bandwidth",
    "frfcm": "tol max_iter m radius element",
    "drcc": "sample lam k",
    "stc": "sample lam groups starts",
    "tsc": "sample lam k",
}

# The keys are paths in the `output_directory` fixture.
OUTPUT_FILES = {
    "batch": "image-labels.png fractions.csv summary.csv report.html settings.segproj "
    "knowledge.json",
    "comparison": "runs.csv summary.md summary.tex figure.png figure.svg figure.pdf settings.json "
    "inputs.npz",
}
FRACTION_COLUMNS = (
    "file status class name pixels fraction area unit pixel_size drift fit doubt flags warnings "
    "labels error dice"
)
KNOWLEDGE_KEYS = (
    "format version sources bands pixel_type pixel_spread chosen_bands source_bands features "
    "scaling classes samples deep supervised"
)
KNOWLEDGE_CLASS_KEYS = "name colour share centre spread"

TRUTH = np.repeat(np.uint8([[1, 2]]), 24, axis=1).repeat(48, axis=0)
PIXELS = 80 * TRUTH + np.random.default_rng(0).integers(0, 20, TRUTH.shape, np.uint8)
SAMPLES = [[0, 1], [1, 0], [9, 8], [8, 9]]


def find_missing_names(expected, actual):
    return [name for name in expected.split() if name not in actual]


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("public_interface")


@pytest.fixture(scope="module")
def instances(output_directory):
    """Return one instance of each documented type, and write the documented files."""
    image_path, truth_path = output_directory / "image.npy", output_directory / "image-truth.npy"
    np.save(image_path, PIXELS)
    np.save(truth_path, TRUTH)
    knowledge = segstudio.learn(PIXELS, classes=2, method="kmeans")
    knowledge.save(output_directory / "knowledge.json")
    result = segstudio.segment(PIXELS, knowledge=knowledge)
    measurements = segstudio.measure(result)
    review = segstudio.run_batch(
        [image_path],
        output_directory / "batch",
        knowledge=knowledge,
        truth=[truth_path],
        method="kmeans",
        features="value",
        bands=[1],
        smoothness=0,
        min_region=0,
        seed=0,
    )
    comparison = segstudio.compare(PIXELS, TRUTH, methods=["kmeans"], noise=[0.1], seeds=1)
    comparison.save(output_directory / "comparison", "nmi")
    clusterer = Clusterer(
        n_clusters=2, method="fcm", settings={"m": 2}, source=None, random_state=0
    )
    return {
        "result": result,
        "class": result.classes[0],
        "transfer": result.transfer,
        "validity": result.validity,
        "scores": segstudio.score(result, TRUTH),
        "fit": segstudio.cluster(SAMPLES, classes=2),
        "image": segstudio.read_image(image_path),
        "measurements": measurements,
        "class_measurements": measurements.classes[0],
        "knowledge": knowledge,
        "sample": segstudio.sample("alloy"),
        "clusterer": clusterer.fit(SAMPLES),
        "review": review,
        "comparison": comparison,
        "table": comparison.table("nmi"),
        "run": comparison.runs[0],
        "summary": comparison.summary("error")["kmeans", "0.1"],
        "tuning": segstudio.tune(PIXELS, "kmeans", {"classes": [2, 3]}, TRUTH, by="nmi"),
    }


@pytest.mark.parametrize("function_name", FUNCTIONS)
def test_function_accepts_arguments(function_name):
    positional_count, keywords = FUNCTIONS[function_name]
    signature = inspect.signature(attrgetter(function_name)(segstudio))
    signature.bind(*[None] * positional_count)
    signature.bind_partial(**dict.fromkeys(keywords.split()))


@pytest.mark.parametrize("instance_name", ATTRIBUTES)
def test_instance_has_attributes(instance_name, instances):
    attrgetter(*ATTRIBUTES[instance_name].split())(instances[instance_name])


@pytest.mark.parametrize("command", COMMAND_FLAGS)
def test_command_has_flags(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    assert main([*command.split(), "--help"]) == 0
    flags = re.findall(r"(?<![\w-])--?[a-z][a-z-]*", capsys.readouterr().out)
    assert find_missing_names(COMMAND_FLAGS[command], flags) == []


@pytest.mark.parametrize(
    ("argv", "expected"),
    [(["--help"], 0), (["score", "absent.png", "absent.png"], 1), (["score"], 2)],
)
def test_main_returns_exit_status(argv, expected):
    assert main(argv=argv) == expected


@pytest.mark.parametrize("method_name", METHOD_SETTINGS)
def test_method_has_settings(method_name):
    settings = methods.METHODS[method_name]().parameters()
    assert find_missing_names(METHOD_SETTINGS[method_name], settings) == []


@pytest.mark.parametrize(("class_name", "settings"), [("KMeans", {}), ("FCM", {"m": 1.7})])
def test_method_instance_is_accepted(class_name, settings):
    method = getattr(methods, class_name)(**settings)
    assert segstudio.cluster(SAMPLES, classes=2, method=method).labels.tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("features", ["auto", "value", "texture", "coarse-texture", "gabor"])
def test_feature_name_is_accepted(features):
    result = segstudio.segment(PIXELS, classes=2, method="kmeans", features=features)
    assert result.labels.shape == PIXELS.shape


def test_deep_feature_name_is_offered():
    """The error lists the valid names, which avoids a model download."""
    with pytest.raises(segstudio.InputError, match=r"\bdeep\b"):
        segstudio.segment(PIXELS, features="unknown")


@pytest.mark.parametrize("stack", ["bands", "volume", "series", "separate"])
def test_stack_name_is_accepted(stack):
    assert segstudio.Reading(stack=stack).stack == stack


@pytest.mark.parametrize("noise_kind", ["gaussian", "salt-pepper", "speckle"])
def test_noise_kind_is_accepted(noise_kind):
    comparison = segstudio.compare(
        PIXELS, TRUTH, methods=["kmeans"], noise=[0.1], noise_kind=noise_kind, seeds=1
    )
    assert "error" in comparison.runs[0].scores


@pytest.mark.parametrize(
    "criterion",
    [
        *("accuracy", "error", "area_error", "dice", "nmi", "rand_index", "adjusted_rand"),
        *("xie_beni", "partition_coefficient", "partition_entropy"),
    ],
)
def test_tuning_criterion_is_accepted(criterion):
    assert segstudio.tune(PIXELS, "fcm", {"classes": [2]}, TRUTH, by=criterion).best.classes == 2


@pytest.mark.parametrize("name", ["alloy", "alloy-noisy", "fields", "textures", "textures-noisy"])
@pytest.mark.parametrize(("attribute", "suffix"), [("image", ".png"), ("truth", ".truth.png")])
def test_sample_file_exists(name, attribute, suffix):
    path = getattr(segstudio.sample(name), attribute)
    assert path.samefile(path.with_name(name + suffix))


@pytest.mark.usefixtures("instances")
@pytest.mark.parametrize("directory_name", OUTPUT_FILES)
def test_output_files_exist(directory_name, output_directory):
    file_names = [path.name for path in (output_directory / directory_name).iterdir()]
    assert find_missing_names(OUTPUT_FILES[directory_name], file_names) == []


@pytest.mark.usefixtures("instances")
def test_fraction_table_has_columns(output_directory):
    lines = (output_directory / "batch" / "fractions.csv").read_text("utf-8-sig").splitlines()
    assert find_missing_names(FRACTION_COLUMNS, next(csv.reader(lines))) == []


@pytest.mark.usefixtures("instances")
def test_knowledge_file_has_keys(output_directory):
    document = json.loads((output_directory / "knowledge.json").read_text("utf-8"))
    assert find_missing_names(KNOWLEDGE_KEYS, document) == []
    assert find_missing_names(KNOWLEDGE_CLASS_KEYS, document["classes"][0]) == []


def test_input_error_is_value_error():
    assert issubclass(segstudio.InputError, ValueError)
