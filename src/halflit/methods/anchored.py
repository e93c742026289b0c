"""MixMatch with ReMixMatch's anchoring (Berthelot et al., https://arxiv.org/abs/1911.09785), for short runs."""

from dataclasses import dataclass

from torch import Tensor

from halflit.methods.mixmatch import MixMatch
from halflit.methods.step import Batch
from halflit.support.settings import Count, NonNegative, Share


@dataclass(frozen=True, kw_only=True)
class AnchoredMixMatch(MixMatch):
    """Guess from the row as it is, and train on a strong view. A row then costs one view where MixMatch needs two."""

    name = "anchored-mixmatch"
    uses_strong_views = True
    views: Count = 1
    alpha: NonNegative = 0.4
    weight: NonNegative = 250.0
    ramp: Share = 0.4

    def view(self, batch: Batch) -> Tensor:
        return batch.strong()

    def guess_from(self, batch: Batch, views: Tensor) -> Tensor:
        return batch.inputs[None]
