"""Detections and tracks as files."""
