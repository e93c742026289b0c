import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from halflit.auto import choose_recipe
from halflit.methods import METHODS
from halflit.selectors import SELECTORS
from samples import blobs, write_folder

ROOT = Path(__file__).parents[1]
TEXT = "\n".join(page.read_text() for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))])


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL), ids=lambda code: code[:20])
def test_python_blocks_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    assert names.keys() & {"model", "rows"}


def test_commands_run(halflit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(Path("photos"))
    write_folder(Path("new-photos"), labelled=0)
    np.savez("labelled.npz", X=blobs()[0], y=blobs()[1])
    for line in re.findall(r"^halflit (.*)$", TEXT, re.MULTILINE):
        words = shlex.split(line, comments=True)
        halflit(*words, *(("--steps", 2) if words[0] in ("fit", "compare", "select") else ()))
    assert len(Path("new.csv").read_text().splitlines()) == 41


def test_every_setting_is_documented():
    pairs = [(method, "all") for method in METHODS] + [("mixmatch", selector) for selector in SELECTORS]
    recipes = [choose_recipe(*pair, "auto", {}, images=images, rows=9) for pair in pairs for images in (True, False)]
    assert {name for recipe in recipes for name in recipe.settings() if f"`{name}`" not in TEXT} == set()
