"""What the command prints, and the files that it writes."""

import csv
import io
import os
import re
import shutil
from functools import cache

import numpy as np
import pytest
import rasterio

import segeval
from segeval.formats.legends.sidecars import read_sidecar
from tests.helpers import (
    MASKS,
    SCENE,
    UTM,
    patches,
    png,
    refusal,
    run,
    run_json,
    spoiled,
    strict_json,
    text,
    tif,
)

pytestmark = pytest.mark.usefixtures("here")

PAIR = (SCENE / "smooth.tif", "--reference", SCENE / "reference.tif")
BOTH = (SCENE / "speckled.tif", *PAIR)
SCORES = ("--scores", SCENE / "water-scores.tif", "--positive", 5)
FOLDERS = (MASKS / "coarse", "--reference", MASKS / "reference", "--legend", MASKS / "legend.csv")
ZONES = "--zones", SCENE / "zones.geojson", "--zone-field", "name"
POINTS = (
    "--samples",
    SCENE / "samples.csv",
    "--field",
    "reference",
    "--crs",
    "EPSG:32633",
    "--legend",
    SCENE / "legend.csv",
)
TYPED_MATRIX = ",{0},b\n{0},5,1\nb,2,2".format("A class with a really very long name indeed")
SCORING = {
    "evaluate": ("evaluate", *PAIR, *SCORES, "--weight", "pixels", "--by", "tile", "--tile", 256),
    "by area": ("evaluate", *BOTH, "--weight", "area", "--prevalence", "equal"),
    "by image": ("evaluate", *FOLDERS, "--by", "image"),
    "reproducibility": (
        "reproducibility",
        *PAIR,
        *SCORES,
        "--extents",
        "128,256",
        "--grains",
        "1,2",
    ),
    "compare": ("compare", *BOTH),
    "compare by zone": ("compare", *BOTH, *ZONES, "--by", "zone"),
    "estimate by zone": ("estimate", PAIR[0], BOTH[0], *POINTS, *ZONES),
    "curves": ("curves", SCORES[1], *PAIR[1:], *SCORES[2:], "--by", "tile", "--tile", 512),
    "estimate": (
        "estimate",
        PAIR[0],
        "--samples",
        SCENE / "samples.csv",
        "--field",
        "reference",
        "--crs",
        "EPSG:32633",
        "--legend",
        SCENE / "legend.csv",
    ),
    "matrix": ("matrix", "m.csv", "--rows", "reference"),
    "strata": ("matrix", "m.csv", "--rows", "predicted", "--strata-sizes", "10,90"),
}


PLAN = "sample", PAIR[0], "--target-area", "6=50%"
CHANGE = "change", PAIR[2], PAIR[0], *ZONES
COMMANDS = SCORING | {"sample": PLAN, "change": CHANGE}


@cache
def result_of(name, form="table"):
    """Several tests read what these commands print, so each is run once."""
    text("m.csv", TYPED_MATRIX)
    return run(*COMMANDS[name], *([] if form == "table" else ["--format", form]))


def json_of(name):
    return strict_json(result_of(name, "json").stdout)


def csv_of(name):
    return list(csv.DictReader(io.StringIO(result_of(name, "csv").stdout)))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_verb_fits_80_columns(name):
    table = result_of(name).stdout
    assert max(map(len, table.splitlines())) <= 80
    assert not re.search(r"\d…|…\d", table)


@pytest.mark.parametrize("name", SCORING)
def test_the_csv_of_scores_agrees_with_their_json(name):
    entry = json_of(name)["maps"][0]
    assert {"name", "classes", "names", "pixels", "matrix", "overall", "per_class"} <= entry.keys()
    assert {len(values) for values in entry["per_class"].values()} == {len(entry["classes"])}
    rows = csv_of(name)
    columns = list(rows[0])
    assert (columns[0], columns[-4:]) == ("map", ["class", "name", "metric", "value"])
    assert len({tuple(row.values())[:-1] for row in rows}) == len(rows)
    if "levels" in entry:
        metric, value = "iou_median", entry["levels"][0]["per_class"]["iou"][0]["median"]
    else:
        metric = "baseline" if name == "curves" else "iou"
        value = entry.get("units", [entry])[0]["per_class"][metric][0]
    assert next(row["value"] for row in rows if row["metric"] == metric) == str(value)


def test_the_csv_of_a_plan_agrees_with_its_json():
    (entry,) = json_of("sample")["maps"]
    samples = [int(row["value"]) for row in csv_of("sample") if row["metric"] == "expected_samples"]
    assert samples == [stratum["samples"] for stratum in entry["strata"]]


def test_the_csv_of_change_by_zone_agrees_with_its_json():
    (step,) = json_of("change")["transitions"]
    rows = [row for row in csv_of("change") if row["metric"] == "changed_ha"]
    assert {row["zone"]: float(row["value"]) for row in rows} == {
        unit["zone"]: unit["overall"]["changed_ha"] for unit in step["units"]
    }


def test_the_json_envelope():
    reference = tif("r.tif", [[1, 1, 1], [1, 1, 1], [2, 2, 0]], nodata=0)
    predicted = tif("map.tif", [[1, 1, 1], [1, 1, 2], [2, 2, 2]])
    document = run_json(
        "evaluate",
        predicted,
        "--reference",
        reference,
        "--legend",
        text("l.csv", "code,name\n1,Forest\n2,Water\n3,Ice"),
    )
    (entry,) = document["maps"]
    assert (document["schema"], document["notes"], entry["name"]) == (1, [], "map")
    assert (entry["classes"], entry["names"]) == ([1, 2, 3], ["Forest", "Water", "Ice"])
    assert entry["pixels"] == {
        "total": 9,
        "scored": 8,
        "reference_nodata": 1,
        "ignored": 0,
        "outside": 0,
        "predicted_nodata": 0,
    }
    assert entry["matrix"] == {
        "rows": "reference",
        "columns": "predicted",
        "counts": [[5, 1, 0], [0, 2, 0], [0, 0, 0]],
        "unclassified": [0, 0, 0],
        # A pixel is 10 m across, and UTM's scale is 0.9996 on its central meridian.
        "area_ha": pytest.approx(np.array([[5, 1, 0], [0, 2, 0], [0, 0, 0]]) * 0.01 / 0.9996**2),
        "unclassified_area_ha": [0, 0, 0],
    }
    assert (entry["overall"]["accuracy"], entry["overall"]["mice"]) == pytest.approx((0.875, 2 / 3))
    assert entry["per_class"]["recall_ice"] == pytest.approx([1 / 3, 1, None])
    assert entry["intervals"] is None


def test_the_table_leads_with_what_matters_and_notes_go_to_standard_error():
    result = run("evaluate", *PAIR, "--predicted-recode", "6=3")
    order = [
        "MICE",
        "Balanced accuracy",
        "majority baseline",
        "Mean IoU",
        "Prevalence",
        "left out",
        "jackknife",
    ]
    assert sorted(order, key=result.stdout.index) == order
    assert "Never predicted" in result.stderr
    assert "Never predicted" not in result.stdout


def test_reproducibility_gives_the_levels_asked_for_and_ends_in_words():
    (entry,) = run_json("reproducibility", *PAIR, "--extents", "96,192", "--grains", "2,3")["maps"]
    assert [(v["across"], v["grain"], v["extent"]) for v in entry["levels"]] == [
        ("tile", g, e) for g in (2, 3) for e in (96, 192)
    ]
    assert entry["pixels"]["total"] == 768 * 1024
    assert "of the variance of MICE goes with how common each class is" in " ".join(
        run("reproducibility", *PAIR).stdout.split()
    )


def test_names_stay_text_in_the_terminal_and_in_csv():
    files = [tif("=1+1.tif", [[1, 2, 3]]), "--reference", "=1+1.tif"]
    files += ["--legend", text("l.csv", "code,name\n1,[red]a[/red]\n2,=CMD()\n3,\x1b]0;x\x07")]
    table = run("evaluate", *files).stdout
    assert "[red]a[/red]" in table
    assert "\x1b" not in table
    rows = csv.reader(io.StringIO(run("evaluate", *files, "--format", "csv").stdout))
    assert {"'=1+1", "'=CMD()"} <= {cell for row in rows for cell in row}


@pytest.mark.parametrize(
    "arguments",
    [
        ("evaluate", PAIR[0]),
        ("evaluate", *PAIR, "--tile", 0),
        ("evaluate", *PAIR, "--by", "zone"),
        ("evaluate", *PAIR, "--logits"),
        ("evaluate", *BOTH, *SCORES),
        ("evaluate", *PAIR, "--prevalence", "1,2"),
        ("reproducibility", *PAIR, "--grains", "two"),
        ("compare", *PAIR),
        ("evaluate", *PAIR, "--ignore", 1, "--ignore", 2),
        ("matrix", "m.csv"),
    ],
)
def test_usage_errors_exit_2(arguments):
    assert "Usage:" in run(*arguments, code=2).stderr


def test_bad_extents_and_outputs_are_refused_before_the_scan():
    unread = ("gone.tif", "--reference", tif("r.tif", [[1]]))
    assert "384 is not a multiple" in refusal("reproducibility", *unread, "--extents", "256,384")
    assert "never overwritten" in refusal("evaluate", *unread, "--error-map", "r.tif")
    assert "folder does not exist" in refusal("evaluate", *unread, "--save", "no/run.nc")


def test_no_file_is_written_if_a_later_one_would_be_refused():
    maps = SCENE / "smooth.tif", SCENE / "speckled.tif", "--reference", SCENE / "reference.tif"
    files = "--save", "run.nc", "--report", "report.html"
    assert "nobody" in refusal("evaluate", *maps, *files, "--baseline", "nobody")
    assert os.listdir() == []


def test_every_verb_runs_from_a_saved_run_without_the_rasters():
    shutil.copytree(SCENE, "scene")
    scan = ("scene/smooth.tif", "scene/speckled.tif", "--reference", "scene/reference.tif")
    direct = {
        verb: run_json(verb, *scan, "--save", "run.nc")
        for verb in ("evaluate", "reproducibility", "compare")
    }
    curves = run_json(
        "curves", "scene/water-scores.tif", *scan[2:], "--positive", 5, "--save", "scores.nc"
    )
    changes = (
        "--legend",
        SCENE / "legend.csv",
        "--ignore",
        6,
        "--exclude-from-mean",
        4,
        "--tile",
        128,
    )
    changed = run_json("evaluate", *scan, *changes)
    shutil.rmtree("scene")
    assert {verb: run_json(verb, "run.nc") for verb in direct} == direct
    assert run_json("curves", "scores.nc") == curves
    for ours, theirs in zip(
        run_json("evaluate", "run.nc", *changes)["maps"], changed["maps"], strict=True
    ):
        for areas in ("area_ha", "unclassified_area_ha"):  # summed in another order
            np.testing.assert_allclose(
                ours["matrix"].pop(areas), theirs["matrix"].pop(areas), 1e-12
            )
        assert all(
            ours[key] == theirs[key]
            for key in ("names", "pixels", "matrix", "overall", "intervals")
        )
    assert "difference" in run_json("compare", "run.nc", "--baseline", "speckled.tif")["maps"][0]
    beside = run_json("evaluate", "run.nc", "--scores", "scores.nc", "--scores", "scores.nc")
    assert beside["maps"][0]["per_class"]["auprc"][4] == curves["maps"][0]["per_class"]["auprc"][0]
    assert "--binary would need the rasters" in refusal("evaluate", "run.nc", "--binary")
    assert "would need the rasters" in refusal("reproducibility", "run.nc", "--grains", "1,2")
    assert "holds scores" in refusal("evaluate", "scores.nc")


def test_the_tile_map_lies_exactly_over_the_scene():
    truth = patches(0, (50, 70))
    guess = spoiled(truth, 1)
    run(
        "evaluate",
        tif("p.tif", guess),
        "--reference",
        tif("r.tif", truth),
        "--tile",
        20,
        "--tile-map",
        "t.tif",
    )
    with rasterio.open("t.tif") as tiles:
        assert (tiles.shape, tiles.crs, tiles.transform[:6]) == (
            (3, 4),
            UTM["crs"],
            (200, 0, 500_000, 0, -200, 5_000_000),
        )
        accuracy = tiles.read(tiles.descriptions.index("accuracy") + 1)
        assert "recall_ice_3" in tiles.descriptions
    assert accuracy[2, 1] == pytest.approx((truth == guess)[40:, 20:40].mean())


def test_the_error_map_names_what_each_pixel_was_taken_for(here):
    truth = patches(0, (300, 280), 5)
    guess = spoiled(truth, 1)
    run(
        "evaluate",
        tif("p.tif", guess),
        "--reference",
        tif("r.tif", truth, nodata=4),
        "--ignore",
        4,
        "--error-map",
        "e.tif",
    )
    names = read_sidecar(here / "e.tif.aux.xml", []).names
    with rasterio.open("e.tif") as errors:
        assert (errors.transform, errors.profile["tiled"], errors.profile["compress"]) == (
            UTM["transform"],
            True,
            "deflate",
        )
        assert len({errors.colormap(1)[code] for code in names}) == len(names)
        codes = errors.read(1)
    for code, r, p in np.unique([codes.ravel(), truth.ravel(), guess.ravel()], axis=1).T:
        said = f"{r}: right" if r == p else f"{r} predicted as {'no class' if p == 4 else p}"
        assert names[code] == ("not scored" if r == 4 else said)


@pytest.mark.parametrize(("classes", "entries"), [(3, 10), (30, 3)])
def test_a_folder_gets_a_png_for_each_image_and_too_many_pairs_become_right_and_wrong(
    classes, entries
):
    truth = patches(0, (60, 60), classes, 1)
    guess = spoiled(truth, 1, 0.5)
    for name in ("x/a", "b"):
        png(f"r/{name}.png", truth)
        png(f"p/{name}.png", guess)
    run("evaluate", "p", "--reference", "r", "--error-map", "errors")
    with open("errors/legend.csv") as file, rasterio.open("errors/x/a.png") as image:
        right = np.array([row["name"].endswith("right") for row in csv.DictReader(file)])
        assert len(right) == entries
        assert (right[image.read(1)] == (truth == guess)).all()
    assert sorted(os.listdir("errors")) == ["b.png", "legend.csv", "x"]
    assert "new or empty folder" in refusal(
        "evaluate", "p", "--reference", "r", "--error-map", "errors"
    )


def test_no_error_map_is_left_if_the_rasters_have_changed():
    counts = segeval.count(reference=tif("r.tif", [[1, 2, 2]]), predicted=tif("p.tif", [[1, 2, 1]]))
    tif("p.tif", [[1, 1, 1]])
    with pytest.raises(segeval.InputError, match="has changed"):
        segeval.error_map(counts, "e.tif")
    assert sorted(os.listdir()) == ["p.tif", "r.tif"]


def test_inspect_shows_each_file_and_how_two_would_meet():
    document = run_json("inspect", MASKS / "reference", MASKS / "fine")
    assert document["maps"][0]["classes"] == [0, 1, 2, 3, 255]
    assert document["pairing"]["pairs"][0] == ["image_01_gt.png", "image_01.png"]
    shown = run(
        "inspect", tif("r.tif", [[1, 0]], nodata=0), tif("p.tif", [[0.5, 1, 1]], "f4")
    ).stdout
    assert all(words in shown for words in ("EPSG:32633", "Nodata", "fractions", "pixels line up"))
    assert "no such file" in refusal("inspect", "gone.tif")
