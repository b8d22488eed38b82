import pytest

from tcdetect import InputError
from tcdetect.evaluation.labels import read_labels
from tcdetect.grades import ten_minute_wind


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "labels").write_bytes(text.encode())
        return read_labels(tmp_path / "labels").to_dict("list")

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "patch,label\n007,1\nb.tif,0\n",
        "patch,label\ntext,0/1\n007,yes\nb.tif,no\n",
        "patch,label\n,-\n007,1\nb.tif,0\n",
        'Truth;\n;\n"007";"1.0"\n"b.tif";"0"\n',
        "007\t1\r\nb.tif\t0\r\n",
        "\ufeffTruth\n\nFile name;Label\n007;TRUE\nb.tif;0,0\n;\n",
    ],
)
def test_names_and_labels(read, text):
    assert read(text) == {"patch": ["007", "b.tif"], "label": [1, 0]}


def test_winds_alone_in_another_unit(read):
    assert read("Wind (km/h)\n185.2\n") == {"wind": [pytest.approx(100)]}


def test_a_units_row_a_hash_and_a_one_minute_wind(read):
    assert read("patch,wind\n,m/s\n#1,10\n") == {"patch": ["#1"], "wind": [pytest.approx(19.44, abs=0.01)]}
    assert read("wind_1min\n100\n")["wind"] == pytest.approx(ten_minute_wind([100], 1))


def test_a_blank_row_among_unnamed_patches_keeps_its_place(read):
    assert read("remark,wind\na,\nb,50\n")["wind"][1] == 50


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ('note,label\n"a,1\nb,0\n', "line 2: a quote"),
        ("patch,fold\na,1\n", "no header"),
        ("patch,label\n,1\nb,0\n", "line 2: patch is ''"),
        ("label\n", "no rows"),
        ("label\n1\n2\n", "line 3: label is '2'"),
        ("a\t1\na\t0\n", "line 2: patch is 'a'"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
