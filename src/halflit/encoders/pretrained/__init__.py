"""Pretrained models: where their files come from, how they read a text, image or sound, and the embedding cache."""

from halflit.encoders.pretrained.embedder import Embedder
from halflit.encoders.pretrained.snapshot import Snapshot

__all__ = ["Embedder", "Snapshot"]
