"""Some rows as the network's last layer sees them, for the report's map."""

from typing import NamedTuple

import numpy as np
import torch

from halflit.networks import Architecture, FineTuned, WideResNet, features_and_logits
from halflit.training import Trainer
from halflit.training.inference import chunks

ROWS, WIDE_ROWS, TUNED_ROWS = 500, 100, 40  # the larger the network, the fewer


class Sample(NamedTuple):
    rows: np.ndarray
    features: np.ndarray  # of unit length, since a length mostly tells confidence


@torch.no_grad()
def sample_features(trainer: Trainer, architecture: Architecture, readable: np.ndarray) -> Sample:
    most = WIDE_ROWS if isinstance(architecture, WideResNet) else ROWS
    most = TUNED_ROWS if isinstance(trainer.model, FineTuned) else most
    labelled = shuffled(trainer.labelled.cpu().numpy(), max(most // 5, most - len(trainer.unlabelled)))
    rows = np.concatenate([labelled, shuffled(trainer.unlabelled.cpu().numpy(), most - len(labelled))])
    pieces = chunks(trainer.pool, torch.tensor(rows, device=trainer.device))
    features = torch.cat([features_and_logits(trainer.model, trainer.pool.fetch(ids))[0] for ids in pieces])
    return Sample(readable[rows], torch.nn.functional.normalize(features.float()).cpu().numpy())


def shuffled(rows: np.ndarray, most: int) -> np.ndarray:
    """The same draw every time."""
    return np.random.default_rng(0).choice(rows, min(most, len(rows)), replace=False)
