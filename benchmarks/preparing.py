"""Peak memory of preparing a folder of the competition's TIFFs, at several sizes.

python -m benchmarks.preparing [COUNT...]

The TIFFs are links to a few generated ones, and each shard overwrites the last, to spare the disk.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.pages import table
from benchmarks.reading import in_fresh_process, peak_megabytes
from tcdetect.evaluation.patch_skill import NEGATIVES_PER_POSITIVE
from tcdetect.lattice import WINDOW
from tcdetect_training.data.shards import prepare

# File systems limit the links to one file.
_LINKS = 30_000


def write_tiffs(data: Path, count: int) -> None:
    folders = [data / "train" / name for name in ("nonTC", "TC")]
    for folder in folders:
        folder.mkdir(parents=True)
    for index in range(count):
        original = data / f"{index // _LINKS}.tif"
        if index % _LINKS == 0:
            Image.fromarray(np.random.default_rng(index).random((WINDOW, WINDOW), np.float32)).save(original)
        (folders[index % (NEGATIVES_PER_POSITIVE + 1) == 0] / f"train_{index}.tif").hardlink_to(original)


def measure(data: Path) -> list[str]:
    patches = 0
    for samples in prepare(data):
        replace(samples, name="shard").save(data / "prepared")
        patches += len(samples.images)
        del samples
    return [f"{patches:,}", f"{time.process_time():.0f}", f"{peak_megabytes():.0f}"]


def main() -> None:
    rows = []
    for count in map(int, sys.argv[1:] or ["20000", "2200000"]):
        with tempfile.TemporaryDirectory() as folder:
            write_tiffs(Path(folder), count)
            rows.append(in_fresh_process(measure, Path(folder)))
    print(table(["Patches", "CPU seconds", "Peak memory, MB"], rows))


if __name__ == "__main__":
    main()
