import numpy as np
import torch

from halflit import Classifier


def clusters(labels=(5, 5, 5), rows=200, gap=1.5, features=8):
    generator, truth = np.random.default_rng(0), np.arange(rows) % len(labels)
    X = gap * generator.normal(size=(len(labels), features))[truth] + generator.normal(size=(rows, features))
    return X.astype(np.float32), truth, np.where(np.arange(rows) // len(labels) < np.array(labels)[truth], truth, -1)


def fit(X, y, validation=None, callback=None, **options):
    return Classifier(steps=60, **options).fit(X, y, validation=validation, callback=callback)


def test_a_fit_leaves_the_global_generator_as_found():
    X, _, y = clusters()
    before = torch.get_rng_state()
    fit(X, y)
    assert torch.get_rng_state().equal(before)


def test_many_validation_rows_do_not_crowd_out_the_training_labels(monkeypatch):
    monkeypatch.setattr("halflit.committee.consultation.MOST_LABELS", 30)
    X, truth, y = clusters(rows=600)
    assert sorted(fit(X[:200], y[:200], (X[200:], truth[200:])).assessment_.checked) == list(range(15))


def test_copies_of_a_labelled_row_do_not_check_each_other():
    X, truth, y = clusters(gap=0, features=20)
    rows = np.r_[np.arange(200), np.tile(np.arange(15), 3)]
    found = fit(X[rows], y[rows], (X[:15], truth[:15])).assessment_
    assert sorted(rows[found.checked]) == list(range(15))
    assert found.basis.startswith("15 labels")
    assert found.accuracy.estimate < 0.65


def test_copies_that_the_pool_shares_are_checks():
    _, truth, y = clusters()
    assert fit(np.eye(3)[truth], y).assessment_.accuracy.estimate > 0.9


def test_even_shares_are_checked_as_they_are_used():
    X, truth, y = clusters((20, 20, 20), rows=1500, gap=0.8)
    rows = (truth == 0) | (np.arange(1500) < 150)
    pool, even = (fit(X[rows], y[rows], settings={"shares": shares}).assessment_ for shares in ("pool", "even"))
    assert even.held_out[:, 0].mean() < pool.held_out[:, 0].mean() - 0.02


def test_a_class_with_one_label_is_not_foreign_and_is_said_to_be_unchecked():
    X, _, y = clusters((1, 20, 20))
    summary = fit(X, y).summary_
    assert not summary["rounds"]
    assert "1 of the 3 classes unchecked" in summary["accuracy"]["basis"]


def test_validation_rows_of_one_class_in_three_give_no_estimate():
    X, truth, y = clusters(rows=260)
    rows = 200 + np.flatnonzero(truth[200:] == 0)
    found = fit(X[:200], y[:200], (X[rows], truth[rows]), method="supervised").assessment_
    assert found.accuracy is None
    assert "lack most" in found.basis


def test_only_checked_labels_can_speak_against_the_pool():
    X, _, y = clusters((1, 1, 1))
    found = fit(X, y).assessment_
    assert not found._replace(guessers=dict.fromkeys(found.guessers, 0.0) | {"forest": 1.0}).fell_back


def test_one_doubtful_row_does_not_set_the_scale_of_all_confidences():
    X, _, y = clusters(rows=16)
    X[15], heads = X[:15].mean(0), []
    model = fit(X, y, callback=lambda trainer: heads.append(trainer.predict_proba()))
    np.testing.assert_allclose(model.label_distributions_, heads[-1], atol=1e-4)


def test_a_named_selectors_setting_does_not_change_the_method():
    X, _, y = clusters()
    assert fit(X, y, selector="retrieve", settings={"rounds": 2}).summary_["settings"]["method"] == "committee"


def test_many_labels_beside_a_tiny_pool_still_teach_the_whole_boundary():
    X = np.random.default_rng(0).normal(size=(1500, 2))
    truth = (X[:, 0] * X[:, 1] > 0).astype(int)
    model = Classifier().fit(X[:1003], np.where(np.arange(1003) < 1000, truth[:1003], -1))
    assert model.summary_["settings"]["method"] == "committee"
    assert model.score(X[1003:], truth[1003:]) > 0.95
