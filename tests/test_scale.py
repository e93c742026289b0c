"""Large pools take other paths than small ones, so tiny thresholds send small data down them."""

import errno
import tempfile
import tracemalloc
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest
import torch

from halflit import Classifier
from halflit.data import File, read
from halflit.errors import InputError
from halflit.support import temporary
from halflit.support.rows import StoredRows, collect
from samples import blobs, mixed_table, reviews, stripes, write_folder, write_sounds


@pytest.fixture
def go_large(monkeypatch):
    def shrink(rows=7):
        monkeypatch.setattr(temporary, "RESIDENT", 200)
        monkeypatch.setattr(temporary, "PIECE_ROWS", rows)
        monkeypatch.setattr("halflit.encoders.columns.EMBEDDED_ROWS", 5)

    return shrink


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_stored_rows_index_as_a_tensor_does(go_large, layout):
    go_large()
    whole = torch.rand(50, 3, 4, 2).contiguous(memory_format=layout)
    stored = collect(whole.split(7))
    assert isinstance(stored, StoredRows) and stored.shape == whole.shape
    for rows in [slice(None), slice(45, 60), torch.tensor([3, 4, 5, 5, 49, 0]), torch.arange(0)]:
        assert torch.equal(stored[rows], whole[rows])
    assert stored[:5].is_contiguous(memory_format=layout)
    with pytest.raises(IndexError):
        stored[[50]]


def test_stored_pieces_may_differ_in_layout(go_large):
    go_large()
    whole = torch.rand(10, 3, 4, 2)
    pieces = [whole[:5].contiguous(memory_format=torch.channels_last), whole[5:]]
    assert torch.equal(collect(pieces)[:], whole)
    assert torch.equal(collect(pieces[::-1])[:], whole.roll(5, 0))


def data_of(kind, folder):
    if kind == "vectors":
        return blobs(60)[::2]
    if kind == "pixels":
        return stripes()[0] / 255, np.where(np.arange(40) < 8, stripes()[1], -1)
    if kind in ("table", "text"):
        table = mixed_table() if kind == "table" else reviews()
        if kind == "text":
            table.loc[15:26, table.columns.drop("label")] = None  # whole pieces with nothing to embed
        return table.drop(columns="label"), table["label"].to_numpy(object)
    (write_folder if kind == "images" else write_sounds)(folder)
    sorted((folder / "unlabelled").iterdir())[-2].write_bytes(b"")
    examples = read(folder)
    return examples.inputs, examples.labels


@pytest.mark.parametrize("kind", ["vectors", "table", "text", "pixels", "images", "sounds"])
def test_pieces_on_disk_give_the_results_of_one_in_memory(kind, go_large, tmp_path, request):
    X, y = data_of(kind, tmp_path / "data")
    if kind == "text":
        request.getfixturevalue("stand_ins")
    known = np.flatnonzero(pd.notna(y) & (y != -1))
    validation = X.iloc[known] if hasattr(X, "iloc") else X[known], y[known]

    def fit():
        model = Classifier("mixmatch", steps=2, encoder="auto" if kind == "text" else "none")
        pools = []
        model.fit(X, y, validation=validation, callback=lambda trainer: pools.append(trainer.pool.rows))
        return model, pools[0]

    small, resident = fit()
    go_large()
    large, stored = fit()
    assert isinstance(stored, StoredRows)
    torch.testing.assert_close(stored[:], resident)
    assert large.unreadable_ == small.unreadable_ == large.annotate(X).unreadable
    assert len(large.unreadable_) == (kind in ("images", "sounds"))
    for found in (large.label_distributions_, large.annotate(X).probabilities):
        np.testing.assert_allclose(found, small.label_distributions_, atol=1e-3)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_large_npz_files_are_mapped_and_joined_on_disk(save, go_large, tmp_path):
    go_large()
    X, _, y = blobs(60)
    save(tmp_path / "a.npz", X=np.asfortranarray(X), y=y)
    save(tmp_path / "b.npz", X=X[::-1].astype(">f8"))
    joined = read(tmp_path / "a.npz").with_pool(read(tmp_path / "b.npz"))
    assert isinstance(joined.inputs, np.memmap)
    assert np.array_equal(joined.inputs, np.concatenate([X, X[::-1]]))


def test_a_memory_map_is_never_copied_whole(go_large, tmp_path, monkeypatch):
    X, _, y = blobs(20_000, features=200)
    Classifier("supervised", steps=1).fit(X[:20], y[:20])  # imports
    go_large(rows=500)
    monkeypatch.setattr("halflit.encoders.vectors.STATISTICS_ROWS", 500)
    np.save(tmp_path / "X.npy", X)
    pools = []
    tracemalloc.start()  # it sees NumPy's memory, and the rows that torch is given from there
    try:
        model = Classifier("supervised", steps=1)
        model.fit(X := np.load(tmp_path / "X.npy", mmap_mode="r"), y, callback=lambda t: pools.append(t.pool.rows))
        model.predict(X)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 2
    finally:
        tracemalloc.stop()
    assert isinstance(pools[0], StoredRows)


def test_a_full_scratch_disk_is_named(halflit, go_large, tmp_path, monkeypatch):
    def full(**options):
        raise OSError(errno.ENOSPC, "No space left on device")

    go_large()
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    X, _, y = blobs()
    with pytest.raises(InputError, match=r"No space left.*TMPDIR"):
        Classifier().fit(X, y)
    np.savez(data := tmp_path / "a.npz", X=X, y=y)
    assert "TMPDIR" in halflit("fit", data, "--out", tmp_path / "run", status=2).stderr


def test_files_that_vanish_are_named(tmp_path):
    examples = read(write_folder(tmp_path / "photos"))
    (tmp_path / "photos/unlabelled/020.png").unlink()
    model = Classifier(steps=1).fit(examples.inputs, examples.labels)
    assert "020.png (No such file" in str(model.unreadable_)
    (tmp_path / "photos/across/000.png").unlink()
    with pytest.raises(InputError, match=r"000.png \(No such file"):
        Classifier(steps=1).fit(examples.inputs, examples.labels)


def test_the_callers_torch_modes_make_no_difference(tmp_path):
    X, _, y = blobs(60)
    expected = Classifier(steps=3).fit(X, y).label_distributions_
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            Classifier(steps=3).fit(X, y).save(tmp_path)
            assert np.allclose(Classifier.load(tmp_path).predict_proba(X), expected)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_long_recording_is_hashed_in_pieces(tmp_path):
    (path := tmp_path / "long.wav").write_bytes(content := bytes(4 << 20))
    tracemalloc.start()
    try:
        assert File("", path).digest() == sha256(content).digest()
        assert tracemalloc.get_traced_memory()[1] < len(content) / 2
    finally:
        tracemalloc.stop()
