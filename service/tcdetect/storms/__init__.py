"""From maps to detections and tracks."""

from tcdetect.link_rules import LinkRules
from tcdetect.storms.detections import find_detections
from tcdetect.storms.reading import read_detections
from tcdetect.storms.tracks import link_tracks

__all__ = ["LinkRules", "find_detections", "link_tracks", "read_detections"]
