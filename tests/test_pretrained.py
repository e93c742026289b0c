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
from halflit.data import File
from halflit.encoders.cache import cache_files
from halflit.encoders.pretrained import Embedder, Snapshot, defaults
from halflit.encoders.pretrained.embedder import _shared_tower
from halflit.encoders.pretrained.image import ImageTower
from halflit.encoders.pretrained.text import TextTower
from halflit.progress import SILENT, Listener
from halflit.support.randomness import CPU
from samples import Notices, encoded, reviews, tone
from tiny_models import SMALL

TEXTS = ["the shop was great", "rude", "late and " * 30, "a b c d e f g"]


def embed(folder, items, listener=SILENT, precision="fp32", size=None):
    checkpoint = Snapshot.find(str(folder))
    return Embedder(checkpoint, checkpoint.medium, size, precision).embed(items, CPU, listener)[0]


def assert_points_along(vectors, expected):
    np.testing.assert_allclose(vectors, normalize(torch.cat(expected)).detach(), atol=2e-5)


@pytest.mark.parametrize(("name", "limit"), [("bert", 24), ("bert-cls", 10)])
def test_text_follows_the_models_own_pooling_and_length(tiny, name, limit, monkeypatch):
    monkeypatch.setattr("halflit.encoders.pretrained.text.TOKENS_A_PASS", 12)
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


class Interrupt(Listener):
    def advance(self, task, done, total):
        raise KeyboardInterrupt


@pytest.mark.parametrize(("name", "tower"), [("bert", TextTower), ("dino", ImageTower)])
def test_a_resumed_pass_forms_the_batches_of_an_unbroken_one(tiny, name, tower, tmp_path, monkeypatch):
    images = [File("", encoded(np.full((9, 9, 3), shade, np.uint8))) for shade in range(8)]
    items = ["a " * (n % 5) + "b" * n for n in range(9)] if name == "bert" else [File("", b"broken"), *images]
    monkeypatch.setattr(tower, "chunk", 3)
    own = tower.embed
    monkeypatch.setattr(tower, "embed", lambda self, inputs: (vectors := own(self, inputs)) + vectors.sum(0))
    expected = embed(tiny[name], items, precision="bf16")
    monkeypatch.setenv("HALFLIT_CACHE", str(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        embed(tiny[name], items, Interrupt(), "bf16")
    np.testing.assert_array_equal(embed(tiny[name], items, precision="bf16"), expected)


def test_a_file_that_changes_during_a_pass_is_not_cached_as_its_old_content(tiny, tmp_path, monkeypatch):
    Image.new("RGB", (9, 9), "red").save(path := tmp_path / "a.bmp")
    own = ImageTower.prepare
    monkeypatch.setattr(ImageTower, "prepare", lambda *both: Image.new("RGB", (9, 9)).save(path) or own(*both))
    assert "changed" in Embedder(Snapshot.find(tiny["dino"]), "image").embed([File("", path)], CPU, SILENT)[1][0]


def test_an_interrupted_pass_goes_on(tiny, monkeypatch):
    monkeypatch.setattr(TextTower, "chunk", 3)
    with pytest.raises(KeyboardInterrupt):
        embed(tiny["bert"], TEXTS, Interrupt())
    embed(tiny["bert"], TEXTS, notices := Notices())
    assert "Embedded 1 new texts" in notices.text


def test_a_damaged_cache_is_rebuilt_and_an_unwritable_one_is_done_without(tiny, tmp_path, monkeypatch):
    expected = embed(tiny["bert"], TEXTS)
    (damaged := cache_files()[0]).write_bytes(b"nonsense" * 99)
    np.testing.assert_array_equal(embed(tiny["bert"], TEXTS, notices := Notices()), expected)
    assert f"{damaged} was damaged" in notices.text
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
    ("name", "setting"),
    [
        ("config.json", {"attn_implementation": "someone/kernel"}),
        ("config.json", {"text_config": {"_attn_implementation": {"": "flash_attention_2"}}}),
        ("config.json", {"quantization_config": {"quant_method": "mxfp4"}}),
        ("config.json", {"transformers_weights": "adapter_model.bin"}),
        ("model.safetensors.index.json", {"weight_map": {"pooler.dense.bias": "pickled.model"}}),
        ("adapter_config.json", {"base_model_name_or_path": "../other"}),
        ("tokenizer_config.json", {"vocab_file": __file__}),
    ],
)
def test_settings_that_ask_for_code_or_other_files_are_refused(tiny, tmp_path, name, setting):
    path = shutil.copytree(tiny["bert"], tmp_path / "model") / name
    path.with_name("pickled.model").touch()
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | setting))
    with pytest.raises(InputError, match=f"its {name} sets"):
        embed(path.parent, TEXTS)


def test_a_model_without_its_tokeniser_is_refused(tiny, tmp_path):
    folder = shutil.copytree(tiny["bert"], tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer*", "vocab*"))
    with pytest.raises(InputError, match=r"tokeniser|cannot be loaded"):
        embed(folder, TEXTS)


def test_roberta_s_positions_limit_the_length(tiny, tmp_path):
    folder = shutil.copytree(tiny["bert"], tmp_path / "model")
    hf.RobertaModel(hf.RobertaConfig(vocab_size=99, max_position_embeddings=12, **SMALL)).save_pretrained(folder)
    assert np.isfinite(embed(folder, TEXTS)).all()


def test_bf16_keeps_rotary_frequencies_exact(tiny, tmp_path):
    folder = shutil.copytree(tiny["bert"], tmp_path / "model")
    hf.LlamaModel(hf.LlamaConfig(vocab_size=99, **SMALL)).save_pretrained(folder)
    model = _shared_tower(Embedder(Snapshot.find(str(folder)), "text"), CPU, True).model
    assert (model.dtype, model.rotary_emb.inv_freq.dtype) == (torch.bfloat16, torch.float32)


def test_a_nested_processor_with_scaling_of_its_own_is_followed(tiny, tmp_path):
    folder = shutil.copytree(tiny["vit"], tmp_path / "model", ignore=shutil.ignore_patterns("preprocessor*"))
    processor = hf.EfficientNetImageProcessorPil(size={"height": 32, "width": 32}, include_top=True)
    (folder / "processor_config.json").write_text(f'{{"image_processor": {processor.to_json_string()}}}')
    image = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    expected = hf.AutoModel.from_pretrained(folder)(**processor(Image.fromarray(image), return_tensors="pt"))[0][:, 0]
    assert_points_along(embed(folder, [File("", encoded(image))]), [expected])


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
