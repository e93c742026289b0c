import errno
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from halflit import Classifier, InputError
from halflit.encoders.cache import Cache, cache_files
from halflit.progress import SILENT
from halflit.report.comparison import write_comparison
from halflit.report.folder import CHECKPOINT, claim, is_finished
from halflit.report.tables import write_table
from halflit.support.files import WriteError, locked, replacing
from samples import Notices, blobs

X, _, Y = blobs(30)
STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def models():
    return [Classifier("supervised", "all", steps=1, random_state=seed).fit(X, Y) for seed in range(3)]


@pytest.fixture
def fit(halflit, tmp_path):
    np.savez(tmp_path / "data.npz", X=X, y=Y)
    options = ("--out", tmp_path / "run", "--method", "supervised", "--steps", 1, "--overwrite")
    return lambda seed, status=0: halflit("fit", tmp_path / "data.npz", *options, "--seed", seed, status=status)


@contextmanager
def room_for(size):
    """A disk that is full once any file has this size."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def states_during(write, folder):
    """Copies of the folder as a kill would leave it, before each rename or removal and at the end."""
    copies = []

    def copying(change):
        def changed(*arguments, **options):
            copies.append(shutil.copytree(folder, folder.with_name(f"{folder.name}-{len(copies)}")))
            return change(*arguments, **options)

        return changed

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, copying(getattr(Path, name)))
        write()
    return [*copies, folder]


def contents(folder, pattern="*"):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


def which(folder, models):
    found = Classifier.load(folder).predict_proba(X)
    return [np.array_equal(found, model.predict_proba(X)) for model in models].index(True)


def test_content_reaches_the_disk_before_its_name_and_the_name_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "file", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_ino, path.exists())))
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl"])
def test_a_full_disk_names_the_table_and_keeps_the_old_one(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(WriteError, match=f"^{tmp_path / name} cannot .* Free some space") as caught, room_for(999):
        write_table(pd.DataFrame({"id": range(9999)}), tmp_path / name)
    assert caught.value.errno == errno.EFBIG
    assert contents(tmp_path) == {name: b"old"}


def test_a_full_disk_names_the_plot(tmp_path):
    measures = dict.fromkeys(["seed", "steps", "error", "balanced_error", "seconds", "selection_seconds"], 1)
    results = pd.DataFrame([{"method": "a", "selector": "b", "curve": [(1, 1)], **measures}])
    write_comparison(tmp_path, results, "rows")
    before = contents(tmp_path)
    with pytest.raises(WriteError, match=r"error-against-time\.png cannot .* Free some space"), room_for(999):
        write_comparison(tmp_path, results, "rows")
    assert contents(tmp_path) == before


def test_a_full_disk_keeps_the_last_run_and_the_last_model(fit, models, tmp_path):
    fit(0)
    before = contents(run := tmp_path / "run")
    with room_for(max(map(len, before.values())) // 2):
        message = fit(1, status=2).stderr
    assert "Free some space" in message and ".halflit" not in message
    with pytest.raises(WriteError, match="weights"), room_for(999):
        models[1].save(run / "model")
    assert contents(run) == before


def test_a_model_opens_at_every_instant_of_a_save_and_of_the_next(models, tmp_path):
    models[0].save(folder := tmp_path / "model")
    states = states_during(lambda: models[1].save(folder), folder)
    found = [which(state, models) for state in states]
    assert found == sorted(found) and {*found} == {0, 1}
    for state, old in list(zip(states, found, strict=True))[found.index(1) - 1 :][:2]:
        later = states_during(lambda: models[2].save(state), state)  # noqa: B023
        assert {which(each, models) for each in later} == {old, 2}
        assert contents(state).keys() == {"model.json", "weights.safetensors"}


def test_a_killed_overwrite_never_passes_for_a_finished_mix(fit, tmp_path):
    fit(0)
    old = contents(run := tmp_path / "run")
    states = states_during(lambda: fit(1), run)
    new = contents(run)
    assert new.keys() == old.keys() and not all(map(is_finished, states))
    for state in states:
        Classifier.load(state)
        with claim(state, overwrite=False, resume=True):
            assert not list(state.rglob(".halflit-*"))
        held = {name: content for name, content in contents(state).items() if "weights" not in name and content}
        held.pop(CHECKPOINT, None)
        assert held.items() <= old.items() or held.items() <= new.items()
        assert not is_finished(state) or len(held) == len(old) - 1


def test_claiming_a_folder(tmp_path):
    def claimed(**flags):
        with claim(run, **{"overwrite": False, "resume": False} | flags):
            pass

    run = tmp_path / "new" / "run"
    claimed(resume=True)
    assert not list(tmp_path.iterdir())
    run.mkdir(parents=True)
    (run / "notes.txt").touch()
    with pytest.raises(InputError, match="--overwrite"):
        claimed(resume=True)
    (run / CHECKPOINT).touch()
    with pytest.raises(InputError, match="--resume"):
        claimed()
    claimed(resume=True)
    claimed(overwrite=True)
    assert contents(run).keys() == {"notes.txt", CHECKPOINT} and not is_finished(run)


def test_two_runs_cannot_share_a_folder_until_one_is_killed(halflit, tmp_path):
    np.savez(tmp_path / "data.npz", X=X, y=Y)
    code = (
        "import sys, pathlib; from halflit.support.files import locked, replacing; out = pathlib.Path(sys.argv[1])\n"
        "with locked(out), replacing(out / 'a') as scratch: scratch.touch(); print(flush=True); input()"
    )
    out, pipes = tmp_path / "out", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, out], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match="Another run"), claim(out, overwrite=True, resume=True):
            pass
        assert "Another run" in halflit("compare", tmp_path / "data.npz", "--out", out, status=2).stderr
        assert len(contents(out)) == 2
        other.kill()
    with claim(out, overwrite=False, resume=False):
        pass
    assert not contents(out)


def test_waiting_writers_take_turns(tmp_path):
    def add_one(_):
        with locked(tmp_path, patience=60):
            total.write_text(str(int(total.read_text()) + 1))

    (total := tmp_path / "total").write_text("0")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_one, range(100)))
    assert contents(tmp_path) == {"total": b"100"}


def entries(count, seed=0):
    generator = np.random.default_rng(seed)
    return {generator.bytes(32): generator.random(96, np.float32) for _ in range(count)}


def assert_mends(vectors, at_least):
    cache = Cache("test", notices := Notices())
    found = dict(cache.get(list(vectors)))
    cache.put({key: vector for key, vector in vectors.items() if key not in found})
    again = dict(cache.get(list(vectors)))
    assert len(found) >= at_least and again.keys() == vectors.keys()
    assert all(np.array_equal(vector, vectors[key]) for key, vector in [*found.items(), *again.items()])
    return notices.text


@pytest.mark.parametrize("share", [0.9, 0.5, 0.001])
def test_a_truncated_cache_is_discarded_with_a_notice(share):
    Cache("test", SILENT).put(vectors := entries(300))
    os.truncate(path := cache_files()[0], int(path.stat().st_size * share))
    assert f"{path} " in assert_mends(vectors, 0)


@pytest.mark.parametrize("seed", range(20))
def test_a_scribbled_cache_never_gives_a_wrong_vector(seed):
    Cache("test", SILENT).put(vectors := entries(100))
    content, generator = bytearray((path := cache_files()[0]).read_bytes()), np.random.default_rng(seed)
    start = generator.integers(len(content) // 4096) * 4096 + generator.choice([0, 20, 2000, 4000])
    content[start : start + 30] = generator.bytes(30)
    path.write_bytes(content)
    assert_mends(vectors, 0)


def test_a_truncated_entry_is_noticed():
    Cache("test", SILENT).put(vectors := entries(9))
    with closing(sqlite3.connect(cache_files()[0])) as connection, connection:
        connection.execute("UPDATE vectors SET vector = substr(vector, 1, 40) WHERE rowid = 3")
    assert "was damaged" in assert_mends(vectors, 0)


def test_a_full_disk_keeps_the_cache():
    (cache := Cache("test", SILENT)).put(vectors := entries(9))
    with pytest.raises(InputError, match=r"\.sqlite.*Free some space"), room_for(cache_files()[0].stat().st_size):
        cache.put(entries(99, seed=1))
    assert not assert_mends(vectors, 9)


def test_runs_that_share_the_cache_agree_on_each_vector():
    def put(number):
        cache = Cache("test", SILENT)
        return [cache.put({key: vector + number})[key].tolist() for key, vector in entries(10).items()]

    with ThreadPoolExecutor(3) as threads:
        first, *others = threads.map(put, range(3))
    assert others == [first, first]


def test_weights_that_are_not_finite_are_not_saved(models, tmp_path):
    models[0].save(tmp_path)
    before, broken = contents(tmp_path), Classifier.load(tmp_path)
    next(broken.model_.network.parameters()).data[0] = np.nan
    with pytest.raises(InputError, match="diverged"):
        broken.save(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("format-1-mlp", "format", 0),
        ("format-1-mlp", "format", "2"),
        ("format-1-mlp", "network.width", 10**10),
        ("format-1-mlp", "network.depth", 10**10),
        ("format-1-mlp", "encoder.centre.0", np.nan),
        ("format-1-mlp", "classes", [[1], [2], [3]]),
        ("format-1-mlp", "weights_sha256", "../other"),
        ("format-1-cnn", "encoder.height", 10**9),
        ("format-1-cnn", "encoder.channels", 10**5),
        ("format-2-sounds", "encoder.frames", 10**12),
        ("format-2-table-with-text", "encoder.widths.0", 10**10),
        ("format-2-tuned-text", "encoder.sides", [10**6]),
        ("format-2-tuned-text", "encoder.width", 10**10),
        ("format-2-tuned-text", "encoder.embedder.checkpoint.revision", "../../other"),
    ],
)
def test_an_altered_description_is_refused_before_anything_is_built(tmp_path, monkeypatch, name, place, value):
    folder = shutil.copytree(STORED / name, tmp_path / "model")
    part = description = json.loads((folder / "model.json").read_text())
    *keys, last = (int(key) if key.isdigit() else key for key in place.split("."))
    for key in keys:
        part = part[key]
    part[last] = value
    (folder / "model.json").write_text(json.dumps(description))
    monkeypatch.setattr("halflit.runs.model.build_network", lambda *_: pytest.fail("built"))
    with pytest.raises(InputError, match=r"damaged|no commit"):
        Classifier.load(folder)


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
def test_a_link_out_of_a_model_is_not_followed(tmp_path, name):
    folder = shutil.copytree(STORED / "format-1-mlp", tmp_path / "model")
    (tmp_path / "link").symlink_to(folder)
    Classifier.load(tmp_path / "link")
    (folder / name).symlink_to((folder / name).rename(tmp_path / name))
    with pytest.raises(InputError, match="not a plain file inside"):
        Classifier.load(folder)
