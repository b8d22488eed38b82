"""Feeds over HTTP, with the real service in a process of its own."""

import os
import signal
from contextlib import contextmanager

import httpx
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from benchmarks.serving import running_service, wait_for
from benchmarks.tiny_bundle import save_tiny_bundle
from tcdetect.batch import OutputFolder
from tcdetect.fields.synthetic import synthetic_field
from tcdetect.products import Feed
from tcdetect.sphere import distance_km


def post(service, name, path, **query):
    return service.client.post(
        f"/v1/feeds/{name}", params=query, files={"file": (path.name, path.read_bytes())}
    )


def events(service, name, after=0):
    return service.client.get(f"/v1/feeds/{name}/events", params={"after": after}).json()["events"]


def kill(service):
    os.killpg(service.process.pid, signal.SIGKILL)
    service.process.wait()


def split(field, folder):
    paths = [folder / f"{step:02d}.nc" for step in range(field.sizes["time"])]
    for step, path in enumerate(paths):
        field.isel(time=[step]).to_netcdf(path)
    return paths


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return split(synthetic_field(spacing=0.25, steps=5), tmp_path_factory.mktemp("frames"))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_bundle(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def keeper(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("keeper")
    flags = [
        "--model",
        tiny,
        "--device",
        "cpu",
        "--workers",
        2,
        "--feeds",
        folder / "feeds",
        "--max-feeds",
        3,
    ]
    with running_service(folder, *flags) as running:
        running.feeds = folder / "feeds"
        yield running


@pytest.fixture
def serve(tmp_path, tmp_path_factory):
    """Each call starts another service on the same feeds."""

    @contextmanager
    def start(model):
        flags = ["--model", model, "--device", "cpu", "--workers", 1, "--threads", 1]
        with running_service(
            tmp_path_factory.mktemp("run"), *flags, "--feeds", tmp_path / "feeds"
        ) as running:
            yield running

    return start


def test_posted_frames_become_storms_events_and_metrics(keeper, frames):
    answers = [post(keeper, "pacific", path).raise_for_status().json() for path in frames]
    assert [[storm["id"] for storm in answer["storms"]] for answer in answers] == [[1, 2]] * 5
    storms = keeper.client.get("/v1/feeds/pacific/storms").json()
    assert answers[-1] == storms | {"frames_added": 1, "warnings": []}
    assert storms["time"] == "2000-09-02T00:00:00"
    assert [len(storm["track"]) for storm in storms["storms"]] == [5, 5]
    assert [event["kind"] for event in events(keeper, "pacific")] == ["new"] * 2 + ["confirmed"] * 2
    assert [event["number"] for event in events(keeper, "pacific", after=3)] == [4]
    assert post(keeper, "pacific", frames[2]).json() == storms | {"frames_added": 0, "warnings": []}
    listed = {"name": "pacific", "time": storms["time"], "active_storms": 2, "last_event": 4}
    assert listed in keeper.client.get("/v1/feeds").json()["feeds"]
    assert keeper.metric("tcdetect_feed_active_storms", feed="pacific", basin="WP") == 2
    assert keeper.metric("tcdetect_feed_age_seconds", feed="pacific") > 20 * 365 * 86_400
    assert set(OutputFolder(keeper.feeds / "pacific").tracks()["track_id"]) == {1, 2}
    assert not keeper.leftovers()


def test_files_posted_at_once_make_one_feed_with_one_id_for_each_storm(keeper, frames, in_background):
    answers = [in_background(post, keeper, "together", path, geography=False) for path in frames]
    assert [answer.result().status_code for answer in answers] == [200] * 5
    storms = keeper.client.get("/v1/feeds/together/storms").json()["storms"]
    assert [len(storm["track"]) for storm in storms] == [5, 5]
    refused = post(keeper, "together", frames[0], geography=True)
    assert (refused.status_code, refused.json()["options"]) == (409, ["geography"])


@pytest.mark.parametrize("name", ["a.b", "-a", "a b", "a%0A", "é", "a" * 65])
def test_a_bad_name_is_refused(keeper, frames, name):
    assert post(keeper, name, frames[0]).status_code == 400
    assert keeper.client.get(f"/v1/feeds/{name}/storms").status_code == 400


def test_a_refused_file_makes_no_feed(keeper, tmp_path):
    synthetic_field(spacing=0.25, steps=1).isel(time=0, drop=True).to_netcdf(path := tmp_path / "timeless.nc")
    refused = post(keeper, "never", path)
    assert (refused.status_code, "timeless.nc has no time" in refused.text) == (422, True)
    assert keeper.client.get("/v1/feeds/never/events").json()["type"].endswith("no-feed")
    assert not (keeper.feeds / "never").exists()


def test_the_key_guards_feeds(keeper):
    with httpx.Client(base_url=keeper.url, trust_env=False) as stranger:
        answers = [stranger.get(f"/v1/feeds{route}") for route in ("", "/pacific/storms", "/pacific/events")]
        answers.append(stranger.post("/v1/feeds/pacific", content=b"x"))
    assert [answer.status_code for answer in answers] == [401] * 4


def test_a_feed_that_another_process_writes_is_shown_and_counts_towards_the_limit(keeper, frames, tiny):
    for name in ("pacific", "together"):
        post(keeper, name, frames[0]).raise_for_status()
    with Feed(keeper.feeds / "watched", model=tiny, device="cpu") as feed:
        feed.add(frames[0])
        assert len(keeper.client.get("/v1/feeds/watched/storms").json()["storms"]) == 2
        refused = post(keeper, "watched", frames[1])
    assert (refused.status_code, str(keeper.feeds) in refused.text) == (409, False)
    assert "--max-feeds" in post(keeper, "fourth", frames[0]).json()["detail"]


def test_a_feed_keeps_its_model_and_ids_when_the_service_gets_another(serve, tmp_path, frames, tiny):
    with Feed(tmp_path / "feeds" / "old", model=tiny, device="cpu") as feed:
        feed.add(frames[0])
    with serve(save_tiny_bundle(tmp_path / "blind", cyclone_threshold=0.9999)) as service:
        old, new = (post(service, name, frames[1]).json()["storms"] for name in ("old", "new"))
    assert ([(storm["id"], storm["stage"], storm["seen"]) for storm in old], new) == (
        [(1, "cyclone", True), (2, "cyclone", True)],
        [],
    )


def test_irma_and_jose_keep_their_ids_through_two_kills(serve, tmp_path, real_data, in_background):
    with xr.open_dataset(real_data / "fields" / "atlantic-2017-test.nc") as atlantic:
        paths = split(atlantic, tmp_path)
    with serve("fast") as service:
        for path in paths[:15]:
            post(service, "atlantic", path).raise_for_status()
        kill(service)
    with serve("fast") as service:
        for path in paths[15:35]:
            post(service, "atlantic", path).raise_for_status()
        # This time with a frame in the works, which its sender must send again.
        in_background(post, service, "atlantic", paths[35])
        wait_for(lambda: len(service.logged("started")) > 20)
        kill(service)
    with serve("fast") as service:
        for path in paths[35:]:
            post(service, "atlantic", path).raise_for_status()
        broken = events(service, "atlantic")
    with Feed(tmp_path / "unbroken", model="fast", device="cpu") as unbroken:
        unbroken.add(real_data / "fields" / "atlantic-2017-test.nc")
    assert broken == [event.model_dump() for event in unbroken.events()]
    assert (tmp_path / "feeds/atlantic/tracks.csv").read_text() == (
        tmp_path / "unbroken/tracks.csv"
    ).read_text()

    folder = OutputFolder(tmp_path / "feeds" / "atlantic")
    best = pd.read_csv(real_data / "tracks.csv", parse_dates=["time"])
    cyclones, ids = folder.detections().query("stage == 'cyclone'"), []
    # Each by where it was at this time.
    for lat, lon in ((21.8, -74.7), (16.2, -56.9)):
        then = best[best["time"] == "2017-09-08T12:00"]
        name = then["track_id"].iloc[distance_km(lat, lon, then["lat"], then["lon"]).argmin()]
        truth = best[best["track_id"] == name]
        seen, followed = (table[_km_from(truth, table) < 300] for table in (cyclones, folder.tracks()))
        assert len(seen) > 15
        assert set(seen["time"]) <= set(followed["time"])
        ids.append(followed["track_id"].unique().tolist())
    assert [len(each) for each in ids] == [1, 1]
    assert ids[0] != ids[1]


def _km_from(truth, table):
    seconds = [each["time"].to_numpy("M8[s]").astype(float) for each in (table, truth)]
    return distance_km(
        *(np.interp(*seconds, truth[axis]) for axis in ("lat", "lon")), table["lat"], table["lon"]
    )
