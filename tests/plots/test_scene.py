import subprocess
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import pytest
import xarray as xr
from PIL import Image
from PIL.ImageColor import getrgb

from tcdetect import Detector, find_detections
from tcdetect.area import Area
from tcdetect.fields import as_olr, regridder_for
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect.lattice import Region
from tcdetect.outputs import Channels
from tcdetect.plots import map_png
from tcdetect.plots.canvas import rendered
from tcdetect.plots.coastlines import coastlines
from tcdetect.plots.palette import GRADE_COLOURS, MISSING_COLOUR
from tcdetect.plots.rasters import encode_layers
from tcdetect.plots.scene import scene_figure, select_step


@pytest.fixture(scope="module")
def scored(tiny_model):
    """A storm just east of the date line."""
    olr = as_olr(synthetic_field([DrawnStorm(-12, -176)], south_north_west_east=(-30, -2, 160, 200), steps=2))
    maps = Detector.load(tiny_model).detect(olr)
    return maps, find_detections(maps, geography=False), regridder_for(olr)(olr[0].to_numpy())


def colour_at(layer, lat, lon):
    image = Image.open(BytesIO(b64decode(layer["image"].partition(",")[2]))).convert("RGBA")
    x = (lon - layer["west"]) / (layer["east"] - layer["west"]) * image.width
    y = (layer["north"] - lat) / (layer["north"] - layer["south"]) * image.height
    return image.getpixel((int(x), int(y)))


def test_the_ring_and_the_cloud_lie_on_the_storm_across_the_date_line(scored):
    maps, detections, pixels = scored
    figure = scene_figure(select_step(maps, 0), detections, pixels)
    picture = np.asarray(Image.open(BytesIO(rendered(figure))).convert("RGB"))[::-1]
    axes = figure.axes[0]
    left, bottom, right, top = axes.bbox.extents.astype(int)
    y, x = np.nonzero((picture[bottom:top, left:right] == getrgb(GRADE_COLOURS[1])).all(axis=2))
    ring = axes.transData.inverted().transform((left + x.mean(), bottom + y.mean()))
    assert ring == pytest.approx((184, -12), abs=0.7)
    cloud, clear = (axes.transData.transform(place).astype(int) for place in ((184, -13.4), (184, -23)))
    assert picture[cloud[1], cloud[0], 2] > 200 > picture[clear[1], clear[0], 2]
    assert figure.texts[0].get_text() == "2000-09-01 00:00 UTC  ·  1 cyclone"
    assert {"175°E", "180°", "175°W"} <= {label.get_text() for label in axes.get_xticklabels()}


def test_the_title_takes_any_calendar_and_member_name(scored):
    times = xr.date_range("0101-02-30", periods=2, calendar="360_day", use_cftime=True)
    maps = scored[0].assign_coords(time=times).expand_dims(member=["$a^$", "b"])
    figure = scene_figure(select_step(maps, 0), find_detections(maps, geography=False), None)
    assert figure.texts[0].get_text() == "0101-02-30 00:00 UTC  ·  1 cyclone  ·  member $a^$"
    assert rendered(figure, dpi=20).startswith(b"\x89PNG")


def test_threads_draw_the_same_picture(scored):
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: map_png(*scored), range(2))
    assert first == second


@pytest.mark.parametrize("edges", [(-10, 20, -180, 180), (-10, 20, 165, 195)])
def test_layers_put_values_where_they_belong(edges):
    region = Region.inside(*edges)
    pixels = np.full(region.pixel_shape, 300, np.float32)
    pixels[np.ix_(abs(region.pixel_lat - 9) < 0.5, abs(region.pixel_lon - 171) < 0.5)] = 90
    pixels[region.pixel_lat < -5] = np.nan
    scores = np.zeros((Channels().count, region.rows, region.columns), np.float32)
    scores[Channels()["cyclone_probability"], region.lat == 9, region.lon == 171] = 1

    layers = encode_layers(pixels, Channels().named(scores), region)
    assert layers["olr"]["east"] - layers["olr"]["west"] <= 360
    assert colour_at(layers["olr"], 9, 171)[0] > 230
    assert colour_at(layers["olr"], 9, 172)[0] < 40
    assert colour_at(layers["olr"], -8, 171)[:3] == pytest.approx(getrgb(MISSING_COLOUR), abs=5)
    opacity = [
        colour_at(layers["cyclone_probability"], 9, lon)[3] > 0 for lon in (170.3, 170.6, 171.4, 171.7)
    ]
    assert opacity == [False, True, True, False]


def test_layers_need_no_matplotlib():
    code = "import sys, tcdetect.plots.rasters; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_coastlines_continue_across_the_date_line():
    points = np.concatenate(coastlines(Area(-20, 25, 170, 210)))
    for fiji_or_hawaii in ((178, -17.8), (204.5, 19.6)):
        assert np.hypot(*(points - fiji_or_hawaii).T).min() < 0.8
    assert max(np.abs(np.diff(ring[:, 0])).max() for ring in coastlines(Area(-90, 90, -180, 180))) < 30


def test_drawing_and_reading_a_folder_load_no_runtime():
    code = "import sys, tcdetect.plots.pictures; from tcdetect.batch import OutputFolder; "
    subprocess.run([sys.executable, "-c", code + "sys.exit('onnxruntime' in sys.modules)"], check=True)
