"""Bands, stacks, scales and large images in the window."""

import csv
import threading

import numpy as np
import pytest
import rasterio
import tifffile
from hand import BANDS, Key, Modifier
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import segstudio.image
from segstudio.about import Scale
from segstudio.gui.scale_bar import round_bar
from segstudio.io.project import load_project
from segstudio.pipeline import display, series
from segstudio.streamed import Streamed


def noisy(levels, seed=0):
    return (levels + np.random.default_rng(seed).normal(0, 4, levels.shape)).astype(np.uint8)


def activate(combo, key, settle):
    combo.setCurrentIndex(index := combo.findData(key))
    combo.activated.emit(index)
    settle()


def type_into(hand, line, text):
    line.setFocus()
    line.selectAll()
    hand.keys(*text, Key.Key_Return)


def test_the_guess_of_bands_or_slices_is_shown_changed_and_kept(window, hand, choose, tmp_path):
    pages = noisy(np.stack([60 * BANDS[:64, :80]] * 6))
    tifffile.imwrite(tmp_path / "six.tif", pages, photometric="minisblack", metadata=None)
    choose(window.commands.open, tmp_path / "six.tif")
    panel, document = window.image, window.document
    assert panel.guess.isVisible() and "a guess" in panel.facts.text()
    activate(panel.pages, "bands", hand.settle)
    assert document.result.labels.shape == (64, 80) and not window.viewer.slices.isVisible()
    activate(panel.pages, "volume", hand.settle)
    assert document.result.labels.shape == (6, 64, 80) and not panel.guess.isVisible()
    hand.keys("1")
    hand.drag((5, 5))
    activate(panel.pages, "bands", hand.settle)
    assert "strokes" in window.banner.text.text() and panel.pages.currentData() == "volume"
    choose(window.commands.save, tmp_path / "p.segproj")
    assert load_project(tmp_path / "p.segproj").reading.stack == "volume"


def test_a_stack_is_drawn_on_slice_by_slice_and_excluded_once(window, hand, choose, tmp_path):
    stack = noisy(np.stack([np.full(BANDS.shape, 60), 60 * BANDS, 60 * BANDS[:, ::-1]]))
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "TYX"})
    choose(window.commands.open, tmp_path / "stack.tif")
    document, viewer = window.document, window.viewer
    assert viewer.image.picture.image.mean() < 40  # an empty slice is not stretched
    hand.keys(".", Key.Key_F6, "2", "]", "]", "]")
    assert viewer.slices.text.text() == "Slice 2 of 3"
    assert_array_equal(viewer.result.layer.image, document.result.labels[1])
    hand.drag((60, 0), (60, 79))
    assert hand.strokes.reshape(stack.shape).any((1, 2)).tolist() == [False, True, False]
    hand.keys("h")
    ink = QColor(document.styles[1].colour)
    assert hand.sees(60, 40) == ink
    viewer.slices.slider.setValue(2)
    hand.settle()
    assert hand.sees(60, 40) != ink
    QTest.mouseMove(window.windowHandle(), hand.spot(10, 30))
    assert f"x 10, y 30   ·   value {stack[2, 30, 10]}   ·   Class 3" in window.status.pixel.text()
    choose(window.commands.export_strokes, tmp_path / "drawn")
    window.commands.drawing.clear_strokes.trigger()
    hand.keys("r")
    hand.drag((0, 0), (119, 9))
    hand.keys(Key.Key_F5, "u")
    assert not document.result.labels[:, :10].any() and document.result.labels[:, 10:].all()
    assert_allclose(viewer.result.layer.image / 255, document.result.uncertainty[2], atol=0.01)
    choose(window.commands.import_strokes, tmp_path / "drawn.tif")
    assert hand.strokes[80 + 40, 60] == 2


def write_scene(path, bands):
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6), "nodata": 0}
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype="uint16", **grid) as file:
        file.write(bands)
        file.descriptions = ("Coastal", "<b>B", "G", "R", "NIR", "Quality")[:count]
    return path


def test_saved_knowledge_is_offered_for_the_next_scene(window, hand, choose, tmp_path):
    bands = np.stack([noisy(60 * BANDS, band) for band in range(6)]).astype(np.uint16)
    banner, document, used = window.banner, window.document, window.image.used
    choose(window.commands.open, write_scene(tmp_path / "june.tif", bands))
    used.item(5).setCheckState(Qt.CheckState.Unchecked)
    hand.settle()
    choose(window.commands.save_knowledge, tmp_path / "june.json")
    assert not banner.isVisible()
    choose(window.commands.open, write_scene(tmp_path / "july.tif", bands + 20))
    assert "june.json" in banner.text.text()
    hand.click(banner.apply)
    assert document.result.transfer and used.item(5).checkState() == Qt.CheckState.Unchecked

    choose(window.commands.open, write_scene(tmp_path / "four.tif", bands[:4]))
    assert "6 band(s), and the image has 4" in banner.text.text()
    hand.click(banner.forget)
    assert_array_equal(document.result.labels, BANDS)


def test_the_wheel_changes_no_setting_in_a_panel_that_scrolls(window, hand):
    spot, before = QPointF(5, 5), window.image.contrast.value()
    idle = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    wheel = QWheelEvent(spot, spot, QPoint(), QPoint(0, 120), *idle, False)
    QApplication.sendEvent(window.image.contrast, wheel)
    assert window.image.contrast.value() == before


def test_a_scene_from_bands_to_a_map(window, hand, choose, tmp_path):
    bands = np.stack(
        [noisy(60 * (BANDS if b % 2 else 4 - BANDS), b) for b in range(6)]
    ) * np.uint16(9)
    bands[5], bands[:, :20] = np.where(np.arange(80) % 20 < 10, 1, 60000)[:, None], 0
    choose(window.commands.open, write_scene(tmp_path / "scene.tif", bands))
    panel, document = window.image, window.document
    for fact in ("6 bands", "32633", "10 m/pixel", "no data at 0", "25.0%"):
        assert fact in panel.facts.text()
    panel.used.item(5).setCheckState(Qt.CheckState.Unchecked)
    hand.settle()
    result = document.result
    assert result.recipe.bands == (1, 2, 3, 4, 5) and panel.used.item(1).text() == "2: <b>B"
    assert np.mean(result.labels[20:] == 4 - BANDS[20:]) > 0.99
    for channel, band in zip(panel.channels, (3, 2, 1), strict=True):
        activate(channel, band, hand.settle)
    shown = window.viewer.image.picture.image
    assert (shown[40, 110, :3] > 128).tolist() == [True, False, True]
    assert not shown[:20, :, 3].any() and document.result is result

    hand.keys("m", held=Modifier.ControlModifier)
    table = window.measurements.table
    assert [table.horizontalHeaderItem(3).text(), table.item(0, 3).text()] == ["Area\n(ha)", "24"]
    choose(window.commands.exports["labels"], tmp_path / "map")
    with rasterio.open(tmp_path / "map.tif") as written:
        assert written.crs.to_epsg() == 32633
        assert_array_equal(written.read(1), result.labels)


def test_one_file_per_band(window, hand, choose, tmp_path):
    files = [
        write_scene(tmp_path / f"b{n}.tif", noisy(50 * BANDS + n, n)[None]) for n in (10, 2, 3, 4)
    ]
    choose(window.commands.open_bands, *files)
    image = window.document.project.image
    assert image.bands == 4 and not window.filmstrip.isVisible()
    assert_array_equal(image.pixels[..., 3], tifffile.imread(files[0]))
    odd = write_scene(tmp_path / "odd.tif", noisy(50 * BANDS)[None, :40])
    choose(window.commands.open_bands, *files, odd)
    assert "odd.tif" in window.banner.text.text() and window.document.project.image is image


def test_a_typed_pixel_size_gives_areas_and_masks_are_exported(
    window, hand, choose, question, tmp_path
):
    square = np.full((100, 100), 200, np.uint8)
    square[:50, :50] = 50
    Image.fromarray(square).save(tmp_path / "square.png", dpi=(72, 72))
    window.classes.count.setValue(2)
    choose(window.commands.open, tmp_path / "square.png")
    window.commands.measure.trigger()
    assert "not calibrated" in window.image.facts.text()
    type_into(hand, window.image.pixel_size, "-1")
    assert "at least" in window.banner.text.text()
    type_into(hand, window.image.pixel_size, "0,5")
    table = window.measurements.table
    assert [table.item(0, column).text() for column in (1, 2, 3)] == ["2,500", "25.00%", "625"]
    assert len(window.measurements.sizes.listDataItems()) == 2
    choose(window.commands.exports["measurements"], tmp_path / "m")
    with (tmp_path / "m.csv").open(encoding="utf-8-sig") as file:
        assert float(next(csv.DictReader(file))["area (µm²)"]) == 625
    for asked in (0, 1):
        choose(window.commands.exports["masks"], tmp_path / "mask.png")
        assert question.asked == asked
    masks = sorted(tmp_path.glob("mask-*.png"))
    assert [np.count_nonzero(Image.open(path)) for path in masks] == [2500, 7500]


@pytest.mark.parametrize(
    ("size", "unit", "zoom", "bar"),
    [
        (0.25, "µm", 1, (80, "20 µm")),
        (10, "m", 0.05, (100, "20 km")),
        (0.01, "µm", 2, (100, "500 nm")),
    ],
)
def test_the_scale_bar(size, unit, zoom, bar):
    assert round_bar(Scale(size, size, None, unit), zoom) == (pytest.approx(bar[0]), bar[1])


def test_signed_values_show_in_contrast(window, hand, choose, tmp_path):
    tifffile.imwrite(tmp_path / "signed.tif", np.array([0, -1200, 50, 1300], np.int16)[BANDS])
    choose(window.commands.open, tmp_path / "signed.tif")
    assert window.viewer.image.picture.image[0, ::40].tolist() == pytest.approx(
        [0, 127.5, 255], abs=0.5
    )


def test_class_keys_do_not_land_in_the_pixel_size(window, hand):
    hand.click(window.image.pixel_size)
    hand.keys(*"0.25", Key.Key_Return)
    QTest.mouseMove(window.windowHandle(), hand.spot(10, 30))
    hand.keys("2")
    assert window.image.pixel_size.text() == "0.25" and window.toolbox.number == 2


def test_the_contrast_changes_no_label(window, hand):
    canvas, result = window.viewer.image.picture, window.document.result
    window.image.contrast.setValue(window.image.contrast.maximum())
    hand.settle()
    assert np.mean(canvas.image == 255) > 0.19 and window.document.result is result


def test_a_rotated_photo_lines_up(window, hand, choose, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(noisy(60 * BANDS))).save(tmp_path / "photo.jpg", exif=exif, quality=95)
    Image.fromarray(BANDS.astype(np.uint8)).save(tmp_path / "truth.png")
    choose(window.commands.open, tmp_path / "photo.jpg")
    hand.teach()
    choose(window.commands.load_truth, tmp_path / "truth.png")
    choose(window.commands.exports["labels"], tmp_path / "labels.png")
    assert np.mean(np.array(Image.open(tmp_path / "labels.png")) == BANDS) > 0.98
    assert window.document.scores.error < 0.02 and window.scores.isVisible()


@pytest.fixture
def large(window, hand, choose, tmp_path, monkeypatch):
    """An image that counts as large, and whose file the GUI thread may not read."""
    values = noisy(60 * np.kron(BANDS, np.ones((14, 12), int)))
    threads = set()

    def read(box):
        threads.add(threading.current_thread())
        return values[box][..., None], None

    monkeypatch.setattr(display, "OVERVIEW", 200)
    monkeypatch.setattr("segstudio.pipeline.one_piece.WHOLE_PIXELS", 2**18)
    image = Streamed(read, (*values.shape, 1), np.uint8, "large.tif")
    monkeypatch.setattr("segstudio.gui.files.read_image", lambda _, progress: image)
    choose(window.commands.open, tmp_path / "large.tif")
    yield values
    assert threading.main_thread() not in threads


def look_at(window, *rect):
    box = window.viewer.image.box
    box.setRange(QRectF(*rect), padding=0)
    box.sigRangeChangedManually.emit(None)


def detail(canvas):
    """What a canvas shows at full size, and where."""
    rect = canvas.detail.mapRectToView(canvas.detail.boundingRect()).toRect()
    return canvas.detail.image, np.s_[
        rect.top() : rect.bottom() + 1, rect.left() : rect.right() + 1
    ]


def test_a_large_image_has_an_overview_and_detail_where_the_user_looks(window, hand, large):
    viewer, result = window.viewer, window.document.result
    assert result.tiled and viewer.image.picture.image.size <= 200**2
    look_at(window, 430, 300, 100, 100)
    hand.keys(Key.Key_F9)
    shown, box = detail(viewer.image.picture)
    assert box[1].start <= 430 and box[1].stop >= 530 and shown.size < large.size / 10
    assert np.corrcoef(shown.ravel(), large[box].ravel())[0, 1] > 0.999
    labels, box = detail(viewer.result.layer)
    assert_array_equal(labels, result.plane[box])
    assert window.plots.profile.counts.sum() == pytest.approx(large.size, rel=0.01)
    QTest.mouseMove(window.windowHandle(), hand.spot(500, 350))
    hand.settle()
    assert f"value {large[350, 500]}   ·   Class 2" in window.status.pixel.text()
    viewer.mode.setCurrentIndex(viewer.mode.findData(1))
    hand.settle()
    shown, box = detail(viewer.result.layer)
    assert np.mean((shown > 128) == (result.plane[box] == 2)) > 0.999 and shown.all()
    assert not viewer.result.layer.image[:, -10:].any()  # a tile that was never in view


def test_a_long_run_shows_a_preview_and_panning_goes_on(window, large, qtbot, monkeypatch):
    def stuck(task, progress, preview):
        preview(BANDS.astype(np.uint8).repeat(7, 0).repeat(6, 1)[:, ::-1])
        while not threading.Event().wait(0.01):
            progress(0.5, "Tile")

    monkeypatch.setattr(series, "run", stuck)
    window.settings.seed.setValue(1)
    pane = window.viewer.result
    qtbot.waitUntil(lambda: pane.layer.image[0, 0] == 3)
    assert pane.title.text().startswith("Preview")
    assert not window.commands.exports["labels"].isEnabled()
    window.commands.measure.trigger()
    table = window.measurements.table
    assert window.classes.table.cell(0, 2).text() == table.cell(0, 1).text() == "≈ 33.3%"
    assert float(table.cell(0, 2).text()) == pytest.approx(large[:, 960:].mean(), abs=0.2)
    look_at(window, 430, 300, 100, 100)
    canvases = (pane.layer, pane.picture)
    qtbot.waitUntil(lambda: all(detail(canvas)[1][1].start > 0 for canvas in canvases))
    shown, box = detail(pane.layer)
    assert_array_equal(shown[0], 3 - (np.arange(1440) // 480)[box[1]])
    assert window.document.worker.has("segment")
    window.classes.targets.aboutToShow.emit()
    window.classes.targets.actions()[0].trigger()  # classes can be merged in the preview
    qtbot.waitUntil(lambda: bool(window.document.project.strokes))
    drawn = window.document.project.strokes.array()
    assert (drawn[:, :480].max(), drawn[:, 480:].max()) == (2, 1)


def test_an_overlay_made_by_boxes_equals_the_whole(window, hand):
    result = window.document.result
    for outlines in (False, True):
        whole = display.overlay(result, 0.5, outlines)
        for box in result.image.tiles(40):
            assert_array_equal(display.overlay(result, 0.5, outlines, box), whole[box])


def test_drawing_by_keys_alone(window, hand):
    window.viewer.image.view.setFocus()
    hand.keys(Key.Key_F6, "2", Key.Key_Return, *[Key.Key_Right] * 5, Key.Key_Return)
    assert (hand.strokes[40, 61:70] == 2).all() and window.document.history.count() == 1
    before = window.viewer.result.box.viewRect().left()
    hand.keys("h", Key.Key_Right)
    assert window.viewer.result.box.viewRect().left() > before


def test_a_beginner_sees_little_and_the_layout_is_remembered(window, hand, qtbot, tmp_path):
    def panels(shown):
        return {title for title, dock in shown.docks.named.items() if not dock.isHidden()}

    assert panels(window) == {"Classes", "Image"}
    hand.keys(Key.Key_F9)
    window.docks.named["Histogram"].close()
    left = panels(window)
    assert "Settings" in left and window.close()
    qtbot.addWidget(again := type(window)())
    again.show()
    assert not panels(again)
    again.files.open(tmp_path / "bands.png")
    qtbot.waitUntil(lambda: again.docks.started)
    assert panels(again) == left and again.docks.research.isChecked()


def test_a_data_bar_does_not_flatten_the_picture():
    values = np.random.default_rng(0).integers(26000, 35000, (100, 100, 1)).astype(np.uint16)
    values[90:], values[94:96] = 0, 65535
    image = segstudio.image.Image.from_array(values)
    shown = display.picture(image, image.box)[0]
    assert shown[90, 0] == 0 < shown[:90].min() < 30 and 225 < shown[:90].max() < shown[94, 0]


def test_a_truth_without_data_in_places_is_not_scored_there(window, hand, choose, tmp_path):
    np.save(tmp_path / "truth.npy", np.where(np.arange(80)[:, None] < 40, BANDS - 1, np.nan))
    choose(window.commands.load_truth, tmp_path / "truth.npy")
    assert window.document.scores.confusion.sum() == 40 * 120
    hand.click(window.scores.void, QPoint(8, 8))
    assert window.document.scores.confusion.sum() == 40 * 80 and window.scores.void.isChecked()
