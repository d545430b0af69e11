"""Another tool's points are never weighted by a design that their own file contradicts."""

import numpy as np
import pytest
from rasterio.transform import Affine

from segeval import InputError, count, estimate, metrics, sample
from tests.defaults.sample_points import (
    BUFFERED,
    MAP,
    ROWS,
    TRUTH,
    command_for,
    draw,
    estimated,
    points,
    textbook_accuracy,
    weights_of,
)
from tests.helpers import has_note, patches, refusal, run, run_json, spoiled, tif

pytestmark = pytest.mark.usefixtures("here")

IS_RIGHT = TRUTH == MAP
BY_CLASS, WITH_BUFFER = draw(MAP, 100), draw(BUFFERED, 100)


def test_unused_strata_and_weights_stop_and_each_flag_gives_its_headline():
    columns = {"Stratum": BUFFERED[WITH_BUFFER], "weight": weights_of(BUFFERED, WITH_BUFFER)}
    command = command_for(points(WITH_BUFFER, **columns))
    right, wrong = (textbook_accuracy(IS_RIGHT, own, WITH_BUFFER) for own in (BUFFERED, MAP))
    message = " ".join(refusal(*command).split())
    for flags, expected in (
        ("--strata-field Stratum --weight-field weight", right),
        ("--strata-field none --weight-field none", wrong),
    ):
        assert f"{flags} (accuracy {expected[0]:.3f})" in message
        (entry,) = run_json(*command, *flags.split())["maps"]
        found = entry["overall"]["accuracy"], entry["overall_se"]["accuracy"]
        assert found == pytest.approx(expected)
    assert "seem to be strata in 'Stratum'" in run(*command, "--as-is").stderr


@pytest.mark.parametrize(
    ("heading", "cells", "flags"),
    [
        ("strata_id", BUFFERED[WITH_BUFFER], "--strata-field strata_id --strata-sizes SIZES"),
        ("Sampling weight", weights_of(BUFFERED, WITH_BUFFER), "--weight-field 'Sampling weight'"),
        ("incl_prob", 1 / weights_of(BUFFERED, WITH_BUFFER), "a column of 1 / incl_prob"),
        ("wt", [None, *weights_of(BUFFERED, WITH_BUFFER)[1:]], "--weight-field wt"),
    ],
)
def test_one_such_column_is_enough(heading, cells, flags):
    with pytest.raises(InputError, match=flags):
        estimated(points(WITH_BUFFER, **{heading: cells}))


@pytest.mark.parametrize(
    "columns",
    [
        {"stratum": MAP[BY_CLASS], "weight": weights_of(MAP, BY_CLASS).round(1)},
        {"stratum": np.array(["", "forest", "water"])[MAP[BY_CLASS]]},
        {"stratum": np.where(np.arange(200) == 50, 2, MAP[BY_CLASS])},
        {"weight": np.array([0, 0.8, 0.2])[MAP[BY_CLASS]]},
        {"weight": [1] * 200, "stratum": ["all"] * 200},
        {"plotid": np.arange(200)},
        {"plot": np.arange(200).clip(1)},
    ],
    ids=["both", "names", "one moved", "shares", "constant", "single points", "one pair"],
)
def test_columns_that_agree_with_the_map_need_no_flag(columns):
    result = estimated(points(BY_CLASS, **columns))
    assert result["accuracy"].values[:2] == pytest.approx(
        textbook_accuracy(IS_RIGHT, MAP, BY_CLASS)
    )
    assert not has_note(result, "seem to be")


def test_strata_that_the_user_gives_are_not_doubted():
    samples = points(WITH_BUFFER, stratum=np.arange(300) % 7)
    result = estimated(samples, strata=tif("strata.tif", BUFFERED, "u1"))
    expected = textbook_accuracy(IS_RIGHT, BUFFERED, WITH_BUFFER)
    assert result["accuracy"].values[:2] == pytest.approx(expected)


def test_an_unused_plot_column_stops_if_it_changes_the_standard_error():
    samples = points(BY_CLASS, plot_id=np.arange(200) // 10)
    samples["truth"] = np.where(samples["plot_id"] % 5, MAP[BY_CLASS], 3 - MAP[BY_CLASS])
    with pytest.raises(InputError, match=r"--cluster-field plot_id \(.*standard error 0\.110"):
        estimated(samples)
    assert estimated(samples, cluster_field="none")["accuracy"][1] < 0.04


NORTH = {"crs": "EPSG:4326", "transform": Affine(0.1, 0, 10, 0, -0.5, 80)}
THAWED = np.where((ROWS >= 20) & (ROWS < 50), 2, MAP)


def in_the_north(at=BY_CLASS, **options):
    samples = points(at, THAWED, NORTH["transform"])
    return estimated(samples, predicted=tif("n.tif", MAP, **NORTH), crs=NORTH["crs"], **options)


def test_drawn_must_be_given_where_it_matters():
    with pytest.raises(InputError, match=r"--drawn area \(accuracy .*--drawn pixels \(accuracy"):
        in_the_north()
    assert has_note(in_the_north(as_is=True), "says how the points were drawn")


def test_pixels_that_differ_too_little_to_matter_need_no_flag():
    place = {"crs": "EPSG:4326", "transform": Affine(0.01, 0, 10, 0, -0.01, 45)}
    samples = points(BY_CLASS, TRUTH, place["transform"])
    result = estimated(samples, predicted=tif("n.tif", MAP, **place), crs=place["crs"])
    assert result.attrs["weight"] == "area"
    assert estimated(points(BY_CLASS)).attrs["weight"] == "pixels"


def test_estimates_weigh_ground_area_as_counts_do():
    counts = count(reference=tif("r.tif", THAWED, **NORTH), predicted=tif("n.tif", MAP, **NORTH))
    true, everywhere = metrics(counts), draw(MAP, MAP.size)
    found = in_the_north(everywhere, drawn="pixels")
    assert found["accuracy"][0] == pytest.approx(true["accuracy"].item())
    assert in_the_north(everywhere, drawn="pixels", weight="pixels")["accuracy"][
        0
    ] == pytest.approx(0.7)
    in_hectares = in_the_north(
        everywhere, drawn="pixels", strata_sizes=true["predicted_area_ha"].values
    )
    assert in_hectares["area_ha"][0].values == pytest.approx(true["reference_area_ha"].values)


def test_points_that_segeval_drew_need_no_flag_on_any_map():
    drawn = sample(map := tif("n.tif", MAP, **NORTH), size=200)
    labels = np.where(drawn["lat"].values > 55, 2, 1)
    result = estimate(samples=drawn.assign(truth=("id", labels)), predicted=map, field="truth")
    assert result.attrs["weight"] == "area"


def test_a_sample_drawn_before_classes_were_merged_keeps_its_strata():
    stored = tif("stored.tif", BUFFERED, "u1")
    result = estimated(points(WITH_BUFFER), predicted=stored, predicted_recode="3=1")
    expected = textbook_accuracy(IS_RIGHT, BUFFERED, WITH_BUFFER)
    assert result["accuracy"].values[:2] == pytest.approx(expected)
    after = estimated(points(BY_CLASS), predicted=stored, predicted_recode="3=1")
    assert after["accuracy"].values[:2] == pytest.approx(textbook_accuracy(IS_RIGHT, MAP, BY_CLASS))


def test_a_sample_of_the_second_map_is_not_weighted_by_the_first():
    maps = {"a": tif("a.tif", MAP), "b": tif("b.tif", BUFFERED, "u1")}
    with pytest.raises(InputError, match="drawn from b, give that map first"):
        estimated(points(WITH_BUFFER), predicted=maps)


@pytest.mark.parametrize("seed", range(10))
def test_a_sample_of_the_first_map_is_never_stopped(seed):
    first = patches(seed, (100, 100), classes=5)
    maps = {"a": tif("a.tif", first), "b": tif("b.tif", spoiled(first, seed, seed / 10))}
    samples = points(draw(first, 4 + 10 * seed, seed), spoiled(first, seed + 1, 1 - seed / 10))
    assert estimated(samples, predicted=maps).sizes["map"] == 2


def small_stratum():
    map = MAP.copy()
    map[:4, :8] = 3
    return map, np.where((map == 3) & (np.indices(map.shape)[1] > 2), 2, map)


def test_a_stratum_whose_every_pixel_is_labelled_has_no_sampling_error():
    map, truth = small_stratum()
    samples, predicted = points(draw(map, 50), truth), tif("small.tif", map)
    result = estimated(samples, predicted=predicted)
    assert result["precision"].sel(label=3).values == pytest.approx([0.375, 0, 0.375, 0.375])
    assert not result["precision_thin"].sel(label=3)
    assert "0.38 (± 0)" in run(*command_for(samples, predicted)).stdout

    drawn = sample(predicted, size=150)
    at = (5e6 - drawn["y"].values) // 10, (drawn["x"].values - 5e5) // 10
    labelled = drawn.assign(truth=("id", truth[tuple(np.array(at, int))]))
    assert drawn["precision_margin"].sel(label=3) == 0
    for options in ({"predicted": predicted}, {"predicted_field": "point_stratum"}):
        result = estimate(samples=labelled, field="truth", **options)
        assert result["precision"].sel(label=3).values[:2] == pytest.approx([0.375, 0])


def test_as_many_points_as_pixels_are_no_census_if_two_share_a_pixel():
    map, truth = small_stratum()
    samples = points(draw(map, 50), truth)
    samples["x"][-1], samples["y"][-1] = samples["x"][-2] + 1, samples["y"][-2]
    assert estimated(samples, predicted=tif("small.tif", map))["precision"][1, 2] > 0.05
