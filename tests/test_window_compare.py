"""The window in which runs are compared."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image as Picture
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from scenes import painted, phases

import segstudio
from segstudio.about import About
from segstudio.experiment import Noise
from segstudio.experiment.noise import save_image
from segstudio.experiment.records import matched
from segstudio.gui.compare.views import DISAGREEMENT, ERRORS, SWIPE
from segstudio.image import Image
from segstudio.methods import FCM, METHODS
from segstudio.pipeline.edits import with_recipe

TRUTH = phases(0, shape=(40, 56), grain=4)
IMAGE = painted(TRUTH, noise=20)


@pytest.fixture
def compare(window, settle, tmp_path):
    for name, array in (("a.png", IMAGE), ("t.png", TRUTH)):
        Picture.fromarray(array).save(tmp_path / name)
    window.classes.count.setValue(3)
    window.files.open(tmp_path / "a.png")
    settle()
    window.files.load_truth(tmp_path / "t.png")
    window.compare.runs.trigger()
    settle()
    return window.compare


class Press:
    """A button, as the action that `choose` expects."""

    def __init__(self, widget, how="click"):
        self.isEnabled, self.trigger = widget.isEnabled, getattr(widget, how)


def use(window, settle, **changes):
    window.document.edit("", lambda project: with_recipe(project, **changes))
    settle()


def click(table, row, column):
    spot = table.visualRect(table.model().index(row, column)).center()
    QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=spot)


def test_runs_are_listed_restored_and_not_held(window, compare, settle):
    first, labels = weakref.ref(window.document.result), window.document.result.labels.copy()
    use(window, settle, method=FCM(m=3))
    table = compare.window.runs.table
    assert [table.item(1, n).text() for n in (1, 2)] == ["2. fcm", "m=3 classes=3"]
    assert table.item(0, 3).text() == f"{segstudio.score(labels, TRUTH).error:.2%}"
    gc.collect()
    assert first() is None
    click(table, 0, 1)
    settle()
    assert_array_equal(window.document.result.labels, labels)
    assert table.rowCount() == 2
    window.document.step(-1)
    assert window.document.project.recipe.method == FCM(m=3)


def test_all_methods_fill_the_grid_and_its_views(window, compare, settle, choose, tmp_path):
    use(window, settle, method="fcm", features="value")
    compare.try_all.trigger()
    settle()
    views, records = compare.window.runs.views, list(compare.log.records.values())
    tried = {record.project.recipe.method.name: record for record in records}
    assert set(tried) == {name for name, method in METHODS.items() if not method.source}
    assert "'gabor'" in tried["drcc"].problem
    errors = [record.scores["error"] for record in compare.log.pinned]
    assert len(views.shown) == 6 and errors == sorted(errors)
    views.grid.zoom(3)
    assert len({round(pane.box.viewRect().center().x()) for pane in views.grid.panes[:6]}) == 1

    best, other = views.shown[0].layer, views.shown[5].layer
    views.mode.setCurrentIndex(ERRORS)
    assert views.shown[0].layer.mean() == pytest.approx(errors[0])
    views.second.setCurrentIndex(5)
    views.mode.setCurrentIndex(DISAGREEMENT)
    assert_array_equal(views.shown[0].layer, best != other)
    views.mode.setCurrentIndex(SWIPE)
    views.swipe.setValue(250)
    assert_array_equal(views.shown[0].layer, np.hstack([best[:, :14], other[:, 14:]]))
    choose(Press(compare.window.runs.export), tmp_path / "figure.png")
    assert Picture.open(tmp_path / "figure.png").width > 500


def test_colours_are_matched():
    renamed = np.array([0, 3, 1, 2], np.uint8)[TRUTH]
    split = renamed.copy()
    split[:3] = 4
    (_, second, third), truth = matched([TRUTH, renamed, split], 4 - TRUTH)
    assert_array_equal([second, truth], [TRUTH, TRUTH])
    assert_array_equal(third, np.where(split == 4, 4, TRUTH))


def test_a_tuned_cell_is_applied_and_labelled(window, compare, settle):
    use(window, settle, method="fcm")
    compare.tune.trigger()
    tab = compare.window.tune
    tab.axes[0][1].setText("")
    settle()
    assert not tab.start.isEnabled() and "empty" in tab.size_note.text()
    tab.axes[0][1].setText("1.5, 3")
    tab.axes[1][1].setText("0:1:0.5")
    settle()
    tab.start.click()
    settle()
    wanted = segstudio.tune(IMAGE, "fcm", {"smoothness": [0, 0.5, 1], "m": [1.5, 3]}, TRUTH)
    assert_array_equal(tab.tuning.scores, wanted.scores)
    assert tab.map.cells.index(2, 1).data().endswith(f"{wanted.scores[2, 1]:.4g}")
    click(tab.map, 1, 0)
    settle()
    assert 1 - window.document.scores.error == wanted.scores[1, 0]
    assert compare.log.find(window.document.project).tuned == "tuned on the truth"


def test_without_a_number_of_classes_the_truth_gives_it(window, compare, settle, tmp_path):
    Picture.fromarray(np.minimum(TRUTH, 2)).save(tmp_path / "two.png")
    window.files.load_truth(tmp_path / "two.png")
    use(window, settle, method="fcm", classes=None)
    compare.tune.trigger()
    tab = compare.window.tune
    tab.axes[1][1].setText("0")
    settle()
    tab.start.click()
    settle()
    assert len(window.document.result.classes) == 3 and tab.tuning.best.classes == 2


def test_the_window_gives_the_table_of_the_api(compare, settle, choose, tmp_path):
    compare.experiment.trigger()
    tab = compare.window.experiment
    tab.methods["auto"].click()
    tab.methods["kt-mec"].click()
    tab.levels.setText("0, 0.1")
    tab.seeds.setValue(2)
    settle()
    assert "needs a source" in tab.plan.text() and not tab.start.isEnabled()
    choose(tab.open_source, tmp_path / "a.png")
    assert "16 runs" in tab.plan.text() and "copy of the target" in tab.plan.text()
    tab.start.click()
    assert not tab.start.isEnabled()
    settle()
    methods = ["fcm", "pcm", "mec", "kt-mec"]
    wanted = segstudio.compare(IMAGE, TRUTH, methods=methods, noise=[0, 0.1], seeds=2, source=IMAGE)
    shown = [[tab.outcome.summary.item(row, n).text() for n in range(3)] for row in range(4)]
    assert shown == wanted.table().rows
    tab.outcome.measure.setCurrentIndex(tab.outcome.measure.findData("nmi"))
    choose(Press(tab.outcome.export), tmp_path / "out")
    assert "NMI" in (tmp_path / "out/figure.svg").read_text(encoding="utf-8")
    assert segstudio.rerun(tmp_path / "out").table() == wanted.table()


def test_run_pressed_right_after_typing_runs_what_was_typed(compare, settle):
    compare.experiment.trigger()
    tab = compare.window.experiment
    settle()
    tab.seeds.setValue(1)
    tab.levels.setText("0.3")
    tab.start.click()
    settle()
    assert [run.case for run in tab.outcome.comparison.runs] == ["0.3"] * 4


def test_a_noisy_copy_joins_the_project(window, compare, settle, choose, tmp_path):
    compare.add_noise.trigger()
    choose(Press(compare.noise_dialog, "accept"), tmp_path / "noisy.tif")
    project = window.document.project
    assert_array_equal(project.image.pixels, Noise().added_to(Image.from_array(IMAGE)).pixels)
    assert project.current == 1 and window.document.scores
    click(compare.window.runs.table, 0, 1)
    settle()
    assert window.document.project.image.name == "a.png"


@pytest.mark.parametrize(("bands", "slices"), [(1, 1), (3, 1), (5, 1), (1, 4), (2, 2)])
def test_noisy_copies_read_back(bands, slices, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 9000, (40, 56, bands), np.uint16)
    image = Image.from_array(pixels, valid=TRUTH > 1, about=About(slices=slices))
    save_image(tmp_path / "n.tif", image)
    read = segstudio.read_image(tmp_path / "n.tif")
    assert read.about.slices == slices
    assert_array_equal(read.valid, image.valid)
    assert_array_equal(read.pixels[read.valid], pixels[read.valid])


def test_the_source_of_an_experiment_gets_the_chosen_bands(
    window, compare, settle, choose, tmp_path
):
    Picture.fromarray(np.dstack([IMAGE, IMAGE // 2, 255 - IMAGE])).save(tmp_path / "rgb.png")
    choose(window.commands.open, tmp_path / "rgb.png")
    window.document.edit("Bands", lambda project: with_recipe(project, bands=(1, 2)))
    compare.experiment.trigger()
    tab = compare.window.experiment
    choose(tab.open_source, tmp_path / "rgb.png")
    assert "uses the source, rgb.png" in tab.plan.text() and tab.start.isEnabled()
