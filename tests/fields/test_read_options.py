from pathlib import Path

from tcdetect.read_options import ReadOptions


def test_the_text_that_names_stored_work_is_fixed():
    assert ascii(ReadOptions(units="K")) == "ReadOptions(variable=None, units='K', accumulation=None)"


def test_another_grid_file_names_other_work():
    assert ascii(ReadOptions(grid="a.nc")) != ascii(ReadOptions(grid="b.nc"))
    assert ReadOptions(grid="a.nc") == ReadOptions(grid=Path.cwd() / "a.nc")


def test_only_what_is_set_is_given():
    assert ReadOptions("rlut", "").given == {"variable": "rlut", "units": ""}
