"""Your own network and augmentation, on (N, 1, 256) signals that come from a Dataset."""

import torch
from torch import nn
from torch.utils.data import TensorDataset

from halflit import Pool, Schedule, Trainer
from halflit.methods import MixMatch
from halflit.selectors import Retrieve

torch.manual_seed(0)
truth = torch.arange(900) % 3  # the class sets the frequency
signals = torch.sin(torch.arange(256) * (truth[:, None] + 1) / 8 + 7 * torch.rand(900, 1))[:, None]
signals += 0.5 * torch.randn_like(signals)
labels = torch.where(torch.arange(900) < 9, truth, -1)  # -1 marks an unlabelled row


def jitter(batch):
    return batch * (0.8 + 0.4 * torch.rand_like(batch[..., :1])) + 0.2 * torch.randn_like(batch)


network = nn.Sequential(
    nn.Conv1d(1, 16, 31, stride=4),
    nn.BatchNorm1d(16),
    nn.ReLU(),
    nn.AdaptiveAvgPool1d(1),
    nn.Flatten(),
    nn.Linear(16, 3),
)
pool = Pool(TensorDataset(signals), weak=jitter)
trainer = Trainer(network, pool, labels, method=MixMatch(weight=10), selector=Retrieve(), schedule=Schedule(steps=150))
print(f"Accuracy: {(trainer.fit().predict_proba().argmax(1) == truth).float().mean():.1%}")
