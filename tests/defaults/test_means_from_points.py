"""A mean over classes allows for those that the sample gives no score."""

import numpy as np
import pytest

from benchmarks.simulations import coverage
from benchmarks.simulations.populations import Population
from benchmarks.simulations.truth import true_metrics
from tests.defaults.sample_points import MAP, TRUTH, command_for, draw, estimated, points
from tests.helpers import has_note, refusal, run, tif

pytestmark = pytest.mark.usefixtures("here")

# The map has a class 3 that is never right, so no point is labelled as it.
WITH_THIRD = np.where(np.arange(100) < 2, 3, MAP).astype(np.uint8)
SAMPLES = points(draw(WITH_THIRD, 60))


def ends(**options):
    result = estimated(SAMPLES, predicted=tif("third.tif", WITH_THIRD), **options)
    return result["balanced_accuracy"].values[2:], result


def test_the_ends_allow_for_mapped_and_for_listed_classes():
    (low, high), _ = ends(exclude_from_mean=[3])
    assert ends()[0] == pytest.approx([2 * low / 3, (2 * high + 1) / 3])
    found, result = ends(legend={1: "a", 2: "b", 3: "c", 4: "d"})
    assert found == pytest.approx([2 * low / 4, (2 * high + 1) / 3])
    assert has_note(
        result,
        "over 2 classes",
        "1 that the map has but the points give no score for (c)",
        "that only the legend has (d)",
    )
    assert result["balanced_accuracy_unscored_classes"] == 1
    assert result["mean_iou_unscored_classes"] == 0


def test_a_nodata_or_recoded_code_in_the_legend_is_no_class_that_a_mean_lacks():
    samples, map = points(draw(MAP, 60), TRUTH), tif("tagged.tif", MAP, nodata=0)
    listed = estimated(
        samples, predicted=map, legend={0: "Nodata", 1: "a", 2: "b", 3: "c"}, reference_recode="3=1"
    )
    assert listed["mean_iou"].values == pytest.approx(estimated(samples)["mean_iou"].values)


@pytest.mark.parametrize("form", ["table", "markdown", "latex"])
def test_tables_print_only_the_range(form):
    (low, high), result = ends()
    printed = run(*command_for(SAMPLES, "third.tif"), "--format", form, "--full").stdout
    (row,) = (line for line in printed.splitlines() if "Balanced accuracy" in line)
    assert f"{low:.4f} to {high:.4f}" in row
    assert f"{result['balanced_accuracy'][0].item():.4f}" not in row


def test_a_comparison_prints_only_the_range():
    (low, high), result = ends()
    verb, _, *rest = command_for(SAMPLES, "third.tif")
    printed = run(verb, "third.tif", tif("plain.tif", MAP), *rest).stdout
    row = [line for line in printed.splitlines() if "Balanced accuracy" in line][-1]
    assert f"{low:.4f} to {high:.4f}" in row
    assert f"{result['balanced_accuracy'][0].item():.4f}" not in row


def test_the_verdict_of_the_report_gives_only_the_range(here):
    (low, high), _ = ends()
    run(*command_for(SAMPLES, "third.tif"), "--metric", "balanced_accuracy", "--report", "r.html")
    assert f"is known only to lie from {low:.3f} to {high:.3f}" in (here / "r.html").read_text()


def test_a_gate_passes_only_if_the_whole_range_does():
    (low, _), result = ends()
    command = *command_for(SAMPLES, "third.tif"), "--fail-if"
    inside = (low + result["balanced_accuracy"][0].item()) / 2
    assert "known only to lie from" in refusal(*command, f"balanced_accuracy<{inside}")
    run(*command, f"balanced_accuracy<{low - 0.01}")


@pytest.mark.long
def test_means_over_all_classes_are_covered():
    """Two rare classes are mapped but hardly ever right, and one more is never mapped."""
    matrix = np.diag([60_000, 30_000, 9_000, 1, 1, 0])
    matrix[:3, :3] += 900
    matrix[0, 3:5], matrix[3:, 0] = 400, 10
    population, random = Population("synthetic", matrix[None]), np.random.default_rng(0)
    results = [coverage.from_points(population, random, "adjusted") for _ in range(100)]
    for mean in ("balanced_accuracy", "mean_iou"):
        assert coverage.measure(results, true_metrics(matrix)[mean], mean).share >= 0.92
