import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from halflit.encoders.choice import ColumnSettings, EmbeddingSettings, PixelSettings
from halflit.methods import METHODS
from halflit.recipes.recipe import VIEWS, choose_recipe
from halflit.selectors import SELECTORS
from samples import blobs, mixed_table, reviews, write_folder, write_sounds

ROOT = Path(__file__).parents[1]
TEXT = "\n".join(page.read_text() for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))])


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL), ids=lambda code: code[:20])
def test_python_blocks_run(code, stand_ins, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    assert names.keys() & {"model", "rows"}


def test_commands_run(halflit, stand_ins, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(Path("photos"))
    write_folder(Path("new-photos"), labelled=0)
    write_sounds(Path("sounds"))
    reviews().to_csv("reviews.csv", index=False)
    reviews(labelled=0).to_csv("new-reviews.csv", index=False)
    mixed_table().rename(columns={"label": "churned"}).to_excel("customers.xlsx", index=False)
    mixed_table(labelled=60)[12:].rename(columns={"label": "churned"}).to_excel("checked.xlsx", index=False)
    np.savez("labelled.npz", X=blobs()[0], y=blobs()[1])
    for line in re.findall(r"^halflit (.*)$", TEXT, re.MULTILINE):
        words = shlex.split(re.sub(r"--minutes \S+", "", line), comments=True)
        halflit(*words, *(("--steps", 2) if words[0] in ("fit", "compare", "select") else ()))
    assert len(Path("new.csv").read_text().splitlines()) == 41


def test_every_setting_is_documented():
    parts = (PixelSettings(), ColumnSettings(), EmbeddingSettings())
    pairs = [(method, "all") for method in METHODS] + [("mixmatch", selector) for selector in SELECTORS]
    recipes = [
        choose_recipe(*pair, "auto", {}, regime=regime, rows=9, encoding=parts) for pair in pairs for regime in VIEWS
    ]
    assert {name for recipe in recipes for name in recipe.settings() if f"`{name}`" not in TEXT} == set()
