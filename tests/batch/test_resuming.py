import errno
import json
import os
import resource
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import count

import pytest
from typer.testing import CliRunner

from benchmarks.tiny_bundle import save_tiny_bundle
from tcdetect import InputError
from tcdetect.batch import OutputFolder, tasks, workspace
from tcdetect.batch.tables import sole_writer
from tcdetect.cli import app
from tcdetect.errors import InputWarning
from tcdetect.files import NoRoomError


def contents(folder):
    files = [*folder.glob("*.csv"), *folder.glob("maps/*")]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def stop_after(fields):
    def progress(doing, done, total):
        if doing == "Scoring" and done >= fields:
            raise KeyboardInterrupt

    return progress


def spoil(field, path):
    """It opens, and no window of it can be scored."""
    field.where(False).to_netcdf(path)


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
    with pytest.raises(InputError, match=r"the model tiny.*`overwrite`"):
        score(files, model=stricter)
    with pytest.raises(InputError, match="`variable` left out, not olr"):
        score(files, variable="olr")
    with pytest.raises(InputError, match="No input can be scored"):
        score(files, variable="absent", overwrite=True)
    assert contents(out) == before
    summary = score(files, model=stricter, overwrite=True)
    assert (summary.fields_scored, summary.cyclone_detections) == (12, 0)


def test_other_inputs_need_append_or_overwrite(files, score, out):
    score(files / "a.nc")
    with pytest.raises(InputError, match=r"this run lacks: .*a\.nc.*`append`"):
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
        (lambda record: record.update(format_version=3), "has format 3"),
        (lambda record: record.pop("settings"), "damaged"),
        (lambda record: record["inputs"][0].update(maps=["../../in/a.nc"]), "damaged"),
        (lambda record: record["inputs"][0].update(work=".."), "damaged"),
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


@pytest.mark.parametrize("kind", ["absent", "empty", "all missing"])
def test_a_lone_bad_input_leaves_nothing(field, score, tmp_path, small_parts, kind):
    if kind == "empty":
        (tmp_path / "bad.nc").touch()
    elif kind != "absent":
        spoil(field, tmp_path / "bad.nc")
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
    spoil(field[8:], files / "a.nc")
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


@pytest.mark.parametrize("pattern", ["maps/b.nc", ".tcdetect/*/0.npz", ".tcdetect/*/0.json"])
@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:50], lambda old: old[:-60] + bytes(60), lambda old: bytes(len(old))],
    ids=["empty", "cut", "zeroed tail", "zeroed"],
)
def test_a_damaged_file_is_scored_again(files, score, out, pattern, damage):
    score(files / "b.nc")
    whole, path = contents(out), next(out.glob(pattern))
    damaged = damage(sound := path.read_bytes())
    path.write_bytes(damaged if damaged != sound else sound[:-1] + b"x")
    assert score(files / "b.nc").fields_scored == 4
    assert contents(out) == whole


def test_appending_scores_again_what_is_damaged_though_not_given(files, score, out):
    score(files / "c.nc")
    os.truncate(next(out.glob(".tcdetect/*/0.npz")), 0)
    summary = score(files / "b.nc", append=True)
    assert (summary.fields_scored, summary.cyclone_detections) == (8, 8)


@pytest.mark.parametrize("options", [{}, {"append": True}, {"overwrite": True}])
@pytest.mark.parametrize("fate", ["cut", "all missing", "a dangling link"])
def test_an_input_that_now_fails_keeps_its_results(files, field, score, out, options, fate):
    score(files)
    before = contents(out)
    spoil(field[4:8], files / "b.nc")
    if fate == "cut":
        os.truncate(files / "b.nc", 100)
    elif fate == "a dangling link":
        (files / "b.nc").unlink()
        (files / "b.nc").symlink_to("nowhere")
    summary = score(files, **options)
    assert (list(summary.failures), summary.fields) == ([files / "b.nc"], 12)
    assert "keeps its earlier results" in summary.notes[0]
    assert contents(out) == before


def test_results_of_a_broken_input_give_way_to_a_copy_of_it(files, score, out):
    score(files)
    shutil.copy(files / "b.nc", files / "again.nc")
    os.truncate(files / "b.nc", 100)
    assert score(files).fields == 12
    assert sorted(path.stem for path in out.glob("maps/*")) == ["a", "again", "c"]


@pytest.mark.parametrize("append", [False, True])
def test_a_scored_field_is_not_traded_for_a_missing_one(files, field, score, out, append):
    score(files)
    before = contents(out)
    field.where(field["time"] != field["time"][5])[4:8].to_netcdf(files / "b.nc")
    assert "1 field that had results" in score(files, append=append).failures[files / "b.nc"]
    assert contents(out) == before
    with pytest.warns(InputWarning):
        assert score(files, append=append, overwrite=True).cyclone_detections == 11


def test_a_refusal_also_names_the_inputs_that_failed(files, score):
    shutil.copy(files / "a.nc", files / "again.nc")
    (files / "empty.nc").touch()
    with pytest.raises(InputError, match=r"(?s)both hold.*empty\.nc is empty"):
        score(files)


def test_a_run_stopped_at_any_rename_loses_nothing(files, field, score, out, tmp_path, monkeypatch):
    """It replaces one input, while another is gone and cannot be scored again."""
    field[4:6].to_netcdf(files / "b.nc")
    score([files / "c.nc", files / "b.nc"])
    (files / "c.nc").unlink()
    field[4:8].to_netcdf(files / "b.nc")
    start = shutil.copytree(out, tmp_path / "start")
    score(files / "b.nc", append=True)
    for allowed in count():
        calls, folder = count(), shutil.copytree(start, tmp_path / str(allowed))

        def replace(source, target, replace=os.replace, calls=calls, allowed=allowed):
            if next(calls) == allowed:
                raise KeyboardInterrupt
            replace(source, target)

        with monkeypatch.context() as stopping, suppress(KeyboardInterrupt):
            stopping.setattr(os, "replace", replace)
            score(files / "b.nc", out=folder, append=True)
            break
        score(files / "b.nc", out=folder, append=True)
        assert contents(folder) == contents(out)
    assert allowed > 8


@pytest.mark.parametrize("trouble", ["stopped", "one input fails", "the only input fails", "no room"])
def test_overwriting_removes_nothing_until_it_succeeds(
    files, field, score, out, tmp_path, monkeypatch, trouble
):
    def no_room(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    score(files)
    before, options = contents(out), {"model": save_tiny_bundle(tmp_path / "other", 0.6), "overwrite": True}
    spoil(field[:4], tmp_path / "spoilt.nc")
    if trouble == "one input fails":
        (tmp_path / "spoilt.nc").replace(files / "c.nc")
    elif trouble == "no room":
        monkeypatch.setattr(workspace, "stage_table", no_room)
    with pytest.raises({"stopped": KeyboardInterrupt, "no room": NoRoomError}.get(trouble, InputError)):
        score(
            tmp_path / "spoilt.nc" if trouble == "the only input fails" else files,
            progress=stop_after(12 if trouble == "stopped" else 99),
            **options,
        )
    assert contents(out) == before
    assert len(OutputFolder(out).detections()) == 12
    monkeypatch.undo()
    redone = {"stopped": 0, "one input fails": 0, "the only input fails": 8, "no room": 0}[trouble]
    assert (
        score(
            [files / "b.nc", files / "c.nc" if trouble == "stopped" else files / "a.nc"], **options
        ).fields_scored
        == redone
    )
    assert len(list(out.glob(".tcdetect/*/0.npz"))) == 2


def test_appending_cannot_mix_models_or_drop_the_other_inputs(files, score, out, tmp_path):
    score(files)
    before = contents(out)
    with pytest.raises(InputError, match="`append` cannot keep"):
        score(files / "a.nc", model=save_tiny_bundle(tmp_path / "other", 0.6), append=True, overwrite=True)
    assert contents(out) == before


def test_a_replacement_is_on_the_disk_before_anything_is_deleted(files, score, out, monkeypatch):
    score(files / "a.nc")
    old, synced, in_time = out / "maps" / "a.nc", set(), set()

    def fsync(descriptor):
        synced.add(inode := os.fstat(descriptor).st_ino)
        in_time.update([inode] if old.exists() else [])

    monkeypatch.setattr(os, "fsync", fsync)
    score(files / "b.nc", overwrite=True)
    results = [*out.glob("maps/*"), *out.glob("*.csv"), *out.glob(".tcdetect/*/0.*")]
    assert len(results) == 5
    assert {path.stat().st_ino for path in results} <= in_time
    assert {path.stat().st_ino for path in (out, out / "maps", out / "tcdetect.json")} <= synced


@pytest.mark.parametrize("command", ["score", "track", "demo"])
def test_a_full_disk_is_one_message(files, score, out, tiny, tmp_path, command):
    score(files / "a.nc")
    before = contents(out)
    arguments = {
        "score": [files, "--out", out, "--model", tiny],
        "track": [out, "--format", "netcdf"],
        "demo": ["--out", tmp_path / "demo", "--model", tiny],
    }[command]
    result = subprocess.run(
        [sys.executable, "-B", "-c", "from tcdetect.cli import main; main()", command, *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
        capture_output=True,
        text=True,
        check=False,
    )
    (message,) = [line for line in result.stderr.splitlines() if not line.startswith("Model")]
    assert (result.returncode, message[:32]) == (2, "Error: There is no room to write")
    assert contents(out) == before
    assert not list(tmp_path.rglob(".partial-*"))
