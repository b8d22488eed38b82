"""Scores against best tracks and labels."""
