"""Series, saving and recovery in the window."""

import gc
import os
import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest
from hand import BANDS, Hand, Modifier, save_bands
from numpy.testing import assert_array_equal

import segstudio
from segstudio.gui import recovery
from segstudio.gui.window import Window
from segstudio.io.project import load_project, save_project
from segstudio.pipeline.edits import with_style

CONTROL = Modifier.ControlModifier


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "試料 µm").mkdir()
    for number in (1, 2, 10):
        save_bands(folder / f"s{number}.png", 2 * number)
    (folder / "notes.txt").touch()
    return folder


@pytest.fixture
def series(window, hand, choose, folder):
    choose(window.commands.open_folder, folder)
    return hand


def go_to(hand, index):
    view = hand.window.filmstrip.view
    hand.click(view.viewport(), view.visualRect(view.model().index(index)).center())


def test_a_folder_is_a_series_that_strokes_teach(window, series, tmp_path, choose):
    document = window.document
    assert [entry.name for entry in document.project.entries] == ["s1.png", "s2.png", "s10.png"]
    assert window.filmstrip.skipped.text().startswith("1 skipped")
    for number, x in ((3, 20), (1, 60), (2, 100)):
        series.keys(str(number))
        series.drag((x, 20), (x, 60))
    series.keys("r")
    series.drag((0, 70), (119, 79))
    first, drawn = weakref.ref(document.project.image), series.strokes
    go_to(series, 2)
    gc.collect()
    assert first() is None and not series.strokes.any()
    labels = document.result.labels
    assert np.mean(labels[:70] == np.array([0, 3, 1, 2])[BANDS[:70]]) > 0.98
    assert not labels[70:].any() and window.classes.transfer.text().startswith("Drift")
    choose(window.commands.save_knowledge, tmp_path / "k.json")
    image, bar = document.project.entry.paths[0], labels == 0
    by_api = segstudio.segment(image, knowledge=tmp_path / "k.json", exclude=bar)
    assert_array_equal(by_api.labels, labels)
    series.undo()
    assert document.project.current == 0 and document.result.labels.all()
    assert_array_equal(series.strokes, drawn)


def test_saving_moving_and_relinking(window, series, choose, folder, question, tmp_path):
    drawn = []
    for index in range(3):
        go_to(series, index)
        series.keys(str(index + 1))
        series.drag((20 + 40 * index, 20), (20 + 40 * index, 60))
        drawn.append(series.strokes)
    assert window.windowTitle().endswith("*")
    choose(window.commands.save, path := tmp_path / "work.segproj")
    assert not window.windowTitle().endswith("*")
    shutil.move(folder, tmp_path / "moved")
    choose(window.commands.open, path)
    assert "s10.png is missing" in window.banner.text.text() and not question.asked
    assert window.banner.locate.isVisible() and window.viewer.image.picture.image is None
    saved = path.read_bytes()
    choose(window.commands.relink, segstudio.sample("alloy").image)
    assert "same size" in window.banner.text.text() and not window.saving.unsaved
    choose(window.commands.relink, tmp_path / "moved" / "s10.png")
    for index in range(3):
        go_to(series, index)
        assert_array_equal(series.strokes, drawn[index])
        assert window.document.result
    question.answer = "Cancel"
    assert path.read_bytes() == saved and not window.close()
    series.keys("s", held=CONTROL)
    assert window.close() and not load_project(path).entry.missing


def test_a_project_that_is_saved_over_while_it_opens_counts_as_unsaved(
    window, hand, choose, tmp_path
):
    choose(window.commands.save, tmp_path / "p.segproj")
    hand.teach()
    window.files.open(tmp_path / "p.segproj")
    window.commands.save.trigger()
    hand.settle()
    assert load_project(tmp_path / "p.segproj").drawn == 3
    assert window.saving.unsaved and not window.document.project.drawn


def test_a_project_that_was_saved_elsewhere_is_not_replaced_unasked(
    window, hand, choose, question, tmp_path
):
    choose(window.commands.save, path := tmp_path / "p.segproj")
    save_project(path, with_style(load_project(path), 1, name="Theirs"))
    theirs, question.answer = path.read_bytes(), "Cancel"
    hand.teach()
    hand.keys("s", held=CONTROL)
    assert question.asked == 1 and path.read_bytes() == theirs and window.saving.unsaved
    question.answer = "Save"
    choose(window.commands.save, mine := tmp_path / "p-2.segproj")
    assert path.read_bytes() == theirs and load_project(mine).drawn == 3
    choose(window.commands.open, path)
    for _ in range(2):
        hand.keys("s", held=CONTROL)
    assert question.asked == 2 and not window.banner.isVisible()


def test_a_bad_image_does_not_stop_the_series(window, hand, choose, folder):
    (folder / "s0.png").write_bytes((folder / "s1.png").read_bytes()[:200])
    choose(window.commands.open_folder, folder)
    assert "s0.png" in window.banner.text.text()
    hand.keys("1")
    hand.drag((20, 20))
    go_to(hand, 1)
    assert window.document.result and not window.banner.isVisible()
    assert not window.document.project.drawn


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_unicode_is_saved(window, hand, choose, folder, tmp_path):
    odd = save_bands(folder / os.fsdecode(b"gr\xf6\xdfe.png"))
    choose(window.commands.open_folder, folder)
    hand.keys("1")
    hand.drag((20, 20))
    choose(window.commands.save, tmp_path / "p.segproj")
    entry = load_project(tmp_path / "p.segproj").entry
    assert entry.paths == (odd,) and entry.strokes
    go_to(hand, 1)
    assert window.document.result


def test_a_stroke_on_its_way_is_not_lost(window, series):
    toolbox = window.toolbox
    toolbox.draw_class(1)
    for x in (5, 50, 90):
        toolbox.begin((x, 5), False)
        toolbox.finish()
    window.commands.undo.trigger()
    window.document.go_to(1)
    series.settle()
    assert window.document.project.entries[0].strokes.array()[5, [5, 50, 90]].tolist() == [1, 1, 0]


def keep_copy(window, qtbot):
    document = window.document
    qtbot.waitUntil(lambda: not (window.recovery.timer.isActive() or document.clerk.busy))


CRASH = """
import os, sys
from PySide6.QtCore import QLockFile
lock = QLockFile(sys.argv[1])
assert lock.tryLock(0)
os._exit(0)
"""


def test_work_comes_back_after_a_crash_but_not_from_an_open_window(
    window, hand, qtbot, question, choose, tmp_path
):
    choose(window.commands.save, tmp_path / "work.segproj")
    hand.teach()
    keep_copy(window, qtbot)
    (copy,) = recovery.folder().glob("*.segproj")
    qtbot.addWidget(other := Window())
    other.show()
    assert not other.recovery.offer() and not question.asked

    for suffix in (".segproj", ".origin"):  # what a window leaves when its process dies
        shutil.copy(copy.with_suffix(suffix), copy.with_name(f"dead{suffix}"))
    subprocess.run([sys.executable, "-c", CRASH, copy.with_name("dead.lock")], check=True)
    question.answer = "Cancel"
    assert not other.recovery.offer() and question.asked == 1
    question.answer = "Open"
    assert other.recovery.offer()
    qtbot.waitUntil(lambda: other.document.result is not None, timeout=60_000)
    assert_array_equal(Hand(other, None).strokes, hand.strokes)
    assert other.saving.unsaved and other.saving.file == tmp_path / "work.segproj"
    assert other.saving.stamps == window.saving.stamps  # so saving asks no needless question
    question.answer = "Discard"
    assert other.close() and list(recovery.folder().glob("*.segproj")) == [copy]
    window.commands.save.trigger()
    hand.settle()
    keep_copy(window, qtbot)
    assert not list(recovery.folder().iterdir())
