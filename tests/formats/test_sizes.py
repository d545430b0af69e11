"""Tables of stratum sizes whose first lines could be taken for one another."""

import pytest

from segeval import InputError
from segeval.formats.tables.design import read_sizes
from tests.helpers import text

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("size", ["n/a", "#DIV/0!", "about 2000", "2OOO"])
def test_a_first_stratum_with_a_mistyped_size_is_not_taken_for_the_header(size):
    path = text("s.csv", f"stratum,size\nForest,{size}\nCrop,150\nWater,32\n")
    with pytest.raises(InputError, match=f"line 2: .*'{size}' is not a number"):
        read_sizes(path, [])


@pytest.mark.parametrize("top", ["Site,Alps\nstratum,size", "Stratum,Area\n(name),(ha)"])
def test_a_header_may_follow_a_line_of_its_own_width(top):
    path = text("s.csv", f"{top}\nForest,2000\nCrop,150\n")
    assert read_sizes(path, []) == [(("Forest",), 2000), (("Crop",), 150)]
