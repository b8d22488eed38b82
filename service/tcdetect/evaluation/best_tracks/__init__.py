"""Best tracks: reading them, and where they put each system at any time."""

from tcdetect.evaluation.best_tracks import BestTracks
from tcdetect.evaluation.best_tracks.reader import read_best_tracks

__all__ = ["BestTracks", "read_best_tracks"]
