"""An output folder of release 0.1.0 opens whole, and goes on.

That release scored `first.nc` and `second.nc` of `format-1/scored/olr` into `run`, with the tiny `bundle`.
The fields are generated: one drawn storm, with the west of the fifth step missing.
"""

import json
import os
import shutil
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tcdetect import InputError
from tcdetect.batch import OutputFolder, score
from tcdetect.inference import bundle

pytestmark = pytest.mark.filterwarnings("ignore::tcdetect.errors.InputWarning")

STORED = Path(__file__).parent / "format-1" / "scored"


@pytest.fixture
def stored(tmp_path):
    """A copy, as if it had been scored where it now lies. The record has paths, which also name its work."""
    copy = shutil.copytree(STORED, tmp_path.resolve() / "scored")
    record = json.loads((copy / "run" / "tcdetect.json").read_text())
    fingerprint = record["settings"]["model_fingerprint"]
    for entry in record["inputs"]:
        rest = f"{entry['signature']} {fingerprint} variable=None units=None accumulation=None"
        paths = (entry["path"], copy / entry["path"])
        old, new = (
            copy / "run/.tcdetect" / sha256(f"{path} {rest}".encode()).hexdigest()[:20] for path in paths
        )
        old.rename(new)
        entry["path"] = str(paths[1])
        os.utime(entry["path"], (1e9, 1e9))
    (copy / "run" / "tcdetect.json").write_text(json.dumps(record))
    (copy / "olr" / "later.nc").rename(copy / "later.nc")
    return copy


def test_it_opens_whole():
    folder = OutputFolder(STORED / "run")
    for table, name in ((folder.detections(), "detections.csv"), (folder.tracks(), "tracks.csv")):
        written = pd.read_csv(STORED / "run" / name, parse_dates=["time"])
        pd.testing.assert_frame_equal(table[list(written)], written, check_dtype=False)
    with folder.maps() as maps:
        shares = maps["scored_fraction"].compute()
        np.testing.assert_array_equal(shares["time"], folder.times())
        assert (shares == 1).values.tolist() == [True] * 4 + [False, True]
        assert shares[4] == np.float32(maps["probability"][4].notnull().mean().values)


def test_it_resumes_with_its_bundle_and_then_keeps_a_copy(stored):
    run, before = stored / "run", OutputFolder(STORED / "run")
    with pytest.raises(InputError, match=r"model tiny \(07f1a8f5\).*give `model` that bundle's folder"):
        score(stored / "olr", run)
    summary = score(stored / "olr", run, model=stored / "bundle")
    assert (summary.fields, summary.fields_scored) == (6, 0)
    with before.maps() as maps:
        assert summary.scored_fraction == pytest.approx(float(maps["scored_fraction"].mean()))
        assert summary.variables == [(maps.attrs["input_variable"], None)]
    assert json.loads((run / "tcdetect.json").read_text())["format_version"] == 2
    pd.testing.assert_frame_equal(OutputFolder(run).tracks(), before.tracks())
    shutil.rmtree(stored / "bundle")
    assert score(stored / "later.nc", run, append=True).fields == 9


def test_it_grows_with_a_bundle_that_is_still_shipped(stored, monkeypatch):
    monkeypatch.setattr(bundle, "_SHIPPED", stored)
    shutil.rmtree(stored / "olr")
    summary = score(stored / "later.nc", stored / "run", append=True)
    assert (summary.fields, summary.fields_scored, summary.linked.cyclone_tracks) == (9, 3, 1)
    folder = OutputFolder(stored / "run")
    assert len(folder.tracks()) == 9
    with folder.maps() as maps:
        assert maps["probability"].dims == ("time", "lat", "lon")
        assert summary.scored_fraction == pytest.approx(float(maps["scored_fraction"].mean()))


def test_a_run_that_was_stopped_scores_only_the_rest(stored):
    run = stored / "run"
    record = json.loads((run / "tcdetect.json").read_text())
    record["finished"], record["inputs"][1]["map_bytes"] = False, None
    (run / "tcdetect.json").write_text(json.dumps(record))
    (last,) = run.glob(".tcdetect/*/1.npz")
    (run / "maps" / "second.part00001.nc").rename(last.with_name("0.maps"))
    for path in (last, run / "maps" / "second.part00002.nc", *run.glob("*.csv")):
        path.unlink()
    assert score(stored / "olr", run, model=stored / "bundle").fields_scored == 2
    with OutputFolder(run).maps() as maps:
        assert maps["probability"].sizes.keys() == {"time", "lat", "lon"}
        assert maps.sizes["time"] == len(OutputFolder(run).tracks()) == 6


def test_a_damaged_map_is_scored_again(stored):
    path = stored / "run" / "maps" / "first.nc"
    path.write_bytes(path.read_bytes()[:20_000].ljust(path.stat().st_size, b"\0"))
    assert score(stored / "olr", stored / "run", model=stored / "bundle").fields_scored == 2
