import re
import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["own_network", "own_method", "own_loop"])
def test_the_example_learns(name, capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))
    assert float(re.search(r"([\d.]+)%", capsys.readouterr().out)[1]) > 90
