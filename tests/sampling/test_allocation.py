"""Sample sizes. The design is that of Olofsson et al. 2014, section 5.1.1, whose n is 641."""

import numpy as np
import pytest

from segeval import InputError, sample
from segeval.sampling.planning import Planner
from tests.helpers import has_note, refusal, run_json, tif

PIXELS, ACCURACY = np.array([200_000, 150_000, 3_200_000, 6_450_000]), [0.7, 0.6, 0.9, 0.95]
MAP = np.repeat(np.arange(1, 5, dtype=np.uint8), PIXELS).reshape(2500, 4000)
GUESSES = {"expected_accuracy": dict(enumerate(ACCURACY, 1))}


@pytest.mark.parametrize(
    ("options", "points", "se"),
    [
        ({"target_se": 0.01, "min_per_stratum": 2}, [23, 19, 243, 356], 0.01000),
        (
            {"size": 641, "min_per_stratum": 2, "allocation": "proportional"},
            [13, 10, 205, 413],
            0.01023,
        ),
        ({"size": 641}, [50, 50, 220, 321], 0.01031),
        ({"size": 641, "allocation": "equal"}, [161, 160, 160, 160], 0.01349),
        ({}, [50, 50, 234, 342], 0.01000),
    ],
)
def test_the_allocations_of_olofssons_design(options, points, se):
    plan = sample(MAP, **GUESSES, **options)
    assert plan["stratum_samples"].values.tolist() == points
    assert plan["expected_se"] == pytest.approx(se, abs=5e-6)
    assert np.bincount(plan["point_stratum"])[1:].tolist() == points
    assert plan.get("formula_size", 641) == 641


def test_the_size_for_an_area():
    shares = {1: 0.7, 2: 0, 3: 0.005, 4: 0.005}
    plan = sample(MAP, target_area={1: 0.2}, expected_share=shares, min_per_stratum=2)
    error = 0.2 * (PIXELS @ [*shares.values()] / 1e7) / 1.96
    endless = Planner(PIXELS * 10**6, np.array([*shares.values()]))
    assert endless.formula_size(error) == 1617
    assert plan["formula_size"] == 1616  # less one, as this map has only ten million pixels
    assert plan["expected_se"] <= error * 1.0001


def test_an_area_is_never_planned_as_if_the_map_missed_none_of_it():
    plan = sample(MAP, target_area={1: 0.2}, **GUESSES)
    assert plan["stratum_samples"][3] > plan["stratum_samples"][0] > 50


def test_a_simple_sample_has_the_binomial_size():
    plan = sample(MAP, design="simple", target_se=0.02, expected_accuracy=0.8)
    assert plan["size"] == 400  # 0.8 × 0.2 / 0.02²
    assert plan["stratum"].values.tolist() == ["all"]


def test_a_small_stratum_is_taken_whole_and_a_full_one_passes_its_points_on():
    assert Planner(np.array([3, 60, 1000]), np.full(3, 0.8), "equal", 50).allocate(
        300
    ).tolist() == [3, 60, 237]


def test_a_rare_class_beside_a_large_stratum_gets_a_warning():
    assert has_note(
        sample(MAP, **GUESSES), "area of 2 will be uncertain", "stratum 4 stands for 13%"
    )
    assert not sample(MAP, size=4000).attrs["notes"]


def test_the_command_only_plans_without_an_output(here):
    line = "--target-se 0.01 --expected-accuracy 1=70%,2=0.6,3=0.9,4=0.95 --min-per-stratum 2"
    (entry,) = run_json("sample", tif("map.tif", MAP), *line.split())["maps"]
    assert entry["strata"][0] == {"name": "1", "size": 200_000, "samples": 23}
    assert (entry["overall"]["size"], round(entry["expected_se"], 4)) == (641, 0.01)
    assert [file.name for file in here.iterdir()] == ["map.tif"]
    assert "--min-per-stratum" in refusal("sample", "map.tif", "--size", 199)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 100, "target_se": 0.01}, "give only one"),
        ({"size": 10**7}, "up to 1,000,000 points"),
        ({"size": 500}, "only 400 pixels"),
        ({"min_per_stratum": 1}, "at least 2"),
        ({"expected_accuracy": 80}, "between 0 and 1"),
        ({"expected_accuracy": {0: 0.8}}, "no value for 1"),
        ({"target_area": {7: 0.1}}, "no pixel"),
        ({"target_area": {0: 0.1, 1: 0.1}}, "one class"),
        ({"expected_share": {0: 0.1}}, "only with --target-area"),
        ({"design": "simple", "allocation": "equal"}, "no strata"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_plan_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        sample(np.eye(20, dtype=np.uint8), **options)
