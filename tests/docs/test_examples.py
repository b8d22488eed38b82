"""The pages' examples, as a reader would run them: in order, in an empty folder.

Every `sh` and `python` block runs, unless the line before it is `<!-- not run: the reason -->`.
"""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
import pytest

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
RUNNERS = {"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}


@pytest.fixture
def follow(tmp_path, tmp_path_factory):
    """Runs a page in `tmp_path`, and returns what it printed. A service gets a free port for 8000."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "TCDETECT_PORT": str(port),
        "no_proxy": "localhost",
    }
    log = tmp_path_factory.mktemp("log") / "printed.txt"

    def run(page):
        # A file, since a command in the background would hold a pipe open.
        with log.open("w") as output, ExitStack() as background:
            for skipped, language, code in BLOCK.findall((DOCS / page).read_text()):
                if skipped or language not in RUNNERS:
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
    follow("guides/forecaster.md")
    assert pd.read_csv(tmp_path / "today" / "tracks.csv")["track_id"].nunique() == 2
    assert (tmp_path / "map.png").is_file()


def test_the_climate_scientists_guide(follow, tmp_path):
    assert re.search(r"^WP +2$", follow("guides/climate-scientist.md"), re.MULTILINE)
    assert pd.read_csv(tmp_path / "run" / "tracks.csv").groupby("track_id").size().tolist() == [12, 12]
    assert (tmp_path / "run" / "tracks.nc").is_file()


def test_the_operators_guide(follow):
    assert re.search(r'"stage": ?"cyclone"', follow("guides/operator.md"))


def test_a_failing_example_fails(follow, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "<!-- not run: it is a test -->\n```sh\nexit 1\n```\n\n```sh\necho second; false; true\n```\n"
    )
    with pytest.raises(AssertionError, match="second"):
        follow(page)
