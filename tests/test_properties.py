"""What holds for any shape and seed, against references from SciPy, autograd and plain loops."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import special, stats
from torch import nn
from torch.testing import assert_close

from halflit import ingredients
from halflit.ingredients.ordering import rank_within
from halflit.selectors import Craig, Evidence, GradMatch, Quotas, Random, Retrieve, retrieve
from halflit.selectors.gradients import HeadGradient, gram
from halflit.support.randomness import seeded


@pytest.fixture(params=range(20))
def case(request):
    """Sizes from the smallest up, and logits from nearly flat to nearly one-hot."""
    with seeded(request.param):
        rows, classes, width, views = pick(1, 40), pick(2, 9), pick(1, 7), pick(1, 3)
        scale = (0.01, 1, 5, 50)[request.param % 4]
        logits, other = scale * normal(2, rows, classes)
        features, gradients = normal(rows, views, width), normal(rows, views, classes)
        if request.param % 3 == 0:  # duplicates, and rows that a threshold masks
            features, gradients = features[torch.randint(rows, (rows,))], gradients * (normal(rows, 1, 1) > 0)
        sizes = {"rows": rows, "classes": classes, "width": width, "count": pick(1, rows)}
        yield SimpleNamespace(**sizes, logits=logits, targets=other.softmax(1), features=features, gradients=gradients)


def pick(low, high):
    return int(torch.randint(low, high + 1, ()))


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def assert_equals(actual, expected, tolerance=1e-8):
    np.testing.assert_allclose(actual.detach(), expected, atol=tolerance, rtol=tolerance)


def whole_gradients(case):
    """Each row's gradient of the last layer, with the bias as one more feature."""
    features = torch.cat([case.features, torch.ones_like(case.features[..., :1])], -1)
    return torch.einsum("nvc,nvd->ncd", case.gradients, features).flatten(1)


def test_losses_equal_scipy_s_and_ignore_a_shift(case):
    p, q, shifted = special.softmax(case.logits.numpy(), 1), case.targets.numpy(), case.logits + normal(case.rows, 1)
    assert_equals(ingredients.entropy(shifted), stats.entropy(p, axis=1))
    assert_equals(ingredients.kl_divergence(shifted, case.targets), stats.entropy(q, p, axis=1))
    assert_equals(ingredients.cross_entropy(shifted, case.targets), -special.xlogy(q, p).sum(1))
    assert_equals(ingredients.squared_error(shifted, case.targets), ((p - q) ** 2).mean(1))


def test_sharpening_keeps_the_class_and_lowers_the_entropy(case):
    targets, temperature = case.targets.float(), 10 ** -(3 * float(torch.rand(())))
    sharp = ingredients.sharpen(targets, temperature)
    assert_equals(sharp.sum(1), 1, 1e-5)
    assert_equals(ingredients.harden(sharp), np.eye(case.classes)[targets.argmax(1).numpy()])
    assert (stats.entropy(sharp, axis=1) <= stats.entropy(targets, axis=1) + 1e-5).all()
    assert_equals(ingredients.sharpen(targets, 0.5), targets**2 / (targets**2).sum(1, keepdim=True), 1e-5)


def test_mixup_is_one_convex_map_that_favours_each_row_itself(case):
    matrix, targets = ingredients.mixup(torch.eye(case.rows).double(), case.targets, (0, 0.01, 0.75, 16)[pick(0, 3)])
    assert_equals(targets, matrix @ case.targets)
    assert_equals(matrix.sum(1), 1)
    assert matrix.min() >= 0 and matrix.diag().min() >= 0.5


def test_alignment_is_undone_by_its_reverse(case):
    observed, prior = normal(2, case.classes).softmax(1)
    aligned = ingredients.align(case.targets, observed, prior)
    assert_equals(ingredients.align(aligned, prior, observed), case.targets)
    assert_equals(ingredients.align(observed, observed, prior), prior)


def test_prediction_ema_is_a_weighted_mean_of_each_row_s_visits(case):
    decay = 0.95 * float(torch.rand(()))
    ema, visits = ingredients.PredictionEMA(case.rows, case.classes, decay), {}
    for _ in range(5):
        ids, guesses = torch.randint(case.rows, (9,)), torch.randn(9, case.classes).softmax(1)
        ema.update(ids, guesses)
        for row in set(ids.tolist()):
            visits.setdefault(row, []).insert(0, guesses[ids == row].mean(0).numpy())
    expected = np.zeros((case.rows, case.classes))
    for row, seen in visits.items():
        expected[row] = np.average(seen, 0, decay ** np.arange(len(seen)))
    assert_equals(ema(torch.arange(case.rows)), expected, 1e-5)


def test_weight_ema_starts_as_the_plain_mean(case):
    ema, seen = ingredients.WeightEMA(network := nn.Linear(case.width, case.classes), 0.99), []
    for step in range(case.count):
        seen.append(nn.init.normal_(network.weight).detach().clone())
        ema.update(step)
    assert_close(ema.average.weight, torch.stack(seen).mean(0))


def test_curriculum_thresholds_equal_a_count_by_hand(case):
    thresholds, latest = ingredients.CurriculumThresholds(case.rows, case.classes, 0.7), {}
    for _ in range(3):
        ids, guesses = torch.randperm(case.rows)[: case.count], case.targets[torch.randperm(case.rows)[: case.count]]
        thresholds.update(ids, guesses)
        for row, guess in zip(ids.tolist(), guesses, strict=True):
            latest[row] = int(guess.argmax()) if guess.max() >= 0.7 else latest.get(row)
    counts = Counter(latest.values())
    learnt = np.array([counts[number] for number in range(case.classes)]) / max(counts.values())
    assert_equals(thresholds(), 0.7 * learnt / (2 - learnt), 1e-6)
    expected = [guess.max() >= thresholds()[guess.argmax()] for guess in case.targets]
    assert_equals(ingredients.confidence_mask(case.targets, thresholds()), expected)


def test_adaptive_thresholds_stay_between_zero_and_the_confidence(case):
    thresholds = ingredients.AdaptiveThresholds(case.classes, decay=0.5)
    thresholds.update(guesses := case.targets.float())
    assert_equals(thresholds().max(), (1 / case.classes + guesses.amax(1).mean()) / 2, 1e-6)
    assert thresholds().min() > 0
    for mask in (torch.zeros(case.rows), torch.randint(2, (case.rows,)).float()):
        fairness = thresholds.fairness(guesses.requires_grad_(), mask)
        assert fairness <= 1e-6 and torch.autograd.grad(fairness, guesses)[0].isfinite().all()


def test_virtual_adversarial_nudges_have_length_epsilon(case):
    network, inputs = nn.Linear(case.width, case.classes), (case.features[:, 0] * case.logits.abs().max()).float()
    nudges, targets = ingredients.virtual_adversarial_nudges(network, inputs, 0.3, iterations=pick(1, 3))
    assert_equals(nudges.norm(dim=1), 0.3, 1e-5)
    assert_close(targets, network(inputs).softmax(1))
    assert network.weight.grad is None


def test_spread_follows_the_scale_and_not_the_offset(case):
    assert_equals(ingredients.spread(3 * case.features + 7), 3 * case.features.numpy().var(0).sum() ** 0.5)


def test_factorised_gradients_equal_whole_ones(case):
    whole = whole_gradients(case)
    assert_equals(gram(case.features, case.gradients), whole @ whole.T)
    total = HeadGradient.total(case.features, case.gradients)
    assert_equals(total.dot(case.features, case.gradients), whole @ whole.sum(0))


def test_ranks_and_quotas_equal_a_loop(case):
    quotas, classes = Quotas.fair(case.logits, case.count), case.logits.argmax(1).tolist()
    ranks = [classes[:row].count(number) for row, number in enumerate(classes)]
    assert rank_within(quotas.classes).tolist() == ranks
    admitted = [row for row, number in enumerate(classes) if ranks[row] < quotas.room[number]]
    assert quotas.admit(torch.arange(case.rows)).tolist() == admitted
    assert case.count <= quotas.capacity() == len(admitted)


def test_each_exact_pick_of_retrieve_has_the_largest_gain(case):
    features, logits, labels = normal(5, case.width), normal(5, case.classes), torch.randint(case.classes, (5,))
    rows = retrieve(case.features, case.gradients, features, logits, labels, case.count, 0.5, epsilon=0).tolist()
    whole, inputs = whole_gradients(case), torch.cat([features, torch.ones(5, 1)], 1)
    for turn, row in enumerate(rows):
        step = (-0.5 * whole[rows[:turn]].sum(0)).requires_grad_()
        loss = nn.functional.cross_entropy(logits + inputs @ step.view(case.classes, -1).T, labels)
        gains = whole @ torch.autograd.grad(loss, step)[0]
        gains[rows[:turn]] = -torch.inf
        assert gains[row] >= gains.max() - 1e-9


def test_craig_s_first_pick_is_the_medoid_and_its_weights_count_the_rows(case):
    whole = whole_gradients(case)
    rows, weights = Craig().represent(whole @ whole.T, case.count)
    costs = (whole[:, None] - whole).norm(dim=2).sum(1)
    assert costs[rows[0]] <= costs.min() + 1e-5
    assert weights.sum() == whole.any(1).sum()


def test_gradmatch_s_objective_falls_as_it_picks_more(case):
    whole, objectives = whole_gradients(case), []
    for count in sorted({1, case.count, case.rows}):
        rows, weights = GradMatch().represent(whole @ whole.T, count)
        penalty = GradMatch.ridge * whole.square().sum(1).mean() * weights.square().sum()
        objectives.append(float((weights @ whole[rows] - whole.sum(0)).square().sum() + penalty))
    assert (np.diff([whole.sum(0).square().sum(), *objectives]) <= 1e-6).all()


def test_subset_selectors_give_count_distinct_candidates_and_repeat(case):
    candidates, block = 5 + torch.randperm(99)[: case.rows], pick(1, 50)
    survey = SimpleNamespace(
        **{"labelled": torch.arange(5), "validation": torch.arange(0), "learning_rate": 0.03, "weight": 1.0},
        labels=torch.randint(case.classes, (5,)),
        evidence=lambda rows: Evidence(case.features, case.gradients, case.logits),
        observe=lambda rows, augment: (normal(len(rows), case.width), normal(len(rows), case.classes)),
    )
    retrieving = Retrieve(refreshes=pick(1, 9), screen_first=False)
    for selector in (Random(), retrieving, Craig(block_rows=block), GradMatch(block_rows=block)):
        with seeded(1):
            rows, weights, *_ = selector.choose(survey, candidates, case.count)
        with seeded(1):
            assert torch.equal(rows, selector.choose(survey, candidates, case.count)[0])
        assert len(rows) == len({*rows.tolist()} & {*candidates.tolist()}) == case.count
        assert weights is None or (weights.min() >= 0 and weights.mean() == pytest.approx(1, abs=1e-5))
