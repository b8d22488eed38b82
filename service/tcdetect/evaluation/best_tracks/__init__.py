"""Best tracks: reading them, and where they put each system at any time."""

from tcdetect.evaluation.best_tracks.reader import read_best_tracks
from tcdetect.evaluation.best_tracks.timeline import BestTracks

__all__ = ["BestTracks", "read_best_tracks"]
