"""Built-in networks. Each builds a plain `nn.Module` from inputs to logits."""

from halflit.networks.architecture import Architecture, Regime
from halflit.networks.cnn import SmallCNN
from halflit.networks.finetuned import FineTuned, Linear
from halflit.networks.head import features_and_logits
from halflit.networks.mlp import MLP
from halflit.networks.whitened import PatchWhitening, WhitenedCNN
from halflit.networks.wide_resnet import WideResNet

NETWORKS: dict[str, Architecture] = {
    network.name: network for network in (WhitenedCNN(), SmallCNN(), WideResNet(), MLP(), Linear())
}

__all__ = [
    "MLP",
    "NETWORKS",
    "Architecture",
    "FineTuned",
    "Linear",
    "PatchWhitening",
    "Regime",
    "SmallCNN",
    "WhitenedCNN",
    "WideResNet",
    "features_and_logits",
]
