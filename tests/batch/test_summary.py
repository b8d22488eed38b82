"""What was not scored is told, by every run."""

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

from tcdetect import InputError
from tcdetect.batch import OutputFolder
from tcdetect.batch.record import Survey
from tcdetect.batch.timeline import describe_gaps
from tcdetect.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::tcdetect.errors.InputWarning")


def test_a_blank_part_costs_only_itself_and_is_told_again(field, out, tiny, tmp_path, small_parts):
    spoilt = field.copy()
    spoilt[3:6] = -999
    spoilt.to_netcdf(tmp_path / "long.nc")
    command = ["score", str(tmp_path / "long.nc"), "--out", str(out), "--model", str(tiny)]
    first, again = (CliRunner().invoke(app, command) for _ in range(2))
    assert (first.exit_code, again.exit_code) == (0, 0)
    assert again.stdout.startswith("9 cyclone detections")
    assert "Scored 75% of their windows" in again.stdout
    assert "already done" in again.stdout
    assert "long.nc" in first.stderr and "2000-09-01T18:00:00 and 2 more steps" in first.stderr
    assert again.stderr == first.stderr
    with OutputFolder(out).maps() as maps:
        assert maps["scored_fraction"].values.tolist() == [1] * 3 + [0] * 3 + [1] * 6


def test_a_step_that_cannot_be_read_costs_only_itself_and_is_tried_again(field, score, tmp_path, small_parts):
    path, plane = tmp_path / "long.nc", field[7].values.tobytes()
    field.to_netcdf(path, encoding={"olr": {"fletcher32": True, "chunksizes": (1, *field.shape[1:])}})
    path.write_bytes(path.read_bytes().replace(plane, plane[::-1]))
    for fields_scored in (12, 3):
        summary = score(path)
        assert (summary.cyclone_detections, summary.fields_scored, summary.failures) == (
            11,
            fields_scored,
            {},
        )
        assert summary.scored_fraction == pytest.approx(11 / 12)
        assert "2000-09-02T18:00:00" in summary.warnings[0]


def test_an_input_without_a_scorable_window_fails_with_its_cause(files, field, score):
    xr.full_like(field[4:8], 200).to_netcdf(files / "b.nc")
    summary = score(files)
    assert "No window of b.nc can be scored" in summary.failures[files / "b.nc"]
    assert "flat" in summary.failures[files / "b.nc"]
    assert summary.warnings == [
        "The times have 1 gap, in which no storm can be found: between 2000-09-01T18:00:00 and "
        "2000-09-03T00:00:00."
    ]


def test_a_models_blank_first_file_is_a_warning_if_others_score(files, field, score):
    start = xr.zeros_like(field[:1]).assign_coords(time=field["time"][:1] - np.timedelta64(6, "h"))
    start.to_netcdf(files / "start.nc")
    with pytest.raises(InputError, match=r"start\.nc"):
        score(files / "start.nc")
    for _ in range(2):
        summary = score(files)
        assert (summary.fields, summary.failures) == (12, {})
        assert ["start.nc" in sentence for sentence in summary.warnings] == [True]


def test_a_member_that_lacks_times_is_named(field, score, out, tmp_path):
    for member, steps in (("b", 4), ("a", 3)):
        field[:steps].expand_dims(member=[member]).to_netcdf(tmp_path / f"{member}.nc")
    assert score(f"{tmp_path}/*.nc").warnings == ["Some members lack times that others have (1 field): a."]
    folder = OutputFolder(out)
    with folder.maps() as maps:
        assert maps["scored_fraction"].sel(member="a").values.tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("hours", "gaps"),
    [
        ([0], 0),
        ([0, 3.1, 5.9, 9, 12.2], 0),
        ([0, 1, 2, 3, 4, 5, 6, 9, 12, 15], 0),
        ([0, 6, 18], 1),
        ([0, 6, 12, 24, 30, 750, 756], 2),
    ],
)
def test_gaps_are_told_from_jitter_and_a_slower_pace(hours, gaps):
    survey = Survey.model_construct(seconds=[round(3600 * hour) for hour in hours], members=None)
    assert " ".join(describe_gaps([survey], "standard")).count("between") == gaps
