"""`tcdetect inspect`: what is recognised in a file, and whether it can be scored."""

import json
from math import isfinite
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, echo

from tcdetect.cli.console import with_flags
from tcdetect.cli.options import Accumulation, Json, Model, Units, Variable
from tcdetect.errors import InputError
from tcdetect.notices import Notices, collected_warnings
from tcdetect.wording import counted

_LINES = {
    "variable": ("Variable", "{}"),
    "units": ("Units", "{}"),
    "conversion": ("Conversion", "{}"),
    "grid": ("Grid", "{}"),
    "spacing_degrees": ("Spacing", "{:.3g}°"),
    "steps": ("Steps", "{:,}"),
    "members": ("Members", "{:,}"),
    "first_time": ("First time", "{}"),
    "last_time": ("Last time", "{}"),
    "mean_olr": ("Mean OLR", "{:.1f} W m-2 in the first step"),
    "missing_share": ("Missing", "{:.1%} of the first step"),
    "scored_fraction": ("Windows", "{:.1%} of the first step's can be scored"),
}
_STEPS_TRIED = 32


def inspect(
    file: Annotated[Path, Argument(help="A NetCDF or GRIB file, or a Zarr store.")],
    model: Model = "ensemble",
    variable: Variable = None,
    units: Units = None,
    accumulation: Accumulation = None,
    as_json: Json = False,
) -> None:
    """Say what is recognised in a file, how it becomes OLR, and whether it can be scored."""
    from tcdetect.fields import check_scorable, open_field
    from tcdetect.inference.bundle import Bundle

    report: dict[str, Any] = dict.fromkeys([*_LINES, "averaging_hours"]) | {"scorable": True, "reason": None}
    try:
        with (
            collected_warnings() as notices,
            open_field(file, variable=variable, units=units, accumulation=accumulation) as olr,
        ):
            report |= _describe(olr)
            check_scorable(olr, **Bundle.load(model).manifest.limits.model_dump())
            report["scored_fraction"] = _first_scored_fraction(olr, notices)
    except InputError as error:
        report |= {"scorable": False, "reason": with_flags(error.marked)}
        if report["variable"] is None:
            if as_json:
                echo(json.dumps(report, indent=2))
            raise
    report["warnings"] = [*map(with_flags, notices.sentences())]
    echo(json.dumps(report, indent=2) if as_json else _as_text(report))
    notices.pass_on()


def _first_scored_fraction(olr: Any, notices: Notices) -> float:
    """Raises InputError unless the first step, or one of some later ones, has a window to score."""
    import numpy as np

    from tcdetect.fields import regridder_for
    from tcdetect.inference.coverage import report_coverage
    from tcdetect.inference.gaps import fill_gaps

    regrid, shares = regridder_for(olr), []
    planes = olr.variable.transpose(..., *regrid.dims)
    steps = list(np.ndindex(planes.shape[: -len(regrid.dims)]))
    for step in steps[:: len(steps) // _STEPS_TRIED + 1]:
        shares.append(float(fill_gaps(regrid(planes[step].values))[1][regrid.inside].mean()))
        if shares[-1]:
            return shares[0]
    report_coverage(f"the {counted(len(shares), 'step')} tried", shares, notices.sentences())
    return 0.0


def _describe(olr: Any) -> dict[str, Any]:
    import numpy as np

    from tcdetect.fields import spacing_degrees

    first = olr.isel(time=0).isel(member=0, missing_dims="ignore")
    present = first.values[np.isfinite(first.values)]
    numbers = {
        "spacing_degrees": spacing_degrees(olr),
        "averaging_hours": olr.attrs["averaging_hours"],
        "mean_olr": float(present.mean(dtype=float)) if present.size else np.nan,
        "missing_share": 1 - present.size / first.size,
    }
    ends = olr["time"].values[[0, -1]] if "time" in olr.coords else []
    return {
        "variable": olr.attrs["source_variable"],
        "units": olr.attrs["source_units"],
        "conversion": olr.attrs["conversion"],
        "grid": " × ".join(f"{size} {dim}" for dim, size in first.sizes.items()),
        "steps": olr.sizes["time"],
        "members": olr.sizes.get("member"),
        **{
            key: str(time)[:19].replace(" ", "T")
            for key, time in zip(("first_time", "last_time"), ends, strict=False)
        },
        **{key: round(number, 6) if isfinite(number) else None for key, number in numbers.items()},
    }


def _as_text(report: dict[str, Any]) -> str:
    rows = {
        label: form.format(report[key]) for key, (label, form) in _LINES.items() if report[key] is not None
    }
    rows["Scorable"] = "yes" if report["scorable"] else f"no. {report['reason']}"
    return "\n".join(f"{label:<12}{text}" for label, text in rows.items())
