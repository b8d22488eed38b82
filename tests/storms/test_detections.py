import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import InputError, find_detections
from tcdetect.lattice import Region
from tcdetect.sphere import distance_km, wrap_longitude

GLOBE = Region.inside(-90, 90, 0, 360)


def maps_with(*storms, region=GLOBE):
    """Each storm is (lat, lon, height): a flat-topped hill whose cells point to its centre."""
    zero = xr.DataArray(np.zeros((region.rows, region.columns)), {"lat": region.lat, "lon": region.lon})
    probability = north = east = zero
    for lat, lon, height in storms:
        dy, dx = zero + (lat - zero.lat), zero + wrap_longitude(lon - zero.lon.values)
        hill = height * np.minimum(1, 2 * np.exp(-(dy**2 + dx**2) / 5))
        north, east = (xr.where(hill > probability, new, old) for new, old in ((dy, north), (dx, east)))
        probability = np.maximum(probability, hill)
    layers = {
        "probability": probability,
        "cyclone_probability": probability**2,
        "detected": zero + (probability > 0.4) + (probability > 0.9),
        "grade": zero + 2 * (probability > 0.9),
        "center_lat_offset": north,
        "center_lon_offset": east,
    }
    return xr.Dataset(layers).expand_dims(time=[np.datetime64("2000-01-01T06", "s")])


@given(st.floats(-45, 45), st.floats(-180, 180) | st.floats(178, 182))
def test_a_storm_anywhere_is_one_detection_at_its_centre(lat, lon):
    (found,) = find_detections(maps_with((lat, lon, 1)), geography=False).itertuples()
    assert distance_km(found.lat, found.lon, lat, lon) < 1
    assert -180 <= found.lon < 180
    assert (found.stage, found.grade) == ("cyclone", 2)


def test_cyclones_lead_and_near_peaks_merge():
    found = find_detections(
        maps_with((10, 100, 0.6), (20, 130, 0.95), (20, 133.5, 0.7), (-15, 60, 0.8)), geography=False
    )
    assert list(found)[:7] == ["time", "lat", "lon", "stage", "probability", "cyclone_probability", "grade"]
    assert found["stage"].tolist() == ["cyclone", "precursor", "precursor"]
    assert found["lon"].tolist() == pytest.approx([130, 60, 100], abs=0.5)


def test_a_storm_just_off_the_map_is_a_peak_of_the_outermost_cell():
    (found,) = find_detections(maps_with((21, -95, 1), region=Region.inside(8, 38, -98.5, -47))).itertuples()
    assert (found.lat, found.lon) == pytest.approx((21, -95))
    assert found.at_edge


def test_a_peak_beside_missing_cells_is_kept():
    maps = maps_with((20, 130, 1))
    (found,) = find_detections(maps.where(maps.lon > 130)).itertuples()
    assert (found.lat, found.lon) == pytest.approx((20, 130))
    assert found.at_edge
    assert not find_detections(maps)["at_edge"].any()


def test_empty_maps_give_an_empty_table_with_every_column():
    assert find_detections(maps_with()).shape == (0, 9)


def test_members_and_missing_times_are_kept_apart():
    members = xr.concat([maps_with((20, 130, 1)), maps_with((20, 131, 1))], "member").drop_vars("time")
    found = find_detections(members.assign_coords(member=[3, 7]))
    assert found[["lon", "member"]].values.tolist() == [[130, 3], [131, 7]]
    assert found["time"].isna().all()


LAYOUTS = {
    "descending": lambda maps: maps.isel(lat=slice(None, None, -1), lon=slice(None, None, -1)),
    "rolled": lambda maps: maps.roll(lon=97, roll_coords=True),
    "0 to 360": lambda maps: maps.assign_coords(lon=maps.lon % 360).sortby("lon"),
    "-180 to 180": lambda maps: maps.assign_coords(lon=wrap_longitude(maps.lon)).sortby("lon"),
    "transposed": lambda maps: maps.transpose("lon", "time", "lat"),
    "a repeated column": lambda maps: xr.concat(
        [maps, maps.isel(lon=[0]).assign_coords(lon=maps.lon[:1] + 360)], "lon"
    ),
    "cut": lambda maps: maps.where(maps["probability"] > 0.01, drop=True),
    "single precision": lambda maps: maps.assign_coords(lat=maps.lat.astype("f4"), lon=maps.lon.astype("f4")),
    "one time": lambda maps: maps.isel(time=0),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("region", [GLOBE, Region.inside(-30, 40, 120, 380)], ids=["globe", "two seams"])
def test_the_layout_of_maps_makes_no_difference(layout, region):
    maps = maps_with((20.3, 179.6, 1), (-12.4, 0.4, 0.95), (9.7, 141.2, 0.6), region=region)
    expected = find_detections(maps)
    assert len(expected) == 3
    pd.testing.assert_frame_equal(find_detections(layout(maps)), expected)


@pytest.mark.parametrize("dim", ["time", "member", "lat", "lon"])
def test_an_empty_selection_gives_an_empty_table(dim):
    maps = maps_with((20, 130, 1)).expand_dims(member=[3])
    pd.testing.assert_frame_equal(find_detections(maps.isel({dim: slice(0)})), find_detections(maps)[:0])


def test_maps_off_the_lattice_are_refused():
    with pytest.raises(InputError, match=r"lat is not in multiples of 1\.125"):
        find_detections(maps_with((20, 130, 1)).interp(lat=[19.0, 20.0, 21.0]))
