"""Many images into a folder."""

import csv
import json
import shutil
from contextlib import ExitStack
from html.parser import HTMLParser

import numpy as np
import pytest
import tifffile
from PIL import Image as Picture
from scenes import painted, phases, stripes, to_bytes, wrong
from scipy import ndimage

import segstudio
from segstudio.batch import earlier_review, run_project
from segstudio.cli import main
from segstudio.errors import Cancelled
from segstudio.io.masks import read_mask
from segstudio.io.project import load_project, save_project
from segstudio.methods import FCM
from segstudio.pipeline.edits import with_series, with_style
from segstudio.pipeline.project import Project
from segstudio.workers import Room

SHAPE = (96, 112)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Picture.fromarray(pixels).save(path)
    return path


def table(folder):
    with (folder / "fractions.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def batch(*arguments):
    return main(["batch", *map(str, arguments)])


@pytest.fixture
def series(tmp_path):
    """Six images that grow brighter. The fourth has no third phase."""
    truths = [phases(n, (0.4, 0.6) if n == 3 else (0.2, 0.45, 0.35), SHAPE) for n in range(6)]
    for n, truth in enumerate(truths):
        save(
            tmp_path / "in" / f"s{n * 2 + 1}.png",
            painted(truth, np.add((30, 85, 140), 18 * n), seed=n),
        )
    (tmp_path / "in" / "notes.txt").write_text("stray")
    return tmp_path / "in", tmp_path / "out", truths


@pytest.fixture
def knowledge(series):
    return segstudio.learn(series[0] / "s1.png", 3)


def test_classes_are_learned_once_and_mean_the_same_throughout(series):
    folder, out, truths = series
    assert batch(folder, "-o", out, "--classes", 3, "--pixel-size", 0.5) == 0
    rows = table(out)
    assert [row["file"] for row in rows[::3]] == [f"s{n}.png" for n in range(1, 12, 2)]
    for truth, first in zip(truths, range(0, 18, 3), strict=True):
        labels = read_mask(out / rows[first]["labels"])
        assert wrong(labels, truth) < 0.01
        for number, row in enumerate(rows[first : first + 3], 1):
            assert (row["status"], int(row["class"]), row["unit"]) == ("ok", number, "µm²")
            assert int(row["pixels"]) == np.sum(labels == number) == 4 * float(row["area"])
            assert float(row["fraction"]) == pytest.approx(np.mean(labels == number))
    assert "no Class 3" in rows[9]["flags"]


def test_labels_are_the_same_alone_and_from_the_saved_settings(series, tmp_path):
    folder, out, truths = series
    learned = segstudio.learn(folder / "s1.png", labels=truths[0])
    review = segstudio.run_batch(folder, out, knowledge=learned, smoothness=2)
    for path, outcome in zip(review.paths, review.outcomes, strict=True):
        alone = segstudio.segment(path, knowledge=out / "knowledge.json", smoothness=2)
        np.testing.assert_array_equal(read_mask(out / outcome.labels), alone.labels)
    assert batch(out / "settings.segproj", "-o", tmp_path / "again") == 0
    assert table(tmp_path / "again") == table(out)
    assert batch(out / "settings.segproj", folder / "s3.png", "-o", tmp_path / "one") == 0
    assert [row["pixels"] for row in table(tmp_path / "one")] == [
        r["pixels"] for r in table(out)[3:6]
    ]


def test_outputs_never_collide_replace_inputs_or_come_back(tmp_path, knowledge):
    root, pixels = tmp_path / "試料 [1]", painted(phases(0, shape=SHAPE))
    names = ("a/x.tif", "b/x.tif", "a/x.png", "b/X.png", "y.png", "y-labels.png")
    before = {name: save(root / name, pixels).read_bytes() for name in names}
    (root / "report.html").write_text("mine")
    for _ in range(2):
        review = segstudio.run_batch([root, root / "a", root / "b"], root, knowledge=knowledge)
        assert sorted(review.names) == sorted(names)
        assert len({outcome.labels.casefold() for outcome in review.outcomes} - set(names)) == 6
    assert review.redone == 0 and (root / "report.html").read_text() == "mine"
    assert before == {name: (root / name).read_bytes() for name in names}
    for pattern in (tmp_path / "*]/**/*", root / "**/*"):
        assert len(segstudio.run_batch(pattern, tmp_path / "o", knowledge=knowledge).paths) == 6


def test_a_bad_file_is_a_failed_row_and_the_rest_go_on(series, capsys):
    folder, out, _ = series
    (folder / "s5.png").write_bytes((folder / "s5.png").read_bytes()[:900])
    save(folder / "s6.png", np.dstack([painted(phases(n, shape=SHAPE)) for n in range(3)]))
    assert batch(folder, folder / "gone.png", "-o", out, "--classes", 3, "--json") == 1
    said = capsys.readouterr()
    assert "3 of 8 images failed" in said.err and len(json.loads(said.out)["images"]) == 8
    failed = {row["file"]: row["warnings"] for row in table(out) if row["status"] == "failed"}
    assert (
        "cut short" in failed["s5.png"]
        and "band" in failed["s6.png"]
        and "missing" in failed["gone.png"]
    )
    assert len(table(out)) == 5 * 3 + 3


def test_a_rerun_does_only_what_is_left_or_changed(series):
    folder, out, _ = series

    def stop(done, doing):
        if doing.startswith("Image 4"):
            raise Cancelled

    with pytest.raises(Cancelled):
        segstudio.run_batch(folder, out, 3, progress=stop)
    assert "not run" in {row["status"] for row in table(out)}
    (out / ".segstudio-0123.part").write_bytes(b"half")
    assert 1 <= segstudio.run_batch(folder, out, 3).redone <= 3
    assert not list(out.glob("*.part")) and segstudio.run_batch(folder, out, 3).redone == 0

    whole = (out / "s3-labels.png").read_bytes()
    (out / "s3-labels.png").write_bytes(whole[:100])
    (out / "s9-labels.png").unlink()
    shutil.copy(folder / "s1.png", folder / "s5.png")
    shutil.copy(folder / "s1.png", folder / "s20.png")
    assert segstudio.run_batch(folder, out, 3).redone == 4
    assert (out / "s3-labels.png").read_bytes() == whole and len(list(out.glob("*.png"))) == 7
    assert segstudio.run_batch(folder, out, 3, min_region=9).redone == 7


def test_what_the_user_changed_in_the_folder_is_kept(series, knowledge):
    folder, out, _ = series
    segstudio.run_batch(folder, out, knowledge=knowledge)
    save(out / "s1-labels.png", np.ones(SHAPE, np.uint8))
    save_project(
        out / "settings.segproj", with_style(load_project(out / "settings.segproj"), 1, name="Pore")
    )
    segstudio.run_batch(folder, out, knowledge=knowledge)
    assert (read_mask(out / "s1-labels-edited-1.png") == 1).all()
    assert load_project(out / "settings.segproj").style(1).name == "Pore"


def test_names_stay_text_and_the_report_stands_alone(series, knowledge):
    folder, out, _ = series
    paths = [shutil.copy(folder / "s1.png", folder / name) for name in ("=1+1.png", "a&lt;b.png")]
    project = with_series(Project(knowledge=knowledge), [[path] for path in paths])
    run_project(with_style(project, 1, name='<img src="x">'), out)
    assert [row["file"] for row in table(out)[::3]] == ["'=1+1.png", "a&lt;b.png"]
    texts, sources, parser = [], [], HTMLParser()
    parser.handle_data = texts.append
    parser.handle_starttag = lambda tag, attributes: sources.extend(
        v for k, v in attributes if k == "src"
    )
    parser.feed((out / "report.html").read_text("utf-8"))
    assert '<img src="x">' in texts and "2. a&lt;b.png" in texts
    assert len(sources) == 2 and all(source.startswith("data:image/jpeg") for source in sources)


def test_strokes_teach_truths_score_and_one_exclusion_holds(series):
    folder, out, truths = series
    order, excluded = np.array([0, 3, 1, 2], np.uint8), np.zeros(SHAPE, np.uint8)
    excluded[80:] = 255
    save(folder / "bar.png", excluded)
    save(folder / "s1.strokes.png", order[truths[0]] * (np.arange(SHAPE[0]) % 16 == 5)[:, None])
    save(folder / "s11.truth.png", truths[5])
    save(folder / "small.png", painted(phases(0, shape=(60, 60))))
    options = ("--strokes", folder / "*.strokes.png", "--truth", folder / "*.truth.png")
    assert (
        batch(folder, "-o", out, *options, "--exclude", folder / "bar.png", "--also", "overlay")
        == 1
    )
    rows = table(out)
    assert len(rows) == 19 and "112 x 96" in rows[18]["warnings"]
    labels = read_mask(out / "s11-labels.png")
    assert not labels[80:].any() and wrong(labels[:80], order[truths[5]][:80]) < 0.02
    assert float(rows[15]["error"]) < 0.02 < 0.9 < float(rows[15]["dice"]) and not rows[0]["error"]
    assert len(list(out.glob("*-overlay.png"))) == 6
    assert batch(out / "settings.segproj", "-o", out) == 0
    assert "Nothing was excluded" in table(out)[18]["warnings"] and not table(out)[0]["warnings"]


def test_each_image_uses_its_own_scale(tmp_path, knowledge):
    for name, size in (("a", 0.5), ("b", 2)):
        pixels, options = (
            painted(phases(0, shape=SHAPE)),
            {"imagej": True, "metadata": {"unit": "um"}},
        )
        tifffile.imwrite(
            tmp_path / f"{name}.tif", pixels, resolution=(1 / size, 1 / size), **options
        )
    first, second = segstudio.run_batch(
        tmp_path / "?.tif", tmp_path / "o", knowledge=knowledge
    ).outcomes
    assert second.areas == pytest.approx(np.multiply(first.areas, 16))


@pytest.mark.parametrize("taught", [False, True])
def test_spoiled_images_sort_to_the_top(tmp_path, taught):
    rng, spoiled = np.random.default_rng(3), {3, 7, 12, 20}
    for n in range(24):
        truth = phases(n, rng.dirichlet([12, 20, 20]), (128, 128), 4)
        pixels = rng.uniform(0.8, 1.1) * painted(truth, noise=0) + rng.uniform(-20, 20)
        pixels = {
            3: np.where(np.abs(np.subtract(*np.indices(truth.shape))) < 5, 250, 0.8 * pixels),
            7: ndimage.gaussian_filter(pixels, 3),
            12: stripes(truth),
            20: 0.03 * pixels + 100,
        }.get(n, pixels)
        save(tmp_path / f"{n}.png", to_bytes(pixels + rng.normal(0, 8, truth.shape)))
    learned = segstudio.learn(tmp_path / "23.png", labels=truth) if taught else None
    review = segstudio.run_batch(
        tmp_path, tmp_path / "out", None if taught else 3, knowledge=learned
    )
    assert set(review.by_doubt[:4]) == spoiled and "odd patch" in review.flags[3]
    assert "blurred" in review.flags[7] and "faint" in review.flags[20]
    assert {n for n, flags in enumerate(review.flags) if set(flags) - {"strong drift"}} == spoiled


def test_bad_requests_are_refused_before_any_work(series, capsys):
    folder, out, _ = series
    for arguments, words in (
        ((folder / "*.jpg",), "No file matches"),
        ((folder / "typo",), "no such file or folder"),
        ((folder, "--also", "movie"), "no export 'movie'"),
        ((folder, "--method", "magic"), "no method"),
        ((folder / "s1.png", "--truth", folder / "s3.png"), "Cannot pair"),
    ):
        assert batch(*arguments, "-o", out) == 1
        assert words in capsys.readouterr().err and not out.exists()


def test_options_change_a_saved_run_and_leave_the_rest_of_it(series):
    folder, out, _ = series
    options = ("--method", "fcm", "--set", "tol=0.01", "--pixel-size", 2, "--unit", "nm")
    assert batch(folder, "-o", out, "--classes", 3, *options) == 0
    changes = ("--classes", 2, "--set", "m=1.5", "--stack", "series", "--also", "overlay,masks")
    assert batch(out / "settings.segproj", "-o", out, *changes) == 0
    project = load_project(out / "settings.segproj")
    assert project.recipe.method == FCM(m=1.5, tol=0.01) and len(project.knowledge.classes) == 2
    assert [row["unit"] for row in table(out)] == ["nm²"] * 12


def test_what_was_guessed_or_skipped_is_said(tmp_path, capsys):
    pixels = painted(phases(0, shape=SHAPE))
    tifffile.imwrite(tmp_path / "pages.tif", np.stack([pixels] * 5), metadata=None)
    for page in (pixels, pixels[:40]):
        tifffile.imwrite(tmp_path / "two.tif", page, append=True)
    for name in ("scan.dm3", "two.tif.ovr", ".hidden"):
        (tmp_path / name).touch()
    assert batch(tmp_path, "-o", tmp_path / "out", "--classes", 3) == 0
    rows, said = table(tmp_path / "out"), capsys.readouterr().err
    assert "5 slices of a volume" in rows[0]["warnings"] and "left out" in rows[3]["warnings"]
    assert "images: scan.dm3.\n" in said and f"two.tif: {rows[3]['warnings']}" in said


def test_folders_of_bands_are_scenes(tmp_path):
    for month in ("may", "june"):
        for band in range(2):
            save(tmp_path / month / f"B{band}.png", painted(phases(0, shape=SHAPE), seed=band))
    truth = save(tmp_path / "may-truth.png", phases(0, shape=SHAPE))
    options = {"as_bands": True, "also": "masks", "truth": truth}
    review = segstudio.run_batch(tmp_path / "*/B*", tmp_path / "o", 3, **options)
    assert review.outcomes[0].error is None and review.outcomes[1].error < 0.02
    assert review.names == ["june/B0.png", "may/B0.png"] and review.knowledge.bands == 2
    assert not review.failed and len(list(tmp_path.glob("o/*-masks-*"))) == 6


def test_jobs_wait_for_room_and_can_be_cancelled_meanwhile():
    def cancel(*_):
        raise Cancelled

    room = Room(10)
    with ExitStack() as jobs:
        for size in (6, 4):
            jobs.enter_context(room.taken(size, cancel))
        with pytest.raises(Cancelled):
            jobs.enter_context(room.taken(1, cancel))
    with room.taken(99, cancel):  # alone, any size goes in
        pass


def test_an_earlier_review_is_read_back_and_nothing_is_written(series, knowledge):
    folder, out, _ = series
    (folder / "s5.png").write_bytes(b"broken")
    ran = segstudio.run_batch(folder, out, knowledge=knowledge, also="overlay")
    project = load_project(out / "settings.segproj")
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    review, outdated = earlier_review(project, project.output)
    assert review.outcomes == ran.outcomes and review.failed == [2] and not outdated
    assert review.files["report"] == ran.files["report"]
    assert earlier_review(with_style(project, 1, name="Pore"), out)[1]
    assert earlier_review(project, out / "none") is None
    assert before == {path: path.stat().st_mtime_ns for path in out.rglob("*")}
