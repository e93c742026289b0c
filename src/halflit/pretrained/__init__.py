"""Pretrained models: where their files come from, how they read a text, image or sound, and the embedding cache."""

from halflit.pretrained.checkpoint import Checkpoint
from halflit.pretrained.embedder import Embedder

__all__ = ["Checkpoint", "Embedder"]
