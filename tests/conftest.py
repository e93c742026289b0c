import pytest
from typer.testing import CliRunner

from halflit.cli.commands import app
from samples import write_folder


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
