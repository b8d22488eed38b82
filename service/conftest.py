"""How pytest runs the examples in docstrings."""

from pathlib import Path

import pytest


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    """Import only modules with an example, since some, such as the service's warm-up, act on import."""
    if collection_path.suffix == ".py" and b">" * 3 not in collection_path.read_bytes():
        return True
    return None


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
