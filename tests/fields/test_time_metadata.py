"""Times, leads and periods as other makers state them. The fields are generated."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from fields.scenes import START, hours_after_start, kelvin, relabel, scene
from tcdetect import InputError, open_field
from tcdetect.errors import InputWarning
from tcdetect.fields import as_olr
from tcdetect.notices import collected_warnings

OLR = scene(steps=4)
ONE = OLR.isel(time=0, drop=True)
HOUR = pd.Timedelta("1h")
SINCE = {"units": "hours since 2020-09-01"}
IN_HOURS = {"units": "hours"}


@pytest.fixture(params=["file", "decoded"])
def read(request, save):
    def from_file(data, **options):
        if request.param == "file":
            return open_field(save(data), **options)
        return as_olr(xr.load_dataset(save(data)), **options)

    return from_file


def valid(field):
    return field.assign_coords(time=field.time.assign_attrs(standard_name="time"))


@pytest.mark.parametrize(
    ("field", "lead"),
    [
        (OLR.assign_coords(prediction_timedelta=72 * HOUR), 72),
        (valid(OLR).assign_coords(prediction_timedelta=72 * HOUR), 72),
        (OLR.expand_dims(prediction_timedelta=[72 * HOUR]), 72),
        (OLR.assign_coords(lead_time=72 * HOUR), 72),
        (OLR.assign_coords(step=((), 3, {"units": "days"})), 72),
        (OLR.assign_coords(fhr=72), 72),
        (OLR.rename(time="init").assign_coords(lead=72 * HOUR), 72),
        (OLR.rename(time="forecast_reference_time").assign_coords(forecast_period=72 * HOUR), 72),
        (OLR.assign_coords(step=72 * HOUR, valid_time=OLR.time + 72 * HOUR), 72),
        (
            OLR.rename(time="initial_time0_hours").assign_attrs(forecast_time=6, forecast_time_units="hours"),
            6,
        ),
        (OLR.assign_coords(time=OLR.time - START.to_datetime64(), init_time=START + HOUR), 1),
        (OLR.assign_coords(time=OLR.time - START.to_datetime64(), datetime=("time", OLR.time.values)), 0),
        (valid(OLR).assign_coords(forecast_period=((), 72, IN_HOURS)), 0),
        (valid(OLR).assign_coords(step=72 * HOUR), 0),
        (OLR.assign_coords(lead_time=72 * HOUR, init_time=OLR.time - 72 * HOUR), 0),
        (OLR.assign_coords(step=0), 0),
    ],
)
def test_a_lead_is_added_to_a_start_and_to_nothing_else(read, field, lead):
    assert hours_after_start(read(field)) == [lead, lead + 6, lead + 12, lead + 18]


@pytest.mark.parametrize(
    ("field", "name"),
    [
        (OLR.assign_coords(lead_time=72), "lead_time"),
        (OLR.assign_coords(lead="72h"), "lead"),
        (OLR.assign_coords(ahead=72 * HOUR), "ahead"),
        (OLR.assign_coords(lead_time=np.timedelta64("NaT", "s")), "lead_time"),
        (OLR.assign_coords(time=[0, 6, 12, 18]), "time"),
        (OLR.assign_coords(time=("time", [0, 1, 2, 3], {"units": "days"})), "time"),
        (OLR.assign_coords(time=["1 Sep", "2 Sep", "3 Sep", "4 Sep"]), "time"),
        (ONE.assign_coords(date=2020090106), "date"),
        (ONE.assign_coords(step=6 * HOUR), "step"),
        (ONE.assign_coords(scanned=("lat", np.arange(40), SINCE)), "scanned"),
        (ONE.assign_attrs(start_time="09/01/2020 06:00"), "start_time"),
    ],
)
def test_a_time_that_is_not_understood_is_named(read, field, name):
    with pytest.raises(InputError, match=rf"('{name}'|in {name}) "):
        read(field)


def scan(**attrs):
    return relabel(ONE, "Tb", kelvin(ONE), units="K", **attrs)


@pytest.mark.parametrize(
    "data",
    [
        scan(start_time="2020-09-01 06:30:00", end_time="2020-09-01 06:39:57.300000"),
        scan().to_dataset().assign_attrs(time_coverage_start="2020-09-01T06:30:00.0Z"),
        scan().to_dataset().assign_attrs(time_coverage_start="20200901T063000Z"),
        scan().to_dataset().assign_attrs(time_coverage_start="2020-09-01T15:30+09:00"),
        scan().to_dataset().assign_attrs(RangeBeginningDate="2020-09-01", RangeBeginningTime="06:30:00.000"),
        scan(initial_time="09/01/2020 (06:00)", forecast_time=30, forecast_time_units="minutes"),
        scan().to_dataset().assign_coords(time=("time", [6.5], SINCE)),
        scan().assign_coords(obs_time=((), 6.5, SINCE)),
        scan().assign_coords(time=((), 2020090106.5, {"units": "yyyymmddhh.hh_frac"})),
        scan(start_time="2020-09-01 06:30").assign_coords(acq_time=("lat", np.arange(40), SINCE)),
        scan(start_time="1999-01-01").assign_coords(time=START + 6.5 * HOUR),
    ],
)
def test_the_time_of_a_single_scene(read, data):
    olr = read(data)
    assert (hours_after_start(olr), olr.averaging_hours) == ([6.5], 0)


def test_spans_in_attributes():
    scanned = as_olr(scan(start_time=datetime(2020, 9, 1), end_time=datetime(2020, 9, 1, 0, 10)))
    assert (hours_after_start(scanned), scanned.period_stated) == ([0], 1)
    daily = as_olr(
        ONE.to_dataset().assign_attrs(time_coverage_start="2020-09-01", time_coverage_end="2020-09-02")
    )
    assert (hours_after_start(daily), daily.averaging_hours) == ([12], 24)
    assert "time" not in as_olr(OLR.drop_vars("time").assign_attrs(start_time="2020-09-01")).coords


def gfs(name, time_attrs=SINCE, **attrs):
    """Means over 0-3, 0-6, 6-9 and 6-12 hours, at their ends."""
    means = [OLR[step - step % 2 : step + 1].mean("time") for step in range(4)]
    return relabel(OLR, name, means, **attrs).assign_coords(time=("time", [3, 6, 9, 12], time_attrs))


def thredds():
    name = "Upward_Long-Wave_Radp_Flux_atmosphere_top_Mixed_intervals_Average"
    described = "Upward Long-Wave Rad. Flux (Mixed_intervals Average) @ Nominal top of the atmosphere"
    field = gfs(
        name, SINCE | {"bounds": "edges"}, long_name=described, Grib_Statistical_Interval_Type="Average"
    )
    return field.to_dataset().assign(edges=(("time", "ends"), [[0, 3], [0, 6], [6, 9], [6, 12]]))


@pytest.mark.parametrize(
    "data",
    [
        thredds(),
        thredds().assign_coords(time=thredds().time.copy(data=[1.5, 3, 7.5, 9])),
        gfs("ULWRF_topofatmosphere", SINCE | {"reference_time": START.timestamp(), "reference_time_type": 3}),
        gfs("ULWRF_topofatmosphere"),
        gfs("ulwrftoa", long_name="** top of atmosphere upward long-wave rad. flux [w/m^2] "),
        gfs("sulwrf_2", long_name="Surface upward long-wave flux", param="193.5.0", level_type="toa"),
        gfs("ulwrf_avetoa"),
    ],
    ids=["THREDDS", "THREDDS at midpoints", "wgrib2", "wgrib2, several runs", "NOMADS", "CDO", "UFS"],
)
def test_gfs_means_through_any_converter(read, data):
    olr = read(data)
    np.testing.assert_allclose(olr, OLR, atol=1e-3)
    assert (hours_after_start(olr), olr.averaging_hours) == ([1.5, 4.5, 7.5, 10.5], 3)


def test_namesakes_of_gfs_means_are_not_differenced():
    shield = relabel(scene(steps=4, hours=3), "ULWRFtoa")
    hrrr = shield.rename("ULWRF_topofatmosphere").swap_dims(lat="y", lon="x")
    for field, first in ((shield, -1.5), (hrrr, 0)):
        np.testing.assert_array_equal(as_olr(field), OLR)
        assert hours_after_start(as_olr(field))[0] == first


def test_bounds_that_a_data_array_left_behind():
    with pytest.raises(InputError, match="whole Dataset"):
        as_olr(thredds().drop_vars("edges"))
    with pytest.warns(InputWarning, match="half a step"):
        as_olr(
            scene(cell_methods="time: mean").assign_coords(
                time=("time", [6, 12, 18], SINCE | {"bounds": "b"})
            )
        )


@pytest.mark.parametrize(
    ("name", "units", "seconds", "start", "lead"),
    [
        ("MTNLWRF", "W m**-2", 1, "forecast_initial_time", "forecast_hour"),
        ("TTR", "W m**-2 s", 3600, "forecast_initial_time", "forecast_hour"),
        ("TTR_GDS0_SFC_acc1h", "W m**-2 s", 3600, "initial_time0_hours", "forecast_time1"),
    ],
)
def test_era5_by_start_and_hour(read, name, units, seconds, start, lead):
    hourly = scene(steps=24)
    coords = {start: (start, [6, 18], SINCE), lead: (lead, np.arange(1, 13), IN_HOURS)}
    field = xr.DataArray(
        -seconds * hourly.values.reshape(2, 12, *ONE.shape),
        coords | dict(ONE.coords),
        (start, lead, *ONE.dims),
        name,
        {"units": units, "long_name": "Top thermal radiation"},
    )
    olr = read(field)
    np.testing.assert_allclose(olr, hourly, rtol=1e-6)
    assert (hours_after_start(olr), olr.averaging_hours) == (list(np.arange(24) + 6.5), 1)
    assert hours_after_start(read(field.isel({lead: 4}))) == [10.5, 22.5]


def test_ncl_and_cf_forecast_means(read):
    forecast = OLR.rename(time="forecast_time0")
    forecast["forecast_time0"] = "forecast_time0", [6, 12, 18, 24], IN_HOURS
    ncl = forecast.rename("ULWRF_P8_L8_GLL0_avg6h").assign_attrs(
        long_name="Upward long-wave radiation flux",
        level_type="Nominal top of the atmosphere",
        initial_time="09/01/2020 (00:00)",
    )
    cf = forecast.assign_attrs(cell_methods="time: mean").assign_coords(reftime=START).to_dataset()
    cf["forecast_time0_bnds"] = ("forecast_time0", "ends"), [[0, 6], [6, 12], [12, 18], [18, 24]]
    for olr in (read(ncl), read(cf)):
        assert (hours_after_start(olr), olr.averaging_hours) == ([3, 9, 15, 21], 6)


@pytest.mark.parametrize(
    ("data", "options", "said"),
    [
        (scene(cell_methods="time: point"), {"accumulation": "3h"}, "accumulation 3h.*snapshots"),
        (scene(long_name="Daily mean OLR"), {"accumulation": "instant"}, "instant.*24 h"),
        (scene(cell_methods="time: mean"), {"accumulation": "instant"}, "instant.*mean"),
        (thredds(), {"accumulation": "1h"}, "1h.*3 to 6 h"),
        (scan(), {"units": "W/m^2"}, "in W m-2, as asked.*says K"),
        (scan().drop_attrs(), {"units": "W m-2"}, "in W m-2, as asked.*means K"),
        (scene(long_name="Daily mean OLR"), {"accumulation": "24h"}, None),
        (scene(cell_methods="time: mean"), {"accumulation": "1h"}, None),
        (OLR, {"accumulation": "3h", "units": "W/m2"}, None),
    ],
)
def test_an_option_that_contradicts_the_file_is_obeyed_and_reported(data, options, said):
    with collected_warnings() as notices:
        olr = as_olr(data, **options)
    assert len(notices.sentences()) == bool(said)
    assert olr.source_units == "W m-2"
    if said:
        with pytest.warns(InputWarning, match=said):
            notices.pass_on()


@pytest.mark.parametrize(
    ("data", "label"),
    [
        (OLR.assign_coords(number=3), 3),
        (OLR.assign_coords(realization=0), 0),
        (OLR.assign_coords(member="p01"), "p01"),
        (OLR.assign_coords(number=0).assign_attrs(GRIB_dataType="cf"), 0),
        (OLR.to_dataset().assign_attrs(variant_label="r2i1p1f1", realization_index=2), "r2i1p1f1"),
        (OLR.to_dataset().assign_attrs(realization_index=2), 2),
        (OLR.to_dataset().assign_attrs(realization=1, initialization_method=1, physics_version=2), "r1i1p2"),
    ],
)
@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_a_file_of_one_member(save, data, label, file_format):
    olr = open_field(save(data, format=file_format))
    assert olr.dims[:2] == ("time", "member") and olr.member.values.tolist() == [label]
    np.testing.assert_array_equal(as_olr(olr.load())[:, 0], OLR)
    assert "member" not in as_olr(olr.isel(member=0)).dims


@pytest.mark.parametrize(
    ("data", "label"),
    [(OLR.assign_coords(number=0), 0), (OLR.to_dataset().assign_attrs(variant_label="r1i1p1f1"), "r1i1p1f1")],
)
def test_a_deterministic_run_has_no_members(read, data, label):
    olr = read(data)
    assert "member" not in olr.coords and olr.first_member == as_olr(olr * 1).first_member == label
