"""Whether the sizes in a saved model's description are safe to build."""

import math
from typing import Any

import torch
from torch import Tensor

from halflit.encoders import Encoder
from halflit.encoders.columns import MOST_CATEGORIES, Category, Vector
from halflit.encoders.table import Table
from halflit.encoders.trainable import Trainable
from halflit.networks import MLP, Architecture

MOST_DESCRIPTION_BYTES = 2**28
MOST_ROW_VALUES, MOST_ROW_TOKENS = 2**24, 2**17


def sizes_fit(classes: list[Any], encoder: Encoder, architecture: Architecture, state: dict[str, Tensor]) -> bool:
    return _classes_fit(classes) and _rows_fit(encoder) and _weights_fit(encoder, architecture, classes, state)


def _classes_fit(classes: list[Any]) -> bool:
    """An array of text gives every entry the room of the longest."""
    is_plain = isinstance(classes, list) and all(isinstance(name, str | int | float) for name in classes)
    return is_plain and len(classes) * max(len(str(name)) for name in classes) <= MOST_DESCRIPTION_BYTES


def _rows_fit(encoder: Encoder) -> bool:
    """Whether encoding a row takes bounded memory."""
    if isinstance(encoder, Table):
        for column, width in zip(encoder.columns, encoder.widths, strict=True):
            if isinstance(column, Category) and len(column.values) + column.buckets > 2 * MOST_CATEGORIES:
                return False
            if not 0 <= width <= encoder.shape[0] or (isinstance(column, Vector) and column.width != width):
                return False
        return sum(encoder.widths) == encoder.shape[0]
    most = MOST_ROW_TOKENS if isinstance(encoder, Trainable) and len(encoder.shape) == 1 else MOST_ROW_VALUES
    return all(isinstance(side, int) and side > 0 for side in encoder.shape) and math.prod(encoder.shape) <= most


def _weights_fit(encoder: Encoder, architecture: Architecture, classes: list[Any], state: dict[str, Tensor]) -> bool:
    """Whether the described network has the shapes of the weights, found without allocating it."""
    if isinstance(architecture, MLP) and architecture.depth > len(state):
        return False
    prefix, shape = ("head.", (encoder.width,)) if isinstance(encoder, Trainable) else ("", encoder.shape)
    with torch.device("meta"):
        outline = architecture.build(shape, len(classes)).state_dict(prefix=prefix)
    return all(name in state and state[name].shape == value.shape for name, value in outline.items())
