"""Comparing methods: the rows, the files, tuning, and the papers' experiments."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as Picture
from scenes import painted, phases

import segstudio
from segstudio import InputError, compare, rerun, tune
from segstudio.cli import main
from segstudio.errors import Cancelled
from segstudio.experiment import Noise, trial
from segstudio.experiment.grid import parse_values
from segstudio.experiment.measures import MEASURES
from segstudio.experiment.papers import kt_mec, npcm
from segstudio.experiment.tables import Table
from segstudio.image import Image
from segstudio.methods import FCM, MEC

TRUTH = phases(0, shape=(48, 64), grain=4)
IMAGE, OTHER = painted(TRUTH), painted(phases(1, shape=(48, 64), grain=4))


def scores(comparison):
    return [(run.method, run.case, run.seed, run.scores) for run in comparison.runs]


def rows_of(folder):
    with (folder / "runs.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, array in (("a $1_.png", IMAGE), ("t.png", TRUTH), ("s.png", OTHER)):
        Picture.fromarray(array).save(name)
    return ["compare", "a $1_.png", "--truth", "t.png"]


def test_noise_has_the_stated_size():
    flat = Image.from_array(np.full((300, 300), 100, np.uint8))
    assert_allclose(Noise(level=0.1).added_to(flat).pixels.std(), 25.5, rtol=0.02)
    assert_allclose(Noise(kind="speckle", level=0.2).added_to(flat).pixels.std(), 20, rtol=0.02)
    dotted = Noise(kind="salt-pepper", level=0.2).added_to(flat).pixels
    assert_allclose([np.mean(dotted == end) for end in (0, 100, 255)], [0.1, 0.8, 0.1], atol=0.01)
    assert Noise(level=0.5, clip=False).added_to(flat).pixels.min() < 0
    deep = Image.from_array(np.uint16(IMAGE) * 10 + 20_000)
    added = Noise(level=0.1, clip=False).added_to(deep).pixels - deep.pixels
    assert_allclose(added.std(), 0.1 * np.ptp(deep.pixels), rtol=0.05)


def test_every_row_is_a_plain_run_on_the_shared_noisy_image():
    found = compare(IMAGE, TRUTH, methods=[FCM(m=3), "auto"], noise=[0.1, 0], seeds=3)
    assert len(found.runs) == 12
    for run in found.runs:
        noisy = Noise(level=float(run.case), seed=run.seed).added_to(Image.from_array(IMAGE))
        method = FCM(m=3) if run.method == "fcm m=3" else run.method
        labels = segstudio.segment(noisy, 3, method=method, seed=run.seed).labels
        assert run.scores["error"] == segstudio.score(labels, TRUTH).error
    own = [r.scores["accuracy"] for r in found.runs if (r.method, r.case) == ("fcm m=3", "0.1")]
    assert found.table().rows[0][2] == f"{np.mean(own):.4f} ± {np.std(own, ddof=1):.4f}"


def test_command_line_api_and_rerun_agree(files, tmp_path, capsys):
    options = "--methods fcm,mec kt-mec --source s.png --noise 0:0.1:0.1 --seeds 2 --set m=1.5"
    assert main([*files, *options.split(), "--tune", "mec.gamma=0,9", "-o", "out"]) == 0
    assert "mec (gamma tuned on the truth)" in capsys.readouterr().out
    wanted = compare(
        IMAGE,
        TRUTH,
        methods=["fcm:m=1.5", "mec", "kt-mec"],
        source=OTHER,
        noise=[0, 0.1],
        seeds=2,
        tune={"mec": {"gamma": [0, 9]}},
    )
    rows = rows_of(tmp_path / "out")
    assert_allclose([float(r["nmi"]) for r in rows], [r.scores["nmi"] for r in wanted.runs])
    assert "gamma=0 " in rows[1]["parameters"] and rows[2]["source"] == "s.png"
    assert {"dice_3", "adjusted_rand", "iterations", "converged", "seconds"} < set(rows[0])
    assert not any("copy" in row["warnings"] for row in rows)
    ElementTree.parse(tmp_path / "out/figure.svg")
    assert Picture.open(tmp_path / "out/figure.png").width > 1000
    assert r"a \$1\_.png" in (tmp_path / "out/summary.tex").read_text(encoding="utf-8")

    assert main([*files, "-o", "out"]) == 1 and rows_of(tmp_path / "out") == rows
    (tmp_path / "out").rename("moved")
    (tmp_path / "s.png").unlink()
    assert scores(rerun("moved/settings.json")) == scores(wanted)
    capsys.readouterr()
    assert main(["compare", "moved/settings.json", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["runs"]) == 12
    (tmp_path / "moved/inputs.npz").write_bytes(b"PK\x03\x04 cut")
    with pytest.raises(InputError, match="damaged"):
        rerun("moved")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--methods fcm fmc", "no method 'fmc'"),
        ("--tune mec.gamma=", "grid is empty"),
        ("--tune gamma=1:0:0.1", "grid is empty"),
        ("--tune m=2,0.5", "m must be"),
        ("--tune npcm.k=1,2", "none of the methods"),
        ("--tune m=1:2:0", "START:STOP:STEP"),
        ("--tune m=2,3 --tune-by luck", "no score"),
        ("--methods stc", "needs a source"),
        ("--methods drcc --features value", "'gabor'"),
        ("--methods fcm fcm", "once"),
        ("--noise 20", "from 0 to 1"),
        ("--noise much", "levels"),
        ("--noise 0:1:0.001", "limit is 200"),
        ("--seeds 0", "at least 1"),
    ],
)
def test_bad_settings_are_refused_before_any_work(files, tmp_path, capsys, options, words):
    assert main([*files, *options.split(), "-o", "out"]) == 1
    assert words in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_failed_runs_stay_visible(tmp_path):
    two = np.uint8(TRUTH > 1) * 100 + 50
    found = compare(two, TRUTH, methods=["fcm"], noise=[0, 0.1], seeds=2, output=tmp_path)
    assert found.table().rows[0][1] == "(2 failed)" and "±" in found.table().rows[0][2]
    failed = [row for row in rows_of(tmp_path) if row["status"] == "failed"]
    assert len(failed) == 2 and "only 2 distinct values" in failed[0]["warnings"]
    assert "fcm failed in 2 of 4 runs, such as: Cannot find 3" in found.remarks[1]


def test_a_summary_says_that_a_method_collapsed():
    found = compare(painted(TRUTH, noise=60), TRUTH, methods=["fcm", "pcm"], seeds=2)
    [_, remark] = found.remarks
    assert remark.startswith("pcm warned in 2 of 2 runs, such as: The centres")
    with pytest.raises(InputError, match="no score 'luck'"):
        found.table("luck")


def test_cancelling_keeps_finished_rows(tmp_path, monkeypatch):
    def run(task, progress, real=trial.run):
        while task.recipe.seed > 1:
            progress(0, "")
        return real(task, progress)

    def progress(done, doing):
        if doing == "Run 3 of 9":
            raise Cancelled

    monkeypatch.setattr(trial, "run", run)
    with pytest.raises(Cancelled):
        compare(IMAGE, TRUTH, methods=["fcm"], seeds=9, output=tmp_path, progress=progress)
    assert [row["seed"] for row in rows_of(tmp_path)] == ["0", "1"]
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert "Only 2 of 9 runs" in summary and "n = 2." in summary


def test_a_source_that_is_the_target_is_flagged():
    def flagged(target, **source):
        found = compare(target, TRUTH, methods=["kt-mec"], seeds=1, **source)
        return "copy" in found.remarks[0] and "copy" in found.runs[0].warnings[0]

    assert flagged(painted(TRUTH, noise=50), source=painted(TRUTH, noise=0))
    assert flagged(IMAGE, knowledge=segstudio.learn(IMAGE, 3))
    assert not flagged(IMAGE, knowledge=segstudio.learn(OTHER, 3))


def test_tuning_scores_every_cell():
    noisy, grid = painted(TRUTH, noise=25), {"gamma": [5, 0.1], "smoothness": [0, 0.2, 1]}
    found = tune(noisy, "mec", grid, TRUTH, by="error")
    results = [
        [segstudio.segment(noisy, 3, method=MEC(gamma=g), smoothness=s) for s in grid["smoothness"]]
        for g in grid["gamma"]
    ]
    wanted = [[segstudio.score(each.labels, TRUTH).error for each in row] for row in results]
    assert_array_equal(found.scores, wanted)
    assert found.best == results[1][np.argmin(wanted[1])].recipe
    assert tune(IMAGE, "fcm", {"classes": [2, 3, 4, 5]}).best.classes == 3  # by Xie–Beni
    with pytest.raises(InputError, match="grid is empty"):
        tune(IMAGE, "fcm", {})


def test_a_collapsed_result_has_the_worst_indices():
    image = segstudio.sample("textures-noisy").image
    found = compare(image, methods=["pcm", "fcm"], classes=2, features="gabor", seeds=1)
    collapsed, sound = (run.scores for run in found.runs)
    assert all(MEASURES[n].loss(collapsed[n]) > MEASURES[n].loss(sound[n]) for n in sound)


def test_the_chosen_score_is_shown_and_unlike_features_are_named(files, tmp_path, capsys):
    assert (
        main([*files, "--methods", "fcm", "mec", "drcc", "--seeds=1", "--score=nmi", "-o", "o"])
        == 0
    )
    said = capsys.readouterr().out
    assert said.startswith("NMI") and "Features: gabor for drcc; value for the others." in said
    assert rerun("o").table().title.startswith("NMI")


def test_values_and_ranges():
    assert parse_values("0:0.3:0.1, auto 2") == [0, 0.1, 0.2, 0.3, "auto", 2]


def test_names_stay_text_in_tables():
    table = Table("t", ["a|b <i>"], [[r"50% \x_1 ± 2"]])
    assert r"a\|b \<i\>" in table.markdown()
    assert r"50\% \textbackslash{}x\_1 $\pm$ 2" in table.latex()


def test_the_kt_mec_experiment(tmp_path, monkeypatch):
    def few(quick, real=kt_mec.contenders):
        return [each for each in real(quick) if each.label.startswith(("kt-mec", "combkm"))]

    grid = {"gamma": [50, 0.2], "eta": [0.5], "lam": [1, 1000]}
    small = {"CASES": {"T5": (3, 0.1)}, "RUNS": 2, "TUNING_RUNS": 1, "FINALISTS": 2}
    for name, value in (small | {"PAPER_GRID": grid, "contenders": few}).items():
        monkeypatch.setattr(kt_mec, name, value)
    assert main(["paper", "kt-mec", "-o", str(tmp_path)]) == 0
    rows = rows_of(tmp_path)
    assert len(rows) == 8 and all(float(r["nmi"]) > 0.6 for r in rows if "kt-mec" in r["method"])
    assert all("gamma=0.2 " in row["parameters"] for row in rows if "tuned" in row["method"])
    with pytest.raises(InputError, match="7 are needed"):
        kt_mec.reproduce(tmp_path)


def test_the_npcm_experiment(files, tmp_path, monkeypatch):
    monkeypatch.setattr(npcm, "QUICK_RUNS", 1)
    monkeypatch.setattr(npcm, "ENTRIES", [npcm.ENTRIES[0], npcm.ENTRIES[4]])
    with pytest.raises(InputError, match=r"no s\.truth\.png"):
        npcm.reproduce(["s.png"])
    (tmp_path / "t.png").rename("a $1_.truth.png")
    errors = npcm.reproduce(["a $1_.png"], quick=True).summary("error")
    assert errors["npcm", "small class"].mean < 0.02 < 0.2 < errors["fcm", "small class"].mean
    assert errors["fcm", "a $1_"].mean < 0.15


def test_saved_settings_of_the_first_format_still_run():
    runs = rerun(Path(__file__).parent / "saved" / "comparison-1" / "settings.json").runs
    assert len(runs) == 8 and {run.method for run in runs} == {"fcm", "kt-mec"}
    assert min(run.scores["accuracy"] for run in runs) > 0.75
