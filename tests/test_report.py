import html
import pickle
import random
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from halflit.data import File
from halflit.methods import METHODS
from halflit.report import folder, page
from halflit.report.previews import thumbnail
from halflit.report.projection import project
from halflit.report.sentences import accuracy_sentence, help_sentence, percent
from samples import blobs, mixed_table, reviews, stripes, write_sounds

SECTIONS = ["accuracy", "help", "classes", "rows", "map", "training"]
HOSTILE = "\"'></title></svg><script>alert(1)</script>"
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags = source, []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def all(self, tag):
        return [attributes for name, attributes in self.tags if name == tag]

    def text(self, start="<body", end="</body>"):
        """Between two pieces of the source."""
        part = self.source[self.source.index(start) :].split(end)[0].replace("<wbr>", "")
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", part)).split())

    def check(self):
        assert [section["id"] for section in self.all("section")] == SECTIONS
        assert not self.all("script") and not self.all("link")
        for _, attributes in self.tags:
            assert attributes.get("src", "data:image/").startswith("data:image/")
            assert attributes.get("href", "#").startswith("#")
            assert not any(name.startswith("on") for name in attributes)
        assert any("default-src 'none'" in meta.get("content", "") for meta in self.all("meta"))
        assert not re.search(r"\b(nan|inf)\b", re.sub(r"base64,[^\"]*", "", self.source))
        assert len(self.source.encode()) < 1_500_000
        return self


@pytest.fixture
def report(halflit, tmp_path):
    """Fits a path, a table or an (X, y) pair, and returns the checked page."""

    def fit(data, *options, steps=3):
        if isinstance(data, pd.DataFrame):
            data.to_csv(tmp_path / "data.csv", index=False)
            data = tmp_path / "data.csv"
        elif isinstance(data, tuple):
            np.savez(tmp_path / "data.npz", X=data[0], y=data[1])
            data = tmp_path / "data.npz"
        halflit("fit", data, "--out", tmp_path / "run", "--steps", steps, *options)
        return Page((tmp_path / "run" / "report.html").read_text(encoding="utf-8")).check()

    return fit


def summary_of(both=(None,) * 3, alone=(None,) * 3, method="committee", unlabelled=100, **others):
    both, alone = (dict(zip(("estimate", "low", "high"), values, strict=True)) for values in (both, alone))
    return {
        "accuracy": both | {"basis": "some reason"},
        "labelled_only": alone,
        "settings": {"method": method},
        "rows": {"unlabelled": unlabelled},
        "fell_back": False,
        "labels": {"a": 11},
    } | others


@pytest.mark.parametrize(
    ("summary", "words"),
    [
        (summary_of((0.9, 0.85, 0.95), (0.7, 0.6, 0.8)), "clearly made the model better"),
        (summary_of((0.7, 0.6, 0.8), (0.9, 0.85, 0.95)), "clearly made the model worse"),
        (summary_of((0.9, 0.85, 0.95), (0.8, 0.65, 0.92)), "probably made the model better"),  # outside one only
        (summary_of((0.72, 0.6, 0.84), (0.8, 0.7, 0.9)), "probably made the model worse"),
        (summary_of((0.82, 0.7, 0.92), (0.8, 0.7, 0.9)), "The labels cannot tell"),
        (summary_of((0.8, 0.7, 0.9), (0.8, 0.7, 0.9), fell_back=True), "leant on the labels"),
        (summary_of((0.8, 0.7, 0.9), method="mixmatch"), "halflit compare"),
        (summary_of(method="supervised"), "uses no unlabelled rows"),
        (summary_of(method="supervised", unlabelled=0), "There were no unlabelled rows"),
    ],
)
def test_help_is_claimed_no_more_firmly_than_the_intervals_allow(summary, words):
    assert words in help_sentence(summary)


def test_accuracy_comes_with_its_interval_or_the_reason_for_none():
    assert "about 80% (90% interval: 70% to 90%), from some reason." in accuracy_sentence(summary_of((0.8, 0.7, 0.9)))
    assert accuracy_sentence(summary_of()) == "There is no estimate of accuracy: some reason."
    (screened := summary_of((0.8, 0.7, 0.9)))["accuracy"]["leaves_out_foreign"] = True
    assert "do not look foreign" in accuracy_sentence(screened)
    assert list(map(percent, (0, 0.0001, 0.5, 0.9999, 1))) == ["0%", "0.1%", "50%", "99.9%", "100%"]


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_a_browser_shows_the_sections_in_order_and_hostile_text_as_text(report, tmp_path):
    table = reviews(20, 10).replace({"label": {"good": f"L{HOSTILE}"}})
    table["text"] = f"T{HOSTILE} " + table["text"]
    table["id"] = [f"{row}I{HOSTILE}" for row in table.index]
    table[f"C{HOSTILE}"] = [f"V{HOSTILE}", "plain"] * 10
    report(table, "--encoder", "none", "--id", "id")

    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path / 'profile'}", *offline]
    address = (tmp_path / "run" / "report.html").as_uri()
    dom = subprocess.run([BROWSER, *options, "--dump-dom", address], capture_output=True, timeout=120, check=True)
    shown = Page(dom.stdout.decode()).check().text('<section id="rows"', "</section")
    assert all(f"{place}{HOSTILE}" in shown for place in "LTICV")


def test_a_wrong_label_is_shown_and_its_class_comes_first(report):
    X, _, y = blobs(labelled=8)
    y[3] = 2
    found = report((X, y), steps=30)
    assert re.search(r"Labelled 2 , looks like 0 \(\S+\) id 3\b", found.text("Likely mislabelled", "Likely foreign"))
    assert re.search(r"Rows given it 2 8 of 9 .* 2 taken for 0", found.text('<section id="classes"', "</section"))


def test_the_least_sure_rows_are_those_of_the_predictions(report, tmp_path):
    shown = re.findall(r"id (\d+)", report(blobs()[::2], steps=30).text("Least sure", "Likely mislabelled"))
    table = pd.read_csv(tmp_path / "run" / "predictions.csv")
    assert list(map(int, shown)) == table.nsmallest(12, "confidence")["id"].tolist()


def test_many_classes_are_folded(report):
    found = report(blobs(600, 150, 150, 2)[::2], "--method", "poisson")
    first, rest = found.source.split('id="classes"')[1].split("</section>")[0].split("<details>")
    assert (first.count('scope="row"'), rest.count('scope="row"')) == (12, 138)


def test_warnings_come_first_and_test_rows_are_scored(report, tmp_path):
    mixed_table(12).to_csv(tmp_path / "test.csv", index=False)
    mixed_table().assign(label=["no", "yes"] * 30).to_csv(tmp_path / "validation.csv", index=False)
    found = report(mixed_table(12, 6), "--test", tmp_path / "test.csv", "--validation", tmp_path / "validation.csv")
    assert "test rows equal a labelled row" in found.text("<header", "</header>")
    assert all(words in found.text() for words in ("12 test rows", "60 validation rows", "Test recall", "São Paulo"))


def test_images_are_thumbnails_and_unreadable_files_are_counted(report, photos):
    (photos / "unlabelled" / "broken.png").write_bytes(b"no image")
    found = report(photos)
    assert len(found.all("img")) >= 12 and "Skipped 1 unreadable file" in found.text()
    assert str(photos) not in found.source


def test_a_thumbnail_is_small_and_a_lost_file_has_none(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)
    assert len(thumbnail(File("", Image.fromarray(noise)))) < 20_000
    assert thumbnail(File("", tmp_path / "gone.png")) is None


def test_sounds_are_named(report, tmp_path):
    found = report(write_sounds(tmp_path / "sounds"), "--encoder", "none")
    assert re.search(r"sound \d+\.wav", found.text()) and "base64" not in found.source


def test_text_files_are_quoted(report, tmp_path):
    for row, (text, label) in reviews().fillna("unlabelled").iterrows():
        (tmp_path / "texts" / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / "texts" / label / f"{row}.txt").write_text(text)
    assert "the shop was" in report(tmp_path / "texts", "--encoder", "none").text()


@pytest.mark.parametrize(("options", "rows"), [((), 60), (("--finetune",), 40)])
def test_pretrained_models_get_a_map(report, stand_ins, options, rows):
    assert f"A map of {rows} rows" in report(reviews(60), *options).text()


@pytest.mark.parametrize(
    "data",
    [
        (np.eye(2), [0, 1]),
        (np.eye(3), [0, 1, -1]),
        (np.ones((30, 4)), [0, 1] * 3 + [-1] * 24),
        blobs(30)[:2],
        stripes(4),
    ],
    ids=["two rows", "one unlabelled", "constant", "all labelled", "labelled images"],
)
def test_odd_runs_get_a_page(report, data):
    assert "A map of" in report(data, steps=1).text()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gets_a_page(report, method):
    assert f"method {method}" in report(blobs(30)[::2], "--method", method).text()


def test_rounds_of_selection_are_listed(report):
    found = report(blobs(60)[::2], "--method", "mixmatch", "--selector", "random", steps=20)
    assert "The selector random chose from 48" in found.text() and "Last selection" in found.text()


def test_the_page_is_repeatable_and_draws_no_global_numbers(report, monkeypatch, tmp_path):
    def states():
        return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()))

    def twice(path, *arguments):
        before = states()
        page.write_page(path, *arguments)
        page.write_page(tmp_path / "again.html", *arguments)
        assert states() == before

    monkeypatch.setattr(folder, "write_page", twice)
    assert report(blobs(60)[::2]).source == (tmp_path / "again.html").read_text(encoding="utf-8")


def test_only_halflits_own_page_is_replaced(report, halflit, tmp_path):
    report(blobs(30)[::2])
    assert "method supervised" in report(blobs(30)[::2], "--overwrite", "--method", "supervised").text()
    (path := tmp_path / "run" / "report.html").write_text("<!doctype html>\nMy notes on halflit")
    result = halflit("fit", tmp_path / "data.npz", "--out", path.parent, "--overwrite", status=2)
    assert "report.html" in "".join(result.output.split()) and "My notes" in path.read_text()


def test_the_map_keeps_neighbours_together():
    X, truth, _ = blobs(200, 8)
    points = project(X)
    distances = np.linalg.norm(points[:, None] - points, axis=2) + 9 * np.eye(len(X))
    assert (truth[distances.argmin(1)] == truth).mean() > 0.95
