"""What CRAIG and GradMatch share: a weighted subset whose gradient stands for that of the whole pool."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from halflit.selectors.gradients import gram
from halflit.selectors.selector import Selection, SubsetSelector
from halflit.selectors.survey import Survey
from halflit.support.settings import Count


@dataclass(frozen=True, kw_only=True)
class Coreset(SubsetSelector):
    """Solves the problem in blocks of rows of one predicted class, so that time and memory are linear in the pool."""

    block_rows: Count = 128

    def choose(self, survey: Survey, candidates: Tensor, count: int) -> Selection:
        features, logit_gradients, logits = survey.evidence(candidates)
        chosen, weights, turns, seen = [], [], [], 0
        for block in logits.argmax(1).argsort(stable=True).split(self.block_rows):
            picks = (seen + len(block)) * count // len(candidates) - seen * count // len(candidates)
            seen += len(block)
            if picks:
                rows, row_weights = self.represent(gram(features[block], logit_gradients[block]).cpu().double(), picks)
                chosen.append(block[rows])
                weights.append(row_weights)
                turns.append(torch.arange(picks) / picks)
        order = torch.cat(turns).argsort(stable=True)  # every block's first pick, then their second
        factors = torch.cat(weights)[order].float().to(candidates.device)
        return Selection(candidates[torch.cat(chosen)[order]], factors / factors.mean() if factors.any() else None)

    @abstractmethod
    def represent(self, products: Tensor, count: int) -> tuple[list[int], Tensor]:
        """`count` rows of a block and their weights, from the inner products of its rows' gradients."""
