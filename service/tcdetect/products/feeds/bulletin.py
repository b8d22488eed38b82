"""What a feed says of its storms, in Python and over HTTP alike."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from tcdetect.area import Area
from tcdetect.batch.feed_store import FeedStore, Row, Storm
from tcdetect.calendars import HOUR
from tcdetect.lattice import STRIDE_DEGREES
from tcdetect.outputs import FLAGS
from tcdetect.products.feeds.following import NO_DATA, time_text
from tcdetect.sphere import bearing_degrees, distance_km
from tcdetect.storms.basins import basin_of
from tcdetect.wording import spelled

# 41 days of half-hourly frames, which is longer than any storm has lasted.
MOST_POINTS = 2_000
_MOTION_HOURS, _TREND_HOURS = 12, 6
# Over less, a change is mostly the error of its two ends.
_SHORTEST_HOURS = 3
# A storm stays seen for this long while only other regions' frames arrive.
_SEEN_HOURS = 3
_KNOTS = "1-minute wind in knots. Null if the model gives no wind."


class TrackPoint(BaseModel):
    """Winds are smoothed over the storm's past, and the stage and grade are those of the smoothed wind."""

    time: str = Field(examples=["2017-09-08T12:00:00"])
    lat: float
    lon: float
    stage: Literal["precursor", "cyclone"]
    wind: float | None = Field(None, description=f"Peak {_KNOTS}")
    wind_low: float | None = Field(None, description="The lower end of its 80% interval.")
    wind_high: float | None = Field(None, description="The upper end.")
    grade: int = Field(description="The 10-minute wind class, from 0 to 3.")
    at_edge: int | None = Field(None, description=f"1 if {FLAGS['at_edge']}.")
    over_land: int | None = Field(None, description=f"1 if {FLAGS['over_land']}.")


class Motion(BaseModel):
    """Over the last 12 hours."""

    heading: float = Field(description="Where it is going, in degrees clockwise from north.")
    speed_kmh: float


class ActiveStorm(TrackPoint):
    """A storm that is not lost, as it was last seen."""

    id: int = Field(description="Given at first sight, and never again in this feed.")
    trend: float | None = Field(description="The wind's change in 6 hours, in knots. Null at first.")
    motion: Motion | None = Field(description="Null at first.")
    first_seen: str
    last_seen: str
    confirmed: bool = Field(description="It has been a cyclone for long enough to be in tracks.csv.")
    seen: bool = Field(description="The newest frame of its region found it.")
    unseen_because: Literal["no_data", "not_found"] | None
    basin: str = Field(examples=["NA"])
    track: list[TrackPoint] = Field(description=f"Oldest first. At most the newest {MOST_POINTS:,}.")


class Coverage(BaseModel):
    """A region's newest frame. The edges, in degrees, bound the search; east can pass 180."""

    time: str
    south: float
    north: float
    west: float
    east: float
    scored_fraction: float
    warnings: list[str] = Field(description="What reading it warned of.")


class Bulletin(BaseModel):
    """What is active at a feed's newest time."""

    time: str | None = Field(description="The newest frame's. Null before the first.")
    model: str | None
    last_event: int = Field(description="The number of the newest event that this takes in, or 0.")
    storms: list[ActiveStorm]
    coverage: list[Coverage] = Field(default=[], description="Where the last 3 hours' frames looked.")


class Event(BaseModel):
    """The storm as it then was or, if it is lost, as it was last seen."""

    number: int = Field(description="From 1, without gaps.")
    kind: Literal["new", "confirmed", "upgraded", "downgraded", "lost"]
    storm_id: int
    time: str
    lat: float
    lon: float
    stage: Literal["precursor", "cyclone"]
    wind: float | None = Field(description=f"Peak {_KNOTS}")
    grade: int
    basin: str

    def sentence(self) -> str:
        """For a log or a message."""
        north, east = f"{abs(self.lat):.1f}°{'NS'[self.lat < 0]}", f"{abs(self.lon):.1f}°{'EW'[self.lon < 0]}"
        wind = "" if self.wind is None else f" of {self.wind:.0f} kt"
        return f"{self.time} storm {self.storm_id} {self.kind}: {self.stage}{wind} at {north} {east}"


class Glimpse(NamedTuple):
    id: int
    basin: str
    wind: float | None
    announced: float  # by the clock


class Status(NamedTuple):
    """A bulletin without its tracks, for lists and metrics."""

    second: int | None = None
    time: str | None = None
    last_event: int = 0
    storms: tuple[Glimpse, ...] = ()


def status_of(store: FeedStore, calendar: str) -> Status:
    if (newest := store.newest()) is None:
        return Status()
    storms = (
        Glimpse(storm.id, basin_of(row["lat"], row["lon"]).item(), row.get("wind"), storm.announced)
        for storm in store.storms()
        for _, row in store.track(storm.id, most=1)
    )
    return Status(newest, time_text(newest, calendar), store.last_event(), tuple(storms))


def bulletin_of(store: FeedStore, model: str, calendar: str) -> Bulletin:
    if (newest := store.newest()) is None:
        return Bulletin(time=None, model=model, last_event=0, storms=[])
    storms = [
        _described(each, store.track(each.id, MOST_POINTS), newest, calendar) for each in store.storms()
    ]
    return Bulletin(
        time=time_text(newest, calendar),
        model=model,
        last_event=store.last_event(),
        storms=storms,
        coverage=_coverage(store, newest, calendar),
    )


def _coverage(store: FeedStore, newest: int, calendar: str) -> list[Coverage]:
    latest = {frame.region: (second, frame) for second, _, frame in store.frames(newest - _SEEN_HOURS * HOUR)}
    return [
        Coverage(
            time=time_text(second, calendar),
            **Area.around(region.lat, region.lon, STRIDE_DEGREES / 2)._asdict(),
            scored_fraction=frame.scored_fraction,
            warnings=[spelled(sentence) for sentence in frame.warnings],
        )
        for region, (second, frame) in latest.items()
    ]


def _described(storm: Storm, track: list[tuple[int, Row]], newest: int, calendar: str) -> ActiveStorm:
    now = track[-1][1]
    absence = storm.absence or (NO_DATA if newest - storm.last_seen > _SEEN_HOURS * HOUR else None)
    motion = trend = None
    if earlier := _before(track, _MOTION_HOURS):
        hours, then = earlier
        ends = then["lat"], then["lon"], now["lat"], now["lon"]
        speed = float(distance_km(*ends)) / hours
        motion = Motion(heading=round(float(bearing_degrees(*ends))) % 360, speed_kmh=round(speed, 1))
    if "wind" in now and (earlier := _before(track, _TREND_HOURS)):
        hours, then = earlier
        trend = round((now["wind"] - then["wind"]) * _TREND_HOURS / hours, 1)
    return ActiveStorm.model_validate(
        now
        | {
            "id": storm.id,
            "trend": trend,
            "motion": motion,
            "first_seen": time_text(storm.first_seen, calendar),
            "last_seen": now["time"],
            "confirmed": storm.confirmed,
            "seen": absence is None,
            "unseen_because": absence,
            "basin": basin_of(now["lat"], now["lon"]).item(),
            "track": [row for _, row in track],
        }
    )


def _before(track: list[tuple[int, Row]], hours: float) -> tuple[float, Row] | None:
    """The latest point that is this much older than the last, or else the first, and its age in hours."""
    now = track[-1][0]
    second, row = next((point for point in reversed(track) if now - point[0] >= hours * HOUR), track[0])
    return ((now - second) / HOUR, row) if now - second >= _SHORTEST_HOURS * HOUR else None
