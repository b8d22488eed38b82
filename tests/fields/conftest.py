from itertools import count

import pytest


@pytest.fixture
def save(tmp_path):
    numbers = count()

    def write(data, **options):
        path = tmp_path / f"field{next(numbers)}.nc"
        data.to_netcdf(path, **options)
        return path

    return write
