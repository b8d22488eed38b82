import numpy as np
import pytest
import xarray as xr

from tcdetect.server.jobs import STAGES
from tcdetect.server.worker.detect_job import newest_past_time, summarise_step


def test_a_request_is_counted(service, small_file, detector):
    def counts():
        return np.array(
            [
                service.metric("tcdetect_windows_scored_total"),
                service.metric("tcdetect_detections_total", basin="WP"),
                service.metric("tcdetect_input_drift_ratio_count"),
                service.metric("tcdetect_requests_total", route="/v1/detect", status="200"),
                *(service.metric("tcdetect_stage_duration_seconds_count", stage=stage) for stage in STAGES),
            ]
        )

    before = counts()
    detections = service.detect(small_file, "counted", format="json").json()["detections"]
    windows = int(detector.detect(xr.load_dataarray(small_file))["probability"].count())
    assert (counts() - before).tolist() == [windows, len(detections), 2, 1, *[1] * len(STAGES)]
    assert service.wait_for_log("answered", request_id="counted")["stages"].keys() == set(STAGES)
    assert service.metric("tcdetect_newest_field_timestamp_seconds") >= np.datetime64(
        "2000-09-01T01", "s"
    ).astype(int)


def test_drift_is_measured_against_the_manifest(service, small_file, detector, tmp_path):
    field, training = xr.load_dataarray(small_file)[:1], detector.manifest.training_olr
    # A field of one value would be refused as a fill.
    field.copy(data=np.random.default_rng(0).normal(300, 0.5, field.shape)).to_netcdf(tmp_path / "warm.nc")
    before = service.metric("tcdetect_input_drift_ratio_sum")
    service.detect(tmp_path / "warm.nc").raise_for_status()
    drift = service.metric("tcdetect_input_drift_ratio_sum") - before
    assert drift == pytest.approx((300 - training.mean) / training.std, abs=1e-3)


def test_labels_take_nothing_from_the_url(service):
    service.client.get("/made-up-7")
    service.client.get("/docs-assets/made-up-8")
    assert "made-up" not in service.client.get("/metrics").text


def test_space_beyond_the_grid_is_not_missing():
    pixels = np.full((64, 80), 250.0)
    pixels[:, 44:] = pixels[:32, :36] = np.nan
    probability = np.array([[0.1, np.nan, np.nan]])
    assert summarise_step(pixels, np.array([[True, True, False]]), probability) == (0.5, 0.25, 250, 0)
    assert summarise_step(pixels * np.nan, np.ones((1, 3), bool), probability).missing_share == 1


def test_future_times_are_not_the_newest():
    times = np.array(["1970-01-02", "2200-01-01"], "M8[s]")
    assert newest_past_time(xr.Dataset(coords={"time": times})) == 86_400
    assert newest_past_time(xr.Dataset(coords={"time": times[1:]})) == 0
