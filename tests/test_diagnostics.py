import json

import numpy as np

from halflit import Classifier
from samples import Notices, blobs, mixed_table, stripes


def warnings_of(X, y, method, **settings):
    notices = Notices()
    found = (
        Classifier(method, "all", settings={"steps": 40} | settings).fit(X, y, listener=notices).summary_["warnings"]
    )
    assert all(message in notices.text for message in found.values())
    return set(found)


def test_a_sound_run_has_no_warning():
    X, _, y = blobs()
    assert warnings_of(X, y, "auto") == warnings_of(X, y, "fixmatch", learning_rate=0.02) == set()


def test_a_pool_that_no_threshold_lets_through():
    X, _, y = blobs()
    assert warnings_of(X, y, "fixmatch", threshold=1) == {"unused_pool"}


def test_a_class_that_vanished():
    X, truth, y = blobs()
    kept = (truth < 2) | (y >= 0)
    assert warnings_of(X[kept] + 9 * (truth[kept, None] == 2), y[kept], "supervised") == {"vanished"}


def test_a_collapse():
    images, truth = stripes(side=8)
    assert "collapse" in warnings_of(images * 0, np.where(np.arange(40) < 8, truth, -1), "mixmatch")


def test_test_rows_that_are_labelled_rows(halflit, tmp_path):
    mixed_table(labelled=12).to_csv(tmp_path / "train.csv", index=False)
    mixed_table(labelled=60)[7:].to_csv(tmp_path / "test.csv", index=False)
    result = halflit("fit", tmp_path / "train.csv", "--test", tmp_path / "test.csv", "--out", tmp_path / "run")
    assert "5 of the 53 test rows" in result.stderr
    assert "overlap" in json.loads((tmp_path / "run" / "summary.json").read_text())["warnings"]
