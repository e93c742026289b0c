"""Files and Python follow the same rules."""

import numpy as np
import pandas as pd
import pytest

from halflit import Classifier, InputError, Run
from samples import Notices, blobs, mixed_table

SPELLINGS = [["no", "no", "No ", "NO"], ["yes", "yes", " yes", "Yes"]]


def random_table(seed):
    """Any mix of plain columns, with blanks, mistyped labels, ids and columns that give the label away."""
    generator = np.random.default_rng(seed)
    rows, labelled = generator.integers(50, 90), generator.integers(12, 30)
    truth, is_labelled = np.arange(rows) % 2, np.arange(rows) < labelled

    def with_blanks(cells):
        return pd.Series(cells).mask(generator.random(rows) < 0.1)

    columns = {
        "id": generator.permutation(rows) // generator.integers(1, 4),
        "count": generator.poisson(3 + 4 * truth),
        "weight": with_blanks(generator.normal(truth, 1).round(3)),
        "price": [f"${value:,.2f}" for value in generator.normal(2000 + 500 * truth, 300)],
        "city": with_blanks(generator.choice(["Köln", "köln", "Oslo", "Lima"], rows)),
        "zip": generator.choice(["02134", "90210", "00501"], rows),
        "member": generator.random(rows) < 0.3 + 0.4 * truth,
        "joined": pd.Timestamp("2023-01-01") + pd.to_timedelta(generator.integers(400, size=rows), "D"),
        "source": "shop",
        "label_text": np.where(is_labelled, np.array(["bad", "good"])[truth], "unsure"),
        "note": np.where(is_labelled, generator.choice(["checked", "unclear"], rows), None),
    }
    table = pd.DataFrame({"size": generator.normal(2 * truth, 1).round(3)})
    table = table.assign(**{name: cells for name, cells in columns.items() if generator.random() < 0.7})
    typed = 2 + 8 * truth if seed % 3 == 0 else [generator.choice(SPELLINGS[kind]) for kind in truth]
    return table.assign(label=pd.Series(typed).where(is_labelled))


@pytest.mark.parametrize("seed", range(8))
def test_a_table_gives_the_same_run_from_csv_parquet_and_a_dataframe(halflit, tmp_path, seed):
    table, notices = random_table(seed), Notices()
    model = Classifier(steps=10).fit(table.drop(columns="label"), table["label"], listener=notices)
    table.to_csv(tmp_path / "table.csv", index=False)
    table.to_parquet(tmp_path / "table.parquet")
    for form in ("csv", "parquet"):
        assert (
            halflit("fit", tmp_path / f"table.{form}", "--steps", 10, "--out", tmp_path / form).stderr == notices.text
        )
        run = Run.load(tmp_path / form)
        assert run.names == [str(name).removesuffix(".0") for name in model.classes_]
        np.testing.assert_allclose(run.probabilities, model.label_distributions_, atol=1e-6)


def test_a_leak_is_left_out_of_a_dataframe_unless_it_is_named():
    X = mixed_table().drop(columns="id")
    y = X.pop("label")
    X["label_code"] = np.arange(len(X)) % 2
    for columns, used in ((None, ["income", "visits", "city", "joined"]), (["city", "label_code"],) * 2):
        model = Classifier("supervised", steps=2, columns=columns).fit(X, y)
        assert model.model_.encoder.column_names == used
        np.testing.assert_array_equal(model.predict_proba(X.to_numpy()), model.predict_proba(X[used]))


def test_a_leak_that_only_the_pool_s_file_shows_is_left_out(halflit, tmp_path):
    table = mixed_table()
    table[:12].assign(note=["sure", "unsure", "sure"] * 4).to_parquet(tmp_path / "labelled.parquet")
    table[12:].assign(note="").to_parquet(tmp_path / "pool.parquet")
    table[:12].to_parquet(tmp_path / "test.parquet")
    files = [
        tmp_path / "labelled.parquet",
        "--unlabelled",
        tmp_path / "pool.parquet",
        "--test",
        tmp_path / "test.parquet",
    ]
    assert "fill them in: note" in halflit("fit", *files, "--steps", 2, "--out", tmp_path / "run").stderr


def test_a_label_that_is_always_spelt_alike_comes_back_as_it_was_given():
    X, truth, y = blobs()
    names = np.array(["1.0", " bee", "Cat", None])
    model = Classifier("supervised", steps=60).fit(X, names[y])
    assert (model.predict(X) == names[truth]).mean() == model.score(X, np.array(["1", "Bee", "cat"])[truth]) > 0.9


def test_a_placeholder_without_blanks_is_refused_until_it_is_explained():
    X, _, y = blobs()
    y = np.array(["a", "b", "c", "NA"])[y]
    with pytest.raises(InputError, match="missing_label"):
        Classifier().fit(X, y)
    for missing, classes in (("NA", ["a", "b", "c"]), ("", ["NA", "a", "b", "c"])):
        assert Classifier("supervised", steps=1, missing_label=missing).fit(X, y).classes_.tolist() == classes
