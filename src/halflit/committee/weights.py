"""How much each guesser counts."""

import torch
from torch import Tensor
from torch.nn import functional

from halflit.neighbours.space import Space

WRONG_LABELS = 0.05  # the share that is allowed for, so that one of them cannot overrule the rest
WEIGHT_DOUBT, SHARPNESS_DOUBT = 1.5, 0.5  # deviations of the priors on the logarithms
SHARPEST = 3.0  # the largest logarithm of the factor on the summed logits
CONSENSUS = 5.0
CLEAN_CUT = 0.04  # the crossing edges, as a share of those of a random guess, that double the trust


def clean_cut_bonus(space: Space, logits: Tensor) -> float:
    """A factor on the trust in a guess that almost no edge of the graph crosses. Such a gap is seldom chance."""
    members = functional.one_hot(logits.argmax(1)).float()
    crossing, by_chance = 1 - (members * space.walk(members)).sum(1).mean(), 1 - members.mean(0).square().sum()
    return float(1 + (CLEAN_CUT * by_chance / (crossing + 0.001)) ** 2)


def prior_weights(trust: Tensor, logits: Tensor) -> Tensor:
    """Log weights before any label is checked. A guesser that agrees with the others on the pool is likelier right."""
    guesses = logits.argmax(2)  # (guessers, rows)
    agreement = (guesses[:, None] == guesses).float().mean((1, 2))
    return trust.log() + CONSENSUS * agreement.clamp(max=0.99).logit()


@torch.enable_grad()
def weigh(prior: Tensor, logits: Tensor, answers: Tensor) -> Tensor:
    """Stacking: the likeliest weights for a sum of (guessers, rows, classes) held-out logits. They sum to 1."""
    counts = answers.bincount()[answers].rsqrt()  # else a guesser that ignores a class with few labels would win
    counts = counts * counts.sum() / counts.square().sum()  # as many even checks as these are worth
    changes = torch.zeros(len(prior) + 1, requires_grad=True)
    doubts = torch.tensor([SHARPNESS_DOUBT] + [WEIGHT_DOUBT] * len(prior))
    iterations = min(max(len(answers) // 10, 12), 100)  # many checks can move the weights far from the prior
    optimiser = torch.optim.LBFGS([changes], max_iter=iterations, line_search_fn="strong_wolfe")

    def measure() -> Tensor:
        optimiser.zero_grad()
        sharpness = (SHARPEST * (changes[0] / SHARPEST).tanh()).exp()  # unbounded, a line search could overflow
        combined = torch.einsum("g,grc->rc", (prior + changes[1:]).softmax(0) * sharpness, logits).softmax(1)
        right = combined.gather(1, answers[:, None]) * (1 - WRONG_LABELS) + WRONG_LABELS / logits.shape[2]
        loss = (changes / doubts).square().sum() / 2 - (counts * right[:, 0].log()).sum()
        loss.backward()
        return loss.detach()

    optimiser.step(measure)
    return (prior + changes.detach()[1:]).softmax(0)
