"""Refusals of an input say what happened, in which file or row, and what to do."""

from pathlib import Path

import numpy as np
import pytest
import shapely

import segeval
from segeval.errors import FileError, InputError
from tests.catalogues import collection, items_of
from tests.helpers import UTM, cut, patches, png, refusal, text, tif, vector
from tests.server import serving

pytestmark = pytest.mark.usefixtures("here")

TRUTH = patches(0, (60, 90))
LEFT, TOP = UTM["transform"] * (0, 0)
POINTS = "x,y,label\n3,4,1\n17,2,2\n5,90,1\n"


def said(*arguments):
    return " ".join(refusal(*arguments).split())


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", POINTS.encode(), "it is a table, and not a raster. For sample points use"),
        ("a.qgz", b"PK\3\4\0", "it is a GIS project, and not a raster. Give the file of the layer"),
        ("a.json", b'{"a": 1}', "it is not GeoJSON, COCO, LabelMe or STAC"),
        ("a.xyzzy", b"\0\xff\7", "it is not in a format of rasters that segeval reads. Save it"),
        ("a.tif", b"<html>Log in</html>", "it is not a raster, but text"),
        ("a.tif", b"", "it is empty"),
    ],
)
def test_a_file_that_is_no_raster_is_called_what_it_is(name, content, words):
    Path(name).write_bytes(content)
    message = said("evaluate", tif("p.tif", TRUTH), "--reference", name)
    assert f"Cannot read {name}: {words}" in message
    assert "damaged" not in message


def test_a_file_that_is_damaged_or_missing_gets_a_next_step():
    whole = Path(tif("p.tif", TRUTH)).read_bytes()
    Path("r.tif").write_bytes(whole[: len(whole) // 2])
    assert "export it again" in said("evaluate", "p.tif", "--reference", "r.tif")
    assert "Check the path" in said("evaluate", "p.tif", "--reference", "gone.tif")


def test_a_field_is_refused_for_what_the_reference_really_is():
    line = "evaluate", tif("p.tif", TRUTH), "--field", "label", "--reference"
    message = said(*line, text("points.csv", POINTS))
    assert "points.csv: it is a table" in message
    assert "segeval estimate" in message
    assert "r.tif is a raster. Leave the field out." in said(*line, tif("r.tif", TRUTH))


def test_values_with_no_class_name_every_file_that_has_them():
    for name, code in (("a", 9), ("b", 1), ("c", 8)):
        png(f"r/{name}.png", np.full((4, 4), code))
        png(f"p/{name}.png", np.ones((4, 4)))
    legend = text("legend.csv", "code,name\n1,one\n2,two\n")
    message = said("evaluate", "p", "--reference", "r", "--legend", legend)
    assert "a.png has 16 pixels of code 9" in message
    assert "c.png. If a value is a class, add it to the --legend." in message
    assert "b.png" not in message


def test_a_folder_with_no_raster_says_what_it_has():
    Path("r").mkdir()
    text("r/notes.doc", "")
    assert "It has notes.doc." in said("evaluate", tif("p.tif", TRUTH), "--reference", "r")


@pytest.mark.parametrize(
    ("label", "words"),
    [("Wodd", r"'Wodd' \(feature 2\)"), ("2 - Wood", "feature 2: '2 - Wood' has the code 2")],
)
def test_a_faulty_label_names_its_feature(label, words):
    shapes = [shapely.box(LEFT + x, TOP - 50, LEFT + x + 50, TOP) for x in (0, 50)]
    labels = vector("r.gpkg", shapes, UTM["crs"], label=np.array(["Wood", label], object))
    with pytest.raises(InputError, match=words):
        segeval.count(
            reference=labels, predicted=tif("p.tif", TRUTH), field="label", legend={1: "Wood"}
        )


def test_a_point_with_no_id_is_named_by_its_line():
    points = text("s.csv", "Survey\n\nlabel,map,w\n1,1,2\n2,1,0\n")
    fields = "--field", "label", "--predicted-field", "map", "--weight-field", "w"
    assert "point number 2 in s.csv, on line 5" in said("estimate", "--samples", points, *fields)


def test_a_coordinate_that_is_no_number_names_its_point():
    points = {"id": [7, 8], "x": [LEFT + 5, "east"], "y": [TOP - 5] * 2, "label": [1, 1]}
    with pytest.raises(InputError, match="point id 8: the values of 'x' must be numbers"):
        segeval.estimate(samples=points, predicted=tif("p.tif", TRUTH), field="label")


@pytest.mark.parametrize("swapped", [[4], range(6)])
def test_a_bbox_with_its_latitudes_first_is_not_taken_to_lie_elsewhere(swapped):
    items = items_of(cut("p", TRUTH, [30], [30, 60]))
    for at in swapped:
        west, south, east, north = items[at]["bbox"]
        items[at]["bbox"] = [south, west, north, east]
    message = said("evaluate", collection("p.json", items), "--reference", tif("r.tif", TRUTH))
    assert f"item {items[swapped[0]]['id']} in p.json" in message
    assert "whose latitudes and longitudes are swapped" in message


def test_a_saved_run_of_a_signed_url_says_that_it_lacks_the_signature():
    def unless_signed(_, request):
        return None if request.path.endswith("?sig=hunter2") else 403

    with serving(tif("r.tif", TRUTH), unless_signed) as (url, _):
        counts = segeval.count(reference=f"{url}?sig=hunter2", predicted=tif("p.tif", TRUTH))
        segeval.save(counts, "run.nc")
        with pytest.raises(FileError, match=r"403.*signature.*A saved run does not keep those"):
            segeval.error_map(segeval.load("run.nc"), "errors.tif")
