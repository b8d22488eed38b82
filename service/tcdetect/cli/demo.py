from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from tcdetect.cli.console import load_detector, note
from tcdetect.cli.options import Device, Model
from tcdetect.errors import InputError
from tcdetect.wording import counted

_FIELD, _PICTURE = "synthetic-demo.nc", "demo.png"
_SYNTHETIC = "Synthetic field: drawn by tcdetect, not real weather"


def demo(
    out: Annotated[Path, Option(help="The folder to write.", file_okay=False)] = Path("tcdetect-demo"),
    model: Model = "auto",
    device: Device = "auto",
) -> None:
    """Score a generated, synthetic field and draw the result."""
    from tcdetect import batch
    from tcdetect.fields.synthetic import synthetic_field
    from tcdetect.files import atomic_path, netcdf_name

    _check_is_free(out)
    # Before anything is written, since the model or the device may refuse.
    load_detector(model, device=device)
    with atomic_path(out / _FIELD) as scratch, netcdf_name(scratch) as name:
        synthetic_field().to_netcdf(name, engine="netcdf4")
    summary = batch.score(out / _FIELD, out, model=model, device=device, workers=1, overwrite=True)
    echo(f"{_SYNTHETIC}.\n")
    _show_first_step(out)
    echo(f"\n{counted(summary.linked.cyclone_tracks, 'cyclone track')} in {counted(summary.fields, 'step')}.")
    echo(f"Wrote maps, detections and tracks to {out}. Open {out / _PICTURE}")


def _check_is_free(out: Path) -> None:
    """The demo replaces an earlier demo, and nothing else."""
    from tcdetect.batch.record import RECORD, FolderRecord

    scored = FolderRecord.load(out).inputs if (out / RECORD).exists() else []
    is_demo = (out / _FIELD).exists() and all(entry.path.name == _FIELD for entry in scored)
    if out.exists() and any(out.iterdir()) and not is_demo:
        raise InputError(f"{out} holds other files; expected a new or empty folder. Give another --out.")


def _show_first_step(out: Path) -> None:
    import numpy as np

    from tcdetect import find_detections
    from tcdetect.batch.results import FolderResults
    from tcdetect.outputs import CYCLONE
    from tcdetect.plots.basemap import angle_text
    from tcdetect.plots.canvas import save_figure
    from tcdetect.plots.palette import wind_label
    from tcdetect.plots.scene import scene_figure

    with ExitStack() as files:
        maps, pixels = next(FolderResults(out, files, note).steps(np.array([0]), member=0))
    detections = find_detections(maps)
    save_figure(scene_figure(maps, detections, pixels, remark=_SYNTHETIC), out / _PICTURE)
    echo("Cyclones in the first step:")
    for storm in detections[detections["stage"] == CYCLONE].to_dict("records"):
        place = f"{angle_text(storm['lat'], 'SN')} {angle_text(storm['lon'], 'WE')}"
        echo(f"  {place:16}{wind_label(storm):15}probability {storm['cyclone_probability']:.2f}")
