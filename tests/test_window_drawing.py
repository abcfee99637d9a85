"""Drawing, classes and knowledge in the window, by mouse and keys."""

import gc
import os
import subprocess
import sys
import weakref
from dataclasses import replace

import numpy as np
import pytest
from hand import BANDS, Key, Modifier, save_bands
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QToolButton

import segstudio
from segstudio.io.project import load_project
from segstudio.pipeline.segment import run
from segstudio.pipeline.solution import Transfer


@pytest.mark.parametrize("zoom", [1, 3.7])
def test_a_dab_lands_on_its_pixel(window, hand, zoom):
    hand.keys(Key.Key_F6, "2", "[", "[", "[")
    window.viewer.grid.zoom(zoom)
    for hand.pane, (x, y) in ((window.viewer.image, (53, 44)), (window.viewer.result, (66, 35))):
        hand.drag((x, y))
        assert np.argwhere(hand.strokes).tolist() == [[y, x]]
        hand.keys("h")
        assert hand.sees(x, y) == QColor(window.document.styles[1].colour) != hand.sees(x + 1, y)
        hand.undo()
        hand.keys("b")


def test_a_dab_lands_on_its_pixel_on_a_scaled_screen():
    test = f"{__file__}::test_a_dab_lands_on_its_pixel"
    child = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test],
        env={**os.environ, "QT_SCALE_FACTOR": "2"},
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stdout


def test_the_result_follows_each_stroke_and_each_is_one_step(window, hand):
    document = window.document
    for number, x in ((3, 20), (1, 60), (2, 100)):
        hand.keys(str(number))
        hand.drag((x, 20), (x + 3, 40), (x, 60))
        assert window.classes.table.rowCount() == 3
        assert window.classes.table.currentRow() == number - 1
        assert (document.result.labels[hand.strokes == number] == number).all()
    assert np.mean(document.result.labels == np.array([0, 3, 1, 2])[BANDS]) > 0.95
    assert document.history.count() == 3 and window.classes.count.text() == "As drawn"
    hand.undo()
    assert set(np.unique(hand.strokes)) == {0, 1, 3}
    hand.keys("z", held=Modifier.ControlModifier | Modifier.ShiftModifier)
    assert hand.strokes[40, 103] == 2
    hand.keys("u")
    assert window.viewer.mode.currentData() == "uncertainty"
    hand.keys("u", "o")
    assert window.viewer.mode.currentData() == "classes"
    assert window.viewer.result.layer.opacity() == 0


def test_a_message_does_not_move_the_image(window, hand):
    before = hand.spot(20, 20)
    window.document.problem.emit("Something is wrong.")
    assert window.banner.isVisible() and hand.spot(20, 20) == before


def test_pausing(window, hand):
    before = window.document.result
    hand.keys(Key.Key_F6)
    hand.teach()
    assert window.document.result is before and "earlier" in window.viewer.result.title.text()
    hand.keys(Key.Key_F5)
    assert not window.document.outdated
    hand.drag((5, 5))
    hand.keys(Key.Key_F6)
    assert window.document.result.labels[5, 5] == 3


def test_lasso_protection_and_eraser(hand):
    hand.keys(Key.Key_F6, "1")
    hand.drag((20, 20))
    hand.keys("l", "2", "p")
    hand.drag((10, 10), (30, 10), (30, 30), (10, 30))
    assert [hand.strokes[at, at] for at in (8, 12, 20, 28, 32)] == [0, 2, 1, 2, 0]
    hand.keys("p", "b")
    hand.drag((20, 20))
    assert hand.strokes[20, 20] == 2
    hand.keys("e", "]")
    hand.drag((0, 20), (40, 20))
    assert hand.strokes[17:24, 15].tolist() == [2, 0, 0, 0, 0, 0, 2]


def test_a_stroke_shows_while_it_is_drawn_and_escape_drops_it(window, hand):
    hand.keys("3")
    hand.press((10, 40), (50, 40), (90, 40))
    assert hand.sees(30, 40) == QColor(window.document.styles[2].colour)
    hand.keys(Key.Key_Escape)
    hand.release()
    assert not hand.strokes.any() and not window.document.history.count()


def test_space_and_the_pan_tool_move_the_view_and_draw_nothing(window, hand):
    def drag_moves_view():
        before = hand.pane.box.viewRect().left()
        hand.drag((60, 40), (55, 40), (50, 40), (45, 40))
        return window.viewer.result.box.viewRect().left() > before + 5

    hand.keys("b")
    QTest.mouseMove(window.windowHandle(), hand.spot(60, 40))
    QTest.keyPress(window.windowHandle(), Key.Key_Space)
    assert drag_moves_view()
    QTest.keyRelease(window.windowHandle(), Key.Key_Space)
    hand.keys("h")
    assert drag_moves_view() and not hand.strokes.any()
    hand.keys("b")
    assert not drag_moves_view() and hand.strokes.any()


def test_adding_and_naming_a_class(window, hand, qtbot):
    hand.click(window.classes.add)
    hand.select(4)
    hand.keys(Key.Key_F2, *"blue 1", Key.Key_Return)  # none of these keys takes a tool
    qtbot.waitUntil(lambda: window.document.styles[3].name == "blue 1")
    hand.drag((5, 5))
    assert hand.strokes[5, 5] == 4
    hand.keys("9")
    assert window.toolbox.number == 4
    for _ in range(3):
        hand.undo()
    assert len(window.document.styles) == window.toolbox.number == 3


def test_a_new_result_leaves_a_half_typed_name_alone(window, hand):
    hand.select(2)
    hand.keys(Key.Key_F2, *"por")
    window.settings.seed.setValue(4)
    hand.settle()
    assert window.classes.table.findChild(QLineEdit).text() == "por"


@pytest.mark.parametrize("drawn", [False, True])
def test_merging_and_deleting(window, hand, drawn):
    document, panel = window.document, window.classes
    if drawn:
        hand.teach()
    before, colours = document.project, [style.colour for style in document.styles]
    hand.select(1)
    panel.targets.aboutToShow.emit()
    panel.targets.actions()[0].trigger()
    hand.settle()
    assert np.mean(document.result.labels == np.array([0, 1, 1, 2])[BANDS]) > 0.9
    assert [style.colour for style in document.styles] == colours[1:]
    hand.undo()
    assert document.project.content == before.content
    hand.select(2)
    hand.click(panel.delete)
    assert panel.table.rowCount() == 2 and not hand.strokes[BANDS == 2].any()
    assert document.result.labels[40, [20, 100]].tolist() == [1, 2]


def test_a_clustered_result_can_be_corrected(window, hand):
    window.commands.drawing.result_as_strokes.trigger()
    hand.keys("2")
    hand.drag((3, 3))
    labels = window.document.result.labels
    assert labels[3, 3] == 2 and np.mean(labels == BANDS) > 0.95


def test_excluding(window, hand, choose, tmp_path):
    document = window.document
    hand.keys("r")
    hand.drag((0, 0), (10, 30), (19, 79))
    assert_allclose(document.result.fractions, [0.2, 0.4, 0.4], atol=0.01)
    assert (document.result.labels == 0).sum() == 20 * 80
    hand.drag((0, 0), (19, 9), held=Modifier.ShiftModifier)
    hand.keys("e")
    hand.drag((10, 40))
    hand.keys("x")
    hand.drag((90, 10), (110, 10), (100, 30))
    choose(window.commands.open, save_bands(tmp_path / "next.png", 9))
    labels = document.result.labels
    assert [labels[5, 5], labels[40, 10], labels[60, 10], labels[15, 100]] == [1, 1, 0, 0]
    QTest.mouseMove(window.windowHandle(), hand.spot(10, 60))
    assert "excluded" in window.status.pixel.text()
    hand.keys("r")
    hand.drag((0, 0), (119, 79))
    assert "all of it is excluded" in window.banner.text.text()


def test_strokes_as_files_and_as_truth(window, hand, choose, tmp_path):
    commands, document = window.commands, window.document
    hand.teach()
    drawn = hand.strokes
    choose(commands.export_strokes, tmp_path / "drawn")
    assert_array_equal(Image.open(tmp_path / "drawn.png"), drawn)
    for action, pixels in (
        (commands.drawing.strokes_as_truth, np.count_nonzero(drawn)),
        (commands.drawing.result_as_truth, drawn.size),
    ):
        action.trigger()
        hand.settle()
        assert (document.scores.pixels, document.scores.error) == (pixels, 0)
    commands.drawing.clear_strokes.trigger()
    choose(commands.import_strokes, tmp_path / "bands.png")
    assert window.banner.isVisible() and not hand.strokes.any()
    choose(commands.import_strokes, tmp_path / "drawn.png")
    assert_array_equal(hand.strokes, drawn)


def test_strokes_are_never_lost_silently(window, hand, choose, question, tmp_path, monkeypatch):
    document, other = window.document, save_bands(tmp_path / "other.png", 9)
    hand.teach()
    drawn, question.answer = hand.strokes, "Cancel"
    choose(window.commands.open, other)
    assert not window.close() and question.asked == 2
    question.answer = "Save"
    for target, left in ((tmp_path / "no" / "s", False), (tmp_path / "s", True)):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, at=target: (str(at), ""))
        window.files.open(other)
        hand.settle()
        assert (document.project.entry.paths[0] == other) == left != hand.strokes.any()
    assert_array_equal(load_project(tmp_path / "s.segproj").strokes.array(), drawn)
    hand.teach()
    choose(window.commands.save_knowledge, tmp_path / "known.json")
    question.asked = 0
    assert window.close() and not question.asked


def test_the_knowledge_panel(window, hand, choose, tmp_path):
    hand.keys(Key.Key_F9)
    panel, viewer, numbers = window.knowledge, window.viewer, np.array([0, 3, 1, 2])[BANDS]
    assert "No knowledge" in panel.sources.text()
    segstudio.learn(save_bands(tmp_path / "<i>.png", 5), labels=numbers).save(tmp_path / "k.json")
    choose(window.commands.load_knowledge, tmp_path / "k.json")
    assert "<i>.png" in panel.sources.text() and panel.table.item(2, 1).text() == "33.3%"
    assert not window.classes.delete.isEnabled() and "knowledge" in window.classes.merge.toolTip()
    hand.click(window.classes.add)
    assert window.classes.delete.isEnabled()

    hand.click(panel.compare, panel.compare.rect().center() / 3)
    for method in ("auto", "kt-mec"):
        window.settings.method.setCurrentIndex(window.settings.method.findData(method))
        hand.settle()
        assert viewer.baseline.isVisible() and "differ" in panel.verdict.text()
        assert np.mean(viewer.baseline.layer.image == numbers) > 0.95
    viewer.grid.zoom(3)
    assert_allclose(viewer.baseline.box.viewRange(), viewer.result.box.viewRange(), atol=1)
    window.commands.remove_knowledge.trigger()
    assert not viewer.baseline.isVisible()


def test_a_result_with_a_transfer_and_no_objective(window, hand, choose, tmp_path, monkeypatch):
    hand.keys(Key.Key_F9)
    transfer = Transfer(gain=1.2, offset=30, drift=0.8, fit=0.97)

    def run_with_transfer(task, progress, preview):
        result = run(task, progress)
        return replace(result, solution=replace(result.solution, transfer=transfer, objective=[]))

    monkeypatch.setattr("segstudio.pipeline.series.run", run_with_transfer)
    segstudio.learn(tmp_path / "bands.png", classes=3).save(tmp_path / "k.json")
    choose(window.commands.load_knowledge, tmp_path / "k.json")
    assert str(transfer) in window.knowledge.transfer.text()
    assert window.plots.histogram.isVisible() and not window.plots.convergence.isVisible()


def test_first_strokes_can_correct_the_clusters_that_they_replace(window, hand):
    hand.keys("2")
    hand.drag((36, 20), (36, 22))
    assert window.banner.keep.isVisible()
    hand.click(window.banner.keep)
    labels = window.document.result.labels
    assert labels[20, 36] == 2 and np.mean(labels == BANDS) > 0.97
    assert not window.banner.keep.isVisible()
    hand.undo()
    assert window.banner.keep.isVisible()
    hand.teach()
    assert not window.banner.keep.isVisible()


def test_a_result_that_arrives_leaves_a_half_typed_number_alone(window, hand):
    window.classes.count.setFocus()
    window.classes.count.selectAll()
    hand.keys("2")
    window.settings.seed.setValue(1)
    hand.settle()
    hand.keys(Key.Key_Return)
    assert window.document.project.recipe.classes == 2


def test_tab_stops_only_at_what_can_be_seen(window, hand):
    for _ in range(25):
        hand.keys(Key.Key_Tab)
        focused = window.focusWidget()
        assert window.rect().contains(focused.mapTo(window, focused.rect().center()))


def test_the_map_of_a_class_that_is_gone_is_not_made(window, hand, monkeypatch):
    window.viewer.mode.setCurrentIndex(window.viewer.mode.findData(2))
    hand.settle()
    monkeypatch.setattr("segstudio.gui.overlays.Map", None)
    window.classes.count.setValue(2)
    hand.settle()
    assert_array_equal(window.viewer.result.layer.image, window.document.result.labels)


def test_a_class_is_removed_aside_and_later_edits_are_kept(window, hand):
    document = window.document
    hand.teach()
    window.classes.delete.click()
    window.commands.undo.trigger()  # takes back the removal, not the last stroke
    hand.settle()
    assert document.project.strokes.numbers == {1, 2, 3}
    hand.select(1)
    window.classes.delete.click()
    window.classes.table.item(2, 1).setText("bright")
    hand.settle()
    assert document.project.strokes.numbers == {1, 2} and document.styles[1].name == "bright"


def test_switches_join_the_toolbar_only_while_they_matter(window, hand):
    def shown():
        QApplication.processEvents()
        buttons = window.commands.tools_bar.findChildren(QToolButton)
        return {button.defaultAction() for button in buttons if button.isVisible()}

    commands, usual = window.commands, shown()
    hand.keys("p", Key.Key_F6)
    assert shown() - usual == {commands.drawing.protect, commands.live, commands.run}
    hand.keys("p", Key.Key_F6)
    assert shown() == usual


def test_an_image_that_is_left_is_freed_without_the_collector(window, hand, choose, tmp_path):
    """The window freezes long-lived objects, so a cycle around an image would keep it for good."""
    gc.disable()
    try:
        hand.keys(Key.Key_F9)
        window.commands.measure.trigger()
        hand.teach()
        hand.keys("u")
        image = weakref.ref(window.document.project.image)
        choose(window.commands.open, save_bands(tmp_path / "next.png", 1))
        assert image() is None
    finally:
        gc.enable()
