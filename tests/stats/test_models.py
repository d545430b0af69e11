"""Models of several training runs, against the formulas written out for accuracy."""

import html
import re
import shlex

import numpy as np
import pytest
from scipy import stats

import segeval
from segeval import InputError, compare, count, intervals
from tests.helpers import has_note, patches, png, refusal, run, run_csv, run_json, spoiled

TRUTH = np.stack([patches(seed, (12, 12), 3, 3) for seed in range(14)])
RATES = {"a": (0.2, 0.3, 0.26), "b": (0.1, 0.14, 0.2, 0.12)}
MAPS = {
    f"{model}_{run}": spoiled(TRUTH, 10 * len(rates) + run, rate)
    for model, rates in RATES.items()
    for run, rate in enumerate(rates)
}
MODELS = {model: [name for name in MAPS if name[0] == model] for model in RATES}
COUNTS = count(reference=TRUTH, predicted=MAPS)
# By run and image. The images are equally large, so a jackknife variance is s² / n.
SCORES = {
    m: np.array([(MAPS[run] == TRUTH).mean(axis=(1, 2)) for run in runs])
    for m, runs in MODELS.items()
}


def of_images(scores):
    squares = (scores - scores.mean()) ** 2
    freedom = 2 / ((squares**2).sum() / squares.sum() ** 2 - 1 / 14)
    return scores.var(ddof=1) / 14, min(freedom, 13)


def of_runs(scores):
    runs = len(scores)
    shared = ((scores - scores.mean(axis=0)).var(axis=1, ddof=1) / 14).sum() / (runs - 1)
    return max(scores.mean(axis=1).var(ddof=1) - shared, 0) / runs, runs - 1


def together(*parts):
    variance = sum(part for part, _ in parts)
    return np.sqrt(variance), variance**2 / sum(part**2 / freedom for part, freedom in parts)


def test_a_models_interval_allows_for_runs_and_images():
    scores = SCORES["b"]
    se, freedom = together(of_images(scores.mean(axis=0)), of_runs(scores))
    ends = stats.t.interval(0.95, freedom, scores.mean(), se)
    found = intervals(COUNTS, models=MODELS)["accuracy"].sel(model="b")
    assert found.values == pytest.approx(
        [scores.mean(), scores.mean(axis=1).std(ddof=1), se, *ends]
    )


def test_a_difference_is_tested_against_runs_and_images():
    gaps = SCORES["b"].mean(axis=0) - SCORES["a"].mean(axis=0)
    se, freedom = together(of_images(gaps), *map(of_runs, SCORES.values()))
    freedom = min(freedom, sum(map(len, SCORES.values())) - 2)
    ends, p = (
        stats.t.interval(0.95, freedom, gaps.mean(), se),
        2 * stats.t.sf(gaps.mean() / se, freedom),
    )
    found = compare(COUNTS, models={"a": "a_*", "b": MODELS["b"]})["accuracy"].sel(model="b")
    assert found.values == pytest.approx([gaps.mean(), se, *ends, p])
    assert compare(COUNTS, "b", models=MODELS)["accuracy"].values[0, 0] == pytest.approx(
        -gaps.mean()
    )


def test_one_run_of_each_is_a_comparison_of_maps_and_says_so():
    found = compare(COUNTS, models={"a": "a_0", "b": "b_0"})
    of_maps = compare(
        count(reference=TRUTH, predicted={name: MAPS[name] for name in ("a_0", "b_0")})
    )
    np.testing.assert_array_equal(found["iou"], of_maps["iou"])
    assert has_note(found, "those trained models only")
    assert has_note(found, "No model has a_1")
    assert "these maps as they are" in of_maps.attrs["scope"]


def test_two_runs_get_a_mean_but_no_test():
    found = compare(COUNTS, models={"a": ["a_0", "a_1"], "b": "b_*"})
    assert found["mice"].notnull().values.tolist() == [[True, False, False, False, False]]
    assert has_note(found, "Two runs")


def test_the_spread_between_runs_stands_beside_that_between_places():
    scores = SCORES["b"]
    found = segeval.reproducibility(COUNTS, models=MODELS)["accuracy_sd"].sel(
        model="b", level="image"
    )
    assert found.to_series().to_dict() == pytest.approx(
        {
            "runs": scores.mean(axis=1).std(ddof=1),
            "runs_in_a_unit": np.sqrt(scores.var(axis=0, ddof=1).mean()),
            "places": np.sqrt(scores.var(axis=1, ddof=1).mean()),
        }
    )
    axes = segeval.plot.runs_and_places(COUNTS, models=MODELS, metric="accuracy")
    assert axes.lines[1].get_xdata() == pytest.approx(scores.mean(axis=1))


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"a": "a_*", "b": "c_*"}, "No map matches 'c_"),
        ({"a": "*_0", "b": "b_*"}, "several models have b_0"),
        ({"a": "a_*"}, "two or more models"),
        ({"a": [], "b": "b_*"}, "no run"),
    ],
)
def test_wrong_models_are_refused(models, message):
    with pytest.raises(InputError, match=message):
        compare(COUNTS, models=models)


LINE = ["--model", "a=runs/a_*", "--model", "b=runs/b_*", "--reference", "masks"]


@pytest.fixture
def runs(here):
    for folder, images in {
        "masks": TRUTH,
        **{f"runs/{name}": own for name, own in MAPS.items()},
    }.items():
        for number, image in enumerate(images):
            png(f"{folder}/{number:02}.png", image)


@pytest.mark.parametrize("verb", ["evaluate", "compare", "reproducibility"])
def test_each_verb_takes_models_from_files_or_from_a_saved_run(verb, runs):
    live = run_json(verb, *LINE, "--save", "run.nc")
    assert run_json(verb, "run.nc", "--model", "a=a_*", "--model", "b=runs/b_*") == live
    first, second = live["models"]
    assert (first["runs"], "difference" in first, "difference" in second) == (
        MODELS["a"],
        False,
        verb == "compare",
    )
    assert second["overall"]["accuracy"]["value"] == pytest.approx(SCORES["b"].mean())
    rows = run_csv(verb, *LINE)
    (sd,) = (
        float(row["value"])
        for row in rows
        if (row["model"], row["map"], row["metric"]) == ("b", "", "mice_sd")
    )
    assert sd == second["overall"]["mice"]["sd"]
    assert f"{sd:.4f}" in run(verb, *LINE).stdout


def test_the_report_judges_models_and_gives_the_command(runs, here):
    run("report", *LINE, "--output", "r.html")
    page = (here / "r.html").read_text()
    assert "b is better than a" in page
    assert "a_1 is worse" not in page
    command = shlex.split(
        html.unescape(re.sub("<.*?>", "", re.search("<pre>(.*?)</pre>", page)[1]))
    )
    run(*command[1:])
    assert "b is better than a" in (here / "report.html").read_text()


def test_a_pattern_that_matches_nothing_is_refused(runs):
    assert "runs/c_*" in refusal("compare", *LINE, "--model", "c=runs/c_*")
