import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_runs_as_written(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    runners = {"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}
    printed = "".join(
        subprocess.check_output([*runners[language], code], cwd=tmp_path, env=environment, text=True)
        for language, code in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)
    )
    assert re.search(r"^track pod +1\.000", printed, re.MULTILINE)
    assert pd.read_csv(tmp_path / "results" / "tracks.csv").groupby("track_id").size().tolist() == [16, 16]
    stages = pd.read_csv(tmp_path / "calibrated" / "detections.csv")["stage"]
    assert (stages == "cyclone").sum() >= 0.9 * 32
    assert {path.name for path in tmp_path.glob("*.png")} == {"tracks.png", "counts.png", "skill.png"}
