from urllib.parse import unquote

import numpy as np
import pytest

from tcdetect.fields.synthetic import synthetic_field


@pytest.fixture
def field():
    return synthetic_field(south_north_west_east=(8, 26, 125, 143), steps=2)


@pytest.mark.parametrize("form", ["json", "geojson"])
def test_an_answer_accounts_for_every_step(service, field, tmp_path, form):
    field[1] = -999
    field.rename("雲\u2028olr").to_netcdf(tmp_path / "olr.nc")
    answer = service.detect(tmp_path / "olr.nc", format=form)
    body = answer.json()
    assert (body["scored_fraction"], body["variable"], body["units"]) == ([1, 0], "雲\u2028olr", "W m-2")
    assert "2000-09-01T06:00:00" in body["warnings"][0]
    assert unquote(answer.headers["X-Tcdetect-Warnings"]) == " ".join(body["warnings"])
    assert answer.headers["X-Tcdetect-Scored-Fraction"] == "0.5"


def test_a_sound_file_has_no_warning(service, small_file):
    sound = service.detect(small_file)
    assert "X-Tcdetect-Warnings" not in sound.headers
    assert (sound.headers["X-Tcdetect-Variable"], sound.headers["X-Tcdetect-Units"]) == ("olr", "W m-2")


def test_an_empty_field_is_refused_and_monitored(service, field, tmp_path):
    (field * np.nan).to_netcdf(tmp_path / "olr.nc")
    before = service.metric("tcdetect_scored_fraction_bucket", le="0.0")
    answer = service.detect(tmp_path / "olr.nc")
    assert answer.status_code == 422
    assert "missing" in answer.json()["detail"]
    assert service.metric("tcdetect_scored_fraction_bucket", le="0.0") == before + 2
