"""Last-layer gradients in factorised form.

A row's gradient is the outer product of its logit gradient g with its features h (and g itself for the bias), summed
over views. Everything here works from g and h, so memory is rows x (D + classes) and never rows x D x classes.
"""

from typing import NamedTuple, Self

from torch import Tensor


class HeadGradient(NamedTuple):
    """A direction in the space of the last layer's parameters."""

    weight: Tensor  # (classes, D)
    bias: Tensor  # (classes,)

    @classmethod
    def total(cls, features: Tensor, logit_gradients: Tensor) -> Self:
        """The sum of the rows' gradients."""
        features, logit_gradients = features.flatten(0, -2), logit_gradients.flatten(0, -2)
        return cls(logit_gradients.T @ features, logit_gradients.sum(0))

    def logit_change(self, features: Tensor) -> Tensor:
        """How far a unit step in this direction moves the logits of `features`."""
        return (features @ self.weight.T).add_(self.bias)

    def dot(self, features: Tensor, logit_gradients: Tensor) -> Tensor:
        """The inner product with each row's gradient: `g . (G h + b)`, summed over views."""
        return (self.logit_change(features) * logit_gradients).flatten(1).sum(1)


def labelled_gradient(features: Tensor, logits: Tensor, labels: Tensor) -> HeadGradient:
    """The gradient of the mean cross-entropy."""
    errors = logits.softmax(-1)
    errors = errors.scatter_add(1, labels[:, None], errors.new_full((len(labels), 1), -1))
    return HeadGradient.total(features, errors / len(labels))


def gram(features: Tensor, logit_gradients: Tensor) -> Tensor:
    """The inner products of a few rows' gradients: `(g_i . g_j)(h_i . h_j + 1)`, summed over pairs of views."""
    rows, views, _ = features.shape
    features, logit_gradients = features.flatten(0, 1), logit_gradients.flatten(0, 1)
    products = (logit_gradients @ logit_gradients.T) * (features @ features.T + 1)
    return products.view(rows, views, rows, views).sum((1, 3))
