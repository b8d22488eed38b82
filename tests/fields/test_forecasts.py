"""A forecast's start and lead, from generated GRIB."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from fields.messages import GFS, message
from fields.scenes import START, scene
from tcdetect import InputError, open_field
from tcdetect.fields import as_olr
from tcdetect.storms import read_detections
from tcdetect.storms.exports import write_tracks

OLR = scene(steps=4)


def opened(tmp_path, *messages):
    (tmp_path / "download").write_bytes(b"".join(messages))
    return open_field(tmp_path / "download")


def test_a_forecast_keeps_its_start_also_through_xarray(tmp_path):
    olr = opened(tmp_path, *(message(OLR[0], GFS | {"stepRange": span}) for span in ("0-6", "6-12")))
    by_cfgrib = xr.open_dataset(tmp_path / "download", engine="cfgrib", indexpath="")
    for each in (olr, as_olr(by_cfgrib), as_olr(olr.compute()), as_olr(olr.compute().isel(time=1))):
        assert (each["forecast_reference_time"] == START).all()
        assert each["time"][-1] == START + pd.Timedelta("9h")


@pytest.mark.parametrize(("span", "mars_class"), [("0-1", "ea"), ("4-5", "od")])
def test_era5_is_no_forecast(tmp_path, span, mars_class):
    keys = {"paramId": 179, "dataTime": 600, "stepType": "accum", "stepRange": span, "marsClass": mars_class}
    olr = opened(tmp_path, message(-3600 * OLR[0], keys, "regular_ll_sfc_grib1"))
    assert "forecast_reference_time" not in olr.coords


def test_a_chain_of_short_forecasts_is_an_analysis(tmp_path):
    olr = opened(tmp_path, *(message(OLR[0], GFS | {"stepRange": "0-6", "dataTime": at}) for at in (0, 600)))
    assert "forecast_reference_time" not in olr.coords


def test_every_format_of_tracks_keeps_the_start(tmp_path):
    times = START + pd.to_timedelta([3, 9], "h")
    tracks = pd.DataFrame(
        {"track_id": 1, "time": times, "lat": 15.0, "lon": 130.0, "stage": "cyclone", "start": START}
    ).astype({"time": "M8[ns]", "start": "M8[ns]"})
    tracks["lead_hours"] = [3.0, 9.0]
    for name in ("a.csv", "a.nc", "a.geojson"):
        write_tracks(tracks, tmp_path / name)
    tracks.to_csv(tmp_path / "resaved.csv", sep=";", decimal=",", date_format="%Y/%m/%d %H:%M", index=False)
    for name in ("a.csv", "resaved.csv"):
        pd.testing.assert_frame_equal(read_detections(tmp_path / name), tracks, check_dtype=False)
    np.testing.assert_array_equal(xr.load_dataset(tmp_path / "a.nc")["start"], tracks["start"])
    line = json.loads((tmp_path / "a.geojson").read_text())["features"][0]["properties"]
    assert (line["start"], line["forecast_reference_time"][0]) == (times[0].isoformat(), START.isoformat())


def test_files_that_are_packed_differently_are_differenced(tmp_path):
    totals = -21600 * OLR.astype(float).cumsum("time")
    for step in (1, 2):
        total = totals[step].drop_vars("time").rename("ttr").assign_attrs(units="J m-2")
        total = total.assign_coords(time=START, step=pd.Timedelta(hours=6 * step + 6))
        packing = {"dtype": "i4", "scale_factor": step * 3.0, "add_offset": -1e6 * step, "_FillValue": -1}
        total.to_netcdf(tmp_path / f"{step}.nc", encoding={"ttr": packing})
    with open_field(tmp_path / "2.nc", previous=[tmp_path / "1.nc"]) as olr:
        np.testing.assert_allclose(olr, OLR[2:3], atol=0.01)
        assert olr["time"] == START + pd.Timedelta("15h")
    total.assign_coords(lon=total["lon"] + 1).to_netcdf(tmp_path / "elsewhere.nc")
    with pytest.raises(InputError, match="another grid"):
        open_field(tmp_path / "elsewhere.nc", previous=[tmp_path / "1.nc"])
