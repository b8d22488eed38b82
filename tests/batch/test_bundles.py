"""A folder goes on with its own bundle."""

import shutil

import pytest
import xarray as xr

from benchmarks.tiny_bundle import save_tiny_bundle
from tcdetect import InputError
from tcdetect.batch import OutputFolder
from tcdetect.inference import bundle
from tcdetect.inference.bundle import Bundle


@pytest.fixture
def ship(tmp_path, monkeypatch):
    """Ships the tiny bundle as `ensemble`. With a threshold of 0.999 it finds no cyclone."""

    def ship(threshold):
        tiny = Bundle.load(save_tiny_bundle(tmp_path / "made", threshold))
        named = Bundle(tiny.manifest.model_copy(update={"name": "ensemble"}), tiny.graph)
        named.save(tmp_path / "shipped" / "ensemble")
        return tmp_path / "shipped" / "ensemble"

    monkeypatch.setattr(bundle, "_SHIPPED", tmp_path / "shipped")
    return ship


@pytest.mark.parametrize("model", [None, "ensemble"])
def test_it_goes_on_after_an_upgrade_and_says_how_not_to(files, score, out, ship, model):
    ship(0.5)
    assert not score(files / "c.nc", model=model).notes
    ship(0.999)
    summary = score(files, model=model)
    assert (summary.fields_scored, summary.cyclone_detections) == (8, 12)
    assert "has changed" in summary.notes[0] and "model='ensemble' with `overwrite`" in summary.notes[0]
    assert score(files / "a.nc", model=model, append=True, overwrite=True).cyclone_detections == 12
    summary = score(files, model=model, overwrite=True)
    assert (summary.fields_scored, summary.cyclone_detections, summary.notes) == (12, 0, [])
    assert len(list(out.glob(".tcdetect/model-*"))) == 1


def test_a_users_bundle_is_not_taken_for_a_shipped_one_of_its_name(files, score, ship, tmp_path):
    own = shutil.copytree(ship(0.5), tmp_path / "own")
    ship(0.999)
    score(files / "c.nc", model=own)
    shutil.rmtree(own)
    with pytest.raises(InputError, match="was made with the model ensemble"):
        score(files, model="ensemble")
    summary = score(files, model=None)
    assert (summary.cyclone_detections, summary.notes) == (12, [])


def test_a_damaged_copy_is_mended_while_it_can_be(files, score, out, ship):
    ship(0.5)
    score(files / "c.nc", model=None)
    (graph,) = out.glob(".tcdetect/model-*/model.onnx")
    graph.write_bytes(b"")
    score(files / "c.nc", model=None)
    ship(0.999)
    assert score(files, model=None).cyclone_detections == 12
    graph.write_bytes(b"")
    with pytest.raises(InputError, match="no sound copy"):
        score(files, model=None)


def test_maps_join_where_only_some_have_a_variable(files, score, out):
    score(files)
    later = xr.load_dataset(out / "maps" / "a.nc")
    later.assign(wind=later["probability"] + 40).to_netcdf(out / "maps" / "a.nc")
    with OutputFolder(out).maps() as maps:
        assert maps["wind"].notnull().all(("lat", "lon")).values.tolist() == [False] * 8 + [True] * 4
