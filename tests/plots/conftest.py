import pytest
from typer.testing import CliRunner

from benchmarks.tiny_bundle import save_tiny_bundle
from tcdetect.cli import app


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return save_tiny_bundle(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def command():
    """Runs `tcdetect` in this process. An InputError reaches the test."""

    def command(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return command
