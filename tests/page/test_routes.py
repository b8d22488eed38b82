import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from tcdetect import open_field
from tcdetect.server.page import mount_page


@pytest.fixture(scope="module")
def client():
    app = FastAPI()
    mount_page(app)
    return TestClient(app)


def test_the_policy_allows_only_the_service_itself(client):
    directives = [part.split() for part in client.get("/").headers["Content-Security-Policy"].split(";")]
    assert ["default-src", "'none'"] in directives
    assert {source for _, *sources in directives for source in sources} == {
        "'none'",
        "'self'",
        "data:",
        "'script'",
    }


def test_only_the_pages_own_files_are_served_and_none_is_in_the_api(client):
    assert client.get("/static/main.js").headers["Content-Type"].startswith("text/javascript")
    assert client.get("/static/page.py").status_code == 404
    assert client.get("/openapi.json").json()["paths"] == {}


def test_the_sample_is_classic_netcdf_that_says_it_is_synthetic(client, tmp_path):
    content = client.get("/static/synthetic-sample.nc").content
    assert content.startswith(b"CDF")
    assert b"Synthetic" in content
    (tmp_path / "sample.nc").write_bytes(content)
    with open_field(tmp_path / "sample.nc") as olr:
        assert 80 < olr.min() < 110 < 270 < olr.max() < 300
