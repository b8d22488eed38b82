import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from PIL import Image
from typer.testing import CliRunner

from tcdetect import InputError, open_field
from tcdetect.fields.synthetic import synthetic_field
from tcdetect_training.cli import app
from tcdetect_training.data import patches, shards
from tcdetect_training.data.samples import load_prepared
from tcdetect_training.export.bundles import export_bundle
from tcdetect_training.fit.loop import fit_member
from tcdetect_training.recipes import Recipe


def write_tiffs(folder, count):
    """Half are positive, and the first of those has too large a gap."""
    for label, name in enumerate(("nonTC", "TC")):
        (folder / name).mkdir(parents=True)
        for index in range(count // 2):
            image = np.full((64, 64), 0.1 + 0.7 * label, np.float32)
            image[:8] += np.nan if label and not index else 0.1
            Image.fromarray(image).save(folder / name / f"{index}.tif")


def test_the_competitions_folders_alone_make_a_bundle(tmp_path):
    for split in ("train", "val"):
        write_tiffs(tmp_path / split, 8)
    (tiffs,) = shards.prepare(tmp_path)
    assert (len(tiffs.positives), tiffs.negatives.sum()) == (3, 4)
    np.testing.assert_allclose(tiffs.images[tiffs.positives["image"], 30], 0.8, atol=1e-6)
    recipe = Recipe(hard_negative_ratios=[0], widths=(4, 4, 4, 4), steps=2, bfloat16=False, views="single")
    list(fit_member([tiffs], recipe, 0, tmp_path / "run", torch.device("cpu")))
    manifest = export_bundle(tmp_path / "run", tmp_path, "tiffs", print).manifest
    assert manifest.thresholds.cyclone_probability == 1
    assert manifest.validation["val"]["positives"] == 3


def test_images_are_never_all_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_PIXELS", 10 * 64**2)
    write_tiffs(tmp_path / "train", 300)
    tracemalloc.start()
    for shard in shards.prepare(tmp_path):
        shard.save(tmp_path / "prepared")
    loaded = load_prepared(tmp_path / "prepared")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < sum(shard.images.nbytes for shard in loaded) / 2
    np.testing.assert_array_equal(loaded[-2].images, shard.images)


def test_shards_teach_what_whole_files_do(data, samples, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_PIXELS", 2 * 128**2)
    parted = list(shards.prepare(data))
    for whole in samples:
        parts = [shard for shard in parted if shard.source == whole.source]
        assert len(parts) == 2
        np.testing.assert_array_equal(np.concatenate([part.negatives for part in parts]), whole.negatives)
        positives = np.concatenate([part.images[part.positives["image"]] for part in parts])
        np.testing.assert_array_equal(positives, whole.images[whole.positives["image"]])


def test_a_storm_in_a_gap_is_no_positive(data, tmp_path):
    field = xr.load_dataarray(data / "fields" / "whole-train.nc")
    field[0, 80:112, 80:112] = np.nan
    (tmp_path / "fields").mkdir()
    field.to_netcdf(tmp_path / "fields" / "gap-train.nc")
    (tmp_path / "tracks.csv").write_text((data / "tracks.csv").read_text())
    assert next(shards.prepare(tmp_path)).positives["image"].tolist() == [1]


def test_cut_takes_precursors_to_the_lead_time_and_keeps_each_storm_in_one_split(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(patches, "PATCHES_PER_FILE", 4)
    synthetic_field([], south_north_west_east=(5, 25, 120, 160), steps=5).to_netcdf("olr.nc")
    with open_field("olr.nc") as field:
        times = field["time"].values
    winds = {"early": [40] * 5, "late": [20, 20, 20, 20, 40], "never": [20] * 5}
    tracks = [
        pd.DataFrame({"track_id": name, "time": times, "lat": 15, "lon": 127 + 5 * place, "wind": wind})
        for place, (name, wind) in enumerate(winds.items())
    ]
    pd.concat(tracks).to_csv("tracks.csv", index=False)
    command = "cut olr.nc --tracks tracks.csv --data data --lead-hours 12 --negatives-per-frame 2"
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0

    files = {path.stem.split("-", 1)[1]: xr.load_dataset(path) for path in tmp_path.glob("data/patches/*")}
    table = pd.concat(
        file.drop_vars("olr").to_dataframe().assign(split=key[:-5]) for key, file in files.items()
    )
    assert table.groupby(["label", "storm_id"]).size().to_dict() == {
        (0, ""): 10,
        (1, "early"): 5,
        (1, "late"): 3,
    }
    assert (table[table["label"] == 1].groupby("storm_id")["split"].nunique() == 1).all()
    winds = np.concatenate([shard.positives["wind"] for shard in shards.prepare(tmp_path / "data")])
    assert sorted(winds) == pytest.approx(sorted(table.query("split == 'train' and label == 1")["wind"]))
    with pytest.raises(InputError, match="exists"):
        CliRunner().invoke(app, command, catch_exceptions=False)
