import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.base import clone

from halflit import Classifier, InputError
from halflit.encoders import Pixels
from halflit.methods import MixMatch
from halflit.recipes.recipe import choose_recipe
from samples import Notices, blobs, encoded, mixed_table, reviews, stripes, tone

X, TRUTH, Y = blobs()
STORED = Path(__file__).parent / "stored"


def fitted(X=X, y=Y, **options):
    return Classifier(**{"steps": 40} | options).fit(X, y)


@pytest.mark.parametrize("marker", [None, np.nan, "", -1, pd.NA])
@pytest.mark.parametrize("container", [list, pd.Series])
def test_unlabelled_markers_among_text(marker, container):
    names = np.array(["a", "b", "c"])
    model = fitted(y=container([str(names[label]) if label >= 0 else marker for label in Y]))
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert (model.transduction_ == names[TRUTH]).mean() > 0.9


def test_labelled_rows_keep_their_labels_and_score_counts_only_them():
    model = fitted(y=np.r_[1, Y[1:]] * 1.0)
    assert model.transduction_[0] == 1
    assert model.score(X, Y) == (model.predict(X[:12]) == Y[:12]).mean() > 0.5


def test_a_column_s_unit_changes_nothing_and_far_rows_stay_finite():
    units = 10.0 ** np.arange(-4, 4)
    model = fitted(X * units + 7 * units)
    np.testing.assert_allclose(model.label_distributions_, fitted().label_distributions_, atol=1e-3)
    np.testing.assert_allclose(model.predict_proba([[1e300] * 8, [np.nan] * 8]).sum(1), 1)


def test_one_wild_cell_does_not_flatten_its_column():
    wild = X.copy()
    wild[100, :3] = -9999
    assert (fitted(wild).transduction_ == fitted().transduction_).mean() > 0.97


@pytest.mark.parametrize("y", [list(torch.tensor(Y)), np.where(Y < 0, b"", Y.astype(bytes))])
def test_markers_inside_tensors_and_bytes(y):
    assert fitted(y=y, steps=1).summary_["labels"] == {"0": 4, "1": 4, "2": 4}


def test_pillow_images_are_read_as_they_are_seen():
    red = Image.new("RGB", (4, 4), (200, 30, 30))
    rows = Pixels(3, 4, 4).encode([red.quantize(), red.convert("CMYK")], Notices()).rows
    assert rows[:, :, 0, 0].tolist() == [[200, 30, 30]] * 2


def test_constant_and_empty_columns_and_another_column_order():
    table = pd.DataFrame(X).add_prefix("x").assign(constant=0.1, empty=np.nan)
    model = fitted(table)
    np.testing.assert_array_equal(
        model.predict_proba(table.iloc[:, ::-1].assign(constant=9)), model.label_distributions_
    )
    with pytest.raises(InputError, match="x3"):
        model.predict(table.drop(columns="x3"))


def test_images_in_any_array_form_or_as_files_give_the_same_probabilities(tmp_path):
    images, truth = stripes()
    model = fitted(images, np.where(np.arange(40) < 8, truth, -1))
    assert (model.transduction_ == truth).all()
    paths = [tmp_path / f"{row}.png" for row in range(40)]
    for path, image in zip(paths, images, strict=True):
        path.write_bytes(encoded(image))
    for form in (images[:, None], images[..., None].repeat(3, -1), images / 255, list(images), paths):
        np.testing.assert_allclose(model.predict_proba(form), model.label_distributions_, atol=1e-6)
    with pytest.raises(InputError, match=r"absent\.png"):
        model.predict([tmp_path / "absent.png"])


def test_fitting_and_loading_leave_global_state_as_found(tmp_path):
    def state():
        return (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            random.getstate(),
            torch.get_num_threads(),
        )

    before = state()
    fitted(selector="retrieve", random_state=None).save(tmp_path)
    Classifier.load(tmp_path)
    assert state() == before


def test_a_new_process_gives_the_same_probabilities(tmp_path):
    images, truth = stripes()
    model = fitted(images, np.where(np.arange(40) < 8, truth, -1))
    model.save(tmp_path)
    np.save(tmp_path / "X.npy", images)
    code = "import halflit, numpy as n; n.save('p', halflit.Classifier.load('.').predict_proba(n.load('X.npy')))"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "p.npy"), model.predict_proba(images))


STORED_INPUTS = {
    "format-1-mlp": X[:5],
    "format-1-cnn": stripes(5)[0],
    "format-2-sounds": [tone(300), tone(2000)],
    "format-2-table-with-text": mixed_table(5).assign(text=reviews(5, 0).text),
    "format-3-whitened-cnn": stripes(5)[0],
    "format-2-tuned-text": reviews(5, 0).text,
}


@pytest.mark.parametrize("name", STORED_INPUTS)
def test_stored_models_keep_their_predictions(name):
    model = Classifier.load(STORED / name, "cpu", STORED / "text-encoder" if "text" in name else None)
    expected = json.loads((STORED / name / "expected.json").read_text())
    np.testing.assert_allclose(model.predict_proba(STORED_INPUTS[name]), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("weights.safetensors", lambda content: content[:-4], "damaged"),
        ("model.json", lambda content: content[:50], "damaged"),
        ("model.json", lambda content: content.replace(b'"format": 3', b'"format": 99'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(tmp_path, file, change, message):
    fitted(steps=1).save(tmp_path)
    (tmp_path / file).write_bytes(change((tmp_path / file).read_bytes()))
    with pytest.raises(InputError, match=message):
        Classifier.load(tmp_path)


def test_a_budget_shortens_only_the_default_schedule():
    notices = Notices()
    model = Classifier("mixmatch", "random", budget=0.04).fit(X, Y, listener=notices)
    assert model.summary_["settings"]["steps"] == 20
    assert "from 500 to 20 steps" in notices.text
    assert fitted(selector="random", budget=0.02).summary_["settings"]["steps"] == 40


def test_a_method_object_keeps_its_settings():
    model = clone(Classifier(MixMatch(weight=3), steps=2, settings={"views": "3"})).fit(X, Y)
    assert (model.summary_["settings"]["weight"], model.summary_["settings"]["views"]) == (3, 3)


def test_the_default_weight_of_squared_error_falls_with_few_classes_but_a_given_one_stands():
    assert fitted(method="mean-teacher", steps=1).summary_["settings"]["weight"] == 50 * 3 / 10
    assert fitted(method="mean-teacher", steps=1, settings={"weight": 50}).summary_["settings"]["weight"] == 50


def test_lone_labels_and_an_empty_pool_work_and_are_explained():
    notices = Notices()
    model = Classifier("mixmatch", steps=40).fit(X[:4], TRUTH[:4], listener=notices)
    assert model.summary_["settings"]["method"] == "supervised"
    assert "Only one label for 1, 2" in notices.text
    assert "No row is unlabelled" in notices.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mixmatsh"}, "Choose from.*mixmatch"),
        ({"settings": {"wieght": 1}}, "no setting 'wieght'.*weight"),
        ({"settings": {"rotate": 1}}, "no setting 'rotate'"),
        ({"settings": {"depth": "two"}}, "depth must be a whole number"),
        ({"settings": {"weight": "nan"}}, "weight must be"),
        ({"settings": {"learning_rate": 1e30}}, "diverged"),
        ({"budget": 30}, "budget must be"),
        ({"steps": 0}, "steps must be"),
        ({"network": "cnn"}, "cannot read vectors"),
        ({"device": "abacus"}, "abacus"),
        ({"y": Y[1:]}, "240 rows, but y has 239"),
        ({"y": Y * 0 - 1}, "no labels"),
        ({"y": np.minimum(Y, 0)}, "only one class"),
        ({"y": Y.astype(str)}, "some are '-1'"),
        ({"y": pd.Series(Y).astype(str)}, "some are '-1'"),
        ({"y": X[:, 0]}, "continuous"),
        ({"X": X * np.inf}, "infinity"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        fitted(**options)


@pytest.mark.parametrize(
    ("labels", "given", "expected"),
    [(100, {}, (0.4, 0.5)), (1280, {}, (0.1, 0.125)), (1280, {"alpha": 1, "cutout": 0.3}, (1, 0.3))],
)
def test_mixup_and_cutout_ease_off_where_the_labels_are_seldom_seen(labels, given, expected):
    settings = choose_recipe("auto", "auto", "cnn", given, regime="pixels", rows=5000, labels=labels).settings()
    assert (settings["steps"], settings["alpha"], settings["cutout"]) == pytest.approx((1000, *expected))
