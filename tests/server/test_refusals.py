"""Bad requests get one problem that names the cause, and leave nothing behind."""

import gzip
import shutil
import sys

import h5py
import httpx
import numpy as np
import psutil
import pytest
import xarray as xr

from benchmarks.serving import KEY, write_hollow_field
from tcdetect.fields.synthetic import synthetic_field


@pytest.fixture
def refusal(service):
    def detail(response, status, cause):
        assert (response.status_code, response.headers["Content-Type"]) == (
            status,
            "application/problem+json",
        )
        problem = response.json()
        assert (problem["status"], problem["type"]) == (status, f"urn:tcdetect:problem:{cause}")
        assert problem["request_id"] == response.headers["X-Request-ID"]
        assert str(service.scratch) not in problem["detail"]
        assert not service.leftovers()
        return problem["detail"]

    return detail


@pytest.mark.parametrize("route", ["/v1/detect", "/v1/classify"])
@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda content: b"", "mine.nc is empty"),
        (lambda content: content[: len(content) // 2], "truncated"),
        (lambda content: b"time,lat,lon\n", "mine.nc is in an unknown format"),
        (lambda content: b"GRIB\0\0\0\2" + content[:500], "damaged"),
        (lambda content: b"II*\0" + content[:500], "mine.nc"),
    ],
)
def test_damaged_files(service, refusal, small_file, route, spoil, expected):
    response = service.client.post(route, files={"file": ("mine.nc", spoil(small_file.read_bytes()))})
    assert expected in refusal(response, 422, "bad-file")


def test_no_field_and_implausible_values(service, refusal, small_file, tmp_path):
    field = xr.load_dataarray(small_file)
    field.drop_attrs().rename("salinity").to_netcdf(tmp_path / "other.nc")
    field.copy(data=field.to_numpy() * 1e4).to_netcdf(tmp_path / "huge.nc")
    assert "salinity" in refusal(service.detect(tmp_path / "other.nc"), 422, "bad-file")
    assert "?units=" in refusal(service.detect(tmp_path / "huge.nc"), 422, "bad-file")


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((1, 250_000, 400_000), "100,000,000,000 cells"), ((10**7, 100, 100), "10,000,000 steps")],
)
def test_declared_sizes(service, refusal, tmp_path, shape, expected):
    hollow = write_hollow_field(tmp_path / "hollow.nc", *shape)
    assert expected in refusal(service.detect(hollow), 413, "too-large")


def test_a_coarse_field_of_too_many_windows(service, refusal, tmp_path):
    synthetic_field(south_north_west_east=(-50, 50, 0, 360), spacing=0.5, steps=2).to_netcdf(
        tmp_path / "globe.nc"
    )
    assert "2 steps of 25,920 windows" in refusal(service.detect(tmp_path / "globe.nc"), 413, "too-large")


def test_too_many_patches(service, refusal):
    stack = xr.DataArray(np.full((11, 64, 64), 280.0), dims=("patch", "y", "x"), name="olr")
    content = bytes(stack.assign_attrs(units="W m-2").to_netcdf(engine="scipy"))
    assert "11 patches" in refusal(service.client.post("/v1/classify", content=content), 413, "too-large")


def test_a_chunk_too_large_to_inflate(service, refusal, tmp_path):
    with h5py.File(tmp_path / "chunk.nc", "w") as file:
        file.create_dataset("olr", (99, 99), "f4", maxshape=(None, None), chunks=(9000, 9000), compression=1)
    assert "chunks of 324 MB" in refusal(service.detect(tmp_path / "chunk.nc"), 413, "too-large")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a worker's memory")
def test_a_workers_memory_is_bounded(service, small_file):
    service.detect(small_file, "bounded")
    worker = psutil.Process(service.wait_for_log("started", request_id="bounded")["worker"])
    assert 0 < worker.rlimit(psutil.RLIMIT_DATA)[1] <= worker.memory_info().data + 700e6


@pytest.mark.parametrize("declared", [True, False])
def test_too_many_bytes(service, refusal, declared):
    chunks = [bytes(10**6)] * 13
    response = service.client.post("/v1/detect", content=b"".join(chunks) if declared else iter(chunks))
    assert "the limit is 12 MB" in refusal(response, 413, "too-large")


def link(file, target):
    file["more"] = h5py.ExternalLink(target, "olr")


def nested_link(file, target):
    link(file.create_group("a/b"), target)


def storage(file, target):
    file.create_dataset("more", (100,), "u1", external=[(target, 0, 100)])


def virtual(file, target):
    layout = h5py.VirtualLayout(file["olr"].shape, "f4")
    layout[:] = h5py.VirtualSource(target, "olr", file["olr"].shape)
    file.create_virtual_dataset("more", layout)


@pytest.mark.parametrize("point", [link, nested_link, storage, virtual])
def test_files_that_point_to_other_files(service, refusal, small_file, tmp_path, point):
    with h5py.File(shutil.copy(small_file, tmp_path / "pointing.nc"), "a") as file:
        point(file, str(small_file))
    assert "must hold all its own data" in refusal(service.detect(tmp_path / "pointing.nc"), 422, "bad-file")


def test_a_compressed_upload_is_inflated_within_the_limit_and_screened(
    service, refusal, small_file, tmp_path
):
    def post(content):
        return service.client.post("/v1/detect", content=gzip.compress(content))

    assert post(small_file.read_bytes()).status_code == 200
    assert "more than 12 MB" in refusal(post(bytes(13 * 10**6)), 413, "too-large")
    with h5py.File(pointing := shutil.copy(small_file, tmp_path / "pointing.nc"), "a") as file:
        link(file, str(small_file))
    assert "must hold all its own data" in refusal(post(pointing.read_bytes()), 422, "bad-file")
    assert "compressed twice" in refusal(post(gzip.compress(pointing.read_bytes())), 422, "bad-file")


def test_a_path_as_the_body_is_not_opened(service, refusal, small_file):
    response = service.client.post("/v1/detect", content=str(small_file))
    assert "unknown format" in refusal(response, 422, "bad-file")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"params": {"format": "xml"}}, "format"),
        ({"params": {"varaible": "olr"}}, "varaible"),
        ({"files": {"upload": b"x"}}, "field 'file'"),
        ({"files": [("file", b"x"), ("file", b"y")]}, "field 'file'"),
        ({"files": {"file": b"x"}, "data": {"units": "K"}}, "options in the URL"),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, "boundary"),
        (
            {"content": b"xxxx", "headers": {"Content-Type": "multipart/form-data; boundary=b"}},
            "cannot be read",
        ),
    ],
)
def test_malformed_requests(service, refusal, arguments, expected):
    assert expected in refusal(service.client.post("/v1/detect", **arguments), 400, "bad-request")


def test_unknown_routes_and_methods(service, refusal):
    refusal(service.client.get("/v2/detect"), 404, "not-found")
    response = service.client.get("/v1/detect")
    refusal(response, 405, "wrong-method")
    assert response.headers["Allow"] == "POST"


def test_the_key_guards_v1_alone_and_stays_out_of_the_log(service, refusal):
    with httpx.Client(base_url=service.url, trust_env=False) as stranger:
        for path, operations in stranger.get("/openapi.json").json()["paths"].items():
            for method in operations:
                assert stranger.request(method, path).status_code == (401 if path.startswith("/v1/") else 200)
        assert stranger.get("/").status_code == 200
        assert stranger.get("/v1/model", headers={"X-API-Key": KEY}).status_code == 200
        for headers in ({"Authorization": f"Bearer {KEY}x"}, {"X-API-Key": "clé".encode()}):
            assert "wrong" in refusal(stranger.get("/v1/model", headers=headers), 401, "bad-key")
        stranger.get(f"/{KEY}")
        stranger.get("/v1/model", params={"key": KEY}, headers={"X-Request-ID": "last"})
    service.wait_for_log("answered", request_id="last")
    assert KEY not in service.log_file.read_text() + service.client.get("/metrics").text


def test_a_request_id_is_kept_only_if_it_is_plain(service):
    def answered_as(given):
        return service.client.get("/v1/model", headers={"X-Request-ID": given}).headers["X-Request-ID"]

    assert answered_as("feed-42.a") == "feed-42.a"
    assert answered_as('<b>"').isalnum()
