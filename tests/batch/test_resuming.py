import json
import os
import shutil

import pytest
from typer.testing import CliRunner

from tcdetect import InputError
from tcdetect.batch import OutputFolder, tasks
from tcdetect.batch.tables import sole_writer
from tcdetect.cli import app
from tiny_bundle import save_tiny_bundle


def contents(folder):
    files = [*folder.glob("*.csv"), *folder.glob("maps/*")]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def stop_after(fields):
    def progress(doing, done, total):
        if doing == "Scoring" and done >= fields:
            raise KeyboardInterrupt

    return progress


def spoil_last_step(field, path):
    field.where(field["time"] < field["time"][-1], 5e4).to_netcdf(path)


def test_only_what_is_missing_or_changed_is_redone(files, score, out):
    score(files)
    whole = contents(out)
    again = score(files)
    assert (again.fields_scored, again.device) == (0, None)
    (out / "maps" / "a.nc").unlink()
    (out / "tracks.csv").unlink()
    assert score(files).fields_scored == 4
    os.truncate(out / "maps" / "b.nc", 100)
    assert score(files).fields_scored == 4
    os.utime(files / "c.nc", (1, 1))
    assert score(files).fields_scored == 4
    assert contents(out) == whole


def test_a_run_resumes_within_a_file(field, score, out, tmp_path, small_parts):
    field.to_netcdf(tmp_path / "long.nc")
    with pytest.raises(KeyboardInterrupt):
        score(tmp_path / "long.nc", progress=stop_after(8))
    assert not contents(out)
    with pytest.raises(InputError, match="not finished"):
        OutputFolder(out)
    assert score(tmp_path / "long.nc").fields_scored == 6
    score(tmp_path / "long.nc", out=tmp_path / "unbroken")
    assert contents(out) == contents(tmp_path / "unbroken")


def test_a_shorter_input_leaves_no_stale_parts(field, score, out, tmp_path, small_parts):
    for steps in (12, 2):
        field[:steps].to_netcdf(tmp_path / "long.nc")
        score(tmp_path / "long.nc")
    assert sorted(contents(out)) == ["detections.csv", "maps/long.nc", "tracks.csv"]


def test_another_model_or_setting_needs_overwrite(files, score, out, tmp_path):
    score(files)
    before, stricter = contents(out), save_tiny_bundle(tmp_path / "stricter", cyclone_threshold=0.999)
    with pytest.raises(InputError, match=r"the model tiny.*--overwrite"):
        score(files, model=stricter)
    with pytest.raises(InputError, match="--variable left out, not olr"):
        score(files, variable="olr")
    with pytest.raises(InputError, match="No input can be scored"):
        score(files, variable="absent", overwrite=True)
    assert contents(out) == before
    summary = score(files, model=stricter, overwrite=True)
    assert (summary.fields_scored, summary.cyclone_detections) == (12, 0)


def test_other_inputs_need_append_or_overwrite(files, score, out):
    score(files / "a.nc")
    with pytest.raises(InputError, match=r"this run lacks: .*a\.nc.*--append"):
        score(files / "b.nc")
    (files / "a.nc").unlink()
    assert score(files / "b.nc", append=True).fields == 8
    summary = score(files, overwrite=True)
    assert (summary.fields, summary.fields_scored) == (8, 4)
    assert not (out / "maps" / "a.nc").exists()


def test_a_users_files_are_never_replaced(files, score, out):
    (out / "maps").mkdir(parents=True)
    for name in ("tracks.csv", "maps/a.nc"):
        (out / name).write_text("mine")
    with pytest.raises(InputError, match="will not replace"):
        score(files, overwrite=True)
    (out / "tracks.csv").rename(out / "best.csv")
    score(files)
    (out / "detections.csv").write_text("mine")
    summary = score(files, variable="olr", overwrite=True)
    assert "kept as detections-edited-1.csv" in summary.notes[0]
    mine = sorted(name for name, content in contents(out).items() if content == b"mine")
    assert mine == ["best.csv", "detections-edited-1.csv", "maps/a.nc"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda record: record.update(format_version=2), "has format 2"),
        (lambda record: record.pop("settings"), "damaged"),
        (lambda record: record["inputs"][0].update(maps=["../../in/a.nc"]), "damaged"),
    ],
)
def test_a_damaged_record_is_refused(files, score, out, damage, message):
    score(files / "a.nc")
    record = json.loads((out / "tcdetect.json").read_text())
    damage(record)
    (out / "tcdetect.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match=message):
        score(files, overwrite=True)


def test_two_runs_cannot_share_a_folder(files, score, out):
    with sole_writer(out), pytest.raises(InputError, match="Another run"):
        score(files)


@pytest.mark.parametrize("kind", ["absent", "empty", "implausible at the end"])
def test_a_lone_bad_input_leaves_nothing(field, score, tmp_path, small_parts, kind):
    if kind == "empty":
        (tmp_path / "bad.nc").touch()
    elif kind != "absent":
        spoil_last_step(field, tmp_path / "bad.nc")
    with pytest.raises(InputError, match=r"bad\.nc"):
        score(tmp_path / "bad.nc", out=tmp_path / "new" / "out")
    assert not (tmp_path / "new").exists()


def test_a_failed_read_keeps_the_finished_parts(field, score, out, tmp_path, small_parts, monkeypatch):
    def fail_late(block, detector, score_block=tasks.score_block):
        if block.steps.start == 10:
            raise InputError("long.nc cannot be read") from OSError("stale file handle")
        return score_block(block, detector)

    field.to_netcdf(tmp_path / "long.nc")
    with monkeypatch.context() as flaky, pytest.raises(InputError, match="cannot be read"):
        flaky.setattr(tasks, "score_block", fail_late)
        score(tmp_path / "long.nc")
    assert not contents(out)
    assert score(tmp_path / "long.nc").fields_scored == 3


def test_an_input_that_changes_meanwhile_fails(files, score):
    def touch(doing, done, total):
        if doing == "Scoring" and done == 4:
            os.utime(files / "c.nc", (1, 1))

    assert "changed while" in score(files, progress=touch).failures[files / "c.nc"]


def test_bad_files_are_named_and_the_rest_is_scored(files, field, out, tiny):
    (files / "empty.nc").touch()
    spoil_last_step(field[8:], files / "a.nc")
    command = ["score", str(files), "--out", str(out), "--model", str(tiny), "--device", "cpu"]
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 1
    assert result.stdout.startswith("8 cyclone detections")
    assert "precursor-only" in result.stdout
    assert "on cpu" in result.stdout
    assert [line.split()[0] for line in result.stderr.splitlines()] == [
        "Error:",
        f"{files}/a.nc:",
        f"{files}/empty.nc:",
    ]
    assert sorted(contents(out)) == ["detections.csv", "maps/b.nc", "maps/c.nc", "tracks.csv"]


def test_maps_of_an_input_that_is_gone_are_kept(field, score, out, tmp_path, small_parts):
    field[:6].to_netcdf(tmp_path / "archived.nc")
    field[6:].to_netcdf(tmp_path / "next.nc")
    score(tmp_path / "archived.nc")
    (tmp_path / "archived.nc").unlink()
    (out / "maps" / "archived.part00001.nc").unlink()
    summary = score(tmp_path / "next.nc", append=True)
    assert (summary.cyclone_detections, summary.failures) == (12, {})
    assert (out / "maps" / "archived.part00002.nc").exists()


@pytest.mark.parametrize("fate", ["deleted", "deleted with its map", "truncated"])
def test_appending_keeps_the_results_of_an_input_that_is_named_again(files, score, out, fate):
    inputs = [files / "c.nc", files / "b.nc"]
    score(inputs, append=True)
    before = (out / "tracks.csv").read_bytes()
    if fate == "truncated":
        os.truncate(files / "c.nc", 100)
    else:
        (files / "c.nc").unlink()
    if fate == "deleted with its map":
        shutil.rmtree(out / "maps")
    assert list(score(inputs, append=True).failures) == [files / "c.nc"] * (fate == "truncated")
    assert (out / "tracks.csv").read_bytes() == before


def test_appending_lets_a_file_grow_but_not_turn_into_another(field, score, out, tmp_path):
    latest = tmp_path / "latest.nc"
    for steps in (2, 4):
        field[:steps].to_netcdf(latest)
        assert score(latest, append=True).fields == steps
    before = contents(out)
    field[4:7].to_netcdf(latest)
    with pytest.raises(InputError, match=r"no longer in .*latest\.nc.*name of its own"):
        score(latest, append=True)
    assert contents(out) == before
    assert score(latest, append=True, overwrite=True).fields == 3


def test_a_moved_folder_resumes_and_one_without_its_hidden_part_loses_nothing(files, score, out):
    score(files / "c.nc")
    (files / "c.nc").unlink()
    out = out.rename(out.with_name("moved"))
    summary = score(files / "b.nc", out=out, append=True)
    assert (summary.fields, summary.fields_scored) == (8, 4)
    before = contents(out)
    shutil.rmtree(out / ".tcdetect")
    with pytest.raises(InputError, match=r"lacks the detections of .*c\.nc"):
        score(files / "a.nc", out=out, append=True)
    assert contents(out) == before
