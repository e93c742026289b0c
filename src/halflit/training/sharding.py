"""One batch over many processes.

Every rank draws the same batch and holds the same state. Only the network's passes are shared out, and their outputs
gathered, so methods and selectors run unchanged and the ranks cannot disagree.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from halflit import ranks
from halflit.support.hardware import takes_channels_last, widest_float
from halflit.support.randomness import derive_seed, draw_seed, seeded


def sharded(run: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """`run(inputs)` in float32, with each rank taking its turn of the rows."""
    inputs = inputs if takes_channels_last(inputs.device) else inputs.contiguous()
    if ranks.count() == 1 or len(inputs) < ranks.count():
        return run(inputs).float()
    own = slice(ranks.rank(), None, ranks.count())
    if inputs.requires_grad:
        inputs = inputs.view_as(inputs)
        inputs.register_hook(lambda gradient: ranks.sum_over_ranks(gradient.clone()) / own.step)
    with torch.random.fork_rng([]):  # the shared stream of draws must not move
        seed = derive_seed(draw_seed(), own.start)
    with seeded(seed, inputs.device), _SharedStatistics():
        outputs = run(inputs[own]).float()
    return _Gather.apply(outputs, own, len(inputs))


def average_gradients(network: nn.Module) -> None:
    if ranks.count() > 1 and (gradients := [part.grad for part in network.parameters() if part.grad is not None]):
        means = ranks.total(torch.cat([gradient.flatten() for gradient in gradients])) / ranks.count()
        for gradient, mean in zip(gradients, means.split([part.numel() for part in gradients]), strict=True):
            gradient.copy_(mean.view(gradient.shape))


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, outputs: Tensor, own: slice, rows: int) -> Tensor:
        context.own, whole = own, outputs.new_zeros(rows, *outputs.shape[1:])
        whole[own] = outputs
        return ranks.total(whole)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return gradient[context.own] * context.own.step, None, None  # every rank has this same loss


class _SharedStatistics(TorchFunctionMode):
    """Any kind of BatchNorm sees the whole batch. PyTorch's `SyncBatchNorm` does not run on a CPU."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_batch_norm if function is functional.batch_norm else function)(*args, **kwargs or {})


def _batch_norm(
    inputs: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    if not training:
        return functional.batch_norm(inputs, running_mean, running_var, weight, bias, False, momentum, eps)
    with torch.no_grad():
        unused = inputs.new_zeros(2, inputs.shape[1], dtype=torch.float32)  # running statistics, which set the dtype
        statistics = torch.batch_norm_update_stats(inputs, unused[0], unused[1], 0.0)
        mean, variance = (part.to(widest_float(part.device)) for part in statistics)
        sums = torch.stack([torch.ones_like(mean), mean, variance + mean.square()]) * inputs[:, 0].numel()
        size, mean, square = ranks.total(sums)
        mean, variance = (mean / size).float(), (square / size - (mean / size).square()).clamp(min=0).float()
        if running_mean is not None and running_var is not None:
            running_mean.lerp_(mean, momentum)
            running_var.lerp_(variance * (size / (size - 1)).float(), momentum)
    weight, bias = torch.ones_like(mean) if weight is None else weight, torch.zeros_like(mean) if bias is None else bias
    return _Normalise.apply(inputs, weight, bias, mean, variance, size.float(), eps)


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        inputs: Tensor,
        weight: Tensor,
        bias: Tensor,
        mean: Tensor,
        variance: Tensor,
        size: Tensor,
        eps: float,
    ) -> Tensor:
        context.save_for_backward(inputs, weight, mean, (variance + eps).rsqrt(), size)
        return functional.batch_norm(inputs, mean, variance, weight, bias, eps=eps)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        inputs, weight, mean, precision, size = context.saved_tensors
        _, of_weight, of_bias = torch.ops.aten.native_batch_norm_backward(
            gradient, inputs, weight, None, None, mean, precision, True, 0.0, [False, True, True]
        )
        along, level = ranks.sum_over_ranks(torch.stack([of_weight, of_bias])) / size
        # The gradient, less its mean and its part along the normalised inputs, scaled as the inputs were.
        scale, ones = weight * precision, torch.ones_like(mean)
        shifts = functional.batch_norm(inputs, mean, ones, -scale * precision * along, -scale * level, eps=1e-12)
        of_inputs = shifts.addcmul_(gradient, scale.to(gradient).view(-1, *[1] * (inputs.ndim - 2)))
        return of_inputs, of_weight, of_bias, None, None, None, None
