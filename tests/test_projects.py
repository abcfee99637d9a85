"""Project files, moved images, and strokes that teach a series."""

import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

import segstudio
from segstudio.about import Reading
from segstudio.errors import InputError
from segstudio.io import project_images as images
from segstudio.io.project import load_project, save_project
from segstudio.methods import FCM
from segstudio.pipeline import drawing, edits
from segstudio.pipeline.entry import Truth
from segstudio.pipeline.project import Project
from segstudio.pipeline.segment import run
from segstudio.pipeline.series import Teacher
from segstudio.pipeline.sheet import Sheet

SAVED = Path(__file__).parent / "saved" / "project-1.segproj"
BANDS = np.repeat([1, 2, 3], 100)[None].repeat(40, 0)


def write_image(path, offset=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(offset).normal(0, 4, BANDS.shape)
    Image.fromarray((60 * BANDS + offset + noise).astype(np.uint8)).save(path)
    return path


def strokes(row, numbers=(3, 1, 2)):
    plane = np.zeros(BANDS.shape, np.uint8)
    for band, number in enumerate(numbers):
        plane[row : row + 3, 100 * band + 20 : 100 * band + 80] = number
    return plane


def draw(project, index, plane):
    return drawing.with_strokes(images.opened(project, index), Sheet.of(plane))


@pytest.fixture
def blank(tmp_path):
    names = ("試料 µm/Größe [1].tif", "a/x.png", "b/x.png")
    paths = [
        [write_image(tmp_path / "work" / "in" / name, 9 * at)] for at, name in enumerate(names)
    ]
    return edits.with_series(Project(), paths)


@pytest.fixture
def project(blank):
    for index in range(3):
        blank = draw(blank, index, strokes(10 * index))
    return blank


def assert_whole(project):
    for index in range(3):
        assert_array_equal(images.opened(project, index).strokes.array(), strokes(10 * index))


def test_everything_comes_back(project, tmp_path):
    knowledge = segstudio.learn(project.entry.paths[0], labels=BANDS)
    project = edits.with_style(edits.with_knowledge(project, knowledge), 2, name="=Pore <b>")
    project = edits.with_truth(project, Truth.of(BANDS.astype(">i2") * -300, "t.tif", void=0))
    project = edits.with_recipe(project, method=FCM(m=1.5), seed=7, bands=(1,))
    project = drawing.with_exclusion(project, Sheet.of(BANDS == 2))
    project = replace(project, reading=Reading(pixel_size=0.25))
    save_project(tmp_path / "p.segproj", project)
    loaded = load_project(tmp_path / "p.segproj")
    for name in ("recipe", "reading", "knowledge", "styles", "listed", "current"):
        assert getattr(loaded, name) == getattr(project, name)
    assert_whole(loaded)
    assert loaded.image is None and loaded.teachers(None) == [0, 1, 2]
    assert_array_equal(loaded.truth.mask, BANDS * -300)
    assert_array_equal(loaded.excluded(project.image), BANDS == 2)


def test_a_moved_folder_and_a_copy_saved_elsewhere_open(project, tmp_path):
    save_project(tmp_path / "work" / "p.segproj", project)
    (tmp_path / "work").rename(tmp_path / "moved")
    assert_whole(moved := load_project(tmp_path / "moved" / "p.segproj"))
    (tmp_path / "far" / "away").mkdir(parents=True)
    save_project(tmp_path / "far" / "away" / "q.segproj", moved)
    assert_whole(load_project(tmp_path / "far" / "away" / "q.segproj"))


def test_one_relink_finds_all_moved_images_and_refuses_a_wrong_size(project, tmp_path):
    shutil.move(tmp_path / "work" / "in", tmp_path / "new")
    with pytest.raises(InputError, match=r"x\.png is missing"):
        images.opened(project, 1)
    old, new = images.first_missing(project), tmp_path / "new" / "b" / "x.png"
    assert_whole(images.relinked(project, images.new_places(project, old, new)))
    Image.new("L", (40, 300)).save(tmp_path / "new" / "a" / "x.png")
    with pytest.raises(InputError, match=r"40 x 300.*300 x 40"):
        images.new_places(project, old, new)


def test_an_image_that_changed_size_keeps_its_strokes_off(project):
    Image.new("L", (8, 5)).save(project.entries[0].paths[0])
    with pytest.raises(InputError, match=r"8 x 5.*strokes is 300 x 40"):
        images.opened(project, 0)


def test_a_failed_save_leaves_the_earlier_file(project, blank, tmp_path, monkeypatch):
    save_project(path := tmp_path / "p.segproj", blank)
    before, write = path.read_bytes(), zipfile.ZipFile.writestr

    def until_full(archive, name, *rest):
        if name != "project.json":
            raise OSError(28, "No space left on device")
        write(archive, name, *rest)

    monkeypatch.setattr(zipfile.ZipFile, "writestr", until_full)
    with pytest.raises(InputError, match="No space"):
        save_project(path, project)
    assert path.read_bytes() == before and not list(tmp_path.glob(".*"))


def test_the_first_format_still_opens():
    project = load_project(SAVED)
    assert [entry.name for entry in project.entries] == ["alloy.png", "alloy-noisy.png"]
    assert (project.style(1).name, project.reading.pixel_size, project.known) == ("Pore", 0.25, 3)
    assert project.entries[0].strokes.array()[100, 250:260].tolist() == [2] * 10
    labels = run(images.opened(project, 0).task()).labels
    assert not labels[300:].any() and project.entries[0].truth.score(labels).error < 0.03


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.update(version=2, more=1), "newer release.*Update segstudio"),
        (lambda saved: saved["knowledge"].update(version=99), "newer release"),
        (lambda saved: saved.update(format="other"), "not a segstudio project"),
        (lambda saved: saved.update(images=[]), "damaged at images"),
        (lambda saved: saved["recipe"].update(classes=-1), "classes must be"),
        (lambda saved: saved["images"][0]["strokes"].update(shape=[9, 9]), "damaged"),
        (lambda saved: saved["images"][0]["truth"].update(dtype="object"), "damaged at images.0"),
        (lambda saved: saved["images"][0]["truth"].update(dtype="int64"), "damaged"),
    ],
)
def test_a_newer_or_damaged_file_gets_a_message(tmp_path, change, message):
    with zipfile.ZipFile(SAVED) as old, zipfile.ZipFile(tmp_path / "p.segproj", "w") as new:
        change(manifest := json.loads(old.read("project.json")))
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "project.json" else old.read(name))
    with pytest.raises(InputError, match=f"p.segproj: .*{message}"):
        load_project(tmp_path / "p.segproj")


@given(st.floats(0, 0.999))
def test_a_file_cut_short_is_called_damaged(tmp_path_factory, share):
    path, whole = tmp_path_factory.mktemp("cut") / "p.segproj", SAVED.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match="damaged"):
        load_project(path)


def test_a_folder_is_listed_in_natural_order(tmp_path):
    for name in ("s10.png", "S2.TIF", "s1.png", "notes.txt", "._s1.png"):
        (tmp_path / name).touch()
    found, skipped = images.find_images([tmp_path, tmp_path / "s1.png"])
    assert [path.name for path in found] == ["s1.png", "S2.TIF", "s10.png"]
    assert [path.name for path in skipped] == ["._s1.png", "notes.txt"]


def test_strokes_teach_the_other_images_and_erased_ones_are_forgotten(blank):
    read = []
    teacher = Teacher(lambda *given: read.append(given) or images.read_entry(*given))

    def labels(project, index):
        shown = images.opened(project, index)
        return run(shown.task(teacher.knowledge(shown, index))).labels

    for numbers in ((3, 1, 2), (2, 3, 1)):
        project = draw(blank, 1, strokes(5, numbers))
        for index in (0, 2):
            assert np.mean(labels(project, index) == np.array([0, *numbers])[BANDS]) > 0.98
    assert len(read) == 2
    corrected = draw(project, 0, strokes(5, (0, 0, 1)))
    assert corrected.teachers(0) == [1] and corrected.teachers(2) == [1, 0]
    assert_array_equal(labels(corrected, 1), labels(project, 1))
    assert np.mean(labels(corrected, 2) == np.array([0, *numbers])[BANDS]) > 0.98
