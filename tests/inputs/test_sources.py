"""Options that belong to one map, and class names in place of codes."""

import numpy as np
import pytest
import xarray as xr

import segeval
from segeval import InputError, Source, count
from tests.helpers import naive_pairs, pairs, patches, refusal, run, run_json, spoiled, text, tif

pytestmark = pytest.mark.usefixtures("here")

TRUTH = patches(0, (20, 30), 3) + 1
GUESSES = [spoiled(TRUTH - 1, seed) + 1 for seed in (1, 2, 3)]
LEGEND = {1: "Trees, broadleaf", 2: "Open water", 3: "Cloud"}


@pytest.fixture
def products():
    tif("ref.tif", TRUTH)
    tif("esa.tif", GUESSES[0] * 10)
    tif("esri.tif", np.stack([TRUTH, 4 - GUESSES[1]]))
    tif("own.tif", GUESSES[2])
    text("esa.csv", "from,to\n10,1\n20,2\n30,3")
    own = [
        "--for",
        "esa",
        "recode=esa.csv",
        "--for",
        "esri.tif",
        "recode=1=3,3=1",
        "--for",
        "esri",
        "band=2",
    ]
    return ["esa.tif", "esri.tif", "own.tif", "--reference", "ref.tif", *own]


def test_three_products_with_three_legends_meet_one_reference(products):
    found = run_json("compare", *products, "--save", "run.nc")
    assert [each["overall"]["accuracy"] for each in found["maps"]] == pytest.approx(
        [(guess == TRUTH).mean() for guess in GUESSES]
    )
    assert run_json("compare", "run.nc") == found
    run("evaluate", "run.nc", "--error-map", "e.tif")  # which checks the pixels against the counts
    assert "input" in refusal("evaluate", *products, "--report", "esa.csv")


def test_a_maps_own_option_takes_the_place_of_the_shared_one(products):
    maps = [Source("own.tif", recode="none"), "esa.tif"]
    counts = count(
        reference=Source("ref.tif", nodata=3), predicted=maps, predicted_recode="esa.csv"
    )
    for name, guess in (("own", GUESSES[2]), ("esa", GUESSES[0])):
        assert pairs(counts.select(map=name)) == naive_pairs(TRUTH[TRUTH < 3], guess[TRUTH < 3])


def test_each_map_may_have_its_own_threshold():
    scores = np.array([0.1, 0.4, 0.6, 0.9])
    maps = {"low": Source(scores, threshold=0.3), "high": Source(scores, threshold=0.8)}
    result = segeval.metrics(count(reference=[0, 1, 1, 1], predicted=maps))
    assert result["accuracy"].values.tolist() == [1, 0.5]


@pytest.mark.parametrize(
    ("own", "words"),
    [
        (["nothing", "band=1"], "exactly one map"),
        (["esa", "colour=1"], "KEY=VALUE"),
        (["esri", "band=1"], "twice"),
    ],
)
def test_a_wrong_for_is_a_usage_error(products, own, words):
    assert words in run("evaluate", *products, "--for", *own, code=2).stderr


def test_an_option_that_is_given_twice_is_refused():
    with pytest.raises(InputError, match="both"):
        count(reference=Source([1], nodata=0), reference_nodata=1, predicted=[1])


@pytest.mark.parametrize(
    ("by_name", "by_code"),
    [
        ({"ignore": "cloud"}, {"ignore": 3}),
        ({"ignore": "Trees, broadleaf,3"}, {"ignore": [1, 3]}),
        ({"exclude_from_mean": ["open_water"]}, {"exclude_from_mean": 2}),
        ({"reference_nodata": "Cloud"}, {"reference_nodata": 3}),
        ({"predicted_recode": "Cloud=Open water"}, {"predicted_recode": "3=2"}),
        ({"ignore": "3 - Cloud"}, {"ignore": 3}),
    ],
)
def test_a_name_stands_wherever_its_code_can(by_name, by_code):
    ours, theirs = (
        segeval.metrics(count(reference=TRUTH, predicted=GUESSES[0], legend=LEGEND, **options))
        for options in (by_name, by_code)
    )
    xr.testing.assert_identical(ours, theirs)
    assert not ours.equals(
        segeval.metrics(count(reference=TRUTH, predicted=GUESSES[0], legend=LEGEND))
    )


@pytest.mark.parametrize(("label", "words"), [("Clouds", "Open water"), ("2 - Cloud", "class 3")])
def test_an_unknown_or_contradictory_name_is_refused(label, words):
    with pytest.raises(InputError, match=words):
        count(reference=TRUTH, predicted=TRUTH, legend=LEGEND, ignore=label)
