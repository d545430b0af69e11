import os
import shutil
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import rasterio

from fixtures.generate import generate
from tests.helpers import ROOT, SCENE

EVALUATE = ["evaluate", str(SCENE / "smooth.tif"), "--reference", str(SCENE / "reference.tif")]


def imported_by(*arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "segeval", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["evaluate", "--help"], ["--version"]])
def test_help_imports_no_numerical_library(arguments):
    imported = imported_by(*arguments)
    assert "click" in imported
    assert not imported & {"numpy", "rasterio", "numba", "dask", "xarray", "scipy", "matplotlib"}


def test_evaluate_imports_only_what_it_uses():
    imported = imported_by(*EVALUATE)
    assert "numba" in imported
    assert not imported & {"xarray", "pandas", "matplotlib", "torch", "distributed", "h5py"}
    assert not imported & {"dask", "scipy.special", "segeval.kernels.neighbourhoods"}


def start(**environment):
    arguments = [sys.executable, "-m", "segeval", *EVALUATE]
    return subprocess.Popen(
        arguments, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    )


@pytest.mark.long
def test_several_first_runs_at_once_compile_only_what_they_need(here):
    runs = [start(NUMBA_CACHE_DIR=str(here)) for _ in range(3)]
    outputs = {run.communicate()[0] for run in runs}
    outputs.add(start(NUMBA_CACHE_DIR=str(here)).communicate()[0])
    (output,) = outputs
    assert "MICE" in output
    modules = {file.name.partition(".")[0] for file in here.rglob("*.nbi")}
    assert modules == {"counting"}


def test_an_install_with_no_writable_folder(here):
    shutil.copytree(ROOT / "segeval", "segeval", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even root, which permissions would not.
    blocked = here / "segeval" / "kernels" / "__pycache__"
    blocked.touch()
    run = start(HOME=str(blocked), XDG_CACHE_HOME=str(blocked), NUMBA_CACHE_DIR="")
    assert "MICE" in run.communicate()[0]
    assert not list(here.rglob("*.nbi"))


def test_the_fixtures_are_what_their_generator_writes_and_stay_small(here):
    generate(here)
    for made in [*here.rglob("*.tif"), *here.rglob("*1.png")]:
        with (
            rasterio.open(made) as ours,
            rasterio.open(ROOT / "fixtures" / made.relative_to(here)) as kept,
        ):
            assert np.mean(ours.read() != kept.read()) < 1e-4, made.name
    for made in here.rglob("*01.nii.gz"):
        kept = ROOT / "fixtures" / made.relative_to(here)
        assert np.mean(nibabel.load(made).get_fdata() != nibabel.load(kept).get_fdata()) < 1e-4
    assert sum(file.stat().st_size for file in (ROOT / "fixtures").rglob("*")) < 3e6
