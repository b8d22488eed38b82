from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from tcdetect.errors import InputError
from tcdetect.wording import counted

_NETCDF, _PICTURES = (".nc", ".nc4"), (".png", ".pdf", ".svg")


def outlook(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The output folder of one ensemble forecast.")],
    out: Annotated[Path, Option(help="NetCDF, or a picture: PNG, PDF or SVG.", dir_okay=False)],
    area: Annotated[
        tuple[float, float, float, float] | None,
        Option(help="A picture's edges in degrees. It may cross the date line.", metavar="S N W E"),
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a NetCDF file that is no outlook.")
    ] = False,
) -> None:
    """Give strike and genesis probabilities at 48, 120 and 168 hours."""
    is_picture = out.suffix.lower() in _PICTURES
    if not (is_picture or out.suffix.lower() in _NETCDF):
        raise InputError(
            f"Cannot write {out.name}; give a name that ends in {', '.join(_NETCDF + _PICTURES)}."
        )
    if area and not is_picture:
        raise InputError("⟦area⟧ applies only to pictures. Leave it out, and cut the NetCDF file afterwards.")

    from tcdetect.inference.maps import write_maps
    from tcdetect.products.outlook import ensemble_outlook

    if out.exists() and not (is_picture or overwrite or _is_outlook(out)):
        raise InputError(
            f"{out} exists, and is no outlook. Name another file with ⟦out⟧, or add ⟦overwrite⟧."
        )
    found = ensemble_outlook(folder)
    if is_picture:
        from tcdetect.area import Area
        from tcdetect.plots.canvas import save_figure
        from tcdetect.plots.outlook import outlook_figure

        save_figure(outlook_figure(found.probabilities, found.tracks, area and Area.parse(*area)), out)
    else:
        write_maps(found.probabilities, out)

    members = counted(int(found.probabilities.attrs["ensemble_size"]), "member")
    echo(f"{counted(len(found.storms), 'storm')} in {members}.")
    for storm in found.storms.to_dict("records"):
        lat, lon = storm["lat"], storm["lon"]
        when = "at the start" if storm["exists"] else f"from about {storm['lead_hours']:.0f} h"
        share = counted(storm["members"], "member")
        place = f"{abs(lat):.1f}°{'SN'[lat >= 0]} {abs(lon):.1f}°{'WE'[lon >= 0]}"
        echo(f"  Storm {storm['storm']}: a cyclone {when}, near {place}, in {share}")
    echo(f"Wrote {out}")


def _is_outlook(path: Path) -> bool:
    """A forecast's own files end in .nc too, and a slip of the hand must not cost one."""
    import xarray as xr

    try:
        with xr.open_dataset(path, engine="netcdf4", decode_cf=False) as dataset:
            return "strike_probability" in dataset
    except OSError:
        return False
