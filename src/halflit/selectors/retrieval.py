"""RETRIEVE (Killamsetty et al., https://arxiv.org/abs/2106.07760)."""

import math
from dataclasses import dataclass

from torch import Tensor

from halflit.selectors.adaptive import PROBE_ROWS
from halflit.selectors.discriminant import resemblance
from halflit.selectors.gradients import labelled_gradient
from halflit.selectors.greedy import retrieve
from halflit.selectors.quotas import Quotas
from halflit.selectors.selector import Selection, SubsetSelector, sample, share_of
from halflit.selectors.survey import Survey
from halflit.support.randomness import draw_seed
from halflit.support.settings import Count, Fraction, Positive

OUTER_ROWS = 2048  # augmented labelled rows on which a look-ahead is scored


@dataclass(frozen=True, kw_only=True)
class Retrieve(SubsetSelector):
    name = "retrieve"
    greedy_epsilon: Fraction = 0.01
    refreshes: Count = 128
    look_ahead: Positive = 0.25  # a factor on the paper's step, which sums the rows where training averages a batch
    screen_first: bool = True
    class_quotas: bool = True  # without them a subset can be all one class, and training collapses

    def choose(self, survey: Survey, candidates: Tensor, count: int) -> Selection:
        candidates = _screened(survey, candidates, count) if self.screen_first else candidates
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
            step_size=survey.learning_rate * survey.weight * self.look_ahead,
            seed=draw_seed(),
            epsilon=self.greedy_epsilon,
            refreshes=self.refreshes,
            quotas=Quotas.fair(logits, count) if self.class_quotas else None,
        )
        return Selection(candidates[rows])


def _screened(survey: Survey, candidates: Tensor, count: int) -> Tensor:
    """Those that look native, and at least `count`. A foreign row's gradient can help the labels as well as any."""
    judge = resemblance(survey)
    share = judge.native_share(judge.scores(candidates[:PROBE_ROWS]))
    if share == 1:
        return candidates
    return candidates[judge.scores(candidates).topk(max(count, share_of(candidates, share))).indices.sort().values]


def _augmented(survey: Survey, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Features, logits and labels. A network soon fits its few labels; augmented copies leave a gradient to follow."""
    copies = sample(rows.repeat(math.ceil(OUTER_ROWS / len(rows))), OUTER_ROWS)
    return *survey.observe(copies, augment=True), survey.labels[copies]
