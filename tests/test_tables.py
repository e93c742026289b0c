"""Tables as people save them, and what is made of their columns."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

from halflit import Classifier, InputError
from halflit.data import Dataset, Layout, read
from halflit.data.column import Column
from halflit.data.dates import as_dates
from halflit.data.kinds import kind_of, kinds_in
from halflit.data.numbers import as_numbers
from halflit.encoders import choose_encoder
from halflit.progress import SILENT
from halflit.support.randomness import CPU
from samples import Notices, mixed_table

TABLE = mixed_table()
CSV = TABLE.to_csv(index=False)
GERMAN = TABLE.assign(joined=[day.strftime("%d.%m.%Y") for day in TABLE.joined])
GROUPED = GERMAN.assign(income=[f"{x:,.2f} €".translate(str.maketrans(",.", ".,")) for x in TABLE.income])


def with_dates(pattern):
    return TABLE.assign(joined=[day.strftime(pattern) for day in TABLE.joined]).to_csv(index=False)


def write_workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["see the next sheet"]}).to_excel(book, sheet_name="About", index=False)
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Customers"


SAVED = {
    "semicolons.csv": GERMAN.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "grouped.csv": GROUPED.to_csv(index=False, sep=";").encode("utf-8-sig"),
    "dollars.csv": TABLE.assign(income=TABLE.income.map("${:,.2f}".format)).to_csv(index=False).encode(),
    "unicode.tsv": TABLE.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "empty rows.csv": CSV.replace("\n003", "\n\n,,,,,\n003").encode() + b",,,,,\n\n",
    "title.csv": f"Customers, 2024\n\n{CSV}".encode(),
    "padded title.csv": f"Customers,,,,,\n,,,,,\n{CSV}".encode(),
    "notes.csv": f"Report,a,b,c,d,e\nBy,f,g,h,i,j\n\n{CSV}".encode(),
    "short rows.csv": CSV.replace(",\n", "\n").encode(),
    "totals.csv": f"{CSV}Total,99,99,,,\n".encode(),
    "units.csv": CSV.replace("\n", "\n,EUR,(a year),,,\n", 1).encode(),
    "no units.csv": CSV.replace("\n", "\n,-,-,,,\n", 1).encode(),
    "fenced.csv": f"```csv\n{CSV}```\n".encode(),
    "index.csv": TABLE.to_csv().encode(),
    "american.csv": with_dates("%m/%d/%Y").encode(),
    "british.csv": with_dates("%d/%m/%y").encode(),
    "months.csv": with_dates("%b %d, %Y").encode(),
    "chinese.csv": with_dates("%Y年%m月%d日").encode(),
    "czech.csv": with_dates("%d. %m. %Y").encode(),
    "sas.csv": with_dates("%d%b%Y").encode(),
    "logs.csv": with_dates("%a %b %d 00:00:00 +0000 %Y").encode(),
    "reais.csv": GROUPED.assign(income="R$ " + GROUPED.income.str[:-2]).to_csv(index=False, sep=";").encode(),
    "grouped.parquet": GROUPED.to_parquet(),
    "lines.jsonl": TABLE.astype({"joined": str}).to_json(orient="records", lines=True).encode(),
    "typed.parquet": TABLE.to_parquet(),
    "book.xlsx": write_workbook,
}


def encoded(X):
    dataset = Dataset.of(X, np.arange(len(X)) % 2, None, Layout(), SILENT)
    return choose_encoder(dataset, "auto", False, {}).fit(SILENT, CPU)[1].rows


def understood(path):
    examples = read(path)
    rows = encoded(examples.inputs)
    return examples.ids.tolist(), examples.labels.tolist(), rows


def written(tmp_path, text, name="t.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name):
    content, path = SAVED[name], tmp_path / name
    content(path) if callable(content) else path.write_bytes(content)
    (ids, labels, rows), expected = understood(path), understood(written(tmp_path, CSV))[2]
    assert ids == TABLE.id.tolist()
    assert labels == ["no", "yes"] * 6 + [None] * 48
    assert rows.shape == (60, 1 + 1 + 2 + 7)
    torch.testing.assert_close(rows, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("text,label\nfine,a\nhello, world,b\n", "Row 2 .* more cells"),
        ('text,label\n"open,a\nfine,b\nsaid "x",a\n', "Line 2 .* quote"),
        ("a,a,label\n1,2,x\n", "more than one column named 'a'"),
        ("a;label\n1.234;x\n12;y\n", "1.234 may have.*--decimal"),
        ("a,label\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_an_unclear_file_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(written(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("a;label\n1.234;x\n12;y\n", ",", [1234, 12]),
        ("a;label\n1.234;x\n0.5;y\n", None, [1.234, 0.5]),
        ("a;b\n1.234;0,5\n12;1\n", None, [1234, 12]),
        ("a;label\n1,234;x\n12;y\n", None, [1.234, 12]),
        ('a,label\n"1,234",x\n12,y\n', None, [1234, 12]),
        ('a,label\n"1,234,567.5",x\n(3),y\n\u22122,\n4-,\nn/a,\n', None, [1234567.5, -3, -2, -4, np.nan]),
        ("a,label\n12%,x\n1E2,y\n#DIV/0!,\n", None, [0.12, 100, np.nan]),
        ("a;label\n1 234,5 kg;x\n2 kg;y\n", None, [1234.5, 2]),
        ("a,label\n900,x\n1.5k,y\n2M,\n", None, [900, 1500, 2e6]),
        ('a,label\n"USD 1,200.50",x\n-USD 3,y\n', None, [1200.5, -3]),
        ("a,label\n3.5 km/h,x\n2 km/h,y\n", None, [3.5, 2]),
        ("a,label\n13:05,x\n1:05:01 PM,y\n12:01 am,\n1 days 00:00:02,\n", None, [47100, 47101, 60, 86402]),
    ],
)
def test_numbers(tmp_path, text, decimal, expected):
    numbers, others = as_numbers(read(written(tmp_path, text), Layout(decimal=decimal)).inputs["a"])
    np.testing.assert_array_equal(numbers, expected)
    assert others.empty


def test_days_and_months():
    cells = pd.Series(["01/02/2024", "2024-03-04", "2024-03-04T01:00:00+01:00", ""], name="when")
    with pytest.raises(InputError, match=r"'when'.*day or the month"):
        as_dates(cells, None)
    assert list(as_dates(cells, True)[0].strftime("%F %H")[:3]) == ["2024-02-01 00", "2024-03-04 00", "2024-03-04 00"]
    assert as_dates(cells, False)[0][0].month == 1


def test_a_comma_in_the_only_column_is_text(tmp_path):
    assert read(written(tmp_path, "text\nhi, you\nso, then\n"), expected=["text"]).inputs.text[1] == "so, then"


def test_labels_and_ids_stay_as_typed(tmp_path):
    examples = read(written(tmp_path, "id,x,Label\n007,1,NA\n1.0,2,007\n3,3,1.0\n4,4,\n5,5,None\n6,6,-1\n7,7,1\n"))
    assert examples.labels.tolist() == ["NA", "007", "1", None, "None", "-1", "1"]
    assert examples.ids.tolist()[:2] == ["007", "1.0"]


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("n", range(5, 205), "id"),
        ("n", [*range(100), *range(100)], "id"),
        ("n", RANDOM.permutation(200), "id"),
        ("customerId", RANDOM.integers(10**5, size=200), "id"),
        ("code", [f"C-{n:05}" for n in range(200)], "id"),
        ("price", RANDOM.choice(10**6, 200, replace=False), "number"),
        ("paid", RANDOM.integers(2, size=200), "number"),
        ("age", ["31", "?", "4", "NA", "5", "6", "seven"], "number"),
        ("zip", pd.Categorical([1, 2, 3]), "category"),
        ("status", ["married civ spouse", "never married at all"] * 50, "category"),
        ("ok", [True, False], "category"),
        ("note", [f"note number {n}" for n in range(50)], "text"),
        ("note", [f"这家店很好{chr(0x4E00 + n)}" for n in range(50)], "text"),
        ("same", ["x"] * 5, "constant"),
        ("empty", [None] * 5, "constant"),
        ("day", ["3 Jan 2024", "", "14 Feb 2024"], "date"),
        ("month", ["2024-01", "2024-02", "Mar 2024"], "date"),
        ("at", pd.date_range("2024", periods=50, freq="7min").time, "number"),
        ("wait", pd.to_timedelta(RANDOM.random(50), "D"), "number"),
        ("price", [f"${x:,.2f}" for x in RANDOM.random(50) * 10**5], "number"),
        ("Body Mass Index", RANDOM.integers(15, 45, size=20), "number"),
        ("account_number", RANDOM.choice(10**6, 200, replace=False), "id"),
        ("shop_id", RANDOM.integers(9, size=200), "category"),
        ("member", [1, None] * 9, "category"),
        ("details", [{"size": 1}, {"size": 2}] * 9, "category"),
        ("price", np.sort(RANDOM.choice(10**6, 200, replace=False)), "number"),
        ("n", np.sort(RANDOM.choice(900, 200, replace=False)), "id"),
        ("column 1", RANDOM.choice(10**5, 200, replace=False), "id"),
        ("point", ["[1, 2.5]", "[3, 4]"], "vector"),
    ],
)
def test_kinds(name, cells, kind):
    assert kind_of(Column(pd.Series(cells, name=name))) == kind


def test_roles_are_announced_and_new_data_may_differ():
    X, notices = TABLE.drop(columns="label").assign(row=range(60), same=1), Notices()
    X.loc[::7, ["income", "city", "joined"]] = None
    model = Classifier(steps=60).fit(X, TABLE.label, listener=notices)
    for line in [
        "ids: id, row.",
        "never vary: same.",
        "numbers: income, visits.",
        "categories: city.",
        "dates: joined.",
    ]:
        assert line in notices.text
    assert model.transduction_.tolist() == ["no", "yes"] * 30
    shuffled = X[["joined", "visits", "city", "income"]].rename(columns=str.upper).assign(extra=1)
    np.testing.assert_array_equal(model.predict_proba(shuffled), model.label_distributions_)
    np.testing.assert_array_equal(model.predict_proba(X.to_numpy()), model.label_distributions_)
    assert model.predict(X[1:3].assign(city="Lima")).tolist() == ["yes", "no"]
    with pytest.raises(InputError, match=r"lacks.*'visits'"):
        model.predict(X.drop(columns="visits"))
    with pytest.raises(InputError, match="'visits' should hold numbers"):
        model.predict(X.assign(visits="many"))


def test_thousands_of_categories_take_bounded_room():
    X = pd.DataFrame({"shop": [f"s{n}" for n in RANDOM.integers(3000, size=9000)], "x": RANDOM.normal(size=9000)})
    rows = encoded(X)
    assert rows.shape[1] == 257
    assert len(rows[:, :-1].unique(dim=0)) == 256


def test_a_pool_and_a_test_file_may_be_saved_differently(halflit, tmp_path):
    TABLE[:12].to_excel(tmp_path / "a.xlsx", index=False)
    GROUPED[12:].drop(columns="label").iloc[:, ::-1].to_csv(tmp_path / "b.csv", sep=";", index=False)
    halflit("fit", tmp_path / "a.xlsx", "--unlabelled", tmp_path / "b.csv", "--out", tmp_path / "two", "--steps", 9)
    halflit("fit", written(tmp_path, CSV), "--out", tmp_path / "one", "--steps", 9)
    assert (tmp_path / "two" / "predictions.csv").read_text() == (tmp_path / "one" / "predictions.csv").read_text()
    TABLE.drop(columns="city").to_csv(tmp_path / "c.csv")
    refused = halflit("fit", tmp_path / "t.csv", "--test", tmp_path / "c.csv", "--out", tmp_path / "x", status=2)
    assert "'city'" in refused.stderr


@pytest.mark.parametrize(
    "rows",
    [
        "1,2,x\n4,5,y\n1,1,\n7,8,total",
        "sum,2,x\nmax,5,y\nmin,1,\nsum,8,",
        "hello,,\n4 of them came,5,1\n1 more to go,1,0\n7 days have gone,8,1",
    ],
)
def test_rows_that_resemble_totals_or_units_are_kept(tmp_path, rows):
    assert len(read(written(tmp_path, f"a,b,label\n{rows}\n"))) == 4


@pytest.mark.parametrize("cells", [['"open', "fine", 'shut"'], ['"So," he said', 'a "b"', '"open']])
def test_quotes_in_a_tsv_swallow_no_rows(tmp_path, cells):
    text = "text\tlabel\n" + "".join(f"{cell}\tx\n" for cell in cells)
    assert read(written(tmp_path, text, "t.tsv")).inputs.text.tolist() == cells
    quoted = pd.DataFrame({"text": [*cells, "two\nlines"], "label": "x"})
    for table in (quoted, quoted[:-1]):
        saved = written(tmp_path, table.to_csv(sep="\t", index=False), "t.tsv")
        assert read(saved).inputs.text.tolist() == table.text.tolist()


@pytest.mark.parametrize("words", [[f"name{n}" for n in range(30)], ["too slow", "very good", "fine"] * 10])
def test_row_numbers_do_not_change_the_only_real_column(words):
    assert kinds_in(pd.DataFrame({"row": range(30), "text": words})) == {"row": "id", "text": "text"}


def test_a_missing_text_file_is_not_read_as_its_path():
    model = Classifier(encoder="none", steps=1).fit(["so good", "so bad"], ["a", "b"])
    with pytest.raises(InputError, match=r"gone\.txt"):
        model.predict(["notes/gone.txt"])


def test_columns_that_give_the_label_away_are_left_out(halflit, tmp_path):
    def notices(text, *flags):
        command = ["fit", written(tmp_path, text), "--out", tmp_path / "run", "--steps", 1, "--overwrite"]
        return halflit(*command, *flags).stderr

    table = TABLE.assign(label_id=np.arange(60) % 2, remark=TABLE.label + " it is", label_source="by eye")
    found = notices(table.to_csv(index=False))
    for line in ["repeat the label: label_id.", "fill them in: remark.", "or ids: id.", "never vary: label_source."]:
        assert line in found
    assert "of categories: label_id, remark." in notices(table.to_csv(index=False), "--columns", "label_id,remark")
    assert "of numbers: x, label size." in notices("x,label size,label\n1,5,a\n2,6,b\n3,7,\n")


def test_a_one_row_file_takes_the_decimal_mark_of_training(halflit, tmp_path):
    rows = "".join(f"{row},5\t{'low' if row < 5 else 'high'}\n" for row in range(10))
    halflit("fit", written(tmp_path, f"a\tlabel\n{rows}", "t.tsv"), "--out", tmp_path / "run", "--steps", 99)
    halflit("predict", tmp_path / "run", written(tmp_path, "a\tb\n1,234\tx\n", "new.tsv"), "--out", tmp_path / "p.csv")
    assert pd.read_csv(tmp_path / "p.csv").label.tolist() == ["low"]


def as_lines(tmp_path, **columns):
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return written(tmp_path, "\n".join(map(json.dumps, rows)), "t.jsonl")


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([[[1, 2], [3]], [[4]]], "category"),
        ([[1, [2]], [3]], "category"),
        ([[[0, 5, "name"]], []], "category"),
        ([[], []], "constant"),
        ([[1.5, None], [2, 3]], "vector"),
    ],
)
def test_lists_of_any_shape_have_a_kind(tmp_path, cells, kind):
    assert kinds_in(read(as_lines(tmp_path, x=[0.5, 0.7], lists=cells)).inputs)["lists"] == kind
    with pytest.raises(InputError, match="holds lists"):
        read(as_lines(tmp_path, x=[0.5, 0.7], label=[cells[0], ["a", "b"]]))


def test_an_empty_list_is_a_missing_vector(tmp_path):
    rows = understood(as_lines(tmp_path, point=[[], [1, 2], [3, None], [1, 4]]))[2]
    torch.testing.assert_close(rows, understood(as_lines(tmp_path, point=[None, [1, 2], [3, np.nan], [1, 4]]))[2])
    with pytest.raises(InputError, match=r"Row 2 .* 2 finite numbers"):
        understood(as_lines(tmp_path, point=[[], [1, 2], [3]]))


def test_odd_names_and_half_an_emoji(tmp_path):
    columns = {"": [7, 8], "self": ["1,5", "2,5"], "text": ["so good \ud83d", "so bad"]}
    inputs = read(as_lines(tmp_path, **columns)).inputs
    assert inputs.iloc[0].to_dict() == {"column 1": 7, "self": "1.5", "text": "so good ?"}


def test_vectors_as_numpy_prints_them(tmp_path):
    def saved(cells):
        return understood(written(tmp_path, pd.DataFrame({"point": cells, "label": "a"}).to_csv(index=False)))[2]

    vectors = np.arange(120).reshape(3, 40) / 4
    assert torch.equal(saved(list(vectors)), saved(vectors.tolist()))
    with pytest.raises(InputError, match="cut short"):
        saved([np.zeros(2000), np.ones(2000)])  # printed with a gap
