"""The web page at `/`, its static files, and a sample field to try it with."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response

from tcdetect.fields.synthetic import synthetic_field
from tcdetect.plots import palette
from tcdetect.plots.area import COASTLINES_FILE

_STATIC = Path(__file__).with_name("static")
# Stated here, because some systems register .js as plain text and browsers then refuse the modules.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}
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


def mount_page(app: FastAPI) -> None:
    """Add `/` and fixed routes under `/static/`. None is in the OpenAPI document, and none needs the key."""
    files = [COASTLINES_FILE, *(path for path in _STATIC.iterdir() if path.suffix in (".css", ".js", ".svg"))]
    routes = {
        "/": _file(_STATIC / "index.html"),
        "/static/palette.json": _palette,
        "/static/synthetic-sample.nc": _sample,
        **{f"/static/{path.name}": _file(path) for path in files},
    }
    for url, endpoint in routes.items():
        app.router.add_route(url, endpoint, include_in_schema=False)


def _file(path: Path) -> Callable[[Request], Response]:
    def endpoint(_: Request) -> Response:
        return FileResponse(path, headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])

    return endpoint


def _palette(_: Request) -> Response:
    grades = zip(palette.GRADE_LABELS, palette.GRADE_COLOURS, strict=True)
    content = {
        "grades": [{"label": label, "colour": colour} for label, colour in grades],
        "ramps": {name: asdict(ramp) for name, ramp in palette.RAMPS.items()},
        "precursor": palette.PRECURSOR_COLOUR,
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
