"""What chooses a run, what a refit reuses, and what a run's folder gives back."""

import ast
import json
import shutil
from collections import Counter
from dataclasses import FrozenInstanceError, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import halflit
from halflit import Classifier, InputError, Run
from halflit.data import Dataset, Layout, read
from halflit.progress import SILENT
from halflit.recipes import Options, choose
from halflit.report.page import SIGNATURE, render
from halflit.runs import stages
from halflit.runs.features import encode
from samples import Notices, blobs, stripes

STORED = Path(__file__).with_name("stored-runs")


def test_a_loaded_run_gives_the_same_report_and_predictions(halflit, photos, tmp_path):
    (photos / "unlabelled" / "broken.png").write_bytes(b"no image")
    halflit("fit", photos, "--validation", photos, "--steps", 20, "--out", tmp_path / "run")
    run, written = Run.load(tmp_path / "run"), pd.read_csv(tmp_path / "run" / "predictions.csv").dropna()
    assert SIGNATURE + render(run, read(photos).inputs).encode() == (tmp_path / "run" / "report.html").read_bytes()
    assert run.ids[run.pool].tolist() == written["id"].tolist()
    assert run.model.classes[run.predicted[run.pool]].tolist() == written["label"].tolist()
    assert [run.ids[row] for row in run.unreadable] == ["unlabelled/broken.png"]
    with pytest.raises(FrozenInstanceError):
        run.labels = None
    with pytest.raises(ValueError, match="read-only"):
        run.probabilities[0] = 0


@pytest.mark.parametrize("folder", sorted(STORED.glob("format-*")), ids=lambda folder: folder.name)
def test_stored_runs_open_whole(folder):
    run, (X, _, y) = Run.load(folder), blobs(60)
    np.testing.assert_allclose(run.probabilities, Classifier.load(folder).predict_proba(X), atol=1e-5)
    assert run.labels.tolist() == y.tolist()
    assert run.assessment.accuracy.estimate == run.summary["accuracy"]["estimate"]
    assert "Which rows should I look at?" in render(run, X)


@pytest.mark.parametrize(("damage", "named"), [("cut", "damaged"), ("gone", "no finished run"), ("newer", "Upgrade")])
def test_a_damaged_or_newer_run_is_named(tmp_path, damage, named):
    path = shutil.copytree(STORED / "format-1", tmp_path / "run") / "rows.npz"
    if damage == "newer":
        np.savez(path, halflit=np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8))
    else:
        path.write_bytes(path.read_bytes()[:900]) if damage == "cut" else path.unlink()
    with pytest.raises(InputError, match=named):
        Run.load(path.parent)


def test_overwrite_leaves_a_stranger_s_rows_alone(halflit, tmp_path):
    (X, _, y), out = blobs(), shutil.copytree(STORED / "format-1", tmp_path / "run")
    np.savez(out / "rows.npz", X=X, y=y)
    assert "rows.npz holds work" in halflit("fit", out / "rows.npz", "--out", out, "--overwrite", status=2).stderr


@pytest.mark.parametrize(("method", "search"), [("committee", "view.find_geometry"), ("mixmatch", "search.nearest")])
def test_a_refit_with_more_labels_searches_no_neighbours_and_equals_a_fresh_fit(monkeypatch, method, search):
    few, more = (Dataset.of(*blobs(labelled=count)[::2], None, Layout(), SILENT) for count in (4, 8))
    options = Options(method, "all", settings={"steps": 10}, device="cpu")
    setup, fresh = choose(few, options), stages.fit(more, options)
    stages.fit(few, options, features=(features := encode(few, setup.encoder, setup.device, SILENT)))
    monkeypatch.setattr(f"halflit.neighbours.{search}", lambda *_: pytest.fail("searched again"))
    refit = stages.fit(replace(more, inputs=np.zeros_like(more.inputs)), options, features=features)
    np.testing.assert_array_equal(refit.probabilities, fresh.probabilities)


def test_the_run_says_what_it_chose(stand_ins):
    images, truth = stripes(side=60)
    y, chosen = np.where(np.arange(40) < 8, truth, -1), {}
    for encoder in ("auto", "none"):
        Classifier(encoder=encoder, steps=1).fit(images, y, listener=(notices := Notices()))
        chosen[encoder] = [line for line in notices.text.splitlines() if line.startswith("Method")]
    assert chosen == {
        "auto": [f"Method committee, selector auto, network mlp, encoder {stand_ins['dino']}."],
        "none": ["Method fast-mixmatch, selector auto, network whitened-cnn, encoder none."],
    }


@pytest.mark.parametrize(
    ("setting", "value", "option", "chosen"),
    [
        ("mirror", True, "encoder", "none"),
        ("image_size", 16, "encoder", "none"),
        ("most_repeats", 1, "method", "mixmatch"),
        ("rounds", 2, "method", "mixmatch"),
        ("epsilon", 0.2, "method", "vat"),
        ("look_ahead", 0.5, "selector", "retrieve"),
    ],
)
def test_a_setting_that_does_not_apply_names_the_option_that_it_needs(stand_ins, setting, value, option, chosen):
    images, truth = stripes(side=60)
    y, model = np.where(np.arange(40) < 8, truth, -1), Classifier(steps=1, settings={setting: value})
    with pytest.raises(InputError, match=f"{setting}'. It applies with --{option} {chosen}"):
        model.fit(images, y)
    assert model.set_params(**{option: chosen}).fit(images, y).summary_["settings"][setting] == value


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_bytes()) for path in Path(halflit.__file__).parent.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert names.most_common(1)[0][1] == 1, names.most_common(1)
