"""Whether a device gives the CPU's numbers."""

import re
from collections.abc import Callable

import numpy as np

from tcdetect.errors import DeviceError
from tcdetect.fields.synthetic import DrawnStorm, synthetic_field
from tcdetect.inference.backends.devices import DeviceChoice
from tcdetect.lattice import WINDOW, scale_olr

# The largest change in a probability that each precision may make.
TOLERANCES = {"": 1e-4, "+tf32": 1e-2, "+bf16": 5e-2}
_CAUSES = {
    r"no ?kernel ?image": "is of a kind for which this ONNX Runtime has no kernels",
    r"libcudnn|cudnn\w*\.dll|cudnn is unavailable": "cannot be used without the cuDNN library",
    r"out of memory|failed to allocate": "has no memory free",
}

Run = Callable[[np.ndarray], np.ndarray]


def trial_windows() -> np.ndarray:
    """Generated windows from a storm's centre out to clear sky, which any graph takes."""
    olr = synthetic_field(
        [DrawnStorm(15, 130)], south_north_west_east=(11, 19, 126, 142), steps=1
    ).to_numpy()[0]
    return scale_olr(np.stack([olr[:, west : west + WINDOW] for west in (0, 12, 24, 64)]))


def largest_change(run: Run, reference: Run, images: np.ndarray) -> float:
    """In `probability` and `cyclone_probability`, every graph's first channels. NaN counts as infinite."""
    return float(np.nan_to_num(np.abs(run(images) - reference(images))[:, :2].max(), nan=np.inf))


def prove(run: Run, on_cpu: Run, gpu: DeviceChoice) -> None:
    """Raise DeviceError unless one real run agrees with the CPU.

    A session starts even without cuDNN, which loads at the first convolution, or without kernels for the GPU.
    """
    try:
        change = largest_change(run, on_cpu, trial_windows())
    except DeviceError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class
        cause = next(
            (cause for sign, cause in _CAUSES.items() if re.search(sign, str(error), re.I)), "failed"
        )
        raise DeviceError(f"GPU {gpu.gpu} {cause} ({error})") from error
    if change > TOLERANCES[gpu.precision]:
        raise DeviceError(f"GPU {gpu.gpu} changed a probability by {change:.2g} against the CPU")
