"""What a committee concludes."""

from typing import Any, NamedTuple, Self

from torch import Tensor

from halflit.committee.accuracy import Accuracy


class Verdict(NamedTuple):
    rows: Tensor  # the ids of those that were studied: labelled rows, then some of the pool
    probabilities: Tensor  # (rows, classes), calibrated where there is an `accuracy`
    weights: dict[str, float]
    shares: Tensor
    checked: Tensor  # the places in `rows` of the labels that were held out
    held_out: Tensor  # (checked rows, classes): their probabilities, from guesses and weights that never saw them
    accuracy: Accuracy | None  # on the pool
    labelled_only: Accuracy | None

    def plain(self) -> list[Any]:
        return [*self[:-2], *(values and list(values) for values in self[-2:])]

    @classmethod
    def restore(cls, fields: Any) -> Self:
        return cls._make([*fields[:-2], *(values and Accuracy(*values) for values in fields[-2:])])
