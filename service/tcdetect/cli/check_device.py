"""`tcdetect check-device`: whether a device gives the CPU's numbers, and how fast it is."""

from functools import partial
from statistics import median
from timeit import repeat

from typer import Exit, echo

from tcdetect.cli.options import Device, Model

_RUNS = 3


def check_device(device: Device = "cuda", model: Model = "ensemble") -> None:
    """Score a generated global field on a device and on the CPU. Exits with 1 if they disagree."""
    from tcdetect.fields import as_olr, regridder_for
    from tcdetect.fields.synthetic import synthetic_field
    from tcdetect.inference.backends.agreement import TOLERANCES, largest_change
    from tcdetect.inference.backends.devices import parse_device
    from tcdetect.inference.detector import Detector
    from tcdetect.lattice import scale_olr

    tried, reference = Detector.load(model, device), Detector.load(model, "cpu")
    olr = as_olr(synthetic_field(south_north_west_east=(-50, 50, -180, 180), spacing=0.25, steps=1))
    regrid = regridder_for(olr)
    image, wanted = scale_olr(regrid(olr[0].to_numpy()))[None], regrid.inside[None]
    scans = [partial(detector.scan, wanted=wanted) for detector in (tried, reference)]
    change = largest_change(scans[0], scans[1], image)
    for detector, scan in zip((tried, reference), scans, strict=True):
        seconds = median(repeat(partial(scan, image), number=1, repeat=_RUNS))
        echo(
            f"{detector.manifest.name} on {detector.backend.device}: {1000 * seconds:,.0f} ms a global field"
        )
    allowed = TOLERANCES[parse_device(tried.backend.device.name).precision]
    echo(f"Largest change in a probability: {change:.2g}, where {allowed:g} is allowed.")
    raise Exit(int(change > allowed))
