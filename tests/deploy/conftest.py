import subprocess
from pathlib import Path

import pytest

from programs import find_program


@pytest.fixture(scope="session")
def deploy():
    return Path(__file__).parents[2] / "deploy"


@pytest.fixture(scope="session")
def output_of():
    def run(program, *arguments, **options):
        result = subprocess.run(
            [find_program(program), *arguments], capture_output=True, text=True, **options
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run
