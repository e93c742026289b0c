"""RETRIEVE (Killamsetty et al., https://arxiv.org/abs/2106.07760)."""

import math
from dataclasses import dataclass

from torch import Tensor

from halflit.randomness import draw_seed
from halflit.selectors.gradients import labelled_gradient
from halflit.selectors.greedy import retrieve
from halflit.selectors.quotas import Quotas
from halflit.selectors.selector import Selection, SubsetSelector, sample
from halflit.selectors.survey import Survey
from halflit.settings import Count, Fraction, Positive

OUTER_ROWS = 2048  # augmented labelled rows on which a look-ahead is scored


@dataclass(frozen=True, kw_only=True)
class Retrieve(SubsetSelector):
    name = "retrieve"
    greedy_epsilon: Fraction = 0.01
    refreshes: Count = 128
    # In steps. A subset is trained on for many; with a look-ahead of one, the labelled gradient barely moves as
    # rows are picked, and they all come from the few classes that it favours.
    look_ahead: Positive = 1000.0
    class_quotas: bool = True  # without them a subset can be all one class, and training collapses

    def choose(self, survey: Survey, candidates: Tensor, count: int) -> Selection:
        outer_features, outer_logits, outer_labels = labelled = _augmented(survey, survey.labelled)
        if len(survey.validation):
            outer_features, outer_logits, outer_labels = _augmented(survey, survey.validation)
        labelled_step = survey.learning_rate * labelled_gradient(*labelled).logit_change(outer_features)
        features, logit_gradients, logits = survey.evidence(candidates)
        rows = retrieve(
            features,
            logit_gradients,
            outer_features,
            outer_logits - labelled_step,
            outer_labels,
            count=count,
            step_size=survey.learning_rate * survey.weight * self.look_ahead / count,
            seed=draw_seed(),
            epsilon=self.greedy_epsilon,
            refreshes=self.refreshes,
            quotas=Quotas.fair(logits, count) if self.class_quotas else None,
        )
        return Selection(candidates[rows])


def _augmented(survey: Survey, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Features, logits and labels. A network soon fits its few labels; augmented copies leave a gradient to follow."""
    copies = sample(rows.repeat(math.ceil(OUTER_ROWS / len(rows))), OUTER_ROWS)
    return *survey.observe(copies, augment=True), survey.labels[copies]
