import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import InputError
from tcdetect.area import Area
from tcdetect.batch.windows import ScoredWindows
from tcdetect.calendars import STAMP_MONTH, STAMP_YEAR, Period, days_of, span_text, stamps
from tcdetect.errors import InputWarning
from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.lattice import Region
from tcdetect.plots.counts import count_tables
from tcdetect.plots.tracks import track_segments
from tcdetect.products.climatology.census import (
    count_unit,
    detected_census,
    observed_census,
    seasons_in,
    shared_times,
)
from tcdetect.products.climatology.densities import cell_edges, density
from tcdetect.products.climatology.exposure import Exposure

GLOBE = Area(-50, 50, -180, 180)


def days(start, end, calendar="standard"):
    return xr.date_range(start, end, calendar=calendar, use_cftime=calendar != "standard")


def track(name, start, lons, lat=15.0, calendar="standard", **columns):
    times = xr.date_range(start, periods=len(lons), calendar=calendar, use_cftime=calendar != "standard")
    defaults = {"stage": "cyclone", "grade": 1, "wind": 50.0, "status": "TS"}
    return pd.DataFrame({"track_id": name, "time": times, "lat": lat, "lon": lons, **defaults, **columns})


def table(*tracks):
    return pd.concat(tracks, ignore_index=True)


def exposure(times, edges=GLOBE, members=1, lost=None):
    """`lost(stamp, lon)` tells the windows that were not scored."""
    region = Region.inside(*edges)
    coords = {"time": times, "member": np.arange(members), "lat": region.lat, "lon": region.lon}
    maps = xr.DataArray(np.zeros([len(axis) for axis in coords.values()], np.float32), coords)
    maps = maps.where(~lost(maps.time, maps.lon)) if lost else maps
    windows = ScoredWindows.of(maps)
    return Exposure.of(windows.masks, np.array(windows.numbers), times)


def detected(tracks, times, area=GLOBE, **scoring):
    return detected_census(tracks, stamps(times), area, exposure(stamps(times), **scoring).inside(area))


def test_a_cyclone_counts_where_and_when_it_first_is_one_with_its_peak_grade():
    stages = ["precursor", "cyclone", "cyclone"]
    tracks = table(
        track(1, "2001-08-31", [-179.0, 179.0, 177.0], stage=stages, grade=[3, 1, 2]),
        track(2, "2001-08-01", [-50.0, -52.0], stage="precursor"),
    )
    tables = count_tables([detected(tracks, days("2001-08-01", "2001-09-30"))])
    found = {by: counts["Detected"][counts["Detected"] > 0].to_dict() for by, counts in tables.items()}
    assert found == {
        "basin": {"Western\nPacific": 1},
        "month": {"Sep": 1},
        "year": {2001: 1},
        "peak grade": {"74–109 kt": 1},
    }
    assert tables["month"]["Detected"].dropna().to_dict() == {"Aug": 0, "Sep": 1}


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_rates_are_per_year_and_member(calendar):
    tracks = table(*(track(name, "2004-02-27", [130.0, 131.0], calendar=calendar) for name in range(12)))
    census = detected(tracks, days("2003-01-01", "2005-12-30", calendar), edges=(5, 25, 120, 140), members=2)
    tables = count_tables([census])
    assert count_unit([census]) == "Cyclones a year per member"
    assert [counts["Detected"].sum() for counts in tables.values()] == pytest.approx([2, 2, 6, 2])


def test_best_tracks_are_cut_to_the_scored_days_and_area():
    summers = stamps(days("2001-07-01", "2001-09-30").append(days("2002-07-01", "2002-09-30")))
    best = table(
        track("kept", "2002-08-01", [179.0, -179.0], wind=[40.0, 66.0]),
        track("winter", "2002-01-01", [150.0, 151.0]),
        track("before", "2000-08-01", [150.0, 151.0]),
        track("atlantic", "2001-08-01", [-50.0, -51.0]),
        track("weak", "2001-08-01", [150.0, 151.0], wind=30.0),
        track("extratropical", "2001-08-01", [150.0, 151.0], status="EX"),
    )
    pacific = exposure(summers, (0, 40, 120, 200))
    by_minutes = {
        minutes: observed_census(BestTracks(best), summers, GLOBE, pacific, minutes) for minutes in (1, 10)
    }
    assert by_minutes[1].cyclones["grade"].to_dict() == {"kept": 1}
    assert by_minutes[10].cyclones["grade"].to_dict() == {"kept": 2}
    assert count_tables([by_minutes[1]])["basin"]["Best tracks"].sum() == 0.5
    assert pacific.area == pytest.approx((0, 40, 120, 200), abs=1.2)


def test_a_run_is_cut_to_the_observed_days_or_compared_with_chosen_years():
    best = BestTracks(table(*(track(year, f"{year}-06-30", [150.0] * 32) for year in (1999, 2000, 2002))))
    with pytest.warns(InputWarning, match="Left out 2 times of the run, from 2000-08-01 to 2000-08-02"):
        assert (
            span_text(shared_times(stamps(days("2000-07-30", "2000-08-02")), best))
            == "2000-07-30 to 2000-07-31"
        )

    july = stamps(days("0005-07-01", "0005-07-30", "360_day"))
    with pytest.raises(InputError, match=r"0005-07-01 to 0005-07-30 .* `best_years`"):
        shared_times(july, best)
    with pytest.raises(InputError, match="from 1999 to 2002"):
        seasons_in((1990, 2000), july, best)
    with pytest.warns(InputWarning, match="30 observed days from 2001-07-01"):
        seasons = seasons_in((1999, 2002), july, best)
    observed = observed_census(
        best, seasons, GLOBE, exposure(july).observed_on(np.unique(days_of(seasons))), 1
    )
    tables = count_tables([observed])
    assert tables["month"]["Best tracks"].dropna().to_dict() == {"Jul": pytest.approx(1)}
    np.testing.assert_equal(tables["year"]["Best tracks"].to_numpy(), [1, 1, np.nan, 1])


@pytest.mark.parametrize(
    "lost",
    [
        lambda stamp, lon: stamp // STAMP_MONTH == 200209,
        lambda stamp, lon: stamp // STAMP_YEAR == 2002,
        lambda stamp, lon: (stamp // STAMP_YEAR == 2002) & (lon < 140),
    ],
)
@pytest.mark.parametrize("side", ["Detected", "Best tracks"])
def test_what_was_not_scored_is_no_calm(lost, side):
    """Each September has one storm."""
    area, times = Area(0, 30, 120, 160), days("2001-06-01", "2003-11-30")
    times = times[(times.month > 5) & (times.month < 12)]
    tracks = table(*(track(year, f"{year}-09-10", [131.0, 132.0], lat=16.0) for year in (2001, 2002, 2003)))
    census = detected(tracks[tracks["track_id"] != 2002], times, area, edges=area, lost=lost)
    if side == "Best tracks":
        census = observed_census(BestTracks(tracks), census.times, area, census.exposure.observed(), 1)
    tables = {by: counts[side] for by, counts in count_tables([census]).items()}
    assert tables["basin"].dropna().to_dict() == {"Western\nPacific": 1} and tables["month"]["Sep"] == 1
    np.testing.assert_equal(tables["year"].to_numpy(), [1, np.nan, 1])
    assert np.nanmax(density(census, area, cell_edges(area, 5), genesis=False)) == 1


def test_a_cell_that_was_never_scored_is_missing():
    area = Area(10, 15, 130, 160)
    census = detected(
        track(1, "2001-08-01", [131.0], lat=12.0),
        days("2001-08-01", "2001-08-02"),
        area,
        lost=lambda _, lon: lon > 141,
    )
    np.testing.assert_equal(
        density(census, area, cell_edges(area, 5), False), [[1, 0, 0, np.nan, np.nan, np.nan]]
    )


@given(st.floats(-30, 30), st.floats(-180, 179), st.floats(-9, 9), st.floats(-20, 20), st.integers(3, 9))
def test_density_does_not_depend_on_the_time_step(lat, lon, north, east, steps):
    def grid(count):
        way = np.linspace(0, 1, count)
        fixes = track(1, "2001-08-01", lon + 0.0123 + east * way, lat + 0.0457 + north * way)
        return density(detected(fixes, days("2001-08-01", "2001-08-09")), GLOBE, cell_edges(GLOBE, 2), False)

    np.testing.assert_equal(grid(2), grid(steps))
    assert np.nansum(grid(2)) > max(abs(north), abs(east)) / 2 - 1e-9


def test_a_cyclone_counts_once_in_each_cell():
    area = Area.parse(10, 20, 170, -170)
    tracks = table(track(1, "2001-08-01", [176.0, 177.0, 179.0, -179.0]), track(2, "2001-08-01", [-178.0]))
    census = detected(tracks, days("2001-08-01", "2001-08-09"), area)
    edges = cell_edges(area, 5)
    assert density(census, area, edges, genesis=False).tolist() == [[0, 0, 0, 0], [0, 1, 2, 0]]
    assert density(census, area, edges, genesis=True).tolist() == [[0, 0, 0, 0], [0, 1, 1, 0]]


def test_a_track_leaves_one_side_of_the_globe_and_enters_the_other():
    segments, _ = track_segments(
        table(track(1, "2001-08-01", [179.0, -178.0]), track(2, "2001", [0.0])), GLOBE
    )
    assert segments[..., 0].tolist() == [[179, 182], [-181, -178]]


def test_a_period_takes_in_all_of_its_last_month():
    times = stamps(
        pd.to_datetime(["2017-08-31 23:00", "2017-09-01 00:00", "2017-09-30 18:00", "2017-10-01 00:00"])
    )
    assert np.array_equal(Period.parse("2017-09", "2017-09").pick(times), [1, 2])
    assert np.array_equal(Period.parse("2017-09-30T18:00:00", None).pick(times), [2, 3])
