"""The types in the OpenAPI document."""

from dataclasses import fields
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from tcdetect.inference.manifest import Manifest, Probability, Thresholds
from tcdetect.outputs import ATTRIBUTES, CORE_MEASURES, CYCLONE, MEASURES, PRECURSOR
from tcdetect.products.feeds.bulletin import Bulletin, Event
from tcdetect.read_options import ReadOptions
from tcdetect.server.settings import RequestLimits

FEED_NAME = "[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
_LONGEST_OPTION = 256
_WARNINGS = "What was left out or overruled, in the sentences that the command line prints."


class _Query(BaseModel):
    # A misspelt option would otherwise be ignored, and the answer be wrong without a word.
    model_config = ConfigDict(extra="forbid")

    variable: str = Field(
        "", max_length=_LONGEST_OPTION, description="The variable to read, where several could be meant."
    )
    units: str = Field(
        "", max_length=_LONGEST_OPTION, description="Its units, where the file's are wrong: `W m-2`, `K`."
    )

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(*(getattr(self, option.name, "") or None for option in fields(ReadOptions)))


class _FieldQuery(_Query):
    accumulation: str = Field(
        "", max_length=_LONGEST_OPTION, description="The period over which J m-2 were summed: `1h`."
    )


class DetectQuery(_FieldQuery):
    format: Literal["netcdf", "json", "geojson", "png"] = Field("netcdf", description="The answer's format.")
    geography: bool = Field(True, description="Weigh detections by land, latitude and season.")
    step: int = Field(0, ge=0, description="With `png`: the time to draw, from 0.")
    layers: bool = Field(False, description="With `json`: add the web page's images, and the maps.")
    page: bool = Field(False, description="Name options in messages as the web page labels them.")


class ClassifyQuery(_Query):
    format: Literal["csv", "json"] = Field("csv", description="The answer's format.")


class FeedQuery(_FieldQuery):
    geography: bool | None = Field(
        None,
        description="Weigh detections by land, latitude and season. A feed keeps its first, by default on.",
    )


JobQuery = DetectQuery | ClassifyQuery | FeedQuery


class EventsQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    after: int = Field(0, ge=0, le=2**53, description="The number of the last event that you have.")


def _measures(blank: bool) -> dict[str, Any]:
    """The fields of a row. Those that only some bundles give may be left out."""
    return {
        name: (
            column.type | None if blank or name not in CORE_MEASURES else column.type,
            Field(... if name in CORE_MEASURES else None, description=ATTRIBUTES[name]["long_name"]),
        )
        for name, column in MEASURES.items()
    }


Detection = create_model(
    "Detection",
    __doc__="A row of detections.csv.",
    time=(str | None, Field(examples=["2017-09-08T12:00:00"])),
    lat=(float, Field(examples=[21.8])),
    lon=(float, Field(examples=[-74.7])),
    stage=(Literal[PRECURSOR, CYCLONE], Field(examples=[CYCLONE])),  # type: ignore[arg-type]
    **_measures(blank=False),
    start=(str | None, Field(None, description="Only for forecasts: when it started.")),
    lead_hours=(float | None, Field(None, description="Only for forecasts: from `start` to `time`.")),
    member=(int | float | str | None, Field(None, description="Only for ensembles.")),
)
TrackRow = create_model("TrackRow", __base__=Detection, __doc__="A row of tracks.csv.", track_id=(int, ...))
Patch = create_model(
    "Patch",
    __doc__="The scores are null if the patch is flat or has large gaps.",
    patch=(str, Field(examples=["0"])),
    detected=(int | None, Field(description="0 nothing, 1 precursor, 2 cyclone.")),
    **_measures(blank=True),
)


class Counts(BaseModel):
    cyclone: int = Field(examples=[1])
    precursor: int = Field(examples=[0])


class Detections(BaseModel):
    model: str = Field(examples=["ensemble"])
    thresholds: Thresholds
    times: list[str | None] = Field(description="One for each time; null if the file gives none.")
    members: list[int | float | str] = Field(description="Empty unless the file is an ensemble.")
    variable: str = Field(description="The one that was read.", examples=["Tb"])
    units: str = Field(description="Those in which it was taken to be.", examples=["K"])
    precision: str = Field(description="The arithmetic: float32, tf32 or bf16.", examples=["float32"])
    scored_fraction: list[Probability] = Field(
        description="The share of the field's windows that were scored, for each time and each member in it."
    )
    warnings: list[str] = Field(description=_WARNINGS)
    counts: Counts
    detections: list[Detection]  # type: ignore[valid-type]
    tracks: list[TrackRow]  # type: ignore[valid-type]
    columns: list[str] = Field(description="The keys of each detection, also when there are none.")
    layers: list[dict[str, Any]] | None = Field(None, description="For each time, and each member in it.")
    systems: list[int] | None = Field(
        None,
        description="Only with `layers`. Each detection's storm, or below 0 its precursor, however brief.",
    )
    netcdf_base64: str | None = Field(None, description="The maps. Only with `layers`.")


class Classification(BaseModel):
    model: str = Field(examples=["ensemble"])
    thresholds: Thresholds
    warnings: list[str] = Field(description=_WARNINGS)
    patches: list[Patch]  # type: ignore[valid-type]


class FeedUpdate(Bulletin):
    frames_added: int = Field(description="The file's times that the feed did not have yet.")
    warnings: list[str] = Field(description=_WARNINGS)


class FeedEvents(BaseModel):
    events: list[Event]
    more: bool = Field(description="The answer is full, so ask again.")


class FeedSummary(BaseModel):
    name: str = Field(examples=["atlantic"])
    time: str | None = Field(description="Its newest frame's.")
    active_storms: int
    last_event: int


class FeedList(BaseModel):
    enabled: bool = Field(description="False if the service was started without --feeds.")
    feeds: list[FeedSummary]


class ModelInfo(BaseModel):
    name: str = Field(examples=["ensemble"])
    provider: str = Field(description="The one really in use.", examples=["CUDAExecutionProvider"])
    device: str = Field(examples=["cuda:0"])
    cpu_reason: str | None = Field(description="Why `auto` chose the CPU, if it did.")
    thresholds: Thresholds
    manifest: Manifest
    fallback: Manifest | None = Field(
        description="With the model `auto`: `daily`, for fields beyond these limits."
    )
    limits: RequestLimits


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Problem(BaseModel):
    """RFC 9457 problem details."""

    type: str = Field(examples=["urn:tcdetect:problem:bad-file"])
    title: str = Field(examples=["The file cannot be scored"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=["olr.zip is a zip archive. Unzip it and give the file inside."])
    options: list[str] = Field(description="Those that `detail` speaks of.", examples=[["units"]])
    request_id: str = Field(examples=["5f0c9b1e7a3d4c28"])
