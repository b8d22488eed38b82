from .detections import find_detections as find_detections
from .formats.csv import read_detections as read_detections
from .link_rules import LinkRules as LinkRules
from .tracks import link_tracks as link_tracks
