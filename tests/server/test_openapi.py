"""The service against its own OpenAPI document."""

import subprocess

import pytest
import schemathesis

from benchmarks.serving import KEY, TCDETECT

# No schema can say that bytes must be NetCDF, so 422 is a right answer to what Schemathesis thinks valid.
# Nor can one say which feeds exist.
CONFIG = """
[checks.positive_data_acceptance]
expected-statuses = ["200", "404", "422"]
"""


def test_schemathesis_finds_no_fault(service, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    command = [TCDETECT.with_name("schemathesis"), "run", f"{service.url}/openapi.json", "--checks", "all"]
    command += ["--header", f"Authorization: Bearer {KEY}", "--max-examples", "10", "--seed", "1"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("query", [{"format": "json", "layers": True}, {"format": "geojson"}])
def test_real_answers_follow_the_document(service, small_file, query):
    operation = schemathesis.openapi.from_url(f"{service.url}/openapi.json")["/v1/detect"]["POST"]
    response = service.client.post("/v1/detect", params=query, content=small_file.read_bytes())
    assert operation.is_valid_response(response.raise_for_status())
