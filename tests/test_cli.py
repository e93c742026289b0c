import json
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from halflit import Trainer, cli
from halflit.cli import terminal
from samples import STRIPES, blobs, image_table, write_folder

QUICK = ("--steps", 30)


def table_at(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def refused(halflit, tmp_path, monkeypatch):
    """Runs a command that must end in one error, before any training and with no file changed."""

    def run(*arguments):
        before = contents(tmp_path)
        with monkeypatch.context() as patch:
            patch.setattr(Trainer, "__iter__", lambda self: pytest.fail("training began"))
            result = halflit(*arguments, status=2)
        assert contents(tmp_path) == before
        assert (result.stdout, result.stderr.count("Error:")) == ("", 1)
        return result.stderr

    return run


def test_from_a_folder_to_predictions_and_scores(halflit, photos, tmp_path):
    run = tmp_path / "run"
    halflit("fit", photos, "--out", run, "--method", "mixmatch", "--selector", "retrieve", "--encoder", "none", *QUICK)
    predictions = table_at(run / "predictions.csv")
    assert list(predictions) == ["id", "label", "confidence"]
    assert predictions["id"].tolist() == [f"unlabelled/{row:03}.png" for row in range(8, 40)]
    assert predictions["label"].tolist() == [*STRIPES] * 16
    assert len(json.loads((run / "summary.json").read_text())["rounds"]) > 1

    halflit("predict", run, photos, "--out", tmp_path / "all.parquet", "--probabilities")
    again = pd.read_parquet(tmp_path / "all.parquet")[8:]
    assert again["confidence"].tolist() == predictions["confidence"].astype(float).tolist()
    np.testing.assert_allclose(again["p_across"] + again["p_down"], 1)

    image_table()[10:16].assign(label=["across", "DOWN", "across", "down", "down", None]).to_parquet(
        tmp_path / "t.parquet"
    )
    scores = json.loads(halflit("evaluate", run, tmp_path / "t.parquet", "--json").stdout)
    assert (scores["accuracy"], scores["balanced_accuracy"]) == pytest.approx((4 / 5, (1 + 2 / 3) / 2))


def test_the_same_seed_gives_the_same_files(halflit, photos, tmp_path):
    def files(name, seed):
        halflit("fit", photos, "--out", tmp_path / name, "--selector", "retrieve", "--steps", 8, "--seed", seed)
        return contents(tmp_path / name / "model"), (tmp_path / name / "predictions.csv").read_bytes()

    assert files("a", 1) == files("b", 1) != files("c", 2)


def test_npz_with_a_separate_pool_whose_labels_are_ignored(halflit, tmp_path):
    X, truth, y = blobs()
    np.savez(tmp_path / "few.npz", X=X[:15], y=y[:15])
    np.savez(tmp_path / "pool.npz", X=X[15:], y=np.full(225, 7))
    halflit("fit", tmp_path / "few.npz", "--unlabelled", tmp_path / "pool.npz", "--out", tmp_path / "run", *QUICK)
    predictions = pd.read_csv(tmp_path / "run" / "predictions.csv")
    assert predictions["id"].tolist() == list(range(12, 240))
    assert (predictions["label"] == truth[12:]).mean() > 0.8


def test_column_roles_are_remembered_and_formulas_stay_text(halflit, tmp_path):
    table = image_table(10).assign(name=[*"abcdefgh", "=1+1", "-5"]).rename(columns={"label": "kind"})
    table.replace({"kind": {"down": "@down"}}).to_parquet(data := tmp_path / "t.parquet")
    halflit("fit", data, "--label", "kind", "--id", "name", "--out", tmp_path / "run", *QUICK)
    predictions = table_at(tmp_path / "run" / "predictions.csv")
    assert predictions[["id", "label"]].to_numpy().tolist() == [["'=1+1", "across"], ["-5", "'@down"]]
    halflit("predict", tmp_path / "run", data, "--out", tmp_path / "p.jsonl")
    assert json.loads((tmp_path / "p.jsonl").read_text().splitlines()[8])["id"] == "=1+1"
    table.assign(kind=["across", "@down"] * 5).to_parquet(data)
    assert "100.00%, on 2 rows" in halflit("evaluate", tmp_path / "run", data).stdout


def test_an_unreadable_pool_image_is_named_and_keeps_its_line(halflit, photos, tmp_path):
    (photos / "unlabelled" / "009.png").write_bytes(b"")
    (photos / "unlabelled" / "011.png").write_bytes((photos / "unlabelled" / "011.png").read_bytes()[:90])
    result = halflit("fit", photos, "--out", tmp_path / "run", *QUICK)
    assert re.search(r"009\.png.*011\.png", result.stderr)
    assert table_at(tmp_path / "run" / "predictions.csv")["label"].tolist()[:6] == ["across", ""] * 2 + [*STRIPES]


def test_bad_data_is_refused(refused, photos, tmp_path):
    def error(data, *options):
        return refused("fit", data, "--out", tmp_path / "run", *options)

    assert "nowhere does not exist" in error(tmp_path / "nowhere")
    assert "no labels" in error(photos / "unlabelled")
    assert "only one class, 'across'" in error(write_folder(tmp_path / "one", labelled=1))
    assert "NAME=VALUE" in error(photos, "--set", "weight")

    table = tmp_path / "t.parquet"
    image_table().rename(columns={"label": "kind"}).to_parquet(table)
    assert "--label: image, kind" in error(table)
    image_table().fillna({"label": "NA"}).to_parquet(table)
    assert "--missing-label='NA'" in error(table)
    table.write_bytes(b"not parquet")
    assert "t.parquet cannot be read" in error(table)
    np.savez(tmp_path / "a.npz", X=np.zeros((2, 2)), y=[0, 1])
    assert "one form" in error(photos, "--test", tmp_path / "a.npz")

    (write_folder(tmp_path / "broken") / "down" / "001.png").write_bytes(b"junk")
    assert "001.png" in error(tmp_path / "broken")
    assert "001.png" in error(photos, "--test", tmp_path / "broken")


def test_other_work_is_never_overwritten(halflit, refused, photos, tmp_path):
    run = tmp_path / "run"
    run.mkdir()
    (run / "predictions.csv").write_text("mine")
    assert "--overwrite" in refused("fit", photos, "--out", run)
    assert "did not write" in refused("fit", photos, "--out", run, "--overwrite")
    assert "not a folder" in refused("fit", photos, "--out", run / "predictions.csv" / "below")

    notes = (run / "predictions.csv").rename(run / "notes.csv")
    for _ in range(2):
        halflit("fit", photos, "--out", run, "--overwrite", "--steps", 1)
        halflit("predict", run, photos, "--out", tmp_path / "p.csv", "--overwrite")
    assert "--overwrite" in refused("predict", run, photos, "--out", notes)
    assert "--overwrite" in refused("predict", run, photos, "--out", run / "predictions.csv")
    assert notes.read_text() == "mine"


def test_ctrl_c_gives_130_and_writes_nothing(halflit, photos, tmp_path, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "__iter__", interrupt)
    halflit("fit", photos, "--out", tmp_path / "run", status=130)
    assert not (tmp_path / "run").exists()


def test_logs_get_progress_with_the_time_left(halflit, photos, tmp_path, monkeypatch):
    monkeypatch.setattr("halflit.cli.terminal.SECONDS_BETWEEN_LINES", 0)
    assert re.search(
        r"Training: 2 of 3, [\d:]+ left", halflit("fit", photos, "--out", tmp_path / "r", "--steps", 3).stderr
    )


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "halflit", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--selector" in result.stdout
    assert not re.search(r"\b(torch|numpy|pandas|sklearn)\b", result.stderr)


def test_the_demo_shows_both_accuracies(halflit, monkeypatch):
    monkeypatch.setattr("halflit.jobs.demo.STEPS", 60)
    accuracies = re.findall(r"([\d.]+)%", halflit("demo").stdout)
    assert [float(accuracy) > 60 for accuracy in accuracies] == [True, True]


def test_ctrl_c_waits_for_the_import_of_torch(halflit, monkeypatch):
    imported = []
    monkeypatch.setattr(terminal, "import_module", lambda name: imported.append(signal.raise_signal(signal.SIGINT)))
    assert halflit("demo", status=130).stderr == "Interrupted.\n"
    assert imported


def test_sigterm_raises_nothing_once_the_command_has_ended(monkeypatch):
    for name in ("keep_freed_memory", "collect_garbage_seldom"):
        monkeypatch.setattr(cli, name, lambda: None)
    monkeypatch.setattr(sys, "argv", ["halflit", "--version"])
    with pytest.raises(SystemExit):
        cli.main()
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


@pytest.mark.parametrize(
    ("command", "has", "lacks"),
    [("predict", "--id", "--label"), ("select", "--budget", "--minutes"), ("compare", "--set", "--seed")],
)
def test_commands_take_their_part_of_the_shared_options(halflit, command, has, lacks):
    words = halflit(command, "--help").stdout.split()
    assert has in words and lacks not in words
