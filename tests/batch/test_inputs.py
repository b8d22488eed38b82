import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import Detector, InputError, batch, find_detections, link_tracks
from tcdetect.batch import OutputFolder
from tcdetect.batch.inputs import find_inputs
from tcdetect.batch.parts import name_maps
from tcdetect.batch.record import Survey


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def assert_as_in_python(out, field, tiny):
    maps = Detector.load(tiny, "cpu").detect(field)
    detections, folder = find_detections(maps), OutputFolder(out)
    assert (detections["stage"] == "cyclone").any()
    with folder.maps() as stored:
        assert stored["probability"].chunks
        assert stored.attrs["model"] == "tiny"
        xr.testing.assert_allclose(stored, maps)
    assert (maps["scored_fraction"] == 1).all()
    pd.testing.assert_frame_equal(folder.detections(), detections, check_dtype=False)
    pd.testing.assert_frame_equal(folder.tracks(), link_tracks(detections), check_dtype=False)


def test_files_join_in_time_order(files, score, out, field, tiny):
    summary = score(files)
    assert (summary.inputs, summary.fields, summary.linked.cyclone_tracks) == (3, 12, 1)
    assert names(out / "maps") == ["a.nc", "b.nc", "c.nc"]
    assert_as_in_python(out, field, tiny)
    assert OutputFolder(out).input_at(field["time"].values[5]) == files / "b.nc"
    with xr.open_dataset(out / "maps" / "a.nc") as maps:
        assert maps["probability"].encoding["zlib"]


def test_files_may_interleave(field, score, out, tiny, tmp_path):
    field[::2].to_netcdf(tmp_path / "even.nc")
    field[1::2].to_netcdf(tmp_path / "odd.nc")
    score(f"{tmp_path}/*.nc")
    assert_as_in_python(out, field, tiny)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_long_store_is_cut_into_parts(field, score, out, tiny, tmp_path, small_parts):
    field.to_zarr(tmp_path / "run.zarr")
    score(tmp_path / "run.zarr")
    assert names(out / "maps") == [f"run.part0000{part}.nc" for part in (1, 2, 3, 4)]
    assert_as_in_python(out, field, tiny)
    assert score(tmp_path / "run.zarr").fields_scored == 0
    (field + 1).to_dataset().drop_vars(field.coords).to_zarr(tmp_path / "run.zarr", mode="r+")
    assert score(tmp_path / "run.zarr").fields_scored == 12


def test_running_sums_are_differenced_across_parts(field, score, out, tiny, tmp_path, small_parts):
    sums = (field.astype(float).cumsum("time") * 6 * 3600).assign_attrs(units="J m-2").rename("olr")
    sums = sums.assign_coords(forecast_reference_time=field["time"].values[0] - np.timedelta64(6, "h"))
    sums.to_netcdf(tmp_path / "sums.nc")
    score(tmp_path / "sums.nc", accumulation="since-start")
    expected = Detector.load(tiny, "cpu").detect(field)["probability"]
    with OutputFolder(out).maps() as maps:
        np.testing.assert_allclose(maps["probability"], expected, atol=1e-5)


@pytest.mark.parametrize("labels", [[1, 2, 3, 10], ["r1", "r2", "r3", "r4"]])
def test_members_in_a_model_calendar(field, score, out, tiny, tmp_path, small_parts, labels):
    times = xr.date_range("2000-08-30 12:00", periods=4, freq="6h", calendar="360_day")
    members = [field[start : start + 4].assign_coords(time=times) for start in range(4)]
    ensemble = xr.concat(members, pd.Index(labels, name="member"))
    ensemble[:2].to_netcdf(tmp_path / "first.nc")
    ensemble[2:].to_netcdf(tmp_path / "second.nc")
    assert score([tmp_path / "second.nc", tmp_path / "first.nc"]).linked.cyclone_tracks == 4
    assert_as_in_python(out, ensemble, tiny)
    assert OutputFolder(out).input_at(times[2], labels[3]) == tmp_path / "second.nc"


def test_a_folder_keeps_its_geography_and_its_rules(field, score, out, tmp_path):
    field.assign_coords(time=field.time - np.timedelta64(190, "D")).to_netcdf(tmp_path / "winter.nc")
    weighed = score(tmp_path / "winter.nc", min_life_hours=6)
    assert weighed.cyclone_detections == 0
    assert "out of place or season" in weighed.notes[0]
    unweighed = score(tmp_path / "winter.nc", geography=False)
    assert (unweighed.cyclone_detections, unweighed.fields_scored) == (field.sizes["time"], 0)
    again = score(tmp_path / "winter.nc")
    assert (again.cyclone_detections, again.linked.rules.min_life_hours) == (field.sizes["time"], 6)
    assert "over_land" not in OutputFolder(out).detections()


def test_a_field_without_a_time_has_detections_and_no_tracks(field, score, out, tmp_path):
    field.isel(time=0, drop=True).to_netcdf(tmp_path / "still.nc")
    summary = score(tmp_path / "still.nc")
    folder = OutputFolder(out)
    assert summary.cyclone_detections == 1
    assert "no times" in summary.notes[0]
    assert folder.detections()["time"].isna().all()
    assert folder.tracks().empty


def test_clear_sky_gives_empty_tables(field, score, out, tmp_path):
    field.copy(data=np.random.default_rng(0).normal(285, 2, field.shape)).to_netcdf(tmp_path / "clear.nc")
    score(tmp_path / "clear.nc")
    assert (out / "tracks.csv").read_text().startswith("track_id,time,lat,lon,stage")
    assert OutputFolder(out).detections().empty


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda field: field[3:5], r"c\.nc and .*other\.nc both hold 2000-09-01T18:00|b\.nc and .*other\.nc"),
        (lambda field: field.convert_calendar("noleap"), r"standard in .*a\.nc.*noleap in .*other\.nc"),
        (lambda field: field.expand_dims(member=[1, 2]), r"members in .*other\.nc, and none in .*a\.nc"),
    ],
)
def test_inputs_that_do_not_join_are_named(files, field, score, out, change, message):
    change(field).to_netcdf(files / "other.nc")
    with pytest.raises(InputError, match=message):
        score(files)
    assert not out.exists()


def test_folders_give_data_and_skip_the_rest(files, score, tmp_path):
    (files / "README.md").write_text("notes")
    (files / ".hidden.nc").touch()
    (files / "deep").mkdir()
    (files / "deep" / "loop").symlink_to(files)
    (files / "a.nc").rename(files / "deep" / "no_ending")
    (files / "link.nc").symlink_to(files / "b.nc")
    score(files, out=files)
    expected = [files / "b.nc", files / "c.nc", files / "deep" / "no_ending"]
    assert find_inputs([files]).inputs == find_inputs([files / "b.nc", f"{files}/*"]).inputs == expected


def test_a_users_own_inputs_in_the_folder_of_maps_stay_inputs(files, score):
    (files / "maps").mkdir()
    (files / "a.nc").rename(files / "maps" / "a.nc")
    assert [score(files, out=files).fields for _ in range(2)] == [12, 12]


def test_odd_names_are_taken_as_they_are(files, monkeypatch):
    odd = files.rename(files.with_name("run [v2]"))
    monkeypatch.chdir(odd)
    (odd / "c.nc").rename("~c.nc")
    assert find_inputs([odd / "[ab].nc"]).inputs == [odd / "a.nc", odd / "b.nc"]
    assert find_inputs(["~c.nc"]).inputs == find_inputs(["**/*c.nc"]).inputs == [odd / "~c.nc"]


def test_same_names_get_their_own_maps(files, score, out):
    for name in "abc":
        (files / name).mkdir()
        (files / f"{name}.nc").rename(files / name / "olr.nc")
    score(files)
    assert names(out / "maps") == ["a-olr.nc", "b-olr.nc", "c-olr.nc"]


@given(
    st.dictionaries(
        st.tuples(
            st.sampled_from(["x", "X", "y/x"]),
            st.sampled_from(["a.nc", "A.nc", "a.grib", "x-a.nc", "a-1.nc", "a.part00001.nc"]),
        ),
        st.integers(1, 2),
    )
)
def test_map_names_never_collide(inputs):
    surveys = [
        Survey.model_construct(path=Path(*path), steps=parts, steps_per_map=1)
        for path, parts in inputs.items()
    ]
    chosen = [name.casefold() for group in name_maps(surveys, ["a-2.nc"]) for name in group]
    assert len({*chosen, "a-2.nc"}) == sum(inputs.values()) + 1


@pytest.mark.parametrize("name", ["back\\slash", os.fsdecode(b"caf\xe9")])
def test_names_that_netcdf_cannot_take(files, tiny, tmp_path, name):
    source, out = (files / "a.nc").rename(files / f"{name}.nc"), tmp_path / name
    for arguments in (["score", source, "--out", out, "--model", tiny], ["track", out, "--format", "netcdf"]):
        command = [sys.executable, "-c", "from tcdetect.cli import main; main()", *arguments]
        subprocess.run(
            command, check=True, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "utf-8"}
        )
    folder = OutputFolder(out)
    assert folder.input_at() == source
    with folder.maps() as maps:
        assert len(find_detections(maps)) == len(folder.detections()) == 4
    assert batch.score(source, out).fields_scored == 0


def test_daily_files_are_as_ambiguous_as_one_file_of_them(field, score, out, tmp_path):
    for day in range(3):
        field[[4 * day]].drop_attrs().assign_attrs(units="W m-2").to_netcdf(tmp_path / f"day{day}.nc")
    with pytest.raises(InputError, match=r"day0\.nc.*a day or more apart.*accumulation"):
        score(f"{tmp_path}/day*.nc")
    assert not out.exists()
    score(tmp_path / "day0.nc")
    (tmp_path / "day0.nc").unlink()
    with pytest.raises(InputError, match="accumulation"):
        score(tmp_path / "day1.nc", append=True)
    assert score(f"{tmp_path}/day*.nc", append=True, accumulation="instant").fields == 3


@pytest.mark.parametrize("numbers", [[1, 2], [0, 1], [1, 0]])
def test_files_of_one_member_each(field, score, out, tiny, tmp_path, numbers):
    for number in numbers:
        field[:4].assign_coords(number=number).to_netcdf(tmp_path / f"member{number}.nc")
        summary = score(tmp_path / f"member{number}.nc", append=True)
    assert (summary.fields, summary.linked.cyclone_tracks) == (8, 2)
    assert_as_in_python(out, field[:4].expand_dims(member=sorted(numbers)), tiny)


@pytest.mark.parametrize(
    ("labels", "label"),
    [
        ([0, 1], lambda run, number: run.assign_coords(number=number)),
        (["r1i1p1f1", "r2i1p1f1"], lambda run, name: run.to_dataset().assign_attrs(variant_label=name)),
    ],
)
def test_a_first_run_becomes_a_member_when_others_join_it(field, score, out, tiny, tmp_path, labels, label):
    (folder := tmp_path / "runs").mkdir()
    label(field[:4], labels[0]).to_netcdf(folder / "first.nc")
    score(folder)
    assert_as_in_python(out, field[:4], tiny)
    label(field[:4], labels[1]).to_netcdf(folder / "second.nc")
    assert score(folder).linked.cyclone_tracks == 2
    assert_as_in_python(out, field[:4].expand_dims(member=labels), tiny)
    assert score(folder).fields_scored == 0


def test_a_label_in_some_files_of_one_run_does_not_break_it(files, field, score, out, tiny):
    field[4:8].expand_dims(member=[0]).to_netcdf(files / "b.nc")
    assert score(files).linked.cyclone_tracks == 1
    assert_as_in_python(out, field, tiny)


def test_a_small_file_needs_no_cluster(files, out, tiny):
    script = "import sys; from tcdetect.batch import score; score(*sys.argv[1:3], model=sys.argv[3]); "
    script += "print('distributed' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, files / "a.nc", out, tiny], text=True)
    assert printed.strip() == "False"
