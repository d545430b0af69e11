"""Vector files: the right one is read, with all its features and fields."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from segeval import FileError, InputError
from segeval.formats.features import describe
from segeval.formats.tables.points import Wanted, read_samples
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


def test_a_flatgeobuf_that_is_cut_anywhere_in_its_last_feature_is_an_error():
    path = vector("p.fgb", POINTS, label=[1, 2, 3])
    assert sorted(describe(path).field("label", "")) == [1, 2, 3]
    for _ in range(25):
        os.truncate(path, os.path.getsize(path) - 4)
        with pytest.raises(FileError, match=r"p\.fgb"):
            describe(path)


@pytest.mark.parametrize("source", ["maps/p.shp", "maps.zip"])
def test_a_shapefile_may_have_deleted_records_but_not_lost_ones(source):
    os.mkdir("maps")
    vector("maps/p.shp", POINTS, label=[1, 2, 3])
    sound = Path("maps/p.dbf").read_bytes()

    def labels_with(at, byte):
        Path("maps/p.dbf").write_bytes(sound[:at] + byte + sound[at + 1 :])
        shutil.make_archive("maps", "zip", "maps")
        return describe(source).field("label", "")

    header, record = sound[8], sound[10]
    assert labels_with(header + 2 * record, b"*") == [1, 2]
    with pytest.raises(FileError, match="only 2 of its 3 features"):
        labels_with(4, b"\2")


@pytest.mark.parametrize(("key", "ids"), [("id", [5, 7, 9]), ("fid", ["a", "b", "c"])])
def test_the_primary_key_of_a_geopackage_is_a_field(key, ids):
    pyogrio.raw.write(
        "p.gpkg",
        shapely.to_wkb(POINTS),
        [np.array([5, 7, 9]), np.array(["a", "b", "c"], object)],
        [key, "name"],
        geometry_type="Point",
        crs="EPSG:4326",
        layer_options={"FID": key},
    )
    assert describe("p.gpkg").field(key, "--zone-field") == [5, 7, 9]
    assert read_samples("p.gpkg", Wanted({"--field": "name"}, located=True), None).ids == ids


def test_a_field_of_lists_is_refused_only_if_it_is_used():
    point = {"type": "Point", "coordinates": [10, 50]}
    feature = {"type": "Feature", "geometry": point, "properties": {"votes": [1, 2], "label": 1}}
    Path("p.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    features = describe("p.geojson")
    assert features.field("label", "--field") == [1]
    with pytest.raises(InputError, match=r"'votes' of p\.geojson holds lists"):
        features.field("votes", "--field")
