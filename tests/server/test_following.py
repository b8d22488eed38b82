"""What lets a client follow a file: its tracks, each detection's system, and the progress of its scoring."""

import pandas as pd

from benchmarks.tiny_bundle import save_tiny_bundle
from tcdetect import Detector, link_tracks
from tcdetect.server.jobs import Report, Upload
from tcdetect.server.progress import Progress
from tcdetect.server.schemas import DetectQuery
from tcdetect.server.settings import RequestLimits
from tcdetect.server.worker.detect_job import detect
from tcdetect.server.worker.systems import system_numbers


def numbers(*rows, **columns):
    table = pd.DataFrame(rows, columns=["hour", "lon", "stage"]).assign(lat=15.0, **columns)
    table["time"] = pd.Timestamp("2000-09-01") + pd.to_timedelta(table.pop("hour"), "h")
    return system_numbers(table, link_tracks(table.assign(row=range(len(table)))))


def test_a_track_keeps_its_number_and_briefer_systems_get_others():
    lasting = [(hour, 140, "cyclone") for hour in (6, 12, 18, 24, 30)]
    found = numbers((0, 120, "cyclone"), (0, 160, "precursor"), (6, 160, "precursor"), *lasting)
    assert found[0] == 2 and found[1] == found[2] < 0 and found[3:] == [1] * 5


def test_members_share_numbers_and_rows_without_a_time_do_not():
    rows = [(0, 120, "cyclone"), (0, 140, "cyclone"), (0, 141, "cyclone")]
    assert numbers(*rows, member=[0, 0, 1]) == [1, 2, 2]
    assert numbers(*[(None, *row[1:]) for row in rows]) == [1, 2, 3]


def test_each_step_is_noted_as_it_is_scored(tmp_path, demo_file):
    detector, noted = Detector.load(save_tiny_bundle(tmp_path / "tiny"), "cpu"), []

    class Noting:
        tile, device = detector.backend.tile, detector.backend.device

        def run(self, images):
            noted.append(Progress.load(tmp_path).scored)
            return detector.backend.run(images)

    upload = Upload(tmp_path / "uploaded.bin", "olr.nc")
    upload.path.write_bytes(demo_file.read_bytes())
    detect(upload, DetectQuery(), Detector(detector.manifest, Noting()), RequestLimits(), Report())
    assert sorted(set(noted)) == [0, 1, 2, 3] and Progress.load(tmp_path) == Progress(scored=4, steps=4)
