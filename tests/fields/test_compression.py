import bz2
import gzip
import io
import pickle
import tempfile

import numpy as np
import pytest
import xarray as xr
from PIL import Image

from fields.scenes import scene
from tcdetect import InputError, open_field
from tcdetect.errors import TooLargeError
from tcdetect.fields.formats.compression import inflated
from tcdetect.fields.formats.registry import format_of
from tcdetect.fields.patches import open_patches

OLR = scene()


@pytest.fixture(autouse=True)
def nothing_is_left(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.iterdir())


def compressed(path, compress=gzip.compress):
    path.write_bytes(compress(path.read_bytes()))
    return path


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress])
@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_a_compressed_field_is_read_and_outlives_its_closing(save, file_format, compress):
    path = compressed(save(OLR, format=file_format), compress)
    assert format_of(path)
    with open_field(path) as olr:
        copy = pickle.dumps(olr)
        xr.testing.assert_equal(olr, OLR)
    xr.testing.assert_equal(pickle.loads(copy), OLR)
    assert list(path.parent.iterdir()) == [path]


def test_compressed_patches(save, tmp_path):
    patch = scene(spacing=0.25).values[0, :64, :64]
    Image.fromarray((300 - patch) / 200).save(tiff := io.BytesIO(), "TIFF")
    (tmp_path / "one.tif.gz").write_bytes(gzip.compress(tiff.getvalue()))
    stack = compressed(save(xr.DataArray(patch[None], dims=("patch", "y", "x"), name="olr")))
    for path in (stack, tmp_path / "one.tif.gz", tmp_path):
        with open_patches(path) as patches:
            np.testing.assert_allclose(patches.read(slice(1))[0], patch, rtol=1e-5)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda whole: gzip.compress(whole)[:-500], "truncated"),
        (lambda whole: bz2.compress(whole)[:-500], "truncated"),
        (lambda whole: gzip.compress(whole[:-500]), "truncated"),
        (lambda whole: gzip.compress(gzip.compress(whole)), "compressed twice"),
        (lambda whole: gzip.compress(b"<html>"), "web page"),
    ],
)
def test_unsound_compressed_files_are_named_for_what_they_are(save, spoil, cause):
    with pytest.raises(InputError, match=f"field0.nc .*{cause}"):
        open_field(compressed(save(OLR, format="NETCDF3_CLASSIC"), spoil))


def test_the_inflated_size_is_limited(save, tmp_path):
    with pytest.raises(TooLargeError, match="decompresses to more"), inflated(compressed(save(OLR)), 1000):
        pass
    (tmp_path / "bomb").write_bytes(gzip.compress(b"CDF\x01") + gzip.compress(bytes(10**7)) * 20)
    with pytest.raises(TooLargeError, match="more than 139 MB"):
        open_field(tmp_path / "bomb")
