import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect.lattice import PIXEL_DEGREES
from tcdetect_training.data.shards import prepare

STORM = DrawnStorm(18, 135, north_per_day=0, east_per_day=0)
OLR = {"units": "W m-2"}


def scenes(storms, pixels, count, seed):
    half = pixels * PIXEL_DEGREES / 2
    box = (STORM.lat - half, STORM.lat + half, STORM.lon - half, STORM.lon + half)
    return synthetic_field(storms, south_north_west_east=box, spacing=PIXEL_DEGREES, steps=count, seed=seed)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A generated data folder in the layout that training reads."""
    folder = tmp_path_factory.mktemp("data")
    for kind in ("patches", "storms", "fields"):
        (folder / kind).mkdir()
    for seed, split in enumerate(("train", "val")):
        olr = np.concatenate([scenes([STORM], 64, 6, seed), *(scenes([], 64, 1, s) for s in range(6))])
        patches = {"olr": (("patch", "y", "x"), olr, OLR), "label": ("patch", [1] * 6 + [0] * 6)}
        xr.Dataset(patches).to_netcdf(folder / "patches" / f"drawn-{split}.nc")
        wide = scenes([STORM], 128, 4, seed)
        xr.Dataset(
            {
                "olr": (("scene", "y", "x"), wide.values, OLR),
                "wind": ("scene", [30, 50, 70, 100], {"units": "knot", "averaging_minutes": 10}),
                "storm_id": ("scene", ["A"] * 4),
                "time": ("scene", wide["time"].values),
                "center_lat": ("scene", [STORM.lat] * 4),
                "center_lon": ("scene", [STORM.lon] * 4),
            },
            coords={"y": wide["lat"].values - STORM.lat, "x": wide["lon"].values - STORM.lon},
        ).to_netcdf(folder / "storms" / f"wide-{split}.nc")
        scenes([STORM], 192, 2, seed).to_netcdf(folder / "fields" / f"whole-{split}.nc")
    (folder / "patches" / "drawn-test.nc").write_text("Training fails if it opens a test file.")
    fixes = {"track_id": "A", "time": wide["time"].values, "lat": STORM.lat, "lon": STORM.lon}
    pd.DataFrame(fixes | {"wind": 70, "status": "TY"}).to_csv(folder / "tracks.csv", index=False)
    return folder


@pytest.fixture(scope="session")
def samples(data):
    return list(prepare(data))
