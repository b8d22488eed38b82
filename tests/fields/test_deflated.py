"""What ISA-L reads and writes must be what netCDF does."""

import pickle

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tcdetect import InputError, bands
from tcdetect.fields.formats import deflated
from tcdetect.fields.formats.netcdf import open_netcdf

SHAPE = 3, 20, 30
VALUES = np.random.default_rng(0).uniform(1, 120, SHAPE)


@pytest.fixture(autouse=True, scope="module")
def all_is_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(deflated, "LEAST_BYTES", 1)
        patch.setattr(deflated, "_LEAST_CHUNK_BYTES", 1)
        patch.setattr(deflated, "_PIECE_BYTES", 100)
        patch.setattr(bands, "_THREADED_CELLS", 1)
        patch.setattr(bands, "_BAND_CELLS", 50)
        yield


def write(path, dtype="f4", steps=slice(None), values=VALUES, **storage):
    with netCDF4.Dataset(path, "w") as file:
        for dim, size in zip("tyx", SHAPE, strict=True):
            file.createDimension(dim, size)
        storage = {"chunksizes": (1, 20, 30), "fill_value": 127} | storage
        file.createVariable("v", dtype, tuple("tyx"), zlib=True, **storage)[steps] = values[steps]
    return path


def read(path, key):
    (source,), close = open_netcdf(path)
    try:
        return pickle.loads(pickle.dumps(source.field))[key].values
    finally:
        close()


@given(
    st.sampled_from(["u1", "i2", "f4", "f8"]),
    st.booleans(),
    st.tuples(*(st.integers(1, size) for size in SHAPE)),
    st.tuples(*(st.integers(-size, size - 1) | st.slices(size) | st.just(slice(None)) for size in SHAPE)),
)
def test_any_part_of_any_layout_has_its_values(tmp_path_factory, dtype, shuffle, chunk, key):
    path = write(tmp_path_factory.mktemp("file") / "a.nc", dtype, shuffle=shuffle, chunksizes=chunk)
    with netCDF4.Dataset(path) as file:
        stored = np.asarray(file["v"][:])
    for part in (key, (1,)):
        if stored[part].size:
            np.testing.assert_array_equal(read(path, part), stored[part], strict=True)


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("chunk", [(1, 20, 30), (2, 7, 15)])
def test_a_step_does_not_go_through_netcdf(tmp_path, monkeypatch, shuffle, chunk):
    path = write(tmp_path / "a.nc", shuffle=shuffle, chunksizes=chunk)
    monkeypatch.setattr(xr.backends.netCDF4_.NetCDF4ArrayWrapper, "_getitem", None)
    np.testing.assert_array_equal(read(path, 2), VALUES[2].astype("f4"))


@pytest.mark.parametrize("storage", [{"fletcher32": True}, {"dtype": ">f4", "endian": "big"}])
def test_other_filters_and_byte_orders(tmp_path, storage):
    np.testing.assert_array_equal(read(write(tmp_path / "a.nc", **storage), 1), VALUES[1].astype("f4"))


@pytest.mark.parametrize("written", [slice(1), slice(0)])
def test_a_step_that_was_never_written_is_the_fill(tmp_path, written):
    assert (read(write(tmp_path / "a.nc", steps=written), 1) == 127).all()


@pytest.mark.parametrize("place", [0, 200, -1])
def test_a_damaged_chunk_is_reported(tmp_path, place):
    """The last byte is of the checksum."""
    path = write(tmp_path / "a.nc")
    with h5py.File(path) as file:
        chunk = file["v"].id.get_chunk_info_by_coord((1, 0, 0))
    content = bytearray(path.read_bytes())
    content[chunk.byte_offset + place % chunk.size] ^= 0x55
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read(path, 1)


def test_a_file_that_is_replaced_while_open_keeps_its_values(tmp_path):
    (source,), close = open_netcdf(write(tmp_path / "a.nc"))
    write(tmp_path / "b.nc", values=VALUES / 2).replace(tmp_path / "a.nc")
    np.testing.assert_array_equal(source.field[1].values, VALUES[1].astype("f4"))
    close()


@pytest.mark.parametrize(
    "encoding",
    [
        {"zlib": True, "shuffle": True},
        {"zlib": True, "shuffle": True, "chunksizes": (2, 7, 16)},
        {"zlib": True, "shuffle": True, "dtype": "int8", "_FillValue": -1},
        {"zlib": True, "shuffle": False},
        {},
    ],
)
def test_netcdf_reads_what_was_written(tmp_path, encoding):
    values = np.where(VALUES > 100, np.nan, VALUES.round()).astype("f4")
    dataset = xr.Dataset({"v": xr.Variable(tuple("tyx"), values, {"units": "1"}, encoding)}, {"t": [1, 2, 3]})
    deflated.write_netcdf(dataset, tmp_path / "a.nc", ["v"])
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "a.nc", engine="netcdf4"), dataset)
