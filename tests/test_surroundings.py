"""Other machines, as far as mocks can show them, and other libraries."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from sklearn.model_selection import cross_val_score
from torch import nn

from halflit import Classifier, InputError, LabelledKFold, Schedule, Trainer
from halflit.cli.terminal import resume_command
from halflit.data import File
from halflit.data.images import open_image
from halflit.encoders.pretrained import Embedder, Snapshot
from halflit.progress import SILENT
from halflit.selectors import Retrieve, Selection, Selector
from halflit.support.hardware import choose_device
from halflit.support.memory import in_halves
from halflit.support.randomness import CPU
from halflit.support.rows import StoredRows
from samples import blobs, reviews, stripes


def test_auto_passes_over_a_device_that_does_not_work(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda", 99))
    with pytest.warns(UserWarning, match="The CPU is used"):
        assert choose_device("auto") == CPU


def test_a_device_that_takes_no_channels_last_is_given_none(monkeypatch):
    for module in ("support.hardware", "training.sharding", "networks.whitened"):
        monkeypatch.setattr(f"halflit.{module}.takes_channels_last", lambda device: False)
    layouts, images = [], np.repeat(stripes()[0][..., None], 3, 3) // np.uint8([1, 2, 3])

    def note(layer, inputs):
        if isinstance(layer, nn.BatchNorm2d) and torch.is_grad_enabled():
            layouts.append(inputs[0].is_contiguous())

    with nn.modules.module.register_module_forward_pre_hook(note):
        for network in ("whitened-cnn", "cnn"):
            Classifier(network=network, steps=3).fit(images, np.r_[0, 1, np.full(38, -1)])
    assert layouts and all(layouts)


@pytest.mark.parametrize(("free", "is_uploaded"), [(700, False), (900, True)])
def test_rows_take_at_most_half_of_an_accelerator_s_free_memory(monkeypatch, free, is_uploaded):
    monkeypatch.setattr(torch.accelerator, "get_memory_info", lambda device: (free, 10**9))
    assert isinstance(StoredRows([torch.zeros(10, 10)]).to(torch.device("meta")), torch.Tensor) == is_uploaded


def test_a_batch_is_halved_until_it_fits():
    def double(batch):
        if len(batch) > 3:
            raise torch.OutOfMemoryError
        return 2 * batch

    assert in_halves(double, torch.arange(20)).tolist() == list(range(0, 40, 2))


def test_running_out_of_memory_is_a_message(halflit, tmp_path):
    X, _, y = blobs()
    np.savez(tmp_path / "data.npz", X=X, y=y)
    flags = ["--method", "supervised", "--set", f"width={2**56}", "--out", tmp_path / "run"]
    assert "ran out of memory" in halflit("fit", tmp_path / "data.npz", *flags, status=2).stderr
    with pytest.raises(MemoryError, match="batch_size"):
        Classifier("supervised", settings={"width": 2**56}).fit(X, y)


def test_the_resume_command_suits_cmd_exe(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["halflit", "fit", r"C:\my data\a.csv"])
    monkeypatch.setattr(sys, "platform", "win32")
    assert resume_command() == r'halflit fit "C:\my data\a.csv" --resume'


def test_a_transformers_classifier_trains_with_a_selector():
    images, truth = stripes()
    sizes = {"embedding_size": 8, "hidden_sizes": [8], "depths": [1], "layer_type": "basic"}
    torch.manual_seed(0)
    network = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_channels=1, **sizes))
    labels, options = np.where(np.arange(40) < 8, truth, -1), {"schedule": Schedule(steps=30), "device": "cpu"}
    trainer = Trainer(network, images[:, None], labels, selector=Retrieve(rounds=1), **options).fit()
    assert (trainer.predict_proba().argmax(1).numpy() == truth).mean() > 0.9


def test_a_tensor_that_needs_gradients_is_its_values():
    X, _, y = blobs()
    model, tensor = Classifier("supervised", steps=3), torch.tensor(X, requires_grad=True)
    np.testing.assert_array_equal(model.fit(tensor, y).predict_proba(tensor), model.fit(X, y).predict_proba(X))


def test_a_selector_need_not_be_a_dataclass():
    class First(Selector):
        def __init__(self, count):
            self.count = count

        def round_starts(self, steps):
            return [1]

        def select(self, survey):
            return Selection(survey.unlabelled[: self.count])

    summary = Classifier("mixmatch", First(7), steps=3).fit(*blobs()[::2]).summary_
    assert (summary["settings"]["selector"], summary["rounds"][0]["rows"]) == ("custom", 7)


def test_cross_validation_takes_unlabelled_rows_and_any_scorer():
    X, _, y = blobs()
    y = np.array(["a", "b", "c", None])[y]
    scores = cross_val_score(Classifier("mixmatch", steps=60), X, y, cv=LabelledKFold(2), scoring="f1_macro")
    assert scores.min() > 0.8


def test_one_image_is_one_row():
    images, truth = stripes()
    model = Classifier("supervised", steps=20).fit(images, truth)
    assert model.predict(Image.fromarray(images[1])).tolist() == [1]


def test_heic_is_read():
    pixels = np.asarray(open_image(Path(__file__).with_name("red-above-blue.heic"), 64))
    np.testing.assert_allclose([pixels[4, 32], pixels[60, 32]], [[255, 0, 0], [0, 0, 255]], atol=8)


def test_files_that_reach_the_hub_s_cache_later_do_not_change_a_model(tiny, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny["bert-cls"], tmp_path / ("a" * 40))
    monkeypatch.setattr("halflit.encoders.pretrained.snapshot._download", lambda *_: folder)
    (folder / "modules.json").rename(tmp_path / "modules.json")
    table = reviews()
    model = Classifier(encoder="some/model", steps=5).fit(table["text"], table["label"])
    model.save(tmp_path / "model")
    (tmp_path / "modules.json").rename(folder / "modules.json")
    embedder = Classifier.load(tmp_path / "model").model_.encoder.embedders[0]
    assert embedder.new_tower().poolings == ["mean"]
    assert Embedder(Snapshot.find("some/model"), "text").new_tower().poolings == ["cls"]


def test_a_model_whose_encoder_is_gone_does_not_load(tiny, tmp_path):
    folder, table = shutil.copytree(tiny["bert"], tmp_path / "encoder"), reviews()
    Classifier(encoder=folder, steps=1).fit(table["text"], table["label"]).save(tmp_path / "model")
    shutil.rmtree(folder)
    with pytest.raises(InputError, match="is gone"):
        Classifier.load(tmp_path / "model")


def test_a_masked_autoencoder_embeds_an_image_alike_each_time(tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    transformers.ViTMAEModel(transformers.ViTMAEConfig(image_size=16, patch_size=4, **sizes)).save_pretrained(tmp_path)
    processor = {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    tower = Embedder(Snapshot.find(str(tmp_path)), "image").new_tower()
    torch.testing.assert_close(*tower.embed([tower.prepare(File("", stripes()[0][0]))] * 2), atol=1e-5, rtol=0)


def test_encoders_that_cannot_be_used_are_named(tiny, tmp_path, monkeypatch):
    from huggingface_hub.errors import GatedRepoError

    folder = shutil.copytree(tiny["dino"], tmp_path / "encoder")
    (folder / "config.json").write_text(json.dumps({"architecture": "resnet18", "pretrained_cfg": {}}))
    with pytest.raises(InputError, match="timm"):
        Classifier(encoder=folder).fit(*stripes())

    def shut(*_, **__):
        raise GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr("huggingface_hub.snapshot_download", shut)
    with pytest.raises(InputError, match="hf auth login"):
        Snapshot.find("some/gated-model")
    monkeypatch.setattr(transformers.Dinov2Model, "forward", lambda self, pixel_values, spatial_shapes: None)
    with pytest.raises(InputError, match="cannot run on images"):
        Embedder(Snapshot.find(tiny["dino"]), "image").embed([File("", stripes()[0][0])], CPU, SILENT)
