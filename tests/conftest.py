import pytest
import torch
from typer.testing import CliRunner

from halflit.cli.commands import app
from halflit.encoders.pretrained import defaults
from samples import write_folder
from tiny_models import save_all


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HALFLIT_CACHE", str(tmp_path_factory.mktemp("cache")))
    if torch.backends.mps.is_available():  # the tests are written for the CPU
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path_factory.getbasetemp() / "hub"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of each tiny model, by name."""
    return save_all(tmp_path_factory.mktemp("models"))


@pytest.fixture
def stand_ins(tiny, monkeypatch):
    """Tiny models take the place of the default encoders."""
    for name, model in {"ENGLISH": "bert", "MULTILINGUAL": "bert-cls", "PHOTOS": "dino", "SOUNDS": "whisper"}.items():
        monkeypatch.setattr(defaults, name, tiny[model])
    return tiny


@pytest.fixture
def halflit():
    """Runs a command in this process, and checks its exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def photos(tmp_path):
    return write_folder(tmp_path / "photos")
