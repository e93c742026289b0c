"""Each ingredient against values worked out by hand."""

import math

import pytest
import torch
from torch import nn, tensor
from torch.testing import assert_close

from halflit import ingredients
from halflit.ingredients.adversarial import sketched_adversarial_nudges


def test_sharpening():
    assert_close(ingredients.sharpen(tensor([[0.6, 0.3, 0.1]]), 0.5), tensor([[36, 9, 1]]) / 46)
    assert_close(ingredients.sharpen(tensor([[0.75, 0.25, 0.0]]), 1), tensor([[0.75, 0.25, 0.0]]))


def test_guessing_averages_probabilities_and_not_logits():
    logits = tensor([[[0.9, 0.1]], [[0.5, 0.5]]]).log().requires_grad_()
    guess = ingredients.guess_labels(logits)
    assert_close(guess, tensor([[0.7, 0.3]]))
    assert not guess.requires_grad


def test_losses():
    logits, targets = tensor([[0.25, 0.75]]).log(), tensor([[0.5, 0.5]])
    assert_close(ingredients.squared_error(logits, targets), tensor([1 / 16]))
    assert_close(ingredients.cross_entropy(logits, targets), tensor([math.log(16 / 3) / 2]))
    assert_close(ingredients.kl_divergence(logits, targets), tensor([math.log(4 / 3) / 2]))
    assert_close(ingredients.kl_divergence(logits, tensor([[1.0, 0.0]])), tensor([math.log(4)]))


def test_mix():
    mixed = ingredients.mix(tensor([[[0.0, 4.0]], [[8.0, 0.0]]]), tensor([1, 0]), tensor([0.75, 0.5]))
    assert_close(mixed, tensor([[[2.0, 3.0]], [[4.0, 2.0]]]))


def test_mixup_weights_follow_the_folded_beta():
    torch.manual_seed(0)
    weights = ingredients.mixup_weights(20_000, 1)  # uniform on 0.5..1
    assert_close(weights.quantile(tensor([0.0, 0.5, 1.0])), tensor([0.5, 0.75, 1.0]), atol=0.01, rtol=0)


def test_mixup_treats_inputs_and_targets_alike_with_a_weight_for_each_row():
    torch.manual_seed(0)
    inputs = torch.randn(50, 3)
    mixed, shares = ingredients.mixup(inputs, torch.eye(50), 0.75)
    assert_close(mixed, shares @ inputs)
    assert shares.diag().min() >= 0.5
    assert len(shares.diag().unique()) > 40
    assert_close(ingredients.mixup(inputs, torch.eye(50), 0)[0], inputs)


def test_ramps():
    assert [ingredients.linear_ramp(progress, 0.5) for progress in (0, 0.125, 0.5, 0.9)] == [0, 0.25, 1, 1]
    assert ingredients.linear_ramp(0, 0) == 1
    gaussian = [ingredients.gaussian_ramp(progress, 0.5) for progress in (0, 0.25, 0.8)]
    assert gaussian == pytest.approx([math.exp(-5), math.exp(-1.25), 1])


def test_the_fit_gate():
    logits = tensor([[0.5, 0.5]]).log().requires_grad_()
    assert_close(ingredients.fit_gate(logits, tensor([[1.0, 0]]), caution=2), tensor(0.25))
    assert_close(ingredients.fit_gate(logits, tensor([[0.5, 0.5]]), caution=2), tensor(1.0))
    assert not ingredients.fit_gate(logits, tensor([[1.0, 0]]), caution=2).requires_grad


def test_weight_decay_is_decoupled_and_spares_all_but_kernels():
    network = nn.Sequential(nn.Conv1d(1, 1, 1), nn.BatchNorm1d(1))
    for parameter in network.parameters():
        nn.init.ones_(parameter).grad = torch.zeros_like(parameter)
    torch.optim.AdamW(ingredients.decay_groups(network, 0.5), lr=0.1).step()
    assert [parameter.item() for parameter in network.parameters()] == pytest.approx([0.95, 1, 1, 1])


def test_weight_ema():
    network = nn.Linear(1, 1, bias=False)
    ema, seen = ingredients.WeightEMA(network, 0.6), []
    for step, value in enumerate((10.0, 20.0, 40.0)):
        nn.init.constant_(network.weight, value)
        ema.update(step)
        seen.append(ema.average.weight.item())
    assert seen == pytest.approx([10, 15, 0.6 * 15 + 0.4 * 40])


def test_entropy_consistency_and_hardening():
    first, second = tensor([[0.25, 0.75]]).log().requires_grad_(), tensor([[0.5, 0.5]]).log().requires_grad_()
    assert_close(ingredients.entropy(first), tensor([math.log(4) / 4 + 0.75 * math.log(4 / 3)]))
    assert_close(ingredients.consistency(first, second), tensor([1 / 16]))
    assert all(
        gradient.any() for gradient in torch.autograd.grad(ingredients.consistency(first, second), (first, second))
    )
    assert ingredients.harden(tensor([[0.2, 0.5, 0.3]])).tolist() == [[0, 1, 0]]


def test_adversarial_losses_of_a_linear_model():
    network = nn.Linear(2, 2, bias=False)
    network.weight.data = tensor([[3.0, 4.0], [0.0, 0.0]])  # a nudge of 0.2 moves the margin by 1
    origin = torch.zeros(1, 2)
    assert_close(ingredients.adversarial_loss(network, origin, tensor([0]), 0.2), tensor([math.log(1 + math.e)]))
    assert_close(ingredients.virtual_adversarial_loss(network, origin, 0.2), tensor([math.log(math.cosh(0.5))]))


@pytest.mark.parametrize("bias", [0.0, 40.0])  # at 40 the probability rounds to 1
def test_a_sketched_nudge_crosses_a_linear_boundary_squarely(bias):
    weights, rows = tensor([[3.0, 4.0], [0.0, 0.0]]), torch.randn(20, 2)
    nudges, targets = sketched_adversarial_nudges(lambda inputs: inputs @ weights.T + tensor([bias, 0]), rows, 0.5)
    assert_close(nudges * nudges[:, :1].sign(), tensor([[0.3, 0.4]]).expand(20, 2))
    assert_close(targets[:, 0], (rows @ weights[0] + bias).sigmoid())


def test_confidence_masks():
    probabilities = tensor([[0.75, 0.25], [0.4, 0.6]])
    assert ingredients.confidence_mask(probabilities, 0.75).tolist() == [1, 0]
    assert ingredients.confidence_mask(probabilities, tensor([0.8, 0.5])).tolist() == [0, 1]


def test_curriculum_thresholds_count_over_the_active_rows():
    thresholds = ingredients.CurriculumThresholds(rows=9, classes=2, threshold=0.9)
    assert thresholds().tolist() == [0, 0]
    thresholds.update(torch.arange(7), tensor([[1.0, 0]] * 2 + [[0, 1.0]] + [[0.5, 0.5]] * 4))
    thresholds.update(tensor([0]), tensor([[0.5, 0.5]]))  # an unsure visit does not undo a confident one
    assert_close(thresholds(), 0.9 * tensor([1 / 3, 1 / 7]))  # 2 and 1 confident rows, against 4 unsure
    assert_close(thresholds(torch.arange(4)), 0.9 * tensor([1, 1 / 3]))


def test_adaptive_thresholds_and_fairness():
    thresholds = ingredients.AdaptiveThresholds(classes=2, decay=0.5)
    thresholds.update(tensor([[0.9, 0.1], [0.7, 0.3]]))  # confidence 0.65, means (0.65, 0.35), histogram (0.75, 0.25)
    assert_close(thresholds(), tensor([0.65, 0.35]))
    fairness = thresholds.fairness(tensor([[0.8, 0.2], [0.4, 0.6], [0.9, 0.1]]), mask=tensor([1.0, 1, 0]))
    assert_close(fairness, tensor(13 / 34 * math.log(0.6) + 21 / 34 * math.log(0.4)))


def test_alignment():
    assert_close(ingredients.align(tensor([[0.5, 0.5]]), tensor([0.8, 0.2]), tensor([0.5, 0.5])), tensor([[0.2, 0.8]]))
    alignment = ingredients.DistributionAlignment(tensor([4, 4]), strength=0.5, decay=0.4)
    alignment.update(tensor([[1.0, 0]]))  # observed (0.8, 0.2)
    assert_close(alignment(tensor([[0.5, 0.5]])), tensor([[1 / 3, 2 / 3]]))


def test_spread():
    assert ingredients.spread(tensor([[[1.0, 1]], [[7, 9]]])) == 5
