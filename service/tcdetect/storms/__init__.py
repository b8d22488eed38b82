"""From maps to detections and tracks."""

from tcdetect.storms.detections import find_detections

__all__ = ["find_detections"]
