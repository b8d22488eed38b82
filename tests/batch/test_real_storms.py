"""The shipped model on Irma, Jose and Katia."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tcdetect.batch import OutputFolder, score
from tcdetect.evaluation.best_tracks import BestTracks, read_best_tracks
from tcdetect.sphere import distance_km

NEAR_KM = 300


@pytest.fixture(scope="module")
def atlantic(real_data):
    return real_data / "fields" / "atlantic-2017-test.nc"


@pytest.fixture(scope="module")
def folder(atlantic, tmp_path_factory):
    out = tmp_path_factory.mktemp("atlantic")
    score(atlantic, out, device="cpu", workers=1)
    return OutputFolder(out)


def test_three_storms_are_one_unbroken_track_each(folder, real_data):
    truth, tracks = BestTracks(read_best_tracks(real_data / "tracks.csv")), folder.tracks()
    storms = pd.concat([truth.at(time).assign(time=time) for time in folder.times()])
    south, north, west, east = folder.maps().attrs["input_south_north_west_east"]
    storms = storms[storms["lat"].between(south, north) & storms["lon"].between(west, east)]
    pairs = storms.rename(columns={"track_id": "storm"}).merge(tracks, on="time", suffixes=("_true", ""))
    pairs["error"] = distance_km(pairs["lat_true"], pairs["lon_true"], pairs["lat"], pairs["lon"])
    pairs = pairs[pairs["error"] <= NEAR_KM]

    assert pairs.groupby("storm")["track_id"].nunique().tolist() == [1, 1, 1]
    assert pairs["track_id"].nunique() == 3
    assert tracks["track_id"].nunique() <= 4
    assert pairs["error"].median() <= 60
    # One short piece of each storm would pass the checks above.
    followed = pairs.groupby("storm")["time"].agg(np.ptp)
    as_cyclone = storms[storms["is_cyclone"]].groupby("track_id")["time"].agg(np.ptp)
    assert (followed >= as_cyclone / 2).all()


def test_split_and_shuffled_files_give_the_same_tracks(folder, atlantic, tmp_path):
    rng, paths = np.random.default_rng(0), []
    with xr.open_dataset(atlantic) as whole:
        for name, steps in zip(
            rng.permutation(7), np.array_split(range(whole.sizes["time"]), 7), strict=True
        ):
            paths.append(tmp_path / f"{name}.nc")
            whole.isel(time=steps).to_netcdf(paths[-1])
    score(rng.permutation(paths), tmp_path / "out", device="cpu", workers=1)
    assert (tmp_path / "out" / "tracks.csv").read_bytes() == (folder.path / "tracks.csv").read_bytes()
