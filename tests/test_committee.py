import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn.datasets import load_digits, make_moons
from sklearn.linear_model import LogisticRegression

from halflit import Classifier
from halflit.committee import MEMBERS, Accuracy, Guesser, consult
from halflit.committee.accuracy import weighted_checks
from halflit.committee.folds import Folds
from halflit.committee.linear import FREEDOM
from halflit.committee.members import SPREADING
from halflit.committee.shares import offsets_for
from halflit.ingredients.calibration import sharpness_for
from halflit.neighbours.space import Space, find_geometry
from halflit.neighbours.view import View
from halflit.support.randomness import seeded
from samples import blobs, stripes

GUESSERS = {member.name: member.guess for member in (*MEMBERS, SPREADING)}


def setting(validation=0):
    X, truth, _ = blobs(rows=90)
    with seeded(0):
        return Space(torch.tensor(X), *find_geometry(torch.tensor(X))), Folds.draw(
            torch.tensor(truth[:15]), 3, torch.arange(15) < validation
        )


def clusters(sizes, labels, seed, gap=3.0, features=12):
    generator = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    X = generator.normal(size=(len(truth), features)) + gap * np.eye(len(sizes), features)[truth]
    places = np.concatenate([np.arange(size) for size in sizes])
    return X, truth, np.where(places < labels, truth, -1)


def fit(X, y, method="auto", **options):
    return Classifier(method, steps=100, **options).fit(X, y)


def test_folds_hold_each_label_out_once_and_never_empty_a_class():
    labels, is_validation = torch.tensor([0] * 7 + [1] * 2 + [2] + [1]), torch.arange(11) == 10
    folds = Folds.draw(labels, 3, is_validation)
    assert folds.checked.tolist() == [*range(9), 10]
    assert (folds.seeds.sum(2) == 0).sum(1).tolist() == [1] * 9 + [0, 6]
    assert not folds.seeds[folds.checked, folds.unseen_in].any()
    torch.testing.assert_close(folds.seeds.sum(0), torch.ones(6, 3))


@pytest.mark.parametrize("name", GUESSERS)
def test_no_guesser_sees_the_label_that_it_is_checked_on(name):
    space, folds = setting(validation=3)
    hidden = folds.checked[(folds.unseen_in == 1) | (folds.unseen_in == 0)]
    other = folds._replace(labels=folds.labels.index_fill(0, hidden, 0))
    changed = other._replace(seeds=folds.seeds.clone())
    changed.seeds[hidden] = changed.seeds[hidden].roll(1, 2)
    results = []
    for each in (folds, changed):
        with seeded(0):
            results.append(GUESSERS[name](space, each).softmax(2))
    torch.testing.assert_close(results[0][:, 1], results[1][:, 1], atol=0.03, rtol=0)  # solvers share their steps
    assert (results[0][:, 2] - results[1][:, 2]).abs().max() > 0.01


def test_linear_is_scikit_learns_logistic_regression():
    space, folds = setting()
    known = space.rows[:15]
    rows = ((space.rows - known.mean(0)) / (known - known.mean(0)).square().sum(1).mean().sqrt()).numpy()
    expected = LogisticRegression(C=FREEDOM, tol=1e-8).fit(rows[:15], folds.labels).predict_proba(rows)
    np.testing.assert_allclose(GUESSERS["linear"](space, folds)[:, 0].softmax(1), expected, atol=0.01)


def test_propagation_solves_its_equations():
    space, folds = setting()
    walk, seeds = space.walk(torch.eye(90)), torch.cat([folds.seeds[:, 0], torch.zeros(75, 3)]) / space.degrees[:, None]
    torch.testing.assert_close(walk.sum(1), torch.ones(90))
    torch.testing.assert_close(walk * space.degrees[:, None], (walk * space.degrees[:, None]).T)
    assert not walk.diagonal().any()
    spread = torch.linalg.solve(torch.eye(90) - 0.9 * walk, seeds)
    found = GUESSERS["spreading"](space, folds)[:, 0].exp() - 0.1 / 3
    torch.testing.assert_close(found, spread / spread.sum(1, keepdim=True), atol=0.03, rtol=0)
    heat = sum(torch.linalg.matrix_power(walk, step) for step in range(20)) @ (seeds - seeds.mean(1, keepdim=True))
    found = GUESSERS["poisson"](space, folds)[:, 0].sinh()
    torch.testing.assert_close(found / found.norm(), heat / heat.norm(), atol=1e-5, rtol=0)


def test_offsets_give_the_shares_and_sharpness_the_confidence():
    logits, shares = torch.randn(3000, 3, generator=torch.Generator().manual_seed(0)), torch.tensor([0.7, 0.2, 0.1])
    torch.testing.assert_close((logits + offsets_for(logits, shares)).softmax(1).mean(0), shares, atol=0.005, rtol=0)
    assert (logits * sharpness_for(logits, 0.9)).softmax(1).amax(1).mean() == pytest.approx(0.9, abs=0.002)


def test_checks_count_as_their_classes_do_in_the_pool():
    rate, worth = weighted_checks(torch.tensor([1, 1, 0, 1]), torch.tensor([0, 0, 1, 1]), torch.tensor([0.8, 0.2]))
    assert (rate, worth) == pytest.approx((0.9, 1 / 0.34))
    assert Accuracy.from_counts(30, 10)[1:] == pytest.approx(binomtest(30, 40).proportion_ci(0.9, "wilson"), abs=0.01)


@pytest.mark.parametrize("method", ["auto", "poisson", "label-spreading"])
def test_labels_follow_a_curved_cluster(method):
    X, truth = make_moons(600, noise=0.06, random_state=0)
    y = np.where(np.arange(600) < 16, truth, -1)
    model = Classifier(method).fit(X, y)
    assert (model.transduction_ == truth).mean() > 0.96 > LogisticRegression().fit(X[:16], y[:16]).score(X, truth)


def test_a_skewed_pool_is_noticed_from_even_labels():
    X, truth, y = clusters([1600, 150, 150, 50, 50], labels=6, seed=0)
    model, even = fit(X, y), fit(X, y, settings={"shares": "even"})
    assert model.assessment_.shares[0] == pytest.approx(0.8, abs=0.1)
    assert (model.transduction_ == truth).mean() > 0.9
    assert (even.transduction_ == truth)[truth > 2].mean() > (model.transduction_ == truth)[truth > 2].mean()


def test_labels_that_cut_across_clusters_bring_a_fall_back():
    X, _, _ = clusters([100] * 10, labels=0, seed=0, gap=8, features=30)
    truth = (X[:, -1] > 0).astype(int)
    model = Classifier(steps=200).fit(X, np.where(np.arange(1000) % 5 == 0, truth, -1))
    assert model.summary_["fell_back"]
    assert not fit(*clusters([100] * 4, labels=20, seed=0, gap=5, features=30)[::2]).summary_["fell_back"]
    assert (model.transduction_ == truth).mean() > 0.85


def test_intervals_hold_the_accuracy_and_confidences_match_it():
    held, widths, gaps = [], [], []
    for seed in range(40):
        X, truth, y = clusters([200] * 3, labels=12, seed=seed, gap=1 + seed / 20)
        model = fit(X, y)
        accuracy, found = (model.transduction_ == truth)[y < 0].mean(), model.assessment_.accuracy
        wilson = binomtest(round(36 * accuracy), 36).proportion_ci(0.9, "wilson")
        held.append(found.low <= accuracy <= found.high)
        widths.append((found.high - found.low) / (wilson.high - wilson.low))
        gaps.append(model.label_distributions_[y < 0].max(1).mean() - accuracy)
    assert sum(held) >= 33  # a true 90% passes 24 times in 25, and 70% once in 20
    assert np.mean(widths) < 1.5
    assert abs(np.mean(gaps)) < 0.05


def test_random_labels_are_not_flattered_by_the_choices_made_on_them():
    estimates = [fit(*clusters([150] * 2, 20, seed, gap=0)[::2]).assessment_.accuracy.estimate for seed in range(8)]
    assert np.mean(estimates) < 0.58


def test_no_estimate_without_a_check_and_one_from_validation_rows():
    X, _, y = blobs(labelled=1)
    assert [fit(X, y).summary_["accuracy"][name] for name in ("estimate", "low", "high")] == [None] * 3
    images, truth = stripes(80, side=8)
    y, model = np.where(np.arange(40) < 8, truth[:40], -1), Classifier(steps=40)
    assert "--validation" in model.fit(images[:40], y).summary_["accuracy"]["basis"]
    wrong = np.where(np.arange(40) < 10, 1 - truth[40:], truth[40:])
    assert model.fit(images[:40], y, validation=(images[40:], wrong)).assessment_.accuracy.estimate == pytest.approx(
        0.75, abs=0.02
    )
    assert model.label_distributions_.max(1).mean() == pytest.approx(0.75, abs=0.03)


def test_a_large_pool_is_studied_by_a_sample_and_labelled_whole():
    X, truth, y = blobs(rows=900)
    trainers = []
    model = Classifier(steps=60, settings={"studied_rows": 200}).fit(X, y, callback=trainers.append)
    assert len(trainers[0].verdict.rows) == 212
    assert (model.transduction_ == truth).mean() > 0.97


def test_a_new_member_may_read_another_view():
    X, truth, y = map(torch.tensor, blobs(rows=300, labelled=10))
    noise = torch.randn(300, 8, generator=torch.Generator().manual_seed(0))
    views = {"main": View(noise.__getitem__), "other": View(X.__getitem__)}
    newcomer = Guesser("newcomer", GUESSERS["linear"], 1, "labels", view="other")
    with seeded(0):
        verdict = consult(views, y, 3, torch.arange(30, 300), y[:0], [*MEMBERS, newcomer])
    assert max(verdict.weights, key=verdict.weights.get) == "newcomer"
    assert (verdict.probabilities.argmax(1) == truth[verdict.rows]).float().mean() > 0.9


def test_heavy_tails_are_tamed():
    X, truth, y = blobs(rows=600, features=3)
    assert (fit(np.exp(3 * X.astype(float)), y).transduction_ == truth).mean() > 0.97


@pytest.mark.parametrize("X", [np.zeros((30, 3)), np.arange(30.0)[:, None] % 2, np.eye(3)])
def test_degenerate_pools_give_finite_probabilities(X):
    probabilities = fit(X, [0, 1, *[-1] * (len(X) - 2)]).label_distributions_
    np.testing.assert_allclose(probabilities.sum(1), 1)


def test_only_foreign_rows_that_stand_apart_are_screened_out():
    X, truth, y = clusters([200] * 8, labels=20, seed=0, gap=6, features=8)
    X = np.c_[X, np.random.default_rng(1).normal(size=(len(X), 4)) + 4 * (truth >= 4)[:, None]]
    trainers = []
    model = Classifier(steps=9).fit(X, np.where(truth < 4, y, -1), callback=trainers.append)
    assert model.summary_["accuracy"]["leaves_out_foreign"]
    assert (truth[trainers[0].candidates] < 4).mean() > 0.85
    screened = len(trainers[0].unlabelled) - len(trainers[0].candidates)
    assert model.foreign_.flagged == pytest.approx(screened, rel=0.1)
    X, truth = load_digits(return_X_y=True)  # the first rows are by a few writers
    model = Classifier(steps=9).fit(X, np.where(np.arange(len(X)) < 60, truth, -1))
    assert not model.summary_["rounds"]
    assert model.foreign_.flagged == 0


def test_labels_from_the_top_of_a_sorted_file_make_no_row_foreign():
    X, truth, _ = clusters([400] * 4, labels=0, seed=0, gap=5, features=6)
    order = np.lexsort([X[:, -1], truth])
    model = Classifier(steps=9).fit(X[order], np.where(np.arange(1600) % 400 < 60, truth, -1))
    assert model.foreign_.flagged == 0


def test_hundreds_of_labels_of_one_class_do_not_claim_the_other():
    X, truth, y = clusters([1200, 800], labels=400, seed=0, gap=2, features=10)
    y[1202:] = -1
    model, line = fit(X, y), LogisticRegression().fit(X[y >= 0], y[y >= 0])
    assert (model.transduction_ == truth)[y < 0].mean() > line.score(X[y < 0], truth[y < 0]) + 0.1
    assert model.assessment_.shares[0] == pytest.approx(0.5, abs=0.2)


def test_many_even_labels_find_the_shares_of_classes_that_overlap():
    X, _, y = clusters([1750, 550], labels=150, seed=0, gap=1.2, features=4)
    assert fit(X, y).assessment_.shares[0] == pytest.approx(0.8, abs=0.06)


def test_a_view_gives_the_same_space_in_any_order():
    X, order = torch.tensor(blobs(rows=90)[0]), torch.randperm(90, generator=torch.Generator().manual_seed(0))
    view, values = View(X.__getitem__), torch.arange(90.0)[:, None]
    plain, shuffled = view.space(torch.arange(90), X), view.space(order, X[order])
    torch.testing.assert_close(shuffled.points, plain.points[order])
    torch.testing.assert_close(shuffled.walk(values[order]), plain.walk(values)[order])
