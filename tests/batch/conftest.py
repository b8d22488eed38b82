from functools import partial

import pytest

from benchmarks.tiny_bundle import save_tiny_bundle
from tcdetect import batch
from tcdetect.batch import tasks
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return save_tiny_bundle(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def field():
    """One storm in twelve steps."""
    storm = DrawnStorm(14, 143, north_per_day=1, east_per_day=-2)
    return synthetic_field([storm], south_north_west_east=(5, 25, 128, 152), spacing=0.25, steps=12)


@pytest.fixture
def files(field, tmp_path):
    """The field in three files, whose names run against time and whose time units differ."""
    folder = tmp_path / "in"
    folder.mkdir()
    units = {"c": "hours since 2000-01-01", "b": "days since 1850-01-01", "a": "seconds since 2000-09-02"}
    for index, (name, unit) in enumerate(units.items()):
        encoding = {"time": {"units": unit, "dtype": "float64"}}
        field[4 * index : 4 * index + 4].to_netcdf(folder / f"{name}.nc", encoding=encoding)
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def score(tiny, out):
    return partial(batch.score, out=out, model=tiny, device="cpu")


@pytest.fixture
def small_parts(monkeypatch):
    """Three of the field's steps to a map file, and one to a block."""
    monkeypatch.setattr(tasks, "PART_PIXELS", 75_000)
    monkeypatch.setattr(tasks, "BLOCK_PIXELS", 1)
