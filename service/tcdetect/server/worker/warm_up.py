"""Imported once, by the process that forks workers, so that each worker starts warm.

The libraries put off half a second of imports until they first write and read a file.
"""

import gc
import tempfile
from contextlib import suppress
from pathlib import Path

from tcdetect.fields import open_field, regridder_for
from tcdetect.fields.synthetic import synthetic_field

# A full disk is for a request to report.
with suppress(OSError, RuntimeError), tempfile.TemporaryDirectory(prefix="tcdetect-") as folder:
    path = Path(folder, "warming.nc")
    synthetic_field(south_north_west_east=(0, 12, 0, 12), steps=1).to_netcdf(path, engine="netcdf4")
    with open_field(path) as olr:
        regridder_for(olr)(olr[0].to_numpy())

# A collection in a worker would otherwise touch, and so copy, every page that it shares.
gc.freeze()
