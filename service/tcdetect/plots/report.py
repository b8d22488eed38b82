"""A climatology on disk: its tables, its densities, its figures, and one page that shows them all."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from pathlib import Path
from string import Template

import matplotlib
import pandas as pd

from tcdetect import __version__
from tcdetect.errors import InputError
from tcdetect.files import atomic_path, netcdf_name, reporting_no_room
from tcdetect.plots.canvas import rendered
from tcdetect.plots.climatology import climatology_figures
from tcdetect.products.climatology.results import Climatology
from tcdetect.products.climatology.tally import ALL
from tcdetect.storms.basins import BASINS
from tcdetect.tables.csv_output import label_cell, write_csv
from tcdetect.wording import Spelling, as_keyword, spelled

REPORT, FIGURES = "report.html", "figures"
_TABLES = ("storms.csv", "summary.csv", "densities.nc")
_TEMPLATE = Path(__file__).with_name(REPORT)
_MARK = '<meta name="generator" content="tcdetect'
_DPI = 150
_UNSCORED = "Brown cells were not scored."
_DIFFERENCE = f"over the seasons and places that both sides cover. {_UNSCORED}"
_CAPTIONS = {
    "basins": "By basin of genesis, with 95% intervals. A cross marks what is missing.",
    "seasons": "By month of genesis.",
    "years": "For one member. A year that was scored too little is left out.",
    "track-density": f"A storm counts once in each cell that it crosses. {_UNSCORED}",
    "track-density-difference": f"Track density, {_DIFFERENCE}",
    "genesis-density": f"Where storms are first seen with 34 kt. {_UNSCORED}",
    "genesis-density-difference": f"Genesis density, {_DIFFERENCE}",
    "ace-density": f"From 6-hourly 1-minute winds. {_UNSCORED}",
    "ace-density-difference": f"ACE density, {_DIFFERENCE}",
    "taylor": "Taylor diagram of 6-hourly track density in 8° cells. Dotted arcs are the centred RMS error, "
    "over the observed standard deviation.",
}


def check_folder(out: Path) -> None:
    """Only an earlier climatology is replaced."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; expected a folder for ⟦out⟧. Name another.")
    if (out / REPORT).is_file() and _MARK.encode() in (out / REPORT).read_bytes()[:1000]:
        return
    names = (*_TABLES, REPORT, *(f"{FIGURES}/{name}.pdf" for name in _CAPTIONS))
    if taken := [name for name in names if (out / name).exists()]:
        raise InputError(
            f"{out} holds a {taken[0]} but no {REPORT} of tcdetect's, so it will not be replaced. Move it, "
            "or give another ⟦out⟧."
        )


def write_climatology(climatology: Climatology, out: str | Path, spelling: Spelling = as_keyword) -> None:
    """Write storms.csv, summary.csv, densities.nc, report.html, and each figure as a PDF in figures/.

    Args:
        climatology: As `tcdetect.products.storm_climatology` gives it.
        out: A folder. An earlier climatology in it is replaced.
        spelling: How the page's warnings spell options.

    Raises:
        InputError: The folder holds a file of one of those names that tcdetect did not write.

    Examples:
        >>> from tcdetect.products import storm_climatology
        >>> _ = Path("found.csv").write_text("track_id,time,lat,lon,wind\\nA,2001-09-01 06:00,15,140,100")
        >>> write_climatology(storm_climatology("found.csv", start="2001", end="2001"), "climate")
        >>> sorted(path.name for path in Path("climate").iterdir())
        ['densities.nc', 'figures', 'report.html', 'storms.csv', 'summary.csv']
    """
    out = Path(out).expanduser()
    check_folder(out)
    pictures, papers = {}, {}
    for name, figure in climatology_figures(climatology).items():
        pictures[name] = rendered(figure, dpi=_DPI)
        figure.set_layout_engine("none")
        # Journals refuse the default Type 3 fonts.
        with matplotlib.rc_context({"pdf.fonttype": 42}):
            papers[name] = rendered(figure, "pdf")
    with reporting_no_room(out):
        (out / FIGURES).mkdir(parents=True, exist_ok=True)
        # First, since it marks the folder as one that may be written again.
        with atomic_path(out / REPORT) as scratch:
            scratch.write_text(_page(climatology, pictures, spelling), "utf-8", errors="replace")
        for name, table in (("storms.csv", climatology.storms), ("summary.csv", climatology.summary)):
            write_csv(_with_names_as_text(table), out / name)
        with atomic_path(out / "densities.nc") as scratch, netcdf_name(scratch) as name:
            encoding = {key: {"_FillValue": None} for key in ("lat", "lon", "lat_bounds", "lon_bounds")}
            climatology.densities.to_netcdf(name, engine="netcdf4", encoding=encoding)
        for name in _CAPTIONS:
            if name not in papers:
                (out / FIGURES / f"{name}.pdf").unlink(missing_ok=True)
                continue
            with atomic_path(out / FIGURES / f"{name}.pdf") as scratch:
                scratch.write_bytes(papers[name])


def _with_names_as_text(table: pd.DataFrame) -> pd.DataFrame:
    def cell(column: str, label: object) -> object:
        is_number = column == "track_id" and str(label).replace(".", "", 1).isdecimal()
        return label if is_number else label_cell(label)

    columns = table.columns.intersection(["run", "track_id"])
    return table.assign(
        **{c: table[c].map({label: cell(c, label) for label in table[c].unique()}) for c in columns}
    )


def _page(climatology: Climatology, pictures: dict[str, bytes], spelling: Spelling) -> str:
    summary = climatology.summary.dropna(subset="value")
    metric = summary["metric"].str
    biases, changes = metric.endswith("_bias"), metric.endswith("_change")
    skill = metric.endswith(("_correlation", "_ratio"))
    own = ~(biases | changes | skill) & (summary["metric"] != "made_differently")
    compared = {"bias": "", "change": ""}
    for each in climatology.comparisons:
        sides = f"{each.run} ({each.run_period}) less {each.reference} ({each.reference_period})"
        compared[each.kind] += f"<li>{escape(sides)}. <strong>{escape(each.caution())}</strong></li>"
    sections = {
        "Read this first": _items(spelled(sentence, spelling) for sentence in climatology.warnings),
        "Climatology": _tables(summary[own]),
        "Biases against best tracks": compared["bias"]
        and f"<ul>{compared['bias']}</ul>{_tables(summary[biases])}",
        "Correlations with best tracks": _tables(summary[skill]),
        "Changes between runs": compared["change"]
        and f"<ul>{compared['change']}</ul>{_tables(summary[changes])}",
        "Figures": "".join(_figure(name, content) for name, content in pictures.items()),
        "What made it": _html(pd.DataFrame(climatology.origins), "origins"),
    }
    return Template(_TEMPLATE.read_text("utf-8")).substitute(
        version=__version__,
        runs=escape(" · ".join(climatology.origins)),
        sections="\n".join(
            f"<section><h2>{title}</h2>{body}</section>" for title, body in sections.items() if body
        ),
    )


def _items(sentences: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(sentence)}</li>" for sentence in sentences)
    return items and f'<ul class="warnings">{items}</ul>'


def _tables(rows: pd.DataFrame) -> str:
    """One for the whole, and a folded one for each basin."""
    page = ""
    for basin, held in rows.groupby("basin", sort=False):
        cells = held.assign(cell=list(map(_with_interval, held["value"], held["low"], held["high"])))
        table = cells.pivot(index="metric", columns="run", values="cell")
        table = table.reindex(index=held["metric"].unique(), columns=held["run"].unique())
        table = table.rename(index=lambda name: name.removesuffix("_bias").removesuffix("_change"))
        table = table.rename(
            index=lambda name: " ".join(w.upper() if w == "ace" else w for w in name.split("_"))
        )
        opening = "<details open>" if basin == ALL else "<details>"
        title = BASINS.get(basin, "All basins")
        page += f"{opening}<summary>{title}</summary>{_html(table, 'numbers')}</details>"
    return page


def _with_interval(value: float, low: float, high: float) -> str:
    if pd.isna(low):
        return f"{value:.0f}" if value.is_integer() else f"{value:.{1 if abs(value) >= 10 else 2}f}"
    places = 1 if max(abs(low), abs(high)) >= 10 else 2
    return f"{value:.{places}f} ({low:.{places}f} to {high:.{places}f})"


def _html(table: pd.DataFrame, kind: str) -> str:
    text = table.rename_axis(index=None, columns=None).to_html(
        na_rep="–", border=0, classes=kind, escape=True
    )
    return f'<div class="table">{text}</div>'


def _figure(name: str, png: bytes) -> str:
    image = f'<img alt="{name.replace("-", " ")}" src="data:image/png;base64,{b64encode(png).decode()}">'
    caption = f"{_CAPTIONS[name]} <code>{FIGURES}/{name}.pdf</code>"
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"
