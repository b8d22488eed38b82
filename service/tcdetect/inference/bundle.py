"""A model on disk: one ONNX graph and its manifest."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

import tcdetect_models
from tcdetect.errors import BundleError, InputError
from tcdetect.files import atomic_path
from tcdetect.inference.manifest import FORMAT_VERSION, LatticeRecord, Manifest, Scaling

AUTO, ENSEMBLE, DAILY = "auto", "ensemble", "daily"
DEFAULT_MODEL = AUTO
GRAPH_FILE = "model.onnx"
MANIFEST_FILE = "manifest.json"
_SHIPPED = Path(tcdetect_models.__file__).parent
_REMEDY = "Reinstall tcdetect, or export the bundle again."


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def shipped_models() -> list[str]:
    return sorted(path.parent.name for path in _SHIPPED.glob(f"*/{MANIFEST_FILE}"))


@dataclass(frozen=True)
class Bundle:
    """A model as it is stored: a folder with `model.onnx` and `manifest.json`.

    Attributes:
        manifest: Its name, outputs, thresholds, limits and the record of its training.
        graph: The ONNX file's content.

    Examples:
        >>> import tempfile
        >>> bundle = Bundle.load("fast")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     bundle.save(Path(folder))
        ...     Bundle.load(folder) == bundle
        True
    """

    manifest: Manifest
    # Held in memory, so that the bytes that were checked are the bytes that run.
    graph: bytes = field(repr=False)

    @classmethod
    def load(cls, model: str | Path = DEFAULT_MODEL) -> "Bundle":
        """Read and verify a bundle.

        Args:
            model: A shipped bundle's name, or any bundle's folder. "auto" gives its first choice, `ensemble`.

        Returns:
            The bundle, whole in memory.

        Raises:
            BundleError: It is missing, damaged, or of a newer format.
        """
        model = ENSEMBLE if model == AUTO else model
        folder = _SHIPPED / model if model in shipped_models() else Path(model)
        if not folder.is_dir():
            names = ", ".join([AUTO, *shipped_models()])
            raise BundleError(f"There is no model '{model}'. Give a folder, or one of {names}.")
        try:
            manifest = _parse_manifest((folder / MANIFEST_FILE).read_bytes(), folder)
            graph = (folder / GRAPH_FILE).read_bytes()
        except OSError as error:
            raise BundleError(f"Cannot read {error.filename}: {error.strerror}. {_REMEDY}") from error
        if checksum(graph) != manifest.sha256.get(GRAPH_FILE):
            raise BundleError(f"{folder / GRAPH_FILE} is damaged: it does not match its checksum. {_REMEDY}")
        return cls(manifest, graph)

    def save(self, folder: Path) -> None:
        """Write both files, each whole or not at all.

        Args:
            folder: Where to. A bundle that is there is replaced.

        Raises:
            InputError: `folder` is a file.
        """
        if folder.is_file():
            raise InputError(f"{folder} is a file; a bundle needs a folder.")
        with atomic_path(folder / MANIFEST_FILE) as manifest, atomic_path(folder / GRAPH_FILE) as graph:
            graph.write_bytes(self.graph)
            manifest.write_text(self.manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @property
    def fingerprint(self) -> str:
        """Changes whenever the same input would give other maps."""
        return checksum(
            (self.manifest.sha256[GRAPH_FILE] + self.manifest.thresholds.model_dump_json()).encode()
        )


def _parse_manifest(content: bytes, folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    try:
        stored = json.loads(content)
        version = stored["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise BundleError(f"{path} is damaged: expected JSON with a format_version. {_REMEDY}") from error
    if version not in range(1, FORMAT_VERSION + 1):
        raise BundleError(
            f"{path} has format {version}; this tcdetect reads up to {FORMAT_VERSION}. Upgrade it."
        )
    try:
        manifest = Manifest.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise BundleError(f"{path} is damaged at {where}: {first['msg']}. {_REMEDY}") from error
    grid, scaling = LatticeRecord(), Scaling()
    if (manifest.grid, manifest.scaling) != (grid, scaling):
        raise BundleError(
            f"{path} needs {manifest.grid} {manifest.scaling}; expected {grid} {scaling}. {_REMEDY}"
        )
    return manifest
