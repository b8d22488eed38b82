"""A cyclone threshold for the recall that a field gives, where any window near a storm can find it."""

from pathlib import Path

import numpy as np
import xarray as xr

from tcdetect.errors import InputError
from tcdetect.evaluation.calibration import FEWEST_TARGETS, safe_threshold
from tcdetect.evaluation.curves import rank_fields
from tcdetect.evaluation.patch_skill import RECALL
from tcdetect.inference.detector import Detector
from tcdetect.lattice import WINDOW
from tcdetect_training.data.folder import data_files, tracks_in
from tcdetect_training.export.limits import scenes_as_fields, without_limits


def threshold_for_hits(detector: Detector, data: Path) -> tuple[float, int]:
    """For POD 0.8 on the `data` folder's wide validation scenes. Also the number of storms in them.

    A mean draws a storm out along its track, so its best window is often not the central one. A threshold
    that is set on central windows is then too low for fields, and lets in many false cyclones.
    """
    detector, tracks, targets = without_limits(detector), tracks_in(data), []
    for scenes in map(xr.load_dataset, data_files(data, "storms", "val")):
        for field in scenes_as_fields(scenes, 0) if scenes.sizes["y"] >= 2 * WINDOW else ():
            targets += [*rank_fields(detector.detect(field), tracks)["cyclone_probability"].targets]
    if len(targets) < FEWEST_TARGETS:
        raise InputError(
            f"The validation scenes of {2 * WINDOW} pixels or more in {data} hold {len(targets)} cyclones; "
            f"the recipe's threshold on hits needs {FEWEST_TARGETS}. Add some."
        )
    return safe_threshold(np.array(targets), RECALL), len(targets)
