import numpy as np
import pytest

from tcdetect.grades import grade_of, is_cyclone, one_minute_wind, ten_minute_wind


def test_a_cyclone_is_tropical_with_34_kt():
    winds, statuses = [33, 34, 35, np.nan, 60], ["TS", "TS", "HU", "TS", "EX"]
    assert is_cyclone(winds, statuses).tolist() == [False, True, True, False, False]


@pytest.mark.parametrize("minutes", [1, 10])
def test_converting_a_wind_neither_makes_nor_unmakes_a_cyclone(minutes):
    knots = np.arange(0, 200, 0.5)
    converted = ten_minute_wind(knots, minutes)
    np.testing.assert_array_equal(grade_of(converted) > 0, knots >= 34)
    assert (np.diff(converted) >= 0).all()


def test_the_two_scales_rise_together_and_undo_each_other():
    ten = np.arange(0.0, 160)
    one = one_minute_wind(ten, 10)
    assert (np.diff(one) > 0).all()
    assert one[[30, 34, 80, 100]].tolist() == [30, 34, 100, 135]
    np.testing.assert_allclose(ten_minute_wind(one, 1), ten)
    np.testing.assert_array_equal(one_minute_wind([70, np.nan], 1), [70, np.nan])
