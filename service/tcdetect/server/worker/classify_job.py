"""A job from /v1/classify."""

from contextlib import ExitStack
from pathlib import Path

from tcdetect.fields.patches import TIFF_SIGNATURES, open_patches
from tcdetect.inference.detector import Detector
from tcdetect.notices import collected_warnings
from tcdetect.server.jobs import Report, Upload
from tcdetect.server.schemas import ClassifyQuery
from tcdetect.server.settings import RequestLimits
from tcdetect.server.worker import bodies
from tcdetect.tables.csv_output import csv_text


def classify(
    upload: Upload, query: ClassifyQuery, detector: Detector, limits: RequestLimits, report: Report
) -> bytes:
    path = _with_true_suffix(upload.path)
    with ExitStack() as stack, collected_warnings() as notices:
        with report.timing("decode"):
            opening = open_patches(path, **query.reading.given, max_patches=limits.max_patches)
            patches = stack.enter_context(opening)
        if path != upload.path:
            patches.names = [upload.name]
        table = detector.classify(patches, observer=report)
    report.warnings = [upload.reworded(sentence) for sentence in notices.sentences()]
    report.windows = int(table["probability"].notna().sum())
    with report.timing("encode"):
        if query.format == "json":
            return bodies.patches_json(table, detector.manifest, report)
        return csv_text(table).encode()


def _with_true_suffix(path: Path) -> Path:
    """`open_patches` knows a TIFF by its suffix."""
    with path.open("rb") as file:
        is_tiff = file.read(4) in TIFF_SIGNATURES
    return path.rename(path.with_suffix(".tif")) if is_tiff else path
