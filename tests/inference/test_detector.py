import pickle

import numpy as np
import pytest
import xarray as xr

from tcdetect import Detector, DeviceError, find_detections, open_field
from tcdetect.fields.synthetic import DEMO_STORMS, DrawnStorm, synthetic_field
from tcdetect.inference.backends.onnx_runtime import CUDA
from tcdetect.inference.maps import write_maps
from tcdetect.sphere import distance_km


@pytest.fixture(scope="module")
def field():
    return synthetic_field(steps=2)


@pytest.fixture(scope="module")
def maps(detector, field):
    return detector.detect(field)


def test_drawn_storms_are_found_once_each_where_they_were_drawn(maps):
    cyclones = find_detections(maps.isel(time=0)).query("stage == 'cyclone'").sort_values("lon")
    assert len(cyclones) == len(DEMO_STORMS)
    drawn_lat, drawn_lon = zip(*(storm.after(0) for storm in DEMO_STORMS), strict=True)
    assert distance_km(cyclones["lat"], cyclones["lon"], drawn_lat, drawn_lon).max() < 50


def test_a_southern_storm_on_the_date_line_is_one_detection(detector):
    field = synthetic_field([DrawnStorm(-17, 180)], south_north_west_east=(-27, -7, 168, 192), steps=1)
    (storm,) = find_detections(detector.detect(field)).query("stage == 'cyclone'").itertuples()
    assert -180 <= storm.lon < 180
    assert distance_km(storm.lat, storm.lon, -17, 180) < 50


def test_maps_lie_on_the_lattice_and_obey_the_thresholds(maps, detector):
    assert maps["lat"].values[[0, -1]].tolist() == [4.5, 31.5]
    assert maps["lon"].values[[0, -1]].tolist() == [112.5, 157.5]
    thresholds = detector.manifest.thresholds
    cyclone = maps["cyclone_probability"] >= thresholds.cyclone_probability
    assert ((maps["detected"] == 2) == cyclone).all()
    assert ((maps["detected"] > 0) == (cyclone | (maps["probability"] >= thresholds.probability))).all()
    np.testing.assert_allclose(maps["grade_probability"].sum("grade_class"), 1, atol=1e-5)


def test_a_large_gap_is_missing_in_every_variable_and_survives_a_file(detector, field, maps, tmp_path):
    holed = detector.detect(field.where((abs(field.lat - 28) > 3) | (abs(field.lon - 120) > 3)))
    write_maps(holed, tmp_path / "maps.nc")
    stored = xr.load_dataset(tmp_path / "maps.nc")
    xr.testing.assert_equal(stored, holed)
    assert (
        stored.drop_vars("scored_fraction")
        .sel(lat=28, lon=120, method="nearest")
        .isnull()
        .all()
        .to_array()
        .all()
    )
    far = {"lon": slice(130, None)}
    np.testing.assert_allclose(stored["probability"].sel(far), maps["probability"].sel(far), atol=1e-5)
    assert stored.attrs["threshold_probability"] == detector.manifest.thresholds.probability
    assert stored.attrs["model"] == "ensemble"


def test_gaps_and_their_edges_raise_no_cyclone(detector):
    field = synthetic_field([], steps=1)
    lat, lon = xr.broadcast(field.lat, field.lon)
    disk = np.hypot(lat - 18, lon - 135) < 17
    holes = np.hypot((lat % 7) - 3.5, (lon % 7) - 3.5) < 0.9
    maps = detector.detect(field.where(disk & ~holes))
    assert maps["detected"].notnull().sum() > 100
    assert maps["detected"].max() < 2


def test_a_small_gap_in_a_storm_does_not_hide_it(detector, field):
    scan_lines = (field.lat > 18) & (field.lat < 18.5)
    maps = detector.detect(field.isel(time=[0]).where(~scan_lines))
    assert (find_detections(maps)["stage"] == "cyclone").sum() == len(DEMO_STORMS)


def test_dask_input_stays_lazy(detector, field, maps, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Detector, "_score_stack", lambda *_: pytest.fail("scored too early"))
        lazy = detector.detect(field.chunk(time=1, lon=100))
    assert all(variable.chunks for variable in lazy.values())
    xr.testing.assert_identical(lazy.compute(), maps)


def test_a_file_a_dataset_and_an_array_give_the_same_maps(detector, demo_file):
    with open_field(demo_file) as opened, xr.open_dataset(demo_file) as dataset:
        expected = detector.detect(opened.isel(time=[1]))
        xr.testing.assert_equal(detector.detect(dataset.isel(time=[1])), expected)
        xr.testing.assert_equal(detector.detect(dataset["olr"].isel(time=1)), expected)


def test_a_process_starts_one_backend_for_a_pickled_detector(detector):
    first, second = (pickle.loads(pickle.dumps(detector)) for _ in range(2))
    assert first.backend is second.backend
    assert first.manifest == detector.manifest


@pytest.mark.parametrize("device", ["gpu", "cuda:x", "cuda:-1", ""])
def test_unknown_devices_are_refused(device):
    with pytest.raises(DeviceError, match="expected auto, cpu, "):
        Detector.load(device=device)


def test_a_gpu_that_is_not_there_is_an_error_not_a_fallback():
    with pytest.raises(DeviceError, match="CUDA was asked for"):
        Detector.load(device="cuda:99")


def test_a_silent_fallback_to_the_cpu_is_noticed(monkeypatch):
    from tcdetect.inference.backends import onnx_runtime

    real = onnx_runtime.ort.InferenceSession
    monkeypatch.setattr(onnx_runtime, "visible_gpus", lambda: 1)
    monkeypatch.setattr(onnx_runtime.ort, "get_available_providers", lambda: [CUDA])
    monkeypatch.setattr(onnx_runtime.ort, "preload_dlls", lambda: None, raising=False)
    asked = []

    def on_the_cpu(graph, options, providers, **_):
        asked.append(providers[0])
        return real(graph, options, [onnx_runtime.CPU])

    monkeypatch.setattr(onnx_runtime.ort, "InferenceSession", on_the_cpu)
    with pytest.raises(DeviceError, match="could not load the CUDA"):
        Detector.load(device="cuda:1")
    assert asked[-1] == (CUDA, {"device_id": 1, "use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"})
    chosen = Detector.load().backend.device
    assert chosen.name == "cpu"
    assert "could not load" in chosen.cpu_reason
