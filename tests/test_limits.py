"""Large and awkward jobs finish in 4 GB, or are refused with their limit."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio

import segeval
from segeval import InputError, count
from segeval.cli import _expanded
from tests.forks import forked_command
from tests.helpers import (
    UTM,
    command,
    pairs,
    patches,
    png,
    python,
    refusal,
    run,
    run_json,
    tif,
)

pytestmark = pytest.mark.usefixtures("here")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and devices")
CAP = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32)); import segeval\n"


@pytest.mark.long
@linux
def test_twelve_grains_on_640_megapixels():
    size = {"height": 25_300, "width": 25_300, "count": 1, "dtype": "uint8"}
    with rasterio.open("r.tif", "w", **size, **UTM, tiled=True, sparse_ok=True):
        pass
    program = (
        "counts = segeval.count(reference='r.tif', predicted='r.tif', "
        "grains=range(1, 13), workers=2)\n"
        "print(segeval.metrics(counts).scored.values.tolist())"
    )
    assert json.loads(python(CAP + program)) == [(-(-25_300 // g)) ** 2 for g in range(1, 13)]
    with pytest.raises(InputError, match="up to 8,192"):
        count(reference="r.tif", predicted="r.tif", grains=[20_000])


def test_grains_that_take_several_passes_equal_each_alone():
    inputs = {"reference": patches(0, (130, 170)), "predicted": patches(1, (130, 170), side=7)}
    together = count(**inputs, grains=[7, 11, 13, 17, 19])
    for grain in together.grains:
        assert pairs(together.select(grain=grain)) == pairs(count(**inputs, grains=[grain]))


@pytest.mark.long
@linux
def test_an_estimate_of_2000_classes_from_30000_points():
    program = """
import numpy as np
guess = np.arange(30_000) % 2000
truth = np.append(np.random.default_rng(0).integers(2000, size=6000), guess[6000:])
fields = {"field": "truth", "predicted_field": "guess", "strata_sizes": [1] * 2000}
result = segeval.estimate(samples={"truth": truth, "guess": guess}, **fields)
right = (truth == guess).reshape(15, 2000)
se = (right.var(axis=0, ddof=1).sum() / 15) ** 0.5 / 2000
print(*result.accuracy.values[:2], right.mean(), se)
"""
    value, se, *naive = map(float, python(CAP + program).split())
    assert [value, se] == pytest.approx(naive, rel=1e-6)
    samples = {"truth": range(4097)}
    with pytest.raises(InputError, match="up to 4,096 classes"):
        segeval.estimate(samples=samples, field="truth", predicted_field="truth", design="simple")


@pytest.mark.long
def test_a_matrix_of_1000_classes_is_scored_and_not_printed():
    np.savetxt("m.csv", 1 + 1000 * np.eye(1000), "%d", ",")
    printed = run("matrix", "m.csv", "--rows", "reference").stdout
    assert f"{1001 / 2000:.4f}" in printed
    assert "not shown for over 200 classes" in printed


@pytest.mark.long
def test_a_damaged_kernel_cache_is_rebuilt():
    arguments = "evaluate", png("r.png", patches(0, (40, 40))), "--reference", "r.png"
    environment = os.environ | {"NUMBA_CACHE_DIR": os.path.abspath("cache")}
    first = command(*arguments, env=environment)
    indices = list(Path("cache").rglob("*.nbi"))
    for index in indices:
        index.write_bytes(b"")
    assert command(*arguments, env=environment).stdout == first.stdout != ""
    assert indices
    assert all(index.stat().st_size for index in indices)


@linux
def test_a_full_standard_output_is_a_plain_error():
    line = [
        sys.executable,
        "-m",
        "segeval",
        "evaluate",
        tif("r.tif", [[1]]),
        "--reference",
        "r.tif",
    ]
    with open("/dev/full", "w") as full:
        result = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Cannot finish")


@linux
def test_a_name_in_latin_1_is_read_or_refused_plainly():
    name = os.fsdecode("caf\xe9".encode("latin-1"))
    shutil.copy(png("r.png", [[1, 2]]), f"{name}.png")
    shutil.copy(tif("r.tif", [[1, 2]]), f"{name}.tif")
    result = forked_command(
        "evaluate", f"{name}.png", "--reference", "r.png", "--save", "s.nc", "--report", "r.html"
    )
    assert (result.returncode, "1.0000" in result.stdout) == (0, True)
    assert "UTF-8" in refusal("evaluate", f"{name}.tif", "--reference", "r.tif")


def test_windows_expands_wildcards_but_not_in_a_glob(monkeypatch):
    png("a.png", [[1]])
    with monkeypatch.context() as windows:
        windows.setattr(os, "name", "nt")
        words = _expanded(["*.png", "--predicted-glob", "*.png"])
    assert words == ["a.png", "--predicted-glob", "*.png"]


def test_majority_lets_unknown_codes_under_ignored_pixels_be():
    fine = rasterio.Affine(5, 0, 500_000, 0, -5, 5e6)
    inputs = {"predicted": tif("p.tif", [[1, 1, 9, 9]] * 2, transform=fine), "align": "majority"}
    rules = {"legend": {1: "a", 2: "b"}, "ignore": 255}
    assert pairs(count(reference=tif("r.tif", [[1, 255]]), **inputs, **rules)) == {(1, 1): 1}
    with pytest.raises(InputError, match="9"):
        count(reference=tif("r.tif", [[1, 2]]), **inputs, **rules)


def test_names_pair_across_zero_padding():
    for number in (1, 2, 10):
        png(f"r/tile_{number}.png", [[number]])
        png(f"p/tile_{number:03}.png", [[number]])
    assert pairs(count(reference="r", predicted="p")) == {(1, 1): 1, (2, 2): 1, (10, 10): 1}


def test_corines_unclassified_codes_are_ignored():
    reference = tif("r.tif", [[111, 990, 995, 990, 111]], np.uint16)
    options = "--legend", "corine", "--predicted-recode", "corine-grid"
    document = run_json(
        "evaluate", tif("p.tif", [[1, 49, 50, 255, 49]]), "--reference", reference, *options
    )
    assert document["maps"][0]["pixels"]["ignored"] == 3
    assert document["maps"][0]["overall"]["accuracy"] == 0.5
