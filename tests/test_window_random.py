"""A seeded run of random actions, most of them made before the last one's work has ended."""

import os
import random
from pathlib import Path

import numpy as np
import tifffile
from hand import BANDS, save_bands
from numpy.testing import assert_array_equal
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

from segstudio.gui.toolbox import Tool
from segstudio.io.project import load_project
from segstudio.io.project_images import opened, read_entry
from segstudio.pipeline.segment import run
from segstudio.pipeline.series import Teacher

SEED, STEPS = (
    int(os.environ.get(f"SEGSTUDIO_{name}", usual)) for name, usual in (("SEED", 0), ("STEPS", 60))
)


def actions(window, rng, folder):
    toolbox, commands = window.toolbox, window.commands

    def draw():
        toolbox.draw_class(rng.randint(1, 4))
        toolbox.take(rng.choice([Tool.BRUSH] * 6 + list(Tool)[2:]))
        start = rng.uniform(-5, 125), rng.uniform(-5, 85)
        toolbox.begin(start, rng.random() < 0.1)
        for _ in range(3):
            toolbox.move(tuple(at + rng.uniform(-15, 15) for at in start))
        toolbox.finish()

    def pick(combo, keys=None):
        index = combo.findData(rng.choice(keys)) if keys else rng.randrange(combo.count() or 1)
        if combo.isEnabled():
            combo.setCurrentIndex(index)
            combo.activated.emit(index)

    triggered = [
        *[commands.undo, commands.steps[0]] * 3,
        *(commands.redo, commands.cancel, commands.run, commands.live, commands.save),
        *(commands.measure, commands.remove_image, commands.remove_truth, window.docks.research),
        *(commands.remove_knowledge, *commands.steps, *commands.slice_steps),
        *(commands.drawing.result_as_truth, commands.drawing.result_as_strokes),
        *(commands.drawing.clear_strokes, commands.drawing.clear_exclusion),
        *(commands.drawing.protect, commands.drawing.strokes_as_truth, commands.batch),
        *(commands.save_knowledge, commands.export_strokes, commands.exports["labels"]),
        *(commands.exports["overlay"], window.viewer.show_image, window.viewer.show_strokes),
    ]
    buttons = (
        window.classes.delete,
        window.viewer.outlines,
        window.knowledge.compare,
        window.batch_panel.run,
        window.classes.add,
        window.scores.void,
    )
    banner = window.banner
    passing = (banner.keep, banner.apply, banner.forget, banner.dismiss, window.batch_panel.alone)

    def press_what_is_offered():
        if shown := [button for button in passing if button.isVisible()]:
            rng.choice(shown).click()

    def merge():
        window.classes.targets.aboutToShow.emit()
        if window.classes.merge.isEnabled():
            rng.choice(window.classes.targets.actions()).trigger()

    def rename():
        table = window.classes.table
        if table.rowCount():
            table.item(rng.randrange(table.rowCount()), 1).setText(rng.choice(["pore", "<b>", ""]))

    def type_pixel_size():
        if (line := window.image.pixel_size).isEnabled():
            line.setText(rng.choice(["0.5", "2", "", "-1"]))
            line.setModified(True)
            line.editingFinished.emit()

    def review():
        if rows := window.batch.review and window.batch_panel.table.rows.rowCount():
            window.batch_panel.table.selectRow(rng.randrange(rows))

    def open_something():
        files = sorted([*folder.parent.glob("*.*"), *folder.glob("results/settings*")])
        window.files.open(rng.choice([folder] * len(files) + files * 2))

    compare = window.compare.window
    runs, tune, study = compare.runs, compare.tune, compare.experiment
    study.seeds.setValue(1)
    study.levels.setText("0.1")

    def row(table, signal):
        if table.rowCount():
            signal(table.item(rng.randrange(table.rowCount()), rng.randrange(table.columnCount())))

    def comparing():
        tab, *acts = rng.choice(
            [
                (0, lambda: row(runs.table, runs.table.itemClicked.emit)),
                (0, lambda: runs.views.mode.setCurrentIndex(rng.randrange(4))),
                (0, lambda: pick(runs.views.second), runs.clear.click),
                (0, runs.all.click),
                (1, lambda: pick(tune.method, ["fcm", "mec"]), tune.start.click),
                (1, lambda: tune.map.cells and tune.map.clicked.emit(tune.map.currentIndex())),
                (2, lambda: QTest.qWait(30), study.start.click),
                (2, compare.cancel.trigger, compare.close),
            ]
        )
        window.compare.show(tab)
        for act in acts:
            act()

    return [
        *[comparing] * 10,
        *[draw] * 10,
        *(action.trigger for action in triggered),
        *(button.click for button in buttons),
        *[press_what_is_offered, open_something] * 2,
        *(merge, rename, type_pixel_size, review),
        lambda: window.document.project.entries and window.files.add_images(folder),
        lambda: window.image.contrast.setValue(rng.randrange(8)),
        lambda: (
            window.classes.count.isEnabled() and window.classes.count.setValue(rng.randint(1, 4))
        ),
        lambda: pick(window.settings.method, ["auto", "auto", "kmeans", "fcm"]),
        lambda: pick(window.viewer.mode),
        lambda: window.image.pages.isVisible() and pick(window.image.pages),
        lambda: window.viewer.grid.zoom(rng.choice([0.5, 2])),
        lambda: window.status.show_pixel(rng.randrange(80), rng.randrange(120)),
    ]


def test_random_actions_leave_no_stale_result(
    window, hand, question, tmp_path, monkeypatch, caplog
):
    (folder := tmp_path / "series").mkdir()
    for number in range(4):
        save_bands(folder / f"s{number}.png", number)
    stack = 60 * BANDS[:50] + np.random.default_rng(0).normal(0, 4, (6, 50, 120))
    tifffile.imwrite(tmp_path / "stack.tif", stack.astype(np.uint8), photometric="minisblack")
    (tmp_path / "bad.png").touch()
    monkeypatch.setattr(
        QFileDialog,
        "getSaveFileName",
        lambda *asked: (str(tmp_path / f"p{Path(asked[2]).suffix}"), ""),
    )
    document, rng = window.document, random.Random(SEED)
    choices = actions(window, rng, folder)
    window.files.open(folder)
    for step in range(1, STEPS + 1):
        rng.choice(choices)()
        QTest.qWait(rng.choice([0, 0, 5, 30]))
        if step % 20:
            continue
        window.commands.run.trigger()
        window.commands.save.trigger()
        hand.settle()
        if document.outdated:
            assert window.banner.isVisible() or document.waiting
            continue
        in_file = window.saving.file and not window.saving.unsaved
        project = load_project(window.saving.file) if in_file else document.project
        project = opened(project, document.project.current)
        fresh = run(project.task(Teacher(read_entry).knowledge(project, project.current)))
        assert_array_equal(document.result.plane, fresh.plane)
        if window.batch.up_to_date and not window.batch.running:
            outcome = window.batch.review.outcomes[project.current]
            assert outcome.pixels == fresh.counts.tolist()
        if record := window.compare.log.find(document.project):
            truth = document.project.truth
            error = truth.score(fresh.plane).error if truth else None
            # A run keeps one slice of a stack, so a later truth leaves it without a score.
            allowed = (error, None) if project.image.about.slices > 1 else (error,)
            assert record.scores.get("error") in allowed
        if window.viewer.mode.currentData() == "classes" and not window.viewer.outlines.isChecked():
            assert_array_equal(
                window.viewer.result.layer.image, fresh.plane[document.viewpoint.box]
            )
    window.batch.cancel()
    window.settings.seed.setValue(99)
    assert window.close() and "ERROR" not in caplog.text, caplog.text
