"""A place counts once, however many rows it has."""

import numpy as np
import pytest
import shapely

from segeval import InputError, estimate
from tests.defaults.sample_points import (
    MAP,
    TRUTH,
    command_for,
    draw,
    estimated,
    points,
    textbook_accuracy,
    weights_of,
)
from tests.helpers import UTM, has_note, refusal, run_json, vector

pytestmark = pytest.mark.usefixtures("here")

AT = draw(MAP, 100)
ONCE = textbook_accuracy(TRUTH == MAP, MAP, AT)


def repeated(times=3, **more):
    return {name: np.repeat(column, times) for name, column in points(AT, **more).items()}


def test_three_rows_for_each_point_give_the_estimate_of_one():
    command = command_for(repeated(plotid=np.arange(200)))
    document = run_json(*command)
    (entry,) = document["maps"]
    assert [entry["overall"]["accuracy"], entry["overall_se"]["accuracy"]] == pytest.approx(ONCE)
    assert [entry["pixels"][key] for key in ("total", "scored", "repeated")] == [600, 200, 400]
    assert any("each location counts once" in note for note in document["notes"])
    assert run_json(*command, "--as-is")["maps"][0]["pixels"]["scored"] == 600


def test_points_that_are_repeated_more_often_weigh_no_more():
    times = np.where(TRUTH[AT] == MAP[AT], 1, 4)
    assert estimated(repeated(times))["accuracy"].values[:2] == pytest.approx(ONCE)


def test_a_row_with_no_label_gives_way_to_one_with_a_label():
    samples = repeated(2)
    samples["truth"] = np.where(np.arange(400) % 2, samples["truth"], None)
    assert estimated(samples)["accuracy"].values[:2] == pytest.approx(ONCE)


def test_places_count_once_without_a_raster_too():
    samples = repeated(guess=MAP[AT])
    result = estimate(samples=samples, field="truth", predicted_field="guess", strata_sizes=[8, 2])
    assert result["accuracy"].values[:2] == pytest.approx(ONCE)


def test_copies_of_a_polygon_are_one_plot():
    own = repeated()
    boxes = shapely.box(own["x"] - 4, own["y"] - 4, own["x"] + 4, own["y"] + 4)
    result = estimated(vector("plots.gpkg", boxes, UTM["crs"], truth=own["truth"]), crs=None)
    assert result["accuracy"].values[:2] == pytest.approx(ONCE)


def test_rows_that_disagree_stop_if_the_choice_matters():
    samples = repeated()
    samples["truth"][0:60:3] = 3 - samples["truth"][0:60:3]
    message = " ".join(refusal(*command_for(samples)).split())
    assert "The rows disagree at point number 1, 4," in message
    assert f"the label that you decide on (accuracy {ONCE[0]:.3f})" in message


def test_the_commonest_label_counts_where_the_choice_does_not_matter():
    samples = repeated()
    samples["truth"][-3] = 3 - samples["truth"][-3]
    result = estimated(samples)
    assert result["accuracy"].values[:2] == pytest.approx(ONCE)
    assert has_note(result, "commonest label")


@pytest.mark.parametrize("is_shared", [False, True])
def test_the_size_of_the_map_tells_whether_rows_copy_a_weight_or_share_it(is_shared):
    times = np.where(MAP[AT] == 2, 3, 1)
    samples = repeated(times, w=weights_of(MAP, AT) / (times if is_shared else 1))
    assert estimated(samples, weight_field="w")["accuracy"].values[:2] == pytest.approx(ONCE)
    with pytest.raises(InputError, match="with the weights added up"):
        estimated(samples | {"w": samples["w"] * 7}, weight_field="w")


def test_draws_with_replacement_stay_unbiased():
    random, small = np.random.default_rng(0), (slice(16, 24), slice(10))
    map, truth, found = MAP[small], TRUTH[small], []
    for _ in range(40):
        at = np.divmod(np.append(random.integers(40, size=30), random.integers(40, 80, 30)), 10)
        samples = {"x": at[1], "y": at[0], "truth": truth[at], "guess": map[at]}
        result = estimate(
            samples=samples, field="truth", predicted_field="guess", strata_sizes=[1, 1]
        )
        found.append(result["accuracy"][0].item())
    assert np.mean(found) == pytest.approx(np.mean(map == truth), abs=3 * np.std(found) / 40**0.5)
