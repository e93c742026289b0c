"""Each kind of data through the commands, the estimator, and every method and selector."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from halflit import Classifier, InputError
from halflit.augment import DropSpan, DropTokens, SpecAugment, WarpSound
from halflit.data import read
from halflit.methods import METHODS
from halflit.progress import SILENT
from halflit.selectors import SELECTORS
from samples import encoded, mixed_table, reviews, stripes, tone, write_sounds

pytestmark = pytest.mark.usefixtures("stand_ins")


def colours(rows=24):
    """Reddish and bluish images, large enough to count as photographs."""
    noise = np.random.default_rng(0).integers(80, size=(rows, 30, 40, 3))
    return (noise + np.array([[170, 0, 0], [0, 0, 170]])[np.arange(rows) % 2, None, None]).astype(np.uint8)


def write_files(folder, contents, suffix):
    for row, content in enumerate(contents):
        path = folder / ("ab"[row % 2] if row < 8 else "unlabelled") / f"{row:03}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return folder


def write_catalogue(folder):
    """Numbers, categories, dates, text, vectors and paths in one table, with blanks in each."""
    write_files(folder / "files", map(encoded, colours()), "png")
    paths = sorted((path.relative_to(folder) for path in folder.rglob("*.png")), key=lambda path: path.name)
    table = mixed_table(24, 8).assign(text=reviews(24).text, photo=list(map(str, paths)))
    table["vector"] = [[row % 2, 0.5] for row in range(24)]
    for row, name in enumerate(["income", "city", "joined", "text", "photo", "vector"], 6):
        table[name] = table[name].astype(object).mask(table.index == row, None)
    table.to_json(folder / "t.jsonl", orient="records", lines=True, date_format="iso")
    return folder / "t.jsonl"


def saved(table, path):
    table.to_csv(path, index=False) if path.suffix == ".csv" else table.to_parquet(path)
    return path


def sound_cells(folder):
    cells = [{"bytes": tone((300, 2500)[row % 2] + row), "path": None} for row in range(24)]
    return saved(pd.DataFrame({"audio": cells, "label": reviews(24).label}), folder / "t.parquet")


FORMS = {
    "photos": (lambda folder: write_files(folder, map(encoded, colours()), "png"), []),
    "photos, fine-tuned": (lambda folder: write_files(folder, map(encoded, colours()), "png"), ["--finetune"]),
    "text": (lambda folder: saved(reviews(), folder / "t.csv"), []),
    "text, fine-tuned": (lambda folder: saved(reviews(), folder / "t.csv"), ["--finetune", "--set=learning_rate=.003"]),
    "text, no encoder": (lambda folder: saved(reviews(), folder / "t.csv"), ["--encoder=none"]),
    "text files": (lambda folder: write_files(folder, reviews().text.str.encode("utf-16"), "txt"), []),
    "sounds": (write_sounds, []),
    "sound cells, no encoder": (sound_cells, ["--encoder=none"]),
    "table": (lambda folder: saved(mixed_table(), folder / "t.csv"), []),
    "catalogue": (write_catalogue, []),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_command(halflit, tmp_path, form):
    (folder := tmp_path / "data").mkdir()
    data, flags, run = FORMS[form][0](folder), FORMS[form][1], tmp_path / "run"
    halflit("fit", data, "--out", run, "--steps", 60, "--test", data, *flags)
    fitted = pd.read_csv(run / "predictions.csv", dtype={"id": str}, index_col="id")
    assert np.mean((fitted.label == fitted.label[::2].mode()[0]) == (np.arange(len(fitted)) % 2 == 0)) > 0.8

    halflit("predict", run, data, "--out", tmp_path / "all.csv")
    again = pd.read_csv(tmp_path / "all.csv", dtype={"id": str}, index_col="id")
    pd.testing.assert_frame_equal(again.loc[fitted.index], fitted, atol=1e-4)
    (run / "model").rename(tmp_path / "shipped")  # away from its run, which knows the rows that were trained on
    assert json.loads(halflit("evaluate", tmp_path / "shipped", data, "--json").stdout)["accuracy"] > 0.8
    halflit("select", data, "--budget", 0.5, "--out", tmp_path / "chosen.csv", "--steps", 4, *flags)
    assert len(pd.read_csv(tmp_path / "chosen.csv")) == len(fitted) // 2
    halflit("compare", data, "--labels-per-class", 2, "--seeds", 1, "--steps", 8, "--out", tmp_path / "c", *flags)
    assert len(pd.read_csv(tmp_path / "c" / "results.csv")) == 2


PAIRS = [(method, "retrieve") for method in METHODS] + [("mixmatch", selector) for selector in SELECTORS]


@pytest.mark.parametrize(("method", "selector"), PAIRS)
@pytest.mark.parametrize("regime", ["tokens", "photos", "sounds"])
def test_every_method_and_selector(regime, method, selector):
    X = {"tokens": reviews(16).text, "photos": colours(16), "sounds": [tone(300 + 99 * row) for row in range(16)]}
    options = {"encoder": "none"} if regime == "sounds" else {"finetune": True}
    settings = {"batch_size": 4, "unlabelled_batch_size": 4} | ({"input_size": 28} if regime == "photos" else {})
    model = Classifier(method, selector, steps=3, settings=settings, **options).fit(X[regime], reviews(16).label)
    assert np.isfinite(model.label_distributions_).all()
    assert np.ptp(model.label_distributions_[:, 0]) > 0


@pytest.mark.parametrize("method", ["mixmatch", "ict"])
def test_fine_tuning_moves_the_encoder_and_mixes_features(method):
    trainers, table = [], reviews()
    frozen = Classifier(steps=2).fit(table.text, table.label)
    Classifier(method, finetune=True, steps=5).fit(table.text, table.label, callback=trainers.append)
    trainer = trainers[0]
    pristine = frozen.model_.encoder.columns[0].embedder.new_tower()
    assert not all(map(torch.equal, pristine.parameters(), trainer.network.body.parameters()))

    step = trainer.step_on(trainer.unlabelled[:4])
    plan = trainer.method.plan(step)
    inputs = torch.cat([plan.labelled, plan.views.flatten(0, 1)])
    assert set(inputs[..., -1].unique().tolist()) == {0, 1}  # no token is half there
    features = 3 * torch.nn.functional.layer_norm(trainer.network.body(inputs), (32,))
    weights = plan.mixing.weights[:, None]
    expected = trainer.network.head(weights * features + (1 - weights) * features[plan.mixing.partners])
    labelled, views = step.forward(plan.labelled, plan.views, plan.mixing)
    torch.testing.assert_close(torch.cat([labelled, views.flatten(0, 1)]), expected)


def test_token_and_sound_views_differ_by_row():
    torch.manual_seed(0)
    tokens = torch.ones(200, 30, 3)
    tokens[:, 20:] = 0
    assert 0.88 < DropTokens(drop=0.1)(tokens)[:, :20].mean() < 0.93
    kept = DropSpan(span=0.5)(tokens)[..., -1]
    assert (kept[:, 0] == 1).all() and set(kept.sum(1).tolist()) <= {10, 11} and len(kept.unique(dim=0)) > 5
    sounds = torch.rand(1, 1, 16, 16).expand(8, -1, -1, -1)
    torch.testing.assert_close(WarpSound(stretch=0, pitch=0, tilt=0)(sounds), sounds)
    assert all(len(view(sounds).unique(dim=0)) == 8 for view in (WarpSound(), SpecAugment()))


@pytest.mark.parametrize(
    ("X", "options", "encoder"),
    [
        (colours(), {}, "dino"),
        (colours(), {"network": "cnn"}, None),
        (colours(), {"settings": {"mirror": True}, "encoder": "none"}, None),
        (stripes(24, side=28)[0], {}, None),
        (stripes(24, side=100)[0], {}, "dino"),
        (reviews(24).text.tolist(), {}, "bert"),
        (["这家店很好", "差极了"] * 12, {}, "bert-cls"),
    ],
)
def test_the_automatic_encoder(stand_ins, X, options, encoder):
    summary = Classifier(steps=2, **options).fit(X, reviews(24).label).summary_
    assert summary["encoders"] == ([stand_ins[encoder]] if encoder else [])


def test_an_encoder_or_flag_that_cannot_apply_is_an_error(stand_ins):
    table = mixed_table()
    for X, options, message in [
        (reviews(60).text, {"encoder": stand_ins["dino"]}, "reads images"),
        (table[["income"]], {"encoder": stand_ins["bert"]}, "nothing to read"),
        (table[["income", "city"]], {"finetune": True}, "one column of text or images"),
        (table[["income", "city"]], {"settings": {"input_size": 3}}, "no setting 'input_size'"),
    ]:
        with pytest.raises(InputError, match=message):
            Classifier(**options).fit(X, table.label)


@pytest.mark.parametrize("form", ["photos", "text files", "sounds"])
@pytest.mark.parametrize("flags", [[], ["--encoder=none"]])
def test_unreadable_files(halflit, tmp_path, form, flags):
    data = FORMS[form][0](tmp_path / "data")
    (broken := min((data / "unlabelled").iterdir())).write_bytes(b"")
    result = halflit("fit", data, "--out", tmp_path / "run", "--steps", 2, *flags)
    assert broken.name in result.stderr
    assert pd.read_csv(tmp_path / "run" / "predictions.csv").label.isna().tolist()[:2] == [True, False]
    broken.rename(min(data.iterdir()) / broken.name)
    result = halflit("fit", data, "--out", tmp_path / "second", *flags, status=2)
    assert broken.name in result.stderr and "Embedded" not in result.stderr


def test_rate_and_channels_do_not_change_a_sound():
    sounds = [tone(300 + 99 * row) for row in range(16)]
    encoder = Classifier(encoder="none", steps=1).fit(sounds, reviews(16).label).model_.encoder
    forms = [tone(500, 1, 16000), tone(500, 1, 44100, 2, "FLAC"), tone(900, 1, 16000)]
    plain, other_form, other_sound = encoder.encode(forms, SILENT).rows.float()
    assert (plain - other_form).abs().mean() < 1 < 10 < (plain - other_sound).abs().mean()


def test_one_model_takes_lists_folders_and_tables(tmp_path):
    images, labels = colours(), reviews(24).label
    folder = write_files(tmp_path, map(encoded, images), "png")
    paths = sorted(folder.rglob("*.png"), key=lambda path: path.name)
    model = Classifier(steps=5).fit(pd.DataFrame({"photo": paths}), labels)
    copy = pickle.loads(pickle.dumps(model))
    for X in (images, list(map(str, paths)), list(map(Image.fromarray, images)), pd.DataFrame({"x": 1, "y": paths})):
        np.testing.assert_allclose(copy.predict_proba(X), model.label_distributions_, atol=1e-5)
    assert len(model.predict(read(folder).inputs)) == 24
    with pytest.raises(InputError, match="photo"):
        model.predict(["some words", "more words"])
