"""Shapes, sheets and the edits that the drawing tools make, without Qt."""

from pathlib import Path

import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from skimage.measure import points_in_poly

from segstudio.classes import MAX_CLASSES, default_style
from segstudio.errors import InputError
from segstudio.image import Image
from segstudio.io.strokes import read_strokes, write_strokes
from segstudio.pipeline import drawing, shapes
from segstudio.pipeline.edits import with_image, with_recipe, with_series, with_style
from segstudio.pipeline.entry import Truth
from segstudio.pipeline.project import Project
from segstudio.pipeline.sheet import Sheet, Tile

SHAPE = (300, 530)  # several tiles, and partial ones at both edges
POINTS = st.lists(st.tuples(st.floats(-60, 600), st.floats(-60, 360)), min_size=1, max_size=5)


def plane(patch, shape=SHAPE):
    return Sheet(shape).painted(patch, 1).array() > 0


def box(left, top, right, bottom):
    return shapes.enclosed(shapes.box_corners((left, top), (right, bottom)), SHAPE)


def opened(project=None, shape=SHAPE):
    image = Image.from_array(np.random.default_rng(0).random(shape))
    return with_image(with_series(project or Project(), [[Path("image.png")]]), image)


@pytest.fixture
def drawn():
    strokes = np.zeros(SHAPE, np.uint8)
    strokes[0, :3] = 1, 2, 3
    return drawing.with_strokes(opened(), Sheet.of(strokes))


@pytest.mark.parametrize("size", [1, 2, 3, 8, 51])
def test_a_dab_is_as_wide_as_the_brush(size):
    dab = plane(shapes.brushed([(255.9, 256.1)], size, SHAPE))
    assert dab[256, 255] and dab.any(0).sum() == dab.any(1).sum() == size


@given(POINTS, st.sampled_from([1, 3, 9]))
def test_a_stroke_is_unbroken_and_stays_under_the_brush(points, size):
    points = np.clip(points, 0, (529, 299)).tolist()
    stroke = plane(shapes.brushed(points, size, SHAPE))
    assert scipy.ndimage.label(stroke, np.ones((3, 3)))[1] == 1
    assert all(stroke[int(y), int(x)] for x, y in points)
    path = np.linspace(points, [*points[1:], points[-1]], 1500).reshape(-1, 2)
    gaps, _ = scipy.spatial.KDTree(path).query(np.argwhere(stroke)[:, ::-1] + 0.5)
    assert gaps.max() < size / 2 + 1


def test_a_lasso_fills_the_pixel_centres_within_it_even_if_drawn_twice_round():
    outline = [(-20.3, 10.1), (400.2, -33.7), (260.4, 150.9), (610.7, 340.2), (30.1, 280.6)]
    centres = np.indices(SHAPE).reshape(2, -1)[::-1].T + 0.5
    wanted = points_in_poly(centres, outline).reshape(SHAPE)
    for points in (outline, outline[::-1], outline * 2):
        assert_array_equal(plane(shapes.enclosed(points, SHAPE)), wanted)


@given(POINTS, st.booleans())
def test_a_sheet_is_painted_like_an_array(points, protect):
    before = np.random.default_rng(0).integers(0, 3, SHAPE, np.uint8)
    sheet = Sheet.of(before)
    for patch in (shapes.brushed(points, 35, SHAPE), shapes.enclosed(points, SHAPE)):
        wanted, (height, width) = before.copy(), patch.mask.shape
        under = wanted[patch.top : patch.top + height, patch.left : patch.left + width]
        under[patch.mask & ((under == 0) | (not protect))] = 7
        assert_array_equal(sheet.painted(patch, 7, protect).array(), wanted)
    assert_array_equal(sheet.array(), before)


def test_a_stroke_on_a_huge_image_costs_a_few_bytes_of_history():
    shape = (15_000, 15_000)
    first = Sheet(shape).painted(shapes.brushed([(10, 10), (2000, 10)], 9, shape), 1)
    second = first.painted(shapes.brushed([(20, 20)], 9, shape), 2)
    fresh = [tile for corner, tile in second.tiles.items() if tile is not first.tiles[corner]]
    assert len(fresh) == 1 and len(fresh[0].packed) < 2000


def test_an_edit_that_changes_nothing_gives_the_same_project(drawn):
    assert drawing.with_strokes(drawn, drawn.strokes.painted(box(50, 50, 60, 60), 0)) is drawn
    assert drawing.with_exclusion(drawn, drawn.exclusion.painted(box(5, 5, 6, 6), 0)) is drawn
    assert drawn.strokes.painted(box(0, 0, 0, 0), 1) is drawn.strokes
    assert (
        drawing.with_strokes(drawn, drawn.strokes.painted(box(0, 0, 9, 9), 0)).task().strokes
        is None
    )


@pytest.mark.parametrize(
    ("number", "into", "wanted"), [(1, 0, [0, 1, 2]), (1, 3, [2, 1, 2]), (3, 1, [1, 2, 1])]
)
def test_removing_a_class_renumbers_the_strokes(drawn, number, into, wanted):
    after = drawing.without_class(drawn, number, 3, into)
    assert after.strokes.array()[0, :3].tolist() == wanted and after.listed == 2


def test_later_classes_keep_their_names_and_colours_and_a_new_one_differs(drawn):
    after = drawing.without_class(with_style(drawn, 3, name="Pore"), 1, 3)
    after = drawing.with_new_class(after, 2)
    assert [(after.style(n).name, after.style(n).colour) for n in (1, 2, 3)] == [
        ("Class 1", default_style(2).colour),
        ("Pore", default_style(3).colour),
        ("Class 3", default_style(1).colour),
    ]
    with pytest.raises(InputError, match="limit"):
        drawing.with_new_class(after, MAX_CLASSES)


def test_dots_teach_every_class_and_avoid_borders():
    labels = np.ones(SHAPE, np.uint8)
    labels[:, 263:], labels[101, 5:90], labels[:20] = 2, 4, 0
    dots = drawing.dotted(labels).array()
    assert set(np.unique(dots)) == {0, 1, 2, 4} and np.mean(dots > 0) < 0.1
    assert_array_equal(dots[dots > 0], labels[dots > 0])
    assert not dots[:, 262:264].any()


def test_drawn_classes_replace_the_number_of_classes_only_for_the_automatic_method(drawn):
    assert with_recipe(drawn, classes=5).task().recipe.classes is None
    assert with_recipe(drawn, classes=5, method="fcm").task().recipe.classes == 5


def test_the_exclusion_is_no_data_and_carries_over_to_the_same_size(drawn):
    project = drawing.with_exclusion(drawn, drawn.exclusion.painted(box(2, 0, 529, 9), 1))
    task = project.task()
    assert task.image.valid_count == 300 * 530 - 528 * 10
    assert task.strokes[0, :3].tolist() == [1, 2, 0]
    assert drawing.without_class(project, 1, 3).task().image is task.image
    assert opened(project).exclusion is project.exclusion and not opened(project).strokes
    assert not opened(project, (40, 40)).exclusion


def test_excluded_pixels_are_not_scored_as_a_class():
    assert Truth.of(np.array([[5, 5, 6, 7]]), "truth").score(np.array([[1, 1, 2, 0]])).pixels == 3


@pytest.mark.parametrize("name", ["strokes.png", "strokes.tif"])
def test_strokes_survive_a_file(drawn, tmp_path, name):
    write_strokes(tmp_path / name, drawn.strokes.array(), [drawn.style(n) for n in (1, 2, 3)])
    assert_array_equal(read_strokes(tmp_path / name, drawn.image), drawn.strokes.array())
    with pytest.raises(InputError, match="same size"):
        read_strokes(tmp_path / name, opened(shape=(4, 4)).image)
    with pytest.raises(InputError, match=r"use \.png"):
        write_strokes(tmp_path / "strokes.jpg", drawn.strokes.array(), [])


@pytest.mark.parametrize("shape", [(1, 1), (13, 250), (256, 256)])
def test_a_tiles_coarse_copy_and_numbers_lose_no_pixel(shape):
    rng = np.random.default_rng(0)
    values = (rng.integers(1, 255, shape) * (rng.random(shape) < 0.01)).astype(np.uint8)
    tile = Tile.of(values)
    assert_array_equal(
        tile.coarse, scipy.ndimage.maximum_filter(values, 8, mode="constant", origin=-4)[::8, ::8]
    )
    assert tile.numbers == set(values.ravel()) - {0}
