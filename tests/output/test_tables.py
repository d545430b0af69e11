"""Workbooks, folders of CSV files, and GIS layers."""

import csv
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import shapely
from python_calamine import CalamineWorkbook

import segeval
from tests.cli.test_outputs import BOTH, COMMANDS, PAIR, POINTS, TYPED_MATRIX, ZONES
from tests.helpers import (
    MASKS,
    SCENE,
    patches,
    refusal,
    run,
    run_json,
    spoiled,
    text,
    tif,
    vector,
    workbook,
)

pytestmark = pytest.mark.usefixtures("here")

OLOFSSON = ",a,b,c,d\na,66,0,5,4\nb,0,55,8,12\nc,1,0,153,11\nd,2,1,9,313\n"


def sheets(path):
    book = CalamineWorkbook.from_path(path)
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
    return {sheet.name: sheet.to_python() for sheet in sheets}


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def layer(path, name=None):
    import pyogrio.raw

    meta, _, shapes, values = pyogrio.raw.read(path, layer=name)
    return shapely.from_wkb(shapes), dict(zip(meta["fields"], values, strict=True)), meta["crs"]


def test_the_first_sheet_is_the_table_of_olofsson_2014():
    """Its table 9, and the areas and accuracies of its section 5.2."""
    sizes = "--strata-sizes", "200000,150000,3200000,6450000", "--hectares-per-unit", 0.09
    run("matrix", text("m.csv", OLOFSSON), "--rows", "predicted", *sizes, "--tables", "t.xlsx")
    (name, rows), *_ = sheets("t.xlsx").items()
    table = {row["Map \\ Reference"]: row for row in records(rows)}
    first = table["a"]
    assert name == "Olofsson"
    assert [first[k] for k in (*"abcd", "Total")] == pytest.approx(
        [0.0176, 0, 0.0013, 0.0011, 0.02], abs=5e-5
    )
    assert [table["Total"][k] for k in "abcd"] == pytest.approx(
        [0.0235, 0.0130, 0.3175, 0.6460], abs=5e-5
    )
    assert (first["User's accuracy"], first["User's accuracy ± (95%)"]) == pytest.approx(
        (0.88, 0.07), abs=5e-3
    )
    assert table["Producer's accuracy"]["a"] == pytest.approx(0.75, abs=5e-3)
    assert table["Producer's accuracy ± (95%)"]["a"] == pytest.approx(0.21, abs=5e-3)
    assert table["Overall accuracy"]["Total"] == pytest.approx(0.95, abs=5e-3)
    areas = [first[k] for k in ("Mapped ha", "Estimated ha", "Estimated ha ± (95%)")]
    assert areas == pytest.approx([18_000, 21_158, 6158], abs=1)


def test_the_matrix_comes_in_pixels_proportions_and_hectares():
    (entry,) = run_json("evaluate", *PAIR, "--tables", "t.xlsx")["maps"]
    found = {
        k: np.array([row[1:-1] for row in sheets("t.xlsx")[f"Matrix in {k}"][1:-1]])
        for k in ("pixels", "proportions", "hectares")
    }
    cells = np.array(entry["matrix"]["counts"])
    assert (found["pixels"] == cells).all()
    assert found["proportions"] == pytest.approx(cells / cells.sum())
    assert found["hectares"] == pytest.approx(cells / 100, rel=1e-3)
    assert records(sheets("t.xlsx")["Overall"])[0]["low"] == pytest.approx(
        entry["intervals"]["overall"]["mice"]["low"]
    )


LINES = COMMANDS | {
    "models": (
        "reproducibility",
        "--model",
        f"m={SCENE}/s*h.tif",
        "--model",
        f"n={SCENE}/sp*.tif",
        *PAIR[1:],
    ),
}


@pytest.mark.parametrize("name", LINES)
def test_a_folder_has_the_same_tables_as_a_workbook(name):
    text("m.csv", TYPED_MATRIX)
    for path in ("t.xlsx", "t"):
        run(*LINES[name], "--tables", path)
    book = {
        f"{sheet.lower().replace(' ', '-')}.csv": rows for sheet, rows in sheets("t.xlsx").items()
    }
    assert sorted(book) == sorted(file.name for file in Path("t").iterdir())
    for file, rows in book.items():
        with open(f"t/{file}", newline="", encoding="utf-8") as own:
            for line, row in zip(csv.reader(own), rows, strict=True):
                typed = [
                    float(a) if isinstance(b, float) else a for a, b in zip(line, row, strict=True)
                ]
                assert typed == [pytest.approx(b) if isinstance(b, float) else str(b) for b in row]


def test_zones_have_their_matrices_and_differences_in_the_tables():
    document = run_json(*LINES["compare by zone"], "--tables", "t.xlsx")
    zone, book = document["maps"][1]["units"][0], sheets("t.xlsx")
    (row,) = (
        r for r in records(book["Zones"]) if (r["map"], r["zone"]) == ("smooth", zone["zone"])
    )
    assert row["mice_difference_p"] == pytest.approx(zone["difference"]["mice"]["p"])
    cells = [
        r["pixels"]
        for r in records(book["Zone matrices"])
        if (r["map"], r["zone"]) == ("smooth", zone["zone"])
    ]
    assert cells == [n for n in np.ravel(zone["matrix"]["counts"]) if n]


def test_names_stay_text():
    names = {0: "=1+1", 1: "https://example.org", 2: "007", 3: "{=A1}"}
    truth = patches(0, (20, 20))
    counts = segeval.count(
        reference=truth, predicted={"@map": spoiled(truth, 1), "b": truth}, legend=names
    )
    segeval.tables(counts, "t.xlsx")
    segeval.tables(counts, "t")
    assert [row["name"] for row in records(sheets("t.xlsx")["Classes"])][:4] == list(names.values())
    with zipfile.ZipFile("t.xlsx") as book:
        assert not any(re.search(b"<f[ >]|<hyperlink", book.read(part)) for part in book.namelist())
    assert "'@map,0,'=1+1," in Path("t/classes.csv").read_text()
    assert ",'=1+1," in Path("t/matrix-in-pixels.csv").read_text().splitlines()[0]


def test_tables_go_over_no_input_and_under_no_false_name():
    assert "is an input" in refusal(
        "matrix", text("m.xlsx", "x"), "--rows", "reference", "--tables", "m.xlsx"
    )
    assert "not overwritten" in refusal(
        "evaluate", *PAIR, "--tables", workbook("labels.xlsx", a="1,2")
    )
    for _ in range(2):
        run("evaluate", *PAIR, "--tables", "t.xlsx")
    assert "end t.csv in .xlsx" in refusal("evaluate", *PAIR, "--tables", "t.csv")


def test_a_layer_of_zones_has_their_shapes_and_results():
    (entry,) = run_json(
        "evaluate", *PAIR, *ZONES, "--by", "zone", "--save", "run.nc", "--layer", "l.gpkg"
    )["maps"]
    shapes, fields, _ = layer("l.gpkg")
    given, named, _ = layer(ZONES[1])
    for at, zone in enumerate(entry["units"]):
        assert shapes[at].equals(given[named["name"] == zone["zone"]][0])
        assert (fields["zone"][at], fields["iou_6"][at]) == (
            zone["zone"],
            zone["per_class"]["iou"][5],
        )
        assert fields["mice_low"][at] == zone["intervals"]["overall"]["mice"]["low"]
    run("evaluate", "run.nc", "--layer", "l.gpkg")
    assert layer("l.gpkg")[1]["mice"] == pytest.approx(fields["mice"])


def test_a_layer_of_tiles_covers_the_scored_ones_and_a_raster_of_zones_is_traced():
    truth = patches(0, (40, 50))
    truth[:32, :32] = 9
    line = (
        "evaluate",
        tif("p.tif", spoiled(truth % 9, 1)),
        "--reference",
        tif("r.tif", truth, nodata=9),
        "--tile",
        32,
    )
    run(*line, "--layer", "l.gpkg")
    shapes, fields, crs = layer("l.gpkg")
    assert (
        (shapely.area(shapes) / 100).tolist()
        == fields["scored"].tolist()
        == [32 * 18, 8 * 32, 8 * 18]
    )
    assert (shapes[0].bounds, crs) == ((500_320, 4_999_680, 500_500, 5_000_000), "EPSG:32633")
    zones = patches(2, truth.shape, 3)
    run(*line, "--zones", tif("z.tif", zones), "--layer", "l.gpkg")
    assert (shapely.area(layer("l.gpkg")[0]) / 100).tolist() == np.bincount(zones.ravel()).tolist()


def test_an_estimate_gives_its_zones_and_its_checked_points():
    (entry,) = run_json("estimate", PAIR[0], *POINTS, *ZONES, "--layer", "l.gpkg")["maps"]
    shapes, points, _ = layer("l.gpkg", "points")
    assert len(shapes) == 360
    assert np.average(points["correct"], weights=points["weight"]) == pytest.approx(
        entry["overall"]["accuracy"]
    )
    assert (
        layer("l.gpkg", "zones")[1]["area_ha_1"][0] == entry["units"][0]["per_class"]["area_ha"][0]
    )


def test_change_gives_a_layer_for_each_step():
    steps = run_json("change", PAIR[2], PAIR[0], BOTH[0], *ZONES, "--layer", "l.gpkg")[
        "transitions"
    ]
    assert (
        layer("l.gpkg", "zones smooth to speckled")[1]["net_ha_2"][1]
        == steps[1]["units"][1]["per_class"]["net_ha"][1]
    )


def test_a_layer_replaces_no_other_geopackage_and_needs_places():
    before = Path(vector("mine.gpkg", [shapely.Point(0, 0)], label=[1])).read_bytes()
    assert "not overwritten" in refusal("evaluate", *PAIR, "--layer", "mine.gpkg")
    assert Path("mine.gpkg").read_bytes() == before
    masks = "evaluate", MASKS / "fine", "--reference", MASKS / "reference", "--ignore", 255
    assert "no georeferencing" in refusal(*masks, "--layer", "l.gpkg")
