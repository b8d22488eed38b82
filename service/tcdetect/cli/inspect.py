"""`tcdetect inspect`: what is recognised in a file, and whether it can be scored."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, echo

from tcdetect.cli.console import with_flags
from tcdetect.cli.options import Accumulation, Grid, Json, Model, Units, Variable
from tcdetect.errors import InputError
from tcdetect.notices import collected_warnings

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
    "model": ("Model", "{}"),
}


def inspect(
    file: Annotated[Path, Argument(help="A NetCDF or GRIB file, or a Zarr store.")],
    model: Model = "auto",
    variable: Variable = None,
    units: Units = None,
    accumulation: Accumulation = None,
    grid: Grid = None,
    as_json: Json = False,
) -> None:
    """Say what is recognised in a file, how it becomes OLR, and whether it can be scored."""
    from tcdetect.fields import open_field
    from tcdetect.inference.bundle import Bundle
    from tcdetect.inference.inspection import describe_field, first_scored_fraction
    from tcdetect.inference.model_choice import check_suits, model_for

    report: dict[str, Any] = dict.fromkeys([*_LINES, "averaging_hours"]) | {"scorable": True, "reason": None}
    try:
        with (
            collected_warnings() as notices,
            open_field(file, variable=variable, units=units, accumulation=accumulation, grid=grid) as olr,
        ):
            report |= describe_field(olr)
            manifest = Bundle.load(model_for(model, olr)).manifest
            check_suits(olr, manifest.limits)
            report["model"] = manifest.name
            report["scored_fraction"] = first_scored_fraction(olr, notices)
    except InputError as error:
        report |= {"scorable": False, "reason": with_flags(error.marked)}
        if report["variable"] is None:
            if as_json:
                echo(json.dumps(report, indent=2))
            raise
    report["warnings"] = [*map(with_flags, notices.sentences())]
    echo(json.dumps(report, indent=2) if as_json else _as_text(report))
    notices.pass_on()


def _as_text(report: dict[str, Any]) -> str:
    rows = {
        label: form.format(report[key]) for key, (label, form) in _LINES.items() if report[key] is not None
    }
    rows["Scorable"] = "yes" if report["scorable"] else f"no. {report['reason']}"
    return "\n".join(f"{label:<12}{text}" for label, text in rows.items())
