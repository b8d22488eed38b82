"""From detections to a table of tracks."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from tcdetect.calendars import elapsed_hours
from tcdetect.errors import InputError
from tcdetect.outputs import CYCLONE, NEEDED_COLUMNS
from tcdetect.storms.detections import PERIOD_KEY, STEP_KEY, shortest_step_hours
from tcdetect.storms.intensity import smoothed
from tcdetect.storms.link_rules import LinkRules
from tcdetect.storms.linking import NONE, TIME_SLACK_HOURS, find_successors

# In the `attrs` of a table of tracks: the rules that linked it.
RULES_KEY = "link_rules"
# The share of `min_cyclone_hours` that is asked of a storm that is a cyclone where the series is cut.
_SEEN_IF_CUT = 1 / 3


@dataclass(frozen=True)
class Linked:
    """The tracks that were kept, and counts of the others."""

    tracks: pd.DataFrame
    rules: LinkRules
    cyclone_tracks: int
    precursor_tracks: int  # long enough, but never a cyclone; in `tracks` only with keep_precursors
    brief_cyclones: int  # at the cyclone stage, but too short to keep


def link_tracks(detections: pd.DataFrame, *, keep_precursors: bool = False, **rules: Any) -> pd.DataFrame:
    """Link detections through time.

    Args:
        detections: As `find_detections` gives them. Rows without a time belong to no track, and each `member`
            is linked apart.
        keep_precursors: Also keep the tracks that never reach the cyclone stage.
        **rules: The fields of `LinkRules`, in hours and km/h.

    Returns:
        `track_id`, then the detections' columns, sorted by track and time. Tracks are numbered from 1 as they
        begin. Winds are smoothed along each, and the stage and grade are those of the smoothed wind.

    Examples:
        >>> from tcdetect import Detector, find_detections
        >>> from tcdetect.fields.synthetic import synthetic_field
        >>> tracks = link_tracks(find_detections(Detector.load("fast").detect(synthetic_field())))
        >>> tracks["track_id"].nunique()
        2
    """
    return link(detections, LinkRules(keep_precursors=keep_precursors, **rules)).tracks


def link(detections: pd.DataFrame, rules: LinkRules, scored_times: np.ndarray | None = None) -> Linked:
    """`scored_times` tell where the series is cut. Without them, only its two ends are known."""
    _check(detections)
    times = detections["time"] if scored_times is None else scored_times
    step = min(shortest_step_hours(times), detections.attrs.get(STEP_KEY, np.inf))
    asked, rules = rules, rules.for_step(step)
    points, cuts = _points(detections, rules, scored_times)
    points["chain"] = _chains(points, rules)
    is_long = _spans(points) >= rules.min_life_hours - TIME_SLACK_HOURS
    persists = _persists(points, cuts, rules).reindex(is_long.index)
    is_cyclone, is_precursor = is_long & persists.eq(True), is_long & persists.isna()

    kept = points[points["chain"].map(is_cyclone | (is_precursor & rules.keep_precursors)).astype(bool)]
    ids = pd.factorize(kept["chain"])[0] + 1
    order = np.argsort(ids, kind="stable")
    tracks = detections.drop(columns="track_id", errors="ignore").iloc[kept["row"].to_numpy()[order]]
    tracks = tracks.reset_index(drop=True)
    tracks.insert(0, "track_id", ids[order])
    tracks = smoothed(tracks, kept["hours"].to_numpy()[order])
    tracks.attrs = {RULES_KEY: asdict(rules)}
    brief = persists.notna() & ~is_cyclone
    return Linked(tracks, asked, int(is_cyclone.sum()), int(is_precursor.sum()), int(brief.sum()))


def is_storm(hours: np.ndarray, is_cyclone: np.ndarray, rules: LinkRules) -> bool:
    """Whether `link` would keep one track of these points, which are in the order of time."""
    if np.ptp(hours) < rules.min_life_hours - TIME_SLACK_HOURS:
        return False
    points = pd.DataFrame({"chain": 0, "hours": hours, "is_cyclone": is_cyclone})
    return bool(_persists(points, np.zeros(0), rules).any())


def _persists(points: pd.DataFrame, cuts: np.ndarray, rules: LinkRules) -> pd.Series:
    """For each chain with a cyclone point, whether it is a cyclone for long enough to be a storm."""
    is_cyclone = points["is_cyclone"]
    in_a_row = is_cyclone & points.groupby("chain")["is_cyclone"].shift(fill_value=False)
    cyclones = points.assign(in_a_row=in_a_row, is_cut=np.isin(points["hours"], cuts))[is_cyclone]
    chains = cyclones.groupby("chain")
    needed = rules.cyclone_hours * np.where(chains["is_cut"].any(), _SEEN_IF_CUT, 1)
    # Two false frames on lasting cloud span any time.
    is_steady = (chains.size() > 2) | chains["in_a_row"].any() | (rules.cyclone_hours == 0)
    return is_steady & (_spans(cyclones) >= needed - TIME_SLACK_HOURS)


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


def _points(
    detections: pd.DataFrame, rules: LinkRules, scored_times: np.ndarray | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """The timed rows as plain numbers, in an order that does not depend on the order given.

    Also the hours at which the series begins, ends or breaks off.
    """
    searched = detections.attrs.get(PERIOD_KEY, ()) if scored_times is None else scored_times
    # A table whose times were changed no longer has its period.
    if len(searched) and (searched := pd.Series(searched)).dtype.kind == detections["time"].dtype.kind:
        hours = elapsed_hours(pd.concat([detections["time"], searched], ignore_index=True))
    else:
        hours = elapsed_hours(detections["time"])
    frames = np.unique(hours[~np.isnan(hours)])
    longest = np.inf if scored_times is None else rules.gap_hours + TIME_SLACK_HOURS
    breaks = np.r_[True, np.diff(frames) > longest, True][: frames.size + 1]
    has_members = "member" in detections
    points = pd.DataFrame(
        {
            "hours": hours[: len(detections)],
            "member": pd.factorize(detections["member"], sort=True)[0] if has_members else 0,
            "lat": detections["lat"].to_numpy(float),
            "lon": detections["lon"].to_numpy(float),
            "is_cyclone": (detections["stage"] == CYCLONE).to_numpy(bool),
        }
    ).dropna()
    return points.sort_values(list(points.columns)).reset_index(names="row"), frames[breaks[:-1] | breaks[1:]]


def _chains(points: pd.DataFrame, rules: LinkRules) -> np.ndarray:
    """A label that the points of one track share."""
    successor = np.full(len(points), NONE)
    for rows in points.groupby("member").indices.values():
        columns = (points[name].to_numpy()[rows] for name in ("hours", "lat", "lon", "is_cyclone"))
        hours, lat, lon, is_cyclone = columns
        following = find_successors(hours, lat, lon, is_cyclone, rules)
        successor[rows] = np.where(following == NONE, NONE, np.asarray(rows)[following])
    # Each point leaps ever further along its chain, until all have reached their chain's last.
    chains = np.where(successor == NONE, np.arange(len(points)), successor)
    while not np.array_equal(chains, further := chains[chains]):
        chains = further
    # What came long before a cyclone becomes a track of its own.
    genesis = points["hours"].where(points["is_cyclone"]).groupby(chains).transform("min")
    return 2 * chains + (genesis - points["hours"] > rules.max_lead_hours + TIME_SLACK_HOURS).to_numpy()


def _spans(points: pd.DataFrame) -> pd.Series:
    hours = points.groupby("chain")["hours"]
    return hours.max() - hours.min()
