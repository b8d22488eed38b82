"""Detections and tracks as GeoJSON (RFC 7946)."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import pandas as pd

from tcdetect.outputs import FORECAST_START, START
from tcdetect.sphere import wrap_longitude
from tcdetect.tables.csv_output import as_text_times

_OF_THE_WHOLE_TRACK = ["track_id", "member"]


def detections_geojson(detections: pd.DataFrame) -> dict[str, Any]:
    """A point for each row, with the other columns as its properties."""
    rows = _as_json(detections).to_dict("records")
    return _collection([_feature("Point", [row.pop("lon"), row.pop("lat")], row) for row in rows])


def tracks_geojson(tracks: pd.DataFrame, origin: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A line for each track, cut at the date line. Lists among its properties have an item for each point.

    `origin` says what made the tracks, and becomes the collection's member `tcdetect`.
    """
    features = []
    # `start` is the track's own first time.
    for _, track in _as_json(tracks).rename(columns={START: FORECAST_START}).groupby("track_id"):
        columns = {str(name): values.tolist() for name, values in track.items()}
        properties = {name: columns.pop(name)[0] for name in _OF_THE_WHOLE_TRACK if name in columns}
        properties |= {"start": columns["time"][0], "end": columns["time"][-1], **columns}
        points = [[lon, lat] for lon, lat in zip(columns["lon"], columns["lat"], strict=True)]
        if len(points) == 1:
            features.append(_feature("Point", points[0], properties))
        elif len(lines := _cut_at_date_line(points)) == 1:
            features.append(_feature("LineString", lines[0], properties))
        else:
            features.append(_feature("MultiLineString", lines, properties))
    return _collection(features) | ({"tcdetect": dict(origin)} if origin else {})


def with_wrapped_longitudes(table: pd.DataFrame) -> pd.DataFrame:
    """In [-180, 180). Those that are there already keep every digit."""
    lon = table["lon"]
    return table.assign(lon=lon.where((lon >= -180) & (lon < 180), wrap_longitude(lon).round(9)))


def _as_json(table: pd.DataFrame) -> pd.DataFrame:
    table = as_text_times(with_wrapped_longitudes(table)).astype(object)
    return table.where(table.notna(), None)


def _cut_at_date_line(points: list[list[float]]) -> list[list[list[float]]]:
    lines = [[points[0]]]
    for (lon, lat), (next_lon, next_lat) in pairwise(points):
        if abs(next_lon - lon) > 180:
            edge = 180.0 if lon > 0 else -180.0
            share = (edge - lon) / (next_lon + 2 * edge - lon)
            crossing = round(lat + share * (next_lat - lat), 3)
            lines[-1].append([edge, crossing])
            lines.append([[-edge, crossing]])
        lines[-1].append([next_lon, next_lat])
    return lines


def _feature(kind: str, coordinates: list[Any], properties: dict[Any, Any]) -> dict[str, Any]:
    return {
        "type": "Feature",
        "geometry": {"type": kind, "coordinates": coordinates},
        "properties": properties,
    }


def _collection(features: list[dict[str, Any]]) -> dict[str, Any]:
    return {"type": "FeatureCollection", "features": features}
