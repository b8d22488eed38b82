from .best_tracks import BestTracks as BestTracks
from .best_tracks import read_best_tracks as read_best_tracks
from .labels import read_labels as read_labels
