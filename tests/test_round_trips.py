"""Generated tables, images and sounds come back from each format as they went in."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

from halflit.data import File, read
from halflit.data.audio import read_samples
from halflit.data.column import Column
from halflit.data.images import open_image, sizes
from halflit.data.kinds import kind_of
from halflit.data.matching import match_columns
from halflit.data.numbers import as_numbers
from samples import encoded

WORDS = [
    "plain",
    "a,b",
    "x;y",
    "p|q",
    'say "so"',
    "it's",
    "two\nlines",
    "naïve",
    "日本語",
    "#hash",
    "back\\slash",
    "NA",
]
WRITERS = {
    "comma.csv": lambda table, path: table.to_csv(path, index=False),
    "quoted.csv": lambda table, path: table.to_csv(path, index=False, quoting=csv.QUOTE_ALL, encoding="utf-8-sig"),
    "european.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "wide.tsv": lambda table, path: table.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "book.xlsx": lambda table, path: table.to_excel(path, index=False),
    "lines.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True, force_ascii=False),
    "array.json": lambda table, path: table.to_json(path, orient="records"),
    "groups.parquet": lambda table, path: table.to_parquet(path, row_group_size=7),
}


def generated(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(8, 50)
    columns = {
        "id": [f"{number:05}" for number in random.permutation(rows)],
        "label": random.choice(np.array(["cat", "NA", "007", "é", None]), rows),
        "amount": np.where(
            random.random(rows) < 0.2, np.nan, random.normal(0, 10 ** random.integers(6), rows).round(2)
        ),
        "count": random.integers(-(10**9), 10**9, rows),
        "note": [" ".join(random.choice(WORDS, random.integers(1, 5))) for _ in range(rows)],
    }
    return pd.DataFrame(columns)[random.permutation(list(columns))]


@pytest.mark.parametrize("name", WRITERS)
def test_tables(name, tmp_path):
    for seed in range(4):
        WRITERS[name](table := generated(seed), tmp_path / name)
        examples = read(tmp_path / name)
        assert examples.ids.tolist() == table["id"].tolist(), seed
        assert examples.labels.tolist() == table["label"].to_numpy(object, na_value=None).tolist(), seed
        assert examples.inputs["note"].tolist() == table["note"].tolist(), seed
        for column in ("amount", "count"):
            np.testing.assert_allclose(as_numbers(examples.inputs[column])[0], table[column], rtol=1e-12)


def test_lists_keep_their_rows_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("halflit.data.formats.parquet.BATCH_ROWS", 3)
    lists = [None if row % 4 == 1 else [row, 0.5] for row in range(10)]
    pd.DataFrame({"vector": lists, "label": list("ab" * 5)}).to_parquet(tmp_path / "t.parquet")
    assert [cell if cell is None else list(cell) for cell in read(tmp_path / "t.parquet").inputs["vector"]] == lists


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
def test_images_stand_upright_at_the_size_that_is_told(kind):
    pixels = np.random.default_rng(0).integers(256, size=(5, 8, 3), dtype=np.uint8)
    for orientation, turns in {1: 0, 3: 2, 6: 1, 8: 3}.items():
        (exif := Image.Exif())[0x0112] = orientation
        content = encoded(np.rot90(pixels, turns).copy(), kind, exif=exif, lossless=True)
        assert np.array_equal(open_image(content, 8), pixels)
        assert sizes([File("", content)]) == [(5, 8)]


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "AIFF", "AU", "CAF"])
def test_sounds(kind):
    samples = np.random.default_rng(0).uniform(-0.9, 0.9, (500, 2))
    soundfile.write(content := io.BytesIO(), samples, 8000, format=kind)
    np.testing.assert_allclose(read_samples(File("", content.getvalue()), 8000), samples.mean(1), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("area", ["02134", "10001", "94110"], "category"),
        ("postcode", ["0800", "2000", "3000"], "category"),
        ("month", ["01", "07", "12"], "number"),
        ("income", ["21340", "10001", "94110"], "number"),
    ],
)
def test_codes_with_leading_zeros_are_not_numbers(name, values, kind):
    assert kind_of(Column(pd.Series(values * 10, name=name))) == kind


def test_full_width_digits_are_numbers():
    assert as_numbers(pd.Series(["\uff12\uff15", "3"]))[0].tolist() == [25, 3]


def test_a_column_does_not_stand_in_for_its_neighbour():
    frame = pd.DataFrame({"front": [encoded(np.zeros((4, 4), np.uint8))] * 2})
    assert match_columns(frame, {"front": "image", "back": "image"})[1] == ["back"]
