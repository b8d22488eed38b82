"""Everything that could be an input is scored or named."""

import gzip
import os
from pathlib import Path

import pytest

from tcdetect.batch.inputs import find_inputs
from tcdetect.errors import InputWarning

FAULTY = {
    "gfs.t00z.pgrb2.0p25.f012": b"",
    "ECMF_20170905": b"<!DOCTYPE html><title>Log in</title>",
    "scene.nc.html": b"<html>404</html>",
    "olr_02": b"404 Not Found",
    "download": b"PK\x03\x04" + bytes(40),
    "MOD06.A2017": b"\x0e\x03\x13\x01" + bytes(40),
    "reserved": bytes(4096),
    "cut.nc.gz": gzip.compress(b"CDF\x01" * 500)[:20],
    "year.tar.xz": b"\xfd7zXZ",
    "d.nc.part": b"CDF\x01",
    "Unconfirmed 1.crdownload": b"\x89HDF",
    "e.grib2": b"GRIB\0\0\0\x02",
    "half.zarr/olr/0.0.0": b"chunk",
}
COMPANIONS = {
    **dict.fromkeys(("README", "LICENSE", "MD5SUMS", "a.nc.sha256", "urls.txt", "wget-log.1"), b"text"),
    **dict.fromkeys(("get_grib.sh", "fetch"), b"#!/bin/sh"),
    **dict.fromkeys(("a.nc.xml", "index.html"), b"<?xml"),
    **dict.fromkeys(("job.e123456", "slurm-1.out", "_SUCCESS", "e.grib2.aria2"), b""),
    "gfs.t00z.pgrb2.0p25.f012.idx": b"1:0:d=2017090500",
    "plots/a.nc.png": b"\x89PNG",
    "run.log.gz": gzip.compress(b"text"),
}


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("pattern", ["", "*", "**/*"])
def test_what_was_meant_as_data_fails_by_name(files, score, pattern):
    write(files, FAULTY | COMPANIONS)
    (files / "a.nc").rename(files / "olr_01")
    (files / "moved").symlink_to("nowhere")
    (files / "loop").symlink_to("loop")
    summary = score(files / pattern)
    assert {path.name for path in summary.failures} == {Path(name).parts[0] for name in FAULTY} | {
        "moved",
        "loop",
    }
    assert "a link to nowhere" in summary.failures[files / "moved"]
    assert "unfinished download" in summary.failures[files / "e.grib2"]
    assert (summary.fields, summary.warnings) == (12, [])


def test_what_is_doubtful_is_named_and_fails_nothing(files, score):
    write(files, {"olr.bin": b"\x01\x02", "a.nc.gz": gzip.compress((files / "a.nc").read_bytes())})
    with pytest.warns(InputWarning):
        summary = score(files)
    assert (summary.fields, summary.failures) == (12, {})
    assert [sentence.split("/")[-1] for sentence in summary.warnings] == ["olr.bin.", "a.nc.gz."]


def test_a_companion_that_a_shell_brings_along_is_named(files):
    write(files, {"README": b"text"})
    listing = find_inputs(files.iterdir())
    assert (len(listing.inputs), len(listing.warnings)) == (3, 1)
    assert find_inputs([files / "README"]).inputs == [files / "README"]


@pytest.mark.parametrize("pattern", ["", "*/*.nc", "**/*.nc"])
def test_a_folder_that_may_not_be_read_is_named(files, monkeypatch, pattern):
    """Simulated, since permissions do not bind the administrator."""

    def refusing(function):
        def call(path, *arguments):
            if str(path).rstrip("/") == str(files / "locked"):
                raise PermissionError(13, "Permission denied")
            return function(path, *arguments)

        return call

    write(files, {"locked/d.nc": b"", "open/e.nc": b""})
    monkeypatch.setattr(os, "listdir", refusing(os.listdir))
    monkeypatch.setattr(os, "scandir", refusing(os.scandir))
    monkeypatch.setattr(os, "access", lambda path, mode: path != files / "locked")
    listing = find_inputs([files / pattern])
    assert list(listing.refused) == [files / "locked"]
    assert files / "open" / "e.nc" in listing.inputs
