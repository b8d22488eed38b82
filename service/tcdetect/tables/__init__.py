"""Reading the truth: best tracks and patch labels."""

from tcdetect.tables.best_tracks import read_best_tracks

__all__ = ["read_best_tracks"]
