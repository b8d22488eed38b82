"""Reading the truth: best tracks and patch labels."""

from tcdetect.tables.best_tracks import read_best_tracks
from tcdetect.tables.labels import read_labels

__all__ = ["read_best_tracks", "read_labels"]
