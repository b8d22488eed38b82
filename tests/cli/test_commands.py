"""The `tcdetect` command, as a user runs it."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tcdetect import find_detections, open_field
from tcdetect.cli import main
from tcdetect.fields.synthetic import DEMO_STORMS, synthetic_field
from tcdetect.inference.bundle import Bundle


@pytest.fixture
def tcdetect(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tcdetect", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_help_loads_no_numerical_library():
    code = "import sys, tcdetect.cli; print({'numpy', 'pandas', 'onnxruntime', 'fastapi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_score_gives_pythons_numbers(tcdetect, detector, demo_file):
    status, out, _ = tcdetect("score", demo_file, "--out", "out", "--device", "cpu")
    assert (status, "on cpu" in out) == (0, True)
    with open_field(demo_file) as field:
        maps = detector.detect(field)
    xr.testing.assert_allclose(xr.load_dataset("out/maps/synthetic.nc"), maps, atol=1e-6)
    table = pd.read_csv("out/detections.csv", parse_dates=["time"])
    pd.testing.assert_frame_equal(table, find_detections(maps), check_dtype=False)


def rewritten(change):
    return lambda path, good: change(xr.load_dataset(good)).to_netcdf(path)


BAD_FILES = {
    "is empty": lambda path, good: path.touch(),
    "truncated": lambda path, good: path.write_bytes(good.read_bytes()[:50_000]),
    "expected NetCDF": lambda path, good: path.write_text("time,lat,lon\n"),
    "No OLR": rewritten(lambda data: data.drop_attrs().rename(olr="rain")),
    "implausible": rewritten(lambda data: data.assign(olr=data["olr"].copy(data=data["olr"].values * 40))),
}


@pytest.mark.parametrize("command", ["score", "classify"])
@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_one_message_and_leaves_nothing(tcdetect, demo_file, tmp_path, command, cause):
    BAD_FILES[cause](tmp_path / "bad.nc", demo_file)
    status, _, error = tcdetect(command, "bad.nc", "--out", "out")
    assert (status, error.count("Error")) == (2, 1)
    assert cause in error or (command, cause) == ("classify", "implausible")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.nc"]


def test_a_bad_last_step_costs_that_step_only(tcdetect, tmp_path):
    field = synthetic_field(steps=3)
    field[-1] *= 40
    field.to_netcdf("late.nc")
    assert tcdetect("score", "late.nc", "--out", "out")[0] == 0
    assert pd.read_csv("out/detections.csv")["time"].nunique() == 2


@pytest.mark.parametrize(
    ("option", "cause"), [("--model=damaged", "checksum"), ("--device=cuda:99", "CUDA was asked for")]
)
def test_a_damaged_bundle_or_a_missing_gpu_leaves_nothing(tcdetect, demo_file, tmp_path, option, cause):
    Bundle.load().save(tmp_path / "damaged")
    (tmp_path / "damaged" / "model.onnx").write_bytes(Bundle.load().graph[:-1])
    status, _, error = tcdetect("score", demo_file, "--out", "out", option)
    assert (status, cause in error) == (2, True)
    assert not (tmp_path / "out").exists()


def test_classify_keeps_names_as_text(tcdetect):
    olr = (("patch", "y", "x"), np.full((2, 64, 64), 280.0), {"units": "W m-2"})
    xr.Dataset({"olr": olr}, {"patch": ["=1+1", "plain"]}).to_netcdf("patches.nc")
    assert tcdetect("classify", "patches.nc", "--out", "patches.csv")[0] == 0
    assert tcdetect("classify", "patches.nc", "--out", "patches.tsv")[0] == 0
    assert pd.read_csv("patches.tsv", sep="\t", header=None)[1].isin([0, 1]).all()
    table = pd.read_csv("patches.csv")
    assert table[["patch", "detected"]].values.tolist() == [["'=1+1", 0], ["plain", 0]]


def test_calibrate_never_replaces_a_bundle(tcdetect, demo_file, tmp_path):
    Bundle.load().save(tmp_path / "mine")
    status, _, error = tcdetect("calibrate", demo_file, "--out", "mine")
    assert (status, "is not empty" in error) == (2, True)


def test_scoring_never_imports_torch(demo_file, tmp_path):
    shutil.copy(demo_file, tmp_path / "field.nc")
    code = "import sys, tcdetect.batch as b; b.score('field.nc', 'out'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "False"


def test_every_command_tells_what_it_read_and_what_an_option_overruled(tmp_path):
    field = synthetic_field(steps=6).assign_attrs(units="K")
    field.to_netcdf(tmp_path / "field.nc")
    field[:, :64, :64].rename(time="patch", lat="y", lon="x").drop_vars(["patch", "y", "x"]).to_netcdf(
        tmp_path / "patches.nc"
    )
    fixes = [
        (number, time, *storm.after(6 * step), 60)
        for number, storm in enumerate(DEMO_STORMS)
        for step, time in enumerate(field["time"].values)
    ]
    pd.DataFrame(fixes, columns=["id", "time", "lat", "lon", "wind"]).to_csv(
        tmp_path / "best.csv", index=False
    )
    scoring = "--model fast --units 'W m-2'"
    shown = {
        f"score field.nc --out run {scoring}": "Read olr in W m-2.",
        f"classify patches.nc --out patches.csv {scoring}": "Read olr in W m-2.",
        f"plot field.nc --out map.svg {scoring}": "Wrote",
        "plot run --kind tracks --out tracks.svg": "Wrote",
        "evaluate run --tracks best.csv --json": '"input_units": "W m-2"',
        f"calibrate field.nc --tracks best.csv --min-storms 2 --out mine {scoring}": "Wrote",
    }
    # In a process of their own, since pytest takes the warnings of this one.
    code = """
import contextlib, shlex, sys
from tcdetect.cli import main
for line in sys.argv[1:]:
    sys.argv[1:] = shlex.split(line)
    with contextlib.suppress(SystemExit):
        main()
    print("@@")
"""
    command = [sys.executable, "-u", "-c", code, *shown]
    printed = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True)
    for expected, text in zip(shown.values(), printed.split("@@")[:-1], strict=True):
        assert expected in text and "⟦" not in text
        assert re.search("^Warning: .*as asked, but the file says K", text, re.MULTILINE), text
    assert all("Read olr in W m-2" in (tmp_path / name).read_text() for name in ("map.svg", "tracks.svg"))


def test_score_works_with_standard_error_closed(demo_file, tmp_path):
    command = [sys.executable, "-c", "from tcdetect.cli import main; main()", "score", demo_file]
    subprocess.run(
        [*command, "--out", tmp_path, "--model", "fast"], preexec_fn=lambda: os.close(2), check=True
    )
    assert (tmp_path / "tracks.csv").exists()


def test_a_small_job_imports_no_library_that_it_does_not_use(tmp_path):
    """xarray still knows the arrays of one that is imported later."""
    synthetic_field(steps=1).to_netcdf(tmp_path / "field.nc")
    code = """
import sys
from tcdetect.cli import app
app("score field.nc --out run --model fast".split(), standalone_mode=False)
print({"dask.array", "distributed", "pint", "scipy.ndimage", "rich.progress", "h5py"} & set(sys.modules))
import dask.array, numpy, xarray
print(xarray.Variable("x", dask.array.from_array(numpy.ma.masked_equal([1.0, 2.0], 2))).to_numpy())
"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.splitlines()[-2:] == ["set()", "[ 1. nan]"]
