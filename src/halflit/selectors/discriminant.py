"""Foreign rows, as those that a linear discriminant tells from the labelled ones."""

import torch
from torch import Tensor
from torch.nn import functional

from halflit.selectors.nearness import LOW, SHRINKAGE, Measured, Nearness, clear_share
from halflit.selectors.selector import sample
from halflit.selectors.survey import Survey

ROWS = 2048  # of each side
FEWEST_UNSEEN, FEWEST_LABELS = 30, 200


class Discriminant:
    """Fisher's direction between the labelled rows and the pool, in features less the mean of their predicted class.

    Without that mean, a pool that is merely skewed would differ too. Labels that were not trained on show what a
    native row scores.
    """

    as_they_are = False

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        known, pool = (self._observe(sample(rows, ROWS)) for rows in (survey.labelled, survey.unlabelled))
        members = functional.one_hot(known[1].argmax(1), known[1].shape[1]).to(known[0])
        self.centres = functional.normalize(members.T, p=1) @ known[0]
        ours, theirs = self._residuals(*known), self._residuals(*pool)
        scatter = torch.cat([ours, theirs]).T.cov().cpu()
        scatter += (SHRINKAGE * scatter.diagonal().mean() + 1e-12) * torch.eye(len(scatter))
        self.direction = torch.linalg.solve(scatter, (ours.mean(0) - theirs.mean(0)).cpu()).to(ours)

    def scores(self, rows: Tensor) -> Tensor:
        return self.measure(rows).scores

    def measure(self, rows: Tensor) -> Measured:
        def measure_piece(ids: Tensor) -> tuple[Tensor, Tensor]:
            features, logits = self._observe(ids)
            return (self._residuals(features, logits) @ self.direction).tanh(), logits  # from -1 to 1, like a cosine

        return Measured(*map(torch.cat, zip(*map(measure_piece, self.survey.pieces(rows)), strict=True)))

    def native_share(self, scores: Tensor) -> float:
        natives = self.scores(sample(self.survey.validation, ROWS))
        return clear_share(scores, natives.quantile(LOW), len(natives))

    def _observe(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        return self.survey.observe(rows, teacher=True)

    def _residuals(self, features: Tensor, logits: Tensor) -> Tensor:
        return features - self.centres[logits.argmax(1)]


def resemblance(survey: Survey) -> Discriminant | Nearness:
    """The discriminant is much the sharper on images, but it needs many labels, and some that were not trained on."""
    is_image = survey.inputs(survey.labelled[:1]).ndim == 4
    has_labels = len(survey.labelled) >= FEWEST_LABELS and len(survey.validation) >= FEWEST_UNSEEN
    return Discriminant(survey) if is_image and has_labels else Nearness(survey)
