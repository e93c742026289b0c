import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from halflit.runs import stages
from samples import blobs, write_folder


@pytest.fixture
def compare(halflit, tmp_path):
    X, truth, _ = blobs()
    np.savez(tmp_path / "data.npz", X=X, y=truth)

    def run(*options, data=tmp_path / "data.npz", status=0):
        common = ("--labels-per-class", 3, "--seeds", 2, "--steps", 16, "--out", tmp_path / "out")
        return halflit("compare", data, *common, *options, status=status)

    return run


@pytest.fixture
def fits(monkeypatch):
    """Every run."""
    seen, fit = [], stages.fit
    monkeypatch.setattr(stages, "fit", lambda *given, **named: seen.append(fit(*given, **named)) or seen[-1])
    return seen


def test_entrants_share_their_draws_and_are_scored_on_the_hidden_rows(compare, fits, tmp_path):
    result = compare("--methods", "supervised,mixmatch:views=1", "--selectors", "all,random", "--set", "alpha=0.1")
    assert len(fits) == 6  # supervised is the same under both selectors
    assert [len({tuple(run.labels) for run in runs}) for runs in (fits[:3], fits[3:], fits)] == [1, 1, 2]

    run = fits[1]
    assert list(run.summary["labels"].values()) == [3, 3, 3]
    assert (run.summary["settings"]["views"], run.summary["settings"]["alpha"]) == (1, 0.1)
    results = pd.read_csv(tmp_path / "out" / "results.csv").set_index(["method", "selector"]).sort_index()
    errors = results.loc[("mixmatch:views=1", "all"), "error"]
    assert len(results) == 8
    assert errors.iloc[0] == pytest.approx(100 * (run.predicted != blobs()[1])[run.pool].mean(), abs=1e-3)
    assert f"{errors.mean():.2f} ± {errors.std():.2f}" in result.stdout
    assert result.stdout == (tmp_path / "out" / "table.md").read_text()
    assert Image.open(tmp_path / "out" / "error-against-time.png").width > 600


def test_it_carries_on_after_an_interruption_but_never_reuses_other_runs(compare, fits, monkeypatch, tmp_path):
    fit = stages.fit

    def interrupted(*arguments, **options):
        if len(fits) == 3:
            raise KeyboardInterrupt
        return fit(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(stages, "fit", interrupted)
        compare(status=130)
    assert "1 of 4 runs are left" in compare().stderr
    assert len(fits) == 4
    assert "2 of 4 runs are left" in compare("--set", "alpha=0.1").stderr
    np.savez(tmp_path / "data.npz", X=blobs(seed=1)[0], y=blobs()[1])
    assert "4 of 4 runs are left" in compare().stderr


def test_images_in_parallel_with_a_test_set(compare, tmp_path):
    data, test = write_folder(tmp_path / "data", labelled=20), write_folder(tmp_path / "test", labelled=6)
    (data / "broken.png").touch()
    result = compare("--test", test, "--jobs", 2, "--methods", "supervised", data=data)
    assert "test rows" in result.stdout
    assert pd.read_csv(tmp_path / "out" / "results.csv")["error"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--methods", "mixmatch,nothing"), "Unknown method"),
        (("--methods", "vat:alpha=1"), "no setting 'alpha'"),
        (("--set", "epsilon=1"), "no setting 'epsilon'"),
        (("--labels-per-class", 80), "none can be hidden"),
    ],
)
def test_mistakes_are_found_before_any_run(compare, fits, options, message):
    assert message in compare(*options, status=2).stderr
    assert not fits


def test_a_folder_of_other_work_is_refused(compare, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "table.md").write_text("mine")
    compare(status=2)
    assert (tmp_path / "out" / "table.md").read_text() == "mine"


def test_a_default_that_depends_on_the_labels_is_told_from_a_given_value(halflit, tmp_path):
    data, flags = write_folder(tmp_path / "photos", labelled=40), ["--seeds=1", "--steps=2", "--labels-per-class=2"]
    flags.append("--network=cnn")
    methods = "--methods=anchored-mixmatch,anchored-mixmatch:alpha=0.4"
    assert (
        "2 of 2 runs" in halflit("compare", data, "--out", tmp_path / "out", methods, "--selectors=all", *flags).stderr
    )


@pytest.mark.parametrize(("methods", "steps"), [("supervised", 500), ("auto,supervised", 400)])
def test_entrants_take_the_shortest_default_schedule(halflit, tmp_path, methods, steps):
    np.savez(tmp_path / "data.npz", X=blobs()[0], y=blobs()[1])
    halflit("compare", tmp_path / "data.npz", "--methods", methods, "--seeds", 1, "--out", tmp_path / "out")
    assert set(pd.read_csv(tmp_path / "out" / "results.csv")["steps"]) == {steps}


def test_a_shared_setting_goes_to_the_entrants_that_have_it(halflit, tmp_path):
    np.savez(tmp_path / "data.npz", X=blobs()[0], y=blobs()[1])
    flags = ["--methods", "auto,mixmatch", "--set", "alpha=0.5", "--set", "shares=even", "--seeds", 1, "--steps", 2]
    halflit("compare", tmp_path / "data.npz", *flags, "--out", tmp_path / "out")
    runs = [json.loads(path.read_bytes())["settings"] for path in (tmp_path / "out" / "runs").iterdir()]
    found = {(run["method"], run.get("shares"), run.get("alpha")) for run in runs}
    assert found == {("committee", "even", None), ("mixmatch", None, 0.5)}
