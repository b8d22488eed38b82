"""Without a key, the service is for this machine's programs and its own page, and not for other sites."""

import httpx
import pytest

from benchmarks.serving import running_service
from benchmarks.tiny_bundle import save_tiny_bundle

OWN = [
    {},
    {"Host": "[::1]:8000"},
    {"Host": "localhost:8000", "Origin": "http://localhost:8000"},
    {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"},
]
OTHER_SITES = [
    {"Origin": "https://other.example", "Sec-Fetch-Site": "cross-site"},
    {"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"},
    {"Origin": "http://other.example"},
    {"Origin": "null"},
]
OTHER_NAME = {"Host": "other.example:8000", "Origin": "http://other.example:8000"}


@pytest.mark.parametrize(("flags", "by_another_name"), [([], 403), (["--no-auth"], 200)])
def test_other_sites_are_refused(tmp_path, small_file, flags, by_another_name):
    flags = ["--model", save_tiny_bundle(tmp_path / "tiny"), "--workers", 1, *flags]
    with (
        running_service(tmp_path, *flags, TCDETECT_API_KEY="") as service,
        httpx.Client(base_url=service.url, timeout=None, trust_env=False) as client,
    ):

        def status(headers):
            return client.post("/v1/detect", content=small_file.read_bytes(), headers=headers).status_code

        assert list(map(status, OWN)) == [200] * len(OWN)
        assert list(map(status, OTHER_SITES)) == [403] * len(OTHER_SITES)
        assert status(OTHER_NAME) == by_another_name
        problem = client.post("/v1/reload", headers=OTHER_SITES[0]).json()
        assert problem["type"] == "urn:tcdetect:problem:other-site"
        assert client.get("/healthz", headers=OTHER_NAME).status_code == 200
