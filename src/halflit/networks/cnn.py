"""A small convolutional network, cheap enough to train on two CPU cores."""

from dataclasses import dataclass

from torch import nn

from halflit.networks.architecture import Architecture, Centre, GlobalAverage
from halflit.support.settings import Count


@dataclass(frozen=True, kw_only=True)
class SmallCNN(Architecture):
    """Four convolutions at up to 32 pixels, and one more each time the side doubles."""

    name = "cnn"
    width: Count = 16  # channels of the first convolution

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        channels, side, width = shape[0], max(shape[1:]), self.width
        halvings = ((side - 1) // 4).bit_length()  # until at most 4 pixels are left
        layers = [
            *_convolution(channels, width, halve=halvings >= 3, kernel=5),
            *_convolution(width, 2 * width, halve=halvings >= 1),
            *_convolution(2 * width, 2 * width, halve=False),
            *_convolution(2 * width, 4 * width, halve=halvings >= 2),
        ]
        for _ in range(3, halvings):
            layers += _convolution(4 * width, 4 * width, halve=True)
        return nn.Sequential(Centre(), *layers, GlobalAverage(), nn.Linear(4 * width, classes))


def _convolution(inputs: int, outputs: int, *, halve: bool, kernel: int = 3) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride=2 if halve else 1, padding=kernel // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
