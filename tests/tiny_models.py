"""Untrained stand-ins for pretrained models, in the forms that the hub has."""

import json
import string

import torch

from samples import WORDS

SMALL = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}


def save_all(folder):
    import transformers as hf

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "shop", "was", "and", *WORDS["bad"], *WORDS["good"]]
    words += [*string.ascii_lowercase, *"这家店很好差极了棒糟"]
    tokeniser = hf.BertTokenizer(vocab={word: number for number, word in enumerate(words)}, model_max_length=24)
    bert = hf.BertConfig(vocab_size=len(words), max_position_embeddings=24, initializer_range=0.2, **SMALL)
    crop = hf.BitImageProcessorPil(size={"shortest_edge": 32}, crop_size={"height": 28, "width": 28})
    squash = hf.ViTImageProcessorPil(size={"height": 32, "width": 32})
    whisper = hf.WhisperConfig(
        **{"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16},
        **{"encoder_attention_heads": 2, "decoder_attention_heads": 2, "init_std": 0.3},
    )
    wav2vec = hf.Wav2Vec2Config(conv_dim=[8] * 7, num_conv_pos_embedding_groups=2, **SMALL)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        models = {
            "bert": (hf.BertModel(bert), tokeniser),
            "bert-cls": (hf.BertModel(bert), tokeniser),
            "dino": (hf.Dinov2Model(hf.Dinov2Config(image_size=28, initializer_range=0.2, **SMALL)), crop),
            "vit": (hf.ViTForImageClassification(hf.ViTConfig(image_size=32, **SMALL)), squash),
            "whisper": (hf.WhisperModel(whisper), hf.WhisperFeatureExtractor()),
            "wav2vec": (hf.Wav2Vec2Model(wav2vec), hf.Wav2Vec2FeatureExtractor()),
        }
    for name, parts in models.items():
        for part in parts:
            part.save_pretrained(folder / name)
    (pooling := folder / "bert-cls" / "1_Pooling").mkdir()
    (pooling / "config.json").write_text('{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}')
    modules = [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]
    (pooling.parent / "modules.json").write_text(json.dumps(modules))
    (pooling.parent / "sentence_bert_config.json").write_text('{"max_seq_length": 10}')
    return {name: str(folder / name) for name in models}
