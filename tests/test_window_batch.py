"""Running a series from the window, and reviewing it."""

import csv
import threading

import numpy as np
import pytest
from hand import BANDS, Key, Modifier, save_bands
from numpy.testing import assert_array_equal
from PIL import Image
from PySide6.QtCore import QPointF

from segstudio.batch import run as batch_module
from segstudio.cli import main
from segstudio.gui.batch import time_left

COUNT = 7


@pytest.fixture
def folder(window, hand, choose, tmp_path):
    """Image 3 is cut short, and image 5 lacks its bright class."""
    (folder := tmp_path / "series").mkdir()
    for number in range(1, COUNT + 1):
        save_bands(folder / f"s{number}.png", number)
    (folder / "s3.png").write_bytes((folder / "s3.png").read_bytes()[:300])
    values = np.array(Image.open(folder / "s5.png"))
    values[:, 80:] = values[:, 40:80]
    Image.fromarray(values).save(folder / "s5.png")
    choose(window.commands.open_folder, folder)
    hand.keys("b", held=Modifier.ControlModifier)
    return folder


def column(window, name):
    rows = window.batch_panel.table.rows
    return [rows.index(row, rows.columns.index(name)).data() for row in range(rows.rowCount())]


def written(folder, number):
    return np.array(Image.open(folder / "results" / f"s{number}-labels.png"))


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_run_review_correct_and_rerun(window, hand, folder, choose, tmp_path):
    panel, document = window.batch_panel, window.document
    hand.select(1)
    hand.keys(Key.Key_F2, *"pore", Key.Key_Return)
    hand.click(panel.run)
    assert "6 of 7 images done" in panel.summary.text() and "1 failed" in panel.summary.text()
    assert column(window, "Image")[:2] == ["s3.png", "s5.png"]
    assert "cut short" in column(window, "Flags")[0] and "no Class 3" in column(window, "Flags")[1]
    assert sorted(panel.plot.flagged.getData()[0]) == [3, 5]
    assert table(folder / "results" / "fractions.csv")[0]["name"] == "pore"

    hand.click(
        panel.table.viewport(), panel.table.visualRect(panel.table.rows.index(1, 0)).center()
    )
    assert document.project.entry.name == "s5.png" and not window.batch.outdated
    assert_array_equal(document.result.labels, written(folder, 5))
    spot = panel.plot.mapFromScene(panel.plot.getViewBox().mapViewToScene(QPointF(2, 10)))
    hand.click(panel.plot.viewport(), spot)
    assert document.project.entry.name == "s2.png"
    assert panel.table.currentIndex().data() == "s2.png"

    hand.keys("1")
    hand.drag((100, 40))
    assert panel.run.text() == "Rerun all with the changes"
    others = (folder / "results" / "s4-labels.png").stat().st_mtime_ns
    hand.click(panel.alone)
    assert written(folder, 2)[40, 100] == 1 and "6 of 7" in panel.summary.text()
    assert (folder / "results" / "s4-labels.png").stat().st_mtime_ns == others
    hand.click(panel.run)
    for number in (2, 4):
        document.go_to(number - 1)
        hand.settle()
        assert_array_equal(document.result.labels, written(folder, number))

    choose(window.commands.save, tmp_path / "p.segproj")
    assert main(["batch", str(tmp_path / "p.segproj"), "-o", str(tmp_path / "again")]) == 1
    assert table(tmp_path / "again" / "fractions.csv") == table(
        folder / "results" / "fractions.csv"
    )


def test_a_batchs_settings_open_with_its_folder_and_review(window, hand, folder, choose, tmp_path):
    panel, elsewhere = window.batch_panel, tmp_path / "elsewhere"
    assert main(["batch", str(folder), "--classes", "3", "-o", str(elsewhere)]) == 1
    before = {path: path.stat().st_mtime_ns for path in elsewhere.rglob("*")}
    window.docks.named["Batch"].hide()
    choose(window.commands.open, elsewhere / "settings.segproj")
    assert panel.isVisible() and panel.folder.text() == str(elsewhere) and panel.links.isVisible()
    assert column(window, "Image")[:2] == ["s3.png", "s5.png"] and window.batch.up_to_date
    assert {path: path.stat().st_mtime_ns for path in elsewhere.rglob("*")} == before

    hand.keys("1")
    hand.drag((100, 40))
    choose(window.commands.save, tmp_path / "p.segproj")  # not over the batch's own file
    choose(window.commands.open, tmp_path / "p.segproj")
    assert window.batch.outdated and "6 of 7" in panel.summary.text()
    panel.run.setFocus()
    hand.keys(Key.Key_Return)
    assert window.batch.up_to_date


def test_classes_that_a_batch_learned_give_way_to_new_settings(window, hand, folder):
    for count in (3, 2):
        window.classes.count.setValue(count)
        hand.click(window.batch_panel.run)
        assert window.classes.count.value() == len(window.batch.review.classes) == count
        assert_array_equal(window.document.result.labels, written(folder, 1))
    assert window.classes.merge.isEnabled() and not window.saving.unsaved


def test_truths_give_scores(window, hand, folder, choose, tmp_path):
    (truths := tmp_path / "truths").mkdir()
    for number in (1, 5):
        Image.fromarray(BANDS.astype(np.uint8)).save(truths / f"s{number}_mask.png")
    choose(window.commands.load_truths, truths)
    choose(window.commands.save, tmp_path / "p.segproj")
    choose(window.commands.open, tmp_path / "p.segproj")
    hand.teach()
    hand.click(window.batch_panel.run)
    errors = dict(zip(column(window, "Image"), column(window, "Error"), strict=True))
    assert errors["s1.png"] == f"{window.document.scores.error:.2%}" and errors["s2.png"] == "–"
    assert float(errors["s5.png"][:-1]) == pytest.approx(33.3, abs=1)


def test_the_window_works_during_a_batch_which_can_be_cancelled_and_resumed(
    window, hand, folder, qtbot, question, monkeypatch
):
    attempt, panel = batch_module.attempt, window.batch_panel

    def stuck_at_the_last(job, progress, **options):
        while job.stem == f"s{COUNT}" and not threading.Event().wait(0.01):
            progress(0.5, "")
        return attempt(job, progress, **options)

    monkeypatch.setattr(batch_module, "attempt", stuck_at_the_last)
    panel.run.click()
    qtbot.waitUntil(lambda: str(window.batch.review).startswith("5 of"), timeout=60_000)
    assert panel.run.text() == "Cancel" and panel.bar.value() > 500
    window.document.go_to(1)
    qtbot.waitUntil(lambda: not window.document.outdated, timeout=60_000)
    question.answer = "No"
    assert not window.close() and window.batch.running
    hand.click(panel.run)
    assert panel.run.text() == "Run the rest"
    monkeypatch.setattr(batch_module, "attempt", attempt)
    hand.click(panel.run)
    assert window.batch.review.redone == 2 and window.batch.up_to_date  # the last and the bad one


def test_a_folder_that_cannot_be_written_gets_a_message(window, hand, folder):
    window.batch_panel.folder.setFocus()
    window.batch_panel.folder.selectAll()
    hand.keys(*"s1.png", Key.Key_Return)
    hand.click(window.batch_panel.run)
    assert "as the output folder" in window.banner.text.text() and not window.batch.running


def test_time_left():
    assert list(map(time_left, (0.2, 200, 7200))) == ["1 s left", "3 min left", "2.0 h left"]
