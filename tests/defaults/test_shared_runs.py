"""What is handed to others shows no home folder, and finds its files where they are moved to."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import h5netcdf
import numpy as np
import pytest
import rasterio
import xarray as xr

import segeval
from segeval.model.provenance import Run
from tests.helpers import patches, run, spoiled, text, tif

TRUTH = patches(0, (64, 64))
GUESS = spoiled(TRUTH, 1)


@pytest.fixture
def project(here, monkeypatch):
    """A folder in the home of one Ada, with a map that earns a note."""
    home = here / "home" / "ada-lovelace"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    folder = home / "project"
    tif(folder / "data" / "r.tif", TRUTH)
    tif(folder / "data" / "p.tif", GUESS, crs=None, transform=None)
    tif(folder / "data" / "q.tif", GUESS)
    tif(folder / "zones.tif", TRUTH // 2)
    tif(folder / "mask.tif", np.ones_like(TRUTH))
    text(folder / "legend.csv", "code,name\n0,a\n1,b\n2,c\n3,d\n")
    text(folder / "recode.csv", "from,to\n0,0\n1,1\n2,2\n3,3\n")
    return folder


def arguments(folder):
    files = {"reference": "data/r.tif", "zones": "zones.tif", "mask": "mask.tif"}
    files |= {"legend": "legend.csv", "reference-recode": "recode.csv"}
    flags = [word for flag, name in files.items() for word in (f"--{flag}", folder / name)]
    own = "--for", folder / "data/p.tif", f"recode={folder / 'recode.csv'}"
    return "evaluate", folder / "data/p.tif", *flags, *own


def wrong_pixels(saved):
    run("evaluate", saved, "--error-map", "errors.tif")
    with rasterio.open("errors.tif") as errors:
        return errors.read(1) > 4  # the first codes are the classes that are right


def attributes(path):
    with h5netcdf.File(path) as file:
        return dict(file.attrs)


@pytest.mark.parametrize("typed", ["absolute", "from outside", "from inside"])
def test_a_saved_run_moves_with_its_rasters(project, here, monkeypatch, typed):
    pytest.importorskip("pyogrio")
    (project / "out").mkdir()
    monkeypatch.chdir(project if typed == "from inside" else here)
    folder = project if typed == "absolute" else Path(os.path.relpath(project))
    run(*arguments(folder), "--save", folder / "out" / "run.nc")
    monkeypatch.chdir(here)
    shutil.move(project, "renamed")
    (saved,) = json.loads(attributes("renamed/out/run.nc")["runs"])
    assert saved["inputs"] == {"reference": "../data/r.tif", "predicted": {"p": "../data/p.tif"}}
    assert "lovelace" not in json.dumps(saved)
    assert np.array_equal(wrong_pixels("renamed/out/run.nc"), TRUTH != GUESS)
    run("evaluate", "renamed/out/run.nc", "--layer", "zones.gpkg")


def test_a_run_saved_outside_the_home_folder_finds_its_files_and_does_not_name_it(project):
    run(*arguments(project), "--save", "run.nc")
    assert "~/project/data/p.tif" in attributes("run.nc")["notes"]
    assert "lovelace" not in str(attributes("run.nc"))
    assert np.array_equal(wrong_pixels("run.nc"), TRUTH != GUESS)


@pytest.mark.usefixtures("blank_charts")
@pytest.mark.parametrize("verb", ["evaluate", "change", "saved", "saved, without its rasters"])
def test_no_result_names_the_home_folder(project, verb):
    words = arguments(project)
    if verb == "change":
        words = "change", project / "data/r.tif", project / "data/p.tif"
    elif verb != "evaluate":
        run(*words, "--save", "run.nc")
        words = "evaluate", "run.nc"
    if verb.endswith("rasters"):
        shutil.rmtree(project)
    printed = run(*words, "--report", "report.html", "--tables", "t.xlsx", "--format", "json")
    report = Path("report.html").read_text("utf-8")
    with zipfile.ZipFile("t.xlsx") as book:
        sheets = str([book.read(name) for name in book.namelist()])
    assert "~/project/data/r.tif" in report
    assert "lovelace" not in printed.stdout + report + sheets


def test_a_file_inside_a_longer_name_moves_too(project, here):
    xr.Dataset({"map": (("y", "x"), GUESS)}).to_netcdf(project / "p.nc", engine="h5netcdf")
    with zipfile.ZipFile(project / "r.zip", "w") as archive:
        archive.write(tif("r.tif", TRUTH), "in/r.tif")
    counts = segeval.count(
        reference=f"/vsizip/{project}/r.zip/in/r.tif",
        predicted={"p": f'NETCDF:"{project}/p.nc":map'},
    )
    segeval.save(counts, project / "run.nc")
    shutil.move(project, "renamed")
    assert "lovelace" not in attributes("renamed/run.nc")["runs"]
    assert np.array_equal(wrong_pixels("renamed/run.nc"), TRUTH != GUESS)


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_linked_folder_of_data_is_named_by_its_link(project, here):
    shutil.move(project / "data", here / "disk")
    (project / "data").symlink_to(here / "disk")
    run(*arguments(project), "--save", project / "run.nc")
    assert '"data/r.tif"' in attributes(project / "run.nc")["runs"]


def test_a_run_that_names_its_working_folder_still_finds_its_files(project):
    saved = {"version": "0.2.0", "inputs": {"reference": "data/r.tif"}, "directory": str(project)}
    old = Run.from_json(saved, folder="elsewhere")
    assert os.path.samefile(old.find(old.inputs["reference"]), project / "data/r.tif")
