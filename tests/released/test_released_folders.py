"""An output folder of release 0.1.0 opens whole, and goes on.

That release scored `first.nc` and `second.nc` of `format-1/scored/olr` into `run`, with the tiny `bundle`.
The fields are generated: one drawn storm, with the west of the fifth step missing.
"""

from pathlib import Path

import numpy as np

from tcdetect.batch import OutputFolder

STORED = Path(__file__).parent / "format-1" / "scored"


def test_it_opens_whole():
    folder = OutputFolder(STORED / "run")
    shares = folder.scored_fraction()
    np.testing.assert_array_equal(shares["time"], folder.times())
    assert (shares == 1).values.tolist() == [True] * 4 + [False, True]
    with folder.maps() as maps:
        np.testing.assert_array_equal(maps["scored_fraction"], shares)
        assert shares[4] == np.float32(maps["probability"][4].notnull().mean().values)
