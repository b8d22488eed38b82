import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

from tcdetect import InputError
from tcdetect.fields.patches import open_patches
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect.lattice import PIXEL_DEGREES, scale_olr
from tcdetect.outputs import WINDS


@pytest.fixture(scope="module")
def field():
    """On the lattice: two windows side by side, with a storm in the first."""
    box = (13.5, 22.5, 126, 144)
    return synthetic_field([DrawnStorm(18, 130.5)], south_north_west_east=box, spacing=PIXEL_DEGREES, steps=1)


@pytest.fixture(scope="module")
def stack(field):
    olr = np.stack(np.split(field.values[0], 2, axis=1))
    return xr.Dataset({"olr": (("patch", "y", "x"), olr, {"units": "W m-2"}), "label": ("patch", [1, 0])})


@pytest.fixture
def classify(detector, tmp_path):
    def run(dataset):
        dataset.to_netcdf(tmp_path / "patches.nc")
        with open_patches(tmp_path / "patches.nc") as patches:
            return detector.classify(patches)

    return run


def test_a_patch_scores_as_the_same_window_of_a_map(detector, field, stack, classify):
    table, cells = classify(stack), detector.detect(field).squeeze().isel(lon=[0, -1])
    assert list(table) == ["patch", "probability", "cyclone_probability", "detected", "grade", *WINDS]
    assert table["detected"][0] == 2
    for name in list(table)[1:]:
        np.testing.assert_allclose(table[name].astype(float), cells[name], atol=1e-4)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda stack: stack.transpose("x", "y", "patch"),
        lambda stack: stack.rename(patch="n", y="row", x="column").transpose("row", "column", "n"),
        lambda stack: stack.pad(y=3, x=5, constant_values=200).rename(patch="scene"),
        lambda stack: stack.rename(olr="rlut"),
    ],
)
def test_other_layouts_give_the_same_rows(stack, classify, rewrite):
    pd.testing.assert_frame_equal(classify(rewrite(stack)), classify(stack))


def test_the_competitions_folders_give_the_same_rows_and_their_labels(detector, stack, classify, tmp_path):
    for name, olr in zip(("train/TC/a.tif", "train/nonTC/b.TIFF"), stack["olr"].values, strict=True):
        (tmp_path / name).parent.mkdir(parents=True)
        Image.fromarray(scale_olr(olr)).save(tmp_path / name)
    with open_patches(tmp_path / "train") as patches:
        table = detector.classify(patches)
    assert table["patch"].tolist() == ["TC/a.tif", "nonTC/b.TIFF"]
    assert patches.truth["label"].tolist() == [1, 0]
    np.testing.assert_allclose(table["probability"], classify(stack)["probability"], atol=1e-5)


@pytest.mark.parametrize(
    ("pixels", "message"),
    [(np.full((64, 64), 250, "f4"), "not scaled"), (np.ones((64, 64), "u1"), "float32")],
)
def test_tiffs_on_another_scale_are_refused(detector, tmp_path, pixels, message):
    Image.fromarray(pixels).save(tmp_path / "a.tif")
    with pytest.raises(InputError, match=message), open_patches(tmp_path) as patches:
        detector.classify(patches)


def test_a_patch_with_too_much_missing_keeps_its_row_and_is_not_scored(stack, classify):
    table = classify(stack.assign(olr=stack["olr"].where((stack["patch"] == 1) | (stack["y"] > 10))))
    assert table.drop(columns="patch").isna().all(axis=1).tolist() == [True, False]


@pytest.mark.parametrize(
    ("rewrite", "message"),
    [
        (lambda stack: stack.isel(x=slice(32)), "expected at least 64×64"),
        (
            lambda stack: stack.assign(olr=stack["olr"].copy(data=scale_olr(stack["olr"].values))),
            "implausible",
        ),
        (lambda stack: stack.isel(patch=slice(0)), "no patches"),
        (lambda stack: stack.rename(y="lat", x="lon"), "For a field"),
    ],
)
def test_bad_patches_are_refused(stack, classify, rewrite, message):
    with pytest.raises(InputError, match=message):
        classify(rewrite(stack))


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ({"label": ("patch", [2, 1])}, "the label 2"),
        ({"label": ("patch", ["TC", "nonTC"])}, "the label TC"),
        ({"wind": ("patch", [30, 5], {"units": "m s-1"})}, "expected knots"),
    ],
)
def test_truth_that_cannot_be_used_is_refused_only_when_needed(stack, classify, tmp_path, truth, message):
    assert classify(stack.assign(truth))["detected"][0] == 2
    with pytest.raises(InputError, match=message), open_patches(tmp_path / "patches.nc") as patches:
        _ = patches.truth


def test_a_negative_wind_is_unknown(stack, tmp_path):
    stack.assign(wind=("patch", [50, -999])).to_netcdf(tmp_path / "patches.nc")
    with open_patches(tmp_path / "patches.nc") as patches:
        np.testing.assert_equal(patches.truth["wind"].to_numpy(), [50, np.nan])
