"""A perceptron for vectors."""

from dataclasses import dataclass

from torch import nn

from halflit.networks.architecture import Architecture
from halflit.support.settings import Count


@dataclass(frozen=True, kw_only=True)
class MLP(Architecture):
    name = "mlp"
    regimes = ("vectors",)
    width: Count = 128
    depth: Count = 1  # hidden layers

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        layers: list[nn.Module] = []
        for inputs in [shape[0], *[self.width] * (self.depth - 1)]:
            layers += [nn.Linear(inputs, self.width), nn.ReLU(inplace=True)]
        return nn.Sequential(*layers, nn.Linear(self.width, classes))
