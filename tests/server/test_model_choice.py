import pytest
import xarray as xr

from benchmarks.serving import running_service
from tcdetect.fields.synthetic import synthetic_field
from tcdetect.products import Feed


@pytest.fixture(scope="module")
def daily_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("daily") / "daily.nc"
    olr = synthetic_field(south_north_west_east=(8, 26, 124, 144), spacing=1, steps=2, step_hours=24)
    olr.assign_attrs(cell_methods="time: mean").to_netcdf(path)
    return path


def test_the_default_service_chooses_for_each_file_and_says_so(tmp_path, small_file, daily_file, detector):
    with running_service(tmp_path, "--device", "cpu", "--threads", 1, "--workers", 1) as service:
        for path, model in ((daily_file, "daily"), (small_file, "ensemble")):
            for format_name in ("json", "geojson"):
                assert service.detect(path, format=format_name).json()["model"] == model
            answer = service.detect(path)
            assert answer.headers["X-Tcdetect-Model"] == model
            assert service.metric("tcdetect_answers_total", model=model) == 3
            (tmp_path / "maps.nc").write_bytes(answer.content)
            maps = xr.load_dataset(tmp_path / "maps.nc")
            assert maps.attrs["model"] == model
            xr.testing.assert_allclose(maps, detector.detect(xr.load_dataarray(path)), atol=1e-3)
        info = service.client.get("/v1/model").json()
        assert (info["name"], info["fallback"]["name"]) == ("ensemble", "daily")


def test_a_service_with_a_named_model_refuses_and_names_daily(service, daily_file):
    answer = service.detect(daily_file)
    assert answer.status_code == 422
    assert "model daily" in answer.json()["detail"]


def test_a_feed_keeps_the_bundle_that_its_first_file_needs(tmp_path, small_file, daily_file):
    def post(name, path):
        return service.client.post(f"/v1/feeds/{name}", files={"file": (path.name, path.read_bytes())})

    with running_service(tmp_path, "--threads", 1, "--workers", 1, "--feeds", tmp_path / "feeds") as service:
        assert post("fine", small_file).json()["model"] == "ensemble"
        assert "model daily" in post("fine", daily_file).json()["detail"]
        assert [post("coarse", path).json()["model"] for path in (daily_file, small_file)] == ["daily"] * 2
    with Feed(tmp_path / "own") as feed:
        assert (feed.add(daily_file), feed.storms().model) == (2, "daily")
