"""Inputs that would give a wrong result with no error, and the forms that people bring."""

import gzip
import json
import lzma
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from halflit import Classifier, InputError, Run
from halflit.data import Dataset, File, Layout, read
from halflit.data.images import levels_of
from halflit.data.kinds import kinds_in
from halflit.jobs.sources import Sources
from halflit.progress import SILENT
from samples import STRIPES, Notices, blobs, mixed_table, reviews, stripes, write_folder

QUICK = ("--encoder", "none", "--steps", 20)


def dataset(X, y, **layout):
    return Dataset.of(X, y, None, Layout(**layout), SILENT)


def classes_of(y, **layout):
    return dataset(np.zeros((len(y), 1)), y, **layout).classes.tolist()


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_one_more_label_or_no_pool_keeps_the_method_the_accuracy_and_the_estimate():
    X = np.random.default_rng(0).normal(size=(1600, 2))
    truth = (X[:, 0] * X[:, 1] > 0).astype(int)
    for labels in (599, 600):
        model = Classifier().fit(X[:600], np.where(np.arange(600) < labels, truth[:600], -1))
        assert model.summary_["settings"]["method"] == "committee"
        assert model.assessment_.accuracy.estimate == pytest.approx(model.score(X[600:], truth[600:]), abs=0.04)
        assert model.score(X[600:], truth[600:]) > 0.95


def test_labels_past_what_the_guessers_see_still_give_an_estimate(monkeypatch):
    monkeypatch.setattr("halflit.committee.consultation.MOST_LABELS", 100)
    X, truth, _ = blobs(rows=1500)
    found = Classifier(steps=50).fit(X, np.where(np.arange(1500) < 1400, truth, -1)).assessment_
    assert found.accuracy.estimate > 0.95 and "held out" in found.basis


@pytest.mark.parametrize("in_pool", [[None], [None] * 150 + ["purrs"], ["-"], [0]])
def test_a_note_that_the_pool_lacks_is_left_out(in_pool):
    y = np.where(np.arange(400) < 20, np.arange(400) % 2, -1)
    notes = [1, 2] if in_pool == [0] else ["purrs", "barks"]
    X = pd.DataFrame({"x": np.arange(400.0) ** 0.5, "note": notes * 10 + (in_pool * 380)[:380]})
    assert list(dataset(X, y).columns) == ["x"]


def test_notes_on_one_class_are_left_out_though_a_pool_row_has_one():
    y = np.where(np.arange(400) < 20, np.arange(400) % 2, -1)
    X = pd.DataFrame({"x": np.arange(400.0) ** 0.5, "note": [None, "barks"] * 10 + [None] * 379 + ["barks"]})
    assert list(dataset(X, y).columns) == ["x"]


def test_a_pool_that_holds_the_labelled_rows_does_not_let_them_count(halflit, here):
    mixed_table()[:12].to_csv("few.csv", index=False)
    mixed_table().to_csv("all.csv", index=False)
    halflit("fit", "few.csv", "--unlabelled", "all.csv", "--test", "few.csv", *QUICK, "--out", "run")
    assert Run.load("run").summary["test"] is None


def test_naming_a_column_of_codes_keeps_it_a_category():
    X = pd.DataFrame({"shop_id": np.arange(60) * 7 % 20, "x": np.arange(60.0) ** 0.5})
    model = Classifier("supervised", steps=1, columns=["shop_id", "x"]).fit(X, np.arange(60) % 2)
    assert [column.kind for column in model.model_.encoder.columns] == ["category", "number"]


def test_a_saturated_pixel_does_not_set_the_range():
    scans = stripes()[0].astype(np.uint16) * 16
    top, scans[3, 0, 0] = scans.max(), 65535
    assert levels_of([File("", scan) for scan in scans]) == (0, top)


def test_python_is_warned_of_what_is_left_out():
    X = mixed_table().drop(columns="id")
    with pytest.warns(UserWarning, match="fill them in: label"):
        Classifier("supervised", steps=1).fit(X, X["label"].rename("answer"))


def test_the_mark_of_a_rare_class_is_no_leak():
    y = np.where(np.arange(400) < 20, np.arange(400) % 2, -1)
    X = pd.DataFrame({"x": np.arange(400.0) ** 0.5, "alarm": [None, "on"] * 10 + [None] * 376 + ["on"] * 4})
    assert list(dataset(X, y).columns) == ["x", "alarm"]


def test_rows_that_were_trained_on_count_toward_no_score(halflit, here):
    mixed_table(labelled=12).to_csv("train.csv", index=False)
    wrong = mixed_table(labelled=20)
    wrong.loc[12:, "label"] = wrong["label"][12:].map({"no": "yes", "yes": "no"})
    wrong.to_csv("more.csv", index=False)
    halflit("fit", "train.csv", "--validation", "more.csv", "--test", "more.csv", "--out", "run")
    summary = Run.load("run").summary
    assert summary["rows"]["validation"] == 8
    for found in (
        summary["test"],
        summary["validation"],
        json.loads(halflit("evaluate", "run/model", "more.csv", "--json").stdout),
    ):
        assert (found["rows"], found["trained_on"], found["accuracy"]) == (8, 12, 0)
    assert "trained on every" in halflit("evaluate", "run", "train.csv", status=2).stderr
    mixed_table(labelled=0)[12:].assign(label=-1).to_parquet("hidden.parquet")
    assert "No label" in halflit("evaluate", "run", "hidden.parquet", status=2).stderr


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([-1, 0, 1, None, None], [-1, 0, 1]),
        ([-1, 0, 1, -1], [0, 1]),
        (["cat", "cat.", "'dog'", "dog", "Dog,", None], ["cat", "dog"]),
        (["+ve", "'+ve", "'-ve", "-ve", None], ["+ve", "-ve"]),
        (["R", "R'", "5'", '5"', None], ['5"', "5'", "R", "R'"]),
        (["none", "mild", None, None], ["mild", "none"]),
        (["a", "b", "Unlabeled", "unlabelled_images"], ["a", "b"]),
        (["a"] * 98 + ["unknown", "b"], ["a", "b", "unknown"]),
        (["Smith, J", "Smith, K", "Jones"], ["Jones", "Smith, J", "Smith, K"]),
        (list(range(40)), list(range(40))),
        (list(range(100, 1100, 100)), list(range(100, 1100, 100))),
        (["-"] * 7 + ["+"] * 3, ["+", "-"]),
        (["supervised", "unsupervised", "R&B"], ["R&B", "supervised", "unsupervised"]),
        (["cat", "['cat']", "cat!", "dog\u200b", "dog", "_Un-labeled set"], ["cat", "dog"]),
        (np.ma.array([0, 1, 7], mask=[0, 0, 1]), [0, 1]),
    ],
)
def test_labels_that_are_clear(y, classes):
    assert classes_of(y) == classes


@pytest.mark.parametrize(
    ("y", "named"),
    [
        ([0, 1, -1, -1, -1, None], "some are '-1'"),
        (["a", "b", "nan", "nan", ""], "some are 'nan'"),
        (np.array([0, 1, -1, -1, -1]).astype(np.uint8), "255"),
        (["a", "b", "no_label", "no_label", "no_label"], "no_label"),
        (["cat", "dog", "dog| cat", None], "one label"),
        (["cat", "dog", "cat & dog", None], "one label"),
        (["cat", "dog", "cat?", None], "doubtful"),
        (["a", "b", "#REF!", None, None], "#REF!"),
        ([0, 1, -100, -100, -100], "-100"),
        (["['cat']", "['dog']", "['cat', 'dog']", None], "one label"),
        ([f"${7 * price}.50" for price in range(20)], "measurements"),
        (list(range(0, 2000, 97)), "measurements"),
    ],
)
def test_labels_that_are_doubtful(y, named):
    with pytest.raises(InputError, match=named):
        classes_of(y)


def test_the_class_minus_one_is_kept_through_every_door_and_in_scores(halflit, here):
    X, truth, y = blobs()
    y = np.where(y < 0, np.nan, y - 1)
    np.savez("train.npz", X=X, y=y)
    np.savez("test.npz", X=X[12:], y=truth[12:] - 1)
    halflit("fit", "train.npz", "--test", "test.npz", "--steps", 40, "--out", "run")
    assert Run.load("run").summary["test"]["recall"].keys() == {"-1", "0", "1"}
    model = Classifier(steps=40).fit(X, y)
    assert model.score(X, np.where(truth == 0, -1, 0)) == pytest.approx(2 / 3, abs=0.03)


def test_columns_that_only_look_like_ids_are_used():
    generator = np.random.default_rng(0)
    shops = [f"{generator.choice(['FUELSTOP', 'VEGBARN'])}*{code}" for code in range(4000, 4100)]
    codes = [f"ORDER{code}" for code in range(100)]
    X = pd.DataFrame({"shop": shops, "revenue": generator.integers(10**7, 10**8, 100), "order": codes})
    assert kinds_in(X) == {"shop": "text", "revenue": "number", "order": "id"}
    model = Classifier("supervised", encoder="none", steps=1, columns=["revenue", "order"]).fit(X, np.arange(100) % 2)
    assert model.model_.encoder.column_names == ["revenue", "order"]


def test_no_output_replaces_a_file_without_overwrite_and_a_failed_one_changes_nothing(halflit, here, monkeypatch):
    mixed_table().to_csv("table.csv", index=False)
    fit = ["fit", "table.csv", *QUICK, "--out", "run", "--overwrite"]
    halflit(*fit)
    halflit("predict", "run", "table.csv", "--out", "new.csv")
    assert "--overwrite" in halflit("predict", "run", "table.csv", "--out", "new.csv", status=2).stderr
    before, move = {path: path.read_bytes() for path in Path("run").rglob("*.*")}, Path.replace

    def locked(path, target):
        if "predictions.csv" in (path.name, Path(target).name):
            raise PermissionError(13, "in use")
        return move(path, target)

    monkeypatch.setattr(Path, "replace", locked)
    assert "predictions.csv" in halflit(*fit, "--seed", 1, status=2).stderr
    assert {path: path.read_bytes() for path in before} == before


def test_own_output_reads_back(halflit, here):
    table = mixed_table().assign(id=[f"{start}x{row}" for row, start in enumerate(["=", "-", "'+", "@"] * 15)])
    table.assign(label=table["label"].map({"no": "-ve", "yes": "+ve"})).to_parquet("table.parquet")
    halflit("fit", "table.parquet", *QUICK, "--out", "run")
    found = read(Path("run/predictions.csv"))
    assert (found.ids.tolist(), set(found.labels)) == (table["id"][12:].tolist(), {"-ve", "+ve"})


@pytest.mark.parametrize(
    ("kind", "scale", "offset"), [("uint16", 4, 0), ("int32", 1, 0), ("int32", 9, -1000), ("float32", 3, 50)]
)
@pytest.mark.parametrize("encoder", ["none", "dino"])
def test_deep_images_are_scaled_by_the_range_of_their_set(tiny, tmp_path, kind, scale, offset, encoder):
    images, truth = stripes(12)
    images[0, 0, :2], paths = (0, 255), [tmp_path / f"{row}.tif" for row in range(12)]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image.astype(kind) * scale + offset).save(path)
    deep, plain = (
        Classifier("supervised", encoder=tiny.get(encoder, encoder), steps=3).fit(X, truth)
        for X in (paths, list(images))
    )
    deep.save(tmp_path / "model")
    alone = Classifier.load(tmp_path / "model").predict_proba(paths[5:6])
    np.testing.assert_allclose(alone, plain.label_distributions_[5:6], atol=0.02)


def test_pages_that_are_not_read_are_announced(tmp_path):
    images, truth = stripes(12)
    for row, image in enumerate(map(Image.fromarray, images)):
        image.save(tmp_path / f"{row:02}.tif", save_all=True, append_images=[image])
    Classifier(steps=1).fit(sorted(tmp_path.iterdir()), truth, listener=(notices := Notices()))
    assert "several pages" in notices.text


def test_texts_behind_a_shared_header_are_told_apart(tiny):
    table = reviews(40, 16)
    texts, truth = ["the shop was " * 10 + text for text in table["text"]], np.array(["bad", "good"] * 20)
    accuracies = [
        (
            Classifier(encoder=tiny["bert"], steps=100, settings=settings).fit(texts, table["label"]).transduction_
            == truth
        )[16:].mean()
        for settings in ({}, {"pieces": 1})
    ]
    assert accuracies[0] > 0.85 and accuracies[1] == 0.5


@pytest.mark.parametrize("with_umlauts", [1, 30])
def test_one_stray_byte_is_named_by_its_line(tmp_path, with_umlauts):
    rows = "text,label\n" + "schön und grün,a\n" * with_umlauts + "plain,a\n" * (30 - with_umlauts)
    (path := tmp_path / "table.csv").write_bytes(rows.encode() + "café,b\n".encode("latin-1"))
    with pytest.raises(InputError, match="line 32"):
        read(path)


@pytest.mark.parametrize("suffix", [".gz", ".xz", ".zip", ".tar.gz"])
def test_a_compressed_table_is_the_plain_one(here, suffix):
    mixed_table().to_csv("table.csv", index=False)
    inner = {".tar.gz": {"method": "tar", "archive_name": "table.csv"}}.get(suffix, "infer")
    mixed_table().to_csv(packed := Path(f"table.csv{suffix}"), index=False, compression=inner)
    pd.testing.assert_frame_equal(read(packed).inputs, read(Path("table.csv")).inputs)
    packed.write_bytes(packed.read_bytes()[:200])
    with pytest.raises(InputError, match="cannot be unpacked"):
        read(packed)


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress])
def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr("halflit.data.limits.UNPACKED", 1000)
    (path := tmp_path / f"table.csv.{'gz' if pack is gzip.compress else 'xz'}").write_bytes(pack(bytes(5_000_000)))
    with pytest.raises(InputError, match="once unpacked"):
        read(path)


@pytest.mark.parametrize("form", ["zip", "gztar", "above"])
def test_a_folder_is_found_in_an_archive_or_below_the_one_given(tmp_path, form):
    plain = read(write_folder(tmp_path / "download" / "photos"))
    given = (
        tmp_path / "download" if form == "above" else shutil.make_archive(tmp_path / "all", form, tmp_path / "download")
    )
    found = read(Path(given))
    assert (found.ids.tolist(), found.labels.tolist()) == (plain.ids.tolist(), plain.labels.tolist())


def test_folders_of_splits_are_refused_but_classes_of_such_names_are_not(tmp_path):
    for name in ("seg_train", "seg_test"):
        write_folder(tmp_path / "splits" / name, rows=8)
    with pytest.raises(InputError, match="split"):
        read(tmp_path / "splits")
    for old, new in zip(STRIPES, ("toy train", "test tube"), strict=True):
        (tmp_path / "splits" / "seg_test" / old).rename(tmp_path / "splits" / "seg_test" / new)
    assert set(read(tmp_path / "splits" / "seg_test").labels) == {"toy train", "test tube"}


def loose_images(folder, rows=12):
    folder.mkdir(parents=True)
    for row, image in enumerate(stripes(rows)[0]):
        Image.fromarray(image).save(folder / f"{row}.{('png', 'jpg')[row % 2]}")
    return [f"{row}.{('png', 'jpg')[row % 2]}" for row in range(rows)]


@pytest.mark.parametrize("spelt", ["{name}", "{row}", "/data/upload/1/{name}", "C:\\scans\\{name}"])
def test_a_table_finds_its_files_in_a_subfolder(tmp_path, spelt):
    names = loose_images(tmp_path / "train")
    loose_images(tmp_path / "test")
    table = pd.DataFrame({"id": [spelt.format(name=name, row=row) for row, name in enumerate(names)], "label": "a"})
    table.to_csv(tmp_path / "train.csv", index=False)
    table.to_csv(tmp_path / "labels.csv", index=False)
    for found in (read(tmp_path / "train.csv"), read(tmp_path / "labels.csv", Layout(media=str(tmp_path / "train")))):
        assert [file.content for file in found.inputs["id"]] == [tmp_path / "train" / name for name in names]
    with pytest.raises(InputError, match="--media"):
        read(tmp_path / "labels.csv")


def test_files_that_are_not_there_stop_the_run_unless_they_are_waived(tmp_path):
    mixed_table().assign(scan=[f"{row}.png" for row in range(60)]).to_csv(path := tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match="--media none"):
        read(path)
    assert kinds_in(read(path, Layout(media="none")).inputs)["scan"] == "id"


def test_a_folder_takes_its_labels_from_a_table_and_its_other_files_are_the_pool(tmp_path):
    names = loose_images(tmp_path / "images")
    pd.DataFrame({"file_name": names[:4], "label": list("abab")}).to_csv(tmp_path / "metadata.csv", index=False)
    found = read(tmp_path)
    assert dict(zip(found.ids, found.labels, strict=True)) == {
        f"images/{name}": "ab"[row % 2] if row < 4 else None for row, name in enumerate(names)
    }


def test_a_table_overrules_subfolders_that_are_no_classes_and_a_second_table_is_refused(tmp_path):
    names = loose_images(tmp_path / "images")
    loose_images(tmp_path / "masks")
    table = pd.DataFrame({"file": [f"images/{name}" for name in names[:4]], "label": list("abab")})
    table.to_csv(tmp_path / "labels.csv", index=False)
    assert (len(read(tmp_path)), set(read(tmp_path).labels)) == (12, {"a", "b", None})
    table.to_csv(tmp_path / "a_test.csv", index=False)
    with pytest.raises(InputError, match="each hold labels"):
        read(tmp_path)


def test_classes_may_lie_in_one_subfolder_beside_the_pool(tmp_path):
    write_folder(tmp_path / "labelled", rows=8)
    loose_images(tmp_path / "unlabelled")
    assert read(tmp_path).labels.tolist() == ["across"] * 4 + ["down"] * 4 + [None] * 12


def test_the_pool_s_table_finds_its_own_files_whatever_media_says(here):
    for split in ("train", "test"):
        table = pd.DataFrame({"id": range(12), "width": np.arange(12) % 5, "label": ["a", "b"] * 6})
        table.to_csv(f"{split}.csv", index=False)
        loose_images(Path(f"{split}_images"))
    found, _ = Sources(Path("train.csv"), Layout(media="train_images"), Path("test.csv")).read(SILENT)
    assert [file.content.parent.name for file in found.inputs["id"]] == ["train_images"] * 12 + ["test_images"] * 12


def test_files_that_share_a_table_s_ids_are_mentioned_and_not_used(tmp_path):
    loose_images(tmp_path / "scans")
    mixed_table().assign(id=range(60)).to_csv(tmp_path / "table.csv", index=False)
    assert "id" not in read(tmp_path / "table.csv", listener=(notices := Notices())).columns
    assert f"--media {tmp_path / 'scans'}" in notices.text


def test_a_txt_table_predicts_as_a_table_and_lines_join_a_folder(halflit, here):
    reviews().to_csv("table.txt", sep="\t", index=False)
    halflit("fit", "table.txt", *QUICK, "--out", "run")
    assert "Wrote 40" in halflit("predict", "run", "table.txt", "--out", "out.csv").stdout
    for row, (text, label) in reviews()[:8].iterrows():
        Path("texts", label).mkdir(parents=True, exist_ok=True)
        Path("texts", label, f"{row}.txt").write_text(text)
    Path("pool.txt").write_text("\n".join(reviews()["text"][8:]))
    halflit("fit", "texts", "--unlabelled", "pool.txt", *QUICK, "--out", "lines")
    assert pd.read_csv("lines/predictions.csv")["label"].tolist() == ["bad", "good"] * 16


def test_columns_with_no_header_keep_their_numbers_when_blank(tmp_path):
    (path := tmp_path / "table.csv").write_text("# exported today\n\n,1,2\n,3,4\n")
    assert read(path, Layout(label="1", no_header=True)).inputs.to_dict("list") == {"2": ["1", "3"], "3": ["2", "4"]}
    path.write_text("")
    with pytest.raises(InputError, match="no rows"):
        read(path, Layout(no_header=True))


def test_a_table_with_no_header_loses_no_row(halflit, here):
    table = mixed_table()[["income", "visits", "label"]]
    table.to_csv("table.data", index=False, header=False)
    table[["income", "visits"]].to_csv("new.csv", index=False, header=False)
    for flags in ([], ["--label", "no"]):
        assert "--no-header" in halflit("fit", "table.data", *flags, "--out", "run", status=2).stderr
    assert "12 labelled and 48" in halflit("fit", "table.data", "--no-header", "--out", "run").stderr
    halflit("predict", "run", "new.csv", "--out", "out.csv")
    assert pd.read_csv("out.csv")["label"].tolist() == ["no", "yes"] * 30


def test_a_pool_may_be_lines_of_text_or_a_bare_array(halflit, here):
    reviews()[:8].to_csv("few.csv", index=False)
    Path("pool.txt").write_bytes("\r\n".join([*reviews()["text"][8:], ""]).encode("utf-16"))
    np.savez("few.npz", X=blobs()[0][:8], y=blobs()[1][:8])
    np.save("pool.npy", blobs()[0][8:40])
    for few, pool in (("few.csv", "pool.txt"), ("few.npz", "pool.npy")):
        assert "8 labelled and 32" in halflit("fit", few, "--unlabelled", pool, *QUICK, "--out", few[-3:]).stderr
    assert "Wrote 32" in halflit("predict", "csv", "pool.txt", "--out", "out.csv").stdout


def test_exports_of_labelling_tools(tmp_path):
    def choice(name, **more):
        return {"result": [{"type": "choices", "value": {"choices": [name]}}], **more}

    done = [[choice("cat")], [choice("cat", was_cancelled=True), choice("dog"), choice("dog")], []]
    tasks = [
        {"id": row, "data": {"text": "a text"}, "annotations": own, "lead_time": 1} for row, own in enumerate(done)
    ]
    (tmp_path / "studio.json").write_text(json.dumps(tasks))
    lines = [json.dumps({"text": "a text", "label": label}) for label in (["cat"], ["dog"], [])]
    (tmp_path / "doccano.jsonl").write_text("\n".join(lines))
    names = json.dumps({"info": {"features": {"label": {"_type": "ClassLabel", "names": ["dog", "cat"]}}}})
    table = pa.table({"text": ["a text"] * 3, "label": [1, 0, -1]}, metadata={"huggingface": names})
    pq.write_table(table, tmp_path / "hub.parquet")
    for path in tmp_path.iterdir():
        assert (read(path).labels.tolist(), read(path).columns) == (["cat", "dog", None], ["text"])


def test_a_wide_csv_gives_what_its_text_would(tmp_path, monkeypatch):
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 9)).round(2)).mask(lambda cells: cells > 2)
    table = mixed_table().assign(zip=["02134", "90210"] * 30, code=[2**62 + 1, 2**62] * 30).join(numbers)
    table.assign(id=np.arange(60) / 10).to_csv(path := tmp_path / "table.csv", index=False, float_format="%.2f")
    narrow = read(path)
    monkeypatch.setattr("halflit.data.formats.delimited.WIDE", 5)
    wide = read(path)
    assert (wide.words, wide.ids.tolist()) == (["city", "joined", "zip", "code"], narrow.ids.tolist())
    first, second = (Classifier("supervised", steps=3).fit(rows.inputs, rows.labels) for rows in (narrow, wide))
    np.testing.assert_array_equal(first.label_distributions_, second.label_distributions_)
