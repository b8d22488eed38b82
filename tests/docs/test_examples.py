"""The pages' examples, as a reader would run them: in order, in an empty folder.

Every `sh` and `python` block runs, unless the line before it is `<!-- not run: the reason -->`.
A block with a `title` is a new file, or a diff of one, in a copy of the source that later blocks run on.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r'(?ms)^(<!-- not run: [^\n]+ -->\n)?```(\w+)(?: title="(\S+)")?\n(.*?)^```')
RUNNERS = {"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}


@pytest.fixture
def follow(tmp_path, tmp_path_factory):
    """Runs a page in `tmp_path`, and returns what it printed. A service gets a free port for 8000."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join([str(tmp_path / "service"), *filter(None, [os.getenv("PYTHONPATH")])]),
        "TCDETECT_PORT": str(port),
        "no_proxy": "localhost",
    }
    log = tmp_path_factory.mktemp("log") / "printed.txt"

    def run(page):
        # A file, since a command in the background would hold a pipe open.
        with log.open("w") as output, ExitStack() as background:
            for skipped, language, title, code in BLOCK.findall((ROOT / "docs" / page).read_text()):
                if title:
                    edit_source(tmp_path, title, language, code)
                if title or skipped or language not in RUNNERS:
                    continue
                process = subprocess.Popen(
                    [*RUNNERS[language], code.replace("localhost:8000", f"localhost:{port}")],
                    cwd=tmp_path,
                    env=environment,
                    stdout=output,
                    stderr=output,
                    process_group=0,
                )
                background.callback(stop_group, process.pid)
                assert process.wait(timeout=600) == 0, f"{code}\n{log.read_text()}"
        return log.read_text()

    return run


def edit_source(copy, name, language, code):
    if not (copy / "service").exists():
        shutil.copytree(ROOT / "service", copy / "service", ignore=shutil.ignore_patterns("__pycache__"))
    if language == "diff":
        hunks, code = code.split("@@\n"), (copy / name).read_text()
        for hunk in hunks:
            old, new = (
                "\n".join(line[1:] for line in hunk.splitlines() if line[0] != other) for other in "+-"
            )
            assert code.count(old) == 1, f"{name} does not have this once:\n{old}"
            code = code.replace(old, new)
    (copy / name).write_text(code)


def stop_group(leader):
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGTERM)


def test_the_tutorial(follow, tmp_path):
    assert re.search(r"^track pod +1\.000", follow("tutorial.md"), re.MULTILINE)
    assert pd.read_csv(tmp_path / "results" / "tracks.csv").groupby("track_id").size().tolist() == [16, 16]
    stages = pd.read_csv(tmp_path / "calibrated" / "detections.csv")["stage"]
    assert (stages == "cyclone").sum() >= 0.9 * 32
    assert {path.name for path in tmp_path.glob("*.png")} == {"tracks.png", "counts.png", "skill.png"}


def test_the_forecasters_guide(follow, tmp_path):
    printed = follow("guides/forecaster.md")
    assert "storm 2 new" in printed
    assert '{"number":3,"kind":"confirmed"' in printed
    storms = json.loads((tmp_path / "storms.json").read_text())["storms"]
    assert [(storm["id"], len(storm["track"])) for storm in storms] == [(1, 7), (2, 7)]
    assert pd.read_csv(tmp_path / "today" / "tracks.csv")["track_id"].nunique() == 2
    assert (tmp_path / "map.png").is_file()
    assert xr.load_dataset(tmp_path / "outlook.nc")["strike_probability"].max() == 0.75


def test_the_climate_scientists_guide(follow, tmp_path):
    printed = follow("guides/climate-scientist.md")
    assert "storms per year change: 1.3 (" in printed and "storms per year bias: -0.3 (" in printed
    storms = pd.read_csv(tmp_path / "report" / "storms.csv")
    assert storms.groupby("run", sort=False).size().to_dict() == {"control": 4, "warm": 8, "observed": 5}
    assert (tmp_path / "control" / "tracks.nc").is_file() and (tmp_path / "my-taylor.pdf").is_file()


def test_the_operators_guide(follow):
    assert re.search(r'"stage": ?"cyclone"', follow("guides/operator.md"))


def test_the_contributors_guide(follow, tmp_path):
    follow("contributing.md")
    assert pd.read_csv(tmp_path / "from-json" / "tracks.csv")["track_id"].nunique() == 2
    radius = xr.load_dataset(tmp_path / "with-radius.nc")["radius"]
    assert (set(radius.values), radius.attrs["units"]) == ({250}, "km")


def test_a_failing_example_fails(follow, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "<!-- not run: it is a test -->\n```sh\nexit 1\n```\n\n```sh\necho second; false; true\n```\n"
    )
    with pytest.raises(AssertionError, match="second"):
        follow(page)
