"""Scoring many fields into an output folder, in this process or on Dask."""

from tcdetect.batch.folder import OutputFolder
from tcdetect.batch.job import score
from tcdetect.batch.summary import Summary

__all__ = ["OutputFolder", "Summary", "score"]
