import numpy as np
from scipy import sparse
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from halflit import Classifier
from samples import blobs, mixed_table, reviews


@parametrize_with_checks(
    [Classifier(steps=60)], expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 marks unlabelled rows"}
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_pipeline_in_a_grid_search_scores_labelled_rows_only():
    X, truth, y = blobs(labelled=10)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), Classifier(steps=60)),
        {"classifier__method": ["supervised", "mixmatch"]},
        cv=KFold(2, shuffle=True, random_state=0),
    ).fit(X, y)
    assert search.cv_results_["mean_test_score"].min() > 0.85
    assert (search.predict(X) == truth).mean() > 0.9


def test_every_form_of_X(stand_ins):
    X, _, y = blobs()
    dense = Classifier(steps=5).fit(X, y).label_distributions_
    for form in (sparse.csr_array(X), X.tolist(), X.astype(object)):
        np.testing.assert_allclose(Classifier(steps=5).fit(form, y).label_distributions_, dense, atol=1e-6)
    table, texts = mixed_table(), reviews()
    model = Classifier(steps=5).fit(table.drop(columns="label"), table.label)
    assert (model.n_features_in_, model.feature_names_in_[1]) == (5, "income")
    expected = model.fit(texts.text.tolist(), texts.label).label_distributions_
    for form in (texts.text, texts[["text"]], texts.text.to_numpy(str), tuple(texts.text)):
        np.testing.assert_array_equal(model.fit(form, texts.label).label_distributions_, expected)
