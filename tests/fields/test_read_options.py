from tcdetect.read_options import ReadOptions


def test_the_text_that_names_stored_work_is_fixed():
    assert ascii(ReadOptions(units="K")) == "ReadOptions(variable=None, units='K', accumulation=None)"


def test_only_what_is_set_is_given():
    assert ReadOptions("rlut", "").given == {"variable": "rlut", "units": ""}
