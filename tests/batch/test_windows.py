import numpy as np
import pytest
import xarray as xr

from tcdetect.batch import OutputFolder
from tcdetect.batch.windows import SCORED_MASKS, scored_cells, were_scored


@pytest.mark.filterwarnings("ignore::tcdetect.errors.InputWarning")
@pytest.mark.parametrize("members", [0, 2])
def test_the_record_tells_what_the_maps_do(field, score, out, tmp_path, members):
    """Across the date line, with a hole that moves and a member that lacks some times."""
    holed = field.where(abs(field["lon"] - 134 - xr.DataArray(np.arange(12), dims="time")) > 1)
    holed = holed.assign_coords(lon=holed["lon"] + 40)
    (tmp_path / "in").mkdir()
    for member in range(members or 1):
        own = holed[3 * member :].expand_dims(member=[member]) if members else holed
        own.to_netcdf(tmp_path / "in" / f"{member}.nc")
    score(tmp_path / "in")
    folder = OutputFolder(out)
    maps = folder.with_masks(folder.maps().isel(time=slice(1, None)))
    read = maps["probability"].notnull().to_numpy()
    assert 0.1 < read.mean() < 0.9
    np.testing.assert_array_equal(scored_cells(maps), read)
    masks, lat, lon = (
        each.to_numpy().ravel() for each in xr.broadcast(maps[SCORED_MASKS], maps.lat, maps.lon)
    )
    np.testing.assert_array_equal(were_scored(masks, lat, lon), read.ravel())
