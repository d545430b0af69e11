"""STAC catalogues and lists of files, against the whole rasters that their tiles were cut from."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import shapely
from rasterio.transform import Affine

import segeval
from segeval import Source, count
from segeval.errors import FileError, InputError
from segeval.formats.documents import resolved
from tests.catalogues import bare_item, collection, item, items_of
from tests.helpers import (
    UTM,
    at,
    cut,
    has_note,
    left_out,
    naive_pairs,
    pairs,
    patches,
    refusal,
    run,
    run_json,
    spoiled,
    text,
    tif,
    vector,
)

pytestmark = pytest.mark.usefixtures("here")

TRUTH = patches(0, (60, 90))
GUESS, LATER = spoiled(TRUTH, 1), spoiled(TRUTH, 2)
RIGHT = naive_pairs(TRUTH, GUESS)
CUTS = [30], [30, 60]


def tiles(folder="p", labels=GUESS, day="2021-01-01", **asset):
    return items_of(cut(folder, labels, *CUTS), day, **asset)


def scored(predicted, reference=None, **options):
    return count(reference=reference or tif("r.tif", TRUTH), predicted=predicted, **options)


def three_years():
    years = {2019: TRUTH, 2020: GUESS, 2021: LATER}
    every = [own for year, map in years.items() for own in tiles(f"y{year}", map, f"{year}-01-01")]
    return collection("years.json", every[::-1])


def test_an_item_collection_is_a_mosaic_on_either_side_and_on_both():
    ours = collection("r.json", items_of(cut("r", TRUTH, [25], [45])))
    theirs = collection("p.geojson", tiles())
    for reference, predicted in ((None, theirs), (ours, tif("p.tif", GUESS)), (ours, theirs)):
        assert pairs(scored(predicted, reference)) == RIGHT


def test_one_item_is_a_map_whose_links_start_from_its_own_folder():
    os.mkdir("stac")
    text("stac/item.json", json.dumps(item(tif("maps/a b.tif", GUESS), href="../maps/a b.tif")))
    assert pairs(scored("stac/item.json")) == RIGHT


def test_a_static_catalogue_is_followed_to_its_items_which_take_their_collections_classes():
    os.makedirs("lc/items")
    links = [{"rel": "parent", "href": "../catalog.json"}]
    for number, own in enumerate(tiles()):
        own["assets"]["map"]["href"] = f"../../{own['assets']['map']['href']}"
        text(f"lc/items/{number}.json", json.dumps(own))
        links.append({"rel": "item", "href": f"./items/{number}.json"})
    shared = {"map": {"classification:classes": [{"value": 1, "name": "water"}]}}
    base = {"stac_version": "1.0.0", "id": "x"}
    of_collection = {"type": "Collection", "links": links, "item_assets": shared}
    text("lc/collection.json", json.dumps(base | of_collection))
    child = [
        {"rel": "child", "href": "lc/collection.json"},
        {"rel": "root", "href": "catalog.json"},
    ]
    counts = scored(text("catalog.json", json.dumps(base | {"type": "Catalog", "links": child})))
    assert (pairs(counts), counts.names) == (RIGHT, ("0", "water", "2", "3"))


CLASSES = [
    {"value": 0, "name": "gap", "nodata": True},
    {"value": 1, "name": "tree_cover", "title": "Tree cover", "color_hint": "006400"},
    {"value": 2, "description": "Water", "color-hint": "0064C8"},
]


@pytest.mark.parametrize(
    "asset",
    [
        {"classification:classes": CLASSES},
        {"raster:bands": [{"classification:classes": CLASSES[1:], "nodata": 0}]},
        {"bands": [{"classification:classes": CLASSES[1:]}], "nodata": 0},
    ],
)
def test_names_colours_and_nodata_come_from_the_items(asset):
    source = collection("p.json", tiles(**asset))
    counts = scored(source, missing="drop", as_is=True)
    assert pairs(counts) == {cell: n for cell, n in RIGHT.items() if cell[1]}
    assert counts.names == ("0", "Tree cover", "Water", "3")
    assert counts.legend.colours == {1: "#006400", 2: "#0064c8"}
    assert pairs(scored(source, predicted_nodata="none")) == RIGHT
    by_name = scored(source, predicted_nodata="none", exclude_from_mean="Water")
    assert by_name.legend.exclude_from_mean == {2}


def test_the_file_extension_names_classes_too_and_a_files_own_nodata_still_holds():
    values = [{"values": [1], "summary": "Water"}]
    folder = cut("p", GUESS, *CUTS, nodata=3)
    source = collection("p.json", items_of(folder, **{"file:values": values, "nodata": 2}))
    counts = scored(source, missing="drop", as_is=True)
    assert pairs(counts) == {cell: n for cell, n in RIGHT.items() if cell[1] < 2}
    assert counts.names[1] == "Water"


def test_several_dates_stop_until_one_is_chosen():
    source = three_years()
    message = refusal("evaluate", source, "--reference", tif("r.tif", TRUTH))
    assert "several dates: 2019, 2020, 2021" in message
    assert "--predicted-date 2021" in message
    for date in (2020, "2020-01", "2020-01-01"):
        assert pairs(scored(source, source, predicted_date=date, reference_date=2019)) == RIGHT
    both = scored({str(year): Source(source, date=year) for year in (2020, 2021)})
    assert pairs(both.select(map="2021")) == naive_pairs(TRUTH, LATER)


def test_the_start_of_a_period_comes_before_its_datetime():
    items = tiles()
    for own in items:
        own["properties"]["start_datetime"] = "2020-01-01T00:00:00Z"
    assert pairs(scored(collection("p.json", items), predicted_date=2020)) == RIGHT
    with pytest.raises(
        InputError, match=r"No item of p\.json starts in 2021\. Their dates are 2020"
    ):
        scored("p.json", predicted_date=2021)


def test_a_year_takes_tiles_of_different_days_but_not_the_same_ground_twice():
    items = tiles()
    items[0]["properties"]["datetime"] = "2021-07-09T10:00:00Z"
    assert pairs(scored(collection("p.json", items), predicted_date=2021)) == RIGHT
    again = item(tif("again.tif", LATER[1:29, 31:59], transform=at(1, 31)), "2021-09-01")
    with pytest.raises(InputError, match="several dates: 2021-01-01, 2021-07-09, 2021-09-01"):
        scored(collection("p.json", [*items, again]), predicted_date=2021)


def test_a_catalogue_of_years_is_the_series_that_its_whole_maps_are():
    whole = [
        tif(f"{y}.tif", map)
        for y, map in zip((2019, 2020, 2021), (TRUTH, GUESS, LATER), strict=True)
    ]
    ours, theirs = segeval.change(three_years()), segeval.change(whole)
    assert ours["date"].values.tolist() == ["2019", "2020", "2021"]
    for name in ("pixels", "series_area_ha", "ever_changed_ha", "trajectory_ha"):
        assert np.allclose(ours[name], theirs[name])
    listed = text("years.txt", "\n".join(map(str, sorted(Path().glob("y*/*.tif")))))
    assert np.array_equal(segeval.change(listed)["pixels"], theirs["pixels"])


def test_an_asset_is_chosen_by_its_role_or_by_name():
    items = tiles()
    for own, other in zip(items, tiles("q", LATER), strict=True):
        own["assets"] |= {
            "preview": {"href": "none.png", "roles": ["thumbnail"]},
            "quality": other["assets"]["map"] | {"roles": ["metadata"]},
            "about": {"href": "about.xml"},
        }
    source = collection("p.json", items)
    assert pairs(scored(source)) == RIGHT
    assert pairs(scored(source, predicted_asset="quality")) == naive_pairs(TRUTH, LATER)
    items[-1]["assets"]["quality"]["roles"] = ["data"]
    with pytest.raises(InputError, match="Choose among map, quality with --predicted-asset"):
        scored(collection("p.json", items))
    del items[2]["assets"]["quality"]
    with pytest.raises(InputError, match=r"The item p/02 in p\.json has no asset 'quality'"):
        scored(collection("p.json", items), predicted_asset="quality")


def with_only(kept, folder="p"):
    """The other tiles are deleted, so a job that opens one fails."""
    for number, path in enumerate(sorted(Path(folder).glob("*.tif"))):
        if number not in kept:
            path.unlink()


def box_of(rows, cols):
    return shapely.box(*(at(rows[1], cols[0]) * (0, 0)), *(at(rows[0], cols[1]) * (0, 0)))


@pytest.mark.parametrize("kind", ["polygons", "raster"])
def test_a_mask_opens_only_the_items_that_it_touches(kind):
    ours, theirs = collection("r.json", tiles("r", TRUTH)), collection("p.json", tiles())
    with_only([1, 2], "r"), with_only([1, 2])
    mask = {
        "polygons": lambda: vector("m.gpkg", [box_of((5, 20), (40, 70))], UTM["crs"]),
        "raster": lambda: tif("m.tif", np.ones((15, 30), "u1"), transform=at(5, 40)),
    }[kind]()
    counts = scored(theirs, ours, mask=mask)
    assert pairs(counts) == naive_pairs(TRUTH[5:20, 40:70], GUESS[5:20, 40:70])
    assert has_note(counts, "Only 2 of 6 items in r.json", mask)


def test_a_diagonal_mask_leaves_out_the_items_that_only_its_box_touches():
    source = collection("p.json", tiles())
    with_only([0, 5])
    parts = [box_of((2, 10), (2, 10)), box_of((50, 58), (80, 88))]
    inside = np.zeros(TRUTH.shape, bool)
    inside[2:10, 2:10] = inside[50:58, 80:88] = True
    mask = vector("m.gpkg", [shapely.MultiPolygon(parts)], UTM["crs"])
    assert pairs(scored(source, mask=mask)) == naive_pairs(TRUTH[inside], GUESS[inside])


def test_a_small_raster_or_polygons_on_the_other_side_do_too():
    source = collection("p.json", tiles())
    with_only([4])
    part = np.s_[35:55, 35:55]
    small = tif("small.tif", TRUTH[part], transform=at(35, 35))
    assert pairs(scored(source, small)) == naive_pairs(TRUTH[part], GUESS[part])
    as_reference = scored(small, source)
    assert pairs(as_reference) == naive_pairs(GUESS[part], TRUTH[part])
    line = "evaluate", small, "--reference", source, "--fail-if", "accuracy<0.1"
    assert "beyond the map's files" in refusal(*line)
    plot = vector("plot.gpkg", [box_of((35, 55), (35, 55))], UTM["crs"], code=[1])
    counts = scored(source, plot, field="code", as_is=True)
    assert pairs(counts) == naive_pairs(np.ones(400, int), GUESS[part])


def test_every_labelled_item_counts_where_a_gap_is_an_error():
    small = tif("small.tif", GUESS[:30, :30])
    counts = scored(small, collection("r.json", tiles("r", TRUTH)), missing="wrong")
    assert (counts.pixels["scored"], left_out(counts)) == (TRUTH.size, {})


def in_degrees(path, labels, west, north=10):
    return tif(path, labels, crs="EPSG:4326", transform=Affine(0.1, 0, west, 0, -0.1, north))


def test_an_item_that_only_shares_an_edge_is_not_opened_and_one_across_180_is():
    across = bare_item("across", (177, 4, -174, 10), in_degrees("a.tif", GUESS, 177))
    edges = [(168, 4, 177, 10), (-174, 4, -170, 10), (177, 10, 180, 16)]
    others = [bare_item(f"other {n}", box, "none.tif") for n, box in enumerate(edges)]
    source = collection("p.json", [across, *others])
    assert pairs(scored(source, in_degrees("r.tif", TRUTH, 177))) == RIGHT
    east = in_degrees("east.tif", TRUTH[:, 40:], -179)
    assert pairs(scored(source, east)) == naive_pairs(TRUTH[:, 40:], GUESS[:, 40:])


def test_an_item_goes_by_its_geometry_if_it_has_no_bbox_and_is_opened_if_it_has_neither():
    items = tiles()
    items[0]["bbox"] = [500_000, 4_999_700, 500_300, 5_000_000]  # which are no degrees
    items[1]["bbox"] = None
    items[2]["bbox"] = [*items[2]["bbox"][:2], 0, *items[2]["bbox"][2:], 100]
    far = bare_item("far", (), "none.tif") | {"geometry": shapely.box(0, 0, 1, 1).__geo_interface__}
    assert pairs(scored(collection("p.json", [*items, far]))) == RIGHT


def spoil(items, fault):
    first = items[0]
    match fault:
        case "twice":
            items.append(first | {"id": "copy"})
        case "names":
            for own, name in zip(items, ("Water", "Forest"), strict=False):
                own["assets"]["map"]["classification:classes"] = [{"value": 1, "name": name}]
        case "no href":
            del first["assets"]["map"]["href"]
        case "no file":
            first["assets"]["map"]["href"] = "lost.tif"
        case "no CRS":
            tif(first["assets"]["map"]["href"], GUESS, crs=None, transform=None)
        case "swapped":
            first["assets"], items[-1]["assets"] = items[-1]["assets"], first["assets"]
        case "far":
            items[:] = [first | {"bbox": [0, 0, 1, 1]}]
        case "date":
            first["properties"]["datetime"] = "last spring"
        case "empty":
            items.clear()


@pytest.mark.parametrize(
    ("fault", "more", "words"),
    [
        ("twice", {}, "cover the same ground"),
        ("names", {}, "the code 1 is both 'Water' and 'Forest'"),
        ("no href", {}, "not valid STAC: 'href' is missing"),
        ("no file", {}, "lost.tif: there is no such file"),
        ("no CRS", {}, "not a single raster with a CRS"),
        ("swapped", {}, "lies outside the item's bbox"),
        ("far", {}, "No item of p.json meets r.tif"),
        ("date", {}, "not valid STAC"),
        ("empty", {"links": []}, "has no STAC item"),
        ("", {"numberMatched": 7}, "matches 7 items, and its pages give only 6"),
        ("", {"context": {"matched": 7}}, "matches 7 items"),
        ("", {"links": [{"rel": "next", "href": "p.json"}]}, "run in a circle"),
        ("", {"links": [{"rel": "next", "href": "lost.json"}]}, "lost.json: there is no such"),
        ("", {"links": [{"rel": "prev", "href": "first.json"}]}, "a later page"),
        (
            "",
            {"links": [{"rel": "next", "href": "x", "method": "POST", "merge": True}]},
            "more pages",
        ),
    ],
)
def test_a_catalogue_that_cannot_be_read_whole_is_refused_with_the_cause(fault, more, words):
    spoil(items := tiles(), fault)
    source = collection("p.json", items, **more)
    assert words in refusal("evaluate", source, "--reference", tif("r.tif", TRUTH))


def test_a_catalogue_that_is_cut_short_is_refused():
    whole = Path(collection("p.json", tiles())).read_text()
    with pytest.raises(InputError, match="not valid STAC"):
        scored(text("p.json", whole[: len(whole) // 2]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"predicted_date": "June"}, "takes a year, a month or a day"),
        (
            {"reference_date": 2021},
            "--reference-date is for a STAC catalogue, and r.tif is not one",
        ),
        ({"reference_asset": "map"}, "--reference-asset is for a STAC catalogue"),
        ({"predicted_glob": "q*"}, "lists nothing that matches"),
    ],
)
def test_an_option_that_picks_nothing_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        scored(collection("p.json", tiles()), **options)


def test_gdals_own_driver_is_refused_since_it_would_mix_the_years():
    with pytest.raises(InputError, match="Give the catalogue itself"):
        scored(f'STACIT:"{three_years()}":asset=map')


def test_every_verb_takes_a_catalogue_and_a_saved_run_leads_back_to_its_items():
    source, date = three_years(), ("--predicted-date", 2020)
    whole, reference = tif("p.tif", GUESS), tif("r.tif", TRUTH)
    for name, given in (("ours", (source, *date)), ("theirs", (whole,))):
        run("sample", *given, "--size", 200, "--seed", 1, "--output", f"{name}.csv")
    places = [np.genfromtxt(f"{n}.csv", delimiter=",", names=True)["x"] for n in ("ours", "theirs")]
    assert np.array_equal(*places)
    text("s.csv", "x,y,c\n" + "".join(f"{500005 + 20 * n},4999905,{n % 4}\n" for n in range(45)))
    of_points = "--samples", "s.csv", "--field", "c", "--crs", UTM["crs"], "--as-is"
    ours, theirs = (run_json("estimate", *own, *of_points) for own in ((source, *date), (whole,)))
    assert ours["maps"][0]["overall"] == pytest.approx(theirs["maps"][0]["overall"])
    (described,) = run_json("inspect", source, "--reference-date", 2020)["maps"]
    assert described["per_class"]["pixels"] == np.bincount(GUESS.ravel()).tolist()
    run("evaluate", source, *date, "--reference", reference, "--save", "run.nc")
    run("evaluate", "run.nc", "--error-map", "errors.tif", "--report", "report.html")
    assert "--predicted-date 2020" in re.sub("<.*?>", "", Path("report.html").read_text())


def test_no_output_overwrites_a_file_that_is_only_listed():
    for source in (collection("p.json", tiles()), text("p.txt", "p/00.tif\np/01.tif")):
        line = "evaluate", source, "--reference", tif("r.tif", TRUTH), "--error-map", "p/01.tif"
        assert "never overwritten" in refusal(*line)


def test_an_id_cannot_lead_an_error_map_out_of_its_folder():
    items = [own | {"id": f"../{n}"} for n, own in enumerate(tiles("r", TRUTH))]
    line = "evaluate", tif("p.tif", GUESS), "--reference", collection("r.json", items)
    run(*line, "--error-map", "errors")
    assert len(list(Path("errors").glob("*.png"))) == len(items)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_list_is_a_folder_however_it_was_saved(encoding):
    names = sorted(os.listdir(cut("lists/forêt", GUESS, *CUTS)))
    lines = ["# 2021", "", *(f'"forêt\\{name}" ' for name in names[:3])]
    lines += [os.path.abspath(f"lists/forêt/{name}") for name in names[3:]]
    assert pairs(scored(text("lists/p.txt", "\r\n".join(lines), encoding))) == RIGHT


def test_two_lists_of_masks_pair_by_name():
    for side, labels in (("r", TRUTH), ("p", GUESS)):
        halves = [tif(f"{side}/{n}.tif", labels[n::2], crs=None, transform=None) for n in (0, 1)]
        text(f"{side}.txt", "\n".join(halves if side == "r" else halves[::-1]))
    assert pairs(scored("p.txt", "r.txt")) == RIGHT


@pytest.mark.parametrize(
    ("lines", "error", "words"),
    [
        ("p/00.tif\n./p/00.tif", InputError, "line 2 repeats line 1"),
        ("p/00.tif\np/lost.tif", FileError, "line 2: there is no p/lost.tif"),
        ("path\np/00.tif", InputError, "line 1 names no raster"),
    ],
)
def test_a_faulty_line_is_named(lines, error, words):
    tiles()
    with pytest.raises(error, match=words):
        scored(text("p.txt", lines))


@pytest.mark.parametrize(
    ("link", "base", "right"),
    [
        ("a b.tif", "https://h/x/items.json", "https://h/x/a%20b.tif"),
        ("../a.tif", "https://u:p@h/x/y/i.json?sig=1/2", "https://u:p@h/x/a.tif?sig=1/2"),
        ("/a.tif?own=1", "https://h/x/i.json?sig=1", "https://h/a.tif?own=1"),
        ("https://other/a.tif", "https://h/i.json?sig=1", "https://other/a.tif"),
        ("a.tif", "https://h/x/i.json?from=https://g/y", "https://h/x/a.tif?from=https://g/y"),
        ("./a.tif", "s3://bucket/x/i.json", "s3://bucket/x/a.tif"),
        ("./a.tif", "/vsis3/bucket/x/i.json", "/vsis3/bucket/x/a.tif"),
        ("file:///data/a%20b.tif", "i.json", "/data/a b.tif"),
    ],
)
def test_links_resolve_as_in_a_browser_and_a_signature_stays_on_its_server(link, base, right):
    assert resolved(link, base) == right


def test_a_catalogue_on_a_server_cannot_list_a_local_file():
    with pytest.raises(InputError, match="cannot list"):
        resolved("file:///data/a.tif", "https://h/i.json")


@pytest.mark.parametrize("measure", [("--erode", 4), ("--boundary",), ("--tolerance", 3)])
@pytest.mark.parametrize("limit", ["map", "mask"])
def test_a_measure_sees_the_pixels_in_the_next_item(measure, limit):
    truth = patches(3, (60, 150), side=10)
    guess, cuts = np.roll(truth, 2, axis=1), ([30], [30, 60, 90, 120])
    ours = collection("r.json", items_of(cut("r", truth, *cuts)))
    theirs = collection("p.json", items_of(cut("p", guess, *cuts)))
    whole, mask = tif("p.tif", guess), ("--mask", tif("m.tif", np.ones((60, 28), "u1")))
    if limit == "map":
        whole, mask = (theirs := tif("p.tif", guess[:, :28])), ()
    found = run_json("evaluate", theirs, "--reference", ours, *mask, *measure)
    right = run_json("evaluate", whole, "--reference", tif("r.tif", truth), *mask, *measure)
    assert found["maps"][0]["overall"] == pytest.approx(right["maps"][0]["overall"])
    assert any("Only 4 of 10 items in r.json" in note for note in found["notes"])


def test_coverage_is_unknown_if_labelled_items_were_not_read_and_whole_within_a_mask():
    line = "evaluate", tif("p.tif", GUESS[:, :28]), "--reference", collection("r.json", tiles("r"))
    assert run_json(*line)["maps"][0]["coverage"] is None
    assert "Coverage" not in run(*line).stdout
    line += "--mask", tif("m.tif", np.ones((60, 56), "u1"))
    assert run_json(*line)["maps"][0]["coverage"] == 0.5


def test_no_score_is_quoted_for_a_background_that_reaches_unread_items():
    plot = vector("plot.gpkg", [box_of((35, 55), (35, 55))], UTM["crs"], code=[1])
    said = refusal(
        "evaluate", collection("p.json", tiles()), "--reference", plot, "--field", "code"
    )
    assert re.search(r"give --background \d\. ", said)


def test_catalogues_that_give_one_name_different_codes_stop():
    def named(*names):
        return {"classification:classes": [{"value": n, "name": x} for n, x in enumerate(names)]}

    ours = tiles("r", TRUTH, "2020-01-01", **named("water", "forest", "crop", "town"))
    theirs = tiles(**named("forest", "water", "crop", "town"))
    with pytest.raises(InputError, match=r"p\.json has other codes than r\.json for forest, water"):
        scored(collection("p.json", theirs), collection("r.json", ours))
    said = refusal("change", collection("s.json", ours + theirs))
    assert "2021 in s.json has other codes than 2020 in s.json" in said
