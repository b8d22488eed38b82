from contextlib import nullcontext

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from fields.scenes import START, hours_after_start, relabel, scene
from tcdetect import InputError, open_field
from tcdetect.fields import as_olr, check_scorable, check_steps_unambiguous

OLR = scene(steps=4)
HOUR = pd.Timedelta("1h")
LIMITS = {"max_spacing_degrees": 0.5, "max_averaging_hours": 6}


def ttr(seconds, like=OLR):
    return relabel(like, "ttr", -like * seconds, units="J m**-2")


def running_ttr():
    return relabel(OLR, "ttr", -OLR.astype(float).cumsum("time") * 21600, units="J m**-2")


def noted(field, **attrs):
    return field.to_dataset().assign_attrs(attrs)


def counted(field, numbers, **attrs):
    return field.assign_coords(time=("time", numbers, attrs))


@pytest.mark.parametrize(
    "calendar", ["standard", "proleptic_gregorian", "noleap", "360_day", "all_leap", "julian"]
)
def test_calendars_and_early_years(save, calendar):
    numbers = np.array([58, 59, 60, 61]) + 3e-10
    path = save(counted(OLR, numbers, units="days since 0101-01-01", calendar=calendar))
    expected = cftime.num2date([58, 59, 60, 61], "days since 0101-01-01", calendar)
    with (
        open_field(path) as olr,
        xr.open_dataset(path, decode_times=xr.coders.CFDatetimeCoder(True)) as opened,
    ):
        assert list(olr.time.values) == list(expected) == list(as_olr(opened).time.values)


@pytest.mark.parametrize(
    ("numbers", "units"),
    [
        (np.arange(4) * 6 + 17704080, "hours since 1-1-1 00:00:0.0"),
        (np.arange(4) * 6 + 9, "hours since 2020-09-01 00:00:00 +09:00"),
        (np.arange(4) * 21600 * 10**9 - 27000, "nanoseconds since 2020-09-01T00:00:00Z"),
        (20200901 + np.arange(4) / 4, "day as %Y%m%d.%f"),
    ],
)
def test_time_units(numbers, units):
    assert hours_after_start(as_olr(counted(OLR, numbers, units=units))) == [0, 6, 12, 18]


def test_unreadable_times_are_refused():
    with pytest.raises(InputError, match=r"times in time.*cannot be read"):
        as_olr(counted(OLR, np.arange(4), units="hours since the start"))


def test_wrf_times_coordinates_and_first_step_without_radiation(save):
    lat, lon = (np.broadcast_to(axis, OLR.shape) for axis in (OLR.lat.values[:, None], OLR.lon.values))
    dims = ("Time", "south_north", "west_east")
    wrf = xr.Dataset(
        {
            "OLR": (dims, OLR.values * np.array([0, 1, 1, 1])[:, None, None]),
            "XLAT": (dims, lat),
            "XLONG": (dims, lon),
            "Times": ("Time", OLR.time.dt.strftime("%Y-%m-%d_%H:%M:%S").values.astype("S")),
        }
    )
    with open_field(save(wrf)) as olr, xr.open_dataset(save(wrf)) as opened:
        xr.testing.assert_equal(olr, OLR.where(OLR.time > START))
        xr.testing.assert_equal(olr, as_olr(opened))


def test_no_time():
    olr = as_olr(OLR.isel(time=0, drop=True))
    assert olr.sizes["time"] == 1 and "time" not in olr.coords


def test_times_are_sorted_and_repeats_refused():
    xr.testing.assert_equal(as_olr(OLR[::-1]), OLR)
    with pytest.raises(InputError, match="more than one field for 2020-09-01T06"):
        as_olr(OLR[[0, 1, 1]])


def test_other_dimensions_are_refused():
    with pytest.raises(InputError, match="'level' of length 2"):
        as_olr(OLR.expand_dims(level=2))


def test_means_are_timed_at_their_midpoint(save):
    cam = counted(OLR, np.arange(4) * 6, units="hours since 2020-09-01", bounds="edges").to_dataset(
        name="FLUT"
    )
    cam["edges"] = ("time", "nbnd"), np.stack([cam.time - 6, cam.time], axis=1)
    snapshots = as_olr(cam)
    assert (hours_after_start(snapshots), snapshots.averaging_hours) == ([0, 6, 12, 18], 0)
    cam.FLUT.attrs["cell_methods"] = "area: time: mean"
    for means in (open_field(save(cam)), as_olr(xr.decode_cf(cam))):
        assert (hours_after_start(means), means.averaging_hours) == ([-3, 3, 9, 15], 6)


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        (scene(hours=24, cell_methods="time: mean"), "daily means"),
        (scene(steps=1, long_name="Daily Mean OLR"), "daily means"),
        (scene(steps=1).to_dataset().assign_attrs(frequency="mon"), "monthly"),
        (scene(steps=1).to_dataset().assign_attrs(title="2d,Monthly mean"), "monthly"),
        (scene(hours=24, statistic="Mean"), "daily means"),
        (scene(hours=120, long_name="Average OLR"), "120 hours"),
        (scene(hours=24, comment="24-hour averages"), "daily means"),
        (counted(scene(steps=1), [0], units="days since 2020-09-01", avg_period="0000-00-01 00:00"), "daily"),
        (noted(scene(steps=1), history="cdo -daymean in.nc out.nc"), "daily means"),
        (noted(scene(hours=24, cell_methods="time: point"), history="cdo daymean a b"), "daily means"),
        (noted(scene(hours=12, cell_methods="time: point"), history="cdo timselmean,4 a b"), "12 hours"),
        (noted(ttr(3600, scene(hours=24)), history="cdo daymean a b"), "daily means"),
        (noted(scene(hours=24, cell_methods="time: mean"), frequency="3hr"), "daily means"),
        (scene(hours=720), "monthly"),
        (scene("sa_lwu_toa", hours=12), "12 hours"),
        (scene(steps=1, cell_methods="time: mean"), "unstated period"),
        (ttr(86400, scene(hours=720)), "monthly"),
        (ttr(3600, scene(hours=24)).assign_attrs(cell_methods="time: mean"), "daily means"),
    ],
)
def test_long_means_are_read_but_not_scorable(field, cause):
    olr = as_olr(field)
    np.testing.assert_allclose(olr[0], OLR[0], rtol=1e-6)
    with pytest.raises(InputError, match=cause):
        check_scorable(olr, **LIMITS)


def test_bounds_that_xarray_averaged_do_not_hide_a_daily_mean():
    cmip = noted(scene(steps=16, hours=3, cell_methods="time: mean"), frequency="3hr")
    cmip["time_bnds"] = ("time", "bnds"), np.stack([cmip.time, cmip.time + 3 * HOUR], axis=1)
    daily = cmip.resample(time="1D").mean(keep_attrs=True)
    daily["time_bnds"] = cmip.time_bnds.resample(time="1D").mean()
    assert (as_olr(cmip).averaging_hours, as_olr(daily).averaging_hours) == (3, 24)


@pytest.mark.parametrize(
    ("field", "hours"),
    [
        (noted(scene(), comment="The source of our daily means"), 0),
        (noted(scene(steps=1), summary="Daily means are also available"), 0),
        (noted(scene(steps=2, hours=48, long_name="Ensemble mean OLR"), source="averaged 3 x 3"), 0),
        (scene("mtnlwrf", steps=2, hours=48, long_name="Mean top net long-wave radiation flux"), 1),
        (counted(scene(steps=1), [0], units="days since 2020-09-01", avg_period="0000-00-00 06:00"), 0),
    ],
)
def test_remarks_on_other_means_are_no_evidence(field, hours):
    assert as_olr(field).averaging_hours == hours


@pytest.mark.parametrize(
    "field",
    [
        scene(steps=8),
        as_olr(scene(steps=8)),
        as_olr(scene(steps=8), accumulation="instant"),
        ttr(3600, scene(steps=8)),
    ],
)
def test_daily_steps_that_say_nothing_are_refused(field):
    daily = field.resample(time="1D").mean(keep_attrs=True)
    with pytest.raises(InputError, match="accumulation='24h'"):
        check_scorable(as_olr(daily), **LIMITS)
    told = as_olr(daily, accumulation="1h")
    for settled in (field, told, told * 1):
        check_scorable(as_olr(settled), **LIMITS)
    np.testing.assert_allclose(as_olr(daily, accumulation="24h"), told, rtol=1e-6)


def test_daily_steps_that_the_user_joined_are_refused():
    days = [as_olr(day) for day in scene(hours=24)]
    assert not any(day.period_stated for day in days)
    with pytest.raises(InputError, match="accumulation"):
        check_scorable(as_olr(xr.concat(days, "time")), **LIMITS)
    check_scorable(as_olr(as_olr(xr.concat(days, "time"), accumulation="instant")), **LIMITS)


def test_a_part_of_irregular_frames_is_scorable_like_the_whole():
    olr = as_olr(scene(steps=5).assign_coords(time=START + np.array([0, 24, 500, 2000, 7001]) * HOUR))
    for part in (olr, olr[:2].compute(), olr[:2].compute().expand_dims(member=[0], axis=1)):
        check_scorable(as_olr(part), **LIMITS)


@pytest.mark.parametrize(
    "field",
    [
        scene(hours=24, cell_methods="time: point"),
        scene(hours=24, long_name="Instantaneous OLR"),
        scene(hours=24, GRIB_stepType="instant"),
        scene(hours=720, cell_methods="time: point"),
        as_olr(scene(steps=9))[::4],
    ],
)
def test_snapshots_at_long_steps_are_scorable(field):
    check_scorable(as_olr(field), **LIMITS)


@pytest.mark.parametrize(
    ("days", "refused"),
    [
        ([0, 1], True),
        ([3, 0, 1, 7], True),
        ([0, 5, 10, 20, 25], True),
        ([15.5, 45, 74.5, 105], True),
        ([0, 365, 731], True),
        ([0], False),
        ([0, 200], False),
        ([0, 0.5, 1, 1.5], False),
        ([0, 71, 300, 412], False),
    ],
)
def test_which_steps_are_ambiguous(days, refused):
    with pytest.raises(InputError, match="accumulation") if refused else nullcontext():
        check_steps_unambiguous(np.multiply(days, 86400), "the inputs")


def test_the_user_can_state_a_means_period():
    olr = as_olr(scene(hours=24, cell_methods="time: mean"), accumulation="180min")
    check_scorable(olr, **LIMITS)
    assert olr.averaging_hours == 3
    with pytest.raises(InputError, match="not understood"):
        as_olr(OLR, accumulation="weekly")


@pytest.mark.parametrize("hours", [1, 3, 6])
def test_era5_sums_whatever_the_time_step(hours):
    olr = as_olr(ttr(3600 * hours).rename(time="valid_time").assign_coords(number=0))
    np.testing.assert_allclose(olr, OLR, rtol=1e-6)
    assert (hours_after_start(olr)[0], olr.averaging_hours) == (-hours / 2, hours)


@pytest.mark.parametrize(("operator", "hours"), [("timselsum", 6), ("timselmean", 1)])
def test_era5_hours_grouped_by_cdo(operator, hours):
    sums = noted(ttr(hours * 3600), history=f"cdo {operator},6 in.nc out.nc")
    sums["time_bnds"] = ("time", "bnds"), np.stack([sums.time - 2.5 * HOUR, sums.time + 2.5 * HOUR], axis=1)
    olr = as_olr(sums)
    np.testing.assert_allclose(olr, OLR, rtol=1e-6)
    assert (hours_after_start(olr)[0], olr.averaging_hours) == (-0.5, 6)


@pytest.mark.parametrize("field", [ttr(7200), ttr(7200).rename("olr")])
def test_an_unknown_period_must_be_stated(field):
    with pytest.raises(InputError, match="accumulation"):
        as_olr(field)
    np.testing.assert_allclose(as_olr(field, accumulation="2h"), OLR, rtol=1e-6)


@pytest.mark.parametrize("prepare", [lambda field: field, lambda field: field.chunk()])
def test_era5_members_and_versions(prepare):
    members = xr.concat([OLR, OLR + 5], pd.Index([3, 7], name="number"))
    final = members.time < START + 12 * HOUR
    versions = xr.concat([members.where(final), members.where(~final)], pd.Index([1, 5], name="expver"))
    olr = as_olr(prepare(ttr(10800, versions)))
    assert olr.dims == ("time", "member", "lat", "lon") and list(olr.member) == [3, 7]
    np.testing.assert_allclose(olr, members.transpose("time", ...), rtol=1e-6)


@pytest.mark.parametrize("prepare", [lambda field: field, lambda field: field.chunk()])
def test_forecast_totals_are_differenced(prepare):
    forecast = running_ttr().rename(time="step").assign_coords(step=np.arange(1, 5) * 6 * HOUR, time=START)
    olr = as_olr(prepare(forecast))
    np.testing.assert_allclose(olr, OLR, rtol=1e-6)
    assert hours_after_start(olr) == [3, 9, 15, 21]


@pytest.mark.parametrize(("first", "kept"), [(0, 0), (1, 2)])
def test_forecast_totals_without_lead_times(first, kept):
    np.testing.assert_allclose(as_olr(running_ttr()[first:]), OLR[kept:], rtol=1e-6)


def test_means_since_the_start_are_undone_or_refused():
    means = -OLR.astype(float).cumsum("time") / np.arange(1, 5)[:, None, None]
    icon = counted(relabel(OLR, "ATHB_T", means), np.arange(1, 5) * 360, units="minutes since 2020-09-01")
    icon.attrs["cell_methods"] = "time: mean"
    with pytest.raises(InputError, match="since-start"):
        as_olr(icon)
    by_cfgrib = relabel(icon, "avg_tnlwrf", GRIB_stepType="avg").assign_coords(
        step=("time", np.arange(1, 5) * 6 * HOUR)
    )
    for olr in (
        as_olr(icon, accumulation="since-start"),
        as_olr(icon.assign_coords(reftime=START)),
        as_olr(by_cfgrib),
    ):
        np.testing.assert_allclose(olr, OLR, rtol=1e-6)
        assert hours_after_start(olr) == [3, 9, 15, 21]
