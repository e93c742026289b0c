"""A convolutional network that learns in few steps, after cifar10-airbench (Jordan, https://arxiv.org/abs/2404.00498)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from halflit.networks.architecture import Architecture
from halflit.support.hardware import takes_channels_last
from halflit.support.settings import Count

COMPONENTS = 24  # of a patch, at most
VARIANCE_FLOOR = 1.25e-4  # keeps the faintest components from being blown up into noise
STATISTICS_MOMENTUM = 0.4  # Muon changes the filters fast, and BatchNorm's running statistics must follow


@dataclass(frozen=True, kw_only=True)
class WhitenedCNN(Architecture):
    """Whitened patches, then five convolutions at up to 32 pixels, and one more each time the side doubles."""

    name = "whitened-cnn"
    width: Count = 32  # channels of the first convolution that learns
    mirror: bool = False  # whether a prediction averages an image's features with its mirror image's

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        width, halvings = self.width, ((max(shape[1:]) - 1) // 4).bit_length()  # until at most 4 pixels are left
        whitening = PatchWhitening(shape[0], stride=2 if halvings >= 3 else 1)
        layers = [
            *_convolution(len(whitening.bias), width, halve=False),
            *_convolution(width, 2 * width, halve=halvings >= 2),
            *_convolution(2 * width, 2 * width, halve=False),
            *_convolution(2 * width, 4 * width, halve=halvings >= 1),
            *_convolution(4 * width, 4 * width, halve=False),
        ]
        for _ in range(3, halvings):
            layers += _convolution(4 * width, 4 * width, halve=True)
        body = (MirrorAveraged if self.mirror else nn.Sequential)(whitening, *layers, GlobalMaximum())
        head = nn.Linear(4 * width, classes, bias=False)
        head.weight.data *= 0.1
        return nn.Sequential(body, head)


class PatchWhitening(nn.Module):
    """A fixed convolution onto the principal components of 3 x 3 patches, each of unit variance and with both signs."""

    weight: Tensor
    bias: Tensor
    is_fitted: Tensor

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.stride, outputs = stride, 2 * min(9 * channels, COMPONENTS)
        filters = torch.empty(outputs, channels, 3, 3, memory_format=torch.channels_last)
        self.register_buffer("weight", nn.init.normal_(filters, std=1 / 3))  # until `fit`
        self.register_buffer("bias", torch.zeros(outputs))
        self.register_buffer("is_fitted", torch.tensor(False))

    def fit(self, images: Tensor) -> None:
        patches = functional.unfold(images.cpu().double() - 0.5, 3, padding=int(min(images.shape[2:]) < 3))
        patches = patches.transpose(0, 1).flatten(1)
        variances, axes = torch.linalg.eigh(patches.cov(correction=0))
        filters = (axes / (variances + VARIANCE_FLOOR).sqrt()).T.flip(0)[: len(self.bias) // 2]
        filters = torch.cat([filters, -filters])
        self.weight.copy_(filters.view(self.weight.shape))
        self.bias.copy_(-filters @ patches.mean(1))
        self.is_fitted.fill_(True)

    def forward(self, images: Tensor) -> Tensor:
        layout = torch.channels_last if takes_channels_last(images.device) else torch.contiguous_format
        images = torch.empty_like(images, memory_format=layout).copy_(images - 0.5)  # padding is grey
        return functional.conv2d(
            images, self.weight.contiguous(memory_format=layout), self.bias, self.stride, padding=1
        ).relu_()


class MirrorAveraged(nn.Sequential):
    def forward(self, images: Tensor) -> Tensor:
        features = super().forward(images)
        return features if self.training else (features + super().forward(images.flip(3))) / 2


class GlobalMaximum(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return functional.max_pool2d(maps, maps.shape[2:]).flatten(1)


def _convolution(inputs: int, outputs: int, *, halve: bool) -> list[nn.Module]:
    """Starts as the identity on the channels that it is given. Pooling comes first, which makes the rest cheaper."""
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    nn.init.dirac_(convolution.weight[:inputs])
    normalisation = nn.BatchNorm2d(outputs, momentum=STATISTICS_MOMENTUM)
    normalisation.weight.requires_grad_(False)
    return [convolution, *([nn.MaxPool2d(2, ceil_mode=True)] if halve else []), normalisation, nn.ReLU(inplace=True)]
