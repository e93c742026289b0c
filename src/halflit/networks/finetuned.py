"""A linear head, alone or on a pretrained model that trains with it."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional

from halflit.networks.architecture import Architecture

GAIN = 3.0  # larger features let the new head learn quickly at the low rate that the pretrained weights need


@dataclass(frozen=True, kw_only=True)
class Linear(Architecture):
    name = "linear"
    regimes = ("vectors", "tokens", "photos")

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        head = nn.Linear(shape[0], classes)
        for weights in head.parameters():
            nn.init.zeros_(weights)  # a random head's first gradients would damage a pretrained model
        return head


class FineTuned(nn.Module):
    mix_features = True  # two texts cannot be blended, and blended photographs are unlike those of pretraining

    def __init__(self, body: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.body, self.head = body, head

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.body(inputs)
        return self.head(GAIN * functional.layer_norm(features, features.shape[1:]))
