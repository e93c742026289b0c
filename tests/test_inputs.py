"""Awkward inputs, and faults of other libraries, from the command or the estimator to the result."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.overrides import TorchFunctionMode

from halflit import Classifier
from samples import blobs, mixed_table


def test_placeholders_are_classes_beside_blanks_and_ambiguous_without(halflit, tmp_path):
    def fit(labels, *options, status=0):
        mixed_table(12).assign(label=labels).to_csv(data := tmp_path / "t.csv", index=False)
        return halflit(
            "fit", data, "--out", tmp_path / "run", "--steps", 1, "--overwrite", *options, status=status
        ).stderr

    assert "Classes: -1 (3), NA (3), None (3)." in fit(["NA", "None", "-1", ""] * 3)
    for marker in ["NA", "#N/A", "null", "?", "-1"]:
        assert f"--missing-label={marker!r}" in fit(["a", "b", marker] * 4, status=2)
    assert "8 labelled and 4 unlabelled" in fit(["a", "b", "?"] * 4, "--missing-label=?")
    assert "? (4)" in fit(["a", "b", "?"] * 4, "--missing-label=")


def test_formulas_and_markup_stay_text_in_every_output(halflit, tmp_path):
    ids, classes = ["=1+1", "+a", "-b", "@c", "-5", "<script>"], ["=x", "<script>"]
    mixed_table(6).assign(id=ids, label=classes * 3).to_csv(data := tmp_path / "t.csv", index=False)
    halflit("fit", data, "--out", tmp_path / "run", "--steps", 20)
    for suffix in ["csv", "parquet", "jsonl"]:
        halflit("predict", tmp_path / "run", data, "--out", tmp_path / f"p.{suffix}")
    for table in [pd.read_parquet(tmp_path / "p.parquet"), pd.read_json(tmp_path / "p.jsonl", lines=True)]:
        assert (table.id.tolist(), table.label.tolist()) == (ids, classes * 3)
    table = pd.read_csv(tmp_path / "p.csv")
    assert table.id.tolist() == ["'=1+1", "'+a", "'-b", "'@c", "-5", "<script>"]
    assert table.label.tolist() == ["'=x", "<script>"] * 3


class LargestTensor(TorchFunctionMode):
    size = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        if isinstance(result, torch.Tensor) and result.layout == torch.strided:
            self.size = max(self.size, result.numel())
        return result


@pytest.mark.parametrize("selector", ["auto", "retrieve", "craig", "gradmatch"])
def test_no_tensor_has_a_cell_for_each_pair_of_rows(selector):
    X, _, y = blobs(rows := 20_000)
    with LargestTensor() as largest:
        model = Classifier(selector=selector, steps=3).fit(X, y)
    assert X.size <= largest.size < rows**2 / 20
    assert np.isfinite(model.label_distributions_).all()
    assert model.summary_["seconds"]["of_which_selection"] <= model.summary_["seconds"]["training"]
