"""Ingredients inside your own loop: VAT with entropy minimisation on two moons."""

import torch
from sklearn.datasets import make_moons
from torch import nn

from halflit.ingredients import WeightEMA, decay_groups, entropy, linear_ramp, virtual_adversarial_loss

torch.manual_seed(0)
points, truth = map(torch.tensor, make_moons(400, noise=0.06, random_state=0))
points, labelled = points.float(), slice(0, 16)

network = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2))
optimiser = torch.optim.AdamW(decay_groups(network, 0.02), lr=0.01)
ema, steps = WeightEMA(network, decay=0.95), 300
for step in range(steps):
    unlabelled_loss = virtual_adversarial_loss(network, points, epsilon=0.2) + 0.2 * entropy(network(points))
    loss = nn.functional.cross_entropy(network(points[labelled]), truth[labelled])
    loss = loss + linear_ramp(step / steps, 0.3) * unlabelled_loss.mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    ema.update(step)
print(f"Accuracy: {(ema.average(points).argmax(1) == truth).float().mean():.1%}")
