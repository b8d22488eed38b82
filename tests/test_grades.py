import numpy as np
import pytest

from tcdetect.grades import grade_of, is_cyclone, ten_minute_wind


def test_a_cyclone_is_tropical_with_34_kt():
    winds, statuses = [33, 34, 35, np.nan, 60], ["TS", "TS", "HU", "TS", "EX"]
    assert is_cyclone(winds, statuses).tolist() == [False, True, True, False, False]


@pytest.mark.parametrize("minutes", [1, 10])
def test_converting_a_wind_neither_makes_nor_unmakes_a_cyclone(minutes):
    knots = np.arange(0, 200, 0.5)
    converted = ten_minute_wind(knots, minutes)
    np.testing.assert_array_equal(grade_of(converted) > 0, knots >= 34)
    assert (np.diff(converted) >= 0).all()
