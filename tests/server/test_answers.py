"""Good files get the command line's answer, in every format."""

import re
from base64 import b64decode
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image
from typer.testing import CliRunner

from tcdetect import find_detections, open_field
from tcdetect.cli import app
from tcdetect.lattice import scale_olr


def run_command(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--device", "cpu"], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def as_maps(content, folder):
    (folder / "answer.nc").write_bytes(content)
    return xr.load_dataset(folder / "answer.nc")


@pytest.fixture(scope="module")
def scored(small_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("scored")
    run_command("score", small_file, "--out", out)
    (maps,) = (out / "maps").glob("*.nc")
    return xr.load_dataset(maps), pd.read_csv(out / "detections.csv")


@pytest.fixture(scope="module")
def patches(small_file):
    olr = xr.load_dataarray(small_file).to_numpy()
    stack = np.stack([olr[0, 42:106, 45:109], olr[1, :64, :64], np.full((64, 64), np.nan, np.float32)])
    return xr.DataArray(stack, dims=("patch", "y", "x"), name="olr", attrs={"units": "W m-2"})


def test_maps_equal_the_command_lines_and_pythons(service, small_file, scored, detector, tmp_path):
    response = service.detect(small_file)
    assert response.headers["Content-Type"] == "application/x-netcdf"
    maps = as_maps(response.content, tmp_path)
    xr.testing.assert_equal(maps, scored[0])
    with open_field(small_file) as field:
        xr.testing.assert_identical(maps, detector.detect(field))


def test_json_has_the_rows_of_detections_csv(service, small_file, scored):
    answer = service.detect(small_file, format="json").json()
    assert len(scored[1]) > 0
    pd.testing.assert_frame_equal(pd.DataFrame(answer["detections"]), scored[1])
    assert answer["times"] == ["2000-09-01T00:00:00", "2000-09-01T01:00:00"]
    assert sum(answer["counts"].values()) == len(scored[1])
    assert "layers" not in answer


def test_the_file_can_be_the_body(service, small_file):
    # curl --data-binary sends this type.
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    response = service.client.post("/v1/detect?format=json", content=small_file.read_bytes(), headers=headers)
    assert response.json() == service.detect(small_file, format="json").json()


def test_geojson_has_a_point_for_each_detection(service, small_file, scored):
    features = service.detect(small_file, format="geojson").json()["features"]
    assert [each["geometry"]["coordinates"] for each in features] == scored[1][
        ["lon", "lat"]
    ].to_numpy().tolist()


def test_png_draws_the_step_asked_for(service, small_file):
    first, second = (service.detect(small_file, format="png", step=step).content for step in (0, 1))
    assert Image.open(BytesIO(second)).format == "PNG"
    assert first != second
    assert "from 0 to 1" in service.detect(small_file, format="png", step=2).json()["detail"]


def test_layers_and_members(service, small_file, detector, tmp_path):
    field = xr.load_dataarray(small_file)
    ensemble = xr.concat(
        [field, field[..., ::-1].assign_coords(lon=field.lon)], pd.Index([3, 7], name="member")
    )
    ensemble.to_netcdf(tmp_path / "ensemble.nc")
    answer = service.detect(tmp_path / "ensemble.nc", format="json", layers=True).json()
    expected = detector.detect(ensemble)
    assert answer["members"] == [3, 7]
    assert len(answer["layers"]) == 4
    assert [row["member"] for row in answer["detections"]] == find_detections(expected)["member"].tolist()
    xr.testing.assert_equal(as_maps(b64decode(answer["netcdf_base64"]), tmp_path), expected)


def test_a_field_without_time_or_storms(service, small_file, tmp_path):
    clear = xr.load_dataarray(small_file).isel(time=0, drop=True).clip(min=278)
    clear.assign_attrs(units="W m-2").to_netcdf(tmp_path / "clear.nc")
    answer = service.detect(tmp_path / "clear.nc", format="json").json()
    assert (answer["times"], answer["counts"]["cyclone"]) == ([None], 0)


def test_options_reach_the_reader(service, small_file, tmp_path):
    field = xr.load_dataarray(small_file)
    xr.Dataset({"a": field, "b": field}).to_netcdf(tmp_path / "two.nc")
    assert "?variable=" in service.detect(tmp_path / "two.nc").json()["detail"]
    assert as_maps(service.detect(tmp_path / "two.nc", variable="b").content, tmp_path).input_variable == "b"


def test_a_files_name_is_only_shown(service, small_file, tmp_path):
    files = {"file": ("../../elsewhere/olr.nc", small_file.read_bytes())}
    maps = as_maps(service.client.post("/v1/detect", files=files).content, tmp_path)
    assert maps.attrs["input"] == "olr.nc"
    assert str(service.scratch) not in str(maps.attrs)


def test_classify_equals_the_command_line(service, patches, tmp_path):
    patches.to_netcdf(tmp_path / "patches.nc")
    run_command("classify", tmp_path / "patches.nc", "--out", tmp_path / "patches.csv")
    content = (tmp_path / "patches.nc").read_bytes()
    assert service.client.post("/v1/classify", content=content).text == (tmp_path / "patches.csv").read_text()
    rows = service.client.post("/v1/classify?format=json", content=content).json()["patches"]
    assert [row["probability"] is None for row in rows] == [False, False, True]


def test_classify_takes_a_tiff(service, patches, detector):
    tiff = BytesIO()
    Image.fromarray(scale_olr(patches[0].to_numpy())).save(tiff, "TIFF")
    response = service.client.post("/v1/classify?format=json", files={"file": ("one.tif", tiff.getvalue())})
    (row,) = response.json()["patches"]
    assert row["patch"] == "one.tif"
    assert row["probability"] == pytest.approx(detector.score_patches(patches[:1].to_numpy())[0, 0], abs=1e-5)


def test_model_says_what_really_runs(service, detector):
    info = service.client.get("/v1/model").json()
    assert info["provider"] == "CPUExecutionProvider"
    assert info["manifest"] == detector.manifest.model_dump(mode="json")
    assert info["limits"]["max_upload_mb"] == 12


def test_docs_load_nothing_from_other_hosts(service):
    page = service.client.get("/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert "://" not in page
    assert {service.client.get(asset).status_code for asset in assets} == {200}
