import json
import re

import pytest
import typer
from typer.testing import CliRunner

from tcdetect import InputError, open_field
from tcdetect.cli.inspect import inspect
from tcdetect.fields import check_scorable

FILES = {
    "merg_2016080319_4km-pixel.nc4.nc4": (260.7, None),
    "hursat_b1_*": (178.1, None),
    "geavg.*": (271.4, "41.0°N to 51.0°N"),
    "*_mercator.nc": (268.1, None),
    "*_polar.nc": (243.7, None),
    "merg_2006091100_4km-pixel.nc": (229.5, "smaller than a window"),
    "wrf_d01_*": (229.8, "smaller than a window"),
    "met-accf-sl.nc": (201.0, "49.0°N to 60.0°N"),
    "rad-era5-cocip1.nc": (218.1, "1.25°"),
    "gfs.*": (224.9, "2.5°"),
    "nicole-gfs.*": (221.7, None),
    "ANN_MEAN.nc": (222.1, "1.87°"),
    "rlut_Amon_*": (219.6, "10°.*monthly"),
    "test_input_asm_*": (241.4, "17.5°"),
}


def run_inspect(*arguments):
    app = typer.Typer()
    app.command()(inspect)
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize("pattern", FILES)
def test_files_as_their_makers_wrote_them(real_data, pattern):
    mean, refusal = FILES[pattern]
    (path,) = (real_data / "formats").glob(pattern)
    report = json.loads(run_inspect(path, "--json").stdout)
    assert report["mean_olr"] == pytest.approx(mean, abs=0.06)
    assert report["scorable"] == (refusal is None)
    assert re.search(refusal or "^None$", str(report["reason"]))


def test_uncalibrated_counts_are_refused_even_if_called_kelvin(real_data):
    (path,) = (real_data / "formats").glob("MET9*")
    result = run_inspect(path, "--json")
    assert isinstance(result.exception, InputError)
    assert "not known to be OLR or a temperature" in json.loads(result.stdout)["reason"]
    with pytest.raises(InputError, match="implausible"):
        open_field(path, units="K")


def test_inspect_prints_the_conversion_and_the_verdict(real_data):
    text = run_inspect(real_data / "formats" / "met-accf-sl.nc").stdout
    assert re.search(r"ttr\n.*J m-2.*1 h.*201\.0 W m-2.*no\. No window fits", text, re.DOTALL)


def test_a_global_mosaic_is_scorable(real_data):
    with open_field(real_data / "fields" / "global-val.nc") as olr:
        check_scorable(olr, max_spacing_degrees=0.125, max_averaging_hours=0)
        assert olr.attrs["source"] == "global-val.nc"
