"""Vector files: the right one is read, with all its features and fields."""

import os
from pathlib import Path

import pytest

from segeval import FileError
from segeval.formats.features import describe
from segeval.output.writers.vectors import Layer, write_layers
from tests.helpers import vector

pyogrio, shapely = pytest.importorskip("pyogrio"), pytest.importorskip("shapely")
pytestmark = pytest.mark.usefixtures("here")
POINTS = shapely.points([10, 11, 12], [50, 51, 52])


@pytest.mark.parametrize("name", ["!labels.gpkg", "old!/labels.gpkg", "labels.gpkg;2.gpkg"])
def test_a_path_that_would_be_taken_for_another_is_refused(name):
    os.mkdir("old!")
    other = Path(vector("labels.gpkg", POINTS, label=[1, 1, 1])).read_bytes()
    with pytest.raises(FileError, match=f"{name}, as .* would take it for"):
        write_layers([Layer("zones", POINTS, None, {"label": [2, 2, 2]})], name, [])
    assert Path("labels.gpkg").read_bytes() == other
    os.rename(vector("new.gpkg", POINTS, label=[2, 2, 2]), name)
    with pytest.raises(FileError, match=f"{name}, as .* would take it for"):
        describe(name)


def test_a_path_that_starts_with_two_slashes_is_refused():
    with pytest.raises(FileError, match="would take it for"):
        describe("/" + os.path.abspath(vector("labels.gpkg", POINTS, label=[1, 2, 3])))


def test_other_punctuation_in_a_path_does_no_harm():
    os.mkdir("a;b #1")
    write_layers([Layer("zones", POINTS, None, {"label": [1, 2, 3]})], "a;b #1/z.gpkg", [])
    assert describe("a;b #1/z.gpkg").field("label", "") == [1, 2, 3]
