"""WRN-28-2 (Zagoruyko and Komodakis, https://arxiv.org/abs/1605.07146), the network of the papers."""

from dataclasses import dataclass

from torch import Tensor, nn

from halflit.networks.architecture import Architecture, Centre, GlobalAverage

LEAK = 0.1


@dataclass(frozen=True, kw_only=True)
class WideResNet(Architecture):
    name = "wrn-28-2"

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        layers: list[nn.Module] = [Centre(), _convolution(shape[0], 16)]
        for inputs, outputs, stride in ((16, 32, 1), (32, 64, 2), (64, 128, 2)):
            layers += [Block(inputs, outputs, stride), *(Block(outputs, outputs, 1) for _ in range(3))]
        return nn.Sequential(*layers, _activation(128), GlobalAverage(), nn.Linear(128, classes))


class Block(nn.Module):
    """A pre-activation residual block."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.activation = _activation(inputs)
        self.residual = nn.Sequential(
            _convolution(inputs, outputs, stride), _activation(outputs), _convolution(outputs, outputs)
        )
        self.projection = _convolution(inputs, outputs, stride, kernel=1) if inputs != outputs else None

    def forward(self, inputs: Tensor) -> Tensor:
        activated = self.activation(inputs)
        return self.residual(activated).add_(self.projection(activated) if self.projection else inputs)


def _activation(channels: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.LeakyReLU(LEAK, inplace=True))


def _convolution(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, LEAK, mode="fan_out")
    return layer
