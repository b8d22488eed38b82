"""The web page at `/`, its static files, and a sample field to try it with."""

import mimetypes
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.staticfiles import StaticFiles

from tcdetect.fields.synthetic import synthetic_field
from tcdetect.grades import GRADE_NAMES
from tcdetect.plots import palette
from tcdetect.plots.coastlines import COASTLINES_FILE

_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # An upgrade must not pair a new service with old scripts.
    "Cache-Control": "no-cache",
}


class _PageFiles(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


def mount_page(app: FastAPI) -> None:
    """Add `/` and `/static/`. Neither is in the OpenAPI document, and neither needs the key."""
    # Some systems register .js as plain text, and browsers then refuse the modules.
    mimetypes.add_type("text/javascript", ".js")
    routes = {
        "/": lambda _: FileResponse(_STATIC / "index.html", headers=_HEADERS),
        "/static/coastlines.json": lambda _: FileResponse(COASTLINES_FILE, headers=_HEADERS),
        "/static/palette.json": _palette,
        "/static/synthetic-sample.nc": _sample,
    }
    for url, endpoint in routes.items():
        app.router.add_route(url, endpoint, include_in_schema=False)
    app.mount("/static", _PageFiles(directory=_STATIC))


def _palette(_: Request) -> Response:
    grades = zip(palette.GRADE_LABELS, palette.GRADE_COLOURS, GRADE_NAMES, strict=True)
    content = {
        "grades": [
            {"label": label, "colour": colour, "meaning": f"10-minute wind {name.replace('_', ' ')}"}
            for label, colour, name in grades
        ],
        "ramps": {name: asdict(ramp) for name, ramp in palette.RAMPS.items()},
        "precursor": palette.PRECURSOR_COLOUR,
        "missing": palette.MISSING_COLOUR,
        "coast": palette.COAST_COLOUR,
    }
    return JSONResponse(content, headers=_HEADERS)


def _sample(_: Request) -> Response:
    return Response(_sample_content(), headers=_HEADERS, media_type="application/x-netcdf")


@cache
def _sample_content() -> bytes:
    # SciPy writes classic NetCDF without HDF5, which is not thread-safe.
    packed = {"dtype": "int16", "scale_factor": 0.02, "_FillValue": -1}
    return bytes(synthetic_field().to_netcdf(engine="scipy", encoding={"olr": packed}))
