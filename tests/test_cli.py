import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from saving import BANDS, GREY, TRUTH, save_map, tiff

import segstudio
from segstudio.cli import main
from segstudio.features import CHOICES
from segstudio.methods import FCM, METHODS

ALLOY, NOISY = segstudio.sample("alloy"), segstudio.sample("alloy-noisy")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        assert main([str(word) for word in words]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_segment_writes_all_its_files(command):
    options = shlex.split("--classes 3 --method fcm --set m=1.7 --set tol=1e-5 --seed 4 --json")
    more = shlex.split("--overlay o.png --uncertainty u.png --misfit f.npy --memberships m.tif")
    more += ["--truth", ALLOY.truth]
    report = json.loads(command("segment", ALLOY.image, "-o", "Größe [1].png", *options, *more))
    result = segstudio.segment(ALLOY.image, 3, method=FCM(m=1.7, tol=1e-5), seed=4)
    with Image.open("Größe [1].png") as labels:
        assert_array_equal(labels, result.labels)
        assert labels.getpalette()[3:6] == [0x00, 0x72, 0xB2]
    assert_array_equal(np.moveaxis(tifffile.imread("m.tif"), 0, 2), result.memberships)
    assert_allclose(np.asarray(Image.open("u.png")) / 255, result.uncertainty, atol=0.003)
    assert_array_equal(np.load("f.npy"), result.misfit)
    assert Image.open("o.png").size == (384, 320)
    assert report["recipe"]["method"]["m"] == 1.7
    assert_allclose([one["fraction"] for one in report["classes"]], result.fractions)
    assert report["scores"] == json.loads(command("score", "Größe [1].png", ALLOY.truth, "--json"))


@pytest.mark.parametrize(
    "teach", [["--classes", 3], ["--truth", ALLOY.truth], ["--labels", ALLOY.truth]]
)
def test_learn_then_transfer(command, teach):
    assert "Class 3" in command("learn", ALLOY.image, *teach, "-o", "k.json")
    command("segment", NOISY.image, "--knowledge", "k.json", "-o", "l.tif")
    assert_array_equal(
        tifffile.imread("l.tif"), segstudio.segment(NOISY.image, knowledge="k.json").labels
    )
    assert "Rand index" in command("score", "l.tif", NOISY.truth)
    assert segstudio.score("l.tif", NOISY.truth).error < 0.03


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--method fcm --set m=0.8", "m must be a number, above 1 and at most 5; it is 0.8"),
        ("--method fcm --set gamma=1", "no setting 'gamma'"),
        ("--set m", "NAME=VALUE"),
        ("--method fuzzy", "Choose from"),
        ("--features edges", "Choose from"),
        ("--seed -1", "seed must be"),
        ("--truth small.png", "8 x 5 pixels, but alloy.png is 384 x 320"),
        ("--knowledge small.png", "as knowledge"),
        ("--overlay nowhere/o.png", "does not exist"),
        ("--memberships m.png", "use .tif"),
        ("--names a,b", "2 name(s) to 3 classes"),
        ("--names a,,c", "empty"),
        ("--bands 0,1", "count from 1"),
        ("--bands 2", "band"),
        ("--pixel-size 0", "pixel_size must be"),
        ("--pixel-size 1 --unit parsec", "unit must be"),
        ("--unit mm", "--pixel-size"),
        ("--slice-spacing 2", "not a volume"),
        ("--measurements m.xlsx", "use .csv"),
        ("--overlay out.png", "also uses that file"),
        ("--overlay OUT.png", "also uses that file"),
        ("--truth small.png --overlay small.png", "also uses that file"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(command, tmp_path, words, message):
    Image.new("L", (8, 5)).save("small.png")
    said = command(
        "segment", ALLOY.image, "--classes", 3, "-o", "out.png", *words.split(), status=1
    )
    assert message in said
    assert said.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["small.png"]


def test_names_set_the_number_of_classes_and_travel_with_the_knowledge(command):
    def names(*words):
        report = json.loads(command(*words, "--json"))
        return [one["name"] for one in report["classes"]]

    naming, wanted = ("--names", "pore, grey matrix,粒"), ["pore", "grey matrix", "粒"]
    assert names("segment", ALLOY.image, *naming, "-o", "l.png") == wanted
    assert names("learn", ALLOY.image, *naming, "-o", "k.json") == wanted
    assert names("segment", NOISY.image, "--knowledge", "k.json", "-o", "l.png") == wanted
    assert names("batch", ALLOY.image, NOISY.image, *naming, "-o", "out") == wanted


@pytest.mark.parametrize("words", ["segment a.png -o o.png", "batch . -o .", "learn . -o k.json"])
def test_margins_are_excluded_as_their_mask_is(command, tmp_path, words):
    Image.fromarray(GREY).save("a.png")
    (tmp_path / "masks").mkdir()
    np.save("masks/m.npy", np.pad(np.zeros((50, 87)), ((0, 10), (3, 0)), constant_values=1))
    said = []
    for exclusion in ("bottom:10,left:3", "masks/m.npy", None):
        excluding = ["--exclude", exclusion] if exclusion else []
        said.append(command(*words.split(), "--classes", 3, *excluding, "--json"))
    assert said[0] == said[1] != said[2]


def test_ctrl_c_is_answered(command, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("segstudio.api.score", interrupt)
    assert "Stopped" in command("score", ALLOY.truth, ALLOY.truth, status=130)


def test_bad_usage(command):
    assert "--output" in command("segment", ALLOY.image, status=2)
    assert "`segment` before it" in command(ALLOY.image, "--classes", 3, status=2)
    assert "neither a file nor a command" in command("segmnet", status=1)


def test_help_names_every_method_and_feature_set(command):
    text = command("segment", "--help")
    assert all(name in text for name in [*METHODS, *CHOICES])


def test_help_does_not_load_the_engine():
    run = [sys.executable, "-X", "importtime", "-m", "segstudio", "--help"]
    done = subprocess.run(run, capture_output=True, check=True)
    assert b"segment" in done.stdout
    assert b" numpy" not in done.stderr


def test_a_png_needs_no_tiff_library_and_a_first_run_says_that_it_compiles(tmp_path):
    words = ["segment", ALLOY.image, "--classes", "3", "--method", "npcm", "-o", tmp_path / "l.png"]
    run = [sys.executable, "-X", "importtime", "-m", "segstudio", *words]
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    said = subprocess.run(run, capture_output=True, check=True, env=cold).stderr
    assert said.count(b"segstudio: Compiling") == 1
    assert b" tifffile" not in said and b" rich.console" not in said


def test_excluded_pixels_are_not_scored_as_a_class(command):
    Image.fromarray(np.asarray(Image.open(ALLOY.truth)) == 3).save("bar.png")
    words = ["--exclude", "bar.png", "--classes", 2, "--truth", ALLOY.truth, "--json"]
    report = json.loads(command("segment", ALLOY.image, "-o", "l.png", *words))
    assert report["scores"]["truth_values"] == [1, 2]


def test_a_scene_in_several_files_from_learning_to_hectares(command, tmp_path):
    flags = np.random.default_rng(0).integers(0, 9000, TRUTH.shape, np.uint16)
    bands = [BANDS[..., 0], flags, BANDS[..., 1]]
    (tmp_path / "試料 µm").mkdir()
    paths = [save_map(tmp_path / f"試料 µm/Größe [{n}].tif", one) for n, one in enumerate(bands)]
    assert "--as-bands" in command("segment", "-o", "l.tif", *paths, status=1)
    words = [*paths, "--as-bands", "--bands", "1,3"]
    command("learn", *words, "--classes", 3, "-o", "k.json")
    more = shlex.split("--knowledge k.json -o l.tif --masks m.tif --measurements m.csv")
    report = json.loads(command("segment", *words, *more, "--json"))
    assert segstudio.score("l.tif", TRUTH).error < 0.03
    assert (report["area_unit"], report["warnings"]) == ("ha", [])
    assert sum(one["area"] for one in report["classes"]) == pytest.approx(54)
    assert "mean Größe [2]" in (tmp_path / "m.csv").read_text("utf-8-sig")
    assert_array_equal(tifffile.imread("m-2-Class_2.tif") > 0, tifffile.imread("l.tif") == 2)


def test_pages_are_guessed_aloud_and_can_be_told(command):
    tiff(np.moveaxis(BANDS, 2, 0))("x.tif")
    words = ["segment", "x.tif", "--classes", 3, "--method", "kmeans"]
    assert "5 bands (a guess)" in command(*words, "-o", "l.png")
    words += shlex.split("--stack volume --pixel-size 0.5 --slice-spacing 2 --unit um")
    assert "cannot hold 5 slices" in command(*words, "-o", "l.png", status=1)
    assert "Volume (µm³)" in command(*words, "-o", "l.tif")
    report = json.loads(command(*words, "-o", "again.tif", "--truth", "l.tif", "--json"))
    assert sum(one["area"] for one in report["classes"]) == BANDS.size / 2
    assert report["scores"]["error"] == 0


def test_a_mask_never_replaces_an_input(command):
    shutil.copy(ALLOY.truth, "m-1-Class_1.png")
    words = ["--classes", 3, "--truth", "m-1-Class_1.png", "--masks", "m.png"]
    assert "also uses" in command("segment", ALLOY.image, "-o", "l.png", *words, status=1)


def test_a_rotated_photo_lines_up_with_its_truth_and_export(command):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(GREY)).save("photo.jpg", exif=exif, quality=95)
    np.save("truth.npy", TRUTH)
    words = ["--classes", 3, "--truth", "truth.npy", "--json"]
    assert (
        json.loads(command("segment", "photo.jpg", "-o", "l.png", *words))["scores"]["error"] < 0.03
    )
    with Image.open("l.png") as labels:
        assert np.mean(np.asarray(labels) != TRUTH) < 0.03 and not labels.getexif()


def test_learning_pairs_folders_by_name_and_leaves_out_a_data_bar(command, tmp_path):
    bar = np.broadcast_to(np.arange(60)[:, None] >= 50, GREY.shape)
    Image.fromarray(bar).save("bar.png")
    for folder in ("scans", "masks"):
        (tmp_path / folder).mkdir()
    for name, turn in (("a", np.flipud), ("b", np.asarray), ("c", np.fliplr)):
        Image.fromarray(turn(GREY) * ~bar).save(f"scans/{name}.png")
    Image.fromarray(TRUTH).save("masks/b-drawn.png")
    for words in ("scans --strokes masks", "scans/b* --classes 3"):
        command("learn", *words.split(), "--exclude", "bar.png", "-o", "k.json")
        learned = segstudio.load_knowledge("k.json")
        assert learned.sources == ("b.png",)
        assert_allclose(learned.shares, np.bincount(TRUTH[:50].ravel())[1:] / 4500, atol=0.02)


def test_a_folder_of_bands_is_a_scene_whose_pixel_size_needs_a_unit(command, tmp_path):
    (tmp_path / "scene").mkdir()
    for band in range(2):
        save_map(f"scene/B{band}.tif", BANDS[..., band])
    words = ["segment", "scene", "--as-bands", "--classes", 3, "-o", "l.tif", "--pixel-size", 20]
    assert "--unit m" in command(*words, status=1)
    assert "2 bands · 20 m/pixel" in command(*words, "--unit", "m")


def test_slips_get_their_way_out(command):
    assert "Did you mean segment?" in command("segmnt", "a.png", "-o", "l.png", status=1)
    shutil.copy(ALLOY.image, "p.segproj")
    for words in (["p.segproj"], [ALLOY.image, "--knowledge", "p.segproj"]):
        assert "segstudio batch" in command("segment", *words, "-o", "l.png", status=1)
    assert "0.05 for 5%" in command("compare", ALLOY.image, "--noise", 10, status=1)


def test_methods_as_papers_spell_them_and_a_rerun_from_the_folder(command):
    Image.fromarray(GREY).save("a.png")
    words = "a.png --classes 3 --seeds 1 --methods K-Means,FCM:m=1.5,tol=0.01 -o c"
    table = command("compare", *words.split())
    assert "kmeans" in table and "fcm m=1.5 tol=0.01" in table
    assert command("compare", "c") == table
    settings = Path("c/settings.json")
    settings.write_text(settings.read_text().replace('"entries"', "entries"))
    assert "not valid JSON at line 5" in command("compare", "c", status=1)


@pytest.mark.parametrize("words", ["segment -o l.png", "learn -o k.json", "compare -o ."])
def test_a_read_only_folder_is_refused_before_the_work(command, monkeypatch, words):
    def refuse(*_, **__):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr("pathlib.Path.touch", refuse)
    assert "Cannot write in .: Read-only" in command(*words.split(), ALLOY.image, status=1)


def test_a_closed_pipe_ends_quietly():
    words = [sys.executable, "-m", "segstudio", "score", ALLOY.truth, ALLOY.truth, "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
