"""From detections to a table of tracks."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tcdetect.calendars import elapsed_hours
from tcdetect.errors import InputError
from tcdetect.outputs import CYCLONE, NEEDED_COLUMNS
from tcdetect.storms.link_rules import LinkRules
from tcdetect.storms.linking import NONE, TIME_SLACK_HOURS, find_successors

# In the `attrs` of a table of tracks: the rules that linked it.
RULES_KEY = "link_rules"


@dataclass(frozen=True)
class Linked:
    """The tracks that were kept, and counts of the others."""

    tracks: pd.DataFrame
    rules: LinkRules
    cyclone_tracks: int
    precursor_tracks: int  # long enough, but never a cyclone; in `tracks` only with keep_precursors
    brief_cyclones: int  # at the cyclone stage, but too short to keep


def link_tracks(detections: pd.DataFrame, *, keep_precursors: bool = False, **rules: Any) -> pd.DataFrame:
    """Link detections through time: `track_id`, then their own columns, sorted by track and time.

    Tracks are numbered from 1 as they begin, and each `member` is linked apart. Rows without a time belong
    to no track. `rules` are the fields of `LinkRules`.
    """
    return link(detections, LinkRules(keep_precursors=keep_precursors, **rules)).tracks


def link(detections: pd.DataFrame, rules: LinkRules) -> Linked:
    _check(detections)
    points = _points(detections)
    points["chain"] = _chains(points, rules)
    is_long = _spans(points) >= rules.min_life_hours - TIME_SLACK_HOURS
    cyclone_hours = _spans(points[points["is_cyclone"]]).reindex(is_long.index)
    is_cyclone = is_long & (cyclone_hours >= rules.min_cyclone_hours - TIME_SLACK_HOURS)
    is_precursor = is_long & cyclone_hours.isna()

    kept = points[points["chain"].map(is_cyclone | (is_precursor & rules.keep_precursors)).astype(bool)]
    ids = pd.factorize(kept["chain"])[0] + 1
    order = np.argsort(ids, kind="stable")
    tracks = detections.drop(columns="track_id", errors="ignore").iloc[kept["row"].to_numpy()[order]]
    tracks = tracks.reset_index(drop=True)
    tracks.insert(0, "track_id", ids[order])
    tracks.attrs[RULES_KEY] = asdict(rules)
    brief = cyclone_hours.notna() & ~is_cyclone
    return Linked(tracks, rules, int(is_cyclone.sum()), int(is_precursor.sum()), int(brief.sum()))


def _check(detections: pd.DataFrame) -> None:
    if missing := [name for name in NEEDED_COLUMNS if name not in detections]:
        raise InputError(
            f"The detections have no {', '.join(missing)}; expected the columns {', '.join(NEEDED_COLUMNS)}, "
            "as find_detections gives them."
        )
    if not ((detections["lat"].abs() <= 90) & (detections["lon"].abs() <= 360)).all():
        raise InputError(
            "A detection has no position on the globe; expected degrees in lat and lon. Drop it."
        )


def _points(detections: pd.DataFrame) -> pd.DataFrame:
    """The timed rows as plain numbers, in an order that does not depend on the order given."""
    has_members = "member" in detections
    points = pd.DataFrame(
        {
            "hours": elapsed_hours(detections["time"]),
            "member": pd.factorize(detections["member"], sort=True)[0] if has_members else 0,
            "lat": detections["lat"].to_numpy(float),
            "lon": detections["lon"].to_numpy(float),
            "is_cyclone": (detections["stage"] == CYCLONE).to_numpy(bool),
        }
    ).dropna()
    return points.sort_values(list(points.columns)).reset_index(names="row")


def _chains(points: pd.DataFrame, rules: LinkRules) -> np.ndarray:
    """A label that the points of one track share."""
    successor = np.full(len(points), NONE)
    for rows in points.groupby("member").indices.values():
        columns = (points[name].to_numpy()[rows] for name in ("hours", "lat", "lon", "is_cyclone"))
        hours, lat, lon, is_cyclone = columns
        following = find_successors(hours, lat, lon, is_cyclone, rules)
        successor[rows] = np.where(following == NONE, NONE, np.asarray(rows)[following])
    linked = np.flatnonzero(successor != NONE)
    links = coo_array((np.ones(len(linked), bool), (linked, successor[linked])), shape=(len(points),) * 2)
    chains = connected_components(links, directed=False)[1]
    # What came long before a cyclone becomes a track of its own.
    genesis = points["hours"].where(points["is_cyclone"]).groupby(chains).transform("min")
    return 2 * chains + (genesis - points["hours"] > rules.max_lead_hours + TIME_SLACK_HOURS).to_numpy()


def _spans(points: pd.DataFrame) -> pd.Series:
    hours = points.groupby("chain")["hours"]
    return hours.max() - hours.min()
