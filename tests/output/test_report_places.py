"""The places that a report shows: the pictures of each confusion, and the maps of zones."""

import base64
import io
import json
import re
from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
from PIL import Image
from pyproj import Transformer
from shapely import Polygon, box

from tests.helpers import SCENE, patches, png, run, spoiled, tif, vector

pytestmark = pytest.mark.usefixtures("here", "blank_charts")


def stored(section, name):
    page = Path("r.html").read_text("utf-8")
    number = re.search(rf'id="{section}".*?data-{name}="(\d+)"', page, re.S)[1]
    return json.loads(re.search(rf'id="data-{number}">(.*?)</script>', page)[1])


def confusion(reference, predicted):
    """The name, the pixels, the picture and the mark of each place that is listed for it."""
    data = stored("confusion-matrix", "places")
    for place, pixels, picture, mark in data["cells"][str(reference * data["width"] + predicted)][
        1:
    ]:
        image = Image.open(io.BytesIO(base64.b64decode(mark.partition(",")[2]))).convert("RGBA")
        yield data["names"][place], pixels, data["pictures"][picture], np.array(image)[..., 3] > 0


def report(*arguments):
    run("report", *arguments, "--output", "r.html")


def test_each_confusion_is_marked_exactly_where_it_lies():
    truth = np.array([patches(n, (30, 40), 3) for n in range(7)])
    guess = spoiled(truth, 1)
    for name, arrays in {"r": truth, "p": guess}.items():
        for number, array in enumerate(arrays):
            png(f"{name}/{number}.png", array)
    report("p", "--reference", "r")
    for pair in np.argwhere(~np.eye(3, dtype=bool)):
        wanted = (truth == pair[0]) & (guess == pair[1])
        found = list(confusion(*pair))
        assert [own[1] for own in found] == sorted(wanted.sum(axis=(1, 2)), reverse=True)[:5]
        assert all((mark == wanted[int(name)]).all() for name, *_, mark in found)


def test_pixels_with_no_class_are_marked_and_those_that_are_not_scored_are_not():
    truth, guess = np.ones((8, 8), np.uint8), np.ones((8, 6), np.uint8)
    truth[0], truth[7], guess[[0, 3, 7]] = 9, 2, [[9], [9], [2]]
    scene = tif("p.tif", guess), "--reference", tif("r.tif", truth), "--ignore", 9, "--tile", 8
    report(*scene, "--missing", "drop")
    ((_, pixels, _, mark),) = confusion(0, 2)
    assert (pixels, np.argwhere(mark).tolist()) == (6, [[3, col] for col in range(6)])


def test_one_wrong_pixel_is_marked_in_a_picture_that_is_shrunk(tune):
    tune(window_shape=(100, 1000))
    truth = np.zeros((1000, 1100), np.uint8)
    truth[:10] = 1
    guess = truth.copy()
    guess[701, 502] = 1
    for name, array in {"r": truth, "p": guess}.items():
        png(f"{name}/a.png", array), png(f"{name}/b.png", truth)
    report("p", "--reference", "r")
    ((*_, mark),) = confusion(0, 1)
    assert np.argwhere(mark).tolist() == [[701 // 3, 502 // 3]]


def test_a_scan_shows_each_confusion_in_the_slice_that_has_most_of_it():
    truth = np.ones((12, 12, 6), np.uint8)
    truth[:2], truth[-2:] = 0, 2
    guess = truth.copy()
    guess[4:8, 4:8, 1], guess[4:6, 4:6, 4], guess[4, 4, 2] = 0, 2, 2
    for name, array in {"r": truth, "p": guess}.items():
        nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), f"{name}.nii.gz")
    report("p.nii.gz", "--reference", "r.nii.gz")
    found = [(n, own["slice"], mark.sum()) for k in (0, 2) for _, n, own, mark in confusion(1, k)]
    assert found == [(16, "Slice 2 of 6", 16), (5, "Slice 5 of 6", 4)]


def test_pictures_stop_at_their_limit_with_the_largest_confusion_first(monkeypatch):
    monkeypatch.setattr("segeval.output.report.confusions._MOST_BYTES_OF_PICTURES", 1)
    report(SCENE / "speckled.tif", "--reference", SCENE / "reference.tif")
    data = stored("confusion-matrix", "places")
    errors = [own for cell, own in data["cells"].items() if int(cell) % (data["width"] + 1)]
    assert len(data["pictures"]) == 5
    assert len(max(errors)[1]) == 4
    assert "only the larger confusions" in data["missing"]


def test_georeferenced_images_are_named_with_their_latitude_and_longitude():
    truth = patches(0, (20, 20))
    for name, zone in (("a", 32633), ("b", 32718)):
        tif(f"r/{name}.tif", truth, crs=f"EPSG:{zone}")
        tif(f"p/{name}.tif", spoiled(truth, 1), crs=f"EPSG:{zone}")
    report("p", "--reference", "r", "--metric", "accuracy")
    page = Path("r.html").read_text("utf-8")
    latitude, longitude = Transformer.from_crs(32718, 4326).transform(500_100, 4_999_900)
    position = f"{-latitude:.5f}° S, {-longitude:.5f}° W"
    assert f"At {position}" in page
    assert f"b<small>{position}" in page
    assert stored("confusion-matrix", "places")["positions"][1] == position


def test_every_tile_that_a_sentence_or_the_comparison_names_has_its_position():
    report(SCENE / "smooth.tif", SCENE / "speckled.tif", "--reference", SCENE / "reference.tif")
    page = Path("r.html").read_text("utf-8")
    with rasterio.open(SCENE / "reference.tif") as source:
        place = source.transform
    for section, side in (("verdict", 64), ("comparison", 128)):
        text = re.search(rf'id="{section}">(.*?)</section>', page, re.S)[1]
        named = re.findall(r"row (\d+), col (\d+)( \(.*?\))?", text)
        assert named
        for row, col, position in named:
            centre = place * ((int(col) + 0.5) * side, (int(row) + 0.5) * side)
            latitude, longitude = Transformer.from_crs(32633, 4326).transform(*centre)
            assert position == f" ({latitude:.5f}° N, {longitude:.5f}° E)"


@pytest.fixture
def halves():
    """The map differs from the reference in a quarter of the east, and nowhere in the west."""
    truth = np.tile(np.uint8([1, 2]), (20, 10))
    guess = truth.copy()
    guess[:5, 10:] = 3 - guess[:5, 10:]
    tif("r.tif", truth), tif("p.tif", guess)
    shapes = [box(500_000 + x, 4_999_800, 500_100 + x, 5_000_000) for x in (0, 100, 900)]
    return "--zones", vector("z.gpkg", shapes, "EPSG:32633", name=["West", "East", "Far"])


def test_the_map_of_change_has_the_share_of_each_zone_that_changed(halves):
    run("change", "r.tif", "p.tif", *halves, "--zone-field", "name", "--report", "r.html")
    (layer,) = stored("by-zone", "scores")["layers"]
    names = stored("by-zone", "ground")["names"]
    assert dict(zip(names, layer["values"], strict=True)) == {"West": 0, "East": 0.25}
    assert [names[place] for place in layer["worst"]] == ["East"]


def test_the_map_of_an_estimate_has_the_accuracy_of_each_zone(halves):
    cells = [(row, col) for row in range(0, 20, 5) for col in range(20)]
    lines = (f"{500_005 + 10 * col},{4_999_995 - 10 * row},{1 + col % 2}" for row, col in cells)
    Path("s.csv").write_text("\n".join(["x,y,class", *lines]))
    points = "--samples", "s.csv", "--field", "class", "--crs", "EPSG:32633", "--design", "simple"
    run("estimate", "p.tif", *points, *halves, "--zone-field", "name", "--report", "r.html")
    values = stored("by-zone", "scores")["layers"][0]["values"]
    names = stored("by-zone", "ground")["names"]
    assert dict(zip(names, values, strict=True)) == {"West": 1, "East": 0.75}


def test_a_saved_run_whose_zones_are_gone_still_has_their_tables(halves):
    run(
        "evaluate",
        "p.tif",
        "--reference",
        "r.tif",
        *halves,
        "--zone-field",
        "name",
        "--save",
        "s.nc",
    )
    Path("z.gpkg").unlink()
    report("s.nc")
    page = Path("r.html").read_text("utf-8")
    assert "There is no map of the zones" in page
    assert "The matrix of East" in page


def test_a_zone_is_pinned_on_its_own_ground(halves):
    corners = [(0, 0), (20, 0), (20, 2), (2, 2), (2, 18), (20, 18), (20, 20), (0, 20)]
    bay = Polygon([(500_000 + 10 * x, 5_000_000 - 10 * y) for x, y in corners])
    zones = "--zones", vector("c.gpkg", [bay], "EPSG:32633", name=["Bay"]), "--zone-field", "name"
    report("p.tif", "--reference", "r.tif", *zones)
    ground = stored("by-zone", "ground")
    assert np.divide(ground["centres"], ground["box"][2:]).tolist() == [[0.05, 0.5]]
