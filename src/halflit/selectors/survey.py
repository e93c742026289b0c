"""What a selector may know of a run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor, nn


class Evidence(NamedTuple):
    features: Tensor  # (rows, views, D), the input of the last layer
    logit_gradients: Tensor  # (rows, views, classes), of each row's own unlabelled loss
    logits: Tensor  # (rows, classes), averaged over the views


@dataclass(frozen=True)
class Survey(ABC):
    """The run at the start of a round. Nothing is computed until it is asked for. Rows are ids in the pool."""

    unlabelled: Tensor
    labelled: Tensor
    validation: Tensor  # labelled rows that are held out of training; often empty
    labels: Tensor  # the class of every row in the pool, or -1
    visits: int  # how many unlabelled rows training will draw before the next round
    learning_rate: float
    weight: float  # of the unlabelled loss, at this step; its full weight if it has yet to start

    @abstractmethod
    def pieces(self, rows: Tensor) -> tuple[Tensor, ...]:
        """`rows` in chunks that are small enough for one forward pass."""

    @abstractmethod
    def inputs(self, rows: Tensor) -> Tensor:
        """The rows themselves, as the network is given them."""

    @abstractmethod
    def observe(self, rows: Tensor, *, augment: bool = False, teacher: bool = False) -> tuple[Tensor, Tensor]:
        """Last-layer features (rows, D) and logits (rows, classes), of the network or of its weight EMA."""

    @abstractmethod
    def evidence(self, rows: Tensor) -> Evidence:
        """What the method's loss would do to the last layer, row by row."""


class StepLosses(NamedTuple):
    """A step whose losses are known and not yet applied. They still carry their graph."""

    network: nn.Module
    logits: Tensor  # (unlabelled rows, classes), averaged over the views
    losses: Tensor  # (unlabelled rows,), with the method's weight
    labelled_loss: Tensor
    learning_rate: float
    outer_inputs: Tensor  # validation rows where there are any, else labelled ones
    outer_labels: Tensor
