"""Which bundle suits a field: what the model `auto` means, and the refusals that point to `daily`."""

from functools import cache
from pathlib import Path

import xarray as xr

from tcdetect.errors import InputError, NeedsDailyError
from tcdetect.fields import check_scorable, limits_passed, regridder_for
from tcdetect.inference.bundle import AUTO, DAILY, ENSEMBLE, Bundle
from tcdetect.inference.manifest import InputLimits
from tcdetect.notices import warn


@cache
def shipped_limits(name: str) -> InputLimits:
    """Those of the shipped bundle of this name."""
    return Bundle.load(name).manifest.limits


def is_within(olr: xr.DataArray, limits: InputLimits) -> bool:
    """Whether a field from `open_field` is fine enough, in space and in time."""
    return not limits_passed(olr, **limits.model_dump())


def model_for(model: str | Path, olr: xr.DataArray) -> str | Path:
    """The bundle that scores this field: `model` itself, unless that is "auto"."""
    if model != AUTO:
        return model
    return ENSEMBLE if is_within(olr, shipped_limits(ENSEMBLE)) else DAILY


def warn_if_outdone(feed_model: str, olr: xr.DataArray) -> None:
    """A feed keeps its first model, and refusing a finer frame would leave its storms unwatched."""
    if feed_model == DAILY and model_for(AUTO, olr) == ENSEMBLE:
        warn(
            f"This feed has the model {DAILY}, and {ENSEMBLE} would do better on input as fine as this. "
            "A feed never mixes models: give such files a feed of their own."
        )


def check_suits(olr: xr.DataArray, limits: InputLimits) -> None:
    """As `check_scorable`, but raises NeedsDailyError for a field that `daily` could score."""
    try:
        check_scorable(olr, **limits.model_dump())
    except InputError as error:
        if not is_within(olr, shipped_limits(DAILY)):
            raise
        # A field that no model can score is refused for that.
        regridder_for(olr)
        raise NeedsDailyError(
            f"{error.marked} Or use the model {DAILY}, which is made for such input."
        ) from None
