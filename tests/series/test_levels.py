"""The levels of a legend: how they are typed, and that each equals a run on recoded maps."""

import csv

import numpy as np
import pytest

import segeval
from segeval.formats.legends.levels import load_levels
from segeval.formats.legends.load import load_legend
from tests.helpers import nearly, patches, refusal, run, run_csv, run_json, spoiled, text, tif

LEGEND = """code,name,level1,level2
1,Oak,Natural,Forest
2,Pine,Natural,Forest
3,Heath,Natural,Open
4,Wheat,Farmed,Crops
5,Maize,Farmed,Crops
"""
RECODINGS = {"level1": "2=1,3=1,4=2,5=2", "level2": "2=1,3=2,4=3,5=3"}
LEVELS = "--legend", "legend.csv", "--legend-level", "level1,level2"


@pytest.fixture
def scored(here):
    text("legend.csv", LEGEND)
    reference = patches(0, (96, 128), 5, 8)
    tif("r.tif", reference + 1)
    tif("zones.tif", np.indices(reference.shape, np.uint8)[1] // 64)
    for seed, name in enumerate("pq"):
        tif(f"{name}.tif", spoiled(reference, seed, 0.2 + seed / 10) + 1)
    return "p.tif", "q.tif", "--reference", "r.tif", "--zones", "zones.tif"


def groups(content, columns="level1"):
    levels = load_levels(load_legend(text("legend.csv", content)).legend, columns)
    return dict(levels[0].group_of), dict(levels[0].legend.names)


@pytest.mark.parametrize("verb", ["evaluate", "compare"])
def test_each_level_equals_a_run_on_recoded_maps(scored, verb):
    maps = run_json(verb, *scored, *LEVELS, "--by", "zone")["maps"]
    for number, (name, recoding) in enumerate(RECODINGS.items()):
        both = "--reference-recode", recoding, "--predicted-recode", recoding
        for ours, alone in zip(
            maps, run_json(verb, *scored, *both, "--by", "zone")["maps"], strict=True
        ):
            level = ours["legend_levels"][number]
            assert level == nearly(alone | {"name": name, "names": level["names"]})
    assert maps[0]["legend_levels"][1]["names"] == ["Forest", "Open", "Crops"]


def test_a_saved_run_has_its_levels_or_takes_them_from_a_legend(scored):
    live = run_json("evaluate", *scored, *LEVELS, "--save", "with.nc")["maps"]
    run("evaluate", *scored, "--save", "without.nc")
    assert run_json("evaluate", "with.nc", *LEVELS[2:])["maps"] == nearly(live)
    assert run_json("evaluate", "without.nc", *LEVELS)["maps"] == nearly(live)
    assert "needs a --legend" in refusal("evaluate", "without.nc", *LEVELS[2:])


def test_every_output_has_the_levels(scored, here):
    files = "--tables", "tables", "--report", "report.html", "--layer", "zones.gpkg"
    accuracy = run_json("evaluate", *scored, *LEVELS)["maps"][0]["legend_levels"][0]["overall"][
        "accuracy"
    ]
    assert "Classes grouped by level2" in run("evaluate", *scored, *LEVELS, *files).stdout
    rows = {
        (r["legend_level"], r["map"], r["metric"]): r["value"]
        for r in run_csv("evaluate", *scored, *LEVELS)
    }
    assert float(rows["level1", "p", "accuracy"]) == accuracy
    with open("tables/level1-classes.csv") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["Natural", "Farmed"] * 2
    assert "Farmed" in (here / "report.html").read_text()
    result = segeval.evaluate(
        reference="r.tif", predicted="p.tif", legend="legend.csv", legend_level=["level1"]
    )
    assert result.at_level("level1").score("accuracy").value == accuracy
    assert result.to_dataset()["accuracy_at_level1"].sel(statistic="value") == accuracy


def test_other_measures_stay_with_the_classes(scored):
    document = run_json(
        "evaluate", *scored, *LEVELS, "--objects", "--metrics", "iou:Oak,mean_object_f1"
    )
    assert "objects_found" not in document["maps"][0]["legend_levels"][0]["per_class"]
    assert any("there are no boundary, object" in note for note in document["notes"])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "code,name,level1\n11,a,Wood\n12,b,wood \n21,c,Sea",
            ({11: 1, 12: 1, 21: 2}, {1: "Wood", 2: "Sea"}),
        ),
        ("code,name,level1\n1,a,Wood\n2,b,Wood.\n3,c,\uff37ood", ({1: 1, 2: 1, 3: 1}, {1: "Wood"})),
        ("code,name,level1\n1,a,>30%\n2,b,<30%", ({1: 1, 2: 2}, {1: ">30%", 2: "<30%"})),
        ("code,name,Level 1\n11,a,7\n12,b,7.0\n21,c,3", ({11: 7, 12: 7, 21: 3}, {7: "7", 3: "3"})),
        ("code,name,LEVEL_1\n11,a,7 Wood\n21,c,3. Sea", ({11: 7, 21: 3}, {7: "Wood", 3: "Sea"})),
        (
            "code,name,level1,level1_name\n11,a,7,Wood\n21,c,3,Sea",
            ({11: 7, 21: 3}, {7: "Wood", 3: "Sea"}),
        ),
        (
            "code,name,level1 code,level1\n11,a,7,Wood\n21,c,3,Sea",
            ({11: 7, 21: 3}, {7: "Wood", 3: "Sea"}),
        ),
        ("code,level1,level2\n1,Wood,Oak\n2,Wood,Pine", ({1: 1, 2: 1}, {1: "Wood"})),
        ("code,name,level1\n0,none,none\n4,a,Wood", ({0: 0, 4: 1}, {0: "none", 1: "Wood"})),
        ("code,name,level1,ignore\n4,a,Wood,\n9,Cloud,,yes", ({4: 1}, {1: "Wood"})),
        ("code,name,level1\n1,a,1.1\n2,b,1.10", ({1: 1, 2: 2}, {1: "1.1", 2: "1.10"})),
    ],
)
def test_a_level_may_be_typed_as_names_or_codes(here, content, expected):
    assert groups(content) == expected


@pytest.mark.parametrize(
    ("content", "columns", "words"),
    [
        (
            LEGEND.replace("Farmed,Crops\n5", "Farmed,Open\n5"),
            "level2,level1",
            "'Open' of level2 lies in 'Natural' and 'Farmed'",
        ),
        (LEGEND.replace("Pine,Natural", "Pine,"), "level1", "no one group for Pine"),
        (LEGEND + "5,Maize,Natural,Crops\n", "level1", "no one group for Maize"),
        (LEGEND, "level3", "no column 'level3'"),
        (LEGEND, "level1,Level 1", "twice"),
        ("code,name,level1\n1,a,7 Wood\n2,b,7 Sea", "level1", "code 7 for both"),
    ],
)
def test_a_faulty_level_is_named(here, content, columns, words):
    with pytest.raises(segeval.InputError, match=words):
        groups(content, columns)


@pytest.mark.parametrize(
    ("preset", "column", "digits", "number"),
    [("corine", "level1", 100, 5), ("corine", "level2", 10, 15), ("nlcd", "level1", 10, 8)],
)
def test_the_presets_levels_are_their_codes_first_digits(preset, column, digits, number):
    legend = load_legend(preset).legend
    (level,) = load_levels(legend, column)
    assert level.group_of == {code: code // digits for code in legend.classes}
    assert len(set(level.legend.names.values())) == number
