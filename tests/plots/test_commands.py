from contextlib import ExitStack

import pandas as pd
import pytest
import xarray as xr
from PIL import Image

from tcdetect import InputError, TcdetectError, batch
from tcdetect.batch import OutputFolder
from tcdetect.batch.results import FolderResults
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect.plots import pictures
from tcdetect.plots.choices import PictureChoices, PictureKind
from tcdetect.plots.counts import count_tables
from tcdetect.plots.scene import scene_figure

BEST_TRACKS = """track_id,time,lat,lon,wind,status
A,1999-02-28T00:00,15,-178,70,HU
A,1999-02-28T12:00,16,178,70,HU
"""


def field(storms, steps):
    return synthetic_field(storms, south_north_west_east=(5, 27, 168, 192), spacing=0.25, steps=steps)


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory, tiny_model):
    """Two files in a 360-day calendar, and their output folder. Only member 7 has a storm."""
    home = tmp_path_factory.mktemp("ensemble")
    olr = xr.concat([field([], 6), field([DrawnStorm(15, 182)], 6)], pd.Index([3, 7], name="member"))
    olr["time"] = xr.date_range("0050-02-28", periods=6, freq="12h", calendar="360_day", use_cftime=True)
    olr.isel(time=slice(3)).to_netcdf(home / "early.nc")
    olr.isel(time=slice(3, None)).to_netcdf(home / "late.nc")
    (home / "best.csv").write_text(BEST_TRACKS)
    batch.score(
        [home / "early.nc", home / "late.nc"], home / "run", model=tiny_model, workers=1, geography=False
    )
    return home


@pytest.fixture
def headings(monkeypatch):
    """The texts at the top of each picture that is saved."""
    texts, save = [], pictures.save_figure

    def save_and_note(figure, path):
        texts.append(" | ".join(text.get_text() for text in figure.texts))
        save(figure, path)

    monkeypatch.setattr(pictures, "save_figure", save_and_note)
    return texts


def test_the_demo_finds_its_storms_and_writes_an_output_folder(command, tmp_path, tiny_model):
    command("demo", "--out", tmp_path, "--model", tiny_model)
    printed = command("demo", "--out", tmp_path, "--device", "cpu")
    assert "Synthetic" in printed
    assert printed.count("°E") == 2
    assert OutputFolder(tmp_path).tracks()["track_id"].nunique() == 2
    assert Image.open(tmp_path / "demo.png").format == "PNG"


def test_the_demo_harms_no_other_folder_and_leaves_nothing_if_refused(command, ensemble, tmp_path):
    with pytest.raises(InputError, match="holds other files"):
        command("demo", "--out", ensemble / "run")
    with pytest.raises(TcdetectError, match="no model"):
        command("demo", "--out", tmp_path / "demo", "--model", "absent")
    assert not any(tmp_path.iterdir())


def test_a_folder_and_its_field_give_the_same_map(command, ensemble, tiny_model, tmp_path, headings):
    folder, file = tmp_path / "folder.png", tmp_path / "file.png"
    command("plot", ensemble / "run", "--member", 7, "--start", "0050-02-30", "--out", folder)
    command(
        "plot",
        ensemble / "late.nc",
        "--member",
        7,
        "--step",
        1,
        "--model",
        tiny_model,
        "--no-geography",
        "--out",
        file,
    )
    assert headings[0].startswith("0050-02-30 00:00 UTC  ·  1 cyclone  ·  member 7")
    assert folder.read_bytes() == file.read_bytes()


def test_maps_without_times_get_their_own_olr_or_none(command, tiny_model, tmp_path, monkeypatch):
    for name, storms in (("a.nc", []), ("b.nc", [DrawnStorm(15, 182)])):
        field(storms, 1).isel(time=0, drop=True).to_netcdf(tmp_path / name)
    batch.score(tmp_path / "*.nc", tmp_path / "run", model=tiny_model, workers=1)
    drawn = []
    monkeypatch.setattr(pictures, "scene_figure", lambda *a, **k: drawn.append(a[2]) or scene_figure(*a, **k))
    arguments = ("plot", tmp_path / "run", "--step", 1, "--out", tmp_path / "map.png")
    command(*arguments)
    (tmp_path / "a.nc").replace(tmp_path / "b.nc")
    assert "b.nc has changed" in command(*arguments)
    (tmp_path / "b.nc").unlink()
    assert "Drawing without OLR" in command(*arguments)
    assert drawn[0].min() < 110
    assert drawn[1:] == [None, None]
    with pytest.raises(InputError, match="no times"):
        command("plot", tmp_path / "run", "--kind", "tracks", "--out", tmp_path / "tracks.png")


@pytest.mark.parametrize("member", [None, "1", "2"])
def test_rates_heed_the_years_that_each_member_covers(tiny_model, tmp_path, member):
    season = field([DrawnStorm(15, 182)], 4)
    for label, year in ((1, 2001), (1, 2002), (2, 2002)):
        times = pd.date_range(f"{year}-09-01", periods=4, freq="6h")
        season.assign_coords(time=times).expand_dims(member=[label]).to_netcdf(
            tmp_path / f"{label}-{year}.nc"
        )
    batch.score(tmp_path, tmp_path / "run", model=tiny_model, workers=1)
    with ExitStack() as files:
        choices = PictureChoices(tmp_path / "counts.png", PictureKind.counts, member=member)
        censuses, _ = pictures.take_censuses(FolderResults(tmp_path / "run", files, print), choices)
    found = {by: counts["Detected"] for by, counts in count_tables(censuses).items()}
    assert found.pop("year").to_dict() == ({2002: 1} if member == "2" else {2001: 1, 2002: 1})
    assert [counts.sum() for counts in found.values()] == [1, 1, 1]


@pytest.mark.parametrize("name", ["loop.gif", "loop.webp"])
def test_an_animation_has_a_frame_for_each_chosen_step(command, ensemble, tmp_path, name):
    command("plot", ensemble / "run", "--kind", "animation", "--every", 4, "--out", tmp_path / name)
    with Image.open(tmp_path / name) as animation:
        assert animation.n_frames == 2


@pytest.mark.parametrize(
    ("kind", "suffix", "signature"),
    [
        ("tracks", "svg", b"<?xml"),
        ("density", "pdf", b"%PDF"),
        ("genesis", "png", b"\x89"),
        ("counts", "PNG", b"\x89"),
    ],
)
def test_a_model_calendar_is_drawn_beside_observed_years(
    command, ensemble, tmp_path, headings, kind, suffix, signature
):
    out, best = (
        tmp_path / f"plot.{suffix}",
        ("--best-tracks", ensemble / "best.csv", "--best-years", 1999, 1999),
    )
    command("plot", ensemble / "run", "--kind", kind, *best, "--out", out)
    assert (
        "1 storm, from 1 cyclone track in 2 members, 0050-02-28 to 0050-02-30  ·  Best tracks: 1 cyclone"
        in headings[0]
    )
    assert out.read_bytes().startswith(signature)


@pytest.mark.parametrize("kind", ["tracks", "density", "counts"])
def test_a_run_without_cyclones_is_drawn(command, ensemble, tiny_model, tmp_path, headings, kind):
    arguments = ("--member", 3, "--model", tiny_model, "--out", tmp_path / "none.svg")
    command("plot", ensemble / "early.nc", "--kind", kind, *arguments)
    assert "Detected: 0 cyclones" in headings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--step 6", "from 0 to 5"),
        ("--start 5/9/2017", "write it as 2017"),
        ("--start 2017", "runs from 0050-02-28 00:00 to 0050-02-30 12:00"),
        ("--member 1", "one of 3, 7"),
        ("--area 30 10 100 180", "south, north, west and east"),
        ("--area 0 30 -90 -40", "outside the maps"),
        ("--kind animation", "ends in .gif or .webp"),
        ("--best-tracks best.csv", "does not apply to kind=.map."),
        ("--kind counts --best-years 1990 2000", "with `best_tracks`"),
        ("--kind counts --best-tracks best.csv", "share no day"),
        ("--units K", "scored already"),
    ],
)
def test_bad_choices_say_what_to_do_and_write_nothing(
    command, ensemble, tmp_path, monkeypatch, options, message
):
    monkeypatch.chdir(ensemble)
    with pytest.raises(InputError, match=message):
        command("plot", "run", *options.split(), "--out", tmp_path / "plot.png")
    assert not any(tmp_path.iterdir())


def test_too_long_an_animation_is_refused_before_drawing(command, ensemble, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_FRAMES", 5)
    with pytest.raises(InputError, match=r"6 frames.*`every`"):
        command("plot", ensemble / "run", "--kind", "animation", "--out", tmp_path / "loop.gif")


def test_the_real_best_tracks_of_a_week_are_irma_jose_and_katia(
    command, real_data, tiny_model, tmp_path, headings
):
    arguments = (
        "--best-tracks",
        real_data / "tracks.csv",
        "--model",
        tiny_model,
        "--out",
        tmp_path / "t.png",
    )
    command("plot", real_data / "fields" / "atlantic-2017-test.nc", "--kind", "tracks", *arguments)
    assert "Best tracks: 3 cyclones, 2017-09-05 to 2017-09-12" in headings[0]
