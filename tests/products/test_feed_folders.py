"""A feed on the disk: as an output folder, after a kill, and kept by `tcdetect watch`."""

import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing
from itertools import count

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK, NetCDF4DataStore

from benchmarks.feed_frames import Peak, ready_made_frame
from benchmarks.serving import TCDETECT, wait_for
from benchmarks.tiny_bundle import save_tiny_bundle
from tcdetect import Detector, InputError, InputWarning
from tcdetect.batch import OutputFolder, score
from tcdetect.cli import app
from tcdetect.fields.synthetic import DEMO_STORMS, DrawnStorm, synthetic_field
from tcdetect.inference.bundle import Bundle
from tcdetect.products import Feed

FILES = ("detections.csv", "tracks.csv", "events.csv", "storms.json")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_bundle(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def field():
    return synthetic_field(spacing=0.25, steps=8)


@pytest.fixture(scope="module")
def aged(tmp_path_factory, tiny, field):
    """Eight frames from one overwritten file, of which the last three have maps."""
    folder = tmp_path_factory.mktemp("aged")
    with Feed(folder / "feed", model=tiny, device="cpu", keep_days=0.5) as feed:
        for step in range(8):
            field.isel(time=[step]).to_netcdf(folder / "latest.nc")
            assert feed.add(folder / "latest.nc") == 1
    return feed.folder


@pytest.fixture
def copy(aged, tmp_path):
    return shutil.copytree(aged, tmp_path / "feed")


def contents(folder):
    return {name: (folder / name).read_bytes() for name in FILES} | {
        "maps": sorted(path.name for path in (folder / "maps").iterdir())
    }


def test_old_maps_go_and_tracks_stay(aged, tiny, field):
    folder = OutputFolder(aged)
    assert len(list((aged / "maps").iterdir())) == 3
    assert folder.tracks().groupby("track_id").size().tolist() == [8, 8]
    assert len(folder.times()) == len(folder.scored_windows().numbers) == 8
    expected = Detector.load(tiny, "cpu").detect(field.isel(time=slice(5, None)))
    with folder.maps() as maps:
        xr.testing.assert_allclose(maps.compute(), expected)


def test_a_feeds_maps_are_read_under_the_netcdf_lock(copy, monkeypatch):
    maps, locked, usual = OutputFolder(copy).maps(), [], NetCDF4DataStore.get_attrs
    monkeypatch.setattr(
        NetCDF4DataStore,
        "get_attrs",
        lambda store: locked.append(NETCDF4_PYTHON_LOCK.locked()) or usual(store),
    )
    maps["probability"].compute(scheduler="synchronous")
    assert set(locked) == {True}


def test_a_map_that_goes_while_the_feed_is_read_is_missing(copy):
    maps = OutputFolder(copy).maps()
    min((copy / "maps").iterdir()).unlink()
    assert maps["scored_fraction"].to_numpy().tolist() == [0, 1, 1]
    assert maps["probability"][0].isnull().all()


def test_plot_evaluate_and_track_work_on_a_feed_that_is_written(copy, tmp_path):
    start = pd.Timestamp("2000-09-01")
    truth = [
        (name, start + pd.Timedelta(hours=hours), *storm.after(hours), 80, "TY")
        for name, storm in zip("AB", DEMO_STORMS, strict=True)
        for hours in range(0, 48, 6)
    ]
    columns = ["track_id", "time", "lat", "lon", "wind", "status"]
    pd.DataFrame(truth, columns=columns).to_csv(tmp_path / "best.csv", index=False)
    with Feed(copy):
        before = contents(copy)
        assert "has changed" in run("plot", copy, "--out", tmp_path / "old.png")
        assert "without OLR" not in run("plot", copy, "--step", 2, "--out", tmp_path / "new.png")
        run("plot", copy, "--kind", "tracks", "--end", "2000-09-01", "--out", tmp_path / "tracks.png")
        assert '"pod": 1.0' in run("evaluate", copy, "--tracks", tmp_path / "best.csv", "--json")
        assert "2 cyclone tracks" in run("track", copy)
        run("track", copy, "--out", tmp_path / "export.csv")
        assert "afresh" in run("track", copy, "--min-life", 100, "--out", tmp_path / "long.csv")
        with pytest.raises(InputError, match="lasting ids"):
            run("track", copy, "--min-life", 100)
    assert contents(copy) == before
    assert len(list(tmp_path.glob("*.png"))) == 3
    exported, own = (pd.read_csv(path) for path in (tmp_path / "export.csv", copy / "tracks.csv"))
    pd.testing.assert_frame_equal(exported, own.sort_values(["track_id", "time"], ignore_index=True))


def test_a_climatology_counts_storms_whose_maps_have_gone(aged, tmp_path):
    run("climatology", aged, "--out", tmp_path, "--end", "2000-09-01")
    assert len(pd.read_csv(tmp_path / "storms.csv")) == 2


def test_satellites_that_overlap_across_the_date_line_join_into_one_map(tmp_path, tiny):
    whole = synthetic_field(
        [DrawnStorm(15, 178)], south_north_west_east=(0, 30, 150, 210), spacing=0.25, steps=1
    )
    whole.sel(lon=slice(150, 190)).to_netcdf(tmp_path / "west.nc")
    whole.sel(lon=slice(168, 210)).to_netcdf(tmp_path / "east.nc")
    with Feed(tmp_path / "feed", model=tiny, device="cpu") as feed:
        assert [feed.add(tmp_path / name) for name in ("east.nc", "west.nc")] == [1, 1]
    assert len(feed.storms().storms) == 1
    folder, expected = OutputFolder(feed.folder), Detector.load(tiny, "cpu").detect(whole)
    xr.testing.assert_allclose(folder.maps()["probability"].compute(), expected["probability"], atol=1e-3)
    assert len(folder.scored_windows().numbers) == 1


def test_a_repeat_changes_nothing_however_it_is_stored(copy, field, tmp_path):
    before = contents(copy)
    field.isel(time=[7, 0], lat=slice(None, None, -1)).rename("rlut").to_netcdf(tmp_path / "again.nc")
    with Feed(copy, device="cpu") as feed:
        assert feed.add(tmp_path / "again.nc") == 0
    assert contents(copy) == before


def test_a_feed_and_other_results_never_share_a_folder(copy, aged, tiny, tmp_path):
    with pytest.raises(InputError, match="is a feed"):
        score(aged.parent / "latest.nc", copy, overwrite=True)
    score(aged.parent / "latest.nc", tmp_path / "run", model=tiny, device="cpu")
    with pytest.raises(InputError, match="no feed's"):
        Feed(tmp_path / "run")
    with pytest.raises(InputError, match="began with the model tiny"):
        Feed(copy, model="fast")
    with Feed(copy), pytest.raises(InputError, match="Another process"), Feed(copy):
        pass


def test_a_later_format_is_refused(copy):
    with closing(sqlite3.connect(copy / ".tcdetect" / "feed.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="format 2"):
        Feed(copy).storms()


def test_tables_that_were_cut_deleted_or_edited_are_mended(copy):
    before = contents(copy)
    (copy / "detections.csv").write_bytes(before["detections.csv"][:-200])
    (copy / "events.csv").unlink()
    (copy / "tracks.csv").write_bytes(edited := before["tracks.csv"].replace(b",", b";"))
    with pytest.warns(InputWarning, match="tracks-edited-1.csv"), Feed(copy):
        assert contents(copy) == before
    assert [path.read_bytes() for path in copy.glob("*edited*")] == [edited]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_any_moment_loses_nothing(tmp_path, tiny):
    """A child is killed at each statement that writes, and at each file's renaming and syncing, in turn."""
    bundle = Bundle.load(tiny)
    frames = [ready_made_frame(18 * step, [Peak(15, 150, 50)]) for step in range(2)]

    def take_all(folder, accepted=lambda: None):
        with Feed(folder, geography=False, keep_days=0) as feed:
            for frame in frames:
                feed.commit([frame], bundle)
                accepted()

    def take_until_killed(folder, moments_left):
        def moment(*_):
            if not next(moments_left):
                os.kill(os.getpid(), signal.SIGKILL)

        def connect(*arguments, real=sqlite3.connect, **options):
            database = real(*arguments, **options)
            database.set_trace_callback(lambda sql: sql.startswith(("INSERT", "COMMIT")) and moment())
            return database

        sqlite3.connect, os.fsync = connect, moment
        take_all(folder, lambda: os.write(writing, b"."))

    take_all(tmp_path / "unbroken")
    for moments in count():
        folder, (reading, writing) = tmp_path / str(moments), os.pipe()
        if not (child := os.fork()):
            try:
                take_until_killed(folder, count(moments, -1))
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        os.close(writing)
        with os.fdopen(reading, "rb") as pipe:
            accepted = len(pipe.read())
        assert sum(len(storm.track) for storm in Feed(folder).storms().storms) >= accepted
        take_all(folder)
        assert contents(folder) == contents(tmp_path / "unbroken")
        if not os.WIFSIGNALED(status):
            break
    assert (moments > 30, accepted) == (True, 2)


def test_watch_once_takes_files_by_their_times_and_names_the_bad_ones(tmp_path, tiny, field):
    (incoming := tmp_path / "incoming").mkdir()
    for step in range(4):
        field.isel(time=[step]).to_netcdf(incoming / f"{9 - step}.nc")
    (incoming / "README.txt").write_text("About these files")
    (incoming / "cut.nc").write_bytes((incoming / "9.nc").read_bytes()[:9000])
    command = [
        TCDETECT,
        "watch",
        incoming,
        "--out",
        incoming / "feed",
        "--model",
        tiny,
        "--device",
        "cpu",
        "--once",
    ]
    first, second = (subprocess.run(command, capture_output=True, text=True) for _ in range(2))
    assert (first.returncode, first.stderr.count("Not taken"), "cut.nc" in first.stderr) == (1, 1, True)
    assert first.stdout.startswith("2000-09-01T00:00:00 storm 1 new: cyclone at ")
    assert first.stdout.count("confirmed") == 2
    assert ("frame" in second.stderr, second.stdout.count("\n")) == (False, 1)


@pytest.mark.parametrize("option", ["--units", "--accumulation"])
def test_watch_refuses_a_mistyped_option_before_any_file_comes(tmp_path, option):
    with pytest.raises(InputError, match="'mean'"):
        run("watch", tmp_path, "--out", tmp_path / "feed", "--once", option, "mean")
    assert not (tmp_path / "feed").exists()


@pytest.mark.parametrize("asked", [(), ("--model", "auto")])
def test_watch_says_which_model_the_first_file_chose(monkeypatch, tmp_path, asked):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    (incoming := tmp_path / "incoming").mkdir()
    synthetic_field(spacing=1, steps=1).to_netcdf(incoming / "coarse.nc")
    said = run("watch", incoming, "--out", tmp_path / "feed", "--once", "--device", "cpu", *asked)
    assert "with the model auto." in said and "coarse.nc chose the model daily" in said


def test_a_feed_that_began_with_daily_says_when_a_finer_frame_comes(tmp_path):
    fine = synthetic_field(south_north_west_east=(8, 26, 125, 143), spacing=0.25, steps=2)
    fine.isel(time=[0], lat=slice(None, None, 4), lon=slice(None, None, 4)).to_netcdf(tmp_path / "coarse.nc")
    fine.isel(time=[1]).to_netcdf(tmp_path / "fine.nc")
    with Feed(tmp_path / "feed", device="cpu") as feed:
        feed.add(tmp_path / "coarse.nc")
        with pytest.warns(InputWarning, match="has the model daily, and ensemble would do better"):
            assert feed.add(tmp_path / "fine.nc") == 1


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_64BIT"])
def test_watch_takes_a_file_when_it_is_whole_and_each_time_it_is_overwritten(tmp_path, tiny, field, form):
    (incoming := tmp_path / "incoming").mkdir()
    files = []
    for step in range(3):
        field.isel(time=[step]).to_netcdf(tmp_path / "step.nc", format=form)
        files.append((tmp_path / "step.nc").read_bytes())
    log, feed = tmp_path / "log", tmp_path / "feed"
    command = [TCDETECT, "watch", incoming, "--out", feed, "--model", tiny, "--device", "cpu"]

    def has(frames):
        assert watcher.poll() is None, log.read_text()
        return [len(storm.track) for storm in Feed(feed).storms().storms] == [frames] * 2

    with log.open("w") as output, subprocess.Popen(command, stderr=output, stdout=output) as watcher:
        try:
            with (incoming / "latest.nc").open("wb", buffering=0) as slow:
                slow.write(files[0][:-40_000])
                wait_for(lambda: "Not taken" in log.read_text())
                slow.write(files[0][-40_000:])
            wait_for(lambda: has(1))
            (incoming / "latest.nc").write_bytes(files[1])
            wait_for(lambda: has(2))
            (incoming / "today").mkdir()
            (incoming / "today" / "next.nc.part").write_bytes(files[2])
            (incoming / "today" / "next.nc.part").rename(incoming / "today" / "next.nc")
            wait_for(lambda: has(3))
            watcher.terminate()
            assert watcher.wait(timeout=60) == 0
        finally:
            watcher.kill()
    assert np.unique(OutputFolder(feed).maps()["scored_fraction"]).tolist() == [1]
