"""Rows to the tensors that a network reads. An encoder is fitted once and saved with the model."""

from typing import Any

from torch import nn

from halflit.encoders.choice import Encoder, EncoderChoice, choose_encoder
from halflit.encoders.encoded import EncodedRows
from halflit.encoders.pixels import Pixels
from halflit.encoders.spectrogram import Spectrogram
from halflit.encoders.table import Table
from halflit.encoders.trainable import Trainable
from halflit.encoders.vectors import Vectors
from halflit.networks import Architecture, FineTuned

ENCODERS: dict[str, Any] = {encoder.name: encoder for encoder in (Pixels, Spectrogram, Table, Trainable, Vectors)}

__all__ = ["ENCODERS", "EncodedRows", "Encoder", "EncoderChoice", "Table", "build_network", "choose_encoder"]


def build_network(encoder: Encoder, architecture: Architecture, classes: int) -> nn.Module:
    """A fresh network that reads what `encoder` gives."""
    if isinstance(encoder, Trainable):
        return FineTuned(encoder.embedder.new_tower(), architecture.build((encoder.width,), classes))
    return architecture.build(encoder.shape, classes)
