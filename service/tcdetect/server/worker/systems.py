"""A number by which the web page follows each storm and precursor through a file."""

import numpy as np
import pandas as pd

from tcdetect.outputs import CYCLONE
from tcdetect.storms import link_tracks
from tcdetect.storms.ensembles import group_tracks


def system_numbers(detections: pd.DataFrame, tracks: pd.DataFrame) -> list[int]:
    """One for each detection: from 1 for those that are ever cyclones, and below 0 for the rest.

    `tracks` are those of the answer, with each point's `row` in `detections`. They keep their numbers, unless
    members share them, and briefer storms come after.
    """
    rows = np.arange(len(detections))
    # A detection without a time is a system of its own.
    keys = np.where(detections["stage"] == CYCLONE, 1, -1) * (len(rows) + 1 + rows)
    every = link_tracks(detections.assign(row=rows), keep_precursors=True, min_life_hours=0)
    if len(every):
        storm = group_tracks(every)
        keys[every["row"]] = storm.where(storm > 0, -every["track_id"])
    in_order = pd.Index(np.r_[keys[tracks["row"].to_numpy(int)], np.sort(keys[keys > 0])]).unique()
    return np.where(keys > 0, in_order.get_indexer(pd.Index(keys)) + 1, keys).tolist()
