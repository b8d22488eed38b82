import socket
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from benchmarks.serving import KEY, TCDETECT
from tcdetect.cli import app
from tcdetect.errors import InputError
from tcdetect.lattice import Region
from tcdetect.server import listener
from tcdetect.server.settings import RequestLimits, ServerSettings


@pytest.fixture
def settings_from(monkeypatch):
    """What `tcdetect serve` would run with. Nothing listens."""
    seen = []
    monkeypatch.setattr(listener, "run_server", seen.append)

    def parse(*flags, **variables):
        CliRunner().invoke(app, ["serve", *map(str, flags)], env=variables, catch_exceptions=False)
        return seen.pop()

    return parse


def test_the_default_is_loopback(settings_from):
    assert settings_from() == ServerSettings(host="127.0.0.1")


def test_flags_outrank_variables(settings_from):
    settings = settings_from("--queue", 2, TCDETECT_QUEUE="5", TCDETECT_MODEL="fast", TCDETECT_MAX_STEPS="7")
    assert settings == ServerSettings(queue=2, model="fast", max_steps=7)
    assert settings.limits == RequestLimits(max_steps=7)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "node.example"])
def test_other_addresses_need_a_key_or_an_explicit_choice(settings_from, host):
    for variables in ({}, {"TCDETECT_API_KEY": ""}, {"TCDETECT_NO_AUTH": "false"}):
        with pytest.raises(InputError, match="needs an API key"):
            settings_from("--host", host, **variables)
    assert settings_from("--host", host, TCDETECT_NO_AUTH="true").api_key is None
    assert settings_from("--host", host, TCDETECT_API_KEY=KEY).api_key == KEY


def test_a_key_file(settings_from, tmp_path):
    (tmp_path / "key").write_text(KEY + "\n")
    settings = settings_from("--api-key-file", tmp_path / "key")
    assert settings.api_key == KEY
    assert KEY not in repr(settings)
    (tmp_path / "key").write_text("\n")
    with pytest.raises(InputError, match="16 or more"):
        settings_from("--api-key-file", tmp_path / "key")


def test_a_bad_value_names_its_flag_and_variable(settings_from):
    with pytest.raises(InputError, match="TCDETECT_PORT cannot be '70000'") as refusal:
        settings_from("--port", 70_000)
    assert refusal.value.options == ["port"]
    with pytest.raises(InputError, match="TCDETECT_MAX_STEPS cannot be 'many'"):
        settings_from(TCDETECT_MAX_STEPS="many")


def test_the_general_help_does_not_wait_for_pydantic():
    command = [sys.executable, "-X", "importtime", TCDETECT, "--help"]
    assert "pydantic" not in subprocess.run(command, capture_output=True, text=True, check=True).stderr


def test_a_key_and_no_auth_contradict():
    with pytest.raises(InputError, match="one or the other"):
        ServerSettings(api_key=KEY, no_auth=True)


def test_the_limits_admit_a_4_km_globe_and_a_day_of_hourly_globes():
    globe, limits = Region.inside(-90, 90, 0, 360), RequestLimits()
    mosaic_cells, day_cells = 10_019 * 5_010, 25 * 2560 * 1280
    assert mosaic_cells <= limits.max_cells
    assert limits.max_steps >= 25
    assert 25 * globe.rows * globe.columns <= limits.max_windows
    assert 4 * max(2 * mosaic_cells, day_cells) <= limits.max_upload_mb * 10**6


def test_a_port_in_use_is_one_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [TCDETECT, "serve", "--port", str(taken.getsockname()[1])]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2
    assert result.stderr.startswith("Error: Cannot listen on 127.0.0.1")
