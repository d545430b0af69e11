"""The benchmarks run, and catch wrong answers. Nothing here is timed."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks import __main__ as speed
from benchmarks.cases import kernel
from benchmarks.measure import Run, run_command
from benchmarks.race import PATIENCE, Contender, Disagreement, hold

pytestmark = pytest.mark.long

SCENE = Path(__file__).parents[1] / "fixtures" / "scene"
CELLS = {(1, 1): 5, (1, 2): 1}


@pytest.fixture
def benchmark(tmp_path):
    def run(*arguments):
        options = [
            "--quick",
            "--repeats",
            "0",
            "--scenes",
            tmp_path,
            "--peers",
            "script,pillow,opencv",
        ]
        words = [str(word) for word in (*options, *arguments)]
        return CliRunner().invoke(speed.main, words, env={"SEGEVAL_DATA": None})

    return run


def answering(name, answer, seconds=1, **options):
    return Contender(name, lambda: Run(seconds, None, answer), **options)


@pytest.mark.parametrize(
    ("case", "races"),
    [
        ("kernel", 4),
        ("grains", 1),
        ("small-masks", 1),
        ("boundaries", 1),
        ("sums", 1),
        ("series", 1),
        ("million-instances", 1),
    ],
)
def test_a_quick_case_agrees_with_its_peer(benchmark, case, races):
    result = benchmark(case)
    assert result.exit_code == 0, result.output
    assert result.output.count("| same |") == races
    assert "synthetic" in result.output


@pytest.mark.parametrize("case", ["grains", "reproducibility"])
def test_another_checkout_is_raced_and_must_agree(benchmark, case):
    result = benchmark(case, "--release", Path(__file__).parents[1])
    assert result.exit_code == 0, result.output
    (row,) = (line for line in result.output.splitlines() if "The earlier version" in line)
    assert "| same |" in row


@pytest.mark.parametrize(
    ("case", "agreeing"), [("many-cogs", 2), ("one-cog", 3), ("district", 1), ("classes-zones", 1)]
)
def test_the_cases_of_servers_and_zones_agree_with_their_peers(benchmark, case, agreeing):
    result = benchmark(case, "--release", Path(__file__).parents[1])
    assert result.exit_code == 0, result.output
    assert result.output.count("| same |") == agreeing


def test_a_small_cluster_counts_its_copies(data, tmp_path):
    options = ["--quick", "--side", "2", "--tile", "500", "--data", data, "--scenes", tmp_path]
    result = subprocess.run(
        [sys.executable, "-m", "benchmarks.cluster", *options],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "| Sea and islands, as one mosaic | 4 |" in result.stdout


def test_a_users_own_pair_is_the_only_case(benchmark):
    result = benchmark("--reference", SCENE / "reference.tif", "--predicted", SCENE / "smooth.tif")
    assert result.exit_code == 0, result.output
    assert "smooth.tif against reference.tif" in result.output
    assert result.output.count("| same |") == 1


def test_a_case_without_its_data_is_skipped_and_named(benchmark):
    result = benchmark("worldcover")
    assert result.exit_code == 0
    assert "Skipped worldcover: it needs worldcover/2020.tif" in result.output


def test_a_kernel_that_miscounts_one_pixel_fails_the_run(benchmark, monkeypatch):
    count_combinations = kernel.count_combinations

    def one_too_many(*arguments):
        pairs = count_combinations(*arguments)
        pairs.pixels[0] += 1
        return pairs

    monkeypatch.setattr(kernel, "count_combinations", one_too_many)
    result = benchmark("kernel")
    assert result.exit_code == 1
    assert "disagree, by 1 in all" in result.output
    assert "| segeval |" not in result.output


@pytest.mark.parametrize("wrong", [{(1, 1): 5, (2, 1): 1}, {}, CELLS | {(1, 1): np.nan}])
def test_swapped_missing_and_undefined_counts_are_caught(wrong):
    with pytest.raises(Disagreement):
        hold([answering("segeval", CELLS), answering("peer", wrong)], repeats=0)


def test_an_approximate_peer_has_its_distance_measured():
    peer = answering("peer", CELLS | {(1, 1): 8}, tolerance=3)
    assert hold([answering("segeval", CELLS), peer], repeats=0)["peer"].distance == 3


def test_a_slow_peer_runs_once():
    results = hold([answering("segeval", CELLS), answering("slow", CELLS, PATIENCE + 1)], repeats=3)
    assert (results["segeval"].runs, results["slow"].runs) == (3, 1)


def test_peak_memory_is_the_commands_own_and_takes_in_its_children():
    ballast = np.ones(200_000_000, np.uint8)
    assert run_command([sys.executable, "-c", "pass"]).peak < ballast.nbytes / 4
    parent = f"{sys.executable} -c 'b\"x\" * 100_000_000'; true"
    assert 100e6 < run_command(["sh", "-c", parent]).peak < 150e6
