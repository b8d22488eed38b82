"""Forecasts as they are delivered: a generated GRIB file for each member and lead."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from fields.messages import GFS, message
from fields.scenes import START
from tcdetect import InputError, find_detections, open_field
from tcdetect.batch import OutputFolder
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field


@pytest.fixture(scope="module")
def olr():
    """Means over successive steps, on the messages' grid."""
    storm = DrawnStorm(14, 133, north_per_day=1, east_per_day=-2)
    return synthetic_field([storm], south_north_west_east=(5, 25, 120, 145), spacing=0.5, steps=6).values


@pytest.fixture
def gefs(olr, tmp_path):
    """Writes the file of a lead and member. Its mean restarts every six hours."""

    def write(lead, member=0):
        since = (lead - 1) // 6 * 6
        keys = {"productDefinitionTemplateNumber": 11, "number": member, "stepRange": f"{since}-{lead}"}
        path = tmp_path / "in" / f"gep{member:02}.t00z.pgrb2s.0p25.f{lead:03}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(message(olr[since // 3 : lead // 3].mean(axis=0) + member, GFS | keys))
        return path

    return write


def test_maps_and_tables_keep_the_start_and_the_lead(gefs, score, out):
    score([gefs(lead, member) for lead in (6, 12, 18) for member in (0, 1)])
    folder = OutputFolder(out)
    assert folder.forecast_start() == START
    for table in (folder.detections(), folder.tracks()):
        assert list(table)[-3:] == ["start", "lead_hours", "member"]
        assert (table["start"] + pd.to_timedelta(table["lead_hours"], "h") == table["time"]).all()
    assert set(folder.detections()["lead_hours"]) == {3, 9, 15}
    with folder.maps() as maps, xr.open_dataset(folder.map_files()[-1].path, decode_timedelta=False) as last:
        assert (maps["lead_hours"].values.tolist(), last["lead_hours"].item()) == ([3, 9, 15], 15)
        np.testing.assert_array_equal(last["forecast_reference_time"], [START.to_datetime64()])
        pd.testing.assert_frame_equal(find_detections(maps), folder.detections(), check_dtype=False)


def test_a_forecast_among_analyses_is_not_the_start_of_the_folder(gefs, score, out, tmp_path):
    with open_field(gefs(6, 0)) as field:
        later = field.assign_coords(time=field["time"] + pd.Timedelta(days=1))
        later.drop_vars(set(later.coords) - set(later.dims)).to_netcdf(tmp_path / "analysis.nc")
    score([gefs(6, 0), tmp_path / "analysis.nc"])
    assert OutputFolder(out).forecast_start() is None


def test_analyses_have_no_start(files, score, out):
    score(files / "a.nc")
    assert OutputFolder(out).forecast_start() is None
    assert not {"start", "lead_hours"} & set(OutputFolder(out).detections())


@pytest.fixture
def ifs(olr, tmp_path):
    """Writes the file of a lead: six-hourly totals since the start."""

    def write(lead):
        path = tmp_path / "in" / f"20200901000000-{lead}h-oper-fc.grib2"
        path.parent.mkdir(exist_ok=True)
        total = -21600 * olr[: lead // 6].sum(axis=0, dtype=float)
        path.write_bytes(message(total, {"paramId": 179, "stepRange": f"0-{lead}"}))
        return path

    return write


def leads_of(out):
    return list((pd.to_datetime(OutputFolder(out).times()) - START) / pd.Timedelta("1h"))


def as_scored(out):
    """The OLR that was scored, by member and lead."""
    folder, found = OutputFolder(out), {}
    for file in folder.map_files():
        with folder.open_input(file.input) as field:
            lead = (field["time"].values[0] - START) / pd.Timedelta("1h")
            found[field["member"].item() if "member" in field.dims else None, lead] = field.squeeze().values
    assert sorted({lead for _, lead in found}) == leads_of(out)
    return found


def assert_steps(found, expected):
    assert sorted(found) == sorted(expected)
    for key, values in expected.items():
        np.testing.assert_allclose(found[key], values, atol=0.01)


def test_buckets_are_undone_across_files_and_a_missing_one_costs_only_sharpness(gefs, olr, score, out):
    paths = [gefs(lead, member) for lead in (3, 6, 9, 12) for member in (0, 1)]
    paths[5].unlink()
    start = GFS | {"productDefinitionTemplateNumber": 0, "parameterCategory": 0, "parameterNumber": 0}
    del start["typeOfStatisticalProcessing"]
    paths[0].with_suffix(".f000").write_bytes(
        message(olr[0], start | {"typeOfFirstFixedSurface": 1, "typeOfProcessedData": 1})
    )
    summary = score(paths[0].parent)
    assert summary.failures == {} and not any("gap" in sentence for sentence in summary.warnings)
    expected = {(member, 1.5 + 3 * step): olr[step] + member for step in range(4) for member in (0, 1)}
    del expected[1, 7.5], expected[1, 10.5]
    assert_steps(as_scored(out), expected | {(1, 9): olr[2:4].mean(axis=0) + 1})
    assert score(paths[0].parent).fields_scored == 0


def test_totals_go_on_after_a_missing_file_and_take_it_when_it_comes(ifs, olr, score, out):
    summary = score([ifs(lead) for lead in (0, 6, 12, 24, 30)])
    assert summary.failures == {} and any("24h-oper-fc.grib2: It gives no map" in w for w in summary.warnings)
    assert_steps(as_scored(out), {(None, 3 + 6 * step): olr[step] for step in (0, 1, 4)})
    assert score(ifs(18), append=True).fields_scored == 2
    assert_steps(as_scored(out), {(None, 3 + 6 * step): olr[step] for step in range(5)})


def test_leads_appended_one_by_one_with_old_files_deleted(ifs, olr, score, out):
    paths = {lead: ifs(lead) for lead in (6, 12, 24, 30, 36)}
    assert [score(paths[lead], append=True).fields_scored for lead in (6, 12, 24, 30)] == [1, 1, 0, 1]
    assert_steps(as_scored(out), {(None, 3 + 6 * step): olr[step] for step in (0, 1, 4)})
    paths[24].unlink()
    assert score(paths[6].parent, append=True).fields_scored == 1
    assert leads_of(out) == [3, 9, 27, 33]


def test_a_late_or_changed_file_has_the_next_one_scored_again(gefs, olr, score, out):
    score(gefs(6))
    assert score(gefs(3), append=True).fields_scored == 2
    assert_steps(as_scored(out), {(0, 1.5): olr[0], (0, 4.5): olr[1]})
    assert score(gefs(3).parent).fields_scored == 2
    assert len(list((out / "maps").iterdir())) == 2


def test_a_total_alone_is_refused(ifs, score):
    with pytest.raises(InputError, match="mean over 24 hours"):
        score(ifs(24))
