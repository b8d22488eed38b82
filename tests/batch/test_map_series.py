"""A folder's maps and scored windows are the same however its fields are spread over files."""

import shutil

import numpy as np
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import Detector
from tcdetect.batch import OutputFolder
from tcdetect.batch.windows import EQUATOR_ROW, ScoredWindows, unpacked
from tcdetect.lattice import GLOBAL_COLUMNS, Region


@given(
    st.integers(-40, 30), st.integers(1, 11), st.integers(-160, 159), st.integers(1, 320), st.integers(0, 9)
)
def test_masks_come_back_on_the_global_lattice(first_row, rows, first_column, columns, seed):
    region = Region(first_row, rows, first_column, columns)
    scored = np.random.default_rng(seed).random((3, rows, columns)) < np.array([0.5, 0, 1])[:, None, None]
    maps = xr.DataArray(np.where(scored, 0, np.nan), {"time": range(3), "lat": region.lat, "lon": region.lon})
    windows = ScoredWindows.model_validate_json(ScoredWindows.of(maps).model_dump_json())
    assert windows.region == region
    place = np.ix_(
        EQUATOR_ROW + first_row + np.arange(rows), (first_column + np.arange(columns)) % GLOBAL_COLUMNS
    )
    for (number,), expected in zip(windows.numbers, scored, strict=True):
        mask = unpacked(windows.masks[number])
        assert (mask[place] == expected).all() and mask.sum() == expected.sum()


def test_members_in_files_of_interleaved_times_join(field, score, tiny, out, tmp_path, small_parts):
    whole = xr.concat([field, field[:, ::-1].assign_coords(lat=field["lat"])], "member").assign_coords(
        member=[7, 3]
    )
    pieces = {"a": whole[:1, ::2], "b": whole[:1, 1::2], "c": whole[1:, :5], "d": whole[1:, 8:]}
    for name, piece in pieces.items():
        piece.to_netcdf(tmp_path / f"{name}.nc")
    score([tmp_path / f"{name}.nc" for name in pieces])
    expected = Detector.load(tiny, "cpu").detect(whole).sortby("member").copy(deep=True)
    for name in ("probability", "grade_probability", "detected"):
        expected[name][5:8, 0] = np.nan
        np.testing.assert_allclose(OutputFolder(out).maps()[name], expected[name], atol=1e-6)

    shutil.rmtree(out / "maps")
    windows = OutputFolder(out).scored_windows()
    counts = np.array([unpacked(mask).sum() for mask in windows.masks])[windows.numbers]
    np.testing.assert_array_equal(counts, expected["probability"].notnull().sum(["lat", "lon"]))
