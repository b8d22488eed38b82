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


@pytest.mark.parametrize(
    ("name", "kind"),
    [("page.css", "text/css"), ("icon.svg", "image/svg+xml"), ("coastlines.json", "application/json")],
)
def test_a_file_has_its_media_type_and_the_pages_headers(client, name, kind):
    headers, page = client.get(f"/static/{name}").headers, client.get("/").headers
    assert headers["Content-Type"].startswith(kind)
    for header in ("Content-Security-Policy", "Cache-Control", "Referrer-Policy", "X-Content-Type-Options"):
        assert headers[header] == page[header]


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
