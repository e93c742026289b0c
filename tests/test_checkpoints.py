"""`--resume`, from the outside."""

import json
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from halflit import Classifier, InputError
from halflit.runs import checkpoints
from halflit.support.packing import pack, unpack
from samples import blobs, stripes

EAGER = "from halflit import cli; from halflit.runs import checkpoints; checkpoints.SECONDS = 0.05; cli.main()"
STORED = Path(__file__).with_name("stored-checkpoints")
FLAGS = ["--method", "flexmatch", "--selector", "retrieve", "--steps", "400", "--device", "cpu"]


def save_blobs(path, change=None):
    X, _, y = blobs()
    if change:
        change(X, y)
    np.savez(path, X=X, y=y)
    return path


def wait_for_checkpoint(process, out):
    while not (out / "checkpoint.safetensors").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def interrupted_at(step):
    def interrupt(trainer):
        if trainer.step == step:
            signal.raise_signal(signal.SIGINT)

    return interrupt


@pytest.fixture
def stopped(tmp_path):
    """Data, and the folder of a run on it that Ctrl-C has stopped."""
    data = save_blobs(tmp_path / "data.npz")
    X, _, y = blobs()
    labels = np.where(y >= 0, y.astype(str), None)
    with pytest.raises(KeyboardInterrupt):
        Classifier("flexmatch", "retrieve", steps=400, device="cpu").fit(
            X, labels, callback=interrupted_at(3), checkpoint=tmp_path / "run" / "checkpoint.safetensors"
        )
    return data, tmp_path / "run"


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_command_resumes_to_the_same_files(halflit, tmp_path, stop):
    data, out = save_blobs(tmp_path / "my data.npz"), tmp_path / "run"
    command = [sys.executable, "-c", EAGER, "fit", data, "--out", out, *FLAGS]
    wait_for_checkpoint(process := subprocess.Popen(command, stderr=subprocess.PIPE, text=True), out)
    process.send_signal(stop)
    messages = process.communicate()[1]
    again = ["fit", data, "--out", out, *FLAGS, "--resume"]
    if stop == signal.SIGTERM:
        assert process.returncode == 130
        assert shlex.split(messages.splitlines()[-1]) == ["halflit", *map(str, again)]
    assert "--resume" in halflit(*again[:-1], status=2).stderr
    assert "Resuming after step" in halflit(*again).stderr
    halflit("fit", data, "--out", tmp_path / "unbroken", *FLAGS)
    assert {path.name for path in out.iterdir()} == {path.name for path in (tmp_path / "unbroken").iterdir()}
    for name in ("predictions.csv", "foreign.csv", "model/weights.safetensors"):
        assert (out / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()
    curves = [json.loads((folder / "summary.json").read_text())["curves"] for folder in (out, tmp_path / "unbroken")]
    assert curves[0] == curves[1]


@pytest.mark.parametrize("step", [7, 20])
def test_the_committee_resumes_with_its_estimate(tmp_path, step):
    (X, _, y), path = blobs(), tmp_path / "saved"
    with pytest.raises(KeyboardInterrupt):
        Classifier(steps=20).fit(X, y, callback=interrupted_at(step), checkpoint=path)
    steps = []
    resumed = Classifier(steps=20).fit(X, y, callback=lambda trainer: steps.append(trainer.step), checkpoint=path)
    unbroken = Classifier(steps=20).fit(X, y)
    assert steps == list(range(step + 1, 21))
    np.testing.assert_array_equal(resumed.label_distributions_, unbroken.label_distributions_)
    assert resumed.summary_["accuracy"] == unbroken.summary_["accuracy"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_during_the_last_save_is_not_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "pack", lambda content: signal.raise_signal(signal.SIGINT) or pack(content))
    X, _, y = blobs()
    with pytest.raises(KeyboardInterrupt):
        Classifier("supervised", steps=2).fit(X, y, checkpoint=tmp_path / "saved")
    assert checkpoints.read_checkpoint(tmp_path / "saved")["state"]["trainer"]["step"] == 2


@pytest.mark.parametrize(
    ("change", "flags", "named"),
    [
        (None, ["--seed", "1"], "seed is 0 there and 1 here"),
        (None, ["--set", "threshold=0.5"], "threshold is 0.95 there and 0.5 here"),
        (None, ["--method", "vat"], "method is flexmatch there and vat here"),
        (lambda X, y: y.put(100, 0), [], "the labels or their rows differ"),
        (lambda X, y: X.put(900, 3), [], "the inputs differ"),
    ],
)
def test_another_run_is_refused_by_name_and_nothing_is_lost(halflit, stopped, change, flags, named):
    data, out = stopped
    before = (out / "checkpoint.safetensors").read_bytes()
    assert named in halflit("fit", save_blobs(data, change), "--out", out, *FLAGS, *flags, "--resume", status=2).stderr
    assert (out / "checkpoint.safetensors").read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda content: content[: len(content) // 2], "is damaged"),
        (lambda content: b"", "is damaged"),
        (lambda content: content[:-5000] + bytes(100) + content[-4900:][::-1], "is damaged"),
        (lambda content: pack(unpack(content) | {"state": {}}), "is damaged"),
        (lambda content: pack(unpack(content) | {"format": 99}), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_checkpoint_is_named_and_kept(halflit, stopped, damage, named):
    data, out = stopped
    path = out / "checkpoint.safetensors"
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert named in halflit("fit", data, "--out", out, *FLAGS, "--resume", status=2).stderr
    assert path.read_bytes() == damaged


def test_the_total_time_counts_the_training_before_the_interruption(halflit, stopped):
    data, out = stopped
    content = unpack((path := out / "checkpoint.safetensors").read_bytes())
    content["state"]["trainer"] |= {"step": 399, "seconds": 5000}
    path.write_bytes(pack(content))
    halflit("fit", data, "--out", out, *FLAGS, "--resume")
    summary = json.loads((out / "summary.json").read_text())
    assert summary["resumed"] == {"step": 399, "seconds": 5000}
    assert summary["seconds"]["total"] > summary["seconds"]["training"] > 5000


def test_overwrite_drops_the_checkpoint_only_for_a_run_that_can_start(halflit, stopped):
    data, out = stopped
    halflit("fit", data, "--out", out, "--overwrite", "--method", "mixmatsch", status=2)
    assert (out / "checkpoint.safetensors").exists()
    assert "Resuming" not in halflit("fit", data, "--out", out, "--overwrite", "--steps", "2").stderr


def test_overwrite_leaves_a_stranger_s_checkpoint_alone(halflit, tmp_path):
    (theirs := tmp_path / "checkpoint.safetensors").write_bytes(b"weights")
    halflit("fit", save_blobs(tmp_path / "data.npz"), "--out", tmp_path, "--overwrite", status=2)
    assert theirs.read_bytes() == b"weights"


def test_a_full_disk_and_a_vanished_input_keep_the_last_checkpoint(halflit, stopped):
    data, out = stopped
    command, before = ["fit", data, "--out", out, *FLAGS, "--resume"], (out / "checkpoint.safetensors").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        message = halflit(*command, status=2).stderr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "checkpoint.safetensors cannot be written" in message
    data.unlink()
    assert data.name in halflit(*command, status=2).stderr
    assert [path.read_bytes() for path in out.iterdir()] == [before]


def test_resume_starts_a_new_run_and_leaves_a_finished_one(halflit, tmp_path):
    command = ["fit", save_blobs(tmp_path / "data.npz"), "--out", tmp_path / "run", "--steps", "5", "--resume"]
    first, summary = halflit(*command).stdout, (tmp_path / "run" / "summary.json").read_bytes()
    assert halflit(*command).stdout == first
    np.savez(tmp_path / "test.npz", X=blobs(seed=1)[0], y=blobs()[2])
    assert "on 12 rows" in halflit(*command, "--test", tmp_path / "test.npz").stdout
    assert "steps is 5 there and 6 here" in halflit(*command, "--steps", "6", status=2).stderr
    assert (tmp_path / "run" / "summary.json").read_bytes() == summary


def test_resume_does_not_train_over_a_model_that_has_no_checkpoint(halflit, tmp_path):
    X, _, y = blobs()
    Classifier("supervised", steps=1).fit(X, y).save(tmp_path / "run" / "model")
    command = ["fit", save_blobs(tmp_path / "data.npz"), "--out", tmp_path / "run", "--steps", "1", "--resume"]
    assert "--overwrite" in halflit(*command, status=2).stderr


def test_minutes_set_the_steps(halflit, tmp_path):
    command = ["fit", save_blobs(tmp_path / "data.npz"), "--out", tmp_path / "run", "--minutes"]
    assert "either" in halflit(*command, "1", "--steps", "5", status=2).stderr
    assert "above 0" in halflit(*command, "0", status=2).stderr
    assert "The time ran out after step 1," in halflit(*command, "0.000001").stderr
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert summary["settings"]["steps"] == summary["curves"]["step"][-1] == 1


def test_a_diverged_run_keeps_its_last_good_state(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS", 0)
    monkeypatch.setattr(checkpoints, "SHARE", 0)

    def poison(trainer):
        if trainer.step == 5:
            next(trainer.network.parameters()).data.fill_(np.nan)

    (X, _, y), path = blobs(), tmp_path / "saved"
    with pytest.raises(InputError, match="diverged"):
        Classifier("mixmatch", steps=50).fit(X, y, callback=poison, checkpoint=path)
    assert checkpoints.read_checkpoint(path)["state"]["trainer"]["step"] == 4


@pytest.mark.parametrize("path", sorted(STORED.glob("*.safetensors")), ids=lambda path: path.stem)
def test_stored_checkpoints_resume_to_their_predictions(path, tmp_path):
    """Each was saved one step before the end of its run, with the probabilities that the run then gave beside it."""
    settings = checkpoints.read_checkpoint(path)["fingerprint"]["settings"]
    names = {name: settings.pop(name) for name in ("method", "selector", "network")}
    model = Classifier(**names, random_state=settings.pop("seed"), encoder="none", device="cpu")
    del settings["pretrained model"], settings["minutes"]
    rows, labels = (400, 320) if settings.get("hold_out") else (40, 8)
    (images, truth), steps = stripes(rows, side=8), []
    model.set_params(settings=settings).fit(
        images,
        np.where(np.arange(rows) < labels, truth, -1),
        callback=steps.append,
        checkpoint=shutil.copy(path, tmp_path),
    )
    assert len(steps) == 1
    np.testing.assert_allclose(model.label_distributions_, np.load(path.with_suffix(".npy")), atol=0.01)


def test_a_checkpoint_whose_numbered_classes_were_sorted_as_text_resumes(halflit, tmp_path):
    X, _, y = blobs()
    labels, model = np.array(["1", "2", "10", None])[y], Classifier(steps=20)
    np.savez(tmp_path / "data.npz", X=X, y=np.array([1, 2, 10, -1])[y])
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, labels, callback=interrupted_at(9), checkpoint=tmp_path / "run" / "checkpoint.safetensors")
    command = ["fit", tmp_path / "data.npz", "--steps", 20, "--out", tmp_path / "run", "--resume"]
    assert "Resuming" in halflit(*command).stderr
    assert "already finished" in halflit(*command).stderr
    resumed = Classifier.load(tmp_path / "run")
    np.testing.assert_array_equal(resumed.predict_proba(X), model.fit(X, labels).predict_proba(X))


def test_overwrite_drops_the_checkpoint_before_the_encoding(halflit, stopped, monkeypatch):
    command = ["fit", stopped[0], "--out", stopped[1], "--steps", 2, "--overwrite"]
    with monkeypatch.context() as patch:
        patch.setattr("halflit.runs.stages.encode", lambda *_: signal.raise_signal(signal.SIGINT))
        halflit(*command, status=130)
    halflit(*command, "--resume")
