import tempfile

from tcdetect.server.uploads import scratch_folder


def test_only_abandoned_folders_are_swept(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    abandoned, unrelated = tmp_path / "tcdetect-uploads-killed", tmp_path / "tcdetect-demo"
    for folder in (abandoned, unrelated):
        folder.mkdir()
        (folder / "olr.nc").touch()
    with scratch_folder() as first, scratch_folder() as second:
        assert set(tmp_path.iterdir()) == {first, second, unrelated}
    assert list(tmp_path.iterdir()) == [unrelated]
