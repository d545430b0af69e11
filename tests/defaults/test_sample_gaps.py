"""Points that a map leaves out never improve its verdict."""

import numpy as np
import pytest
from click.testing import CliRunner

from segeval import InputError, estimate
from segeval.cli.group import main
from tests.defaults.sample_points import MAP, TRUTH, command_for, draw, estimated, points
from tests.helpers import refusal, run, run_json, tif

pytestmark = pytest.mark.usefixtures("here")

AT = draw(MAP, 150)
SAMPLES = points(AT)
COLS = np.indices(MAP.shape)[1]


def blanked(where):
    return tif("blanked.tif", np.where(where, 0, MAP), "u1", nodata=0)


def test_a_map_that_leaves_out_its_errors_is_stopped():
    command = command_for(SAMPLES, blanked(TRUTH != MAP))
    assert "--missing drop (accuracy 1.000)" in " ".join(refusal(*command).split())
    (entry,) = run_json(*command, "--missing", "drop")["maps"]
    assert entry["coverage"] == pytest.approx(np.mean(TRUTH[AT] == MAP[AT]))
    as_errors = run_json(*command, "--predicted-nodata", "none")["maps"][0]
    assert as_errors["overall"]["accuracy"] == pytest.approx(np.mean(TRUTH == MAP))


def test_so_is_a_second_map_and_a_column_of_classes():
    with pytest.raises(InputError, match="b has no class at"):
        estimated(SAMPLES, predicted={"a": tif("a.tif", MAP), "b": blanked(TRUTH != MAP)})
    samples = {"truth": TRUTH[AT], "guess": np.where(TRUTH == MAP, MAP, None)[AT]}
    with pytest.raises(InputError, match="--missing drop"):
        estimate(samples=samples, field="truth", predicted_field="guess", design="simple")


@pytest.mark.parametrize(
    "gap",
    [COLS < 3, COLS > 40, np.hypot(*(np.indices(MAP.shape) - 50)) > 50, abs(COLS - 50) < 10],
    ids=["strip", "half", "corners", "cloud"],
)
def test_a_clipped_map_is_scored_with_its_coverage_in_the_headline(gap):
    printed = run(*command_for(SAMPLES, blanked(gap))).stdout
    (row,) = (line for line in printed.splitlines() if "Coverage of the points" in line)
    assert f"{1 - gap[AT].mean():.1%}" in row


def test_a_gate_does_not_pass_over_a_gap_until_the_user_says_what_it_means():
    command = *command_for(SAMPLES, tif("half.tif", MAP[:, :50])), "--fail-if", "accuracy<0.5"
    assert "--missing drop" in refusal(*command)
    run(*command, "--missing", "drop")
    assert "would judge only the rest" in run(*command, "--as-is").stderr
    run(*command, "--mask", tif("study.tif", COLS < 50, "u1"))


def test_an_ignored_code_is_no_gap():
    map = tif("water.tif", np.where(COLS % 7, MAP, 9), "u1")
    run(*command_for(SAMPLES, map), "--ignore", "9", "--fail-if", "accuracy<0.5")


@pytest.mark.parametrize("seed", range(12))
def test_blanking_points_never_turns_a_failed_gate_into_a_pass(seed):
    limit = estimated(SAMPLES)["accuracy"][0].item() + 1e-6
    random, where = np.random.default_rng(seed), np.zeros(MAP.shape, bool)
    wrong = random.permutation(np.flatnonzero(TRUTH[AT] != MAP[AT]))[: 1 + seed]
    where[AT[0][wrong], AT[1][wrong]] = True
    if seed % 2:
        where |= random.integers(50, 99) < COLS
    gated = *command_for(SAMPLES, blanked(where)), "--fail-if", f"accuracy<{limit}"
    assert CliRunner().invoke(main, gated).exit_code in (1, 3)
