import pandas as pd
import pytest

from tcdetect import InputError
from tcdetect.tables.csv_output import write_submission


def test_a_submission_has_bare_names_and_one_positive_class(tmp_path):
    stages = pd.array([0, 1, 2, None], "Int8")
    table = pd.DataFrame({"patch": ["x/a.tif", "x/b.tif", "c.tif", "d.tif"], "detected": stages})
    write_submission(table, tmp_path / "out.tsv")
    assert (tmp_path / "out.tsv").read_text() == "a.tif\t0\nb.tif\t1\nc.tif\t1\nd.tif\t0\n"
    with pytest.raises(InputError, match=r"named a\.tif"):
        write_submission(table.assign(patch=["x/a.tif", "y/a.tif", "c.tif", "d.tif"]), tmp_path / "out.tsv")
