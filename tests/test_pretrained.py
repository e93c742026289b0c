import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import transformers as hf
from PIL import Image
from torch.nn.functional import normalize

from halflit import Classifier, InputError
from halflit.cache import cache_files
from halflit.data import File
from halflit.pretrained import Checkpoint, Embedder, defaults
from halflit.pretrained.embedder import _shared_tower
from halflit.pretrained.text import TextTower
from halflit.progress import SILENT, Listener
from halflit.randomness import CPU
from samples import Notices, encoded, reviews, tone

TEXTS = ["the shop was great", "rude", "late and " * 30, "a b c d e f g"]


def embed(folder, items, listener=SILENT, precision="fp32", size=None):
    checkpoint = Checkpoint.find(str(folder))
    return Embedder(checkpoint, checkpoint.medium, size, precision).embed(items, CPU, listener)[0]


def assert_points_along(vectors, expected):
    np.testing.assert_allclose(vectors, normalize(torch.cat(expected)).detach(), atol=2e-5)


@pytest.mark.parametrize(("name", "limit"), [("bert", 24), ("bert-cls", 10)])
def test_text_follows_the_models_own_pooling_and_length(tiny, name, limit, monkeypatch):
    monkeypatch.setattr("halflit.pretrained.text.TOKENS_A_PASS", 12)
    tokeniser, model = hf.AutoTokenizer.from_pretrained(tiny[name]), hf.AutoModel.from_pretrained(tiny[name])
    states = [model(**tokeniser(text, truncation=True, max_length=limit, return_tensors="pt"))[0] for text in TEXTS]
    assert_points_along(embed(tiny[name], TEXTS), [each.mean(1) if name == "bert" else each[:, 0] for each in states])


@pytest.mark.parametrize("name", ["dino", "vit"])
def test_images_follow_the_models_own_processor_and_skip_an_untrained_pooler(tiny, name):
    generator = np.random.default_rng(0)
    images = [generator.integers(256, size=(*sides, 3), dtype=np.uint8) for sides in [(40, 70), (50, 33)] * 10]
    processor, model = hf.AutoImageProcessor.from_pretrained(tiny[name]), hf.AutoModel.from_pretrained(tiny[name])
    expected = model(**processor(list(map(Image.fromarray, images)), return_tensors="pt")).last_hidden_state[:, 0]
    assert_points_along(embed(tiny[name], [File("", encoded(image)) for image in images]), [expected])


@pytest.mark.parametrize("name", ["whisper", "wav2vec"])
def test_sound_follows_the_models_own_extractor(tiny, name):
    sounds = [tone(440, 1, 16000), tone(900, 0.5, 16000)]
    extractor, model = hf.AutoFeatureExtractor.from_pretrained(tiny[name]), hf.AutoModel.from_pretrained(tiny[name])
    expected = []
    for samples, rate in (soundfile.read(io.BytesIO(sound)) for sound in sounds):
        inputs = extractor(samples, sampling_rate=rate, return_tensors="pt")
        expected.append((model.encoder if name == "whisper" else model)(**inputs)[0][:, : len(samples) // 320].mean(1))
    assert_points_along(embed(tiny[name], [File("", sound) for sound in sounds]), expected)


def test_bf16_is_close_to_fp32_and_cached_apart(tiny):
    exact, fast = embed(tiny["bert"], TEXTS), embed(tiny["bert"], TEXTS, precision="bf16")
    assert (exact * fast).sum(1).min() > 0.999
    assert not np.array_equal(exact, fast)


def test_more_labels_embed_nothing_and_more_rows_embed_only_those(halflit, stand_ins, tmp_path):
    def fit(table):
        table.to_csv(tmp_path / "t.csv", index=False)
        return halflit("fit", tmp_path / "t.csv", "--out", tmp_path / "run", "--steps", 2, "--overwrite").stderr

    first, all_rows = (reviews(rows).text.nunique() for rows in (40, 50))
    assert f"Embedded {first} new texts" in fit(reviews(40, 8))
    assert "Embedded 0 new texts" in fit(reviews(40, 18))
    assert f"Embedded {all_rows - first} new texts" in fit(reviews(50, 18))
    assert str(cache_files()[0].parent) in halflit("cache", "--clear").stdout
    assert not cache_files()


def test_the_cache_is_keyed_on_content_weights_and_preprocessing(tiny, tmp_path):
    folder, path = shutil.copytree(tiny["dino"], tmp_path / "model"), tmp_path / "a.bmp"
    seen = []

    def assert_changed(**options):
        vector = embed(folder, [File("", path)], **options)
        assert not any(np.allclose(vector, other) for other in seen)
        seen.append(vector)

    for colour in ("red", "blue"):
        Image.new("RGB", (9, 9), colour).save(path)
        assert_changed()
    assert_changed(size=56)
    config = folder / "preprocessor_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"image_mean": [0.9, 0, 0]}))
    assert_changed()
    hf.Dinov2Model(hf.AutoConfig.from_pretrained(folder)).save_pretrained(folder)
    assert_changed()


def test_an_interrupted_pass_goes_on(tiny, monkeypatch):
    class Interrupt(Listener):
        def advance(self, task, done, total):
            raise KeyboardInterrupt

    monkeypatch.setattr(TextTower, "chunk", 3)
    with pytest.raises(KeyboardInterrupt):
        embed(tiny["bert"], TEXTS, Interrupt())
    embed(tiny["bert"], TEXTS, notices := Notices())
    assert "Embedded 1 new texts" in notices.text


def test_a_damaged_cache_is_named_and_an_unwritable_one_is_done_without(tiny, tmp_path, monkeypatch):
    expected = embed(tiny["bert"], TEXTS)
    (damaged := cache_files()[0]).write_bytes(b"nonsense" * 99)
    with pytest.raises(InputError, match="halflit cache --clear"):
        embed(tiny["bert"], TEXTS)
    monkeypatch.setenv("HALFLIT_CACHE", str(damaged / "below a file"))
    np.testing.assert_array_equal(embed(tiny["bert"], TEXTS), expected)


def test_no_network_and_no_cached_encoder():
    with pytest.raises(InputError, match=r"all-MiniLM-L6-v2.*--encoder FOLDER"):
        Classifier().fit(reviews().text.tolist(), reviews().label)


def test_a_moved_encoder_can_be_named_and_another_is_refused(tiny, tmp_path):
    folder, table = shutil.copytree(tiny["bert"], tmp_path / "encoder"), reviews()
    model = Classifier(encoder=folder, steps=3).fit(table.text, table.label)
    model.save(tmp_path / "model")
    Path(folder).rename(tmp_path / "moved")
    _shared_tower.cache_clear()  # as in a new process
    with pytest.raises(InputError, match="--encoder FOLDER"):
        Classifier.load(tmp_path / "model", "cpu").predict(["new text"])
    with pytest.raises(InputError, match="not trained with"):
        Classifier.load(tmp_path / "model", encoder=tiny["bert-cls"])
    loaded = Classifier.load(tmp_path / "model", encoder=tmp_path / "moved")
    np.testing.assert_allclose(loaded.predict_proba(table.text), model.label_distributions_, atol=1e-6)


def test_pickled_weights_and_hub_code_are_never_run(tiny, tmp_path):
    folder = shutil.copytree(tiny["bert"], tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    auto_map = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": auto_map}))
    with pytest.raises(InputError, match="cannot be loaded"):
        embed(folder, TEXTS)
    assert not (tmp_path / "ran").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="pickles"):
        embed(folder, TEXTS)


@pytest.mark.parametrize(
    ("texts", "english"),
    [
        (["where is my card?", "refund", "I can't pay with it at the café"], True),
        (["这家店很好", "差极了"], False),
        (["Das Paket ist leider nie bei mir angekommen", "was soll das"], False),
        (
            ["de bezorger was te laat of is niet gekomen en dat is erg jammer", "ik heb het pakket nog niet gehad"],
            False,
        ),
        (["where is the parcel"] * 7 + ["je ne trouve pas mon colis"] * 3, False),
    ],
)
def test_language(texts, english):
    assert defaults.is_english(texts) == english
