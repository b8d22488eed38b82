"""Results that outlive an interruption, but no change of the code or the data that made them."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from tcdetect.files import atomic_path


def digest(*sources: Path) -> str:
    """A folder's name that changes with the content of these files, or of any file in these folders."""
    total = hashlib.sha256()
    for source in sources:
        for path in sorted([source, *source.rglob("*")]):
            if path.is_file() and "__pycache__" not in path.parts:
                with path.open("rb") as file:
                    total.update(
                        bytes(path.relative_to(source)) + hashlib.file_digest(file, "sha256").digest()
                    )
    return total.hexdigest()[:16]


def kept(folder: Path, name: str, measure: Callable[[], Any]) -> Any:
    """Measured once for each folder."""
    path = folder / f"{name}.pickle"
    if not path.exists():
        print(f"measuring {name}", flush=True)
        result = measure()
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as scratch:
            pd.to_pickle(result, scratch)
    return pd.read_pickle(path)
