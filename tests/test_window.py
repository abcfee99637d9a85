"""The window, used as a person would use it."""

import threading

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QColor, QDropEvent
from PySide6.QtWidgets import QColorDialog, QLineEdit

import segstudio
from segstudio.cli import main
from segstudio.pipeline import series

ALLOY, NOISY = segstudio.sample("alloy"), segstudio.sample("alloy-noisy")
LEFT = Qt.MouseButton.LeftButton


def pick(combo, key):
    assert combo.findData(key) >= 0
    combo.setCurrentIndex(combo.findData(key))


def enter(qtbot, line, text):
    line.selectAll()
    qtbot.keyClicks(line, text)
    qtbot.keyClick(line, Qt.Key.Key_Return)


def click_cell(qtbot, table, row, column):
    qtbot.mouseClick(
        table.viewport(), LEFT, pos=table.visualItemRect(table.item(row, column)).center()
    )


@pytest.fixture
def opened(window, settle):
    window.welcome.samples.menu().actions()[0].trigger()
    settle()
    return window


def test_the_whole_story(window, qtbot, settle, choose, tmp_path, monkeypatch):
    commands, document, table = window.commands, window.document, window.classes.table
    assert window.welcome.isVisible()
    window.classes.count.setValue(3)
    choose(commands.open, ALLOY.image)
    window.docks.research.trigger()
    settle()
    assert table.rowCount() == 3
    assert window.scores.overall.item(0, 0).text().startswith("Partition coefficient")
    assert_allclose(window.plots.profile.centres, [40, 125, 200], atol=8)

    choose(commands.load_truth, ALLOY.truth)
    error = segstudio.score(document.result.labels, ALLOY.truth).error
    assert f"{error:.2%}" in window.scores.headline.text()
    assert window.viewer.truth.isVisible()

    table.editItem(table.item(0, 1))
    enter(qtbot, table.findChild(QLineEdit), "<b>Pore</b>")
    qtbot.waitUntil(lambda: document.styles[0].name == "<b>Pore</b>")
    monkeypatch.setattr(QColorDialog, "getColor", lambda *_: QColor("#112233"))
    click_cell(qtbot, table, 0, 0)
    qtbot.mouseClick(window.classes.colour, LEFT)
    choose(commands.save_knowledge, tmp_path / "alloy")

    choose(commands.open, NOISY.image)
    assert not window.viewer.truth.isVisible()
    choose(commands.load_knowledge, tmp_path / "alloy.json")
    pick(window.settings.method, "kt-mec")
    window.settings.smoothness.setValue(10)
    choose(commands.load_truth, NOISY.truth)
    assert document.scores.error < 0.04
    assert table.item(0, 1).text() == "<b>Pore</b>"
    assert [table.item(row, 3).text() for row in range(3)] == ["1", "2", "3"]

    for action, name in zip(commands.export.actions(), ("l.png", "o.png", "m.tif"), strict=False):
        choose(action, tmp_path / name)
    labels = Image.open(tmp_path / "l.png")
    assert_array_equal(labels, document.result.labels)
    assert labels.getpalette()[3:6] == [0x11, 0x22, 0x33]
    assert Image.open(tmp_path / "o.png").mode == "RGB"
    assert tifffile.imread(tmp_path / "m.tif").shape == (3, 320, 384)
    commands.recent.aboutToShow.emit()
    commands.recent.actions()[1].trigger()
    settle()
    assert document.result.image.name == "alloy.png"


@pytest.mark.parametrize("method", ["auto", "kmeans", "fcm", "npcm", "mec", "frfcm"])
def test_all_three_interfaces_give_the_same_labels(opened, settle, tmp_path, method):
    pick(opened.settings.method, method)
    settle()
    out = tmp_path / "l.png"
    assert (
        main(["segment", str(ALLOY.image), "--classes", "3", "--method", method, "-o", str(out)])
        == 0
    )
    wanted = segstudio.segment(ALLOY.image, 3, method=method).labels
    assert_array_equal(opened.document.result.labels, wanted)
    assert_array_equal(Image.open(out), wanted)


def test_parameters_rerun_undo_and_reset(opened, qtbot, settle):
    pick(opened.settings.method, "fcm")
    editor = opened.settings.form.editors["m"]
    assert "blends" in editor.toolTip()
    for act, m in (
        (lambda: enter(qtbot, editor, "1.5"), 1.5),
        (opened.settings.reset.click, 2),
        (opened.commands.undo.trigger, 1.5),
    ):
        act()
        settle()
        assert opened.document.result.recipe.method.m == m == float(editor.text())


def test_views(opened, settle):
    viewer, result = opened.viewer, opened.document.result
    assert_array_equal(viewer.result.layer.image, result.labels)
    viewer.opacity.setValue(80)
    assert viewer.result.layer.opacity() == pytest.approx(0.8)
    viewer.outlines.click()
    settle()
    assert 0 < np.mean(viewer.result.layer.image > 0) < 0.3
    pick(viewer.mode, 1)
    settle()
    assert_allclose(viewer.result.layer.image / 255, result.memberships[..., 1], atol=0.01)
    pick(viewer.mode, "errors")
    settle()
    assert viewer.result.layer.image.mean() == pytest.approx(opened.document.scores.error)
    viewer.grid.zoom(4)
    assert_allclose(viewer.image.box.viewRange(), viewer.truth.box.viewRange(), atol=1)
    assert viewer.truth.box.viewRect().width() < 200


def test_a_dropped_image_is_upright_and_in_contrast(window, settle, tmp_path):
    image = np.full((40, 90), 26000, np.uint16)
    image[:10, 65:] = 35000
    Image.fromarray(image).save(tmp_path / "marked.png")
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(tmp_path / "marked.png")])
    window.classes.count.setValue(2)
    window.dropEvent(
        QDropEvent(
            QPointF(), Qt.DropAction.CopyAction, dropped, LEFT, Qt.KeyboardModifier.NoModifier
        )
    )
    settle()
    pane = window.viewer.image
    mark, rest = (pane.box.mapViewToScene(QPointF(x, y)) for x, y in ((70.5, 5.5), (20, 30)))
    assert mark.x() > rest.x() and mark.y() < rest.y()
    shot = pane.view.grab().toImage()
    assert [shot.pixelColor(spot.toPoint()).red() for spot in (mark, rest)] == [255, 0]
    pane.view.scene().sigMouseMoved.emit(mark)
    assert all(part in window.status.pixel.text() for part in ("x 70, y 5", "35000", "Class 2"))


def test_bad_input_gets_a_message_and_changes_nothing(opened, qtbot, settle, choose, tmp_path):
    (tmp_path / "text.png").write_text("not found")
    Image.new("L", (8, 5)).save(tmp_path / "small.png")
    segstudio.learn(segstudio.sample("fields").image, classes=4).save(tmp_path / "colour.json")
    pick(opened.settings.method, "fcm")
    settle()
    commands, document = opened.commands, opened.document
    before = document.project, document.result
    for act, message in (
        (lambda: choose(commands.open, tmp_path / "text.png"), "text.png"),
        (lambda: choose(commands.load_truth, tmp_path / "small.png"), "8 x 5"),
        (lambda: choose(commands.load_knowledge, tmp_path / "colour.json"), "3 band"),
        (lambda: choose(commands.export.actions()[0], ALLOY.image), "open as an input"),
        (lambda: enter(qtbot, opened.settings.form.editors["m"], "0.8"), "above 1"),
    ):
        act()
        assert opened.banner.isVisible() and message in opened.banner.text.text()
        assert (document.project, document.result) == before
    assert opened.settings.form.editors["m"].text() == "2"


def test_a_failed_run_keeps_the_last_result(window, settle, choose):
    window.classes.count.setValue(3)
    choose(window.commands.open, ALLOY.truth)
    result = window.document.result
    window.classes.count.setValue(5)
    settle()
    assert "only 3 distinct values" in window.banner.text.text()
    assert window.document.result is result
    assert "earlier settings" in window.viewer.result.title.text()
    window.commands.undo.trigger()
    assert not window.banner.isVisible() and window.commands.save_knowledge.isEnabled()


@pytest.fixture
def endless(opened, qtbot, monkeypatch):
    """Start a run that ends only when it is interrupted; give the threads that it ran on."""
    threads = []

    def run(task, progress, preview):
        threads.append(threading.current_thread())
        for _ in range(6000):
            progress(0.5, "Fitting")
            threading.Event().wait(0.01)

    monkeypatch.setattr(series, "run", run)
    opened.settings.seed.setValue(1)
    qtbot.waitUntil(lambda: bool(threads) and opened.status.activity.cancel.isVisible())
    monkeypatch.undo()
    return threads


def test_cancel_then_run_again(opened, endless, qtbot, settle):
    assert endless != [threading.main_thread()]
    assert opened.status.activity.bar.value() == 500
    qtbot.mouseClick(opened.status.activity.cancel, LEFT)
    assert opened.document.result.recipe.seed == 0
    opened.commands.run.trigger()
    settle()
    assert opened.document.result.recipe.seed == 1


def test_a_first_run_says_that_it_compiles(opened, endless, qtbot):
    opened.document.compiling.emit()
    with qtbot.waitSignal(opened.document.worker.progressed):
        pass
    qtbot.waitUntil(lambda: opened.status.activity.text.text().startswith("Compiling"))


def test_a_change_replaces_the_running_job(opened, endless, settle):
    for seed in (2, 3, 4):
        opened.settings.seed.setValue(seed)
    settle()
    assert opened.document.result.recipe.seed == 4


def test_closing_during_a_run(opened, endless):
    assert opened.close()
    assert opened.document.worker.isFinished()
