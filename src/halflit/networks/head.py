"""The last linear layer of any network, which is where selectors take their gradients."""

from torch import Tensor, nn

from halflit.errors import InputError


def features_and_logits(network: nn.Module, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Run `network`, and return the input of the last `nn.Linear` that it called beside its logits."""
    last: list[Tensor] = []

    def remember(_layer: nn.Module, arguments: tuple[Tensor, ...], output: Tensor) -> None:
        last[:] = arguments[0], output

    hooks = [layer.register_forward_hook(remember) for layer in network.modules() if isinstance(layer, nn.Linear)]
    try:
        logits = network(inputs)
    finally:
        for hook in hooks:
            hook.remove()
    if not last or last[1] is not logits:
        raise InputError("Selection needs a network that returns the output of an nn.Linear as its logits.")
    return last[0], logits
