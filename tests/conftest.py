from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data folder ../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def detector():
    from tcdetect import Detector

    return Detector.load(device="cpu")


@pytest.fixture(scope="session")
def demo_file(tmp_path_factory):
    """The generated demo field: two storms in four steps."""
    from tcdetect.fields.synthetic import synthetic_field

    path = tmp_path_factory.mktemp("demo") / "synthetic.nc"
    synthetic_field().to_netcdf(path)
    return path
